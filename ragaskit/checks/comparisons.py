"""Is one configuration really ahead of another?

`Pairs` joins configurations by question. `compare` tests each pair, allows for the number of
pairs, and gives each its verdict. A sweep has thousands of pairs, so the work is done on arrays
that have a row for each pair.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ragaskit.catalogue import ANSWER, CONTEXTS, QUESTION, REFERENCE, STAGES
from ragaskit.checks.noise import Noise
from ragaskit.checks.validity import is_placeholder
from ragaskit.stats import ALPHA, TOLERANCE, Flags, Floats
from ragaskit.stats.intervals import (
    Spread,
    benjamini_hochberg,
    changed_t_p,
    estimate,
    fragility,
    gains_to_lose,
    holm,
    variance_by_group,
)
from ragaskit.stats.replays import Moments, rerun_z, two_sided_p
from ragaskit.study.panel import Panel, by_metric
from ragaskit.study.run import Stopping

Sides = tuple[Panel, Panel]
Columns = dict[str, np.ndarray]  # each has an entry for each pair

WINS = ("supported", "likely")
DECIDED = (*WINS, "this_set_only")
# What a changed score can be put down to. The first that applies is named.
BLAMES = ("testset", "retrieval_and_answer", "retrieval", "answer", "judge", "unknown")

_LIKELY_ALPHA = 0.04  # under 0.05, since Student's t runs a little high on all-or-nothing scores
_NO_STOPPING = Stopping(ALPHA, family=0, early=False, baseline="")


@dataclass  # not frozen, which would make the 80,000 of a large sweep much slower to build
class Comparison:
    """The change from `a` to `b` on one metric, and the verdict on it."""

    metric: str
    a: str
    b: str
    paired: int
    verdict: str = "uncheckable"
    reason: str | None = None  # if uncheckable: judges_differ, placeholder, unpaired, same_inputs
    doubt: str | None = None  # why it is not a win: chance, multiplicity, missing or same_inputs
    delta: float = math.nan
    low: float = math.nan  # intervals are not adjusted for the number of comparisons
    high: float = math.nan
    p: float = math.nan  # Holm-adjusted
    p_raw: float = math.nan
    # The next three are adjusted, and taken with missing scores filled against the difference
    # and with no difference where the inputs are the same.
    p_filled: float = math.nan
    p_likely: float = math.nan
    p_rerun: float = math.nan  # for these questions alone
    filled_low: float = math.nan  # the interval's ends with missing scores filled either way
    filled_high: float = math.nan
    negligible: bool = False
    higher: str | None = None
    better: str | None = None  # None also where the metric's direction is not known
    in_questions: float = math.nan
    in_steps: float = math.nan
    in_noise: float = math.nan  # SDs of the difference between one run of each
    fragility: int | None = None
    gains_to_lose: int | None = None
    detectable: float = math.nan
    questions_needed: int | None = None
    same_verdicts: bool = False
    passes: int = 0  # questions with a full score in some replay of `a`
    gained: int = 0
    lost: int = 0
    same_inputs: int = 0  # paired questions on which the metric was given the same on both sides
    shared: int = 0
    blame: Mapping[str, int] = field(default_factory=dict)
    variance: float = field(default=math.nan, metadata={"hidden": True})
    all_or_nothing: bool = field(default=False, metadata={"hidden": True})
    group_size: float = field(default=1.0, metadata={"hidden": True})

    @property
    def spread(self) -> Spread:
        return Spread(self.variance, all_or_nothing=self.all_or_nothing, group_size=self.group_size)

    @property
    def label(self) -> str:
        """The verdict as it is shown, by its key in the wording."""
        return "negligible" if self.verdict == "supported" and self.negligible else self.verdict

    @property
    def wins(self) -> bool:
        """Whether the difference should be expected on new questions too."""
        return self.verdict in WINS

    @property
    def undone_by_gaps(self) -> bool:
        """Whether it is the missing scores, and not chance, that leave the verdict open."""
        return self.verdict == "inconclusive" and self.doubt == "missing"

    @property
    def ahead(self) -> str:
        """The better side, or the higher one where nothing says which is better."""
        return self.better or self.higher or self.a

    @property
    def behind(self) -> str:
        return self.b if self.ahead == self.a else self.a


class PairedTest(NamedTuple):
    """For each pair: the mean difference, its interval and p, and the z of the rerun test."""

    differences: Floats  # by question
    n: np.ndarray
    delta: Floats
    low: Floats
    high: Floats
    p: Floats
    z: Floats


class Pairs:
    """One panel, `a`, against each of some others on the same metric.

    Each array has a row for each of the others, and a column for each question of `a`.
    """

    def __init__(self, a: Panel, others: Sequence[Panel]) -> None:
        self.a, self.others, self.metric = a, others, a.metric
        places = np.array([b.questions.places_of(a.questions) for b in others])
        starts = np.cumsum([0, *(b.rows.size for b in others[:-1])])[:, None]
        self._at = np.where(places >= 0, starts + places, -1)
        self.in_scope: Flags = a.ever_in_scope & self.align([b.ever_in_scope for b in others])
        theirs = map(self.align, zip(*(b.moments for b in others), strict=True))
        self.before = a.moments.only(self.in_scope)
        self.after = Moments(*theirs).only(self.in_scope)
        self.means = self.before.means, self.after.means
        self.differences: Floats = self.means[1] - self.means[0]  # NaN where unpaired
        self.paired: Flags = ~np.isnan(self.differences)
        self.changed: Flags = np.abs(self.differences) > TOLERANCE
        self.lost: Flags = self.changed & ((self.differences > 0) == a.metric.lower_is_better)

    def align(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """Line up an array of each of the others with `a`'s questions; 0 where one did not ask."""
        return np.concatenate([*arrays, np.zeros(1, arrays[0].dtype)]).take(self._at)

    def ids_of(self, which: Flags) -> list[str]:
        """Return the ids of the questions that one row flags."""
        return self.a.questions.ids_of(which)

    def test(self, before: Moments, after: Moments, alpha: ArrayLike = ALPHA) -> PairedTest:
        """Test the change from `before` to `after`: these moments, perhaps with gaps filled."""
        differences = after.means - before.means
        paired = ~np.isnan(differences)
        n = paired.sum(1)
        delta = np.nansum(differences, axis=1) / np.maximum(n, 1)
        delta[np.abs(delta) < 1e-9] = 0
        z = rerun_z(before, after, among=paired & ~self.same_inputs & ~self.shared)
        return PairedTest(differences, n, delta, *estimate(differences, -1, self.groups, alpha), z)

    @cached_property
    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """How many scores `a` lacks, and how many the others do."""
        theirs = self.align([b.gap_counts for b in self.others])
        return self.a.gap_counts * self.in_scope, theirs * self.in_scope

    @cached_property
    def groups(self) -> np.ndarray | None:
        """Which questions are related, as the first side that knows has it."""
        for panel in (self.a, *self.others):
            if panel.questions.groups is not None:
                places = panel.questions.places_of(self.a.questions)
                alone = -1 - np.arange(len(places))
                return np.where(places >= 0, panel.questions.groups[places], alone)
        return None

    @property
    def repeatable(self) -> Flags:
        """For each pair, whether a rerun gives the very same scores on both sides."""
        return np.array([self.a.repeatable and b.repeatable for b in self.others])

    @cached_property
    def _reads(self) -> set[str]:
        """The metric's inputs besides the question. If they are unknown, it may read any."""
        return set(self.metric.reads or (REFERENCE, CONTEXTS, ANSWER)) - {QUESTION}

    @cached_property
    def _differs(self) -> dict[str, Flags]:
        """By stage, where an input of the metric that both sides saved is not the same."""
        differs: dict[str, Flags] = {stage: np.zeros_like(self.in_scope) for stage in STAGES}
        for stage, names in STAGES.items():
            for name in self._reads.intersection(names, self.a.rows.saved):
                saved = np.array([[name in b.rows.saved] for b in self.others])
                ours = self.a.rows.common_digest(name)
                theirs = self.align([b.rows.common_digest(name) for b in self.others])
                differs[stage] |= saved & ((ours != theirs) | (ours == 0))
        return differs

    @cached_property
    def same_inputs(self) -> Flags:
        """Where the metric was given the same on both sides, so that the true difference is 0."""
        outputs = self._reads.difference(STAGES["testset"])
        if not outputs or not outputs <= self.a.rows.saved:
            return np.zeros_like(self.in_scope)
        saved = np.array([[outputs <= b.rows.saved] for b in self.others])
        return np.asarray(self.in_scope & saved & ~np.any(list(self._differs.values()), axis=0))

    @cached_property
    def blame(self) -> np.ndarray:
        """For each question, the place in BLAMES of what differs among the metric's inputs."""
        testset, retrieval, answer = (self._differs[s] & bool(self.metric.reads) for s in STAGES)
        judge = self.same_inputs & self.metric.judged
        causes = [testset, retrieval & answer, retrieval, answer, judge]
        return np.select(causes, np.arange(len(causes), dtype=np.int8), np.int8(len(causes)))

    @cached_property
    def shared(self) -> Flags:
        """Where both sides' scores are one reply, so that their agreement shows nothing."""
        if not self.a.shared.any():
            return np.zeros_like(self.in_scope)
        both = self.a.shared & self.align([b.shared for b in self.others]) & self.in_scope
        return np.asarray(both & (self.blame >= BLAMES.index("judge")) & ~self.changed)


