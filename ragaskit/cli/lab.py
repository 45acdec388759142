"""Copy the notebooks and example data, and open JupyterLab."""

import os
from argparse import BooleanOptionalAction
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ragaskit.cli.options import Parser
from ragaskit.errors import InputError

_USUAL_FOLDER = "ragaskit-lab"
_FIRST = "notebooks/01-tour.ipynb"


def main(arguments: list[str]) -> int:
    parser = Parser("lab", __doc__)
    parser.usage = f"{parser.usage} [DIR]"
    about = "Where the copies go. Any file already there is kept."
    parser.add_argument("folder", metavar="DIR", nargs="?", default=_USUAL_FOLDER, help=about)
    about = "Start JupyterLab, or only copy."
    parser.add_argument("--open", action=BooleanOptionalAction, default=True, help=about)
    about = "Passed to JupyterLab, such as --jupyter=--port=9000."
    parser.add_argument("--jupyter", metavar="OPTION", action="append", help=about)
    parser.add_argument("--allow-root", action="store_true", help="Let JupyterLab run as root.")
    given = parser.parse(arguments)
    jupyter = given.get("jupyter", [])
    if "allow_root" in given:  # JupyterLab's refusal names this flag
        jupyter.append("--allow-root")
    lab(Path(given["folder"]), given["open"], jupyter)
    return 0


def lab(folder: Path, open_lab: bool, jupyter: list[str]) -> None:
    folder = folder.expanduser()
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name a folder, new or existing")
    from ragaskit.files import replacing  # which loads Arrow, and would slow `--help`

    files = dict(starter_files())
    new = [name for name in files if not os.path.lexists(folder / name)]
    for name in new:
        with replacing(folder / name) as draft:
            draft.write_bytes(files[name].read_bytes())
    notebooks = [files[name] for name in new if name.suffix == ".ipynb"]
    if notebooks:
        _trust(notebooks)
    print(f"Files in {folder}: {len(new)} copied, {len(files) - len(new)} already there and kept.")
    if not open_lab:
        print(f"Start with {folder / _FIRST}")
        return
    from jupyterlab.labapp import LabApp

    start = [f"--ServerApp.root_dir={folder.resolve()}", f"--LabApp.default_url=/lab/tree/{_FIRST}"]
    LabApp.launch_instance([*start, *jupyter])  # type: ignore[no-untyped-call]


def starter_files() -> Iterator[tuple[Path, Path]]:
    """Each file's name in the copy, and where it is now: in the wheel, or else in the checkout."""
    package = Path(__file__).parents[1]
    home = package / "starter" if (package / "starter").is_dir() else package.parent
    for path in sorted([*home.glob("notebooks/*.ipynb"), *home.glob("data/**/*")]):
        name = path.relative_to(home)
        if path.is_file() and not any(part.startswith((".", "__")) for part in name.parts):
            yield name, path


def _trust(notebooks: list[Path]) -> None:
    """As `jupyter trust` does. Without it, JupyterLab strips the styles from saved outputs."""
    import nbformat
    from nbformat.sign import NotebookNotary

    # Jupyter's own folder may be read-only, and the copies are good all the same.
    with suppress(OSError):
        notary = NotebookNotary()  # type: ignore[no-untyped-call]
        for path in notebooks:
            notary.sign(nbformat.read(path, as_version=4))  # type: ignore[no-untyped-call]
        notary.store.close()
