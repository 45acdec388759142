"""Rows that summarise the others, such as a last row of averages. They are not questions.

No word settles it, since people do search for "average". What settles it is what else the row
has: a question has content, and a summary has figures that follow from the rows above.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.readers import names
from ragaskit.readers.cells.scores import MISSING, Scores
from ragaskit.readers.cells.texts import are_blank, read_texts, text_at
from ragaskit.readers.sheet import Figure
from ragaskit.readers.tables import labels
from ragaskit.readers.tables.groups import config_names
from ragaskit.readers.tables.inputs import Inputs
from ragaskit.readers.tables.runs import Reading

_CONTENT = (REFERENCE, ANSWER, CONTEXTS)
_TELLING_DIGITS = 4  # so many digits match a mean by chance once in some thousand files


@dataclass(frozen=True)
class Summaries:
    rows: NDArray[np.bool_]
    means: dict[int, str]  # the rows that state means, with their labels

    @property
    def count(self) -> int:
        return int(self.rows.sum())

    def figures(self, table: pd.DataFrame, reading: Reading) -> Iterator[Figure]:
        """The stated means. Each route says whose they are: a configuration's, or a category's."""
        configs = config_names(table, reading.configs) if self.means else pd.Series()
        for row, label in self.means.items():
            category = _text(table, reading.inputs.get(names.CATEGORY), row)
            whose = [
                t for t in (configs.iloc[row], category, label) if not labels.is_summary_label(t)
            ]
            for metric, column in reading.metrics.items():
                text = _text(table, column.column, row)
                yield Figure((*map(labels.without_mean, whose), metric), text, f"row {row + 1}")


def find_summary_rows(table: pd.DataFrame, inputs: Inputs, scores: dict[str, Scores]) -> Summaries:
    if not scores or len(table) < 2:
        return Summaries(np.zeros(len(table), dtype=bool), {})
    rows = _Rows(table, inputs, scores)
    for row in sorted({*rows.labels, len(table) - 1}):
        if rows.is_summary(row):
            rows.summaries[row] = True
    means = {
        row: rows.labels.get(row, "")
        for row in np.flatnonzero(rows.summaries).tolist()
        if rows.states_means(row)
    }
    return Summaries(rows.summaries, means)


class _Rows:
    """The evidence on whether a row is a question or a summary."""

    def __init__(self, table: pd.DataFrame, inputs: Inputs, scores: dict[str, Scores]) -> None:
        self.table, self.inputs = table, inputs
        self.scores = [found.values for found in scores.values()]
        self.judged = [found.values for name, found in scores.items() if names.metric_of(name)]
        self.labels = _labelled_rows(table.drop(columns=list(scores)), inputs)
        self.summaries = np.zeros(len(table), dtype=bool)  # filled in from the top down

    def is_summary(self, row: int) -> bool:
        if self._has_content(row):
            return False
        is_labelled = labels.is_summary_label(self.labels.get(row, ""))
        if is_labelled and not self._has_own(QUESTION, row):
            return self._label_tells(row)
        return self._figures_tell(row) or self._is_scored_on_nothing(row)

    def states_means(self, row: int) -> bool:
        label = self.labels.get(row, "")
        if labels.is_total_label(label):
            return self._is_mean(row)
        return labels.is_mean_label(label) or not labels.is_summary_label(label)

    def _has_content(self, row: int) -> bool:
        """Whether the row has a reference, an answer or contexts, or plainly asks something."""
        question = self._cell(QUESTION, row)
        if names.is_question(question) or len(question) > labels.LONGEST:
            return True
        return any(self._has_own(role, row) for role in _CONTENT)

    def _label_tells(self, row: int) -> bool:
        """For a row with a label such as `mean` or `count`: whether the label is all that it is."""
        label, lacks = self.labels[row], self._lacks(row)
        # A summary may be numbered like a question, but then its label has the question's place.
        if self._has_own(ID, row) and not (QUESTION in self.inputs and lacks):
            return self._figures_tell(row)
        if lacks or labels.is_summary_label(self._cell(ID, row)):
            return labels.is_unmistakable(label) or not np.isnan(self._figures(row)).all()
        # With only a question and scores to go by, it must stand where summaries stand.
        neighbours = {self.labels.get(at, "") for at in (row - 1, row + 1)} - {label}
        if any(map(labels.is_summary_label, neighbours)):
            return True
        if labels.is_unmistakable(label) and self._ends_a_run(row):
            return True
        return labels.is_mean_label(label) and self._is_mean(row)

    def _figures_tell(self, row: int) -> bool:
        """Whether the figures are the means of the rows above, to more digits than chance gives."""
        lacks = self._lacks(row)
        if not lacks and not self._ends_a_run(row):
            return False
        if lacks and not self._has_own(QUESTION, row) and not self._has_own(ID, row):
            needed = 0
        elif lacks or row in self.labels:
            needed = 1
        else:
            needed = _TELLING_DIGITS * (2 if self._has_own(ID, row) else 1)
        digits = self._matching_digits(row)
        return digits is not None and digits >= needed

    def _is_scored_on_nothing(self, row: int) -> bool:
        """No judge gives partial credit to an empty row, so this shows even a wrong mean."""
        partial = (values[row] % 1 > 0 for values in self.judged)
        return self._lacks(row) > 1 and not self._has_own(ID, row) and any(partial)

    def _cell(self, role: str, row: int) -> str:
        return _text(self.table, self.inputs.get(role), row)

    def _has_own(self, role: str, row: int) -> bool:
        text = self._cell(role, row)
        repeats_label = role in _CONTENT and text == self.labels.get(row)
        is_blank = text.lower() in MISSING or text == "[]"
        return not (is_blank or repeats_label or labels.is_summary_label(text))

    def _lacks(self, row: int) -> int:
        """How many inputs the row is without, of those that nearly every row has."""
        absent = [
            name
            for role, name in self.inputs.items()
            if (role in _CONTENT and not self._has_own(role, row))
            or (role in (ID, QUESTION) and self._cell(role, row).lower() in MISSING)
        ]
        return sum(are_blank(self.table[name].iloc[:200]).mean() < 0.5 for name in absent)

    def _ends_a_run(self, row: int) -> bool:
        """Whether the row is at an end of the table, or the questions start again below it."""
        if row in (0, len(self.table) - 1):
            return True
        return any(self._cell(r, row + 1) == self._cell(r, 0) != "" for r in (ID, QUESTION))

    def _figures(self, row: int) -> NDArray[np.float64]:
        return np.array([values[row] for values in self.scores])

    def _is_mean(self, row: int) -> bool:
        return self._matching_digits(row) is not None

    def _matching_digits(self, row: int) -> int | None:
        """None unless the figures are the means of the rows above, or of the latest run of them."""
        questions = np.flatnonzero(~self.summaries[:row])
        breaks = np.flatnonzero(np.diff(questions) > 1)
        spans = [questions, questions[breaks[-1] + 1 :]] if len(breaks) else [questions]
        found = (
            _digits_shared([values[span] for values in self.scores], self._figures(row))
            for span in spans
        )
        return next((digits for digits in found if digits is not None), None)


def _labelled_rows(table: pd.DataFrame, inputs: Inputs) -> dict[int, str]:
    """The rows with a cell that could label a summary. A bare label beats a wordy one."""
    could_be = np.ones(len(table), dtype=bool)
    for name in (inputs[role] for role in _CONTENT if role in inputs):
        could_be &= labels.are_short(table[name]) if table[name].dtype == "str" else True
    texts = [
        name for name in table.columns if table[name].dtype in ("str", object) and could_be.any()
    ]
    cells = [
        cell for name in texts for cell in labels.likely_labels(read_texts(table[name][could_be]))
    ]
    wordy = {row: text for row, text in cells if labels.mentions_a_mean(text)}
    return wordy | {row: text for row, text in reversed(cells) if labels.is_summary_label(text)}


def _text(table: pd.DataFrame, column: str | None, row: int) -> str:
    return text_at(table[column], row) if column else ""


def _digits_shared(columns: list[NDArray[np.float64]], figures: NDArray[np.float64]) -> int | None:
    """None unless each figure is its column's mean, at the two or more decimals that it shows.

    Otherwise the number of decimals that agree, leaving out figures such as 0.5 or 0.75, which
    single questions score all the time.
    """
    digits, varies = 0, False
    for values, figure in zip(columns, figures.tolist(), strict=True):
        known = values[~np.isnan(values)]
        if np.isnan(figure) or not len(known):
            continue
        decimals = next((d for d in range(2, 9) if round(figure, d) == figure), 9)
        if abs(known.mean() - figure) > 0.5001 * 10.0**-decimals:
            return None
        if known.max() > known.min():
            varies = True
            digits += decimals if abs(figure * 840 - round(figure * 840)) > 1e-4 else 0
    return digits if varies else None
