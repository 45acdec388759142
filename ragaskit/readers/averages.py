"""Means that were saved beside the rows, or in place of them."""

import re
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from ragaskit import catalogue
from ragaskit.catalogue import INPUTS, QUESTION
from ragaskit.readers import names
from ragaskit.readers.cells import could_be_scores, first_texts, number_in, text_of
from ragaskit.readers.columns import Inputs, Metrics, asking_column
from ragaskit.readers.non_data_rows import MEAN
from ragaskit.readers.sheet import NotResultsError, SavedNumber, Sheet, is_unnamed
from ragaskit.study.run import Run, StoredAverage
from ragaskit.text import plain_name

AVERAGES = "it holds averages, not one row per question. Pass it as claims (--claims)"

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
_FIGURE = re.compile(r"\d{0,3}(?:[.,]\d{1,20})?\s*%?")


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
    if asking_column(inputs):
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


def figures_of(sheet: Sheet) -> Iterator[SavedNumber]:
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
        if metric in by_config[config].scores and _FIGURE.fullmatch(figure.text):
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
