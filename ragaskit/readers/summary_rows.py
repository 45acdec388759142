"""Rows that summarise the others, such as a last row of averages. They are not questions."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.readers.columns import Reading

_MEAN = (
    r"(overall |total |grand |macro )?(averages?|avg|means?)( scores?| values?)?|overall|aggregate|"
    r"summary|总?平均[值分]?|均值|均分|总体|汇总|평균|promedio|media|média|moyenne|mittelwert|"
    r"durchschnitt|gemiddelde|średnia|среднее|trung bình|rata-rata|ortalama"
)
_OTHER = (
    r"(grand |sub)?totals?|sum|count|std|stdev|std dev|standard deviation|min|minimum|max|maximum|"
    r"median|[257][05]%|合计|总计|标准差|中位数|最大值|最小值|summe|gesamt"
)
_LABEL = r"[\s*_=#\-\[(<]*(%s)[\s*_=#\-\])>:：.]*(\([^)]{0,30}\))?"


def find_summary_rows(
    table: pd.DataFrame, reading: Reading
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which rows summarise the others, and which of those state means."""
    summaries, means = np.zeros((2, len(table)), dtype=bool)
    if not reading.metrics or len(table) < 2:
        return summaries, means
    texts = [name for name in table.columns if name not in reading.metrics.values()]
    asks = [reading.inputs[role] for role in (ID, QUESTION) if role in reading.inputs]
    bare = np.ones(len(table), dtype=bool)
    for role in (REFERENCE, ANSWER, CONTEXTS):
        if role in reading.inputs:
            bare &= _is_blank(table[reading.inputs[role]])
    if not bare.any():
        return summaries, means
    for name in dict.fromkeys([*asks, *texts[:1]]):
        labels = table[name].astype("str").fillna("")
        # A category named "summary" is not a label when the row has a question of its own.
        unasked = bare if name in asks[-1:] or not asks else bare & _is_blank(table[asks[-1]])
        means |= unasked & labels.str.fullmatch(_LABEL % _MEAN, case=False).to_numpy(dtype=bool)
        summaries |= unasked & labels.str.fullmatch(_LABEL % _OTHER, case=False).to_numpy(
            dtype=bool
        )
    summaries |= means
    body = np.flatnonzero(~summaries)
    scores = np.column_stack([found.values for found in reading.scores.values()])
    for at in np.flatnonzero(summaries & ~means)[-10:]:
        means[at] = _equals_means(scores[body], scores[at]) and _is_total(table[texts].iloc[at])
    if (
        len(body) > 2
        and not means.any()
        and bare[last := body[-1]]
        and _equals_means(scores[body[:-1]], scores[last])
    ):
        # The label is in a language that is not listed, or absent: the figures must speak alone.
        filled = table[texts].iloc[body[-50:]].notna().sum(axis="columns").to_numpy()
        precise = np.sum(np.abs(scores[last] * 120 - np.round(scores[last] * 120)) > 0.01)
        label = str(table[asks[-1]].iloc[last]) if asks else None
        terse = label is not None and len(label.split()) <= 2 and not re.search(r"[\d?？]", label)
        summaries[last] = means[last] = (
            filled[-1] < filled[:-1].min() or precise >= 2 or (terse and precise >= 1)
        )
    return summaries, means


def _is_blank(column: pd.Series) -> NDArray[np.bool_]:
    blank = (
        column.isna() | column.isin(["", "-", "–", "—"]) if column.dtype == "str" else column.isna()
    )
    return blank.to_numpy(dtype=bool)


def _is_total(cells: pd.Series) -> bool:
    return any(re.search("total|合计|总计|gesamt", str(cell), re.I) for cell in cells)


def _equals_means(above: NDArray[np.float64], row: NDArray[np.float64]) -> bool:
    """Whether each figure is its column's mean, at the two or more decimals that it shows."""
    stated = ~np.isnan(row) & ~np.isnan(above).all(axis=0)
    above, row = above[:, stated], row[stated]
    if not stated.any() or not (np.nanmax(above, axis=0) > np.nanmin(above, axis=0)).any():
        return False
    decimals = np.array(
        [next((d for d in range(2, 9) if round(x, d) == x), 9) for x in row.tolist()]
    )
    return bool((np.abs(np.nanmean(above, axis=0) - row) <= 0.5001 * 10.0**-decimals).all())
