"""Check 1 as a figure: the questions behind each mean."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ragaskit.checks.denominator import Denominator
from ragaskit.plot import canvas, subject
from ragaskit.plot.canvas import BLUE, GREY, ORANGE, Row
from ragaskit.plot.names import short, shortened
from ragaskit.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PARTS: dict[str, dict[str, Any]] = {
    "scored": {"color": BLUE},
    "missing": {"color": ORANGE},
    "excluded": {"facecolor": "none", "edgecolor": GREY, "hatch": "////", "linewidth": 0.8},
}


def denominators(
    data: object, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
) -> Axes:
    """Bars of the questions scored, missing and excluded. Configurations that agree share a bar.

    >>> import ragaskit as rk
    >>> ax = rk.plot.denominators({"faithfulness": [1, 0.5, None]})
    >>> [int(bar.get_width()) for bar in ax.patches]
    [2, 1]
    """
    evidence, say = subject.read(data, lang)
    names = shortened(evidence.study.configs)
    panels = subject.peers(evidence, metric) if metric else evidence.panels
    every = list(_bars([evidence.counted[panel] for panel in panels], names, say))
    bars = canvas.foremost(every, lambda bar: bar[0].scored / bar[0].questions)
    alike = all(len(bar) == len(names) for bar in every)

    ax = canvas.axes(ax)
    places = np.array(canvas.lay_out(ax, [_row(bar, names, alike, say) for bar in bars]))
    left = np.zeros(len(bars))
    for part, style in _PARTS.items():
        widths = np.array([getattr(bar[0], part) for bar in bars])
        if (some := widths > 0).any():
            ax.barh(
                places[some], widths[some], 0.66, left[some], label=say(f"plot.{part}"), **style
            )
        left += widths
    ax.set_xlim(0, left.max() * 1.005)
    ax.locator_params(axis="x", integer=True, nbins=6, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter("{x:,.0f}")
    title = canvas.titled(say("plot.denominators.title"), len(bars), len(every), say)
    return canvas.finish(ax, title, say("plot.questions"))


def _bars(
    levels: list[Denominator], names: dict[str, str], say: Wording
) -> Iterator[list[Denominator]]:
    """Equal counts share a bar, unless its label would hide which configurations lack scores."""
    groups: dict[tuple[object, ...], list[Denominator]] = {}
    for level in levels:
        key = (level.metric, level.scored, level.missing, level.excluded)
        groups.setdefault(key, []).append(level)
    for bar in groups.values():
        whole = bar[0].scored == bar[0].questions
        if whole or len(bar) == len(names) or _listed(bar, names, say):
            yield bar
        else:
            yield from ([level] for level in bar)


def _listed(bar: list[Denominator], names: dict[str, str], say: Wording) -> str | None:
    """The bar's configurations by name, if there is room for them."""
    label = say.format_field([names[level.config] for level in bar], "items")
    return label if len(bar) == 1 or short(label) == label else None


def _row(bar: list[Denominator], names: dict[str, str], alike: bool, say: Wording) -> Row:
    first = bar[0]
    note = say("plot.denominators.note", scored=first.scored, questions=first.questions)
    if alike:
        return Row(short(first.metric), note)
    key = "all" if len(bar) == len(names) else "others"
    counted = say(f"plot.denominators.{key}", first=names[first.config], n=len(bar) - 1)
    return Row(_listed(bar, names, say) or counted, note, short(first.metric))
