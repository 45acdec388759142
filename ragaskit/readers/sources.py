"""`load`: telling what kind of source was passed, and sending it the right way."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.readers import configs, names, records
from ragaskit.readers.formats import READERS
from ragaskit.readers.paths import read_path
from ragaskit.readers.records import find_sheets
from ragaskit.readers.results import read_results
from ragaskit.readers.sheet import Sheet
from ragaskit.readers.tables import choices
from ragaskit.readers.tables.choices import Columns as Columns
from ragaskit.study import Study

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
    columns = columns or {}
    if not isinstance(columns, Mapping):
        raise InputError(f"columns must be a dict such as {{'gold': 'reference'}}, not {columns!r}")
    paths: list[str] = []
    with error_context(None):
        study = _load(source, columns, None, paths)
    choices.require_used(columns, study.runs)
    options = [part for pair in columns.items() for part in ("--column", f"{pair[0]}={pair[1]}")]
    return replace(study, arguments=(*paths, *options) if all(paths) else ())


def _load(source: Any, columns: Columns, name: str | None, paths: list[str]) -> Study:
    """`name`, when given, is the configuration that the source belongs to.

    `paths` collects each source as the command line takes it, or an empty string if it cannot.
    """
    source = list(source) if isinstance(source, Iterator) else source
    if isinstance(source, str | os.PathLike):
        paths.append(f"{name}={Path(source).as_posix()}" if name else Path(source).as_posix())
        return read_path(Path(source).expanduser(), columns, name)
    if _is_configurations(source, columns):
        paths += [""] if name else []
        parts = [_load(part, columns, str(key), paths) for key, part in source.items()]
        return configs.named(configs.joined(configs.told_apart(parts)), name)
    if _is_several_sources(source):
        parts = [_load(part, columns, name, paths) for part in source]
        return configs.joined(parts if name else configs.told_apart(parts))
    paths.append("")
    if isinstance(source, Study):
        return configs.named(source, name)
    with error_context(name):
        return configs.named(read_results(_sheets(source), columns, UNNAMED), name)


def _is_configurations(source: object, columns: Columns) -> bool:
    """Whether a dict maps names to sources, and is not itself a table or a JSON document."""
    if not isinstance(source, Mapping) or _is_table(source) or not source:
        return False
    has_paths_only = all(isinstance(_first(value), str | os.PathLike) for value in source.values())

    def holds_runs(key: str, value: object) -> bool:
        first = _first(value)
        if _is_table(first) or _is_path(first):
            return True
        if names.is_familiar(key) or key in (*columns, *columns.values()):
            return False
        # A path that is mistyped should be reported as one.
        return has_paths_only or isinstance(first, list | tuple | Iterator) or _has_rows(value)

    return all(holds_runs(str(key), value) for key, value in source.items())


def _is_several_sources(source: object) -> bool:
    return isinstance(source, list | tuple) and bool(source) and not any(map(_is_record, source))


def _has_rows(value: object) -> bool:
    """Whether this is a list of records, or a dict that is more than one record."""
    first = _first(value)
    return (isinstance(first, Mapping) or _is_record(first)) and not _is_record(value)


def _is_record(item: object) -> bool:
    """Whether this is one row's fields, and not a table, a document or a dict of paths."""
    if _is_table(item) or not isinstance(item, Mapping):
        return hasattr(item, "model_dump") and not _is_table(item)
    values = records.flat(item).values()
    has_plain_value = any(
        not (isinstance(v, list | tuple) or _is_table(v) or _is_path(v)) for v in values
    )
    return has_plain_value and records.is_single_row(item)


def _first(value: object) -> object:
    return value[0] if isinstance(value, list | tuple) and value else value


def _is_table(value: object) -> bool:
    return isinstance(value, pd.DataFrame | Study) or hasattr(type(value), "to_pandas")


def _is_path(value: object) -> bool:
    has_ending = isinstance(value, str) and value.lower().endswith((*READERS, ".db"))
    return has_ending or isinstance(value, os.PathLike)


def _sheets(source: Any) -> list[Sheet]:
    if isinstance(source, pd.DataFrame | pd.Series):
        return [Sheet(pd.DataFrame(source))]
    if _is_table(source):
        return [Sheet(source.to_pandas())]
    if not isinstance(source, Mapping | list | tuple):
        kind = type(source).__name__
        raise InputError(f"expected a path, a table, a list of dicts or a RAGAS result, not {kind}")
    if not source:
        raise InputError("there are no rows")
    if isinstance(source, Mapping):
        return find_sheets(source)
    # RAGAS's samples are pydantic models.
    rows = [r.model_dump(exclude_none=True) if hasattr(r, "model_dump") else r for r in source]
    return find_sheets(rows)
