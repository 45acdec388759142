"""A chart as data: labelled rows of marks over one horizontal axis.

`templates/chart.html` draws it on a page, and `plot/drawing.py` with matplotlib.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from ragaskit.wording import Wording

# These differ for any colour vision, on white and on black. Shape always says the same as colour.
BLUE, ORANGE, GREY, GREEN, PINK = "#2f86c9", "#e06c00", "#8c8c8c", "#009e73", "#cc79a7"

# From a mark's `x` to its `end`: a "bar", a "cell" of a heat map, a horizontal "line", and a
# "link" down to another row. At `x`: a vertical "tick", or one of these markers of matplotlib's.
Shape = Literal["bar", "cell", "line", "link", "tick", "o", "D", "v", "<", ">", "x", "_"]
Pattern = Literal["solid", "dashed", "dotted", "hollow", "hatched"]


@dataclass(frozen=True, eq=False)
class Style:
    """How one kind of mark looks. It has an entry in the legend if it has a label."""

    shape: Shape
    size: float  # a share of the row's height for a bar, cell or tick; otherwise in points
    colour: str = BLUE
    label: str = ""
    pattern: Pattern = "solid"


@dataclass(frozen=True)
class Mark:
    style: Style
    x: float
    end: float = math.nan
    y: float = 0  # in rows, down from the middle of its own
    opacity: float = 1
    text: str = ""  # written above it


@dataclass
class Row:
    label: str
    note: str = ""  # written on the right
    group: str = ""  # a heading over consecutive rows
    rank: Any = 0  # where not all rows fit, those of the lowest rank stay
    marks: list[Mark] = field(default_factory=list)

    def add(self, style: Style, x: float, end: float = math.nan, **options: Any) -> None:
        self.marks.append(Mark(style, x, end, **options))


@dataclass
class Chart:
    title: str
    axis: str  # the horizontal axis's label
    row_inches: float = 0.25
    most_rows: int = 36
    limits: tuple[float, float] | None = None  # by default, a little past the marks
    is_count: bool = False  # whether the axis has whole numbers only
    columns: list[str] = field(default_factory=list)  # names at 0, 1, 2… in place of numbers
    total: int = 0  # of rows, if some were never added
    cut_title: str = "plot.cut"  # the wording that says how many rows are shown
    rows: list[Row] = field(default_factory=list)
    styles: list[Style] = field(default_factory=list)

    def style(
        self,
        shape: Shape,
        size: float,
        colour: str = BLUE,
        label: str = "",
        pattern: Pattern = "solid",
    ) -> Style:
        """Add a kind of mark. It is drawn over the earlier ones, and follows them in the legend."""
        self.styles.append(Style(shape, size, colour, label, pattern))
        return self.styles[-1]

    def row(self, label: str, note: str = "", group: str = "", rank: Any = 0) -> Row:
        """Add a row under the others."""
        self.rows.append(Row(label, note, group, rank))
        return self.rows[-1]

    def best_rows(self, most: int | None = None) -> list[Row]:
        """Return the rows of the lowest rank, in the order in which they were added."""
        ranked = sorted(range(len(self.rows)), key=lambda at: self.rows[at].rank)
        return [self.rows[at] for at in sorted(ranked[: most or self.most_rows])]

    def title_for(self, shown: list[Row], say: Wording) -> str:
        """Return the title, which counts the rows when some are left out."""
        total = self.total or len(self.rows)
        if len(shown) == total:
            return self.title
        return say(self.cut_title, title=self.title, shown=len(shown), total=total)

    def layers(self, shown: list[Row]) -> dict[Style, list[tuple[int, Mark]]]:
        """Group the marks by style, each with its row's index. Unused styles are left out."""
        layers: dict[Style, list[tuple[int, Mark]]] = {style: [] for style in self.styles}
        for at, row in enumerate(shown):
            for mark in row.marks:
                layers[mark.style].append((at, mark))
        return {style: marks for style, marks in layers.items() if marks}

    def limits_for(self, shown: list[Row]) -> tuple[float, float]:
        """Return the two ends of the axis."""
        if self.limits:
            return self.limits
        values: list[float] = []
        for row in shown:
            for mark in row.marks:
                values += filter(math.isfinite, (mark.x, mark.end))
        margin = 0.06 * (max(values) - min(values)) or 0.05
        return min(values) - margin, max(values) + margin

    def ticks(self, low: float, high: float, most: int = 7) -> dict[float, str]:
        """Return the axis's labels by their place: the columns' names, or round numbers."""
        if self.columns:
            return dict(enumerate(self.columns))
        least = max((high - low) / most, 1 if self.is_count else 0)
        power = 10 ** math.floor(math.log10(least))
        gap = next(step * power for step in (1, 2, 5, 10) if step * power >= least)
        decimals = max(-math.floor(math.log10(gap)), 0)
        return {value: f"{value:z,.{decimals}f}" for value in multiples(gap, low, high)}


def multiples(gap: float, low: float, high: float, origin: float = 0) -> list[float]:
    """Return the values from `low` to `high` that are a whole number of gaps from `origin`."""
    first = math.ceil((low - origin) / gap - 1e-9)
    last = math.floor((high - origin) / gap + 1e-9)
    return [origin + gap * count for count in range(first, last + 1)]
