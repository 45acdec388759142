"""Is the judge right? Its verdicts beside people's labels, and beside another judge's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ragaskit.catalogue import Metric
from ragaskit.checks.comparisons import Sides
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
from ragaskit.study.pairing import common_places
from ragaskit.study.panel import Panel
from ragaskit.wording import Phrase, phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

PEOPLE = "people"
UNRELIABLE = "judge_unreliable"  # the code of the findings that lead a report

_SLIGHT_KAPPA = 0.2
_FEWEST_DISAGREEMENTS = 3  # with fewer, a low kappa only shows that nearly every row passes
_MOST_PAIRS_OF_JUDGES = 50
_MOST_LOST = 0.1  # labels that were set aside, for each that is left


@dataclass(frozen=True)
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
        # By question's place: the mean `human` and `judge` scores, and whether each is a pass.
        self.items: dict[Panel, pd.DataFrame] = {}
        self.levels: dict[Panel, Agreement] = {}
        self.thinned: set[Panel] = set()  # lost so many labels that the rest are no random sample
        for panel in evidence.panels:
            given = evidence.labels.given.get((panel.config, panel.metric.name))
            if given is not None:
                self._add_level(panel, _beside_scores(given, panel))
        self.corrected = [p for p, level in self.levels.items() if not math.isnan(level.corrected)]
        self.changes: dict[Sides, CorrectedChange] = {}
        self.judges: list[Agreement] = []
        for (a, b), row in evidence.comparisons.items():
            has_new_judge = row.reason in ("judges_differ", "same_inputs")
            is_rescored = has_new_judge or (row.same_inputs and row.gained + row.lost)
            if is_rescored and row.paired and a.metric.judged and _have_the_same_rows(a, b):
                if len(self.judges) < _MOST_PAIRS_OF_JUDGES:
                    self.judges.append(_between_judges(a, b))
            elif a in self.corrected and b in self.corrected:
                self._add_change(a, b)

    def contradicts(self, sides: Sides) -> bool:
        return sides in self.changes and self.changes[sides].outcome == "contradicted"

    def caveat(self, a: Panel, b: Panel) -> Phrase | None:
        """What a citation of a level, or of the change from `a` to `b`, must add."""
        change = self.changes.get((a, b)) or self.changes.get((b, a))
        if change and change.outcome != "holds":
            return phrase("agreement.cite.change", **vars(change))
        for level in filter(None, map(self.levels.get, (a, b))):
            if level.bias and a is b:
                return phrase("agreement.cite.biased", **vars(level))
            if level.is_like_chance and not change:
                return phrase("agreement.cite.chance", **vars(level))
        return None

    def _labels_by_place(self, panel: Panel) -> Floats:
        return self.items[panel]["human"].reindex(range(len(panel.questions))).to_numpy()

    def _add_level(self, panel: Panel, given: pd.DataFrame) -> None:
        usable = given.dropna()
        if usable.empty:
            return
        if given["place"].nunique() > (1 + _MOST_LOST) * usable["place"].nunique():
            self.thinned.add(panel)
        self.items[panel] = _by_question(usable, panel.metric)
        self.levels[panel] = self._against_people(panel, usable)

    def _against_people(self, panel: Panel, usable: pd.DataFrame) -> Agreement:
        items = self.items[panel]
        level = _agreement(panel, PEOPLE, items["judge_passes"], items["human_passes"])
        by_place = usable.groupby(["place", "labeller"])["human"].mean().groupby("place")
        twice = by_place.size() > 1
        if twice.any():
            first = _passes(by_place.first()[twice], panel.metric)
            last = _passes(by_place.last()[twice], panel.metric)
            level = replace(
                level,
                labelled_twice=len(first),
                labellers_agreement=float(np.mean(first == last)),
                labellers_kappa=kappa(confusion(first, last))[0],
            )

        scores, labels = panel.means[panel.scored], self._labels_by_place(panel)[panel.scored]
        if panel in self.thinned or not could_be_random(scores, ~np.isnan(labels)):
            return level
        *units, more = corrected(scores, labels, groups=_groups(panel, panel.scored))
        estimate, low, high = map(panel.to_scale, units)
        bias = None
        if not low - TOLERANCE <= level.mean <= high + TOLERANCE:
            bias = "higher" if level.mean > high else "lower"
            if panel.metric.direction_known:
                bias = "lenient" if (bias == "higher") != panel.metric.lower_is_better else "harsh"
        return replace(level, corrected=estimate, low=low, high=high, bias=bias, more_labels=more)

    def _add_change(self, a: Panel, b: Panel) -> None:
        in_a, in_b = common_places(a.questions, b.questions)
        both = a.scored[in_a] & b.scored[in_b]
        in_a, in_b = in_a[both], in_b[both]
        scores = b.means[in_b] - a.means[in_a]
        labels = self._labels_by_place(b)[in_b] - self._labels_by_place(a)[in_a]
        sample = ~np.isnan(labels)
        if not sample.any() or not could_be_random(scores, sample):
            return
        groups = _groups(b, in_b) if a.questions.groups is None else _groups(a, in_a)
        *units, more = corrected(scores, labels, DIFFERENCE_PADDING, groups)
        delta, estimate, low, high = (float(v) * a.metric.span for v in (scores.mean(), *units))
        outcome = "unconfirmed" if low <= delta <= high else "contradicted"
        if delta * low > 0 and delta * high > 0:
            outcome = "holds"
        sides = (a.metric.name, a.config, b.config, int(sample.sum()))
        self.changes[a, b] = CorrectedChange(*sides, delta, estimate, low, high, outcome, more)


def _beside_scores(given: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Each label with its question's `place` and the `judge`'s score, where there is one."""
    parts = []
    for run in panel.runs:
        own = given[given["replay"] == run.replay]
        place, judge = panel.questions.places[run][own["row"]], panel.usable(run)[own["row"]]
        parts.append(own[["labeller", "human"]].assign(place=place, judge=judge.clip(0, 1)))
    return pd.concat(parts, ignore_index=True).dropna(subset="judge")


