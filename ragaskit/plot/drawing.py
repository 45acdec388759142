"""A Chart on matplotlib's Axes, with fonts for its text in any script."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import offset_copy
from rich.cells import cell_len

from ragaskit.render.blocks import short
from ragaskit.render.chart import GREY, Chart, Mark, Row, Style
from ragaskit.wording import Wording

FONT_SIZE = 9.5  # points

# In inches.
COLUMN_WIDTH = 0.145  # of a heat map
_FIGURE_WIDTH = 8.4
_LETTER, _LINE, _LEGEND_LINE = 0.072, 0.17, 0.2
_LEAST_PLOT_WIDTH = 4.6
_LABELS_WIDTH = 2.3  # that a layout engine may take from the axes, for labels and notes
_FRAME_HEIGHT = 1.25  # of the title, the axis and the legend

# Those that come with Linux, macOS and Windows. Any other font that has the characters will do.
_PREFERRED_FONTS = (
    "Noto Sans CJK SC", "Source Han Sans SC", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei",
    "Noto Sans CJK JP", "WenQuanYi Micro Hei", "SimHei", "Arial Unicode MS",
)  # fmt: skip


def new_axes() -> Axes:
    from matplotlib import pyplot  # it picks a backend, which drawing on given axes does not need

    return pyplot.figure(figsize=(_FIGURE_WIDTH, 4), layout="constrained").add_subplot()


def plot_width(ax: Axes) -> float:
    """Return the inches that the caller's axes will have for marks, once they are labelled."""
    width = ax.bbox.width / ax.figure.dpi
    return width if _needs_labels_inside(ax) else width - _LABELS_WIDTH


def _needs_labels_inside(ax: Axes) -> bool:
    """Whether the axes are narrow, or no layout engine will make room beside them."""
    return ax.bbox.width < 6 * ax.figure.dpi or _figure_of(ax).get_layout_engine() is None


def _figure_of(ax: Axes) -> Figure:
    return ax.figure.figure  # the first may be a subfigure


def draw(chart: Chart, ax: Axes | None, say: Wording) -> Axes:
    """Draw as many rows as fit the axes. With no axes, make a figure that fits the rows."""
    is_new = ax is None
    if ax is None:
        ax, rows = new_axes(), chart.best_rows()
        inside, width = False, max(_LEAST_PLOT_WIDTH, COLUMN_WIDTH * len(chart.columns))
    else:
        inside, width = _needs_labels_inside(ax), plot_width(ax)
        rows = _rows_that_fit(chart, ax)
    if inside:
        places, bottom = _label_inside(ax, rows, _LINE / min(chart.row_inches, 0.3))
    else:
        places, bottom = _label_beside(ax, rows)
    for style, marks in chart.layers(rows).items():
        _draw_marks(ax, style, marks, places)
    ax.set_ylim(bottom + 0.1, -0.6)
    ax.tick_params(axis="y", length=0, pad=6)
    ax.spines["left"].set_visible(False)
    title = chart.title_for(rows, say)
    ticks_height = _draw_axis(ax, chart, rows, width)
    _add_legend(ax, inside, width, ticks_height)
    if is_new:
        labels = max(cell_len(row.label) for row in rows) + max(cell_len(row.note) for row in rows)
        height = (bottom + 0.5) * chart.row_inches + _FRAME_HEIGHT + ticks_height
        _figure_of(ax).set_size_inches(max(width + labels * _LETTER, _FIGURE_WIDTH), height)
    return finish(ax, title, chart.axis)


def _rows_that_fit(chart: Chart, ax: Axes) -> list[Row]:
    rows, room = chart.best_rows(), ax.bbox.height / ax.figure.dpi
    inside = _needs_labels_inside(ax)
    if inside:
        room -= 3.5 * _LEGEND_LINE
    while len(rows) > 1:
        lines = len({row.group for row in rows} - {""})
        if inside:
            lines += sum(len(_text_lines(row, ax)) for row in rows)
        if lines * _LINE + len(rows) * 0.7 * chart.row_inches <= room:
            break
        rows = chart.best_rows(len(rows) - 1)
    return rows


def _label_beside(ax: Axes, rows: list[Row]) -> tuple[list[float], float]:
    """Write labels as ticks, and notes on the right. Return each row's y, and the lowest y."""
    places, labels, group = [], [], ""
    for row in rows:
        if row.group != group:
            group = row.group
            labels.append(group)
        places.append(float(len(labels)))
        labels.append(row.label)
        _write(ax, row.note, 1, places[-1], "left", xytext=(8, 0))
    ax.set_yticks(range(len(labels)), labels)
    for y, label in enumerate(ax.get_yticklabels()):
        label.set_fontweight("normal" if y in places else "bold")
    return places, len(labels) - 0.5


