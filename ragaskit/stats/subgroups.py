"""Does any group of questions stand out, allowing for how many groups were looked at?

The scores are shuffled among the questions many times. A group stands out when it is further from
the rest than the furthest group of almost every shuffle (Westfall and Young's max-T test).
In a study too large to shuffle quickly, a bound on that chance takes its place.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ragaskit.stats import TOLERANCE, Floats, Indices

_FEWEST = 3  # questions in a group, and outside it
_SHUFFLES = 499
_BATCH = 50
_MOST_SHUFFLED = 20_000  # scores in all


class Outlier(NamedTuple):
    column: int
    group: int
    p: float


def outliers(columns: Sequence["Grouped"], alpha: float) -> list[Outlier]:
    """Find the groups that stand out, the clearest first. All columns list the same questions.

    >>> scores = np.array([0.0] * 8 + [1.0] * 16)
    >>> outliers([Grouped(scores, np.arange(24) // 8, side=-1)], alpha=0.05)
    [Outlier(column=0, group=0, p=0.002)]
    """
    places = [(at, group) for at, column in enumerate(columns) for group in column.groups.tolist()]
    if not places:
        return []
    tested = [column for column in columns if len(column.groups)]
    as_asked = np.arange(len(tested[0].scores))[None]
    distances = np.concatenate([column.distances(as_asked)[0] for column in tested])
    if as_asked.size * len(tested) > _MOST_SHUFFLED:
        ps = len(distances) * np.concatenate([column.bounds() for column in tested])
    else:
        ps = _by_shuffling(tested, distances, alpha)
    order = np.argsort(-distances, kind="stable")
    return [Outlier(places[at][0], places[at][1], float(ps[at])) for at in order if ps[at] <= alpha]


def _by_shuffling(columns: list["Grouped"], distances: Floats, alpha: float) -> Floats:
    """Count how often the furthest group of a shuffle is as far out as each of these."""
    random = np.random.default_rng(0)
    as_far = np.ones(len(distances))
    for done in range(0, _SHUFFLES, _BATCH):
        batch = np.tile(np.arange(len(columns[0].scores)), (min(_BATCH, _SHUFFLES - done), 1))
        orders = random.permuted(batch, axis=1)
        furthest = np.max([column.distances(orders).max(axis=1) for column in columns], axis=0)
        as_far += (furthest[:, None] >= distances - 1e-7).sum(axis=0)
        if as_far.min() > alpha * (_SHUFFLES + 1):
            break  # more shuffles cannot make any group stand out
    return as_far / (_SHUFFLES + 1)


class Grouped:
    """One score from 0 to 1 per question, or NaN, and each question's group, or -1 for none.

    `side` is -1 to look for low groups, 1 for high ones, and 0 for both.
    """

    def __init__(self, scores: Floats, groups: Indices, side: int) -> None:
        self.scores, self.side = np.clip(scores, 0, 1), side
        known = ~np.isnan(self.scores)
        self.known_scores, self.n = self.scores[known], int(known.sum())
        self.by_group = np.argsort(groups[known], kind="stable")
        numbers, self.starts, sizes = np.unique(
            groups[known][self.by_group], return_index=True, return_counts=True
        )
        varies = self.n > 0 and np.ptp(self.known_scores) > TOLERANCE
        self.tested = varies & (numbers >= 0) & (sizes >= _FEWEST) & (self.n - sizes >= _FEWEST)
        self.groups, self.sizes = numbers[self.tested], sizes[self.tested]

    def bounds(self) -> Floats:
        """Bound each group's chance of lying so far out, by Bernstein's inequality."""
        centred = self.known_scores - self.known_scores.mean()
        gaps = np.add.reduceat(centred[self.by_group], self.starts)[self.tested] / self.sizes
        reach = np.where(gaps > 0, centred.max(), -centred.min())
        bounds = np.exp(-self.sizes * gaps**2 / (2 * centred.var() + 2 * reach * abs(gaps) / 3))
        return np.where(self.side * gaps > 0, bounds, 1.0) if self.side else 2 * bounds

    def distances(self, orders: Indices) -> Floats:
        """Measure how far each group is from the rest, for each order of the scores.

        This is the quasi-binomial likelihood ratio. Unlike a t statistic, it is not thrown by a
        single zero among full scores, which is how RAGAS scores often fall.
        """
        shuffled = self.scores[orders]
        if self.n < len(self.scores):
            shuffled = shuffled[~np.isnan(shuffled)].reshape(len(orders), self.n)
        sums = np.add.reduceat(shuffled[:, self.by_group], self.starts, axis=1)[:, self.tested]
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
