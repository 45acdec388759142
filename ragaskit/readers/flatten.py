"""Nested records and DataFrames as flat tables, with one plain name and one field to a column."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import Any

import pandas as pd
import pyarrow as pa

from ragaskit import catalogue, limits
from ragaskit.catalogue import ANSWER, CONFIG, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.errors import InputError
from ragaskit.readers import names
from ragaskit.readers.cells import first_texts
from ragaskit.readers.printed_lists import parse_cell
from ragaskit.readers.sheet import unique_names
from ragaskit.study.run import TEXTS

Record = Mapping[Any, Any]

_BATCH = 8192
_NAME_KEYS = ("name", "metric", "metric_name", "key")
_SCORE_KEYS = ("score", "value")
# Columns that are saved with a printed dict in each cell, as LangSmith's downloads are.
_HOLDS_DICTS = re.compile(
    r"(?i)(reference[ _]?)?outputs|inputs|(ragas[ _]?)?(scores|metrics|results?)|ragas"
)
_NEVER_SPLIT = (QUESTION, REFERENCE, ANSWER, CONTEXTS)


# DataFrames


def flat_table(table: pd.DataFrame) -> pd.DataFrame:
    """The table on the index 0, 1, 2…, with its old index and its dicts' fields as columns."""
    limits.require_shape(*table.shape)
    given = [column for _, column in table.items()]
    columns = _index_columns(table)
    for column in given:
        columns += _split_dicts(column)
    header = unique_names(column.name for column in columns)
    if all(new is old for new, old in zip_longest(columns, given)):
        return table.set_axis(header, axis="columns").reset_index(drop=True)
    rows = pd.RangeIndex(len(table))
    renamed = {}
    for name, column in zip(header, columns, strict=True):
        renamed[name] = pd.Series(column.array, rows, column.dtype, copy=False)
    return pd.DataFrame(renamed, copy=False)


def _index_columns(table: pd.DataFrame) -> list[pd.Series]:
    """A DataFrame's index as columns, when it says more than a row's position."""
    index = table.index
    if not any(index.names) and index.inferred_type in ("integer", "floating", "empty"):
        is_reordered = not index.is_monotonic_increasing and index.is_unique
        has_questions = names.roles_among(table.columns) & {ID, QUESTION}
        return [index.to_series().rename("")] if is_reordered and not has_questions else []
    levels = []
    for at in range(index.nlevels):
        level = index.get_level_values(at)
        if level.name:
            name = str(level.name)
        elif level.inferred_type != "string":
            name = ""  # `df.loc["mean"] = …` leaves positions and one label, which are no ids
        elif names.are_questions(level[:50]):
            name = QUESTION
        elif at == 0 and index.nlevels > 1 and level.nunique() ** 2 <= len(level):
            name = CONFIG  # `pd.concat({"dense": …, "hybrid": …})` puts its keys first
        else:
            name = ID
        if name not in table.columns:
            levels.append(level.to_series().rename(name))
    return levels


def _split_dicts(column: pd.Series) -> list[pd.Series]:
    """A column of dicts as a column per field; any other as it is."""
    name = str(column.name)
    may_be_printed = _HOLDS_DICTS.fullmatch(name) or catalogue.canonical(name)
    if may_be_printed and any(text.startswith("{") for text in first_texts(column, 1)):
        cells = column.tolist()
        for row, cell in enumerate(cells):
            with suppress(InputError):  # a broken cell stays, as an unreadable score
                cells[row] = parse_cell(cell)
    elif column.dtype == object and names.role_of(name) not in _NEVER_SPLIT:
        cells = column.tolist()
    else:
        return [column]
    if not any(isinstance(cell, dict) and cell for cell in cells):
        return [column]
    fields = table_of({name: cell} for cell in cells).dropna(axis="columns", how="all")
    return [field for _, field in fields.items()]


# Records


