"""Figures of one mean: the questions behind it, the values that it can take, and its noise."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ragaskit.checks.step_size import Step
from ragaskit.errors import InputError
from ragaskit.plot import subject
from ragaskit.plot.canvas import BLUE, GREY, ORANGE, Canvas, Row, short, shortened, titled
from ragaskit.stats import Floats
from ragaskit.study.panel import Level, Panel
from ragaskit.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ragaskit.plot.subject import Data

_PARTS: dict[str, dict[str, Any]] = {
    "scored": {"color": BLUE},
    "missing": {"color": ORANGE},
    "excluded": {"facecolor": "none", "edgecolor": GREY, "hatch": "////", "linewidth": 0.8},
}
_MOST_RULERS = 16
_TICKS_PER_INCH = 22
_LABEL_INCHES = 0.5  # that one printed number takes up
_MOST_ARROWS = 4
_MOST_ROOMY_ROWS = 6


def denominators(
    data: Data, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
) -> Axes:
    """Draw bars of the questions scored, missing and excluded.

    Configurations that agree share a bar. Of more than 36 bars, the least complete are shown.

    Parameters
    ----------
    data : Report, Study, or anything that `load` takes
        The scores. Only a Report has claims to draw.
    metric : str, optional
        By default, all of them.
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
    >>> ax = rk.plot.denominators({"faithfulness": [1, 0.5, None]})
    >>> [int(bar.get_width()) for bar in ax.patches]
    [2, 1]
    """
    evidence, say = subject.read(data, lang)
    names = shortened(evidence.study.configs)
    panels = subject.peers(evidence, metric) if metric else evidence.panels
    bars = list(_bars([panel.level for panel in panels], names, say))
    alike = all(len(bar) == len(names) for bar in bars)
    rows = [_bar_row(bar, names, alike, say) for bar in bars]

    canvas = Canvas(ax)
    shown = canvas.choose(rows, [bar[0].scored / bar[0].questions for bar in bars])
    places = canvas.lay_out([rows[at] for at in shown])
    left = np.zeros(len(shown))
    for part, style in _PARTS.items():
        widths = np.array([getattr(bars[at][0], part) for at in shown])
        some = widths > 0
        if some.any():
            label = say(f"plot.{part}")
            canvas.ax.barh(places[some], widths[some], 0.66, left[some], label=label, **style)
        left += widths
    canvas.ax.set_xlim(0, left.max() * 1.005)
    canvas.round_ticks(integer=True)
    canvas.ax.xaxis.set_major_formatter("{x:,.0f}")
    title = titled(say("plot.denominators.title"), len(shown), len(bars), say)
    return canvas.finish(title, say("plot.questions"))


def _bars(levels: list[Level], names: dict[str, str], say: Wording) -> Iterator[list[Level]]:
    """Equal counts share a bar, unless its label would hide which configurations lack scores."""
    groups: dict[tuple[object, ...], list[Level]] = {}
    for level in levels:
        key = (level.metric, level.scored, level.missing, level.excluded)
        groups.setdefault(key, []).append(level)
    for bar in groups.values():
        whole = bar[0].scored == bar[0].questions
        if whole or len(bar) == len(names) or _listed(bar, names, say):
            yield bar
        else:
            yield from ([level] for level in bar)


def _listed(bar: list[Level], names: dict[str, str], say: Wording) -> str | None:
    """The bar's configurations by name, if there is room for them."""
    label = say.format_field([names[level.config] for level in bar], "items")
    return label if len(bar) == 1 or short(label) == label else None


def _bar_row(bar: list[Level], names: dict[str, str], alike: bool, say: Wording) -> Row:
    first = bar[0]
    note = say("plot.denominators.note", scored=first.scored, questions=first.questions)
    if alike:
        return Row(short(first.metric), note)
    key = "all" if len(bar) == len(names) else "others"
    counted = say(f"plot.denominators.{key}", first=names[first.config], n=len(bar) - 1)
    return Row(_listed(bar, names, say) or counted, note, short(first.metric))


