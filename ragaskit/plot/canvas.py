"""What the figures share: colours, labelled rows, and the frame around them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeVar

from rich.cells import cell_len

from ragaskit.plot import lettering, svg
from ragaskit.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Told apart with any colour vision, on white and on black. Shape always says the same as colour.
BLUE, ORANGE, GREY = "#2f86c9", "#e06c00", "#8c8c8c"
MOST_ROWS = 36
SIZE = 9.5

_LETTER_INCHES, _FRAME_INCHES, _NARROWEST = 0.072, 1.25, 8.4

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    label: str
    note: str = ""  # written to the right of the plot
    group: str = ""  # a heading over consecutive rows


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot(label=svg.OURS)


def foremost(items: Sequence[T], rank: Callable[[T], Any], most: int = MOST_ROWS) -> list[T]:
    """As many items as stay legible, chosen by lowest rank and left in their order."""
    chosen = sorted(range(len(items)), key=lambda at: rank(items[at]))[:most]
    return [items[at] for at in sorted(chosen)]


def titled(title: str, shown: int, total: int, say: Wording) -> str:
    return say("plot.cut", title=title, shown=shown, total=total) if shown < total else title


def lay_out(ax: Axes, rows: Sequence[Row], inches: float = 0.25, width: float = 4.6) -> list[int]:
    """Label the rows from the top down, and return the place of each on the y axis.

    Each row is `inches` high, and the plot between labels and notes at least `width` inches wide.
    """
    labels: list[str] = []
    places = []
    for group, members in groupby(rows, lambda row: row.group):
        labels += [group] if group else []
        for row in members:
            places.append(len(labels))
            labels.append(row.label)
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, pad=6)
    ax.spines["left"].set_visible(False)
    for place, label in enumerate(ax.get_yticklabels()):
        label.set_fontweight("normal" if place in places else "bold")
    for place, row in zip(places, rows, strict=True):
        write(ax, row.note, 1, place, (8, 0), xycoords=ax.get_yaxis_transform(), ha="left")
    letters = max(map(cell_len, labels)) + max(cell_len(row.note) for row in rows)
    resize(ax, width + letters * _LETTER_INCHES, len(labels) * inches)
    return places


def resize(ax: Axes, width: float, height: float) -> None:
    """Fit the figure to its content, unless the caller made it."""
    if ax.get_label() == svg.OURS:
        svg.figure_of(ax).set_size_inches(max(width, _NARROWEST), height + _FRAME_INCHES)


def write(
    ax: Axes, text: str, x: float, y: float, offset: tuple[float, float], **style: Any
) -> None:
    """Text at an offset, in points, from a place in the plot."""
    style = {"ha": "center", "va": "center", "fontsize": SIZE - 1, **style}
    ax.annotate(text, (x, y), offset, textcoords="offset points", annotation_clip=False, **style)


def dots(ax: Axes, xs: Any, ys: Any, label: str, **style: Any) -> None:
    if len(xs):
        style = {"marker": "o", "color": BLUE, "markersize": 6.5, "zorder": 3, **style}
        ax.plot(xs, ys, linestyle="none", label=label, clip_on=False, **style)


def finish(ax: Axes, title: str, xlabel: str, legend_columns: int = 4, below: float = 0) -> Axes:
    """Add the title and the legend, which tall tick labels push `below` by so many points."""
    from matplotlib.transforms import offset_copy

    figure = svg.figure_of(ax)
    if ax.get_label() == svg.OURS:
        figure.set_figheight(figure.get_figheight() + below / 72)
    ax.set_title(title, loc="left", y=1, fontsize=SIZE + 1, fontweight="bold")
    ax.set_xlabel(xlabel, fontsize=SIZE)
    ax.tick_params(labelsize=SIZE, color=GREY)
    ax.grid(visible=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["bottom", "left"]].set_color(GREY)
    handles, labels = ax.get_legend_handles_labels()
    keys = dict(zip(labels, handles, strict=True))
    ax.legend(
        keys.values(), keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=legend_columns,
        bbox_transform=offset_copy(ax.transAxes, figure, y=-32 - below, units="points"),
        frameon=False, fontsize=SIZE - 1, handlelength=1.4, handletextpad=0.5, columnspacing=1.4,
    )  # fmt: skip
    if not lettering.letter(ax):
        svg.show_in_notebooks(figure)
    return ax
