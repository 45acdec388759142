"""Tables whose rows are not questions: a row per configuration, per category or per metric."""

import re
from collections.abc import Iterator

import pandas as pd

from ragaskit.catalogue import INPUTS, QUESTION
from ragaskit.readers import names
from ragaskit.readers.cells import could_be_scores, first_texts, number_in, text_of
from ragaskit.readers.sheet import Figure, NotResultsError, Sheet, is_unnamed
from ragaskit.readers.tables import stacked
from ragaskit.readers.tables.inputs import Inputs, asking_column, look_like_ids
from ragaskit.readers.tables.metrics import Metrics

AVERAGES = "it holds averages, not one row per question. Pass it as claims (--claims)"

_LARGEST = 50  # rows or columns of a summary
_COUNTS_QUESTIONS = re.compile(
    r"n|(n|num|number of|total) (questions|samples|queries|rows|cases|evaluated)|"
    r"(question|sample|query) count|题数|样本数"
)
_AVERAGED = re.compile(r"(?i)(avg|average|mean)[\W_]|平均")


def require_questions(table: pd.DataFrame, inputs: Inputs, metrics: Metrics) -> None:
    if not metrics and QUESTION not in inputs:
        listed = ", ".join(name[:40] for name in table.columns[:20])
        raise NotResultsError(
            f"no scores and no questions among its columns: {listed}. Say what one holds with "
            "--column NAME=MEANING (columns= in Python)"
        )
    if asking_column(inputs) or inputs.keys() & INPUTS:
        return
    scored = [column.column for column in metrics.values()]
    others = [name for name in table.columns if name not in scored]
    lists_metrics = any(stacked.are_metric_names(first_texts(table[name])) for name in others)
    if lists_metrics or all(map(_AVERAGED.match, scored)):
        raise NotResultsError(AVERAGES)
    if label := next((name for name in others if _marks_a_summary(name, table[name])), None):
        raise NotResultsError(
            f"{AVERAGES}. If each row is a question, say so with --column '{label}=question_id' "
            "(columns= in Python)"
        )


def figures_of(sheet: Sheet) -> Iterator[Figure]:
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
                yield Figure((*labels, name), cell, sheet.name or "")


def _marks_a_summary(name: str, column: pd.Series) -> bool:
    """Whether the column counts questions, or gives each row a name that no question would have."""
    if _COUNTS_QUESTIONS.fullmatch(" ".join(names.words(name)).lower()):
        return len(column) <= _LARGEST and (name.lower() != "n" or column.nunique() < len(column))
    texts = first_texts(column)
    if not len(set(texts)) == len(column) <= _LARGEST:
        return False
    is_worded = not could_be_scores(column) and not look_like_ids(texts)
    is_terse = all(len(text) <= 80 and not text.endswith((".", "。")) for text in texts)
    return len(column) > 1 and (names.suggests_a_config(name) or (is_worded and is_terse))
