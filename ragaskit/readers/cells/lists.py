"""Columns whose cells are lists of text, such as retrieved contexts."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ragaskit.errors import InputError
from ragaskit.readers.cells.plain_lists import split_plain_lists
from ragaskit.readers.cells.printed_lists import parse_list
from ragaskit.readers.cells.texts import LIST_TYPES, is_missing, texts_in
from ragaskit.study.run import TEXTS

Split = Callable[[str], list[str]]

_BATCH = 1024
_NOTHING = frozenset(["", "nan", "none", "null"])
_RAGAS_LISTS = ("reference_contexts", "retrieved_context_ids", "reference_context_ids")
_KEYWORD_SEPARATOR = re.compile(r"[,;，；、\n]")


def read_lists(column: pd.Series, ids: pd.Series, split: Split | None = None) -> pd.Series:
    """Each cell as a list of text. Plain text is one item, unless `split` divides it."""
    if column.dtype == TEXTS and not pc.list_flatten(pa.array(column)).null_count:
        return column

    def read(cell: Any, row: int) -> list[str] | None:
        try:
            return read_list(cell, split)
        except ValueError as error:
            raise InputError(
                f"column {column.name!r}, question {ids.iloc[row]}: {error}. Mend the cell, or "
                f"leave the column out with --column '{column.name}=ignore' (columns= in Python)"
            ) from error

    batches = _from_text(column, read) if column.dtype == "str" else _from_objects(column, read)
    return pd.Series(pa.chunked_array(batches, TEXTS.pyarrow_dtype), column.index, TEXTS)


def read_list(cell: object, split: Split | None = None) -> list[str] | None:
    if not isinstance(cell, str):
        return None if is_missing(cell) else texts_in(cell)
    if (items := parse_list(cell)) is not None:
        return texts_in(items)
    if cell.strip()[:5].lower() in _NOTHING:
        return None
    return texts_in(split(cell) if split else cell)


def as_lists(column: pd.Series) -> pd.Series | None:
    """The column as lists of text, if that is what its cells are or print."""
    cells = column.dropna().iloc[:_BATCH]
    if column.name in _RAGAS_LISTS or (len(cells) and all(map(_is_list_of_names, cells))):
        with suppress(InputError):
            return read_lists(column, column)
    return None


def _is_list_of_names(cell: Any) -> bool:
    if isinstance(cell, LIST_TYPES):
        return all(isinstance(item, str | Integral | None) for item in cell)
    return isinstance(cell, str) and cell.startswith(("['", '["', "[]"))


def split_keywords(text: str) -> list[str]:
    return [word for part in _KEYWORD_SEPARATOR.split(text.strip("[] ")) if (word := part.strip())]


def _from_objects(column: pd.Series, read: Callable[[Any, int], object]) -> Iterator[pa.Array]:
    for start in range(0, len(column), _BATCH):
        cells = enumerate(column.iloc[start : start + _BATCH].tolist(), start)
        yield pa.array([read(cell, row) for row, cell in cells], TEXTS.pyarrow_dtype)


def _from_text(column: pd.Series, read: Callable[[Any, int], object]) -> Iterator[pa.Array]:
    """Most cells are split all at once. The others are read one by one and put in their places."""
    start = 0
    for batch in pa.table([pa.array(column)], ["cells"]).to_batches(_BATCH):
        cells = batch["cells"]
        lists = split_plain_lists(cells)
        if len(others := np.flatnonzero(lists.is_null())):
            parsed = map(read, cells.take(others).to_pylist(), (others + start).tolist())
            order = np.arange(len(cells))
            order[others] = len(cells) + np.arange(len(others))
            lists = pa.concat_arrays([lists, pa.array(list(parsed), lists.type)]).take(order)
        yield lists
        start += len(cells)
