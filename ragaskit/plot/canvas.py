"""What the figures share: colours, labelled rows that fit any axes, and the frame around them.

The figures of a report use matplotlib alone: importing seaborn would add half to its time,
and seaborn's plots estimate from rows, where these draw intervals that the audit has worked out.
"""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len

from ragaskit.plot import svg
from ragaskit.render.blocks import safe
from ragaskit.stats import Floats
from ragaskit.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

# Told apart with any colour vision, on white and on black. Shape always says the same as colour.
BLUE, ORANGE, GREY = "#2f86c9", "#e06c00", "#8c8c8c"
MOST_ROWS = 36
LONGEST = 30  # letters in a name
SIZE = 9.5  # points

# In inches.
LETTER, LINE = 0.072, 0.17
_FRAME, _LEGEND_LINE = 1.25, 0.2
_WIDE, _PHONE, _NARROW = 8.4, 3.7, 6.0


@dataclass(frozen=True)
class Row:
    label: str
    note: str = ""  # written to the right of the plot
    group: str = ""  # a heading over consecutive rows


class Canvas:
    """Axes with labelled rows. A figure made here grows to fit; given axes show what fits them.

    Labels stand beside the plot. Where there is no room for that, or the figure has no layout
    engine to make room, the canvas is `compact`: labels stand above their rows, inside the axes.
    """

    def __init__(self, ax: Axes | None) -> None:
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.figure(layout="constrained").add_subplot(label=svg.OURS)
        self.ax, self.figure = ax, svg.figure_of(ax)
        self.ours = ax.get_label() in (svg.OURS, svg.PHONE)
        self._inches_high = 0.0  # of the rows, once they are laid out
        if self.ours:
            self.compact = ax.get_label() == svg.PHONE
            self.width = _PHONE - 0.2 if self.compact else _WIDE
            self.height = math.inf
        else:
            self.width = ax.bbox.width / self.figure.dpi
            self.height = ax.bbox.height / self.figure.dpi
            self.compact = self.width < _NARROW or self.figure.get_layout_engine() is None

    def choose(
        self, rows: Sequence[Row], ranks: Sequence[Any], most: int = MOST_ROWS, inches: float = LINE
    ) -> list[int]:
        """Return the indexes of as many rows as stay legible: those of lowest rank, in order."""
        chosen = sorted(range(len(rows)), key=ranks.__getitem__)[:most]
        room = self.height - (3.5 * _LEGEND_LINE if self.compact else 0)
        while len(chosen) > 1:
            lines = self._lines([rows[at] for at in sorted(chosen)])
            if sum(map(len, lines)) * LINE + len(chosen) * inches <= room:
                break
            chosen.pop()
        return sorted(chosen)

    def lay_out(self, rows: Sequence[Row], inches: float = 0.25, width: float = 4.6) -> Floats:
        """Label the rows from the top down, and return the place of each on the y axis.

        A row is 1 high on the axis and `inches` on paper. The plot is at least `width` inches wide.
        """
        line = LINE / inches if self.compact else 1.0
        top = -0.5
        places, ticks = [], []
        for row, lines in zip(rows, self._lines(rows), strict=True):
            for above in lines:
                ticks.append((top + line / 2, above))
                top += line
            places.append(top + 0.5)
            if not self.compact:
                ticks.append((top + 0.5, Row(row.label, row.note)))
            top += 1
        self.ax.set_ylim(top + 0.1, -0.6)
        self.ax.tick_params(axis="y", length=0, pad=6)
        self.ax.spines["left"].set_visible(False)
        self._inches_high = (top + 0.5) * inches
        if self.compact:
            self._label_inside(ticks)
        else:
            margins = self._label_beside(ticks)
            # A layout engine takes the margins from the whole figure, which is wider than the axes.
            whole = max(width + margins, _WIDE) if self.ours else self.width * 1.2
            self.width, width = whole - margins, whole
        self.resize(width, self._inches_high)
        return np.array(places)

    def _lines(self, rows: Sequence[Row]) -> list[list[Row]]:
        """Return the lines of text that stand above each row."""
        found, group = [], ""
        for row in rows:
            lines = [Row("", group=row.group)] if row.group != group else []
            group = row.group
            if self.compact and cell_len(row.label + row.note) * LETTER * 0.92 < self.width:
                lines.append(Row(row.label, row.note))
            elif self.compact:
                lines += [Row(short(row.label, int(self.width / LETTER))), Row("", row.note)]
            found.append(lines)
        return found

    def _label_beside(self, ticks: list[tuple[float, Row]]) -> float:
        """Write labels as ticks and notes to the right, and return the inches that they take."""
        labels = [row.group or row.label for _, row in ticks]
        self.ax.set_yticks([place for place, _ in ticks], labels)
        across = self.ax.get_yaxis_transform()
        for (place, row), label in zip(ticks, self.ax.get_yticklabels(), strict=True):
            label.set_fontweight("bold" if row.group else "normal")
            self.write(row.note, 1, place, (8, 0), xycoords=across, ha="left")
        return LETTER * (max(map(cell_len, labels)) + max(cell_len(row.note) for _, row in ticks))

    def _label_inside(self, ticks: list[tuple[float, Row]]) -> None:
        self.ax.set_yticks([])
        across = self.ax.get_yaxis_transform()
        for place, row in ticks:
            self.write(row.group, 0, place, xycoords=across, ha="left", fontweight="bold")
            self.write(row.label, 0, place, xycoords=across, ha="left")
            self.write(row.note, 1, place, xycoords=across, ha="right")

    def resize(self, width: float, height: float) -> None:
        """Fit the figure to its content, unless the caller made it."""
        if self.ours:
            width = _PHONE if self.compact else max(width, _WIDE)
            self.figure.set_size_inches(width, height + _FRAME)

    def write(
        self, text: str, x: float, y: float, offset: tuple[float, float] = (0, 0), **style: Any
    ) -> None:
        """Write text at an offset, in points, from a place in the plot."""
        if text:
            style = {"ha": "center", "va": "center", "fontsize": SIZE - 1, **style}
            self.ax.annotate(
                text, (x, y), offset, textcoords="offset points", annotation_clip=False, **style
            )

    def dots(self, xs: ArrayLike, ys: ArrayLike, label: str, **style: Any) -> None:
        """Draw markers, which have a line in the legend unless there are none."""
        if np.size(xs):
            style = {"marker": "o", "color": BLUE, "markersize": 6.5, "zorder": 3, **style}
            self.ax.plot(xs, ys, linestyle="none", label=label, clip_on=False, **style)

    def round_ticks(self, **options: Any) -> None:
        """Put the x axis's ticks on round numbers, as many as there is room for."""
        bins = min(max(int(self.width / 0.7), 2), 7)
        self.ax.locator_params(axis="x", nbins=bins, steps=[1, 2, 5, 10], **options)

    def finish(self, title: str, xlabel: str, below: float = 0) -> Axes:
        """Add the title and the legend, which tall tick labels push `below` by so many points."""
        ax = self.ax
        if self.compact:
            title, xlabel = _wrapped(title, self.width / 1.2), _wrapped(xlabel, self.width)
        ax.set_title(title, loc="left", y=1, fontsize=SIZE + 1, fontweight="bold")
        ax.set_xlabel(xlabel, fontsize=SIZE)
        ax.tick_params(labelsize=SIZE, color=GREY)
        ax.grid(visible=False)
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["bottom", "left"]].set_color(GREY)
        self._add_legend(below)
        if self.ours:
            extra = below / 72 + LINE * (title + xlabel).count("\n")
            self.figure.set_figheight(self.figure.get_figheight() + extra)
        if not svg.choose_fonts(ax):
            svg.show_in_notebooks(self.figure)
        return ax

    def _add_legend(self, below: float) -> None:
        from matplotlib.transforms import offset_copy

        ax = self.ax
        handles, labels = ax.get_legend_handles_labels()
        keys = dict(zip(labels, handles, strict=True))
        if not keys:
            return
        widths = sorted((cell_len(label) * LETTER * 0.9 + 0.35 for label in keys), reverse=True)
        room = self.width if self.compact else self.width + 2
        columns = len(keys)
        while columns > 1 and sum(widths[:columns]) > room:
            columns -= 1
        place: dict[str, Any]
        if not self.compact:
            under = offset_copy(ax.transAxes, self.figure, y=-32 - below, units="points")
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under}
        elif self._inches_high:
            place = {"loc": "upper left", "borderaxespad": 0, "borderpad": 0.1}
            inches = math.ceil(len(keys) / columns) * _LEGEND_LINE + 0.06
            rest = self._inches_high if self.ours else max(self.height - inches, LINE)
            bottom, top = ax.get_ylim()
            ax.set_ylim(bottom, top - (bottom - top) * inches / rest)
            self.resize(self.width, self._inches_high + inches - 2 * _LEGEND_LINE)
        else:
            place = {"loc": "best"}
        ax.legend(
            keys.values(), keys, ncols=columns, frameon=False, fontsize=SIZE - 1,
            handlelength=1.4, handletextpad=0.5, columnspacing=1.2, **place,
        )  # fmt: skip


