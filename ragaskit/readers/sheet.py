"""A table on its way to becoming runs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from ragaskit import limits
from ragaskit.errors import InputError

Route = tuple[str, ...]

_UNNAMED = "Unnamed: "  # as pandas writes it, so that its files and ours agree


class NotResultsError(InputError):
    """A readable file that holds something other than one row per question."""


@dataclass(frozen=True)
class Figure:
    """A number that was stored beside the rows, and may be their mean."""

    route: Route  # the keys or labels that lead to it, such as ("summary", "dense", "recall")
    text: str
    where: str


@dataclass(frozen=True)
class Sheet:
    table: pd.DataFrame
    name: str | None = None  # a worksheet's name or a JSON key, when the file has several tables
    figures: tuple[Figure, ...] = ()


def unique_names(header: Iterable[object]) -> list[str]:
    """Column names with no blanks or repeats. A repeated name keeps its spelling, plus spaces."""
    names = []
    seen: Counter[str] = Counter()
    for at, cell in enumerate(header):
        limits.require_within("the number of columns", at + 1, limits.COLUMNS)
        levels = cell if isinstance(cell, tuple) else (cell,)
        name = ".".join(filter(None, (str(level).strip() for level in levels))) or f"{_UNNAMED}{at}"
        names.append(name + " " * seen[name])
        seen[name] += 1
    return names


def is_unnamed(name: str) -> bool:
    return name.startswith(_UNNAMED)