def _label_inside(ax: Axes, rows: list[Row], line: float) -> tuple[list[float], float]:
    """Write each row's texts above it, each `line` high. Return each row's y, and the lowest y."""
    ax.set_yticks([])
    places, top, group = [], -0.5, ""
    for row in rows:
        if row.group != group:
            group = row.group
            _write(ax, group, 0, top + line / 2, "left", fontweight="bold")
            top += line
        for label, note in _text_lines(row, ax):
            _write(ax, label, 0, top + line / 2, "left")
            _write(ax, note, 1, top + line / 2, "right")
            top += line
        places.append(top + 0.5)
        top += 1
    return places, top


def _text_lines(row: Row, ax: Axes) -> list[tuple[str, str]]:
    """Put a row's label and its note on one line, or on two where the axes are too narrow."""
    letters = int(plot_width(ax) / _LETTER)
    if 0.92 * cell_len(row.label + row.note) < letters:
        return [(row.label, row.note)]
    return [(short(row.label, max(letters, 4)), ""), ("", row.note)]


def _write(ax: Axes, text: str, x: float, y: float, align: str, **options: Any) -> None:
    """Write at `y`, and at an `x` that runs from 0 to 1 across the axes, by default."""
    if text:
        options = {"xycoords": ax.get_yaxis_transform(), "xytext": (0, 0), **options}
        ax.annotate(
            text, (x, y), ha=align, va="center", fontsize=FONT_SIZE - 1,
            textcoords="offset points", annotation_clip=False, **options,
        )  # fmt: skip


def _draw_marks(ax: Axes, style: Style, marks: list[tuple[int, Mark]], places: list[float]) -> None:
    xs, ends, ys = np.array([(mark.x, mark.end, places[at] + mark.y) for at, mark in marks]).T
    shades = [(style.colour, mark.opacity) for _, mark in marks]
    colour, size, label = style.colour, style.size, style.label
    match style.shape:
        case "bar" if style.pattern == "hatched":
            ax.barh(ys, ends - xs, size, xs, fill=False, ec=colour, hatch="////", label=label)
        case "bar":
            ax.barh(ys, ends - xs, size, xs, color=shades, linewidth=0, label=label)
        case "cell":  # a thousand bars would be slow
            top, bottom = ys - size / 2, ys + size / 2
            corners = np.array([(xs, top), (ends, top), (ends, bottom), (xs, bottom)])
            cells = list(corners.transpose(2, 0, 1))
            ax.add_collection(PolyCollection(cells, facecolors=shades, linewidths=0, label=label))
        case "line":
            ax.hlines(ys, xs, ends, colour, linestyle=style.pattern, linewidth=size, label=label)
        case "link":
            for at, mark in marks:
                both = places[at], places[at + int(mark.y)]
                ax.plot((mark.x, mark.end), both, color=colour, linewidth=size, zorder=1)
        case "tick":
            ax.vlines(xs, ys - size / 2, ys + size / 2, colour, linewidth=1)
            points = min(30 * size, 10)  # the height of its sample in the legend
            ax.scatter([], [], points**2, colour, marker="|", linewidth=1, label=label)
        case marker:
            face = ax.get_facecolor() if style.pattern == "hollow" else colour
            ax.plot(
                xs, ys, marker, color=colour, markersize=size, markerfacecolor=face,
                markeredgewidth=1.3, zorder=3, clip_on=False, label=label,
            )  # fmt: skip
            for x, y, (_, mark) in zip(xs, ys, marks, strict=True):
                _write(ax, mark.text, x, y, "center", xycoords="data", xytext=(0, 8), color=colour)


def _draw_axis(ax: Axes, chart: Chart, rows: list[Row], width: float) -> float:
    """Label the x axis, and return the extra inches that its labels take if they are turned."""
    low, high = chart.limits_for(rows)
    ax.set_xlim(low, high)
    if not chart.columns:
        bins = min(max(int(width / 0.65), 2), 7)
        ax.locator_params(axis="x", nbins=bins, steps=[1, 2, 5, 10], integer=chart.is_count)
        ax.ticklabel_format(axis="x", useOffset=False)
        if chart.is_count:
            ax.xaxis.set_major_formatter("{x:,.0f}")
        return 0
    longest = max(map(cell_len, chart.columns))
    is_crowded = (longest + 0.5) * _LETTER * len(chart.columns) > width
    ax.set_xticks(range(len(chart.columns)), chart.columns, rotation=90 if is_crowded else 0)
    ax.tick_params(axis="x", length=0, labelsize=FONT_SIZE - 1.5)
    ax.spines["bottom"].set_visible(False)
    return longest * _LETTER if is_crowded else 0


