"""The gate: is a candidate worse than the baseline, under a floor, or impossible to check?"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ragaskit.catalogue import ANSWER
from ragaskit.checks.comparisons import Comparison, PairedTest, Pairs, pairs_of
from ragaskit.finding import Finding, found
from ragaskit.stats import ALPHA, TOLERANCE, Flags
from ragaskit.stats.intervals import estimate
from ragaskit.study.fingerprint import BLANK
from ragaskit.study.pairing import QuestionSet, common_places
from ragaskit.study.panel import Panel, by_config

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

_SLACK = 1e-9


def findings(evidence: "Evidence") -> Iterator[Finding]:
    panels = by_config(evidence.current)
    candidates = [questions for questions in panels if questions.config != evidence.baseline]
    if evidence.baseline:
        if not candidates:
            yield found("unchecked.alone", "error", evidence.baseline)
        baseline = next(questions for questions in panels if questions not in candidates)
        for pairs in pairs_of(list(evidence.comparisons)):
            yield from _regressions(pairs, evidence, metrics=len(baseline.metrics))
        for questions in candidates:
            yield from _lost_answers(baseline, panels[questions], evidence)
            for metric in questions.metrics:
                if metric not in baseline.metrics and metric not in evidence.floors:
                    where = (questions.config, metric)
                    yield found("unchecked.new", "warning", *where, baseline=baseline.config)
    for metric, floor in evidence.floors.items():
        # With nothing else to gate, the baseline itself is held to the floors.
        for questions in candidates or panels:
            panel = evidence.panel(questions.config, metric)
            if panel and panel.count:
                yield from _floor(panel, floor)
            else:
                yield found("floor.unscored", "error", questions.config, metric, floor=floor)


def _regressions(pairs: Pairs, evidence: "Evidence", metrics: int) -> Iterator[Finding]:
    """Hold candidates against the baseline on one of its `metrics`."""
    metric, margin = pairs.metric, evidence.margin
    rows = [evidence.comparisons[pairs.a, b] for b in pairs.others]
    seen = pairs.test(pairs.before, pairs.after)
    # The sign of a loss. Where no end is known to be good, any change is one.
    worse = np.full(len(rows), 1 if metric.lower_is_better else -1)
    if not metric.direction_known:
        worse = np.where(seen.delta > 0, 1, -1)
    exact = pairs.repeatable
    shown = np.array([row.wins for row in rows])
    fails = _fails(seen, worse, margin, metrics, shown, exact)

    worst_case = pairs.after.filled(pairs.gaps[1], (worse[:, None] + 1) / 2)
    filled = pairs.test(pairs.before, worst_case)
    would_fail = _fails(filled, worse, margin, metrics, shown & (worse * seen.delta > 0), exact)

    for at, (row, b) in enumerate(zip(rows, pairs.others, strict=True)):
        where = (row.b, row.metric)
        if row.reason == "unpaired":
            yield found("unchecked", "error", *where, baseline=row.a)
        elif row.reason:
            continue  # another judge, or placeholder scores, are errors already
        elif fails[at]:
            key = "regression" if row.wins else "regression.on_these"
            if not metric.direction_known:
                key = "regression.undirected"
            ids = pairs.ids_of(worse[at] * pairs.differences[at] > TOLERANCE)
            yield found(
                key, "error", *where, ids, baseline=row.a, delta=row.delta, paired=row.paired
            )
        elif would_fail[at]:
            ids = pairs.ids_of(pairs.gaps[1][at] > 0)
            yield found("unchecked.gaps", "error", *where, ids, baseline=row.a)
        elif _stopped_too_soon(row, pairs.a, b, worse[at], margin):
            yield found("unchecked.sample", "error", *where, baseline=row.a, paired=row.paired)


def _stopped_too_soon(row: Comparison, a: Panel, b: Panel, worse: int, margin: float) -> bool:
    """Whether judging stopped, for another margin or baseline, with a regression still possible."""
    is_sample = bool(a.settled.any() or b.settled.any())
    loss = max(worse * row.low, worse * row.high)
    return is_sample and not row.wins and loss > margin * a.metric.span


def _fails(
    test: PairedTest, worse: np.ndarray, margin: float, metrics: int, shown: Flags, exact: Flags
) -> Flags:
    """Whether each change is a loss that matters and is no accident. `worse` is a loss's sign."""
    drop = worse * test.delta
    # Many replays can make one question's loss certain, and it is still one question.
    several = drop * test.n > 1 + 10 * TOLERANCE
    matters = np.maximum(worse * test.low, worse * test.high) > margin
    p = special.ndtr(-worse * test.z)
    significant = p < ALPHA / 2 / metrics
    large = (p < ALPHA / 2) & (drop >= 2 * margin - _SLACK)
    certain = exact & (drop > margin + _SLACK)
    return np.asarray(several & matters & (shown | significant | large | certain))


def _lost_answers(
    baseline: QuestionSet, panels: list[Panel], evidence: "Evidence"
) -> Iterator[Finding]:
    """Find questions that the baseline answered, and that a candidate left blank or excluded."""
    questions = panels[0].questions
    theirs, ours = common_places(baseline, questions)
    lost = np.zeros(len(ours), dtype=bool)
    before, after = baseline.digests(ANSWER), questions.digests(ANSWER)
    read = any(ANSWER in panel.metric.reads or not panel.metric.reads for panel in panels)
    if read and before is not None and after is not None:
        lost |= (before[theirs] != BLANK).all(1) & (after[ours] == BLANK).any(1)
    for panel in panels:
        old = evidence.panel(baseline.config, panel.metric.name)
        if old:
            lost |= old.ever_in_scope[theirs] & ~(panel.ever_in_scope | panel.settled)[ours]
    if lost.any():
        ids = questions.ids_of(ours[lost])
        yield found("answers_lost", "error", questions.config, None, ids, baseline=baseline.config)


def _floor(panel: Panel, floor: float) -> Iterator[Finding]:
    """Hold a mean to its floor: as it is, with its gaps filled, and as a sample."""
    level, is_ceiling = panel.level, panel.metric.lower_is_better
    worse = 1 if is_ceiling else -1
    filled = panel.moments.filled(panel.gap_counts, float(is_ceiling)).means
    worst_case = panel.to_scale(float(np.nanmean(filled)))
    facts = {"floor": floor, "mean": level.mean, "scored": level.scored, "filled": worst_case}
    if worse * (level.mean - floor) > _SLACK:
        yield found("floor.above" if is_ceiling else "floor", "error", *panel.where, **facts)
    elif worse * (worst_case - floor) > _SLACK:
        ids = panel.questions.ids_of(panel.gap_counts > 0)
        yield found("floor.gaps", "error", *panel.where, ids, **facts)
    elif panel.stopping and panel.settled.any():
        # A sample vouches for the other questions only as far as its interval reaches.
        low, high, _ = estimate(filled, 0.0, panel.questions.groups, panel.stopping.alpha)
        facts["filled"] = reach = panel.to_scale(float(high if is_ceiling else low))
        if worse * (reach - floor) > _SLACK:
            yield found("unchecked.floor", "error", *panel.where, **facts)
