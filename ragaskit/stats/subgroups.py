"""Does any group of questions stand out, allowing for how many groups were looked at?

The questions are dealt to the groups at random, many times. A group stands out when it is further
from the rest than the furthest group of almost every deal (Westfall and Young's max-T test).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ragaskit.stats import TOLERANCE, Floats

FEWEST = 3  # questions in a group, and outside it
_DEALS, _DEALS_WHEN_LARGE = 999, 199
_LARGE = 200_000  # scores in all
_AT_ONCE = 1_000_000  # scores shuffled in one step, which bounds memory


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
    [Outlier(column=0, group=0, p=0.001)]
    """
    tests = {at: _Test(column) for at, column in enumerate(columns)}
    tests = {at: test for at, test in tests.items() if test.is_possible}
    if not tests:
        return []
    questions = len(columns[0].scores)
    seen = {at: test.distances(np.arange(questions)[None])[0] for at, test in tests.items()}
    furthest = max(distances.max() for distances in seen.values())

    deals = _DEALS if questions * len(tests) <= _LARGE else _DEALS_WHEN_LARGE
    random = np.random.default_rng(0)
    by_chance = np.empty(0)
    while len(by_chance) < deals:
        batch = min(max(_AT_ONCE // questions, 1), 100, deals - len(by_chance))
        orders = random.permuted(np.tile(np.arange(questions), (batch, 1)), axis=1)
        dealt = [test.distances(orders).max(axis=1) for test in tests.values()]
        by_chance = np.append(by_chance, np.max(dealt, axis=0))
        if _p_value(furthest, by_chance, deals) > alpha:
            return []

    found = []
    for at, distances in seen.items():
        for group, distance in zip(tests[at].groups, distances, strict=True):
            p = _p_value(distance, by_chance, deals)
            if p <= alpha:
                found.append((-distance, Outlier(at, int(group), p)))
    return [outlier for _, outlier in sorted(found)]


def _p_value(distance: float, by_chance: Floats, deals: int) -> float:
    return (1 + int((by_chance >= distance - 1e-7).sum())) / (deals + 1)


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
