"""A plan as a figure: the chance of showing a gain, by questions and replays."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ragaskit.checks.outlook import Outlook
from ragaskit.errors import InputError, require_choice
from ragaskit.plot import canvas, subject
from ragaskit.plot.canvas import GREY, ORANGE
from ragaskit.plot.names import short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REPLAYS = {1: canvas.BLUE, 2: "#009e73", 5: "#cc79a7"}


def power(
    plan: Outlook, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
) -> Axes:
    """The chance that the plan's gain would be shown, against questions, for 1, 2 and 5 replays.

    There is one curve when replays would not help, or their noise is unknown.

    >>> import ragaskit as rk
    >>> rk.plot.power(rk.plan(gain=0.05, questions=20)).get_title("left")
    'The chance of showing a gain of 0.05'
    """
    if not isinstance(plan, Outlook):
        raise InputError(f"power takes what rk.plan returns, not a {type(plan).__name__}")
    import seaborn

    say = subject.wording(plan, lang)
    prospects = {prospect.metric: prospect for prospect in plan.prospects}
    if metric:
        require_choice("metric", metric, list(prospects))
    prospect = prospects[metric] if metric else plan.prospects[0]
    replays = list(_REPLAYS) if prospect.spread.between_replays else [1]
    curves = replace(plan, prospects=(prospect,)).curves

    ax = canvas.axes(ax)
    canvas.resize(ax, 0, 2.7)
    for count, dashes in zip(replays, ("solid", "dashed", "dashdot"), strict=False):
        needed = prospect.spread.questions_needed(plan.gain / prospect.span, count)
        seaborn.lineplot(
            curves[curves["replays"] == count], x="questions", y="power", ax=ax, errorbar=None,
            color=_REPLAYS[count], linestyle=dashes, legend=False,
            label=say("plot.power.curve", replays=count, needed=needed),
        )  # fmt: skip
    ax.axhline(0.8, color=GREY, linewidth=0.8, linestyle="dotted")
    if asked := prospect.questions:
        today = prospect.spread.power(plan.gain / prospect.span, asked)
        label = say("plot.power.today", questions=asked, power=today)
        canvas.dots(ax, [asked], [today], label, color=ORANGE)
    ax.set(xlim=(0, None), ylim=(0, 1.02))
    ax.set_ylabel(say("plot.power.axis"), fontsize=canvas.SIZE)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_major_formatter("{x:.0%}")
    key = "title_of_metric" if prospect.metric else "title"
    title = say(f"plot.power.{key}", metric=short(prospect.metric or ""), gain=plan.gain)
    return canvas.finish(ax, title, say("plot.questions"), legend_columns=2)
