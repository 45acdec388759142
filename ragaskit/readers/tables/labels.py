"""The words with which people label a row or a number as a summary."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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


def likely_labels(column: pd.Series) -> list[tuple[int, str]]:
    """The few cells of a text column, by row, that are worth a closer look."""
    cells = pa.array(column)
    is_short = pc.less_equal(pc.binary_length(cells), 3 * LONGEST).fill_null(False)
    is_likely = pc.match_substring_regex(cells.filter(is_short), _SIEVE, ignore_case=True)
    rows = np.flatnonzero(is_short)[np.asarray(is_likely, dtype=bool)].tolist()
    return [(row, cells[row].as_py().strip()) for row in rows] if len(rows) <= _MOST else []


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
