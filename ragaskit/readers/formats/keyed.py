"""Tables saved as a mapping: by columns or by row keys, as pandas and `datasets` do."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ragaskit import limits
from ragaskit.catalogue import ID, QUESTION
from ragaskit.readers import names
from ragaskit.readers.formats import records
from ragaskit.readers.formats.records import Record
from ragaskit.readers.sheet import NotResultsError

_QUESTION_KEY = re.compile(
    r"(q|question|query|id|case|test|sample|item|row|问题|题)[\W_]*\d+", re.I
)
_MORE_THAN_CONFIGURATIONS = 15


def split(data: Record) -> tuple[pd.DataFrame | None, Record]:
    """The table that a mapping is or has, if any, and the fields that are no part of it."""
    if _is_split_form(data):
        rows = (dict(zip(map(str, data["columns"]), row, strict=False)) for row in data["data"])
        return records.table_of(rows), {}
    if records.has_question(data) and is_single_row(data):
        return records.table_of([data]), {}
    if columns := _columns(data):
        taken = {name.partition(".")[0] for name in columns} | columns.keys()
        return _by_columns(columns), {key: data[key] for key in data if str(key) not in taken}
    if _is_keyed_by_row(data):
        return _by_rows(data), {}
    return None, data


def _is_column(value: Any) -> bool:
    if isinstance(value, Mapping):
        is_index = all(str(key).isdigit() for key in value) or _are_row_keys(value)
        return bool(value) and is_index and not isinstance(next(iter(value.values())), Mapping)
    is_sequence = isinstance(value, list | tuple | np.ndarray | pd.Series | range)
    return is_sequence and len(value) > 0 and not isinstance(next(iter(value)), Mapping)


def _is_split_form(data: Record) -> bool:
    """pandas' `orient="split"`."""
    columns, rows = data.get("columns"), data.get("data")
    return type(columns) is list and type(rows) is list and all(type(r) is list for r in rows)


def is_single_row(record: Record) -> bool:
    """One question's record may list its contexts, but not its scores."""
    lists_scores = any(names.metric_of(str(key)) and _is_column(record[key]) for key in record)
    return records.is_row(record) and not lists_scores


def _columns(data: Record) -> dict[str, Any]:
    """The fields that are columns, with those one step down, such as `scores.faithfulness`."""
    columns = {str(key): value for key, value in data.items() if _is_column(value)}
    is_all_columns = len(columns) == len(data) > 1 and len(set(map(len, columns.values()))) == 1
    if not is_all_columns and not any(map(names.is_familiar, columns)):
        return {}
    for key, group in data.items():
        if isinstance(group, Mapping) and not _is_column(group):
            columns |= {
                f"{key}.{name}": cells for name, cells in group.items() if _is_column(cells)
            }
    return columns


def _by_columns(columns: dict[str, Any]) -> pd.DataFrame:
    known = {name: len(cells) for name, cells in columns.items() if names.is_familiar(name)}
    length = max(known.values() or map(len, columns.values()))
    limits.require_shape(length, len(columns))
    if all(isinstance(cells, Mapping) for cells in columns.values()):
        keys = dict.fromkeys(key for cells in columns.values() for key in cells)
        limits.require_shape(len(keys), len(columns))
        return _by_rows({key: {n: cells.get(key) for n, cells in columns.items()} for key in keys})
    if len(set(known.values())) > 1:
        raise NotResultsError(f"its columns must be equally long, but their lengths are {known}")
    fitting = {
        name: pd.Series(list(cells.values() if isinstance(cells, Mapping) else cells), dtype=object)
        for name, cells in columns.items()
        if len(cells) == length
    }
    return pd.DataFrame(fitting)


def _is_keyed_by_row(data: Record) -> bool:
    """`{"q1": {…}}` is a row. `{"dense": {…}}` and `{"512": {…}}` are a configuration's means."""
    if not data or not all(isinstance(row, Mapping) for row in data.values()):
        return False
    first = next(iter(data.values()))
    return is_single_row(first) and (records.has_question(first) or _are_row_keys(data))


def _are_row_keys(keys: Collection[object]) -> bool:
    texts = [str(key) for key in keys]
    return (
        _are_positions(texts)
        or all(map(_QUESTION_KEY.fullmatch, texts))
        or names.are_questions(texts)
        or (len(texts) > _MORE_THAN_CONFIGURATIONS and all(re.search(r"\d", t) for t in texts))
    )


def _are_positions(keys: list[str]) -> bool:
    return any(set(keys) == set(map(str, range(start, len(keys) + start))) for start in (0, 1))


def _by_rows(rows: Record) -> pd.DataFrame:
    keys = [str(key) for key in rows]
    role = QUESTION if names.are_questions(keys) else ID
    is_pandas_index = "0" in keys and all(map(str.isdigit, keys))
    if is_pandas_index or role in names.roles_among(next(iter(rows.values()))):
        return records.table_of(rows.values())
    return records.table_of({role: key, **row} for key, row in rows.items())
