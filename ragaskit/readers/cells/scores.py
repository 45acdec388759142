"""Scores as people save them: `0,5`, `50%`, `1/2`, `pass`, `N/A`."""

import math
import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ragaskit.readers.cells.texts import first_texts, read_texts

_LONGEST_NUMBER = 40
_PLAIN = r"-?[0-9]{1,20}(\.[0-9]{1,20})?"
_NUMBER = re.compile(r"'?([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d{1,3})?)\s*(%?)")
_FRACTION = re.compile(r"(\d+) ?/ ?([1-9]\d*)")
# How NumPy, a one-item list and RAGAS's MetricResult print a number.
_WRAPPED = re.compile(
    r"(?:np\.float\d+\(|metricresult\(value=|\[)([^(),\[\]]+)(?:[)\]]|, reason=.*)", re.S
)
_PASSES = ("true", "pass", "passed", "yes", "correct", "通过", "是", "正确", "✓", "✅")
_FAILS = ("false", "fail", "failed", "no", "incorrect", "不通过", "未通过", "否", "错误", "✗", "❌")
_VERDICTS = dict.fromkeys(_PASSES, 1.0) | dict.fromkeys(_FAILS, 0.0)
_ALSO_FAULTS = ("fail", "failed", "错误")
MISSING = frozenset(
    ["", "nan", "na", "n/a", "n.a.", "#n/a", "<na>", "none", "null", "-", "--", "–", "—", "无"]
)
_NO_CELLS = pd.Series(dtype="str")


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
        said = [text for text in map(_folded, first_texts(column, count)) if text not in MISSING]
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
    numbers = {cell: n for cell, text in folded.items() if (n := _number(text)) is not None}
    has_numbers = bool(numbers or is_plain.any())
    # Among numbers, "failed" says that the judge failed, not that the answer did.
    words = {word: v for word, v in _VERDICTS.items() if not (has_numbers and word in _ALSO_FAULTS)}
    words |= dict.fromkeys(MISSING, math.nan)
    read = numbers | {cell: words[text] for cell, text in folded.items() if text in words}
    values = np.full(len(cells), np.nan)
    values[is_plain] = np.array(pa.array(cells[is_plain]).cast(pa.float64()))
    values[~is_plain] = others.map(read).to_numpy(dtype=float, na_value=np.nan)
    return Scores(values, others[others.isin(folded.keys() - read.keys())], not has_numbers)


def _folded(cell: str) -> str:
    text = cell.strip()[:100]
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    return wrapped[1] if (wrapped := _WRAPPED.fullmatch(text)) else text


def _number(text: str) -> float | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    if number := _NUMBER.fullmatch(text):
        value = float(number[1].replace(",", ".")) / (100 if number[2] else 1)
        return value if math.isfinite(value) else None
    fraction = _FRACTION.fullmatch(text)
    return int(fraction[1]) / int(fraction[2]) if fraction else None