def sides_of(panels: list[Panel], baseline: str | None) -> list[Sides]:
    """List every pair within each metric, or with a baseline every pair that begins with it."""
    family: list[Sides] = []
    for peers in by_metric(panels).values():
        if baseline is None:
            family += combinations(peers, 2)
        for a in peers:
            if a.config == baseline:
                family += [(a, b) for b in peers if b is not a]
    return family


def pairs_of(family: Sequence[Sides]) -> Iterator[Pairs]:
    """Yield the pairs in their order, with neighbours that share their first side as one batch."""
    for a, neighbours in groupby(family, key=lambda sides: sides[0]):
        yield Pairs(a, [b for _, b in neighbours])


def compare(
    family: Sequence[Sides], noise: Mapping[Panel, Noise], margin: float
) -> dict[Sides, Comparison]:
    """Compare each pair, allowing for how many pairs there are."""
    if not family:
        return {}
    batches = []
    for pairs in pairs_of(family):
        batch = _stopping_rules(pairs)
        batch |= _tests(pairs, batch["alpha"], margin)
        batch |= _sizes(pairs, batch["delta"], noise) | _changes(pairs, batch["delta"])
        for name in ("delta", "low", "high", "filled_low", "filled_high", "detectable"):
            batch[name] = batch[name] * pairs.metric.span
        batches.append(batch)
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    placeholders = set(filter(is_placeholder, {panel for sides in family for panel in sides}))
    columns["placeholder"] = np.array([not placeholders.isdisjoint(sides) for sides in family])
    columns |= _verdicts(columns)
    rows = map(Comparison, *(columns[field.name].tolist() for field in fields(Comparison)))
    compared = dict(zip(family, rows, strict=True))
    for sides, row in compared.items():
        if row.reason == "same_inputs":
            row.better = None  # the figures stay, as they show how far the judges differ
        elif row.reason:
            compared[sides] = Comparison(row.metric, row.a, row.b, row.paired, reason=row.reason)
    return compared


