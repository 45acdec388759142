"""Means that were saved below the rows, beside them, or in place of them.

Losing a question is worse than keeping a stray row, so a row counts as a summary only when its
label says so, or when its numbers are exactly the means of the others.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import catalogue
from ragaskit.catalogue import ANSWER, CATEGORY, CONTEXTS, ID, INPUTS, QUESTION, REFERENCE
from ragaskit.readers import names
from ragaskit.readers.cells import (
    are_blank,
    could_be_scores,
    first_texts,
    number_in,
    read_texts,
    text_at,
    text_of,
)
from ragaskit.readers.columns import Inputs, Metrics, question_key
from ragaskit.readers.layouts import Grouping, config_names
from ragaskit.readers.sheet import NotResultsError, Route, SavedNumber, Sheet, is_unnamed
from ragaskit.study.run import Run, StoredAverage
from ragaskit.text import means_missing, plain_name

Numbers = Mapping[str, NDArray[np.float64]]

AVERAGES = "it holds averages, not one row per question. Pass it as claims (--claims)"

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
_LONGEST_LABEL = 60


def _label_pattern(*words: str) -> re.Pattern[str]:
    """One of the words amid emphasis and filler, as in `**Mean score (n=20):**`."""
    return re.compile(
        rf"^[\s*_=#\-\[(<>【]*(?:(?:overall|total|grand|macro)[ _])?(?:{'|'.join(words)})"
        r"(?:[ _](?:scores?|values?|results?|row))?(?: ?[(（][^)）]*[)）])?[\s*_=#\-\])<>】:：.]*$",
        re.I,
    )


_MEAN_LABEL = _label_pattern(MEAN, _OVERALL, _PERHAPS_MEAN)
_SURE_LABEL = _label_pattern(MEAN, _OVERALL, _TOTAL)
_LABEL = _label_pattern(MEAN, _OVERALL, _TOTAL, _PERHAPS_MEAN, _SPREAD)
_COUNT_IN_BRACKETS = re.compile(r"[(（][^)）]*\d[^)）]*[)）]")

_CONTENT = (REFERENCE, ANSWER, CONTEXTS)
_MOST_LABELS = 2000  # more labelled rows than this are a category of question
_DIGITS_TO_MATCH = 4  # so many digits match a mean by chance once in some thousand files
_LARGEST = 50  # rows or columns of a summary
_COUNTS_QUESTIONS = re.compile(
    r"(n|num|number of|total) (questions|samples|queries|rows|cases|evaluated)|"
    r"(question|sample|query) count|题数|样本数"
)
_MARKS_A_RUN = re.compile(r"timestamp|date|(measured|created|run) at|(git )?(commit|sha)|日期")
_AVERAGED = re.compile(r"(?i)(avg|average|mean)[\W_]|平均")
# Words that may lead to a mean and leave it the mean of all the rows.
_NEUTRAL = re.compile(
    rf"(?:{MEAN}|{catalogue.FILLER.pattern}|summary|summaries|aggregates?|aggregated|global|overall|"
    r"final|all|stats|statistics|benchmark|media|总体|整体|汇总|统计|的)+",
    re.I,
)
_PLAIN_NUMBER = re.compile(r"\d{0,3}(?:[.,]\d{1,20})?\s*%?")


# Rows that summarise the others


def summary_rows(table: pd.DataFrame, inputs: Inputs, scores: Numbers) -> dict[int, str]:
    """The rows that summarise the others, each with its label: `Average`, `std`, or none."""
    if not scores or len(table) < 2:
        return {}
    labels = _labelled_rows(table, inputs, scores)
    found = _summaries_by_label(table, inputs, labels)
    last = len(table) - 1
    if last not in found:
        needed = _digits_needed(table, inputs, len(scores), last in labels)
        if _matching_digits(scores, last, [*found, last]) >= needed:
            found[last] = labels.get(last, "")
    return found


def _summaries_by_label(
    table: pd.DataFrame, inputs: Inputs, labels: dict[int, str]
) -> dict[int, str]:
    """The labelled rows that cannot be questions which only use a word such as `mean`."""
    if not labels:
        return {}
    end = len(table)  # of the questions: every row from here on has a label
    while end - 1 in labels:
        end -= 1
    is_a_block = len({labels[row] for row in range(end, len(table))}) > 1  # count, mean, std…
    has_content = _has_content(table, inputs)
    found: dict[int, str] = {}
    for row, label in labels.items():
        filled = _filled_inputs(table, inputs, row)
        # People do search for "mean", so a word in lower case must stand where summaries stand.
        is_sure = _SURE_LABEL.match(label) and (row >= end or not label.islower())
        is_among_others = row - 1 in found or (is_a_block and row >= end)
        is_only_a_label = not filled and (is_sure or is_among_others or ID in inputs)
        if is_only_a_label or (has_content and filled <= {ID}):
            found[row] = label
    return found


def _digits_needed(table: pd.DataFrame, inputs: Inputs, metrics: int, has_label: bool) -> float:
    """How closely the last row must match the means. The more like a question, the closer."""
    last = len(table) - 1
    filled = _filled_inputs(table, inputs, last)
    is_asked = QUESTION in filled and names.is_question(text_at(table[inputs[QUESTION]], last))
    if is_asked or filled & set(_CONTENT):
        return math.inf
    if QUESTION in inputs and not filled and not has_label:
        return 0  # the row has nothing but its numbers
    if metrics > 1 and _has_content(table, inputs):
        return 1
    return 2 * _DIGITS_TO_MATCH if ID in filled else _DIGITS_TO_MATCH


def _filled_inputs(table: pd.DataFrame, inputs: Inputs, row: int) -> set[str]:
    """Which of an id, a question and content the row has, other than a summary's label."""
    filled = set()
    for role in inputs.keys() & {ID, QUESTION, *_CONTENT}:
        text = text_at(table[inputs[role]], row).strip("[]")
        if not means_missing(text) and not is_summary_label(text):
            filled.add(role)
    return filled


