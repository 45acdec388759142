"""Cells as text, whatever type they were saved with."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import limits

LIST_TYPES = (list, tuple, np.ndarray)
TEXT_KEYS = ("page_content", "content", "text", "chunk", "document")


def read_texts(column: pd.Series) -> pd.Series:
    if column.dtype == "str":
        return column
    if pd.api.types.is_integer_dtype(column):
        return column.astype("int64[pyarrow]").astype("str")
    return pd.Series([text_of(cell) for cell in column.tolist()], column.index, "str")


def text_of(cell: Any) -> str | None:
    return None if is_missing(cell) else "\n".join(texts_in(cell))


def row_texts(table: pd.DataFrame, row: int) -> dict[str, str]:
    """A row's filled cells, by column."""
    return {str(name): text for name, cells in table.items() if (text := text_at(cells, row))}


def text_at(column: pd.Series, row: int) -> str:
    return (text_of(column.array[row]) or "").strip()


def texts_in(item: Any, depth: int = 0) -> list[str]:
    """The texts in a string, a document, or any nesting of lists of them."""
    if isinstance(item, str):
        # Cutting text short can leave half an emoji, which no file can hold.
        return [item if item.isascii() else item.encode(errors="replace").decode()]
    limits.require_within("the nesting of a list", depth, limits.NESTING)
    if isinstance(item, LIST_TYPES):
        # A missing item stays as an empty text, so that those after it keep their ranks.
        return [text for inner in item for text in texts_in(inner, depth + 1)]
    if isinstance(item, Mapping):
        return texts_in(_document_text(item))
    if isinstance(item, float) and item.is_integer():
        return [str(int(item))]  # a workbook holds the id 7, or the keyword 404, as a float
    return [""] if is_missing(item) else texts_in(str(getattr(item, "page_content", item)))


def is_missing(cell: object) -> bool:
    return (
        cell != cell if isinstance(cell, float) else cell is None or cell is pd.NA or cell is pd.NaT
    )


def are_blank(column: pd.Series) -> NDArray[np.bool_]:
    if column.dtype == object:
        cells = column.tolist()
        return np.array([not c.strip() if type(c) is str else is_missing(c) for c in cells], bool)
    if column.dtype == "str":
        cells = pa.array(column)
        is_blank = pc.or_(pc.utf8_is_space(cells), pc.equal(pc.binary_length(cells), 0))
        return np.array(is_blank.fill_null(True), dtype=bool)
    return column.isna().to_numpy()


def first_texts(column: pd.Series, count: int = 200) -> list[str]:
    """A sample by which to judge a column without reading all of it."""
    filled = column.array[:count]
    if filled.isna().any():
        is_filled = column.notna().to_numpy()
        filled = column.array[is_filled & (is_filled.cumsum() <= count)]
    return [text for cell in filled.tolist() if (text := (text_of(cell) or "").strip())]


def _document_text(document: Mapping[Any, Any]) -> str:
    for key in TEXT_KEYS:
        if isinstance(text := document.get(key), str):
            return text
    return json.dumps(dict(document), ensure_ascii=False, skipkeys=True, default=str)