def _groups(panel: Panel, which: np.ndarray) -> np.ndarray | None:
    return None if panel.questions.groups is None else panel.questions.groups[which]


def _passes(units: Any, metric: Metric) -> Flags:
    """A share of statements passes only when all hold. Other scores pass in the better half."""
    merit = 1 - np.asarray(units) if metric.lower_is_better else np.asarray(units)
    needed = 1 if metric.lattice == "ratio" and not metric.grades else 0.5
    return np.asarray(merit >= needed - TOLERANCE)


def _by_question(usable: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Several labellers, or replays, are averaged. A pass needs a majority."""
    passes = {f"{who}_passes": _passes(usable[who], metric) for who in ("judge", "human")}
    items = usable.drop(columns="labeller").assign(**passes).groupby("place").mean()
    judge, human = items["judge_passes"] > 0.5, items["human_passes"] > 0.5
    return items.assign(judge_passes=judge, human_passes=human, disputed=judge != human)


def _agreement(panel: Panel, against: str, ours: Any, theirs: Any) -> Agreement:
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    counts, agrees = confusion(ours, theirs), (ours == theirs).astype(float)
    agreement_low, agreement_high = mean_interval(agrees)
    value, kappa_low, kappa_high = kappa(counts)
    both_pass, only_judge_passes, only_other_passes, both_fail = counts
    return Agreement(
        panel.config, panel.metric.name, against, len(agrees),
        float(agrees.mean()), agreement_low, agreement_high,
        value, kappa_low, kappa_high,
        both_pass, only_judge_passes, only_other_passes, both_fail,
        panel.level.mean,
    )  # fmt: skip


def _have_the_same_rows(a: Panel, b: Panel) -> bool:
    return a.runs[0].fingerprints == b.runs[0].fingerprints


def _between_judges(a: Panel, b: Panel) -> Agreement:
    in_a, in_b = common_places(a.questions, b.questions)
    both = a.scored[in_a] & b.scored[in_b]
    ours, theirs = b.means[in_b][both], a.means[in_a][both]
    return _agreement(b, a.config, _passes(ours, b.metric), _passes(theirs, a.metric))


def findings(evidence: "Evidence") -> Iterator[Finding]:
    check = evidence.judge_check
    for panel, level in check.levels.items():
        yield from _about_a_level(panel, level, check, evidence.margin)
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


def _about_a_level(
    panel: Panel, level: Agreement, check: JudgeCheck, margin: float
) -> Iterator[Finding]:
    items = check.items[panel]
    disputed = panel.questions.ids_of(items.index[items["disputed"]].to_numpy())
    where = (panel.config, panel.metric.name)
    facts = vars(level) | {"agreed": level.both_pass + level.both_fail}
    # Yes and no give the share of answers with no flaw, which a mean of fractions is not.
    is_coarser = items["human"].isin([0, 1]).all() and not panel.all_or_nothing
    facts["coarser"] = phrase("agreement.coarser") if is_coarser else ""
    if level.bias:
        is_far = abs(level.mean - level.corrected) > margin * panel.metric.span
        severity: Severity = "error" if is_far and not is_coarser else "warning"
        facts["leaning"] = phrase(f"agreement.leaning.{level.bias}")
        yield found(f"{UNRELIABLE}.biased", severity, *where, disputed, **facts)
    if level.is_like_chance:
        variant = "chance" if level.kappa <= 0 else "near_chance"
        yield found(f"{UNRELIABLE}.{variant}", "error", *where, disputed, **facts)
    if math.isnan(level.corrected):
        variant = "thinned" if panel in check.thinned else "detail"
        yield found(f"labels_not_random.{variant}", "warning", *where, **facts)

    said = [phrase("agreement.disputed", ids=disputed, n=len(disputed))] if disputed else []
    if level.labelled_twice:
        said.append(phrase("agreement.labellers", **facts))
    if not math.isnan(level.corrected):
        said.append(phrase(f"agreement.halve.{'more' if level.more_labels else 'never'}", **facts))
    yield found("judge_checked", "note", *where, disputed, said=said, **facts)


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
