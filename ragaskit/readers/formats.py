"""The one way in for a file of tables: its ending chooses the reader."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.files import encoding_of, error_context
from ragaskit.readers.csv_files import read_csv, read_csv_grid
from ragaskit.readers.excel_parquet import read_parquet, read_workbook, read_worksheets
from ragaskit.readers.json_files import read_json, read_json_sheets
from ragaskit.readers.printed_lists import parse_cell
from ragaskit.readers.sheet import Grid, NotResultsError, Sheet

JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
ENDINGS = (".csv", ".tsv", *JSON_ENDINGS, ".parquet", ".xlsx")

_LIST_NAMES = ("chunks", "segments", "documents", "dialogues", "conversations")
_GRID_BYTES = 16 * limits.MB


def require_readable(path: Path) -> None:
    """Refuse a file by its ending or its size, before any of it is read."""
    # Excel's "Unicode text" is a TSV file that ends in .txt.
    if path.suffix.lower() not in (*ENDINGS, ".txt"):
        raise InputError(f"its ending must be one of {', '.join(ENDINGS)}, or it must be a store")
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    limits.require_within("its size", path.stat().st_size, limits.TABLE_BYTES)


def read_sheets(path: Path, encoding: str | None = None) -> list[Sheet]:
    """A file's tables: one for a CSV file, and any number for a workbook or a JSON file."""
    require_readable(path)
    ending = path.suffix.lower()
    if ending == ".xlsx":
        return read_workbook(path)
    if ending == ".parquet":
        return read_parquet(path)
    if ending in JSON_ENDINGS:
        return read_json_sheets(path, encoding_of(path, encoding))
    return read_csv(path, encoding_of(path, encoding))


def read_grids(path: Path, encoding: str | None = None) -> dict[str, Grid]:
    """Every row of a small CSV file or workbook as text, by the worksheet's name or by ""."""
    if path.suffix.lower() != ".xlsx":
        limits.require_within("its size", path.stat().st_size, _GRID_BYTES)
        return {"": read_csv_grid(path, encoding_of(path, encoding))}
    grids = {}
    for name, rows in read_worksheets(path, _GRID_BYTES).items():
        grids[name] = [(line, list(map(str, cells))) for line, cells in enumerate(rows, 1)]
    return grids


def read_items(source: object) -> list[Any]:
    """The rows of a table, or the items of a list, which may be in a file or under a name."""
    if isinstance(source, str | os.PathLike):
        with error_context(source):
            return _items_in_file(Path(source).expanduser())
    if isinstance(source, pd.DataFrame):
        return records_of(source)
    items = _named_list(source) if isinstance(source, Mapping) else source
    if not isinstance(items, Iterable):
        raise InputError(f"expected a path, a DataFrame or a list, not {type(source).__name__}")
    return list(items)


def _items_in_file(path: Path) -> list[Any]:
    if path.suffix.lower() in JSON_ENDINGS and path.stat().st_size <= limits.TREE_BYTES:
        match read_json(path):
            case dict(document) if _named_list(document):
                return read_items(document)
            case [str(), *_] | [[dict(), *_], *_] as items:
                return list(items)
    try:
        return [record for sheet in read_sheets(path) for record in records_of(sheet.table)]
    except NotResultsError as error:
        raise InputError(
            f"it must hold a list, at the top or under one of {', '.join(_LIST_NAMES)}"
        ) from error


def _named_list(document: Mapping[Any, Any]) -> list[Any] | None:
    lists = (document[name] for name in _LIST_NAMES if isinstance(document.get(name), list))
    return next(lists, None)


def records_of(table: pd.DataFrame) -> list[Mapping[str, Any]]:
    """A table's rows, less the empty ones. A `metadata` cell that prints a dict becomes one."""
    table = table.dropna(how="all")
    names = [str(name).strip() for name in table.columns]
    columns = [table.iloc[:, at].tolist() for at in range(len(names))]
    for name, cells in zip(names, columns, strict=True):
        if name.lower() == "metadata":
            cells[:] = map(parse_cell, cells)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
