"""Check 3 as a figure: replays, their noise, and the effect that was claimed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ragaskit.checks.noise import Noise
from ragaskit.errors import InputError
from ragaskit.plot import canvas, subject
from ragaskit.plot.canvas import BLUE, ORANGE, Row
from ragaskit.plot.names import short, shortened
from ragaskit.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLAIMS = 4
_MOST_ROOMY_ROWS = 6


def replays(
    data: object,
    metric: str | None = None,
    *,
    effect: float | None = None,
    ax: Axes | None = None,
    lang: str | None = None,
) -> Axes:
    """Each replay's mean as a dot, in the band by which two runs may differ.

    Arrows show a report's claimed changes, or else `effect`, from the first replayed mean.

    >>> import pandas as pd, ragaskit as rk
    >>> runs = [pd.DataFrame({"faithfulness": scores}) for scores in ([1, 1, 0, 0], [1, 1, 1, 0])]
    >>> rk.plot.replays({"hybrid": runs}, effect=0.05).lines[0].get_xdata().tolist()
    [0.5, 0.75]
    """
    if effect is not None and not (isinstance(effect, int | float) and np.isfinite(effect)):
        raise InputError(f"effect must be a number, such as 0.05, not {effect!r}")
    evidence, say = subject.read(data, lang)
    every = subject.scored_peers(evidence, metric)
    panels = canvas.foremost(every, lambda panel: -len(panel.runs))
    scale = panels[0].metric
    arrows = [
        (float(a.number.value), float(b.number.value), f"{a.number.text} → {b.number.text}")
        for a, b in subject.published_changes(evidence, scale.name)
        if max(a.number.value, b.number.value) <= scale.high
    ][:_MOST_CLAIMS]
    if effect is not None:
        first = next((panel for panel in panels if panel.runs[1:]), panels[0])
        start = first.level(first.mean)
        arrows = [(start, start + effect, f"{effect:+g}")]

    ax = canvas.axes(ax)
    names = shortened(evidence.study.configs)
    rows = [Row(names[panel.config], _note(evidence.replayed[panel], say)) for panel in panels]
    rows += [Row(say("plot.claimed"), note) for *_, note in arrows]
    roomy = len(rows) <= _MOST_ROOMY_ROWS and any(panel.runs[3:] for panel in panels)
    canvas.lay_out(ax, rows, inches=0.62 if roomy else 0.34)
    xs, ys = [], []
    for at, panel in enumerate(panels):
        means = panel.replay_means
        xs += means.tolist()
        # Spread out, so that equal replays can be counted.
        ys += (at + np.linspace(-0.42, 0.42, len(means) + 2)[1:-1]).tolist()
        if (band := evidence.replayed[panel].band) > 0:
            mean = panel.level(panel.mean)
            low, high = max(mean - band, min(scale.low, *means)), min(mean + band, scale.high)
            label = say("plot.replays.band")
            ax.barh(at, high - low, 0.72, low, color=(BLUE, 0.22), linewidth=0, label=label)
    canvas.dots(ax, xs, ys, say("plot.replays.run"), markersize=5.5)
    for at, (start, end, _) in enumerate(arrows, len(panels)):
        ax.hlines(at, start, end, ORANGE, linewidth=2.2)
        canvas.dots(ax, [end], [at], "", marker=">" if end >= start else "<", color=ORANGE)
    ax.use_sticky_edges = False
    ax.margins(x=0.08)
    ax.ticklabel_format(axis="x", useOffset=False)
    title = say("plot.replays.title", metric=short(scale.name))
    return canvas.finish(ax, canvas.titled(title, len(panels), len(every), say), say("plot.mean"))


def _note(noise: Noise, say: Wording) -> str:
    return say(f"plot.replays.basis.{noise.basis}", **vars(noise))
