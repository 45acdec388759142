"""The words with which people label a row as a summary."""

import re
from collections.abc import Callable

MEAN = (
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

# `Average (dense)` has one, but so has the query `average rent`.
MEAN_WORD = re.compile(rf"(?<![a-z])(?:{MEAN}|{_OVERALL})(?![a-z])", re.I)
# A loose sieve for a whole column, in the syntax that Arrow takes.
SIEVE = f"{MEAN}|{_OVERALL}|{_TOTAL}|{_PERHAPS_MEAN}|^[^\\pL\\d]*({_SPREAD})($|[^\\pL\\d])"


def _alone(*words: str) -> Callable[[str], object]:
    """A test for one of the words amid emphasis and filler, as in `**Mean score (n=20):**`."""
    return re.compile(
        rf"[\s*_=#\-\[(<>【]*+(?:(?:overall|total|grand|macro)[ _])?(?:{'|'.join(words)})"
        r"(?:[ _](?:scores?|values?|results?|row))?(?: ?[(（][^)）]*[)）])?[\s*_=#\-\])<>】:：.]*",
        re.I,
    ).fullmatch


is_mean_label = _alone(MEAN, _OVERALL, _PERHAPS_MEAN)
is_total_label = _alone(_TOTAL)
is_unmistakable = _alone(MEAN, _OVERALL, _TOTAL)
is_summary_label = _alone(MEAN, _OVERALL, _TOTAL, _PERHAPS_MEAN, _SPREAD)
