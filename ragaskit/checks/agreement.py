"""Is the judge right? Its verdicts beside people's labels, and beside another judge's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ragaskit.catalogue import Metric
from ragaskit.checks.comparisons import Comparison, Pairs, Sides
from ragaskit.finding import Finding, Severity, found
from ragaskit.stats import TOLERANCE, Flags, Floats
from ragaskit.stats.intervals import mean_interval
from ragaskit.stats.raters import (
    DIFFERENCE_PADDING,
    confusion,
    corrected,
    could_be_random,
    kappa,
)
from ragaskit.study.panel import Panel
from ragaskit.wording import Phrase, phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

UNRELIABLE = "judge_unreliable"  # the code of the findings that lead a report

_SLIGHT_KAPPA = 0.2
_FEWEST_DISAGREEMENTS = 3  # with fewer, a low kappa only shows that nearly every row passes
_MOST_PAIRS_OF_JUDGES = 50
_MOST_LOST = 0.1  # labels that were set aside, for each that is left


@dataclass
class Agreement:
    """One configuration's scores on one metric, against people or another configuration."""

    config: str
    metric: str
    against: str
    labelled: int
    agreement: float
    agreement_low: float
    agreement_high: float
    kappa: float
    kappa_low: float
    kappa_high: float
    both_pass: int
    only_judge_passes: int
    only_other_passes: int
    both_fail: int
    mean: float  # the judge's, over all its questions
    # The mean that people would give. Unknown unless the labels are a random sample.
    corrected: float = math.nan
    low: float = math.nan
    high: float = math.nan
    bias: str | None = None  # lenient or harsh; higher or lower where no end is known to be good
    more_labels: int | None = None  # that would halve the interval
    labelled_twice: int = 0
    labellers_agreement: float = math.nan
    labellers_kappa: float = math.nan

    @property
    def is_like_chance(self) -> bool:
        disagreements = self.only_judge_passes + self.only_other_passes
        is_slight = self.kappa < _SLIGHT_KAPPA and self.kappa_low <= 0
        return is_slight and disagreements >= _FEWEST_DISAGREEMENTS


@dataclass(frozen=True)
class CorrectedChange:
    """The change from `a` to `b`, by the judge and as people would see it."""

    metric: str
    a: str
    b: str
    labelled: int  # on both sides
    delta: float
    corrected: float
    low: float
    high: float
    outcome: str  # holds, unconfirmed, or contradicted where the interval rules the judge's out
    more_labels: int | None


class JudgeCheck:
    """What the labels, and any second judge, say of the scores."""

    def __init__(self, evidence: "Evidence") -> None:
        self._evidence = evidence
        # By question's place: the mean `human` and `judge` scores, and whether each is a pass.
        self.items: dict[Panel, pd.DataFrame] = {}
        self.levels: dict[Panel, Agreement] = {}
        self.thinned: set[Panel] = set()  # lost so many labels that the rest are no random sample
        self.corrected: list[Panel] = []  # those whose labels are a random sample
        for panel in evidence.panels:
            given = evidence.labels.given.get(panel.where)
            if given is not None:
                self._add_labels(panel, _with_scores(given, panel))

    def _add_labels(self, panel: Panel, given: pd.DataFrame) -> None:
        usable = given.dropna()
        if usable.empty:
            return
        items = self.items[panel] = _by_question(usable, panel.metric)
        passes = items["judge_passes"].to_numpy(), items["human_passes"].to_numpy()
        level = self.levels[panel] = _agreement(panel, "people", *passes)
        _add_labellers(level, usable, panel.metric)
        labels = self._labels(panel)
        if given["place"].nunique() > (1 + _MOST_LOST) * len(items):
            self.thinned.add(panel)
        elif could_be_random(panel.means[panel.scored], ~np.isnan(labels[panel.scored])):
            _add_correction(level, panel, labels)
            self.corrected.append(panel)

    def _labels(self, panel: Panel) -> Floats:
        """Return each question's label, or NaN."""
        return self.items[panel]["human"].reindex(range(len(panel.questions))).to_numpy()

    @cached_property
    def judges(self) -> list[Agreement]:
        """The agreement of each two configurations that are the same rows, scored again."""
        rows = self._evidence.comparisons.items()
        rescored = (sides for sides, row in rows if _is_rescored(*sides, row))
        return [_between_judges(a, b) for a, b in islice(rescored, _MOST_PAIRS_OF_JUDGES)]

    @cached_property
    def changes(self) -> dict[Sides, CorrectedChange]:
        """The corrected change of each pair that has random labels on both sides."""
        changes: dict[Sides, CorrectedChange] = {}
        if not self.corrected:
            return changes  # without making every comparison
        for (a, b), row in self._evidence.comparisons.items():
            if a in self.corrected and b in self.corrected and not _is_rescored(a, b, row):
                change = _corrected_change(a, b, self._labels(a), self._labels(b))
                if change:
                    changes[a, b] = change
        return changes

    def contradicts(self, sides: Sides) -> bool:
        return sides in self.changes and self.changes[sides].outcome == "contradicted"

    def caveat(self, a: Panel, b: Panel) -> Phrase | None:
        """Say what a citation of a level, or of the change from `a` to `b`, must add."""
        change = self.changes.get((a, b)) or self.changes.get((b, a))
        if change and change.outcome != "holds":
            return phrase("agreement.cite.change", **vars(change))
        for level in filter(None, map(self.levels.get, (a, b))):
            if level.bias and a is b:
                return phrase("agreement.cite.biased", **vars(level))
            if level.is_like_chance and not change:
                return phrase("agreement.cite.chance", **vars(level))
        return None


