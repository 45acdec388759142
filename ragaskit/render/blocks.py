"""The parts of a page. All their text is plain: each renderer escapes it for its own medium."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from rich.cells import cell_len, set_cell_size

from ragaskit.privacy import redact
from ragaskit.render.chart import Chart
from ragaskit.text import printable

Tone = Literal["error", "warning", "note", "good"]

MARKS: dict[Tone, str] = {"error": "✗", "warning": "!", "note": "•", "good": "✓"}

_FIGURES = re.compile(r"[-+–±−\d.,%×/ \[\]<>=≤]*")


def safe(text: str) -> str:
    """Remove keys, home folders and control codes. Every text that is shown or saved passes here.

    Renderers call it before they escape or wrap a text, which would disguise a key.
    """
    return printable(redact(text))


def short(name: str, longest: int = 30) -> str:
    """Fit a name on one line. A long one loses its middle, since names tend to differ at an end."""
    line = " ".join(safe(name).split())
    if cell_len(line) <= longest:
        return line
    start = set_cell_size(line, longest // 2 - 1).rstrip()
    end = set_cell_size(line[::-1], longest // 2).rstrip()[::-1]
    return f"{start}…{end}"


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[2, 3] = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    muted: bool = False


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Point:
    tone: Tone
    text: str
    label: str = ""


@dataclass(frozen=True)
class Points:
    """A short list in which each line is marked good or bad."""

    points: Sequence[Point]


@dataclass(frozen=True)
class Card:
    """One matter: a title, then bulleted lines, then labelled fields."""

    tone: Tone
    title: str
    lines: Sequence[str] = ()
    fields: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    ids: bool = False  # the first column holds questions' ids, which link to them
    anchors: bool = False  # where scripts do not run, links to questions lead to these rows

    @cached_property
    def numeric(self) -> list[bool]:
        """Which columns hold only figures, and so line up on the right."""
        columns = range(len(self.header))
        return [all(_FIGURES.fullmatch(row[at]) for row in self.rows) for at in columns]


@dataclass(frozen=True)
class Figure:
    """A chart. It is shown only in saved HTML, and built only then."""

    build: Callable[[], Chart]
    caption: str


@dataclass(frozen=True)
class Fold:
    """Detail: closed in HTML, written out in Markdown, left out of the terminal. Built lazily."""

    title: str
    build: Callable[[], Iterable["Block"]]


@dataclass(frozen=True)
class Browser:
    """The question browser: `data` for its script, and `fallback` for everywhere else.

    Both are built when drawn, to hold the questions that the page has named by then.
    """

    title: str
    data: Callable[[], dict[str, Any]]
    fallback: Callable[[], Iterable["Block"]]
    folded: bool = False


Block = Browser | Heading | Paragraph | Code | Points | Card | Table | Figure | Fold


@dataclass(frozen=True)
class Page:
    title: str
    blocks: Sequence[Block]