def _stopping_rules(pairs: Pairs) -> Columns:
    """Find the stricter level of each pair that was judged only until it was settled."""
    rules, planned = [], []
    for b in pairs.others:
        stopped = {side.config: side.stopping for side in (pairs.a, b) if side.stopping}
        rule = _NO_STOPPING
        if stopped:
            # A baseline goes on while anything needs it, so its rule says little about this pair.
            own = [rule for config, rule in stopped.items() if config != rule.baseline]
            rule = min(own or stopped.values(), key=lambda rule: rule.alpha)
        rules.append(rule)
        planned.append(rule.baseline in (pairs.a.config, b.config))
    return {
        "alpha": np.array([rule.alpha for rule in rules]),
        "early": np.array([rule.early for rule in rules]),
        "planned": np.array(planned),
        "planned_family": np.array([rule.family for rule in rules]),
    }


def _tests(pairs: Pairs, alpha: Floats, margin: float) -> Columns:
    """Run every test of each pair, before any allowance for the number of pairs."""
    before, after, (our_gaps, their_gaps) = pairs.before, pairs.after, pairs.gaps
    has_gaps = (our_gaps + their_gaps).any(1)
    seen = against = pairs.test(before, after, alpha)
    sign = np.where(seen.delta >= 0, 1, -1)
    low, high = seen.low, seen.high
    if has_gaps.any():
        # Fill the gaps against the difference, and then in its favour.
        rose = (sign[:, None] > 0).astype(float)
        against = pairs.test(
            before.filled(our_gaps, rose), after.filled(their_gaps, 1 - rose), alpha
        )
        widened = after.filled(their_gaps, rose).means - before.filled(our_gaps, 1 - rose).means
        in_favour = estimate(widened, -1.0, pairs.groups, alpha)
        low = np.where(sign > 0, against.low, in_favour.low)
        high = np.where(sign > 0, in_favour.high, against.high)

    # A win must also hold with no difference where the inputs are the same.
    zeroed = against.differences * ~pairs.same_inputs
    keeps_sign = sign * np.nansum(zeroed, axis=1) > TOLERANCE
    p_plain = p_likely = changed_t_p(pairs.differences, pairs.groups)
    p_against, p_lean = against.p, np.ones(len(sign))
    if pairs.same_inputs.any():
        p_against = estimate(zeroed, -1.0, pairs.groups).p
        p_lean = changed_t_p(pairs.differences * pairs.same_inputs)
    if has_gaps.any() or pairs.same_inputs.any():
        p_likely = np.maximum(p_plain, _worst_case_p(pairs, sign))
    is_exact = pairs.repeatable & (not pairs.metric.cosine)
    return {
        "paired": seen.n,
        "delta": seen.delta,
        "low": seen.low,
        "high": seen.high,
        "filled_low": low,
        "filled_high": high,
        "negligible": np.abs([seen.low, seen.high, low, high]).max(0) < margin,
        "p_raw": seen.p,
        "p_plain": p_plain,  # the ordinary test, with nothing filled
        "p_filled": np.maximum(seen.p, np.where(keeps_sign, p_against, 1)),
        "p_likely": p_likely,
        "p_rerun": two_sided_p(np.maximum(np.minimum(sign * seen.z, sign * against.z), 0)),
        "p_lean": p_lean,  # whether scores of the same inputs lean one way
        "certain": is_exact & keeps_sign & (np.abs(seen.delta) * seen.n > TOLERANCE),
        "has_gaps": has_gaps,
        "judges_differ": np.array([pairs.a.judged_unlike(b) for b in pairs.others]),
    }


