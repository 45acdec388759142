"""Rows that are no questions: blank ones, repeated headers, remarks and rows of averages.

Losing a question is worse than keeping a stray row, so a row goes only when its label says what
it is, or when its figures are exactly the means of the others.
"""

import re
from collections.abc import Mapping
from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.readers import names
from ragaskit.readers.cells import (
    are_blank,
    could_be_scores,
    read_texts,
    row_texts,
    text_at,
)
from ragaskit.readers.columns import Inputs
from ragaskit.readers.sheet import NotResultsError, SavedNumber, is_unnamed
from ragaskit.text import means_missing
from ragaskit.wording import Phrase, phrase

Mask = NDArray[np.bool_]
Numbers = Mapping[str, NDArray[np.float64]]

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


def _label_pattern(*words: str) -> re.Pattern[str]:
    """One of the words amid emphasis and filler, as in `**Mean score (n=20):**`."""
    return re.compile(
        rf"^[\s*_=#\-\[(<>【]*(?:(?:overall|total|grand|macro)[ _])?(?:{'|'.join(words)})"
        r"(?:[ _](?:scores?|values?|results?|row))?(?: ?[(（][^)）]*[)）])?[\s*_=#\-\])<>】:：.]*$",
        re.I,
    )


MEAN_LABEL = _label_pattern(MEAN, _OVERALL, _PERHAPS_MEAN)
_SURE_LABEL = _label_pattern(MEAN, _OVERALL, _TOTAL)
_LABEL = _label_pattern(MEAN, _OVERALL, _TOTAL, _PERHAPS_MEAN, _SPREAD)

# A rule below the header, a unit such as `(%)`, or the fence of a code block.
_ORNAMENT = re.compile(r"[-=`~–—]+|\([^()]{1,6}\)")
_FOOTNOTE = re.compile(
    r"^[#*※©(（]|^.{1,20}[:：]|\d{4}[-/.年]\d|\b(?:exported|generated|evaluated|judged|ragas)\b|"
    r"^(?:notes?|sources?|scores?|summary|averages?|means?|totals?|results?|end of|page \d)\b|"
    r"导出|生成于|评测|^(?:备?注|说明|来源|汇总|平均|共)",
    re.I,
)
_CONTENT = (REFERENCE, ANSWER, CONTEXTS)
_MOST_REMARKS = 50
_LONGEST_LABEL = 60
_MOST_LABELS = 2000  # more labelled rows than this are a category of question
_TELLING_DIGITS = 4  # so many digits match a mean by chance once in some thousand files


def without_remarks(table: pd.DataFrame) -> tuple[pd.DataFrame, list[Phrase], list[SavedNumber]]:
    """Take out blank rows, repeated headers, and what stands around the table.

    Also gives notes on that, and remarks such as `faithfulness, 0.8`, which may be means.
    """
    blank = _blank_rows(table)
    if blank.all():
        raise NotResultsError("it has no rows")
    dropped = _repeated_headers(table)
    remarks: list[tuple[int, list[str]]] = []
    for row in {0, len(table) - 1}:
        cells = row_texts(table, row)
        if all(map(_ORNAMENT.fullmatch, cells.values())):
            blank[row] = True
        elif _is_metadata_row(table, cells):
            remarks += [(row, [name, text]) for name, text in cells.items()]

    notes = []
    if blank.any() and _has_only_scores(table):
        notes.append(phrase("reading.blank_rows", n=int(blank.sum())))
    elif blank.any():
        remarks += _remarks_below(table, blank).items()
        dropped |= blank
    if remarks:
        dropped[[row for row, _ in remarks]] = True
        notes.append(phrase("reading.remarks", lines=[texts[0][:40] for _, texts in remarks]))
    if dropped.all():
        raise NotResultsError("it has no rows")
    figures = [SavedNumber((t[0],), t[1], f"row {row + 1}") for row, t in remarks if len(t) == 2]
    return table[~dropped].reset_index(drop=True) if dropped.any() else table, notes, figures


def _blank_rows(table: pd.DataFrame) -> Mask:
    blank = np.ones(len(table), dtype=bool)
    for name in table.columns:
        blank &= are_blank(table[name])
        if not blank.any():
            break
    return blank


def _repeated_headers(table: pd.DataFrame) -> Mask:
    """Appending to a CSV file often writes the header again, byte-order mark and all."""
    named = [name for name in table.columns if not is_unnamed(name)][:3]
    repeated = np.zeros(len(table), dtype=bool)
    if named and all(table[name].dtype in ("str", object) for name in named):
        likely = read_texts(table[named[0]]).str.endswith(named[0]).to_numpy(bool)
        for row in np.flatnonzero(likely).tolist():
            repeated[row] = all(text_at(table[n], row).lstrip("\ufeff") == n for n in named)
    return repeated


def _is_metadata_row(table: pd.DataFrame, cells: dict[str, str]) -> bool:
    """A record of settings or totals among the questions: it has fields of its own, not theirs."""
    if QUESTION not in names.roles_among(table.columns) or any(map(names.role_of, cells)):
        return False
    own = [name for name in cells if (~are_blank(table[name])).sum() == 1]
    return bool(own) and all(name in own for name in cells if names.has_metric(name))


def _has_only_scores(table: pd.DataFrame) -> bool:
    """Then a blank row is a question that got no score, and it counts in the denominator."""
    filled = [name for name in table.columns if not are_blank(table[name]).all()]
    return all(
        not is_unnamed(name) and not names.role_of(name) and could_be_scores(table[name])
        for name in filled
    )


