"""Records, however nested, as one flat table."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa

from ragaskit import limits
from ragaskit.catalogue import QUESTION
from ragaskit.readers import names
from ragaskit.study.run import TEXTS

Record = Mapping[Any, Any]

_BATCH = 8192
_NAME_KEYS = ("name", "metric", "metric_name", "key")
_SCORE_KEYS = ("score", "value")


def table_of(records: Iterable[Any]) -> pd.DataFrame:
    remaining = iter(records)
    columns: dict[str, None] = {}
    parts, count = [], 0
    while batch := list(islice(remaining, _BATCH)):
        rows = batch if _are_flat(batch) else _flattened(batch)
        own = _columns(rows)
        columns |= own
        count += len(rows)
        limits.require_shape(count, len(columns))
        cells = {name: _packed([row.get(name) for row in rows]) for name in own}
        # An empty column has no type, and would cost the other batches theirs.
        filled = {name: column for name, column in cells.items() if column is not None}
        parts.append(pd.DataFrame(filled, index=range(len(rows))))
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True).reindex(columns=list(columns))


def flat(record: Record, prefix: str = "", depth: int = 0) -> dict[str, Any]:
    """A record whose nested fields are named by their path, such as `scores.faithfulness`."""
    limits.require_within("its nesting", depth, limits.NESTING)
    fields = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields.update(flat(value, f"{prefix}{key}.", depth + 1))
        elif isinstance(value, list) and (scores := _named_scores(str(key), value)):
            fields.update({f"{prefix}scores.{name}": score for name, score in scores.items()})
        else:
            fields[f"{prefix}{key}"] = value
    return fields


def is_row(record: object) -> bool:
    """Whether this is one question's record, and not a wrapper around a list of them."""
    if not isinstance(record, Mapping):
        return False
    inner = [value[0] for value in flat(record).values() if _is_records(value)]
    if any(has_question(row) for row in inner):
        return has_question(record) and _has_scores(flat(record))
    return has_question(record) or not any(_has_scores(flat(row)) for row in inner)


def name_of(record: Record, keys: re.Pattern[str] = names.NAME_KEY) -> str | None:
    """The configuration that an object says it is about: `"config": "hybrid"`."""
    return next((v for k, v in record.items() if type(v) is str and keys.fullmatch(str(k))), None)


def has_question(record: Record) -> bool:
    return QUESTION in names.roles_among(key for key in record if isinstance(record[key], str))


def _has_scores(fields: Iterable[str]) -> bool:
    return any(map(names.exact_metric, fields))


def _is_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _are_flat(records: list[Any]) -> bool:
    """Most files have nothing to flatten, and this tells so without a step of Python per field."""
    if set(map(type, records)) != {dict}:
        return False
    fields = chain.from_iterable(map(dict.values, records))
    is_plain = set(map(type, fields)) <= {str, float, int, bool, type(None)}
    return is_plain and set(map(type, chain.from_iterable(records))) <= {str}


def _flattened(records: list[Any]) -> list[dict[str, Any]]:
    return [flat(row) for record in records if isinstance(record, Mapping) for row in _rows(record)]


def _rows(record: Record) -> Iterator[Record]:
    """A question that lists its results, one per configuration or replay, is a row for each."""
    for key, value in record.items():
        if _is_records(value) and _has_scores(flat(value[0])) and not _has_scores(flat(record)):
            shared = {name: cell for name, cell in record.items() if name != key}
            for number, result in enumerate(value, 1):
                if isinstance(result, dict):
                    yield shared | result | {"repetition": number}
            return
    yield record


def _named_scores(key: str, items: list[Any]) -> dict[str, Any]:
    """The scores in a list such as `[{"name": "faithfulness", "score": 0.5}]`."""
    if not _is_records(items) or names.role_of(key):
        return {}
    name = next((field for field in _NAME_KEYS if field in items[0]), None)
    score = next((field for field in _SCORE_KEYS if field in items[0]), None)
    if not name or not score:
        return {}
    scores = {str(item.get(name)): item.get(score) for item in items if isinstance(item, dict)}
    # Retrieved documents have names and scores too.
    return scores if "metric" in key.lower() or _has_scores(scores) else {}


def _columns(rows: list[dict[str, Any]]) -> dict[str, None]:
    columns = dict.fromkeys(chain.from_iterable(rows))
    if len(columns) <= limits.COLUMNS:
        return columns
    # A field keyed by chunk ids would make a column of each, and a table of quadratic size.
    return {name: None for name in columns if "." not in name or names.is_familiar(name)}


def _packed(cells: list[Any]) -> pd.Series | None:
    """A column, in a compact form when its cells are all of one kind. None if it is empty."""
    kinds = set(map(type, cells)) - {type(None)}
    if not kinds:
        return None
    try:
        if kinds == {str}:
            return pd.Series(cells, dtype="str")
        if kinds == {list} and all(type(item) is str for cell in cells for item in cell or ()):
            return pd.Series(pa.array(cells, TEXTS.pyarrow_dtype), dtype=TEXTS)
        if kinds in ({float}, {float, int}):
            return pd.Series(cells, dtype=float)
    except (UnicodeError, OverflowError):
        pass  # half an emoji, or an absurd number: the readers of cells deal with them
    return pd.Series(cells, dtype=object)
