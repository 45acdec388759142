"""Where a table's header is, below any title, date or remarks."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from ragaskit import catalogue, limits
from ragaskit.readers import names
from ragaskit.readers.sheet import NotResultsError

_SEARCHED_ROWS = 50
_FIGURE = re.compile(r"[\d.,]+%?")
_PHRASE = re.compile(r"\w \w|[,;|\t\"'一-鿿]")
# These also stand above a table, as in "Judge: gpt-4o", so they prove nothing.
_ALSO_REMARKS = {catalogue.JUDGE, catalogue.RAGAS_VERSION, catalogue.CATEGORY}


class Strength(NamedTuple):
    """How much a row looks like a header. The greater wins."""

    known_names: int
    has_several_cells: bool
    has_no_figures: bool

    @property
    def is_sure(self) -> bool:
        return self.known_names > 1


def strength(row: Sequence[str]) -> Strength:
    cells = [text for cell in row[: limits.COLUMNS] if (text := cell.strip())]
    known, figures = sum(map(_is_known, cells)), sum(bool(_FIGURE.fullmatch(c)) for c in cells)
    # `faithfulness, 0.8` is a row of data.
    return Strength(known if known > figures else 0, len(cells) > 1, not figures)


def find_header(rows: Iterable[Sequence[str]]) -> int:
    """The place of the first row that is surely a header, else of the likeliest."""
    strengths = {}
    for at, row in enumerate(islice(rows, _SEARCHED_ROWS)):
        if any(map(str.strip, row)):
            strengths[at] = strength(row)
            if strengths[at].is_sure:
                break
    if not strengths:
        raise NotResultsError("the file is empty")
    return max(strengths, key=strengths.__getitem__)


def _is_known(cell: str) -> bool:
    """Titles and questions mention metrics too, so a name with more in it must not be a phrase."""
    if not names.is_familiar(cell) or names.roles_among([cell]) & _ALSO_REMARKS:
        return False
    return bool(names.role_of(cell) or names.exact_metric(cell) or not _PHRASE.search(cell))