def _remarks_below(table: pd.DataFrame, blank: Mask) -> dict[int, list[str]]:
    """The cells of each row after the first gap, provided that none of them is a question."""
    first_row = int(np.argmin(blank))
    gap = first_row + int(np.argmax(blank[first_row:]))
    after = gap + np.flatnonzero(~blank[gap:])
    # Rows of one cell stand out only if the rows above are fuller.
    if not blank[gap] or len(after) > _MOST_REMARKS or len(row_texts(table, gap - 1)) < 2:
        return {}
    remarks = {}
    for row in after.tolist():
        cells = row_texts(table, row)
        if _is_remark(cells):
            remarks[row] = list(cells.values())
        elif not any(map(_is_label, cells.values())):
            return {}
    return remarks


def _is_remark(cells: dict[str, str]) -> bool:
    """A line of text, or a line of a small table of metrics and their means."""
    first, *others = cells.values() or [""]
    if not first or names.is_question(first):
        return False
    if not others:
        # A question that got no score is a lone cell too, and must stay in the denominator.
        return QUESTION not in names.roles_among(cells) or bool(_FOOTNOTE.search(first))
    if first.endswith((":", "：")):
        return not _is_label(first)
    return first.lower() in ("metric", "metrics", "指标") or names.are_metrics([first])


def summary_rows(table: pd.DataFrame, inputs: Inputs, scores: Numbers) -> dict[int, str]:
    """The rows that summarise the others, each with its label: `Average`, `std`, or none."""
    if not scores or len(table) < 2:
        return {}
    labels = _labelled_rows(table.drop(columns=list(scores)), inputs)
    last, has_content = len(table) - 1, _has_content(table, inputs)
    at_the_end = {row: labels[row] for row in takewhile(labels.__contains__, range(last, -1, -1))}
    is_a_block = len(set(at_the_end.values())) > 1  # such as `count`, `mean` and `std`
    found = {}
    for row, label in labels.items():
        own = _own_inputs(table, inputs, row)
        # People do search for "mean", so a word in lower case must stand where summaries stand.
        is_sure = _SURE_LABEL.match(label) and (row in at_the_end or not label.islower())
        is_among_others = row - 1 in found or (is_a_block and row in at_the_end)
        is_meant = not own and (is_sure or is_among_others or ID in inputs)
        if is_meant or (has_content and own <= {ID}):
            found[row] = label

    own = _own_inputs(table, inputs, last)
    is_asked = QUESTION in own and names.is_question(text_at(table[inputs[QUESTION]], last))
    if last in found or is_asked or own & set(_CONTENT):
        return found
    needed = 2 * _TELLING_DIGITS if ID in own else _TELLING_DIGITS
    if QUESTION in inputs and not own and last not in labels:
        needed = 0  # the row has nothing but its figures
    elif has_content and len(scores) > 1:
        needed = 1
    if _matching_digits(scores, last, [*found, last]) >= needed:
        found[last] = labels.get(last, "")
    return found


def _own_inputs(table: pd.DataFrame, inputs: Inputs, row: int) -> set[str]:
    """Which of an id, a question and content the row has, other than a summary's label."""
    roles = [role for role in (ID, QUESTION, *_CONTENT) if role in inputs]
    cells = {role: text_at(table[inputs[role]], row).strip("[]") for role in roles}
    return {role for role, text in cells.items() if not (means_missing(text) or _is_label(text))}


def _has_content(table: pd.DataFrame, inputs: Inputs) -> bool:
    """Whether most rows have a reference, an answer or contexts."""
    content = [table[inputs[role]].iloc[:200] for role in _CONTENT if role in inputs]
    return any(are_blank(column).mean() < 0.5 for column in content)


def _is_label(text: str) -> bool:
    return len(text) <= _LONGEST_LABEL and bool(_LABEL.match(text))


def _labelled_rows(table: pd.DataFrame, inputs: Inputs) -> dict[int, str]:
    """The rows with a cell such as `Average`, and that cell."""
    could_be = np.ones(len(table), dtype=bool)
    for role in _CONTENT:
        if role in inputs and table[inputs[role]].dtype == "str":
            could_be &= _are_short(table[inputs[role]])
    labels: dict[int, str] = {}
    for _, column in table.items():
        if column.dtype not in ("str", object) or not could_be.any():
            continue
        texts = read_texts(column[could_be])
        texts = texts[_are_short(texts)]
        # Arrow would compile the pattern anew for each chunk.
        cells = pa.table({"cells": pa.array(texts)}).combine_chunks()["cells"]
        matches = pc.match_substring_regex(cells, _LABEL.pattern, ignore_case=True)
        found = texts[np.asarray(matches.fill_null(False))].str.strip()
        if len(found) <= _MOST_LABELS:
            labels = dict(zip(found.index, found, strict=True)) | labels
    return dict(sorted(labels.items()))


def _are_short(texts: pd.Series) -> Mask:
    lengths = pc.binary_length(pa.array(texts)).fill_null(0)
    return np.asarray(np.asarray(lengths) <= 3 * _LONGEST_LABEL)  # Chinese takes three bytes


def _matching_digits(scores: Numbers, row: int, left_out: list[int]) -> int:
    """-1 unless each of a row's figures is its column's mean, at the decimals that it shows.

    Otherwise the number of decimals that agree, leaving out figures such as 0.5 or 0.75, which
    single questions score all the time.
    """
    digits = []
    for values in scores.values():
        figure, others = float(values[row]), np.delete(values, left_out)
        others = others[~np.isnan(others)]
        if np.isnan(figure) or not len(others):
            continue
        decimals = next((d for d in range(2, 9) if round(figure, d) == figure), 9)
        if abs(others.mean() - figure) > 0.5001 * 10.0**-decimals:
            return -1
        if others.max() > others.min():
            is_common_fraction = abs(figure * 840 - round(figure * 840)) <= 1e-4
            digits.append(0 if is_common_fraction else decimals)
    return sum(digits) if digits else -1