def _add_legend(ax: Axes, inside: bool, width: float, ticks_height: float) -> None:
    """Put the legend under the axis, or inside, in room that is made for it above the rows."""
    _, labels = ax.get_legend_handles_labels()
    widths = sorted((cell_len(label) * _LETTER * 0.9 + 0.35 for label in labels), reverse=True)
    columns = max(len(labels), 1)
    while columns > 1 and sum(widths[:columns]) > (width if inside else width + 2):
        columns -= 1
    place: dict[str, Any]
    if inside:
        place = {"loc": "upper left", "borderaxespad": 0, "borderpad": 0.1}
        inches = math.ceil(len(labels) / columns) * _LEGEND_LINE + 0.06
        rest = max(ax.bbox.height / ax.figure.dpi - inches, _LINE)
        bottom, top = ax.get_ylim()
        ax.set_ylim(bottom, top - (bottom - top) * inches / rest)
    else:
        under = offset_copy(ax.transAxes, _figure_of(ax), y=-0.45 - ticks_height)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under}
    ax.legend(
        ncols=columns, frameon=False, fontsize=FONT_SIZE - 1,
        handlelength=1.4, handletextpad=0.5, columnspacing=1.2, **place,
    )  # fmt: skip


def _wrap(text: str, inches: float) -> str:
    letter = _LETTER * cell_len(text) / len(text)
    return textwrap.fill(text, max(int(inches / letter), 10))


def finish(ax: Axes, title: str, xlabel: str) -> Axes:
    """Add the title, tidy the frame, and see that every character can be shown."""
    if _needs_labels_inside(ax):
        width = plot_width(ax)
        title, xlabel = _wrap(title, width / 1.2), _wrap(xlabel, width)
    ax.set_title(title, loc="left", y=1, fontsize=FONT_SIZE + 1, fontweight="bold")
    ax.set_xlabel(xlabel, fontsize=FONT_SIZE)
    ax.tick_params(color=GREY)
    ax.tick_params(axis="both" if ax.spines["bottom"].get_visible() else "y", labelsize=FONT_SIZE)
    ax.grid(visible=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["bottom", "left"]].set_color(GREY)
    if not _choose_fonts(ax):
        _show_as_svg_in_notebooks(_figure_of(ax))
    return ax


def _choose_fonts(ax: Axes) -> bool:
    """Turn off maths and add fonts as needed. Return False if no font has some character."""
    texts = [text for text in ax.findobj(Text) if text.get_text()]
    lacking = set(map(ord, "".join(text.get_text() for text in texts))) - {ord("\n")}
    lacking -= _characters(font_manager.findfont(texts[0].get_fontproperties()))
    files = {font.name: font.fname for font in font_manager.fontManager.ttflist}
    added = []
    for family in (*_PREFERRED_FONTS, *sorted(files)):
        # Last Resort has every character, as a box. Emoji fonts are bitmaps, and cannot be scaled.
        is_usable = family in files and "Resort" not in family and "Emoji" not in family
        if lacking and is_usable and lacking & _characters(files[family]):
            added.append(family)
            lacking -= _characters(files[family])
    for text in texts:
        text.set(parse_math=False, usetex=False, fontfamily=[*text.get_fontfamily(), *added])
    return not lacking


@cache
def _characters(font_path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(font_path).get_charmap())
    except OSError:  # matplotlib's list outlives a font that was uninstalled
        return frozenset()


def _show_as_svg_in_notebooks(figure: Figure) -> None:
    """Leave the figure's text to the browser, which may have fonts that the kernel lacks."""

    def show() -> None:
        from IPython.display import display

        svg = io.StringIO()
        with matplotlib.rc_context({"svg.fonttype": "none"}), _ignoring_missing_glyphs():
            figure.savefig(svg, format="svg")
        display({"image/svg+xml": svg.getvalue(), "text/plain": repr(figure)}, raw=True)  # type: ignore[no-untyped-call]

    vars(figure)["_ipython_display_"] = show
    # After each cell pyplot redraws its figures unseen, and would warn of every character.
    vars(figure.canvas)["draw_idle"] = _ignoring_missing_glyphs()(figure.canvas.draw_idle)


@contextmanager
def _ignoring_missing_glyphs() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
