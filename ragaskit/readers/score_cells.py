"""Scores as people save them: `0,5`, `50%`, `pass`, `N/A`."""

import math
import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_PLAIN = r"-?\d+(\.\d+)?([eE][-+]?\d{1,2})?"
_TYPED = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?)\s*(%?)")
_WRAPPED = re.compile(
    r"(?:np\.float\d+\(|metricresult\(value=|\[)([^(),\[\]]+)(?:[)\]]|, reason=.*)", re.S
)
_WORDS = {
    **dict.fromkeys(["true", "pass", "passed", "yes", "correct", "通过", "是", "正确", "✓"], 1.0),
    **dict.fromkeys(
        ["false", "fail", "failed", "no", "incorrect", "不通过", "未通过", "否", "错误", "✗"], 0.0
    ),
    **dict.fromkeys(
        ["", "nan", "na", "n/a", "#n/a", "<na>", "none", "null", "-", "--", "–", "—", "无"],
        math.nan,
    ),
}


@dataclass(frozen=True)
class Scores:
    values: NDArray[np.float64]
    unreadable: pd.Series  # the cells that are neither a score nor a mark for a missing one

    @property
    def known(self) -> NDArray[np.float64]:
        return self.values[~np.isnan(self.values)]


def read_scores(column: pd.Series) -> Scores:
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        infinite = np.isinf(values)
        return Scores(np.where(infinite, np.nan, values), column[infinite].astype("str"))
    cells = column.astype("str").fillna("")
    plain = cells.str.fullmatch(_PLAIN).to_numpy(dtype=bool) & (cells.str.len() < 40).to_numpy()
    values = np.full(len(cells), np.nan)
    values[plain] = cells[plain].astype("float64[pyarrow]").to_numpy(dtype=float)
    others = cells[~plain]
    read = {cell: _read_cell(cell) for cell in others.unique()}
    if len(np.setdiff1d(values[plain], (0, 1))):
        # Among fractions, "failed" says that the judge failed, not that the answer did.
        read |= {cell: None for cell in read if cell.strip().lower() in ("fail", "failed", "错误")}
    values[~plain] = others.map(read).to_numpy(dtype=float, na_value=np.nan)
    return Scores(values, others[others.isin([cell for cell in read if read[cell] is None])])


def could_be_scores(column: pd.Series) -> bool:
    """A quick look at the first cells, so that long text columns are never parsed."""
    first = [_read_cell(str(cell)) for cell in column.dropna().head(200)]
    said = [value for value in first if value is None or not math.isnan(value)]
    return not said or any(value is not None for value in said)


def _read_cell(cell: str) -> float | None:
    text = unicodedata.normalize("NFKC", cell[:200]).strip().lower().replace("−", "-")
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1]
    if len(text) < 40 and (number := _TYPED.fullmatch(text)):
        return float(number[1].replace(",", ".")) / (100 if number[2] else 1)
    return _WORDS.get(text)
