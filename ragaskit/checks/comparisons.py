"""Is one configuration really ahead of another?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ragaskit.checks.noise import Noise
from ragaskit.checks.pair import BLAMES, Pairs, Sides, pairs_of
from ragaskit.checks.validity import is_placeholder
from ragaskit.stats import ALPHA, TOLERANCE, Floats
from ragaskit.stats.intervals import estimate, gains_to_lose
from ragaskit.stats.power import Spread
from ragaskit.stats.replays import Moments, rerun_z, two_sided_p
from ragaskit.stats.significance import benjamini_hochberg, changed_t_p, fragility, holm
from ragaskit.study.panel import Panel, by_metric
from ragaskit.study.run import Stopping

__all__ = ["DECIDED", "WINS", "Comparison", "Sides", "compare", "paired_test", "sides_of"]

Columns = dict[str, np.ndarray]  # each has an entry for each pair

WINS = ("supported", "likely")
DECIDED = (*WINS, "this_set_only")
LIKELY_ALPHA = 0.04  # under 0.05, since Student's t runs a little high on all-or-nothing scores
_JUDGED_WHOLE = Stopping(ALPHA, family=0, early=False, baseline="")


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
    spread: Spread = field(default=Spread(math.nan), metadata={"hidden": True})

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


def sides_of(panels: list[Panel], baseline: str | None) -> list[Sides]:
    """Every pair within each metric, or with a baseline every pair that begins with it."""
    family: list[Sides] = []
    for peers in by_metric(panels).values():
        if baseline is None:
            family += combinations(peers, 2)
        for a in peers:
            if a.config == baseline:
                family += [(a, b) for b in peers if b is not a]
    return family


def compare(
    family: Sequence[Sides], noise: Mapping[Panel, Noise], margin: float
) -> dict[Sides, Comparison]:
    """Compare each pair, allowing for how many pairs there are."""
    if not family:
        return {}
    batches = [_figures(pairs, noise, margin) for pairs in pairs_of(family)]
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    placeholders = set(filter(is_placeholder, {panel for sides in family for panel in sides}))
    columns["placeholder"] = np.array([not placeholders.isdisjoint(sides) for sides in family])
    columns |= _verdicts(columns)
    rows = map(Comparison, *(columns[field.name].tolist() for field in fields(Comparison)))
    return {sides: _bare_if_unchecked(row) for sides, row in zip(family, rows, strict=True)}


def _bare_if_unchecked(row: Comparison) -> Comparison:
    """Scores that lean on the same inputs keep their figures, which show by how much."""
    if row.reason == "same_inputs":
        return replace(row, better=None)
    return (
        Comparison(row.metric, row.a, row.b, row.paired, reason=row.reason) if row.reason else row
    )


def _figures(pairs: Pairs, noise: Mapping[Panel, Noise], margin: float) -> Columns:
    columns = _tests(pairs, margin)
    columns |= _sizes(pairs, columns["delta"], noise) | _sides(pairs, columns["delta"])
    for name in ("delta", "low", "high", "filled_low", "filled_high", "detectable"):
        columns[name] = columns[name] * pairs.metric.span
    return columns


def paired_test(
    pairs: Pairs, before: Moments, after: Moments, alpha: ArrayLike = ALPHA
) -> PairedTest:
    """Test the change from `before` to `after`: the pairs' moments, perhaps with gaps filled."""
    differences = after.means - before.means
    paired = ~np.isnan(differences)
    n = paired.sum(1)
    delta = np.nansum(differences, axis=1) / np.maximum(n, 1)
    delta[np.abs(delta) < 1e-9] = 0
    low, high, p = estimate(differences, -1.0, pairs.groups, alpha)
    z = rerun_z(before, after, among=paired & ~pairs.same_inputs & ~pairs.shared)
    return PairedTest(differences, n, delta, low, high, p, z)


def _stopping(a: Panel, b: Panel) -> Stopping:
    """The stricter levels under which the pair was judged, if it was judged only until settled."""
    if not a.stopping and not b.stopping:
        return _JUDGED_WHOLE
    rules = {side.config: side.stopping for side in (a, b) if side.stopping}
    # A baseline goes on while anything needs it, so its own rule says little about this pair.
    own = [rule for config, rule in rules.items() if config != rule.baseline]
    return min(own or rules.values(), key=lambda rule: rule.alpha)