def _has_content(table: pd.DataFrame, inputs: Inputs) -> bool:
    """Whether most rows have a reference, an answer or contexts."""
    content = [table[inputs[role]].iloc[:200] for role in _CONTENT if role in inputs]
    return any(are_blank(column).mean() < 0.5 for column in content)


def is_summary_label(text: str) -> bool:
    return len(text) <= _LONGEST_LABEL and bool(_LABEL.match(text))


def _labelled_rows(table: pd.DataFrame, inputs: Inputs, scores: Numbers) -> dict[int, str]:
    """The rows with a cell such as `Average`, and that cell."""
    could_be = np.ones(len(table), dtype=bool)
    for role in _CONTENT:
        if role in inputs and table[inputs[role]].dtype == "str":
            could_be &= _are_short(table[inputs[role]])
    if not could_be.any():
        return {}
    labels: dict[int, str] = {}
    for name, column in table.items():
        if name in scores or column.dtype not in ("str", object):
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


def _are_short(texts: pd.Series) -> NDArray[np.bool_]:
    lengths = pc.binary_length(pa.array(texts)).fill_null(0)
    return np.asarray(np.asarray(lengths) <= 3 * _LONGEST_LABEL)  # Chinese takes three bytes


def _matching_digits(scores: Numbers, row: int, left_out: list[int]) -> int:
    """-1 unless each of a row's numbers is its column's mean, at the decimals that it shows.

    Otherwise the number of decimals that agree, leaving out numbers such as 0.5 or 0.75, which
    single questions score all the time.
    """
    digits = []
    for values in scores.values():
        number, others = float(values[row]), np.delete(values, left_out)
        others = others[~np.isnan(others)]
        if np.isnan(number) or not len(others):
            continue
        decimals = next((d for d in range(2, 9) if round(number, d) == number), 9)
        if abs(others.mean() - number) > 0.5001 * 10.0**-decimals:
            return -1
        if others.max() > others.min():
            is_common_fraction = abs(number * 840 - round(number * 840)) <= 1e-4
            digits.append(0 if is_common_fraction else decimals)
    return sum(digits) if digits else -1


def means_in_rows(
    table: pd.DataFrame,
    labels: Mapping[int, str],
    inputs: Inputs,
    metrics: Metrics,
    grouping: Grouping,
) -> list[SavedNumber]:
    """The numbers in the summary rows that are means, with their configuration and category."""
    rows = [row for row, label in labels.items() if not label or _MEAN_LABEL.match(label)]
    if not rows:
        return []
    configs = config_names(table, grouping.configs)
    numbers = []
    for row in rows:
        route = [configs.iloc[row], _COUNT_IN_BRACKETS.sub("", labels[row])]
        if CATEGORY in inputs:
            route.append(text_at(table[inputs[CATEGORY]], row))
        for metric, (name, _) in metrics.items():
            text = text_at(table[name], row)
            numbers.append(SavedNumber((*route, metric), text, f"row {row + 1}"))
    return numbers


# Tables that have nothing but averages


def is_one_row_of_means(run: Run) -> bool:
    """One row with no question is how people save what RAGAS prints."""
    return len(run) == 1 and not run.origin.columns.keys() & {ID, *INPUTS}


