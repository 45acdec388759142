"""Check 1 as a figure: the questions behind each mean."""

from __future__ import annotations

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
    alike: dict[tuple[object, ...], list[Denominator]] = {}
    for panel in subject.peers(evidence, metric) if metric else evidence.panels:
        level = evidence.counted[panel]
        key = (level.metric, level.scored, level.missing, level.excluded)
        alike.setdefault(key, []).append(level)
    bars = canvas.foremost(list(alike.values()), lambda bar: bar[0].scored / bar[0].questions)

    ax = canvas.axes(ax)
    names = shortened(evidence.study.configs)
    places = np.array(canvas.lay_out(ax, [_row(bar, names, say) for bar in bars]))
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
    title = canvas.titled(say("plot.denominators.title"), len(bars), len(alike), say)
    return canvas.finish(ax, title, say("plot.questions"))


def _row(bar: list[Denominator], names: dict[str, str], say: Wording) -> Row:
    first = bar[0]
    note = say("plot.denominators.note", scored=first.scored, questions=first.questions)
    if len(names) == 1:
        return Row(short(first.metric), note)
    label = say.format_field([names[level.config] for level in bar], "items")
    if len(bar) > 1 and short(label) != label:
        key = "all" if len(bar) == len(names) else "others"
        label = say(f"plot.denominators.{key}", first=names[first.config], n=len(bar) - 1)
    return Row(label, note, short(first.metric))
