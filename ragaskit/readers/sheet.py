"""A table as a file holds it, before its columns have a meaning; and where its header is."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import pandas as pd

from ragaskit import catalogue, limits
from ragaskit.errors import InputError
from ragaskit.readers import names

Route = tuple[str, ...]
Scale = tuple[float, float]  # the worst score and the best
Grid = list[tuple[int, list[str]]]  # every row's line number and cells

_UNNAMED = "Unnamed: "  # as pandas writes it, so that its files and ours agree
_SEARCHED_ROWS = 50
_FIGURE = re.compile(r"[\d.,]+%?")
_PHRASE = re.compile(r"\w \w|[,;|\t\"'一-鿿]")
# These also stand above a table, as in "Judge: gpt-4o", so they prove nothing.
_ALSO_REMARKS = {catalogue.JUDGE, catalogue.RAGAS_VERSION, catalogue.CATEGORY}


class NotResultsError(InputError):
    """A readable file that holds something other than one row per question."""


@dataclass(frozen=True)
class SavedNumber:
    """A number that was stored beside the rows, and may be their mean."""

    route: Route  # the keys or labels that lead to it, such as ("summary", "dense", "recall")
    text: str
    where: str


@dataclass(frozen=True)
class Sheet:
    table: pd.DataFrame
    name: str | None = None  # a worksheet's name or a JSON key, when the file has several tables
    numbers: tuple[SavedNumber, ...] = ()
    # The columns that the file itself declares to be metrics, with their scale if it tells that.
    scales: Mapping[str, Scale | None] = field(default_factory=dict)


def unique_names(header: Iterable[object]) -> list[str]:
    """Column names with no blanks or repeats. A repeated name keeps its spelling, plus spaces."""
    unique = []
    seen: Counter[str] = Counter()
    for at, cell in enumerate(header):
        limits.require_within("the number of columns", at + 1, limits.COLUMNS)
        levels = cell if isinstance(cell, tuple) else (cell,)
        name = ".".join(filter(None, (str(level).strip() for level in levels))) or f"{_UNNAMED}{at}"
        unique.append(name + " " * seen[name])
        seen[name] += 1
    return unique


def is_unnamed(name: str) -> bool:
    return name.startswith(_UNNAMED)


class HeaderLikeness(NamedTuple):
    """How much a row looks like a header. The greater wins."""

    known_names: int
    has_several_cells: bool
    has_no_figures: bool

    @property
    def is_sure(self) -> bool:
        return self.known_names > 1


def header_likeness(row: Sequence[str]) -> HeaderLikeness:
    cells = [cell.strip() for cell in row[: limits.COLUMNS] if cell.strip()]
    known = sum(map(_is_known, cells))
    figures = sum(bool(_FIGURE.fullmatch(cell)) for cell in cells)
    if known <= figures:  # `faithfulness, 0.8` is a row of data
        known = 0
    return HeaderLikeness(known, len(cells) > 1, not figures)


def find_header(rows: Iterable[Sequence[str]]) -> int:
    """The place of the first row that is surely a header, else of the likeliest."""
    likeness = {}
    for at, row in enumerate(islice(rows, _SEARCHED_ROWS)):
        if any(map(str.strip, row)):
            likeness[at] = header_likeness(row)
            if likeness[at].is_sure:
                break
    if not likeness:
        raise NotResultsError("the file is empty")
    return max(likeness, key=likeness.__getitem__)


def _is_known(cell: str) -> bool:
    """Titles and questions mention metrics too, so a name with more in it must not be a phrase."""
    if not names.is_familiar(cell) or names.roles_among([cell]) & _ALSO_REMARKS:
        return False
    return bool(names.role_of(cell) or catalogue.canonical(cell) or not _PHRASE.search(cell))
