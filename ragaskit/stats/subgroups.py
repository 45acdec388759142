"""Does any group of questions stand out, allowing for how many groups were looked at?

The questions are dealt to the groups at random, many times. A group stands out when it is further
from the rest than the furthest group of almost every deal (Westfall and Young's max-T test).
In a study too large to deal quickly, a bound on that chance takes its place.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ragaskit.stats import TOLERANCE, Floats

FEWEST = 3  # questions in a group, and outside it
_DEALS = 499
_DEALS_AT_ONCE = 50
_MOST_DEALT = 20_000  # scores in all


class Grouped(NamedTuple):
    """One score from 0 to 1 per question, or NaN, and the number of each question's group."""

    scores: Floats
    groups: NDArray[np.intp]  # -1 for a question that is in none
    side: int  # -1 to look for low groups, 1 for high ones, 0 for both


class Outlier(NamedTuple):
    column: int
    group: int
    p: float


def outliers(columns: Sequence[Grouped], alpha: float) -> list[Outlier]:
    """The groups that stand out, the clearest first. All columns list the same questions.

    >>> scores = np.array([0.0] * 8 + [1.0] * 16)
    >>> outliers([Grouped(scores, np.arange(24) // 8, side=-1)], alpha=0.05)
    [Outlier(column=0, group=0, p=0.002)]
    """
    tests = {at: _Test(column) for at, column in enumerate(columns)}
    tests = {at: test for at, test in tests.items() if test.is_possible}
    if not tests:
        return []
    questions = len(columns[0].scores)
    seen = {at: test.distances(np.arange(questions)[None])[0] for at, test in tests.items()}
    distances = np.concatenate(list(seen.values()))
    if questions * len(tests) > _MOST_DEALT:
        ps = len(distances) * np.concatenate([test.bounds() for test in tests.values()])
    else:
        ps = _by_dealing(list(tests.values()), distances, alpha)
    places = [(at, int(group)) for at, test in tests.items() for group in test.groups]
    order = np.argsort(-distances, kind="stable")
    return [Outlier(places[at][0], places[at][1], float(ps[at])) for at in order if ps[at] <= alpha]


def _by_dealing(tests: list["_Test"], distances: Floats, alpha: float) -> Floats:
    """How often the furthest group of a deal is as far out as each of these."""
    random = np.random.default_rng(0)
    as_far = np.ones(len(distances))
    for done in range(0, _DEALS, _DEALS_AT_ONCE):
        unshuffled = np.arange(len(tests[0].scores))
        batch = np.tile(unshuffled, (min(_DEALS_AT_ONCE, _DEALS - done), 1))
        orders = random.permuted(batch, axis=1)
        furthest = np.max([test.distances(orders).max(axis=1) for test in tests], axis=0)
        as_far += (furthest[:, None] >= distances - 1e-7).sum(axis=0)
        if as_far.min() > alpha * (_DEALS + 1):
            break  # more deals cannot make any group stand out
    return as_far / (_DEALS + 1)


class _Test:
    """One column's groups, each held against the rest."""

    def __init__(self, column: Grouped) -> None:
        self.scores, self.side = np.clip(column.scores, 0, 1), column.side
        known = ~np.isnan(self.scores)
        self.known_scores = self.scores[known]
        self.n = len(self.known_scores)
        self.by_group = np.argsort(column.groups[known], kind="stable")
        groups, self.starts, sizes = np.unique(
            column.groups[known][self.by_group], return_index=True, return_counts=True
        )
        self.tested = (groups >= 0) & (sizes >= FEWEST) & (self.n - sizes >= FEWEST)
        self.groups, self.sizes = groups[self.tested], sizes[self.tested]
        self.is_possible = bool(self.tested.any() and np.ptp(self.known_scores) > TOLERANCE)

    def bounds(self) -> Floats:
        """For each group, at most the chance of being dealt so far out: Bernstein's inequality."""
        centred = self.known_scores - self.known_scores.mean()
        gaps = np.add.reduceat(centred[self.by_group], self.starts)[self.tested] / self.sizes
        reach = np.where(gaps > 0, centred.max(), -centred.min())
        bounds = np.exp(-self.sizes * gaps**2 / (2 * centred.var() + 2 * reach * abs(gaps) / 3))
        return np.where(self.side * gaps > 0, bounds, 1.0) if self.side else 2 * bounds

    def distances(self, orders: NDArray[np.intp]) -> Floats:
        """How far each group is from the rest, for each order in which the scores are dealt.

        This is the quasi-binomial likelihood ratio. Unlike a t statistic, it is not thrown by a
        single zero among full scores, which is how RAGAS scores often fall.
        """
        dealt = self.scores[orders]
        if self.n < len(self.scores):
            dealt = dealt[~np.isnan(dealt)].reshape(len(orders), self.n)
        sums = np.add.reduceat(dealt[:, self.by_group], self.starts, axis=1)[:, self.tested]
        mean, others = self.known_scores.mean(), self.n - self.sizes
        inside, outside = sums / self.sizes, (self.known_scores.sum() - sums) / others
        deviance = self.sizes * _divergence(inside, mean) + others * _divergence(outside, mean)
        dispersion = self.known_scores.var() / (mean * (1 - mean))
        distances = np.sqrt(2 * np.maximum(deviance, 0) / dispersion)
        if self.side:
            distances *= self.side * np.sign(inside - outside)
        return np.asarray(distances)


def _divergence(means: Floats, expected: float) -> Floats:
    means = np.clip(means, 0, 1)
    return np.asarray(special.rel_entr(means, expected) + special.rel_entr(1 - means, 1 - expected))
