"""Figures of change: question by question, between means, and the chance of showing one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from ragaskit.checks.comparisons import DECIDED, Comparison
from ragaskit.checks.evidence import Evidence
from ragaskit.checks.noise import flips_are_informative
from ragaskit.checks.sample_size import PowerPlan
from ragaskit.errors import InputError, require_choice
from ragaskit.plot import subject
from ragaskit.plot.canvas import (
    BLUE,
    GREY,
    LETTER,
    LINE,
    ORANGE,
    SIZE,
    Canvas,
    Row,
    short,
    shortened,
    titled,
)
from ragaskit.render.document import Displayed
from ragaskit.stats import TOLERANCE, Flags, Floats, Indices
from ragaskit.stats.replays import ranges
from ragaskit.study.panel import Panel, by_test_set
from ragaskit.wording import Wording, phrase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ragaskit.plot.subject import Data

_MOST_QUESTIONS = 50
_MOST_DIFFERENCES = 24
_COLUMN_INCHES = 0.145
_MARKS: dict[str, dict[str, Any]] = {
    "flip": {"marker": "D", "color": ORANGE, "markersize": 5, "mec": "white", "mew": 0.7},
    "missing": {"marker": "x", "color": ORANGE, "mew": 1.6},
    "excluded": {"marker": "_", "color": GREY},
}
_REPLAY_COLOURS = {1: BLUE, 2: "#009e73", 5: "#cc79a7"}


@dataclass(frozen=True)
class _Cells:
    """Tables with a row per question that any of the panels asked, and a column per run."""

    ids: np.ndarray
    merit: Floats
    missing: Flags
    excluded: Flags
    flipped: Flags

    @classmethod
    def of(cls, panels: list[Panel], evidence: Evidence) -> _Cells:
        keys = pd.Index(np.concatenate([panel.questions.keys for panel in panels]))
        first = ~keys.duplicated()

        def joined(tables: Iterable[np.ndarray], absent: float | bool) -> np.ndarray:
            frames = (
                pd.DataFrame(t, p.questions.keys) for t, p in zip(tables, panels, strict=True)
            )
            return np.hstack([frame.reindex(keys[first], fill_value=absent) for frame in frames])

        return cls(
            np.concatenate([panel.questions.ids for panel in panels])[first],
            joined((panel.merit for panel in panels), np.nan),
            joined((panel.gaps for panel in panels), False),
            joined((panel.asked & ~panel.in_scope for panel in panels), False),
            joined((_flipped(panel, evidence) for panel in panels), False),
        )

    def most_informative(self, most: int) -> Indices:
        """Choose by turns a question that varies, one that flips and one with no score."""
        spread = np.nan_to_num(ranges(self.merit))
        spread[spread <= TOLERANCE] = 0
        rankings = []
        for kind in (spread, self.flipped.sum(1), self.missing.sum(1)):
            rankings.append(np.argsort(-kind, kind="stable")[: min(np.count_nonzero(kind), most)])
        by_turns = [at for at in chain(*zip_longest(*rankings)) if at is not None]
        worst = np.argsort(np.fmin.reduce(self.merit, 1), kind="stable")[:most]
        return np.sort(list(dict.fromkeys([*by_turns, *worst]))[:most])

    def named(self, questions: Iterable[str | int]) -> Indices:
        wanted = [str(questions)] if isinstance(questions, str | int) else list(map(str, questions))
        if not 0 < len(wanted) <= _MOST_QUESTIONS:
            raise InputError(f"questions must be 1 to {_MOST_QUESTIONS} ids, not {len(wanted)}")
        unknown = set(wanted) - set(self.ids)
        if unknown:
            examples = ", ".join(self.ids[:5])
            raise InputError(f"no question has the id {min(unknown)!r}; ids look like {examples}")
        return np.array([np.argmax(self.ids == id_) for id_ in wanted])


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
    {'Flips between replays': [1, 1], 'Missing': [2]}
    """
    evidence, say = subject.read(data, lang)
    every = subject.peers(evidence, metric)
    panels = max(by_test_set(every), key=lambda group: sum(len(panel.runs) for panel in group))
    cells = _Cells.of(panels, evidence)
    columns = None if questions is None else cells.named(questions)
    names = shortened(evidence.study.configs)
    runs = [(panel, at) for panel in panels for at in range(len(panel.runs))]
    rows = [_run_row(panel, at, names, say) for panel, at in runs]

    canvas = Canvas(ax)
    kept = canvas.choose(rows, [at for _, at in runs])
    inches = 0.27 if len(kept) < 16 else 0.2
    width = _COLUMN_INCHES * min(len(cells.ids), _MOST_QUESTIONS)
    places = canvas.lay_out([rows[at] for at in kept], LINE if canvas.compact else inches, width)
    if columns is None:
        columns = cells.most_informative(min(round(canvas.width / _COLUMN_INCHES), _MOST_QUESTIONS))
    shown = np.ix_(columns, np.array(kept))
    _paint(canvas.ax, cells.merit[shown], places, say)
    marks = {"flip": cells.flipped, "missing": cells.missing, "excluded": cells.excluded}
    for name, where in marks.items():
        xs, ys = where[shown].nonzero()
        canvas.dots(xs, places[ys], say(f"plot.{name}"), **_MARKS[name])

    ids = [short(id_, 14) for id_ in cells.ids[columns]]
    longest = max(map(cell_len, ids))
    upright = (longest + 0.5) * LETTER * len(ids) > canvas.width
    canvas.ax.set_xticks(range(len(ids)), ids, rotation=90 if upright else 0)
    title = say("plot.verdicts.title", metric=short(panels[0].metric.name))
    total = sum(len(panel.runs) for panel in every)
    if len(kept) < total:
        title = say("plot.verdicts.cut", title=title, shown=len(kept), total=total)
    key = "some" if questions is None and len(ids) < len(cells.ids) else "all"
    xlabel = say(f"plot.verdicts.{key}", shown=len(ids), total=len(cells.ids))
    canvas.finish(title, xlabel, below=72 * LETTER * longest if upright else 0)
    canvas.ax.tick_params(axis="x", length=0, labelsize=SIZE - 1.5)
    return canvas.ax