def steps(
    data: Data, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
) -> Axes:
    """Draw a ruler of the values that a mean can take, with the measured and published ones.

    When ticks would crowd, one stands for 10, 100… questions. At most 16 rulers are shown.

    Parameters
    ----------
    data : Report, Study, or anything that `load` takes
        The scores. Only a Report has claims to draw.
    metric : str, optional
        By default, the one with most claims, or else most problems.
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
    >>> report = rk.audit({"context_recall": [1] * 7 + [0] * 13}, "context_recall: 0.400")
    >>> {line.get_label(): float(line.get_xdata()[0]) for line in rk.plot.steps(report).lines}
    {'Measured': 0.35, 'Published': 0.4}
    """
    evidence, say = subject.read(data, lang)
    every = subject.scored_peers(evidence, metric)
    names = shortened(evidence.study.configs)
    published = {panel: subject.published_levels(evidence, panel) for panel in every}
    rows = [Row(names[panel.config], _step_note(evidence.steps[panel], say)) for panel in every]
    inches = 0.5 if any(published.values()) else 0.36

    canvas = Canvas(ax)
    unclaimed = [not published[panel] for panel in every]
    shown = canvas.choose(rows, unclaimed, _MOST_RULERS, 0.7 * inches)
    panels = [every[at] for at in shown]
    places = canvas.lay_out([rows[at] for at in shown], inches)
    means, mean_places, claims, claim_places = [], [], [], []
    for panel, place in zip(panels, places, strict=True):
        means += panel.replay_means.tolist()
        mean_places += [place] * len(panel.replay_means)
        claims += list(published[panel])
        claim_places += [place - 0.16] * len(published[panel])
    low, high = _window(panels, means + claims)
    rulers = {place: evidence.steps[p] for place, p in zip(places.tolist(), panels, strict=True)}
    _draw_rulers(canvas, rulers, panels[0].metric.low, low, high, say)
    canvas.dots(means, mean_places, say("plot.measured"))
    canvas.dots(claims, claim_places, say("plot.published"), marker="v", color=ORANGE)
    for panel, place in zip(panels, places, strict=True):
        free = -math.inf  # the value from which there is room for a label
        for value, text in published[panel].items():
            if value >= free:
                canvas.write(text, value, place - 0.16, (0, 8), color=ORANGE)
                free = value + _LABEL_INCHES / canvas.width * (high - low)
    margin = (high - low) / 100
    canvas.ax.set_xlim(low - margin, high + margin)
    canvas.round_ticks()
    canvas.ax.ticklabel_format(axis="x", useOffset=False)
    title = say("plot.steps.title", metric=short(panels[0].metric.name))
    return canvas.finish(titled(title, len(panels), len(every), say), say("plot.mean"))


def _window(panels: list[Panel], values: list[float]) -> tuple[float, float]:
    """The part of the scale that holds the values and a few questions on either side."""
    metric, lowest, highest = panels[0].metric, min(values), max(values)
    room = max(4 * metric.span / min(panel.count for panel in panels), (highest - lowest) / 8)
    return min(lowest, max(lowest - room, metric.low)), min(highest + room, metric.high)


def _step_note(step: Step, say: Wording) -> str:
    if not step.grades:
        return say("plot.steps.continuous")
    size = np.format_float_positional(step.step, 2, fractional=False, trim="-")
    return say("plot.steps.step", size=size)


def _draw_rulers(
    canvas: Canvas, rulers: dict[float, Step], origin: float, low: float, high: float, say: Wording
) -> None:
    """Draw long ticks a question apart, or a round number of them, and short ones for steps."""
    ax = canvas.ax
    finest = (high - low) / (_TICKS_PER_INCH * canvas.width)
    crowding = finest / min(step.question for step in rulers.values())
    every = 10 ** max(0, math.ceil(math.log10(crowding)))

    def ticks(gap: float) -> Floats:
        first, last = math.ceil((low - origin) / gap - 1e-9), (high - origin) / gap + 1e-9
        return origin + gap * np.arange(first, math.floor(last) + 1, dtype=float)

    ax.hlines(list(rulers), low, high, GREY, linewidth=0.6)
    for place, step in rulers.items():
        ax.vlines(ticks(step.question * every), place - 0.16, place + 0.16, GREY, linewidth=1.1)
        if finest <= step.step < step.question * every:
            ax.vlines(ticks(step.step), place - 0.07, place + 0.07, GREY, linewidth=0.7)
            ax.scatter([], [], 20, GREY, marker="|", linewidth=0.7, label=say("plot.steps.verdict"))
    label = say("plot.steps.questions", n=every)
    ax.scatter([], [], 90, GREY, marker="|", linewidth=1.1, label=label)


