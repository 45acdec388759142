"""A table rid of what saving and typing add: an index, packed cells, blank rows, remarks."""

import contextlib
import json
import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.readers import limits, names
from ragaskit.readers.cells.printed_lists import parse_literal
from ragaskit.readers.cells.scores import could_be_scores, number_in
from ragaskit.readers.cells.texts import are_blank, read_texts, text_at
from ragaskit.readers.formats import records
from ragaskit.readers.sheet import Figure, NotResultsError, is_unnamed, unique_names
from ragaskit.readers.tables.labels import is_summary_label
from ragaskit.wording import Phrase, phrase

# Columns whose cells pack several fields into JSON text, as LangSmith's downloads do.
_PACKED = re.compile(r"(reference[ _]?)?outputs|inputs|(ragas[ _]?)?(scores|metrics)|ragas", re.I)
# A rule below the header, a unit such as `(%)`, or the fence of a code block.
_ORNAMENT = re.compile(r"[-=`~–—]+|\([^()]{1,6}\)")
_MOST_REMARKS = 50


@dataclass(frozen=True)
class Remarks:
    """What stood below the table."""

    notes: list[Phrase] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)


def with_plain_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The table on the index 0, 1, 2…, with one plain name and one field to a column."""
    limits.require_shape(*table.shape)
    parts = [
        *_index_columns(table),
        *(part for _, cells in table.items() for part in _opened(cells)),
    ]
    columns = [part.reset_index(drop=True) for part in parts]
    named = dict(zip(unique_names(part.name for part in parts), columns, strict=True))
    return pd.DataFrame(named, copy=False)


def split_off_remarks(table: pd.DataFrame) -> tuple[pd.DataFrame, Remarks]:
    """The rows that hold data, and the remarks below them."""
    blank = _blank_rows(table)
    if blank.all():
        raise NotResultsError("it has no rows")
    dropped, remarks = _repeated_headers(table), Remarks()
    ornaments = [row for row in (0, len(table) - 1) if _is_ornament(_cells(table, row))]
    if (blank.any() or ornaments) and not _has_only_scores(table):
        blank[ornaments] = True
        below = _remarks_below(table, blank)
        dropped |= blank | table.index.isin(list(below))
        remarks = _read_remarks(below)
    elif blank.any():
        remarks = Remarks([phrase("reading.blank_rows", n=int(blank.sum()))])
    if dropped.all():
        raise NotResultsError("it has no rows")
    return table[~dropped].reset_index(drop=True) if dropped.any() else table, remarks


def _index_columns(table: pd.DataFrame) -> list[pd.Series]:
    """A DataFrame's index, when it says more than a row's position."""
    index = table.index
    if not any(index.names) and index.inferred_type in ("integer", "floating", "empty"):
        return []
    # `df.loc["mean"] = …` leaves positions and one label, which are no ids.
    unnamed = ID if index.inferred_type == "string" else ""
    levels = [
        index.get_level_values(at).to_series(name=n or unnamed) for at, n in enumerate(index.names)
    ]
    return [level for level in levels if level.name not in table.columns]


def _opened(column: pd.Series) -> list[pd.Series]:
    """A column of dicts as a column per field; any other as it is."""
    name = str(column.name)
    is_input = names.roles_among([name]) & {QUESTION, REFERENCE, ANSWER, CONTEXTS}
    if not _PACKED.fullmatch(name) and (column.dtype != object or is_input):
        return [column]
    cells = [_as_dict(cell) if _PACKED.fullmatch(name) else cell for cell in column.tolist()]
    if not any(isinstance(cell, dict) and cell for cell in cells):
        return [column]
    fields = records.table_of({name: cell} for cell in cells).dropna(axis="columns", how="all")
    return [cells for _, cells in fields.items()]


def _as_dict(cell: object) -> object:
    if not isinstance(cell, str) or not cell.startswith("{"):
        return cell
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(cell)
    # Python prints a missing score as `nan`, which is no literal.
    return parse_literal(re.sub(r"(?<=': )nan(?=[,}])", "None", cell)) or cell


def _blank_rows(table: pd.DataFrame) -> NDArray[np.bool_]:
    blank = np.ones(len(table), dtype=bool)
    for name in table.columns:
        blank &= are_blank(table[name])
        if not blank.any():
            break
    return blank


def _repeated_headers(table: pd.DataFrame) -> NDArray[np.bool_]:
    """Appending to a CSV file often writes the header again."""
    named = [name for name in table.columns if not is_unnamed(name)]
    repeated = np.full(len(table), bool(named))
    for name in named[:3]:
        if not repeated.any() or table[name].dtype not in ("str", object):
            return np.zeros(len(table), dtype=bool)
        repeated &= read_texts(table[name]).isin([name, f"\ufeff{name}", f" {name}"]).to_numpy()
    return repeated


def _is_ornament(cells: list[str]) -> bool:
    return bool(cells) and all(map(_ORNAMENT.fullmatch, cells))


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
    if not blank[gap] or len(after) > _MOST_REMARKS or len(_cells(table, gap - 1)) < 2:
        return {}
    rows = {at: _cells(table, at) for at in after.tolist()}
    remarks = {at: cells for at, cells in rows.items() if _is_remark(cells)}
    others = (cells for at, cells in rows.items() if at not in remarks)
    return remarks if all(any(map(is_summary_label, cells)) for cells in others) else {}


def _cells(table: pd.DataFrame, row: int) -> list[str]:
    return [text for name in table.columns if (text := text_at(table[name], row))]


def _is_remark(cells: list[str]) -> bool:
    """A line of text, or a line of a small table of metrics and their means."""
    if not cells or names.is_question(cells[0]):
        return False
    if len(cells) == 1 or cells[0].endswith((":", "：")):
        return not (len(cells) > 1 and is_summary_label(cells[0]))
    is_heading = cells[0].lower() in ("metric", "metrics", "指标")
    return is_heading or (names.is_familiar(cells[0]) and names.metric_of(cells[0]) is not None)


def _read_remarks(rows: dict[int, list[str]]) -> Remarks:
    figures = [
        Figure((cells[0],), cells[1], f"row {at + 1}")
        for at, cells in rows.items()
        if len(cells) == 2 and number_in(cells[1]) is not None
    ]
    starts = [cells[0][:40] for cells in rows.values()]
    return Remarks([phrase("reading.remarks", lines=starts)] if starts else [], figures)
