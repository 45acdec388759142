"""The commands that fill a folder with the examples and start a server in it."""

import os
from argparse import BooleanOptionalAction
from contextlib import suppress
from pathlib import Path

from ragaskit.cli import commands
from ragaskit.cli.options import Parser
from ragaskit.errors import InputError, missing_extra

_FIRST_NOTEBOOK = "notebooks/01-tour.ipynb"
_RETRIES = 2  # a client is waiting, and should not wait minutes to hear that the judge is down


def serve(parser: Parser) -> int:
    """Serve the scorecards over HTTP, with a portal.

    DIR holds knowledge/, an optional assistants.toml, and the cards. The key is RAGASKIT_API_KEY,
    or one that is made and shown at the first start. The judge's key is read from OPENAI_API_KEY.
    """
    parser.add_positional("folder", "DIR", "The folder, new or existing.", type=Path)
    parser.add_argument("--port", type=int, default=8000, help="(default: 8000)")
    about = "Where to listen. (default: 127.0.0.1, so only this machine can connect)"
    parser.add_argument("--host", default="127.0.0.1", help=about)
    commands.add_judge(parser)
    options = parser.parse()
    try:
        import python_multipart  # noqa: F401 (FastAPI would miss it with a RuntimeError)

        from ragaskit.server import app
    except ImportError as error:
        raise missing_extra("server", "ragaskit serve") from error
    from ragaskit.running.judge import local_model

    if "model" in options:
        options.setdefault("retries", _RETRIES)
    judge = commands.make_judge(options)
    if judge and local_model(judge):
        raise InputError("the local judge cannot grade dialogues; give --judge an LLM's name")
    knowledge = options["folder"].expanduser() / "knowledge"
    if not knowledge.exists():
        _copy(_examples() / "data/manual/chunks.csv", knowledge / "example.csv")
    app.serve(options["folder"], options["host"], options["port"], judge)
    return 0


def lab(parser: Parser) -> int:
    """Copy the notebooks and example data, and open JupyterLab."""
    about = "Where the copies go. Any file already there is kept."
    parser.add_positional("folder", "[DIR]", about, nargs="?", default="ragaskit-lab")
    about = "Start JupyterLab, or only copy."
    parser.add_argument("--open", action=BooleanOptionalAction, default=True, help=about)
    about = "Passed to JupyterLab, such as --jupyter=--port=9000."
    parser.add_argument("--jupyter", metavar="OPTION", action="append", default=[], help=about)
    about = "Let JupyterLab run as root."  # its refusal names this flag
    parser.add_argument(
        "--allow-root", dest="jupyter", action="append_const", const="--allow-root", help=about
    )
    options = parser.parse()
    folder = Path(options["folder"]).expanduser()
    _copy_examples(folder)
    if not options["open"]:
        print(f"Start with {folder / _FIRST_NOTEBOOK}")
        return 0
    from jupyterlab.labapp import LabApp

    root = f"--ServerApp.root_dir={folder.resolve()}"
    page = f"--LabApp.default_url=/lab/tree/{_FIRST_NOTEBOOK}"
    LabApp.launch_instance([root, page, *options["jupyter"]])  # type: ignore[no-untyped-call]
    return 0


def _examples() -> Path:
    """The folder that holds notebooks/ and data/: in the wheel, or else in the checkout."""
    package = Path(__file__).parents[1]
    return package / "starter" if (package / "starter").is_dir() else package.parent


def _copy_examples(folder: Path) -> None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name a folder, new or existing")
    home = _examples()
    copied, kept = [], 0
    for path in [*home.glob("notebooks/*.ipynb"), *home.glob("data/**/*")]:
        name = path.relative_to(home)
        if not path.is_file() or any(part.startswith((".", "__")) for part in name.parts):
            continue
        if os.path.lexists(folder / name):
            kept += 1
        else:
            _copy(path, folder / name)
            copied.append(path)
    _trust([path for path in copied if path.suffix == ".ipynb"])
    print(f"Files in {folder}: {len(copied)} copied, {kept} already there and kept.")


def _copy(source: Path, target: Path) -> None:
    from ragaskit.files import replacing

    with replacing(target) as draft:
        draft.write_bytes(source.read_bytes())


def _trust(notebooks: list[Path]) -> None:
    """Sign as `jupyter trust` does, or JupyterLab strips the styles from the saved outputs."""
    if not notebooks:
        return
    import nbformat
    from nbformat.sign import NotebookNotary

    # Jupyter's own folder may be read-only, and the copies are good all the same.
    with suppress(OSError):
        notary = NotebookNotary()  # type: ignore[no-untyped-call]
        for path in notebooks:
            notary.sign(nbformat.read(path, as_version=4))  # type: ignore[no-untyped-call]
        notary.store.close()
