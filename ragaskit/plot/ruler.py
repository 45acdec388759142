"""Check 2 as a figure: the values that a mean can take."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ragaskit.checks.step_size import Step
from ragaskit.plot import canvas, subject
from ragaskit.plot.canvas import GREY, ORANGE, Row
from ragaskit.plot.names import short, shortened
from ragaskit.stats import Floats
from ragaskit.study.panel import Panel
from ragaskit.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TICKS = 120
_MOST_RULERS = 16
_LABEL_SHARE = 0.09  # of the axis, that one printed number takes up


def steps(
    data: object, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
) -> Axes:
    """A ruler of the means that are attainable, with the measured and the published ones on it.

    >>> import ragaskit as rk
    >>> report = rk.audit({"context_recall": [1] * 7 + [0] * 13}, "context_recall: 0.400")
    >>> {line.get_label(): float(line.get_xdata()[0]) for line in rk.plot.steps(report).lines}
    {'Measured': 0.35, 'Published': 0.4}
    """
    evidence, say = subject.read(data, lang)
    every = subject.scored_peers(evidence, metric)
    published = {panel: subject.published_levels(evidence, panel) for panel in every}
    panels = canvas.foremost(every, lambda panel: not published[panel], _MOST_RULERS)
    marks = [(at, x) for at, panel in enumerate(panels) for x in panel.replay_means]
    claims = [(at, number) for at, panel in enumerate(panels) for number in published[panel]]
    low, high = _window(panels, [x for _, x in marks] + [float(n.value) for _, n in claims])

    ax = canvas.axes(ax)
    names = shortened(evidence.study.configs)
    rows = [Row(names[panel.config], _note(evidence.stepped[panel], say)) for panel in panels]
    canvas.lay_out(ax, rows, inches=0.5 if claims else 0.36)
    _rule(ax, panels, [evidence.stepped[panel] for panel in panels], low, high, say)
    canvas.dots(ax, [x for _, x in marks], [at for at, _ in marks], say("plot.measured"))
    canvas.dots(
        ax, [float(n.value) for _, n in claims], [at - 0.22 for at, _ in claims],
        say("plot.published"), marker="v", color=ORANGE,
    )  # fmt: skip
    free = (-1, 0.0)  # the row and the value from which there is room for a label
    for at, number in claims:
        if (at, value := float(number.value)) >= free:
            canvas.write(ax, number.text, value, at - 0.22, (0, 9), color=ORANGE)
            free = (at, value + _LABEL_SHARE * (high - low))
    margin = (high - low) / 100
    ax.set_xlim(low - margin, high + margin)
    ax.ticklabel_format(axis="x", useOffset=False)
    title = say("plot.steps.title", metric=short(panels[0].metric.name))
    return canvas.finish(ax, canvas.titled(title, len(panels), len(every), say), say("plot.mean"))


def _window(panels: list[Panel], values: list[float]) -> tuple[float, float]:
    """The part of the scale that holds the values and a few questions on either side."""
    metric, lowest, highest = panels[0].metric, min(values), max(values)
    room = max(4 * metric.span / min(panel.count for panel in panels), (highest - lowest) / 8)
    return min(lowest, max(lowest - room, metric.low)), min(highest + room, metric.high)


def _note(step: Step, say: Wording) -> str:
    if not step.grades:
        return say("plot.steps.continuous")
    size = np.format_float_positional(step.step, 2, fractional=False, trim="-")
    return say("plot.steps.step", size=size)


def _rule(
    ax: Axes, panels: list[Panel], measured: list[Step], low: float, high: float, say: Wording
) -> None:
    """Long ticks a question apart, or a round number of them; short ones for steps that fit."""
    origin = panels[0].metric.low
    crowding = (high - low) / min(step.question for step in measured) / _MOST_TICKS
    every = 10 ** max(0, math.ceil(math.log10(crowding)))

    def ticks(gap: float) -> Floats:
        first, last = math.ceil((low - origin) / gap - 1e-9), (high - origin) / gap + 1e-9
        return origin + gap * np.arange(first, math.floor(last) + 1, dtype=float)

    ax.hlines(range(len(panels)), low, high, GREY, linewidth=0.6)
    for at, step in enumerate(measured):
        ax.vlines(ticks(step.question * every), at - 0.16, at + 0.16, GREY, linewidth=1.1)
        if step.step < step.question * every and (high - low) / step.step <= _MOST_TICKS:
            ax.vlines(ticks(step.step), at - 0.07, at + 0.07, GREY, linewidth=0.7)
            ax.scatter([], [], 20, GREY, marker="|", linewidth=0.7, label=say("plot.steps.verdict"))
    ax.scatter(
        [], [], 90, GREY, marker="|", linewidth=1.1, label=say("plot.steps.questions", n=every)
    )
