"""Figures of one metric in parts: by category, and run by run over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ragaskit.checks.categories import Categories, column_named
from ragaskit.errors import InputError
from ragaskit.plot import subject
from ragaskit.plot.canvas import BLUE, GREY, ORANGE, Canvas, Row, short, shortened, titled
from ragaskit.render.blocks import safe
from ragaskit.study.history import over_time
from ragaskit.study.panel import Panel
from ragaskit.text import excerpt
from ragaskit.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ragaskit.plot.subject import Data

_MOST_RUNS = 24


def categories(
    data: Data,
    metric: str | None = None,
    *,
    by: str | None = None,
    ax: Axes | None = None,
    lang: str | None = None,
) -> Axes:
    """Draw each category's mean with its 95% interval, and mark those that are really behind.

    Of more than fit, it shows those that are behind, then each configuration's worst. Of a store,
    it shows each configuration's latest run.

    Parameters
    ----------
    data : Report, Study, or anything that `load` takes
        The scores.
    metric : str, optional
        By default, the one on which a category is most clearly behind.
    by : str, optional
        The column to group by. By default, the report's, or else `category`.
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
    >>> rows = {"id": [1, 2, 3, 4], "category": [*"aabb"], "faithfulness": [1, 1, 0, 1]}
    >>> rk.plot.categories(rows).lines[0].get_xdata().tolist()
    [0.5, 1.0]
    """
    evidence, say = subject.read(data, lang)
    grouped = evidence.categories
    if by is not None:
        column = str(column_named(evidence.study, by))
        grouped = Categories(evidence.panels, column, margin=evidence.margin)
    if not grouped:
        raise InputError("these rows have no category; name a column to group by, with by=")
    if not metric and grouped.behind:
        metric = grouped.behind[0].metric
    every = subject.scored_peers(evidence, metric)
    # A store's older runs are not searched, so among them a weak category would look cleared.
    current = [panel for panel in every if not panel.runs[0].provenance.superseded]
    panels = {panel.config: panel for panel in current or every}
    facts = next(iter(panels.values())).metric
    levels = grouped.levels().fillna({"category": say("explore.categories.none")})
    levels = levels[(levels["metric"] == facts.name) & (levels["scored"] > 0)]
    levels = levels.sort_values("mean", ascending=not facts.lower_is_better, kind="stable")
    parts = [levels[levels["config"] == config].reset_index(drop=True) for config in panels]
    levels = pd.concat(parts).reset_index(names="place")
    named = {(s.configs[0], s.category) for s in grouped.behind if s.metric == facts.name}
    levels["behind"] = [
        pair in named for pair in zip(levels["config"], levels["category"], strict=True)
    ]

    configs = shortened(list(panels))
    rows, ranks = [], []
    for level in levels.to_dict("records"):
        group = configs[level["config"]] if len(panels) > 1 else ""
        rows.append(Row(short(level["category"]), _note(level, say), group))
        ranks.append((not level["behind"], level["place"]))
    canvas = Canvas(ax)
    kept = canvas.choose(rows, ranks)
    shown = levels.iloc[kept]
    places = canvas.lay_out([rows[at] for at in kept])
    behind, means = shown["behind"].to_numpy(), shown["mean"].to_numpy()
    colours = np.where(behind, ORANGE, BLUE).tolist()
    canvas.ax.hlines(places, shown["low"], shown["high"], colours, linewidth=1.5)
    canvas.dots(means[~behind], places[~behind], say("explore.categories.mean"))
    label = say(f"explore.categories.{'behind' if facts.direction_known else 'apart'}_label")
    canvas.dots(means[behind], places[behind], label, marker="D", color=ORANGE)
    overall = [panels[config].level.mean for config in shown["config"]]
    label = say("explore.categories.overall")
    canvas.ax.vlines(overall, places - 0.5, places + 0.5, GREY, linewidth=1, label=label)
    _whole_scale(canvas, next(iter(panels.values())), shown)
    title = say("explore.categories.figure", metric=short(facts.name), by=short(grouped.by))
    return canvas.finish(titled(title, len(shown), len(levels), say), say("explore.axis"))


def history(
    data: Data, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
) -> Axes:
    """Draw a metric run by run with its 95% interval, and mark changes of test set or judge.

    Runs go from the oldest down to the newest, or in the order given if their times are unknown.
    A line joins two runs only where their means can be compared. It shows the latest 24.

    Parameters
    ----------
    data : Report, Study, or anything that `load` takes
        The scores, such as a store.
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
    >>> runs = {"may": {"faithfulness": [1, 0, 0, 0]}, "june": {"faithfulness": [1, 1, 0, 0]}}
    >>> rk.plot.history(runs).lines[0].get_xdata().tolist()
    [0.25, 0.5]
    """
    evidence, say = subject.read(data, lang)
    panels = subject.scored_peers(evidence, metric)
    runs = over_time(evidence.study, panels).fillna({"made_at": "", "commit": "", "note": ""})
    names = shortened(list(runs["config"]), 22)
    rows = []
    for run in runs.to_dict("records"):
        label = " · ".join(filter(None, [run["made_at"][:10], names[run["config"]]]))
        remark = excerpt(safe(run["note"]), 22) or safe(run["commit"])[:7]
        rows.append(Row(label, " · ".join(filter(None, [_note(run, say), remark]))))
    canvas = Canvas(ax)
    kept = canvas.choose(rows, range(len(rows), 0, -1), _MOST_RUNS)
    shown = runs.iloc[kept]
    places = canvas.lay_out([rows[at] for at in kept], inches=0.3)
    canvas.ax.hlines(places, shown["low"], shown["high"], BLUE, linewidth=1.5)
    canvas.dots(shown["mean"], places, say("plot.mean"))

    points = dict(zip(shown["config"], zip(shown["mean"], places, strict=True), strict=True))
    for run in shown.to_dict("records"):
        if run["previous"] in points and not (run["testset_changed"] or run["judge_changed"]):
            ends = np.array([points[run["previous"]], points[run["config"]]])
            canvas.ax.plot(*ends.T, color=GREY, alpha=0.6, linewidth=0.8, zorder=1)
    across = canvas.ax.get_yaxis_transform()
    for change, colour, dashes, gap in (
        ("testset_changed", ORANGE, "dashed", 0.34),
        ("judge_changed", "#cc79a7", "dotted", 0.46),
    ):
        below = places[:-1][shown[change].to_numpy()[1:]] + gap
        if len(below):
            label = say(f"explore.history.{change}")
            canvas.ax.hlines(below, 0, 1, colour, linestyle=dashes, label=label, transform=across)
    _whole_scale(canvas, panels[0], shown)
    title = say("explore.history.figure", metric=short(panels[0].metric.name))
    return canvas.finish(titled(title, len(shown), len(runs), say), say("explore.axis"))


def _note(level: dict[Any, Any], say: Wording) -> str:
    return say("explore.note", mean=level["mean"], scored=level["scored"])


def _whole_scale(canvas: Canvas, panel: Panel, shown: pd.DataFrame) -> None:
    room = 0.02 * panel.metric.span
    canvas.ax.set_xlim(min(panel.metric.low, shown["low"].min()) - room, panel.metric.high + room)
    canvas.round_ticks()
