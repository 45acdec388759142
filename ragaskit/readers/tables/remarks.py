"""Rows that hold no data: blank ones, repeated headers, ornaments and remarks."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ragaskit.catalogue import QUESTION
from ragaskit.readers import names
from ragaskit.readers.cells import (
    are_blank,
    could_be_scores,
    number_in,
    read_texts,
    row_texts,
    text_at,
)
from ragaskit.readers.sheet import Figure, NotResultsError, is_unnamed
from ragaskit.readers.tables.summary_words import is_summary_label
from ragaskit.wording import Phrase, phrase

# A rule below the header, a unit such as `(%)`, or the fence of a code block.
_ORNAMENT = re.compile(r"[-=`~–—]+|\([^()]{1,6}\)")
_FOOTNOTE = re.compile(
    r"^[#*※©(（]|^.{1,20}[:：]|\d{4}[-/.年]\d|\b(?:exported|generated|evaluated|judged|ragas)\b|"
    r"^(?:notes?|sources?|scores?|summary|averages?|means?|totals?|results?|end of|page \d)\b|"
    r"导出|生成于|评测|^(?:备?注|说明|来源|汇总|平均|共)",
    re.I,
)
_MOST_REMARKS = 50


@dataclass(frozen=True)
class Remarks:
    """What stood around the table."""

    notes: list[Phrase] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)


def split_off_remarks(table: pd.DataFrame) -> tuple[pd.DataFrame, Remarks]:
    """The rows that hold data, and the remarks around them."""
    blank = _blank_rows(table)
    if blank.all():
        raise NotResultsError("it has no rows")
    dropped, remarks = _repeated_headers(table), Remarks()
    ends = sorted({0, len(table) - 1})
    edges = {row: row_texts(table, row) for row in ends}
    ornaments = [row for row in ends if all(map(_ORNAMENT.fullmatch, edges[row].values()))]
    strangers = [row for row in ends if _is_stranger(table, edges[row])]
    if strangers or ((blank.any() or ornaments) and not _has_only_scores(table)):
        blank[ornaments] = True
        below = _remarks_below(table, blank)
        dropped |= blank | table.index.isin([*below, *strangers])
        lines = [(row, list(field)) for row in strangers for field in edges[row].items()]
        remarks = _read_remarks([*lines, *below.items()])
    elif blank.any():
        remarks = Remarks([phrase("reading.blank_rows", n=int(blank.sum()))])
    if dropped.all():
        raise NotResultsError("it has no rows")
    return table[~dropped].reset_index(drop=True) if dropped.any() else table, remarks


def _blank_rows(table: pd.DataFrame) -> NDArray[np.bool_]:
    blank = np.ones(len(table), dtype=bool)
    for name in table.columns:
        blank &= are_blank(table[name])
        if not blank.any():
            break
    return blank


def _repeated_headers(table: pd.DataFrame) -> NDArray[np.bool_]:
    """Appending to a CSV file often writes the header again, byte-order mark and all."""
    named = [name for name in table.columns if not is_unnamed(name)][:3]
    repeated = np.zeros(len(table), dtype=bool)
    if named and all(table[name].dtype in ("str", object) for name in named):
        likely = read_texts(table[named[0]]).str.endswith(named[0]).to_numpy(bool)
        for row in np.flatnonzero(likely).tolist():
            repeated[row] = all(text_at(table[n], row).lstrip("\ufeff") == n for n in named)
    return repeated


def _is_stranger(table: pd.DataFrame, cells: dict[str, str]) -> bool:
    """A record of settings or totals among the questions: it has fields of its own, not theirs."""
    if QUESTION not in names.roles_among(table.columns) or any(map(names.role_of, cells)):
        return False
    is_own = {name: (~are_blank(table[name])).sum() == 1 for name in cells}
    return any(is_own.values()) and all(is_own[name] for name in is_own if names.metric_of(name))


def _has_only_scores(table: pd.DataFrame) -> bool:
    """Then a blank row is a question that got no score, and it counts in the denominator."""
    filled = [name for name in table.columns if not are_blank(table[name]).all()]
    return all(
        not is_unnamed(name) and not names.role_of(name) and could_be_scores(table[name])
        for name in filled
    )


def _remarks_below(table: pd.DataFrame, blank: NDArray[np.bool_]) -> dict[int, list[str]]:
    """The cells of each row after the first gap, provided that none of them is a question."""
    first_row = int(np.argmin(blank))
    gap = first_row + int(np.argmax(blank[first_row:]))
    after = gap + np.flatnonzero(~blank[gap:])
    # Rows of one cell stand out only if the rows above are fuller.
    if not blank[gap] or len(after) > _MOST_REMARKS or len(row_texts(table, gap - 1)) < 2:
        return {}
    rows = {at: row_texts(table, at) for at in after.tolist()}
    remarks = {at: list(cells.values()) for at, cells in rows.items() if _is_remark(cells)}
    others = (cells.values() for at, cells in rows.items() if at not in remarks)
    return remarks if all(any(map(is_summary_label, cells)) for cells in others) else {}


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
    is_heading = first.lower() in ("metric", "metrics", "指标")
    return is_heading or (names.is_familiar(first) and names.metric_of(first) is not None)


def _read_remarks(rows: list[tuple[int, list[str]]]) -> Remarks:
    figures = [
        Figure((cells[0],), cells[1], f"row {at + 1}")
        for at, cells in rows
        if len(cells) == 2 and number_in(cells[1]) is not None
    ]
    starts = [cells[0][:40] for _, cells in rows]
    return Remarks([phrase("reading.remarks", lines=starts)] if starts else [], figures)
