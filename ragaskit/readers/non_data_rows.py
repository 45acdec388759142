"""Rows that are no data: blank ones, repeated headers, and remarks around the table."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit.catalogue import QUESTION
from ragaskit.readers import names
from ragaskit.readers.averages import is_summary_label
from ragaskit.readers.cells import (
    are_blank,
    could_be_scores,
    read_texts,
    row_texts,
    text_at,
)
from ragaskit.readers.sheet import NotResultsError, SavedNumber, is_unnamed
from ragaskit.wording import Phrase, phrase

Mask = NDArray[np.bool_]


# A rule below the header, a unit such as `(%)`, or the fence of a code block.
_DECORATION = re.compile(r"[-=`~–—]+|\([^()]{1,6}\)")
_FOOTNOTE = re.compile(
    r"^[#*※©(（]|^.{1,20}[:：]|\d{4}[-/.年]\d|\b(?:exported|generated|evaluated|judged|ragas)\b|"
    r"^(?:notes?|sources?|scores?|summary|averages?|means?|totals?|results?|end of|page \d)\b|"
    r"导出|生成于|评测|^(?:备?注|说明|来源|汇总|平均|共)",
    re.I,
)
_MOST_REMARKS = 50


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
        if all(map(_DECORATION.fullmatch, cells.values())):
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
    numbers = [SavedNumber((t[0],), t[1], f"row {row + 1}") for row, t in remarks if len(t) == 2]
    return table[~dropped].reset_index(drop=True) if dropped.any() else table, notes, numbers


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
        likely = pc.ends_with(pa.array(read_texts(table[named[0]])), named[0]).fill_null(False)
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
        elif not any(map(is_summary_label, cells.values())):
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
        return not is_summary_label(first)
    return first.lower() in ("metric", "metrics", "指标") or names.are_metrics([first])