def titled(title: str, shown: int, total: int, say: Wording) -> str:
    """Add to a title how many rows are shown, when some are not."""
    return say("plot.cut", title=title, shown=shown, total=total) if shown < total else title


def _wrapped(text: str, inches: float) -> str:
    if not text:
        return text
    letter = LETTER * cell_len(text) / len(text)
    return textwrap.fill(text, max(int(inches / letter), 10))


def short(name: str, longest: int = LONGEST) -> str:
    """A name on one line. A long one loses its middle, since names tend to differ at an end."""
    line = " ".join(safe(name).split())
    if cell_len(line) <= longest:
        return line
    keep = max(longest // 2, 1)
    while keep > 1 and cell_len(line[:keep] + line[-keep:]) >= longest:
        keep -= 1
    return f"{line[:keep]}…{line[-keep:]}"


def shortened(names: Sequence[str], longest: int = LONGEST) -> dict[str, str]:
    """A different label for each name. Long names first lose the words that all of them share.

    >>> list(shortened(["bge-large_512_top5", "bge-large_256_top5"], 12).values())
    ['…large_512…', '…large_256…']
    """
    labels = list(names)
    if len(names) > 1 and max(map(cell_len, names)) > longest:
        words = [re.findall(r"[^\W_]+|.", name, re.DOTALL) for name in names]
        spare = min(map(len, words)) - 1
        head = min(_shared(words), spare)
        tail = min(_shared([own[::-1] for own in words]), spare - head)
        head = max(head - 2, 0)  # the word before a number tends to say what it is
        before, after = "…" if head else "", "…" if tail else ""
        labels = [before + "".join(own[head : len(own) - tail]) + after for own in words]
    labels = [short(label, longest) for label in labels]
    return {
        name: label if labels.count(label) == 1 else f"{label} ({number})"
        for number, (name, label) in enumerate(zip(names, labels, strict=True), 1)
    }


def _shared(words: list[list[str]]) -> int:
    """Count the first words that all the lists have in common."""
    for count, column in enumerate(zip(*words, strict=False)):
        if len(set(column)) > 1:
            return count
    return min(map(len, words))
