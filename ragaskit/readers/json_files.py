"""JSON, from a file or as Python's lists and dicts, and the tables of questions in it.

A file is one document, or one a line: pandas and RAGAS write either under both endings. A table
may sit at any depth. It is a list of records, or a mapping by columns or by row keys.
"""

import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ragaskit import limits
from ragaskit.catalogue import ID, QUESTION
from ragaskit.errors import InputError
from ragaskit.files import encoding_of
from ragaskit.readers import names
from ragaskit.readers.flatten import Record, flat, has_scores, is_list_of_records, table_of
from ragaskit.readers.other_tools import read_export
from ragaskit.readers.sheet import NotResultsError, Route, SavedNumber, Sheet

# With strict=False, a line break typed inside a string is let through.
_DECODER = json.JSONDecoder(strict=False)
_TEXT_DECODER = json.JSONDecoder(strict=False, parse_float=str, parse_int=str, parse_constant=str)
_BETWEEN_DOCUMENTS = re.compile(r"[\s,\x1a]*")
_MANY_LINES = 1000

_WEAK_NAME_KEY = re.compile("label|model")
_QUESTION_KEY = re.compile(r"(?i)(q|question|query|id|case|test|sample|item|row|问题|题)[\W_]*\d+")
_MORE_THAN_CONFIGURATIONS = 15
# A list of the worst cases repeats rows of the full list.
_EXCERPT = re.compile(r"(?i)fail|worst|best|bottom|lowest|highest|error|top_?(case|result|quest)")
_REPORT_KEYS = {"findings", "gain", "configs", "cards"}  # beside `format`, in our own JSON


# Files


def read_json(path: Path, encoding: str | None = None, numbers_as_text: bool = False) -> Any:
    """The file's document, or the list of them if it has several or is JSON Lines.

    With `numbers_as_text`, `0.40` is the string "0.40", whose last zero states its precision.
    """
    size = path.stat().st_size
    limits.require_within("its size", size, limits.TREE_BYTES)
    with path.open(encoding=encoding_of(path, encoding)) as file:
        documents = list(_documents(file, size, _TEXT_DECODER if numbers_as_text else _DECODER))
    return _one_or_all(documents, path)


def read_json_sheets(path: Path, encoding: str) -> list[Sheet]:
    """The file's tables. Many lines of plain records are never all in memory as objects."""
    size = path.stat().st_size
    with path.open(encoding=encoding) as file:
        documents = _documents(file, size, _DECODER)
        first = list(islice(documents, _MANY_LINES))
        if len(first) == _MANY_LINES and is_row(first[0]) and not read_export(first):
            return [Sheet(table_of(chain(first, documents)))]
        limits.require_within("its size", size, limits.TREE_BYTES)
        return find_sheets(_one_or_all([*first, *documents], path))


def _one_or_all(documents: list[Any], path: Path) -> Any:
    if not documents:
        raise InputError("the file is empty")
    is_one_line = path.suffix.lower() in (".jsonl", ".ndjson") and isinstance(documents[0], dict)
    return documents if len(documents) > 1 or is_one_line else documents[0]


def _documents(file: io.TextIOBase, size: int, decoder: json.JSONDecoder) -> Iterator[Any]:
    """Line by line while each line is a document, then the rest of the text at once."""
    lines_read = 0
    try:
        while line := file.readline(limits.CELL_BYTES):
            try:
                if not line.isspace():
                    yield decoder.decode(line)
            except json.JSONDecodeError:
                if not lines_read:
                    limits.require_within("its size", size, limits.TREE_BYTES)
                yield from _consecutive_documents(line + file.read(limits.TREE_BYTES), decoder)
            lines_read += 1
    except json.JSONDecodeError as error:
        place = f"line {lines_read + error.lineno}, column {error.colno}"
        raise InputError(f"it is not valid JSON at {place}: {error.msg}") from error
    except UnicodeError:
        raise
    except ValueError as error:  # such as a number with thousands of digits
        raise InputError(str(error)) from error


def _consecutive_documents(text: str, decoder: json.JSONDecoder) -> Iterator[Any]:
    at = 0
    while True:
        gap = _BETWEEN_DOCUMENTS.match(text, at)
        if gap is None or gap.end() == len(text):
            return
        document, at = decoder.raw_decode(text, gap.end())
        yield document


# The tables in a document


def find_sheets(data: Any) -> list[Sheet]:
    """The tables that are most like results. The first carries the numbers stored beside them."""
    if isinstance(data, Mapping) and type(data.get("format")) is int and _REPORT_KEYS & set(data):
        raise NotResultsError("it is a report that ragaskit wrote, not per-question results")
    export = read_export(data)
    if export and export.records:
        return [Sheet(table_of(export.records), scales=export.scales)]
    tables, numbers = {}, {}
    for route, item in _walk(data, (), only_questions=False):
        if isinstance(item, pd.DataFrame):
            tables[route] = item
            limits.require_within("the number of tables", len(tables), limits.RUNS)
        elif type(item) in (float, int) and 0 <= item <= 100:
            numbers[route] = float(item)
    tables = _best_tables(tables)
    if not tables:
        raise NotResultsError(
            "it holds no per-question records. If it holds averages, pass it as claims (--claims)"
        )
    shared = set.intersection(*map(set, tables))  # steps that tell no table from another

    def shortened(route: Route) -> Route:
        return tuple(step for step in route if step not in shared)

    saved = tuple(SavedNumber(shortened(at), repr(n), ".".join(at)) for at, n in numbers.items())
    sheets = []
    for route, table in tables.items():
        sheets.append(Sheet(table, "/".join(shortened(route)) or None, saved))
        saved = ()
    return sheets


