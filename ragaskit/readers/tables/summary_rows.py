"""Rows that summarise the others, such as a last row of averages. They are not questions.

No word settles it, since people do search for "average". What settles it is what else the row
has: a question has content, and a summary has figures that follow from the rows above.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import catalogue
from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.readers import names
from ragaskit.readers.cells import MISSING, Scores, are_blank, read_texts, text_at
from ragaskit.readers.sheet import Figure
from ragaskit.readers.tables.groups import config_names
from ragaskit.readers.tables.inputs import Inputs
from ragaskit.readers.tables.runs import Reading
from ragaskit.readers.tables.summary_words import (
    MEAN_WORD,
    SIEVE,
    is_mean_label,
    is_summary_label,
    is_total_label,
    is_unmistakable,
)

_CONTENT = (REFERENCE, ANSWER, CONTEXTS)
_TELLING_DIGITS = 4  # so many digits match a mean by chance once in some thousand files
_LONGEST_LABEL = 60
_MOST_LABELS = 2000  # more labelled rows than this are a category of question


class Summaries:
    """Which `rows` of a table are summaries, and the `figures` that they state."""

    def __init__(self, table: pd.DataFrame, inputs: Inputs, scores: dict[str, Scores]) -> None:
        self._table, self._inputs = table, inputs
        self._scores = {name: found.values for name, found in scores.items()}
        self._labels = _labelled_rows(table.drop(columns=list(scores)), inputs) if scores else {}
        self.rows = np.zeros(len(table), dtype=bool)
        if scores and len(table) > 1:
            # From the top down, since a row is compared with the questions above it.
            for row in sorted({*self._labels, len(table) - 1}):
                self.rows[row] = self._is_summary(row)

    def figures(self, reading: Reading) -> Iterator[Figure]:
        """The stated means. Each route says whose they are: a configuration's, or a category's."""
        rows = list(filter(self._states_means, np.flatnonzero(self.rows).tolist()))
        configs = config_names(self._table, reading.configs) if rows else pd.Series()
        for row in rows:
            said = (configs.iloc[row], self._cell(catalogue.CATEGORY, row), self._label(row))
            whose = [MEAN_WORD.sub(" ", text) for text in said if not is_summary_label(text)]
            for metric, scored in reading.metrics.items():
                text = text_at(self._table[scored.column], row)
                yield Figure((*whose, metric), text, f"row {row + 1}")

    def _is_summary(self, row: int) -> bool:
        question = self._cell(QUESTION, row)
        if names.is_question(question) or len(question) > _LONGEST_LABEL:
            return False
        if any(self._has_own(role, row) for role in _CONTENT):
            return False
        if is_summary_label(self._label(row)) and not self._has_own(QUESTION, row):
            return self._label_tells(row)
        return self._figures_tell(row) or self._is_scored_on_nothing(row)

    def _states_means(self, row: int) -> bool:
        label = self._label(row)
        if is_total_label(label):
            return self._is_mean(row)
        return bool(is_mean_label(label)) or not is_summary_label(label)

    def _label_tells(self, row: int) -> bool:
        """For a row with a label such as `mean` or `count`: whether the label is all that it is."""
        label, lacks = self._label(row), self._lacks(row)
        # A summary may be numbered like a question, but then its label has the question's place.
        if self._has_own(ID, row) and not (QUESTION in self._inputs and lacks):
            return self._figures_tell(row)
        if lacks or is_summary_label(self._cell(ID, row)):
            has_figures = not all(np.isnan(values[row]) for values in self._scores.values())
            return has_figures or bool(is_unmistakable(label))
        # With only a question and scores to go by, it must stand where summaries stand.
        block = self._block(row)
        is_last = len(block) == len(self._table) or (block[0] > 0 and self._ends_a_run(block[-1]))
        if is_last and (is_unmistakable(label) or len(set(map(self._label, block))) > 1):
            return True
        return any(is_mean_label(self._label(at)) and self._is_mean(at) for at in block)

    def _figures_tell(self, row: int) -> bool:
        """Whether the figures are the means of the rows above, to more digits than chance gives."""
        lacks = self._lacks(row)
        if not lacks and not self._ends_a_run(row):
            return False
        if lacks and not self._has_own(QUESTION, row) and not self._has_own(ID, row):
            needed = 0
        elif lacks or row in self._labels:
            needed = 1
        else:
            needed = _TELLING_DIGITS * (2 if self._has_own(ID, row) else 1)
        return self._is_mean(row, needed)

    def _is_scored_on_nothing(self, row: int) -> bool:
        """No judge gives partial credit to an empty row, so this shows even a wrong mean."""
        partial = (v[row] % 1 > 0 for name, v in self._scores.items() if names.metric_of(name))
        return self._lacks(row) > 1 and not self._has_own(ID, row) and any(partial)

    def _is_mean(self, row: int, digits: int = 0) -> bool:
        """Whether the figures are the means of the rows above, or of the latest run of them."""
        questions = np.flatnonzero(~self.rows[:row])
        if not len(questions):  # the summary stands on top
            questions = np.arange(self._block(row).stop, len(self._table))
        latest = np.split(questions, np.flatnonzero(np.diff(questions) > 1) + 1)[-1]
        return any(
            _digits_shared([(v[span], v[row]) for v in self._scores.values()]) >= digits
            for span in (questions, latest)
        )

    def _block(self, row: int) -> range:
        """The row, with its neighbours that have a summary's label."""
        start, stop = row, row + 1
        while is_summary_label(self._label(start - 1)):
            start -= 1
        while is_summary_label(self._label(stop)):
            stop += 1
        return range(start, stop)

    def _ends_a_run(self, row: int) -> bool:
        """Whether the row is at an end of the table, or the questions start again below it."""
        if row in (0, len(self._table) - 1):
            return True
        return any(self._cell(r, row + 1) == self._cell(r, 0) != "" for r in (ID, QUESTION))

    def _lacks(self, row: int) -> int:
        """How many inputs the row is without, of those that nearly every row has."""
        absent = [
            name
            for role, name in self._inputs.items()
            if (role in _CONTENT and not self._has_own(role, row))
            or (role in (ID, QUESTION) and self._cell(role, row).lower() in MISSING)
        ]
        return sum(are_blank(self._table[name].iloc[:200]).mean() < 0.5 for name in absent)

    def _has_own(self, role: str, row: int) -> bool:
        text = self._cell(role, row)
        repeats_label = role in _CONTENT and text == self._label(row)
        is_blank = text.lower() in MISSING or text == "[]"
        return not (is_blank or repeats_label or is_summary_label(text))

    def _label(self, row: int) -> str:
        return self._labels.get(row, "")

    def _cell(self, role: str, row: int) -> str:
        return text_at(self._table[self._inputs[role]], row) if role in self._inputs else ""