def _worst_case_p(pairs: Pairs, sign: np.ndarray) -> Floats:
    """Run the ordinary test with the worst score wherever the side ahead has none."""
    worst = float(pairs.metric.lower_is_better)
    second_leads = (sign[:, None] > 0) != pairs.metric.lower_is_better
    before, after = pairs.means
    before = np.where(np.isnan(before) & ~second_leads, worst, before)
    after = np.where(np.isnan(after) & second_leads, worst, after)
    differences = (after - before) * ~pairs.same_inputs
    keeps_sign = sign * np.nansum(differences, axis=1) > 0
    return np.where(keeps_sign, changed_t_p(differences, pairs.groups), 1.0)


def _sizes(pairs: Pairs, delta: Floats, noise: Mapping[Panel, Noise]) -> Columns:
    """Measure each difference, and what it would take to show it or to erase it."""
    a, (before, after) = pairs.a, pairs.means
    n, rose = np.maximum(pairs.paired.sum(1), 1), delta[:, None] >= 0
    variance, group_size = variance_by_group(pairs.differences, pairs.groups)
    all_or_nothing = np.array([a.all_or_nothing and b.all_or_nothing for b in pairs.others])
    spread = Spread(variance, all_or_nothing=all_or_nothing, group_size=group_size)
    needed = np.array(spread.questions_needed(np.maximum(np.abs(delta), TOLERANCE)), dtype=object)
    needed[np.abs(delta) <= TOLERANCE] = None
    # One judge is assumed, so a side with replays speaks for a side without.
    ours, theirs = noise[a].sd, np.array([noise[b].sd for b in pairs.others])
    sd = np.hypot(np.where(np.isnan(ours), theirs, ours), np.where(np.isnan(theirs), ours, theirs))
    grades = np.maximum(a.grades or np.nan, [b.grades or np.nan for b in pairs.others])
    return {
        "in_questions": delta * n,
        "in_steps": delta * n * grades,
        "in_noise": np.abs(delta) * a.metric.span / np.where(sd > 0, sd, np.nan),
        "fragility": fragility(np.where(rose, before, after), np.where(rose, after, before)),
        "gains_to_lose": gains_to_lose(np.where(rose, pairs.differences, -pairs.differences)),
        "detectable": spread.detectable(n),
        "questions_needed": needed,
        "variance": variance,
        "all_or_nothing": all_or_nothing,
        "group_size": group_size,
    }


