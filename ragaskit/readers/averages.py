"""Means that were saved below the rows, beside them, or in place of them.

Losing a question is worse than keeping a stray row, so a row counts as a summary only when its
label says so, or when its numbers are exactly the means of the others.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile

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
from ragaskit.readers.sheet import NotResultsError, SavedNumber, Sheet, is_unnamed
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
    last, has_content = len(table) - 1, _has_content(table, inputs)
    at_the_end = {row: labels[row] for row in takewhile(labels.__contains__, range(last, -1, -1))}
    is_a_block = len(set(at_the_end.values())) > 1  # such as `count`, `mean` and `std`
    found = {}
    for row, label in labels.items():
        own = _filled_inputs(table, inputs, row)
        # People do search for "mean", so a word in lower case must stand where summaries stand.
        is_sure = _SURE_LABEL.match(label) and (row in at_the_end or not label.islower())
        is_among_others = row - 1 in found or (is_a_block and row in at_the_end)
        is_meant = not own and (is_sure or is_among_others or ID in inputs)
        if is_meant or (has_content and own <= {ID}):
            found[row] = label

    own = _filled_inputs(table, inputs, last)
    is_asked = QUESTION in own and names.is_question(text_at(table[inputs[QUESTION]], last))
    if last in found or is_asked or own & set(_CONTENT):
        return found
    needed = 2 * _DIGITS_TO_MATCH if ID in own else _DIGITS_TO_MATCH
    if QUESTION in inputs and not own and last not in labels:
        needed = 0  # the row has nothing but its figures
    elif has_content and len(scores) > 1:
        needed = 1
    if _matching_digits(scores, last, [*found, last]) >= needed:
        found[last] = labels.get(last, "")
    return found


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
    figures: Iterable[SavedNumber], runs: Sequence[Run], file: str
) -> tuple[StoredAverage, ...]:
    """The figures whose every label says that they are one configuration's mean of one metric.

    A label that is not understood, such as `thresholds` or a category, rules a figure out.
    """
    metrics = list(dict.fromkeys(metric for run in runs for metric in run.scores.columns))
    by_config = {run.config: run for run in runs}
    configs = {_steps(config): config for config in by_config}
    config_steps = {step for steps in configs for step in steps}
    found: dict[tuple[str, str], StoredAverage] = {}
    for figure in figures:
        metric = None
        labels: list[str] = []
        for step in figure.route:
            if set(_steps(step)) <= config_steps:
                labels += _steps(step)
                continue
            for mention in catalogue.mentions(step, metrics)[-1:]:
                metric, step = mention.metric, f"{step[: mention.start]} {step[mention.end :]}"
            telling = [word for word in names.words(step) if not _NEUTRAL.fullmatch(word)]
            labels += _steps(" ".join(telling))
        config = configs.get(tuple(dict.fromkeys(labels)))
        if not labels and len(configs) == 1:
            config = runs[0].config
        number = number_in(figure.text)
        if config is None or metric is None or number is None:
            continue
        if metric in by_config[config].scores and _PLAIN_NUMBER.fullmatch(figure.text):
            value = figure.text
            # The mean of a column of percentages is one too.
            if number > 2 and by_config[config].scores[metric].max() <= 1:
                value = f"{value.rstrip('%')}%"
            source = ": ".join(filter(None, [file, figure.where]))
            average = StoredAverage(config, metric, value, source)
            found.setdefault((config, average.text), average)
    return tuple(found.values())


def _steps(label: str) -> tuple[str, ...]:
    """A configuration's name in plain parts: `Hybrid/top_k=5 run2` as `hybrid` and `topk5`."""
    parts = names.without_replay(label).split("/")
    return tuple(filter(None, map(plain_name, parts)))
