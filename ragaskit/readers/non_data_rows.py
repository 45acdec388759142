"""Rows that are no questions: blank ones, repeated headers, remarks and rows of averages.

Losing a question is worse than keeping a stray row, so a row goes only when its label says what
it is, or when its figures are exactly the means of the others.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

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
from ragaskit.readers.sheet import Figure, NotResultsError, is_unnamed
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


class Trimmed(NamedTuple):
    table: pd.DataFrame
    notes: list[Phrase]
    figures: list[Figure]  # remarks such as `faithfulness, 0.8`, which may be means


def without_remarks(table: pd.DataFrame) -> Trimmed:
    """Take out blank rows, repeated headers, and what stands around the table."""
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
    dropped[[row for row, _ in remarks]] = True
    pairs = [(row, texts) for row, texts in remarks if len(texts) == 2]
    figures = [Figure((name,), text, f"row {row + 1}") for row, (name, text) in pairs]
    if remarks:
        notes.append(phrase("reading.remarks", lines=[texts[0][:40] for _, texts in remarks]))
    if dropped.all():
        raise NotResultsError("it has no rows")
    if dropped.any():
        table = table[~dropped].reset_index(drop=True)
    return Trimmed(table, notes, figures)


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
    found = {}
    for row, label in labels.items():
        if _label_is_meant(table, inputs, scores, labels, row):
            found[row] = label

    last = len(table) - 1
    cells = _own_cells(table, inputs, last)
    if last in found or cells.keys() & _CONTENT or names.is_question(cells.get(QUESTION, "")):
        return found
    if ID in cells:
        needed = 2 * _TELLING_DIGITS
    elif QUESTION in inputs and QUESTION not in cells and last not in labels:
        needed = 0  # the row has nothing but its figures
    elif _lacks_something(table, inputs, cells) and len(scores) > 1:
        needed = 1
    else:
        needed = _TELLING_DIGITS
    if _matching_digits(scores, last, [*found, last]) >= needed:
        found[last] = labels.get(last, "")
    return found


def _label_is_meant(
    table: pd.DataFrame, inputs: Inputs, scores: Numbers, labels: dict[int, str], row: int
) -> bool:
    """Whether a row with a word such as `mean` in it is a summary. People do search for "mean"."""
    cells = _own_cells(table, inputs, row)
    if QUESTION in cells or cells.keys() & _CONTENT:
        return False
    lacks_something = _lacks_something(table, inputs, cells)
    if ID in cells and not (QUESTION in inputs and lacks_something):
        return False
    if lacks_something or (ID in inputs and _is_label(text_at(table[inputs[ID]], row))):
        has_figures = not all(np.isnan(values[row]) for values in scores.values())
        return has_figures or bool(_SURE_LABEL.match(labels[row]))

    # With only a question and scores to go by, it must stand where summaries stand.
    start, stop = row, row + 1
    while start - 1 in labels:
        start -= 1
    while stop in labels:
        stop += 1
    block = range(start, stop)
    is_sure = _SURE_LABEL.match(labels[row]) or len({labels[at] for at in block}) > 1
    if is_sure and (stop == len(table) or (start > 0 and _starts_again(table, inputs, stop))):
        return True
    means = [at for at in block if MEAN_LABEL.match(labels[at])]
    return any(_matching_digits(scores, at, list(labels)) >= 0 for at in means)


def _starts_again(table: pd.DataFrame, inputs: Inputs, row: int) -> bool:
    """Whether the row asks the first question again, as a further run does."""
    asking = [table[inputs[role]] for role in (ID, QUESTION) if role in inputs]
    return any(text_at(column, row) == text_at(column, 0) != "" for column in asking)


def _own_cells(table: pd.DataFrame, inputs: Inputs, row: int) -> dict[str, str]:
    """The row's id, question and content, without the cells that are empty or a summary's label."""
    roles = [role for role in (ID, QUESTION, *_CONTENT) if role in inputs]
    cells = {role: text_at(table[inputs[role]], row) for role in roles}
    return {
        role: text
        for role, text in cells.items()
        if not (means_missing(text) or text == "[]" or _is_label(text))
    }


def _lacks_something(table: pd.DataFrame, inputs: Inputs, cells: dict[str, str]) -> bool:
    """Whether a row is without an input that most rows have. Its label takes one's place."""
    usual = [role for role in (ID, QUESTION, *_CONTENT) if role in inputs]
    usual = [role for role in usual if are_blank(table[inputs[role]].iloc[:200]).mean() < 0.5]
    absent = [role for role in usual if role not in cells]
    return len(absent) > 1 or bool(set(absent) & set(_CONTENT))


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
