"""Files and folders as studies."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from ragaskit import store
from ragaskit.catalogue import ID, INPUTS
from ragaskit.files import error_context
from ragaskit.readers import configs
from ragaskit.readers.formats import READERS, read_sheets
from ragaskit.readers.results import read_results
from ragaskit.readers.sheet import NotResultsError
from ragaskit.readers.tables.choices import Columns
from ragaskit.readers.tables.groups import natural
from ragaskit.readers.tables.summary_tables import AVERAGES
from ragaskit.study import Run, Study, fingerprint

_NOT_THE_USERS = (".", "~$", "__")  # hidden files, Excel's locks, caches


def read_path(path: Path, columns: Columns, name: str | None) -> Study:
    """`name`, when given, is the configuration that the path belongs to."""
    with error_context(path):
        is_folder = path.is_dir()
    return _folder(path, columns, name) if is_folder else configs.named(_file(path, columns), name)


def _file(path: Path, columns: Columns) -> Study:
    with error_context(path):
        if store.is_store(path):
            study, sha256 = store.read_study(path), fingerprint.of_file(path)
        else:
            study, sha256 = _table_file(path, columns)
    runs = (replace(r, origin=replace(r.origin, path=path, sha256=sha256)) for r in study.runs)
    return replace(study, runs=tuple(runs))


def _table_file(path: Path, columns: Columns) -> tuple[Study, str]:
    sheets = read_sheets(path)
    with ThreadPoolExecutor(1) as pool:
        sha256 = pool.submit(fingerprint.of_file, path)
        study = read_results(sheets, columns, path.stem, path.name)
    if all(map(_is_a_row_of_means, study.runs)):
        raise NotResultsError(AVERAGES)
    return study, sha256.result()


def _is_a_row_of_means(run: Run) -> bool:
    """One row with no question is how people save what RAGAS prints."""
    return len(run) == 1 and not run.origin.columns.keys() & {ID, *INPUTS}


def _folder(folder: Path, columns: Columns, name: str | None) -> Study:
    """A file is a configuration. A subfolder, or a folder given a name, is one with replays."""
    read, entries = {}, _entries(folder)
    for path in entries:
        try:
            if path.is_file():
                read[path] = read_path(path, columns, name)
            elif name is None:
                read[path] = read_path(path, columns, path.name)
        except NotResultsError:
            continue
    if not read:
        raise NotResultsError(
            f"{folder}: the folder has no file of per-question results ({', '.join(READERS)})"
        )
    taken = configs.likeliest({path: study.runs for path, study in read.items()})
    copies = list(_copies({path: read[path] for path in taken}))
    parts = [read[path] for path in taken if path not in copies]
    study = configs.joined(parts if name else configs.told_apart(parts))
    study = configs.noting(study, "skipped", [path.name for path in entries if path not in taken])
    return configs.noting(study, "copies", [path.name for path in copies])


def _entries(folder: Path) -> list[Path]:
    with error_context(folder):
        paths = [path for path in folder.iterdir() if not path.name.startswith(_NOT_THE_USERS)]
        readable = [path for path in paths if path.suffix.lower() in READERS or path.is_dir()]
    return sorted(readable, key=lambda path: (natural(path.stem), path.suffix))


def _copies(read: dict[Path, Study]) -> Iterator[Path]:
    """`run.csv` beside `run.json` is one run saved twice, and would pass for a noiseless replay."""
    kept: dict[str, Study] = {}
    for path in sorted(read, key=lambda path: -len(read[path].runs[0].origin.columns)):
        fullest = kept.setdefault(path.stem, read[path])
        if fullest is not read[path] and _have_equal_scores(fullest, read[path]):
            yield path


def _have_equal_scores(first: Study, second: Study) -> bool:
    if list(map(len, first.runs)) != list(map(len, second.runs)):
        return False
    pairs = [
        (ours.scores[metric], theirs.scores[metric])
        for ours, theirs in zip(first.runs, second.runs, strict=True)
        for metric in ours.scores.columns.intersection(theirs.scores.columns)
    ]
    # One of the two is often rounded.
    return bool(pairs) and all(np.allclose(a, b, atol=1e-3, equal_nan=True) for a, b in pairs)
