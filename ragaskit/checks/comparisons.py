"""Is one configuration really ahead of another?"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ragaskit.checks.noise import Noise
from ragaskit.checks.pair import BLAMES, Pair
from ragaskit.finding import Finding, found
from ragaskit.stats import ALPHA, TOLERANCE
from ragaskit.stats.intervals import Estimate, gains_to_lose, paired_difference
from ragaskit.stats.power import Spread
from ragaskit.stats.replays import Moments, rerun_z, two_sided_p
from ragaskit.stats.robustness import fragility, holm
from ragaskit.study.panel import Panel, by_metric

Sides = tuple[Panel, Panel]

DECIDED = ("supported", "this_set_only")
_ADJUSTED = ("p", "p_filled", "p_rerun")


@dataclass(frozen=True)
class Comparison:
    metric: str
    a: str
    b: str
    paired: int
    verdict: str = "uncheckable"
    reason: str | None = None  # why it is uncheckable: unpaired or judges_differ
    delta: float = math.nan
    low: float = math.nan  # intervals are not adjusted for the number of comparisons
    high: float = math.nan
    p: float = math.nan  # Holm-adjusted
    p_raw: float = math.nan
    p_filled: float = math.nan  # adjusted, with missing scores filled against the difference
    p_rerun: float = math.nan  # adjusted and filled, for these questions alone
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
    shared: int = 0
    blame: Mapping[str, int] | None = None
    spread: Spread = field(default=Spread(math.nan), metadata={"hidden": True})

    @property
    def label(self) -> str:
        """The verdict as it is shown, by its key in the wording."""
        return "negligible" if self.verdict == "supported" and self.negligible else self.verdict

    @property
    def undone_by_gaps(self) -> bool:
        """Whether it is the missing scores, and not chance, that leave the verdict open."""
        return self.verdict == "inconclusive" and self.p < ALPHA

    @property
    def is_regression(self) -> bool:
        """Whether `b` is really behind `a`, or differs from it in a direction that may be bad."""
        # Many replays can make one question's loss certain, and it is still one question.
        several = self.verdict == "this_set_only" and abs(self.in_questions) > 1.001
        return self.better != self.b and (several or self.verdict == "supported")


class _Test(NamedTuple):
    estimate: Estimate
    z: float


def sides_of(panels: list[Panel], baseline: str | None) -> list[Sides]:
    groups = by_metric(panels).values()
    if baseline is None:
        return [sides for peers in groups for sides in combinations(peers, 2)]
    return [
        (a, b) for peers in groups for a in peers for b in peers if a.config == baseline != b.config
    ]


def compare(
    family: Sequence[Sides], noise: Mapping[Panel, Noise], margin: float
) -> dict[Sides, Comparison]:
    """Compare each pair, allowing for how many pairs there are."""
    raw = [_unadjusted(Pair.of(a, b), noise, margin) for a, b in family]
    adjusted = {name: holm([getattr(row, name) for row in raw]).tolist() for name in _ADJUSTED}
    return {
        sides: _decided(replace(row, **{name: ps[at] for name, ps in adjusted.items()}))
        for at, (sides, row) in enumerate(zip(family, raw, strict=True))
    }


def _decided(row: Comparison) -> Comparison:
    if math.isnan(row.p):
        return row
    if row.p_filled < ALPHA:
        return replace(row, verdict="supported")
    if row.negligible:
        return replace(row, verdict="equivalent")
    return replace(row, verdict="this_set_only" if row.p_rerun < ALPHA else "inconclusive")


def _test(pair: Pair, a: Moments, b: Moments) -> _Test:
    a, b = a.take(pair.in_a), b.take(pair.in_b)
    both = (a.n > 0) & (b.n > 0)
    own = both & ~pair.shared
    return _Test(paired_difference((b.means - a.means)[both]), rerun_z(a.take(own), b.take(own)))


def _spread_of(pair: Pair) -> Spread:
    variance = float(pair.differences[pair.paired].var())
    return Spread(variance, all_or_nothing=pair.a.all_or_nothing and pair.b.all_or_nothing)


def _unadjusted(pair: Pair, noise: Mapping[Panel, Noise], margin: float) -> Comparison:
    a, b, span = pair.a, pair.b, pair.a.metric.span
    differences = pair.differences[pair.paired]
    row = Comparison(a.metric.name, a.config, b.config, len(differences))
    if pair.judges_differ:
        return replace(row, reason="judges_differ")
    if row.paired < 2:
        return replace(row, reason="unpaired")
    delta = float(differences.mean()) if abs(differences.mean()) > 1e-9 else 0.0
    sign = 1 if delta >= 0 else -1
    lower, higher = a, b
    behind, ahead = a.means[pair.in_a][pair.paired], b.means[pair.in_b][pair.paired]
    if delta < 0:
        lower, higher, behind, ahead = b, a, ahead, behind
    better = lower if a.metric.lower_is_better else higher
    row = _tested(row, pair, sign, margin)
    spread, sd = _spread_of(pair), _sd_of_difference(noise[a], noise[b])
    grades = max(a.grades, b.grades) if a.grades and b.grades else math.nan
    blamed = np.bincount(pair.blame[pair.changed], minlength=len(BLAMES))
    return replace(
        row,
        delta=delta * span,
        higher=higher.config if delta else None,
        better=better.config if delta and a.metric.direction_known else None,
        in_questions=delta * row.paired,
        in_steps=delta * row.paired * grades,
        in_noise=abs(delta) * span / sd if sd > 0 else math.nan,
        fragility=fragility(behind, ahead),
        gains_to_lose=gains_to_lose(sign * differences) if row.p < ALPHA else 0,
        detectable=spread.detectable(row.paired) * span,
        questions_needed=spread.questions_needed(abs(delta)) if abs(delta) > TOLERANCE else None,
        same_verdicts=pair.same_verdicts,
        passes=int((a.times_full[pair.in_a] > 0).sum()),
        spread=spread,
        gained=int(pair.gained.sum()),
        lost=int(pair.lost.sum()),
        shared=int(pair.shared.sum()),
        blame={name: int(n) for name, n in zip(BLAMES, blamed, strict=True) if n},
    )


def _tested(row: Comparison, pair: Pair, sign: int, margin: float) -> Comparison:
    """The row with its intervals and p values: as seen, and with the missing scores filled."""
    a, b, span = pair.a, pair.b, pair.a.metric.span
    seen = lowest = highest = _test(pair, a.moments, b.moments)
    if a.gaps.any() or b.gaps.any():
        lowest = _test(pair, a.filled(1), b.filled(0))
        highest = _test(pair, a.filled(0), b.filled(1))
    against = lowest if sign > 0 else highest
    keeps_its_sign = sign * (against.estimate.low + against.estimate.high) > 0
    reach = max(abs(end) for test in (seen, lowest, highest) for end in test.estimate[:2])
    return replace(
        row,
        low=seen.estimate.low * span,
        high=seen.estimate.high * span,
        p=seen.estimate.p,
        p_raw=seen.estimate.p,
        p_filled=max(seen.estimate.p, against.estimate.p) if keeps_its_sign else 1.0,
        p_rerun=two_sided_p(max(0, min(sign * seen.z, sign * against.z))),
        filled_low=lowest.estimate.low * span,
        filled_high=highest.estimate.high * span,
        negligible=reach < margin,
    )


def _sd_of_difference(a: Noise, b: Noise) -> float:
    # One judge is assumed, so a side with replays speaks for a side without.
    return math.hypot(b.sd if math.isnan(a.sd) else a.sd, a.sd if math.isnan(b.sd) else b.sd)


def regressions(compared: Mapping[Sides, Comparison]) -> Iterator[Finding]:
    """Where a configuration is really behind the baseline, which is side `a`."""
    for sides, row in compared.items():
        if row.is_regression:
            pair = Pair.of(*sides)
            facts = {"baseline": row.a, "delta": row.delta, "paired": row.paired}
            key = f"regression.{row.verdict if row.better else 'undirected'}"
            yield found(key, "error", row.b, row.metric, pair.named(pair.lost), **facts)
