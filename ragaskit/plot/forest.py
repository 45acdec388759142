"""The differences between configurations, as a forest plot."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

from ragaskit.checks.comparisons import DECIDED, Comparison
from ragaskit.checks.evidence import Evidence
from ragaskit.errors import InputError
from ragaskit.plot import canvas, subject
from ragaskit.plot.canvas import BLUE, GREY, ORANGE, Row
from ragaskit.plot.names import short, shortened
from ragaskit.wording import Wording, phrase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DIFFERENCES = 24


def differences(
    data: object, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
) -> Axes:
    """Each paired difference with its 95% interval and verdict, and any change that was claimed.

    Of more than 24 it shows those that were claimed, then those that are shown to be real,
    then the first of each metric.

    >>> import ragaskit as rk
    >>> runs = {"old": {"faithfulness": [1, 0, 0, 0]}, "new": {"faithfulness": [1, 1, 0, 0]}}
    >>> rk.plot.differences(runs).lines[0].get_xdata().tolist()
    [0.25]
    """
    evidence, say = subject.read(data, lang)
    if metric:
        subject.peers(evidence, metric)
    every = [row for row in evidence.checkable.values() if metric in (None, row.metric)]
    if not every:
        raise InputError(
            "a difference needs two configurations that one judge scored on the same questions, "
            f"but {', '.join(evidence.study.configs)} gives no such pair"
        )
    shown = _foremost(every, evidence)
    names = shortened(evidence.study.configs, 26)

    ax = canvas.axes(ax)
    places = canvas.lay_out(ax, [_row(row, names, say) for row in shown])
    ax.hlines(places, [row.low for row in shown], [row.high for row in shown], BLUE, linewidth=1.5)
    for decided, key in ((True, "decided"), (False, "undecided")):
        own = [at for at, row in enumerate(shown) if (row.verdict in DECIDED) == decided]
        canvas.dots(
            ax, [shown[at].delta for at in own], [places[at] for at in own],
            say(f"plot.differences.{key}"), mfc=BLUE if decided else "none", mew=1.3,
        )  # fmt: skip
    claims = [(x, y) for row, y in zip(shown, places, strict=True) for x in _claimed(evidence, row)]
    canvas.dots(
        ax, [x for x, _ in claims], [y - 0.25 for _, y in claims],
        say("plot.claimed"), marker="v", color=ORANGE,
    )  # fmt: skip
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.locator_params(axis="x", nbins=7, steps=[1, 2, 5, 10])
    title = canvas.titled(say("plot.differences.title"), len(shown), len(every), say)
    return canvas.finish(ax, title, say("plot.differences.axis"))


def _foremost(rows: list[Comparison], evidence: Evidence) -> list[Comparison]:
    ranks = [
        (not _claimed(evidence, row), row.verdict not in DECIDED, turn)
        for _, own in groupby(rows, lambda row: row.metric)
        for turn, row in enumerate(own)
    ]
    chosen = canvas.foremost(range(len(rows)), ranks.__getitem__, _MOST_DIFFERENCES)
    return [rows[at] for at in chosen]


def _claimed(evidence: Evidence, row: Comparison) -> list[float]:
    """The changes that were published for the pair, turned to run in the row's direction."""
    signs: dict[tuple[str | None, str | None], int] = {(row.a, row.b): 1, (row.b, row.a): -1}
    return [
        signs[a.config, b.config] * float(b.number.value - a.number.value)
        for a, b in subject.published_changes(evidence, row.metric)
        if (a.config, b.config) in signs
    ]


def _row(row: Comparison, names: dict[str, str], say: Wording) -> Row:
    said = phrase(f"erratum.verdict.{row.label}")
    note = say("plot.differences.note", delta=row.delta, paired=row.paired, verdict=said)
    return Row(f"{names[row.a]} → {names[row.b]}", note, short(row.metric))
