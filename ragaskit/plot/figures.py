"""The public figures. `report/charts.py` says what is in each, and `drawing.py` draws it."""

import math
from collections.abc import Iterable
from dataclasses import replace

from matplotlib.axes import Axes

from ragaskit.checks.categories import Categories, column_named
from ragaskit.checks.evidence import Evidence, evidence_of
from ragaskit.errors import InputError, require_choice
from ragaskit.plot import drawing
from ragaskit.readers.load import Source
from ragaskit.render.blocks import short
from ragaskit.render.chart import BLUE, GREEN, GREY, ORANGE, PINK
from ragaskit.render.document import Displayed
from ragaskit.report import charts
from ragaskit.report.planning import Plan
from ragaskit.wording import Wording

Data = Displayed | Source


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
    evidence, say = _read(data, lang)
    return drawing.draw(charts.denominators(evidence, metric, say), ax, say)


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
    evidence, say = _read(data, lang)
    inches = charts.PLOT_INCHES if ax is None else drawing.plot_width(ax)
    return drawing.draw(charts.steps(evidence, metric, say, inches), ax, say)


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
    if effect is not None and not (isinstance(effect, int | float) and math.isfinite(effect)):
        raise InputError(f"effect must be a number, such as 0.05, not {effect!r}")
    evidence, say = _read(data, lang)
    return drawing.draw(charts.replays(evidence, metric, say, effect), ax, say)


def verdicts(
    data: Data,
    metric: str | None = None,
    *,
    questions: Iterable[str | int] | None = None,
    ax: Axes | None = None,
    lang: str | None = None,
) -> Axes:
    """Draw a heat map of questions by runs. Flips are marked, and a missing score is not a zero.

    Of several test sets, it shows the one with most runs.

    Parameters
    ----------
    data : Report, Study, or anything that `load` takes
        The scores. Only a Report has claims to draw.
    metric : str, optional
        By default, the one with most claims, or else most problems.
    questions : list of str or int, optional
        Up to 50 ids. By default, those that vary most, flip, lack a score or do worst.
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
    >>> runs = [pd.DataFrame({"faithfulness": scores}) for scores in ([1, 0, None], [1, 1, 0])]
    >>> marks = rk.plot.verdicts({"hybrid": runs}).lines
    >>> {mark.get_label(): mark.get_xdata().tolist() for mark in marks}
    {'Flips between replays': [1.0, 1.0], 'Missing': [2.0]}
    """
    most, ids = charts.MOST_COLUMNS, []
    if questions is not None:
        ids = [str(questions)] if isinstance(questions, str | int) else list(map(str, questions))
        if not 0 < len(ids) <= most:
            raise InputError(f"questions must be 1 to {most} ids, not {len(ids)}")
    if ax is not None:
        most = min(most, math.ceil(drawing.plot_width(ax) / drawing.COLUMN_WIDTH))
    evidence, say = _read(data, lang)
    return drawing.draw(charts.verdicts(evidence, metric, say, ids, most), ax, say)


def differences(
    data: Data, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
) -> Axes:
    """Draw each paired difference with its 95% interval and verdict, and any claimed change.

    Of more than 24 it shows those that were claimed, then those that are shown to be real,
    then the first of each metric.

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
    >>> runs = {"old": {"faithfulness": [1, 0, 0, 0]}, "new": {"faithfulness": [1, 1, 0, 0]}}
    >>> rk.plot.differences(runs).lines[0].get_xdata().tolist()
    [0.25]
    """
    evidence, say = _read(data, lang)
    return drawing.draw(charts.differences(evidence, metric, say), ax, say)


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
    evidence, say = _read(data, lang)
    return drawing.draw(charts.agreement(evidence, metric, say), ax, say)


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
    evidence, say = _read(data, lang)
    grouped = None
    if by is not None:
        column = str(column_named(evidence.study, by))
        grouped = Categories(evidence.panels, column, margin=evidence.margin)
    return drawing.draw(charts.categories(evidence, metric, say, grouped), ax, say)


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
    evidence, say = _read(data, lang)
    return drawing.draw(charts.history(evidence, metric, say), ax, say)


def power(
    plan: Plan, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
) -> Axes:
    """Draw the chance of showing a plan's gain, against questions, for 1, 2 and 5 replays.

    There is one curve when replays would not help, or their noise is unknown.

    Parameters
    ----------
    plan : Plan
        What `ragaskit.plan` returns.
    metric : str, optional
        By default, the plan's first.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure of a size that fits.
    lang : {"en", "zh"}, optional
        The language. By default, that of `plan`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.plot.power(rk.plan(gain=0.05, questions=20)).get_title("left")
    'The chance of showing a gain of 0.05'
    """
    if not isinstance(plan, Plan):
        raise InputError(f"power takes what rk.plan returns, not a {type(plan).__name__}")
    import seaborn  # it takes half a second to load

    say, gain = Wording(lang or plan.lang), plan._power.gain
    estimates = {estimate.metric: estimate for estimate in plan._power.estimates}
    if metric:
        require_choice("metric", metric, list(estimates))
    estimate = estimates[metric] if metric else plan._power.estimates[0]
    labels = {}
    for count in (1, 2, 5) if estimate.spread.between_replays else (1,):
        needed = estimate.spread.questions_needed(gain / estimate.span, count)
        labels[count] = say("plot.power.curve", replays=count, needed=needed)
    curves = replace(plan._power, estimates=(estimate,)).curves
    curves["label"] = curves["replays"].map(labels)

    ax = ax or drawing.new_axes()
    colours = [BLUE, GREEN, PINK][: len(labels)]
    seaborn.lineplot(
        curves, x="questions", y="power", hue="label", style="label", palette=colours, ax=ax
    )
    ax.axhline(0.8, color=GREY, linewidth=0.8, linestyle="dotted")
    if estimate.questions:
        today = estimate.spread.power(gain / estimate.span, estimate.questions)
        label = say("plot.power.today", questions=estimate.questions, power=today)
        ax.plot(estimate.questions, today, "o", color=ORANGE, clip_on=False, label=label)
    ax.legend(frameon=False, fontsize=drawing.FONT_SIZE - 1)
    ax.set(xlim=(0, None), ylim=(0, 1.02))
    ax.set_ylabel(say("plot.power.axis"), fontsize=drawing.FONT_SIZE)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_major_formatter("{x:.0%}")
    key = "title_of_metric" if estimate.metric else "title"
    title = say(f"plot.power.{key}", metric=short(estimate.metric or ""), gain=gain)
    return drawing.finish(ax, title, say("plot.questions"))


def _read(data: Data, lang: str | None) -> tuple[Evidence, Wording]:
    evidence = evidence_of(data)
    if not evidence.panels:
        raise InputError("a figure needs per-question scores, but this audit has only claims")
    return evidence, Wording(lang or (data.lang if isinstance(data, Displayed) else "en"))