def _changes(pairs: Pairs, delta: Floats) -> Columns:
    """Say who was compared and who is ahead, and count the questions on which they differ."""
    metric = pairs.metric
    b = np.array([panel.config for panel in pairs.others], dtype=object)
    a = np.full(len(b), pairs.a.config, dtype=object)
    higher, lower = np.where(delta > 0, b, a), np.where(delta > 0, a, b)
    higher[delta == 0] = lower[delta == 0] = None
    better = lower if metric.lower_is_better else higher
    blame: list[dict[str, int]] = [{} for _ in b]
    for code, name in enumerate(BLAMES):
        counts = (pairs.changed & (pairs.blame == code)).sum(1).tolist()
        for at in np.flatnonzero(counts).tolist():
            blame[at][name] = counts[at]
    # How many runs of the two sides have a full score, and how many runs there are.
    full = pairs.a.times_full + pairs.align([b.times_full for b in pairs.others])
    runs = len(pairs.a.runs) + np.array([[len(b.runs)] for b in pairs.others])
    return {
        "metric": np.full(len(b), metric.name, dtype=object),
        "a": a,
        "b": b,
        "higher": higher,
        "better": better if metric.direction_known else np.full(len(b), None),
        "same_verdicts": ((full == 0) | (full == runs) | ~pairs.in_scope).all(1),
        "passes": (pairs.in_scope & (pairs.a.times_full > 0)).sum(1),
        "gained": (pairs.changed & ~pairs.lost).sum(1),
        "lost": pairs.lost.sum(1),
        "same_inputs": (pairs.same_inputs & pairs.paired).sum(1),
        "shared": pairs.shared.sum(1),
        "blame": np.fromiter(blame, object),
    }


def _verdicts(raw: Columns) -> Columns:
    """Adjust each p for the whole family, and give each pair the first verdict that applies."""
    testable = ~raw["judges_differ"] & ~raw["placeholder"] & (raw["paired"] >= 2)
    tested = {name: np.where(testable, p, np.nan) for name, p in raw.items() if name[:2] == "p_"}
    p, p_filled, p_rerun = (holm(tested[name]) for name in ("p_raw", "p_filled", "p_rerun"))
    p_likely = benjamini_hochberg(tested["p_likely"])
    leans = benjamini_hochberg(tested["p_lean"]) < _LIKELY_ALPHA
    # Looking again and again costs more than Holm allows for.
    stopped = raw["planned_family"] > 0
    family = np.maximum(raw["planned_family"], testable.sum())
    penalty = np.where(raw["planned"], raw["planned_family"], family) * ALPHA / raw["alpha"]
    p = np.where(stopped, np.minimum(tested["p_raw"] * penalty, 1), p)
    p_filled = np.where(stopped, np.minimum(tested["p_filled"] * penalty, 1), p_filled)

    verdicts = {
        "uncheckable": ~testable | leans,
        "supported": p_filled < ALPHA,
        "equivalent": raw["negligible"],
        "likely": (p_likely < _LIKELY_ALPHA) & ~raw["early"],
        "this_set_only": raw["certain"] | ((p_rerun < ALPHA) & ~raw["early"]),
    }
    reasons = {
        "judges_differ": raw["judges_differ"],
        "placeholder": raw["placeholder"],
        "unpaired": ~testable,
        "same_inputs": leans,
    }
    unadjusted_alpha = ALPHA if testable.sum() > 1 else _LIKELY_ALPHA
    doubts = {
        "chance": (raw["p_raw"] >= ALPHA) & (raw["p_plain"] >= unadjusted_alpha),
        "multiplicity": (raw["p_filled"] < ALPHA) | (raw["p_likely"] < unadjusted_alpha),
        "missing": raw["has_gaps"],
    }
    verdict = _first_true(verdicts, "inconclusive")
    is_open = (verdict == "inconclusive") | (verdict == "this_set_only")
    return {
        "verdict": verdict,
        "reason": _first_true(reasons, None),
        "doubt": np.where(is_open, _first_true(doubts, "same_inputs"), np.array(None)),
        "p": p,
        "p_filled": p_filled,
        "p_likely": p_likely,
        "p_rerun": p_rerun,
    }


def _first_true(conditions: Columns, otherwise: str | None) -> np.ndarray:
    """For each pair, name the first condition that holds."""
    names = np.array([*conditions, otherwise], dtype=object)
    return names.take(np.select(list(conditions.values()), range(len(conditions)), -1))