def _tests(pairs: Pairs, margin: float) -> Columns:
    """Every test of each pair, before any allowance for the number of pairs."""
    a, before, after = pairs.a, pairs.before, pairs.after
    rules = [_stopping(a, b) for b in pairs.others]
    planned = [r.baseline in (a.config, b.config) for r, b in zip(rules, pairs.others, strict=True)]
    alpha = np.array([rule.alpha for rule in rules])
    seen = hostile = paired_test(pairs, before, after, alpha)
    low, high = seen.low, seen.high
    sign = np.where(seen.delta >= 0, 1, -1)
    ours, theirs = pairs.gaps
    if ours.any() or theirs.any():
        # Fill the gaps against the difference, and then in its favour.
        rose = (sign[:, None] > 0).astype(float)
        hostile = paired_test(
            pairs, before.filled(ours, rose), after.filled(theirs, 1 - rose), alpha
        )
        widened = after.filled(theirs, rose).means - before.filled(ours, 1 - rose).means
        friendly = estimate(widened, -1.0, pairs.groups, alpha)
        low = np.where(sign > 0, hostile.low, friendly.low)
        high = np.where(sign > 0, friendly.high, hostile.high)
    against = _zeroed(hostile.differences, pairs)
    keeps_sign = sign * np.nansum(against, axis=1) > TOLERANCE
    p_plain = changed_t_p(pairs.differences, pairs.groups)
    p_against, p_guarded, p_lean = hostile.p, p_plain, np.ones(len(sign))
    if pairs.same_inputs.any():
        p_against = estimate(against, -1.0, pairs.groups).p
        p_lean = changed_t_p(np.where(pairs.same_inputs, pairs.differences, 0))
    if ours.any() or theirs.any() or pairs.same_inputs.any():
        p_guarded = _guarded_changed_t_p(pairs, sign)
    reach = np.abs([seen.low, seen.high, low, high]).max(0)
    exact = np.array([a.repeatable and b.repeatable for b in pairs.others]) & (not a.metric.cosine)
    return {
        "paired": seen.n,
        "delta": seen.delta,
        "low": seen.low,
        "high": seen.high,
        "filled_low": low,
        "filled_high": high,
        "negligible": reach < margin,
        "p_raw": seen.p,
        "p_plain": p_plain,
        "p_filled": np.maximum(seen.p, np.where(keeps_sign, p_against, 1)),
        "p_likely": np.maximum(p_plain, p_guarded),
        "p_rerun": two_sided_p(np.maximum(np.minimum(sign * seen.z, sign * hostile.z), 0)),
        "p_lean": p_lean,
        # With no judge, a rerun on these questions gives the very same scores.
        "certain": exact & keeps_sign & (np.abs(seen.delta) * seen.n > TOLERANCE),
        "has_gaps": (ours + theirs).any(1),
        "judges_differ": np.array([a.judged_unlike(b) for b in pairs.others]),
        "alpha": alpha,
        "planned": np.array(planned),
        "planned_family": np.array([rule.family for rule in rules]),
        "early": np.array([rule.early for rule in rules]),
    }


def _zeroed(differences: Floats, pairs: Pairs) -> Floats:
    return np.where(pairs.same_inputs & ~np.isnan(differences), 0.0, differences)


def _guarded_changed_t_p(pairs: Pairs, sign: np.ndarray) -> Floats:
    """The p had the side ahead got the worst score on each question for which it has none."""
    worst = float(pairs.metric.lower_is_better)
    second_leads = (sign[:, None] > 0) != pairs.metric.lower_is_better
    before, after = pairs.means
    before = np.where(np.isnan(before) & ~second_leads, worst, before)
    after = np.where(np.isnan(after) & second_leads, worst, after)
    differences = _zeroed(after - before, pairs)
    keeps_sign = sign * np.nansum(differences, axis=1) > 0
    return np.where(keeps_sign, changed_t_p(differences, pairs.groups), 1.0)


