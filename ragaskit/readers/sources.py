"""`load`: every kind of source, named and gathered into one Study."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ragaskit import fingerprint, store
from ragaskit.catalogue import QUESTION
from ragaskit.claim import Claim, Printed, Quote
from ragaskit.errors import InputError
from ragaskit.readers import names
from ragaskit.readers.files import READERS, read_sheets
from ragaskit.readers.records import find_sheets
from ragaskit.readers.sheet import Average, NotResultsError, Sheet
from ragaskit.readers.tables import read_table
from ragaskit.study import Run, Study
from ragaskit.wording import phrase

Columns = Mapping[str, str]

UNNAMED = "results"


def load(source: object, columns: Columns | None = None) -> Study:
    """Read per-question results, or a test set, into a Study.

    `source` is a file, a folder, a store, a DataFrame, a `datasets.Dataset`, a RAGAS result or
    dataset, a list of dicts, a Study, or a dict from configuration name to any of these or to a
    list of them, which are replays. `columns` says what a column holds, where its name does not:
    `{"gold": "reference", "fa": "faithfulness", "notes": "ignore"}`.

    >>> import ragaskit as rk
    >>> rows = [{"question": "Who may sign?", "context_recall": 1.0}]
    >>> study = rk.load({"dense": rows, "hybrid": [rows, rows]})
    >>> [(run.config, run.replay) for run in study.runs]
    [('dense', 1), ('hybrid', 1), ('hybrid', 2)]
    """
    if isinstance(source, Study):
        return source
    study = _load(source, columns or {})
    if columns:
        seen = {
            name
            for run in study.runs
            for name in (*run.origin.ignored, *run.origin.columns.values())
        }
        seen |= {part for name in seen for part in name.split(" + ")}
        if unused := [name for name, meaning in columns.items() if not {name, meaning} & seen]:
            raise InputError(
                f"no column is named {unused[0]!r}; there are: {', '.join(sorted(seen))}"
            )
    paths = list(_as_arguments(source))
    options = [part for pair in (columns or {}).items() for part in ("--column", f"{pair[0]}={pair[1]}")]
    return replace(study, arguments=(*paths, *options) if all(paths) else ())


def _as_arguments(source: Any, name: str | None = None) -> Iterator[str]:
    """Each path as the command line takes it, and an empty string for data that is no file."""
    if isinstance(source, str | os.PathLike):
        yield f"{name}={Path(source).as_posix()}" if name else Path(source).as_posix()
    elif _is_configurations(source) and not name:
        yield from (path for key, part in source.items() for path in _as_arguments(part, str(key)))
    elif isinstance(source, list | tuple) and not _is_record(source[0]):
        yield from (path for part in source for path in _as_arguments(part, name))
    else:
        yield ""


def _load(source: Any, columns: Columns, name: str | None = None) -> Study:
    """`name`, when given, is the configuration that the source belongs to."""
    if isinstance(source, Study):
        return _named(source, name)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        return _folder(path, columns, name) if path.is_dir() else _named(_file(path, columns), name)
    if _is_configurations(source):
        return _named(
            _joined([_load(part, columns, str(key)) for key, part in source.items()]), name
        )
    if isinstance(source, list | tuple) and source and not any(map(_is_record, source)):
        parts = [_load(part, columns, name) for part in source]
        return _joined(parts if name else _told_apart(parts))
    with _blaming(name):
        return _named(_from_sheets(_sheets(source), columns, UNNAMED), name)


def _is_record(item: object) -> bool:
    return (
        isinstance(item, Mapping)
        and not hasattr(item, "to_pandas")
        and not _is_configurations(item)
        and not any(
            isinstance(v, list) and v and isinstance(v[0], float) and names.metric_of(str(k))
            for k, v in item.items()
        )
    )


def _is_configurations(source: object) -> bool:
    if not isinstance(source, Mapping) or hasattr(source, "to_pandas") or not source:
        return False
    for key, value in source.items():
        role, metric = names.role_of(str(key)), names.metric_of(str(key))
        first = value[0] if isinstance(value, list | tuple) and value else value
        if (
            (role and role[0] == QUESTION)
            or (metric and not metric[1])
            or first is None
            or isinstance(first, int | float)
        ):
            return False
    return True


def _sheets(source: Any) -> list[Sheet]:
    if isinstance(source, pd.DataFrame):
        return [Sheet(source)]
    if hasattr(source, "to_pandas"):
        return [Sheet(source.to_pandas())]
    if isinstance(source, Mapping | list | tuple):
        if not source:
            raise InputError("there are no rows")
        return find_sheets(source)
    raise InputError(
        f"expected a path, a table, a list of dicts or a RAGAS result, not {type(source).__name__}"
    )


@contextmanager
def _blaming(source: object) -> Iterator[None]:
    """Put the source's name before whatever goes wrong in reading it."""
    prefix = f"{source}: " if source else ""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{prefix}{error}") from error
    except OSError as error:
        raise InputError(f"{prefix}{error.strerror or error}") from error
    except (UnicodeError, pa.ArrowException) as error:
        raise InputError(f"{prefix}it cannot be read: {error}") from error


