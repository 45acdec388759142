"""A table on its way to becoming runs, and the finding of its header."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from ragaskit.errors import InputError
from ragaskit.readers import limits, names

HEADER_SEARCH_ROWS = 50


class NotResultsError(InputError):
    """A readable file that holds something other than one row per question."""


@dataclass(frozen=True)
class Average:
    """A mean that was stored beside the rows."""

    column: str
    text: str
    where: str
    config: str | None = None


@dataclass(frozen=True)
class Sheet:
    table: pd.DataFrame
    name: str | None = None  # a worksheet's name or a JSON key, when the file has several tables
    averages: tuple[Average, ...] = ()


def header_strength(row: Sequence[str]) -> tuple[int, bool]:
    """How much a row looks like a header: the names we know, then whether it has several cells."""
    filled = [cell for cell in row[: limits.COLUMNS] if cell.strip()]
    # A title may mention a metric too, so a lone cell must be a name and nothing more.
    wordy = len(filled) == 1 and len(names.words(filled[0])) > 2 and not _is_exact(filled[0])
    return 0 if wordy else sum(map(names.is_familiar, filled)), len(filled) > 1


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The place of the header among a table's first rows, below any title."""
    candidates = []
    for at, row in enumerate(rows):
        if any(cell.strip() for cell in row):
            candidates.append(at)
            if header_strength(row) >= (2, True):
                break
    if not candidates:
        raise InputError("the file is empty")

    def strength(at: int) -> tuple[bool, bool, int]:
        familiar, several = header_strength(rows[at])
        has_figures = any(
            cell.strip().replace(".", "").replace(",", "").isdigit() for cell in rows[at]
        )
        return familiar > 0 and not has_figures, several, familiar if not has_figures else 0

    return max(candidates, key=strength)


def unique_names(header: Iterable[object]) -> list[str]:
    """Column names with no blanks or repeats. A repeated name keeps its spelling, plus spaces."""
    seen: list[str] = []
    for at, cell in enumerate(header):
        limits.require_within("the number of columns", at + 1, limits.COLUMNS)
        levels = cell if isinstance(cell, tuple) else (cell,)
        name = ".".join(filter(None, (str(level).strip() for level in levels))) or f"Unnamed: {at}"
        while name in seen:
            name += " "
        seen.append(name)
    return seen


def _is_exact(name: str) -> bool:
    found = names.metric_of(name) if len(name) < 80 else None
    return found is not None and not found[1]