def _labelled_rows(table: pd.DataFrame, inputs: Inputs) -> dict[int, str]:
    """The rows with a cell that could label a summary. A bare label beats a wordy one."""
    could_be = np.ones(len(table), dtype=bool)
    for content in (table[inputs[role]] for role in _CONTENT if role in inputs):
        could_be &= _are_short(content) if content.dtype == "str" else True
    worded = [cells for _, cells in table.items() if cells.dtype in ("str", object)]
    texts = [read_texts(cells[could_be]) for cells in worded if could_be.any()]
    cells = [cell for column in texts for cell in _sieved(column) if len(cell[1]) <= _LONGEST_LABEL]
    wordy = {row: t for row, t in cells if MEAN_WORD.search(t) and not names.is_question(t)}
    return wordy | {row: text for row, text in reversed(cells) if is_summary_label(text)}


def _are_short(texts: pd.Series) -> NDArray[np.bool_]:
    lengths = pc.binary_length(pa.array(texts)).fill_null(0)
    return np.asarray(np.asarray(lengths) <= 3 * _LONGEST_LABEL)  # Chinese takes three bytes


def _sieved(texts: pd.Series) -> list[tuple[int, str]]:
    """The few cells of a column, by row, that are worth a closer look."""
    short = texts[_are_short(texts)]
    # Arrow compiles the pattern anew for each chunk.
    cells = pa.table({"cells": pa.array(short)}).combine_chunks()["cells"]
    found = pc.match_substring_regex(cells, SIEVE, ignore_case=True).fill_null(False)
    likely = short[np.asarray(found)].str.strip()
    return list(zip(likely.index, likely, strict=True)) if len(likely) <= _MOST_LABELS else []


def _digits_shared(columns: list[tuple[NDArray[np.float64], float]]) -> int:
    """-1 unless each figure is its column's mean, at the two or more decimals that it shows.

    Otherwise the number of decimals that agree, leaving out figures such as 0.5 or 0.75, which
    single questions score all the time.
    """
    digits = []
    for values, figure in columns:
        known = values[~np.isnan(values)]
        if np.isnan(figure) or not len(known):
            continue
        decimals = next((d for d in range(2, 9) if round(float(figure), d) == figure), 9)
        if abs(known.mean() - figure) > 0.5001 * 10.0**-decimals:
            return -1
        if known.max() > known.min():
            digits.append(decimals if abs(figure * 840 - round(figure * 840)) > 1e-4 else 0)
    return sum(digits) if digits else -1
