"""The figure of the judge beside people's labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ragaskit.errors import InputError
from ragaskit.plot import subject
from ragaskit.plot.canvas import BLUE, ORANGE, Canvas, Row, short, shortened, titled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ragaskit.plot.subject import Data


def agreement(
    data: Data, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
) -> Axes:
    """Draw the judge's mean beside the mean that people would give, each with its interval.

    Parameters
    ----------
    data : Report, Study, or anything that `load` takes
        A report that was given `human=`, or scores with `human_METRIC` columns.
    metric : str, optional
        By default, the first that has labels.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure of a size that fits.
    lang : {"en", "zh"}, optional
        The language. By default, that of `data`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import ragaskit as rk
    >>> ax = rk.plot.agreement({"faithfulness": [1] * 20, "human_faithfulness": [1, 0] * 10})
    >>> [line.get_xdata().tolist() for line in ax.lines]
    [[1.0], [0.5]]
    """
    evidence, say = subject.read(data, lang)
    levels, panels = evidence.judge_check.levels, evidence.judge_check.corrected
    metric = metric or next((panel.metric.name for panel in panels), None)
    panels = [panel for panel in panels if panel.metric.name == metric]
    if not panels:
        raise InputError("this figure needs people's labels on a random sample; see label_sheet")
    names = shortened([panel.config for panel in panels])
    rows = [Row(names[p.config], say("agreement.figure.note", **vars(levels[p]))) for p in panels]

    canvas = Canvas(ax)
    kept = canvas.choose(rows, [not levels[panel].bias for panel in panels], inches=0.45)
    places = np.array(canvas.lay_out([rows[at] for at in kept], inches=0.45))
    shown = [panels[at] for at in kept]
    judge = [(p.level.mean, p.level.low, p.level.high) for p in shown]
    people = [(levels[p].corrected, levels[p].low, levels[p].high) for p in shown]
    for who, figures, shift, colour, marker in (
        ("judge", judge, -0.17, BLUE, "o"),
        ("people", people, 0.17, ORANGE, "D"),
    ):
        means, lows, highs = np.array(figures).T
        canvas.ax.hlines(places + shift, lows, highs, colour, linewidth=1.5)
        canvas.dots(
            means, places + shift, say(f"agreement.figure.{who}"), color=colour, marker=marker
        )
    scale = shown[0].metric
    canvas.ax.set_xlim(scale.low - 0.02 * scale.span, scale.high + 0.02 * scale.span)
    canvas.round_ticks()
    title = say("agreement.figure.title", metric=short(scale.name))
    return canvas.finish(titled(title, len(kept), len(rows), say), say("agreement.figure.axis"))