def _flipped(panel: Panel, evidence: Evidence) -> Flags:
    """The scores that differ from their question's usual one."""
    if not panel.runs[1:] or not flips_are_informative(panel, evidence.noise[panel]):
        return np.zeros(panel.scores.shape, dtype=bool)
    usual = pd.DataFrame(panel.scores).median(axis=1).to_numpy()
    return np.abs(panel.scores - usual[:, None]) > TOLERANCE / 2


def _run_row(panel: Panel, at: int, names: dict[str, str], say: Wording) -> Row:
    replay = f" #{panel.runs[at].replay}" if panel.runs[1:] else ""
    counts = {"full": panel.full[:, at].sum(), "scored": (~np.isnan(panel.scores[:, at])).sum()}
    return Row(names[panel.config] + replay, say("plot.verdicts.note", **counts))


def _paint(ax: Axes, merit: Floats, places: Floats, say: Wording) -> None:
    """Shades are transparent, so that they lie between the full colour and any background."""
    from matplotlib.collections import PolyCollection

    full, zero = merit >= 1 - TOLERANCE, merit <= TOLERANCE
    partial = ~(full | zero | np.isnan(merit))
    shades = {
        "full": (full, [(BLUE, 1.0)]),
        "partial": (partial, [(BLUE, 0.2 + 0.6 * score) for score in merit[partial]]),
        "zero": (zero, [(GREY, 0.2)]),
    }
    cell = np.array([(-0.45, -0.43), (0.45, -0.43), (0.45, 0.43), (-0.45, 0.43)])
    for name, (where, colours) in shades.items():
        if where.any():
            corners = [cell + np.array([x, places[y]]) for x, y in np.argwhere(where)]
            label = say(f"plot.verdicts.{name}")
            cells = PolyCollection(corners, facecolors=colours, linewidths=0, label=label)
            ax.add_collection(cells, autolim=False).set_clip_on(False)
    ax.set_xlim(-0.5, len(merit) - 0.5)
    ax.spines["bottom"].set_visible(False)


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
    evidence, say = subject.read(data, lang)
    if metric:
        subject.peers(evidence, metric)
    every = [row for row in evidence.checkable.values() if metric in (None, row.metric)]
    if not every:
        raise InputError(
            "a difference needs two configurations that one judge scored on the same questions, "
            f"but {', '.join(evidence.study.configs)} gives no such pair"
        )
    names = shortened(evidence.study.configs, 26)
    rows, ranks = [], []
    turns: Counter[str] = Counter()
    for row in every:
        said = phrase(f"erratum.verdict.{row.label}")
        note = say("plot.differences.note", delta=row.delta, paired=row.paired, verdict=said)
        rows.append(Row(f"{names[row.a]} → {names[row.b]}", note, short(row.metric)))
        turns[row.metric] += 1
        ranks.append((not _claimed(evidence, row), row.verdict not in DECIDED, turns[row.metric]))

    canvas = Canvas(ax)
    kept = canvas.choose(rows, ranks, _MOST_DIFFERENCES)
    shown = [every[at] for at in kept]
    places = canvas.lay_out([rows[at] for at in kept])
    lows, highs = [row.low for row in shown], [row.high for row in shown]
    canvas.ax.hlines(places, lows, highs, BLUE, linewidth=1.5)
    deltas = np.array([row.delta for row in shown])
    decided = np.array([row.verdict in DECIDED for row in shown])
    canvas.dots(deltas[decided], places[decided], say("plot.differences.decided"))
    label = say("plot.differences.undecided")
    canvas.dots(deltas[~decided], places[~decided], label, mfc="none", mew=1.3)
    claims, claim_places = [], []
    for row, place in zip(shown, places, strict=True):
        for change in _claimed(evidence, row):
            claims.append(change)
            claim_places.append(place - 0.25)
    canvas.dots(claims, claim_places, say("plot.claimed"), marker="v", color=ORANGE)
    canvas.ax.vlines(np.zeros(len(shown)), places - 0.5, places + 0.5, GREY, linewidth=0.8)
    canvas.round_ticks()
    title = titled(say("plot.differences.title"), len(shown), len(every), say)
    return canvas.finish(title, say("plot.differences.axis"))