def require_questions(table: pd.DataFrame, inputs: Inputs, metrics: Metrics) -> None:
    """Refuse a table whose rows are configurations, runs, categories or metrics."""
    if not metrics and QUESTION not in inputs:
        listed = ", ".join(name[:40] for name in table.columns[:20])
        raise NotResultsError(
            f"no scores and no questions among its columns: {listed}. Say what one holds with "
            "--column NAME=MEANING (columns= in Python)"
        )
    if inputs.keys() & INPUTS:
        return
    scored = [name for name, _ in metrics.values()]
    others = [name for name in table.columns if name not in (*scored, *inputs.values())]
    if any(_COUNTS_QUESTIONS.fullmatch(names.spaced_words(name)) for name in others):
        raise NotResultsError(AVERAGES)
    if question_key(inputs):
        return
    others = [name for name in table.columns if name not in scored]
    lists_metrics = any(names.are_metrics(first_texts(table[name])) for name in others)
    if lists_metrics or all(map(_AVERAGED.match, scored)):
        raise NotResultsError(AVERAGES)
    for name in others:
        if _marks_a_summary(table[name]):
            raise NotResultsError(
                f"{AVERAGES}. If each row is a question, say so with --column "
                f"'{name}=question_id' (columns= in Python)"
            )


def _marks_a_summary(column: pd.Series) -> bool:
    """Whether the column counts questions, or gives each row a name that no question would have."""
    name, texts = names.spaced_words(str(column.name)), first_texts(column)
    if _MARKS_A_RUN.fullmatch(name) or (name == "time" and not could_be_scores(column)):
        return True
    if len(column) > _LARGEST:
        return False
    if name == "n":
        return column.nunique() < len(column)
    if len(column) < 2 or len(set(texts)) < len(column):
        return False
    is_worded = not could_be_scores(column) and not names.look_like_ids(texts)
    is_terse = all(len(text) <= 80 and not text.endswith((".", "。")) for text in texts)
    return names.suggests_a_config(name) or (is_worded and is_terse)


def numbers_in_summary(sheet: Sheet) -> Iterator[SavedNumber]:
    """Every number in a summary, by the labels of its row and the name of its column."""
    table = sheet.table
    if max(table.shape, default=0) > _LARGEST:
        return
    header = ["" if is_unnamed(name) else name.strip() for name in map(str, table.columns)]
    rows = [[(text_of(cell) or "").strip() for cell in row] for row in table.to_numpy(object)]
    if any(number_in(name) is not None for name in header):  # there was no header
        header, rows = [""] * len(header), [header, *rows]
    for row in rows:
        labels = [cell for cell in row if cell and number_in(cell) is None]
        for name, cell in zip(header, row, strict=True):
            if number_in(cell) is not None:
                yield SavedNumber((*labels, name), cell, sheet.name or "")


# Saved numbers as claims to check


def stored_averages(
    numbers: Iterable[SavedNumber], runs: Sequence[Run], file: str
) -> tuple[StoredAverage, ...]:
    """The numbers whose every label says that they are one configuration's mean of one metric.

    A label that is not understood, such as `thresholds` or a category, rules a number out.
    """
    metrics = list(dict.fromkeys(metric for run in runs for metric in run.scores.columns))
    by_labels = {_plain_parts(run.config): run for run in runs}
    config_labels = {label for labels in by_labels for label in labels}
    found: dict[tuple[str, str], StoredAverage] = {}
    for number in numbers:
        metric, labels = _parse_route(number.route, metrics, config_labels)
        run = by_labels.get(labels)
        if not labels and len(by_labels) == 1:
            (run,) = by_labels.values()
        text, value = number.text, number_in(number.text)
        if run is None or metric is None or metric not in run.scores:
            continue
        if value is None or not _PLAIN_NUMBER.fullmatch(text):
            continue
        if value > 2 and run.scores[metric].max() <= 1:  # the mean of a column of percentages
            text = f"{text.rstrip('%')}%"
        source = ": ".join(filter(None, [file, number.where]))
        average = StoredAverage(run.config, metric, text, source)
        found.setdefault((run.config, average.text), average)
    return tuple(found.values())


def _parse_route(
    route: Route, metrics: list[str], config_labels: set[str]
) -> tuple[str | None, tuple[str, ...]]:
    """The metric that a number's keys name, and what else they say beyond words such as `mean`."""
    metric = None
    labels: list[str] = []
    for step in route:
        if not set(_plain_parts(step)) <= config_labels:
            mentions = catalogue.mentions(step, metrics)
            if mentions:
                metric, start, end = mentions[-1]
                step = f"{step[:start]} {step[end:]}"
            step = " ".join(word for word in names.words(step) if not _NEUTRAL.fullmatch(word))
        labels += _plain_parts(step)
    return metric, tuple(dict.fromkeys(labels))


def _plain_parts(label: str) -> tuple[str, ...]:
    """A configuration's name in plain parts: `Hybrid/top_k=5 run2` as `hybrid` and `topk5`."""
    parts = names.without_replay(label).split("/")
    return tuple(filter(None, map(plain_name, parts)))