def replays(
    data: Data,
    metric: str | None = None,
    *,
    effect: float | None = None,
    ax: Axes | None = None,
    lang: str | None = None,
) -> Axes:
    """Draw each replay's mean as a dot, in the band by which two runs may differ.

    Arrows show up to four of a report's claimed changes.

    Parameters
    ----------
    data : Report, Study, or anything that `load` takes
        The scores. Only a Report has claims to draw.
    metric : str, optional
        By default, the one with most claims, or else most problems.
    effect : float, optional
        A change to draw in their place, from the first replayed mean.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure of a size that fits.
    lang : {"en", "zh"}, optional
        The language. By default, that of `data`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import pandas as pd, ragaskit as rk
    >>> runs = [pd.DataFrame({"faithfulness": scores}) for scores in ([1, 1, 0, 0], [1, 1, 1, 0])]
    >>> rk.plot.replays({"hybrid": runs}, effect=0.05).lines[0].get_xdata().tolist()
    [0.5, 0.75]
    """
    if effect is not None and not (isinstance(effect, int | float) and np.isfinite(effect)):
        raise InputError(f"effect must be a number, such as 0.05, not {effect!r}")
    evidence, say = subject.read(data, lang)
    every = subject.scored_peers(evidence, metric)
    scale = every[0].metric
    arrows: list[tuple[float, float, str]] = []
    if effect is None:
        for claim in subject.published_changes(evidence, scale.name):
            before, after = claim.values
            if max(before, after) <= scale.high and len(arrows) < _MOST_ARROWS:
                arrows.append((before, after, " → ".join(claim.texts)))
    else:
        first = next((panel for panel in every if panel.runs[1:]), every[0])
        start = first.to_scale(first.mean)
        arrows.append((start, start + effect, f"{effect:+g}"))
    names = shortened(evidence.study.configs)
    rows = []
    for panel in every:
        noise = evidence.noise[panel]
        rows.append(
            Row(names[panel.config], say(f"plot.replays.basis.{noise.basis}", **vars(noise)))
        )
    rows += [Row(say("plot.claimed"), note) for _, _, note in arrows]

    canvas = Canvas(ax)
    # An arrow ranks after the panels that have replays, and before those that have none.
    shown = canvas.choose(rows, [-len(panel.runs) for panel in every] + [-1.5] * len(arrows))
    roomy = len(shown) <= _MOST_ROOMY_ROWS and any(panel.runs[3:] for panel in every)
    places = canvas.lay_out([rows[at] for at in shown], 0.62 if roomy else 0.34)
    xs, ys = [], []
    for at, place in zip(shown, places, strict=True):
        if at < len(every):
            means = every[at].replay_means
            xs += means.tolist()
            # Spread out, so that equal replays can be counted.
            ys += (place + np.linspace(-0.42, 0.42, len(means) + 2)[1:-1]).tolist()
            _draw_band(canvas.ax, every[at], evidence.noise[every[at]].band, place, say)
    canvas.dots(xs, ys, say("plot.replays.run"), markersize=5.5)
    for at, place in zip(shown, places, strict=True):
        if at >= len(every):
            start, end, _ = arrows[at - len(every)]
            canvas.ax.hlines(place, start, end, ORANGE, linewidth=2.2)
            canvas.dots([end], [place], "", marker=">" if end >= start else "<", color=ORANGE)
    canvas.ax.use_sticky_edges = False
    canvas.ax.margins(x=0.08)
    canvas.round_ticks()
    canvas.ax.ticklabel_format(axis="x", useOffset=False)
    title = say("plot.replays.title", metric=short(scale.name))
    return canvas.finish(titled(title, len(shown), len(rows), say), say("plot.mean"))


def _draw_band(ax: Axes, panel: Panel, band: float, place: float, say: Wording) -> None:
    if band > 0:
        mean = panel.to_scale(panel.mean)
        low = max(mean - band, min(panel.metric.low, *panel.replay_means))
        high = min(mean + band, panel.metric.high)
        label = say("plot.replays.band")
        ax.barh(place, high - low, 0.72, low, color=(BLUE, 0.22), linewidth=0, label=label)