def _sides(pairs: Pairs, delta: Floats) -> Columns:
    """Who was compared, who is ahead, and on which questions they differ."""
    metric = pairs.metric
    b = np.array([panel.config for panel in pairs.others], dtype=object)
    a = np.full(len(b), pairs.a.config, dtype=object)
    higher, lower = np.where(delta > 0, b, a), np.where(delta > 0, a, b)
    higher[delta == 0] = lower[delta == 0] = None
    better = lower if metric.lower_is_better else higher
    blamed = np.where(pairs.changed, pairs.blame, -1).astype(np.int8)
    counts = [(blamed == at).sum(1).tolist() for at in range(len(BLAMES))]
    blame = [
        dict(compress(zip(BLAMES, own, strict=True), own)) for own in zip(*counts, strict=True)
    ]
    return {
        "metric": np.full(len(b), metric.name, dtype=object),
        "a": a,
        "b": b,
        "higher": higher,
        "better": better if metric.direction_known else np.full(len(b), None),
        "same_verdicts": pairs.same_verdicts,
        "passes": (pairs.in_scope & (pairs.a.times_full > 0)).sum(1),
        "gained": (pairs.changed & ~pairs.lost).sum(1),
        "lost": pairs.lost.sum(1),
        "same_inputs": (pairs.same_inputs & pairs.paired).sum(1),
        "shared": pairs.shared.sum(1),
        "blame": np.fromiter(blame, object),
    }


def _sizes(pairs: Pairs, delta: Floats, noise: Mapping[Panel, Noise]) -> Columns:
    """How large each difference is, and what it would take to show it or to erase it."""
    a, (before, after) = pairs.a, pairs.means
    n, rose = np.maximum(pairs.paired.sum(1), 1), delta[:, None] >= 0
    variances = np.nansum(np.square(pairs.differences - delta[:, None]), axis=1) / n
    spreads, detectable, needed = [], [], []
    for b, variance, count, gap in zip(
        pairs.others, variances.tolist(), n.tolist(), np.abs(delta).tolist(), strict=True
    ):
        spread = Spread(variance, all_or_nothing=a.all_or_nothing and b.all_or_nothing)
        spreads.append(spread)
        detectable.append(spread.detectable(count))
        needed.append(spread.questions_needed(gap) if gap > TOLERANCE else None)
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
        "detectable": np.array(detectable),
        "questions_needed": np.array(needed, dtype=object),
        "spread": np.fromiter(spreads, object),
    }


def _verdicts(raw: Columns) -> Columns:
    """Adjust each p for the whole family, and give each pair the first verdict that applies."""
    testable = ~raw["judges_differ"] & ~raw["placeholder"] & (raw["paired"] >= 2)
    tested = {name: np.where(testable, p, np.nan) for name, p in raw.items() if name[:2] == "p_"}
    p, p_filled, p_rerun = (holm(tested[name]) for name in ("p_raw", "p_filled", "p_rerun"))
    p_likely = benjamini_hochberg(tested["p_likely"])
    # Looking again and again costs more than Holm allows for.
    stopped = raw["planned_family"] > 0
    family = np.maximum(raw["planned_family"], testable.sum())
    penalty = np.where(raw["planned"], raw["planned_family"], family) * ALPHA / raw["alpha"]
    p = np.where(stopped, np.minimum(tested["p_raw"] * penalty, 1), p)
    p_filled = np.where(stopped, np.minimum(tested["p_filled"] * penalty, 1), p_filled)

    leans = benjamini_hochberg(tested["p_lean"]) < LIKELY_ALPHA
    reasons = {
        "judges_differ": raw["judges_differ"],
        "placeholder": raw["placeholder"],
        "unpaired": ~testable,
        "same_inputs": leans,
    }
    verdicts = {
        "uncheckable": ~testable | leans,
        "supported": p_filled < ALPHA,
        "equivalent": raw["negligible"],
        "likely": (p_likely < LIKELY_ALPHA) & ~raw["early"],
        "this_set_only": raw["certain"] | ((p_rerun < ALPHA) & ~raw["early"]),
    }
    alone = ALPHA if testable.sum() > 1 else LIKELY_ALPHA
    doubts = {
        "chance": (raw["p_raw"] >= ALPHA) & (raw["p_plain"] >= alone),
        "multiplicity": (raw["p_filled"] < ALPHA) | (raw["p_likely"] < alone),
        "missing": raw["has_gaps"],
    }
    verdict = _first_of(verdicts, "inconclusive")
    is_open = (verdict == "inconclusive") | (verdict == "this_set_only")
    return {
        "verdict": verdict,
        "reason": _first_of(reasons, None),
        "doubt": np.where(is_open, _first_of(doubts, "same_inputs"), np.array(None)),
        "p": p,
        "p_filled": p_filled,
        "p_likely": p_likely,
        "p_rerun": p_rerun,
    }


def _first_of(conditions: Columns, otherwise: str | None) -> np.ndarray:
    names = np.array([*conditions, otherwise], dtype=object)
    return names.take(np.select(list(conditions.values()), range(len(conditions)), -1))