def _with_scores(given: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Give each label its question's `place` and the `judge`'s score. Drop those with no score."""
    starts = {run.replay: panel.rows.of(run).start for run in panel.runs}
    given = given[given["replay"].isin(starts)]
    rows = (given["replay"].map(starts) + given["row"]).to_numpy(dtype=int)
    place, judge = panel.rows.question[rows], panel.by_row.usable[rows].clip(0, 1)
    return given[["labeller", "human"]].assign(place=place, judge=judge).dropna(subset="judge")


def _passes(units: Any, metric: Metric) -> Flags:
    """Flag the passes. A share of statements must be full; other scores, in their better half."""
    merit = 1 - np.asarray(units) if metric.lower_is_better else np.asarray(units)
    needed = 1 if metric.lattice == "ratio" and not metric.grades else 0.5
    return np.asarray(merit >= needed - TOLERANCE)


def _by_question(usable: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Average each question's labellers and replays. A pass needs a majority."""
    passes = {f"{who}_passes": _passes(usable[who], metric) for who in ("judge", "human")}
    items = usable.drop(columns="labeller").assign(**passes).groupby("place").mean()
    judge, human = items["judge_passes"] > 0.5, items["human_passes"] > 0.5
    return items.assign(judge_passes=judge, human_passes=human, disputed=judge != human)


def _agreement(panel: Panel, against: str, ours: Flags, theirs: Flags) -> Agreement:
    counts, agrees = confusion(ours, theirs), (ours == theirs).astype(float)
    share = float(agrees.mean()), *mean_interval(agrees)
    whose = *panel.where, against
    return Agreement(*whose, len(agrees), *share, *kappa(counts), *counts, panel.level.mean)


def _add_labellers(level: Agreement, usable: pd.DataFrame, metric: Metric) -> None:
    """Fill in how well the first and the last labeller of each question agree."""
    by_place = usable.groupby(["place", "labeller"])["human"].mean().groupby("place")
    twice = by_place.size() > 1
    if twice.any():
        first = _passes(by_place.first()[twice], metric)
        last = _passes(by_place.last()[twice], metric)
        level.labelled_twice, level.labellers_agreement = len(first), float(np.mean(first == last))
        level.labellers_kappa = kappa(confusion(first, last))[0]


def _add_correction(level: Agreement, panel: Panel, labels: Floats) -> None:
    """Fill in the mean that people would give, and which way the judge is biased."""
    found = corrected(panel.means, labels, groups=panel.questions.groups)
    level.corrected, level.low, level.high = map(panel.to_scale, found[:3])
    level.more_labels = found.more_labels
    if not level.low - TOLERANCE <= level.mean <= level.high + TOLERANCE:
        is_higher = level.mean > level.high
        if panel.metric.direction_known:
            level.bias = "lenient" if is_higher != panel.metric.lower_is_better else "harsh"
        else:
            level.bias = "higher" if is_higher else "lower"


def _corrected_change(a: Panel, b: Panel, before: Floats, after: Floats) -> CorrectedChange | None:
    """Correct the change by each side's labels, if those that both have are a random sample."""
    pairs = Pairs(a, [b])
    scores, paired = pairs.differences[0], pairs.paired[0]
    labels = pairs.align([after])[0] - before
    sample = ~np.isnan(labels[paired])
    if not sample.any() or not could_be_random(scores[paired], sample):
        return None
    found = corrected(scores, labels, DIFFERENCE_PADDING, pairs.groups)
    delta, estimate, low, high = (
        float(v) * a.metric.span for v in (np.nanmean(scores), *found[:3])
    )
    outcome = "unconfirmed" if low <= delta <= high else "contradicted"
    if delta * low > 0 and delta * high > 0:
        outcome = "holds"
    whose = (a.metric.name, a.config, b.config, int(sample.sum()))
    return CorrectedChange(*whose, delta, estimate, low, high, outcome, found.more_labels)


def _is_rescored(a: Panel, b: Panel, row: Comparison) -> bool:
    """Whether two configurations are the same rows, to which a judge gave other scores."""
    has_new_judge = row.reason in ("judges_differ", "same_inputs")
    has_new_scores = row.same_inputs and row.gained + row.lost
    if not (has_new_judge or has_new_scores) or not row.paired or not a.metric.judged:
        return False
    return a.runs[0].fingerprints == b.runs[0].fingerprints


def _between_judges(a: Panel, b: Panel) -> Agreement:
    pairs = Pairs(a, [b])
    theirs, ours = (_passes(means[pairs.paired], a.metric) for means in pairs.means)
    return _agreement(b, a.config, ours, theirs)


def findings(evidence: "Evidence") -> Iterator[Finding]:
    check = evidence.judge_check
    for panel, level in check.levels.items():
        yield from _level_findings(panel, level, check, evidence.margin)
    for sides, change in check.changes.items():
        where = ((change.a, change.b), change.metric)
        is_a_win = evidence.comparisons[sides].wins
        if change.outcome == "contradicted" and (is_a_win or change.low * change.high > 0):
            yield found(f"{UNRELIABLE}.contradicted", "error", *where, **vars(change))
        elif change.outcome == "unconfirmed" and is_a_win:
            yield found("change_unconfirmed", "warning", *where, **vars(change))
    for (metric, cause), rows in evidence.labels.set_aside.items():
        if metric in evidence.study.metrics:
            facts = {"metric": metric, "rows": list(dict.fromkeys(rows)), "count": len(rows)}
            facts["cause"] = phrase(f"agreement.set_aside.{cause}")
            yield found(f"labels_set_aside.{cause}", "warning", (), metric, **facts)
    for pair in check.judges:
        yield found("two_judges", "note", (pair.against, pair.config), pair.metric, **vars(pair))


def _level_findings(
    panel: Panel, level: Agreement, check: JudgeCheck, margin: float
) -> Iterator[Finding]:
    items = check.items[panel]
    disputed = panel.questions.ids_of(items.index[items["disputed"]].to_numpy())
    facts = vars(level) | {"agreed": level.both_pass + level.both_fail}
    # Yes and no give the share of answers with no flaw, which a mean of fractions is not.
    is_coarser = items["human"].isin([0, 1]).all() and not panel.all_or_nothing
    facts["coarser"] = phrase("agreement.coarser") if is_coarser else ""
    if level.bias:
        is_far = abs(level.mean - level.corrected) > margin * panel.metric.span
        severity: Severity = "error" if is_far and not is_coarser else "warning"
        facts["leaning"] = phrase(f"agreement.leaning.{level.bias}")
        yield found(f"{UNRELIABLE}.biased", severity, *panel.where, disputed, **facts)
    if level.is_like_chance:
        variant = "chance" if level.kappa <= 0 else "near_chance"
        yield found(f"{UNRELIABLE}.{variant}", "error", *panel.where, disputed, **facts)
    if math.isnan(level.corrected):
        variant = "thinned" if panel in check.thinned else "detail"
        yield found(f"labels_not_random.{variant}", "warning", *panel.where, **facts)

    said = [phrase("agreement.disputed", ids=disputed, n=len(disputed))] if disputed else []
    if level.labelled_twice:
        said.append(phrase("agreement.labellers", **facts))
    if not math.isnan(level.corrected):
        said.append(phrase(f"agreement.halve.{'more' if level.more_labels else 'never'}", **facts))
    yield found("judge_checked", "note", *panel.where, disputed, said=said, **facts)


def tables(evidence: "Evidence") -> dict[str, list[dict[str, Any]]]:
    check = evidence.judge_check
    people = [_row(level, phrase("agreement.people")) for level in check.levels.values()]
    rows = people + [_row(pair, pair.against) for pair in check.judges]
    changes = [
        vars(change) | {"verdict": phrase(f"agreement.outcome.{change.outcome}"), "notable": True}
        for change in check.changes.values()
    ]
    return {
        "corrected": [row for row in people if not math.isnan(row["corrected"])],
        "corrected_changes": changes,
        "agreement": rows,
        "confusion": rows,
    }


def _row(level: Agreement, other: Phrase | str) -> dict[str, Any]:
    lean = phrase(f"agreement.bias.{level.bias or 'none'}")
    return vars(level) | {
        "other": other,
        "lean": lean,
        "notable": level.bias or level.is_like_chance,
    }