def leaves(data: Any) -> Iterator[tuple[Route, Any]]:
    """Every plain value outside the tables of questions, with the keys that lead to it.

    >>> list(leaves([{"config": "dense", "recall": 0.5}]))
    [(('dense', 'config'), 'dense'), (('dense', 'recall'), 0.5)]
    """
    for route, item in _walk(data, (), only_questions=True):
        if not isinstance(item, pd.DataFrame):
            yield route, item


def _walk(data: Any, route: Route, only_questions: bool) -> Iterator[tuple[Route, Any]]:
    """Every table in the tree, and every plain value outside one."""
    limits.require_within("its nesting", len(route), limits.NESTING)
    children: Iterable[tuple[Any, Any]] = ()
    if isinstance(data, Mapping):
        table, rest = _table_in_mapping(data)
        if table is not None:
            yield route, table
        children = rest.items()
    elif isinstance(data, list | tuple):
        mappings = [item for item in data if isinstance(item, Mapping)]
        if not mappings:
            lists = [item for item in data if isinstance(item, list)]
            children = [(f"replay {number}", item) for number, item in enumerate(lists, 1)]
        elif is_row(mappings[0]) and (not only_questions or has_question(mappings[0])):
            yield route, table_of(mappings)
        else:
            children = zip(_item_names(mappings), mappings, strict=True)
    else:
        yield route, data
    for step, child in children:
        yield from _walk(child, (*route, str(step)), only_questions)


def _item_names(items: list[Record]) -> list[str]:
    given = [name_of(item) or name_of(item, _WEAK_NAME_KEY) or "" for item in items]
    counts = Counter(given)
    return [
        name if name and counts[name] == 1 else f"{name}-{number}".lstrip("-")
        for number, name in enumerate(given, 1)
    ]


def _best_tables(tables: dict[Route, pd.DataFrame]) -> dict[Route, pd.DataFrame]:
    """The tables most like results. One at the very top is taken whatever its columns."""
    ranks = {route: _rank(route, table) for route, table in tables.items()}
    best = max(ranks.values(), default=(0, False))
    taken = [route for route in tables if ranks[route] == best and (best[0] or not route)]
    return {route: tables[route] for route in taken}


def _rank(route: Route, table: pd.DataFrame) -> tuple[int, bool]:
    columns = [str(name) for name in table.columns]
    is_scored = any(names.has_metric(name) or names.suggests_a_rating(name) for name in columns)
    roles = names.roles_among(columns)
    likeness = 2 * is_scored + (2 if QUESTION in roles else ID in roles)
    is_excerpt = bool(route and _EXCERPT.search(route[-1]))
    return likeness, not is_excerpt


# What a record is


def is_row(record: object) -> bool:
    """Whether this is one question's record, and not a wrapper around a list of them."""
    if not isinstance(record, Mapping):
        return False
    inner = [value[0] for value in flat(record).values() if is_list_of_records(value)]
    if any(has_question(row) for row in inner):
        return has_question(record) and has_scores(record)
    return has_question(record) or not any(has_scores(row) for row in inner)


def is_single_row(record: Record) -> bool:
    """One question's record may list its contexts, but not its scores."""
    lists_scores = any(names.has_metric(str(key)) and _is_column(record[key]) for key in record)
    return is_row(record) and not lists_scores


def has_question(record: Record) -> bool:
    """Whether a field asks a question. `"questions": "20"` only counts them."""
    texts = [key for key, value in record.items() if isinstance(value, str) and not value.isdigit()]
    return QUESTION in names.roles_among(texts)


def name_of(record: Record, keys: re.Pattern[str] = names.NAME_KEY) -> str | None:
    """The configuration that an object says it is about: `"config": "hybrid"`."""
    return next((v for k, v in record.items() if type(v) is str and keys.fullmatch(str(k))), None)


# Tables saved as a mapping


def _table_in_mapping(data: Record) -> tuple[pd.DataFrame | None, Record]:
    """The table that a mapping is or has, if any, and the fields that are no part of it."""
    if _is_split_form(data):
        rows = (dict(zip(map(str, data["columns"]), row, strict=False)) for row in data["data"])
        return table_of(rows), {}
    if has_question(data) and is_single_row(data):
        return table_of([data]), {}
    columns = _columns(data)
    if columns:
        taken = {name.partition(".")[0] for name in columns} | columns.keys()
        return _by_columns(columns), {key: data[key] for key in data if str(key) not in taken}
    if _is_keyed_by_row(data):
        return _by_rows(data), {}
    return None, data


def _is_split_form(data: Record) -> bool:
    """pandas' `orient="split"`."""
    columns, rows = data.get("columns"), data.get("data")
    return type(columns) is list and type(rows) is list and all(type(r) is list for r in rows)


def _is_column(value: Any) -> bool:
    if isinstance(value, Mapping):
        is_index = all(str(key).isdigit() for key in value) or _are_row_keys(value)
        return bool(value) and is_index and not isinstance(next(iter(value.values())), Mapping)
    is_sequence = isinstance(value, list | tuple | np.ndarray | pd.Series | range)
    return is_sequence and len(value) > 0 and not isinstance(next(iter(value)), Mapping)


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
    return is_single_row(first) and (has_question(first) or _are_row_keys(data))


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
        return table_of(rows.values())
    return table_of({role: key, **row} for key, row in rows.items())