def _claimed(evidence: Evidence, row: Comparison) -> list[float]:
    """Return the changes that were published for the pair, turned to the row's direction."""
    changes = []
    for claim in subject.published_changes(evidence, row.metric):
        change = claim.values[1] - claim.values[0]
        if claim.configs == (row.a, row.b):
            changes.append(change)
        elif claim.configs == (row.b, row.a):
            changes.append(-change)
    return changes


def power(
    plan: Displayed, metric: str | None = None, *, ax: Axes | None = None, lang: str | None = None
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
    planned = getattr(plan, "_power", None)
    if not isinstance(planned, PowerPlan):
        raise InputError(f"power takes what rk.plan returns, not a {type(plan).__name__}")
    import seaborn

    say = subject.wording(plan, lang)
    estimates = {estimate.metric: estimate for estimate in planned.estimates}
    if metric:
        require_choice("metric", metric, list(estimates))
    estimate = estimates[metric] if metric else planned.estimates[0]
    replays = list(_REPLAY_COLOURS) if estimate.spread.between_replays else [1]
    curves = replace(planned, estimates=(estimate,)).curves

    canvas = Canvas(ax)
    canvas.resize(0, 2.7)
    ax = canvas.ax
    for count, dashes in zip(replays, ("solid", "dashed", "dashdot"), strict=False):
        needed = estimate.spread.questions_needed(planned.gain / estimate.span, count)
        seaborn.lineplot(
            curves[curves["replays"] == count], x="questions", y="power", ax=ax, errorbar=None,
            color=_REPLAY_COLOURS[count], linestyle=dashes, legend=False,
            label=say("plot.power.curve", replays=count, needed=needed),
        )  # fmt: skip
    ax.axhline(0.8, color=GREY, linewidth=0.8, linestyle="dotted")
    asked = estimate.questions
    if asked:
        today = estimate.spread.power(planned.gain / estimate.span, asked)
        label = say("plot.power.today", questions=asked, power=today)
        canvas.dots([asked], [today], label, color=ORANGE)
    ax.set(xlim=(0, None), ylim=(0, 1.02))
    ax.set_ylabel(say("plot.power.axis"), fontsize=SIZE)
    canvas.round_ticks()
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_major_formatter("{x:.0%}")
    key = "title_of_metric" if estimate.metric else "title"
    title = say(f"plot.power.{key}", metric=short(estimate.metric or ""), gain=planned.gain)
    return canvas.finish(title, say("plot.questions"))