def _file(path: Path, columns: Columns) -> Study:
    with _blaming(path), ThreadPoolExecutor(1) as pool:
        if store.is_store(path):
            study, sha256 = store.read_study(path), fingerprint.of_file(path)
        else:
            hashing = pool.submit(fingerprint.of_file, path)
            study, sha256 = (
                _from_sheets(read_sheets(path), columns, path.stem, path.name),
                hashing.result(),
            )
    runs = (
        replace(run, origin=replace(run.origin, path=path, sha256=sha256)) for run in study.runs
    )
    return replace(study, runs=tuple(runs))


def _from_sheets(sheets: list[Sheet], columns: Columns, default: str, file: str = "") -> Study:
    read, refusals = [], []
    for sheet in sheets:
        try:
            read.append((sheet.name, read_table(sheet, columns)))
        except NotResultsError as error:
            refusals.append(error)
    if not read:
        raise refusals[0]
    read = [part for part in read if len(part[1].runs[0].scores.columns)] or read
    studies = []
    for label, contents in read:
        outer = label if len(read) > 1 else None
        inner = {run.config for run in contents.runs}
        renamed = {
            config: f"{outer}/{config}" if outer and len(inner) > 1 else outer or config or default
            for config in inner
        }
        runs = [replace(run, config=renamed[run.config]) for run in contents.runs]
        claims = (_claim(average, runs, renamed, file) for average in contents.averages)
        studies.append(Study(tuple(runs), tuple(filter(None, claims))))
    taken = [label for label, _ in read]
    skipped = [sheet.name for sheet in sheets if sheet.name not in taken]
    return replace(
        _joined(studies), notes=(phrase("reading.skipped", names=skipped),) * bool(skipped)
    )


def _claim(
    average: Average, runs: list[Run], renamed: Mapping[str, str], file: str
) -> Claim | None:
    config = renamed.get(average.config or "") or (runs[0].config if len(renamed) == 1 else None)
    metric = (
        average.column
        if average.column in runs[0].scores
        else (names.metric_of(average.column) or [None])[0]
    )
    if config is None or metric is None or metric not in runs[0].scores:
        return None
    try:
        number = Printed.parse(average.text)
    except InputError:
        return None
    source = f"{file}: {average.where}" if file else average.where
    return Claim(
        f"{metric}: {number.text}", metric, (Quote(number, config, config),), source=source
    )


def _folder(folder: Path, columns: Columns, name: str | None) -> Study:
    """A file is a configuration. A subfolder, or a folder given a name, is one with replays."""
    parts: dict[Path, Study] = {}
    skipped = []
    with _blaming(folder):
        entries = sorted(folder.iterdir(), key=lambda path: _natural(path.stem))
    for path in entries:
        if path.name.startswith((".", "~$", "__")) or not (
            path.suffix.lower() in READERS or (path.is_dir() and not name)
        ):
            continue
        try:
            parts[path] = _load(path, columns, name or (path.name if path.is_dir() else None))
        except NotResultsError:
            skipped.append(path.name)
    if not parts:
        raise NotResultsError(f"{folder}: the folder has no file of results ({', '.join(READERS)})")
    scored = {path: part for path, part in parts.items() if part.metrics} or parts
    skipped += [path.name for path in parts if path not in scored]
    study = _joined(list(scored.values()) if name else _told_apart(list(scored.values())))
    return replace(
        study, notes=study.notes + (phrase("reading.skipped", names=skipped),) * bool(skipped)
    )


def _natural(name: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _renamed(study: Study, new: Mapping[str, str]) -> Study:
    runs = tuple(replace(run, config=new[run.config]) for run in study.runs)
    claims = tuple(
        replace(
            claim,
            quotes=(
                replace(
                    claim.quotes[0], label=(name := new[str(claim.quotes[0].config)]), config=name
                ),
            ),
        )
        for claim in study.claims
    )
    return replace(study, runs=runs, claims=claims)


def _named(study: Study, name: str | None) -> Study:
    if name is None:
        return study
    several = len(study.configs) > 1
    return _renamed(
        study, {config: f"{name}/{config}" if several else name for config in study.configs}
    )


def _told_apart(studies: list[Study]) -> list[Study]:
    """Rename what would clash, as `a/results.csv` and `b/results.csv` would: they are not replays."""
    for prefix in (lambda p, n: p and p.parent.name, lambda p, n: p and p.name, lambda p, n: n):
        counts = Counter(config for study in studies for config in study.configs)
        renamed = [
            _renamed(
                study,
                {
                    c: f"{prefix(study.runs[0].origin.path, n)}/{c}" if counts[c] > 1 else c
                    for c in study.configs
                },
            )
            for n, study in enumerate(studies, 1)
        ]
        if len({config for study in renamed for config in study.configs}) == counts.total():
            break
    return renamed


def _joined(studies: list[Study]) -> Study:
    """One study, in which the runs of a configuration are its replays 1, 2, 3…"""
    replays: dict[str, list[Run]] = {}
    for run in (run for study in studies for run in study.runs):
        replays.setdefault(run.config, []).append(run)
    return Study(
        tuple(replace(run, replay=n) for runs in replays.values() for n, run in enumerate(runs, 1)),
        tuple(claim for study in studies for claim in study.claims),
        tuple(note for study in studies for note in study.notes),
    )
