"""The words with which people label a row or a number as a summary."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit.readers import names

LONGEST = 60
_MOST = 2000  # more labelled rows than this are a category of question

_MEAN = (
    r"averages?|avg|means?|总?平均[值分数]?|均值|均分|평균|promedio|média|moyenne|mittelwert|"
    r"durchschnitt|gemiddelde|średnia|среднее|trung bình|rata-rata|ortalama|medel|průměr"
)
_OVERALL = r"overall|总体|整体"
_TOTAL = r"(?:grand |sub)?totals?|合计|总计|gesamt"
# Each of these could also be typed into a search box.
_PERHAPS_MEAN = r"summary|aggregated?|media|汇总"
_SPREAD = (
    r"sum|summe|count|n|std|stdev|std dev|sd|standard deviation|variance|min|minimum|max|maximum|"
    r"median|[257][05]%|标准差|中位数|最大值|最小值"
)


def _alone(words: str) -> re.Pattern[str]:
    """One of the words with nothing but emphasis and filler, as in `**Mean score (n=20):**`."""
    return re.compile(
        rf"[\s*_=#\-\[(<>【]*(?:(?:overall|total|grand|macro)[ _])?(?:{words})"
        r"(?:[ _](?:scores?|values?|results?|row))?(?: ?[(（][^)）]*[)）])?[\s*_=#\-\])<>】:：.]*",
        re.I,
    )


_IS_MEAN = _alone(f"{_MEAN}|{_OVERALL}|{_PERHAPS_MEAN}")
_IS_TOTAL = _alone(_TOTAL)
_IS_UNMISTAKABLE = _alone(f"{_MEAN}|{_OVERALL}|{_TOTAL}")
_IS_ANY = _alone(f"{_MEAN}|{_OVERALL}|{_TOTAL}|{_PERHAPS_MEAN}|{_SPREAD}")
_MENTIONS_MEAN = re.compile(rf"(?<![a-z])(?:{_MEAN}|{_OVERALL})(?![a-z])", re.I)

# A loose sieve for a whole column, in the syntax that Arrow takes.
_SIEVE = f"{_MEAN}|{_OVERALL}|{_TOTAL}|{_PERHAPS_MEAN}|^[^\\pL\\d]*({_SPREAD})($|[^\\pL\\d])"


def are_short(texts: pd.Series) -> NDArray[np.bool_]:
    """Which cells are blank, or short enough to be labels."""
    lengths = pc.binary_length(pa.array(texts)).fill_null(0)
    return np.asarray(np.asarray(lengths) <= 3 * LONGEST)  # Chinese takes three bytes a character


def likely_labels(texts: pd.Series) -> list[tuple[int, str]]:
    """The few cells of a text column, by row, that are worth a closer look."""
    short = texts[are_short(texts)]
    # Arrow compiles the pattern anew for each chunk.
    cells = pa.table({"cells": pa.array(short)}).combine_chunks()["cells"]
    likely = short[
        np.asarray(pc.match_substring_regex(cells, _SIEVE, ignore_case=True).fill_null(False))
    ]
    return list(zip(likely.index, likely.str.strip(), strict=True)) if len(likely) <= _MOST else []


def is_summary_label(text: str) -> bool:
    return _matches(_IS_ANY, text)


def is_mean_label(text: str) -> bool:
    return _matches(_IS_MEAN, text)


def is_total_label(text: str) -> bool:
    return _matches(_IS_TOTAL, text)


def is_unmistakable(text: str) -> bool:
    return _matches(_IS_UNMISTAKABLE, text)


def mentions_a_mean(text: str) -> bool:
    """`Average (dense)` does, but so does the query `average rent`."""
    return (
        len(text) <= LONGEST and not names.is_question(text) and bool(_MENTIONS_MEAN.search(text))
    )


def without_mean(text: str) -> str:
    return _MENTIONS_MEAN.sub(" ", text)


def _matches(pattern: re.Pattern[str], text: str) -> bool:
    return len(text) <= LONGEST and bool(pattern.fullmatch(text))
