"""Cells as text, whatever their type; and as scores, such as `0,5`, `50%`, `1/2` or `pass`."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import limits
from ragaskit.text import MISSING_WORDS

LIST_TYPES = (list, tuple, np.ndarray)
TEXT_KEYS = ("page_content", "content", "text", "chunk", "document")

_LONGEST_NUMBER = 40
_PLAIN = r"-?[0-9]{1,20}(\.[0-9]{1,20})?"
_NUMBER = re.compile(r"'?([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d{1,3})?)\s*(%?)")
_FRACTION = re.compile(r"(\d+) ?/ ?([1-9]\d*)")
# How NumPy, a one-item list and RAGAS's MetricResult print a number.
_WRAPPED = re.compile(
    r"(?:np\.float\d+\(|metricresult\(value=|\[)([^(),\[\]]+)(?:[)\]]|, reason=.*)", re.S
)
PASSES = ("true", "pass", "passed", "yes", "correct", "通过", "是", "正确", "✓", "✅")
FAILS = ("false", "fail", "failed", "no", "incorrect", "不通过", "未通过", "否", "错误", "✗", "❌")
_VERDICTS = dict.fromkeys(PASSES, 1.0) | dict.fromkeys(FAILS, 0.0)
_ALSO_FAULTS = ("fail", "failed", "错误")
_NO_CELLS = pd.Series(dtype="str")


def read_texts(column: pd.Series) -> pd.Series:
    if column.dtype == "str":
        return column
    if pd.api.types.is_integer_dtype(column):
        return column.astype("int64[pyarrow]").astype("str")
    return pd.Series([text_of(cell) for cell in column.tolist()], column.index, "str")


def text_of(cell: Any) -> str | None:
    if is_missing(cell):
        return None
    # Cutting text short can leave half an emoji, which UTF-8 cannot hold.
    return "\n".join(texts_in(cell)).encode(errors="replace").decode()


def row_texts(table: pd.DataFrame, row: int) -> dict[str, str]:
    """A row's filled cells, by column."""
    texts = {str(name): text_at(cells, row) for name, cells in table.items()}
    return {name: text for name, text in texts.items() if text}


def text_at(column: pd.Series, row: int) -> str:
    return (text_of(column.array[row]) or "").strip()


def texts_in(item: Any, depth: int = 0) -> list[str]:
    """The texts in a string, a document, or any nesting of lists of them."""
    if isinstance(item, str):
        return [item]
    limits.require_within("the nesting of a list", depth, limits.NESTING)
    if isinstance(item, LIST_TYPES):
        if set(map(type, item)) == {str}:
            return list(item)
        # A missing item stays as an empty text, so that those after it keep their ranks.
        return [text for inner in item for text in texts_in(inner, depth + 1)]
    if isinstance(item, Mapping):
        return texts_in(_document_text(item))
    if isinstance(item, float) and item.is_integer():
        return [str(int(item))]  # a workbook holds the id 7, or the keyword 404, as a float
    return [""] if is_missing(item) else texts_in(str(getattr(item, "page_content", item)))


def is_missing(cell: object) -> bool:
    if isinstance(cell, float):
        return math.isnan(cell)
    return cell is None or cell is pd.NA or cell is pd.NaT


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
    texts = [(text_of(cell) or "").strip() for cell in filled.tolist()]
    return [text for text in texts if text]


def _document_text(document: Mapping[Any, Any]) -> str:
    for key in TEXT_KEYS:
        if isinstance(document.get(key), str):
            return str(document[key])
    return json.dumps(dict(document), ensure_ascii=False, skipkeys=True, default=str)


@dataclass(frozen=True)
class Scores:
    values: NDArray[np.float64]
    # The cells that are neither a score nor a mark for a missing one, by row.
    unreadable: pd.Series
    are_verdicts: bool  # written as pass and fail, or true and false

    @property
    def known(self) -> NDArray[np.float64]:
        return self.values[~np.isnan(self.values)]


def read_scores(column: pd.Series) -> Scores:
    """Each cell's score. The column's index must be 0, 1, 2…"""
    values = _plain_numbers(column)
    if values is None or np.isinf(values).any():
        return _read_cell_by_cell(read_texts(column).fillna(""))
    return Scores(values, _NO_CELLS, pd.api.types.is_bool_dtype(column))


def could_be_scores(column: pd.Series) -> bool:
    """A quick look at the first cells, so that long text columns are never parsed."""
    for count in (1, 200):
        said = [
            text for text in map(_folded, first_texts(column, count)) if text not in MISSING_WORDS
        ]
        if any(text in _VERDICTS or _number(text) is not None for text in said):
            return True
    return not said


def number_in(cell: str) -> float | None:
    return _number(_folded(cell))


def _plain_numbers(column: pd.Series) -> NDArray[np.float64] | None:
    if pd.api.types.is_any_real_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    try:
        return np.array(pa.array(read_texts(column)).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _read_cell_by_cell(cells: pd.Series) -> Scores:
    is_plain = cells.str.fullmatch(_PLAIN).to_numpy(dtype=bool)
    others = cells[~is_plain]
    folded = {cell: _folded(cell) for cell in others.unique().tolist()}
    parsed = {cell: _number(text) for cell, text in folded.items()}
    numbers = {cell: number for cell, number in parsed.items() if number is not None}
    has_numbers = bool(numbers or is_plain.any())
    # Among numbers, "failed" says that the judge failed, not that the answer did.
    words = {word: v for word, v in _VERDICTS.items() if not (has_numbers and word in _ALSO_FAULTS)}
    words |= dict.fromkeys(MISSING_WORDS, math.nan)
    read = numbers | {cell: words[text] for cell, text in folded.items() if text in words}
    values = np.full(len(cells), np.nan)
    values[is_plain] = np.array(pa.array(cells[is_plain]).cast(pa.float64()))
    values[~is_plain] = others.map(read).to_numpy(dtype=float, na_value=np.nan)
    return Scores(values, others[others.isin(folded.keys() - read.keys())], not has_numbers)


def _folded(cell: str) -> str:
    text = cell.strip()[:100]
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    wrapped = _WRAPPED.fullmatch(text)
    return wrapped[1] if wrapped else text


def _number(text: str) -> float | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    number = _NUMBER.fullmatch(text)
    if number:
        value = float(number[1].replace(",", ".")) / (100 if number[2] else 1)
        return value if math.isfinite(value) else None
    fraction = _FRACTION.fullmatch(text)
    return int(fraction[1]) / int(fraction[2]) if fraction else None