def table_of(records: Iterable[Any]) -> pd.DataFrame:
    """Records as a table with a column per field, built in batches to bound memory."""
    remaining = iter(records)
    every_field: dict[str, None] = {}
    parts, count = [], 0
    while batch := list(islice(remaining, _BATCH)):
        rows = batch if _are_flat(batch) else list(_flat_rows(batch))
        fields = _field_names(rows)
        every_field |= fields
        count += len(rows)
        limits.require_shape(count, len(every_field))
        columns = {}
        for name in fields:
            cells = [row.get(name) for row in rows]
            # An empty column has no type, and would cost the other batches theirs.
            if any(cell is not None for cell in cells):
                columns[name] = _typed_column(cells)
        parts.append(pd.DataFrame(columns, index=range(len(rows))))
    table = pd.concat(parts or [pd.DataFrame()], ignore_index=True)
    return table.reindex(columns=list(every_field))


def flat(record: Record, prefix: str = "", depth: int = 0) -> dict[str, Any]:
    """A record whose nested fields are named by their path, such as `scores.faithfulness`."""
    limits.require_within("its nesting", depth, limits.NESTING)
    fields = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields.update(flat(value, f"{prefix}{key}.", depth + 1))
            continue
        scores = _listed_scores(str(key), value) if isinstance(value, list) else {}
        for name, score in scores.items():
            fields[f"{prefix}scores.{name}"] = score
        if not scores:
            fields[f"{prefix}{key}"] = value
    return fields


def has_scores(record: Record) -> bool:
    """Whether a field, at any depth, is named after a listed metric."""
    return any(map(catalogue.canonical, flat(record)))


def is_list_of_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _are_flat(records: list[Any]) -> bool:
    """Most files have nothing to flatten, and this tells so without a step of Python per field."""
    if set(map(type, records)) != {dict}:
        return False
    key_types = set(map(type, chain.from_iterable(records)))
    value_types = set(map(type, chain.from_iterable(map(dict.values, records))))
    return key_types <= {str} and value_types <= {str, float, int, bool, type(None)}


def _flat_rows(records: list[Any]) -> Iterator[dict[str, Any]]:
    """A flat row per record; or one per result, where a question lists several runs' results."""
    for record in records:
        if not isinstance(record, Mapping):
            continue
        for key, value in record.items():
            if is_list_of_records(value) and has_scores(value[0]) and not has_scores(record):
                shared = {name: cell for name, cell in record.items() if name != key}
                for number, result in enumerate(value, 1):
                    if isinstance(result, dict):
                        yield flat(shared | result | {"repetition": number})
                break
        else:
            yield flat(record)


def _listed_scores(key: str, items: list[Any]) -> dict[str, Any]:
    """The scores in a list such as `[{"name": "faithfulness", "score": 0.5}]`."""
    if not is_list_of_records(items) or names.role_of(key):
        return {}
    name = next((field for field in _NAME_KEYS if field in items[0]), None)
    score = next((field for field in _SCORE_KEYS if field in items[0]), None)
    if not name or not score:
        return {}
    scores = {str(item.get(name)): item.get(score) for item in items if isinstance(item, dict)}
    # Retrieved documents have names and scores too.
    return scores if "metric" in key.lower() or any(map(catalogue.canonical, scores)) else {}


def _field_names(rows: list[dict[str, Any]]) -> dict[str, None]:
    fields = dict.fromkeys(chain.from_iterable(rows))
    if len(fields) <= limits.COLUMNS:
        return fields
    # A field keyed by chunk ids would make a column of each, and a table of quadratic size.
    return {name: None for name in fields if "." not in name or names.is_familiar(name)}


def _typed_column(cells: list[Any]) -> pd.Series:
    """A column, in a compact form when its cells are all of one kind."""
    kinds = set(map(type, cells)) - {type(None)}
    with suppress(UnicodeError, OverflowError):  # half an emoji, or an absurd number
        if kinds == {str}:
            return pd.Series(cells, dtype="str")
        if kinds == {list} and all(type(item) is str for cell in cells for item in cell or ()):
            return pd.Series(pa.array(cells, TEXTS.pyarrow_dtype), dtype=TEXTS)
        if kinds in ({int}, {bool}) and None not in cells:
            return pd.Series(cells, dtype=kinds.pop())
        if kinds in ({float}, {float, int}):
            return pd.Series(cells, dtype=float)
    return pd.Series(cells, dtype=object)
