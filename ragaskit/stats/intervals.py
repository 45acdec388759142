"""Would it hold on new questions? Intervals, the tests that go with them, and their power.

The interval is Student's t after adding one row at each end of the scale. The two rows keep it
honest where scores pile up at 0 or 1. Functions work along the last axis, so that one call serves
many pairs of configurations.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ragaskit.stats import ALPHA, TOLERANCE, Floats, Z

Numbers = Any  # one number, or an array of them

_POWER_Z = Z + 0.8416212335729143  # standard errors from no effect to one found 80% of the time
_FEWEST_QUESTIONS = 20  # below this, the formula for the questions needed was not found to hold

# Student's quantile is slow, and the many pairs of a sweep ask for the same few.
_t_quantile = np.vectorize(lru_cache(maxsize=1024)(special.stdtrit), otypes=[float])


class Estimate(NamedTuple):
    low: Numbers
    high: Numbers
    p: Numbers


def mean_interval(scores: Floats, groups: np.ndarray | None = None) -> tuple[float, float]:
    """Return the 95% interval for the mean of one score per question."""
    if np.isnan(scores).all():
        return math.nan, math.nan
    bottom = min(float(np.nanmin(scores)), 0.0)  # a cosine may dip below 0
    low, high, _ = estimate(scores, bottom, groups)
    return float(low), float(high)


def estimate(
    values: Floats, bottom: float, groups: np.ndarray | None = None, alpha: ArrayLike = ALPHA
) -> Estimate:
    """Return the interval and p of the mean. `bottom` is 0 for scores and -1 for differences.

    Questions with equal `groups` are not independent, so the groups take the place of the rows.
    A few groups may all be alike by luck, and so the two added rows count as whole groups.
    """
    return padded_t(*sums(values, groups), bottom, alpha)


def sums(values: Floats, groups: np.ndarray | None) -> tuple[Numbers, Numbers, Numbers]:
    """Return the count, the sum and the sum of squares of the values, or of the groups' means.

    Groups are weighted by their size, so a few large ones count for less than many (Kish).
    """
    known = ~np.isnan(values)
    zeroed = np.where(known, values, 0.0)
    n, total = known.sum(-1), zeroed.sum(-1)
    if groups is None:
        return n, total, np.square(zeroed).sum(-1)
    sizes, mean = group_sums(known, groups), total / np.maximum(n, 1)
    weight = n / np.maximum(np.square(sizes).sum(-1), 1)  # of one question
    residuals = group_sums(zeroed, groups) - sizes * mean[..., None]
    squares = weight * n * mean**2 + weight**2 * np.square(residuals).sum(-1)
    return weight * n, weight * total, squares


def variance_by_group(values: Floats, groups: np.ndarray | None) -> tuple[Numbers, Numbers]:
    """Return the variance of the groups' means, and how many values count as one group."""
    count, total, squares = sums(values, groups)
    count = np.maximum(count, 1)
    size = np.maximum((~np.isnan(values)).sum(-1) / count, 1)
    return np.maximum(squares / count - (total / count) ** 2, 0), size


def padded_t(
    n: Numbers, total: Numbers, squares: Numbers, bottom: float = 0.0, alpha: ArrayLike = ALPHA
) -> Estimate:
    """Return the interval and p of a mean, from the count, the sum and the sum of squares."""
    centre, error = centre_and_error(n, total, squares, bottom)
    half = _t_quantile(n + 1, 1 - np.divide(alpha, 2)) * error
    mean = total / np.where(n > 0, n, 1)  # differences of cosines may lie past the ends
    return Estimate(
        low=np.minimum(np.maximum(centre - half, bottom), mean),
        high=np.maximum(np.minimum(centre + half, 1.0), mean),
        p=2 * special.stdtr(n + 1, -np.abs(centre) / error),
    )


def centre_and_error(
    n: Numbers, total: Numbers, squares: Numbers, bottom: float
) -> tuple[Numbers, Numbers]:
    """Return the mean and its standard error, after adding a row at `bottom` and one at 1."""
    m = n + 2
    centre = (total + bottom + 1) / m
    return centre, np.sqrt((squares + bottom**2 + 1 - m * centre**2) / (m * (m - 1)))


def group_sums(values: np.ndarray, groups: np.ndarray) -> Floats:
    """Sum within each group, in the order of the groups' numbers. There must be no NaN."""
    order = np.argsort(groups)
    starts = np.flatnonzero(np.r_[True, groups[order][1:] != groups[order][:-1]])
    return np.add.reduceat(values[..., order].astype(float), starts, axis=-1)


def deserved_decimals(low: float, high: float) -> int:
    """Return the decimals that reach the first digit of the half-width, and at least two."""
    return max(2, -math.floor(math.log10((high - low) / 2))) if high > low else 2


def changed_t_p(differences: Floats, groups: np.ndarray | None = None) -> Floats:
    """Return the p of Student's t on the questions that changed: the ordinary test.

    It is never below what their signs alone can show. A group counts as one question, with its sum.
    """
    values = np.where(np.isnan(differences), 0.0, differences)
    if groups is not None:
        values = group_sums(values, groups)
    changed = (np.abs(values) > TOLERANCE).sum(-1)
    freedom = np.maximum(changed - 1, 1)
    z_squared = values.sum(-1) ** 2 / np.maximum(np.square(values).sum(-1), 1e-18)
    t = np.sqrt(z_squared * freedom / np.maximum(changed - z_squared, 1e-12))
    p = np.maximum(2 * special.stdtr(freedom, -t), 0.5**changed)
    return np.where(changed > 1, p, 1.0)


def holm(p_values: ArrayLike) -> Floats:
    """Adjust p-values for their number, by Holm's method. NaN is no test, and stays NaN."""
    adjusted = np.array(p_values, dtype=float)
    order = _ascending(adjusted)
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


def benjamini_hochberg(p_values: ArrayLike) -> Floats:
    """Adjust p-values for the share of false discoveries. NaN stays NaN."""
    # scipy.stats has this, but takes longer to import than most audits take to run.
    adjusted = np.array(p_values, dtype=float)
    order = _ascending(adjusted)[::-1]
    scaled = adjusted[order] * len(order) / np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum.accumulate(scaled)
    return adjusted


def _ascending(p_values: Floats) -> np.ndarray:
    return np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]


def fragility(lower: Floats, higher: Floats) -> np.ndarray:
    """Count the fewest single scores that would have to change to erase the gap."""
    differences = higher - lower
    gap = np.nansum(differences, axis=-1, keepdims=True)
    paired = ~np.isnan(differences)
    harms = np.concatenate([np.where(paired, higher, 0), np.where(paired, 1 - lower, 0)], axis=-1)
    too_few = np.sort(harms)[..., ::-1].cumsum(-1) < gap - TOLERANCE
    return np.where(gap[..., 0] > TOLERANCE, too_few.sum(-1) + 1, 0)


def gains_to_lose(differences: Floats) -> np.ndarray:
    """Count at most how many of the largest gains must vanish for the interval to include 0."""
    n = (~np.isnan(differences)).sum(-1, keepdims=True)
    known = np.where(np.isnan(differences), 0.0, differences)
    gains = np.insert(np.sort(np.maximum(known, 0))[..., ::-1], 0, 0, axis=-1)
    total = known.sum(-1, keepdims=True) - gains.cumsum(-1)
    squares = np.square(known).sum(-1, keepdims=True) - np.square(gains).cumsum(-1)
    centre, error = centre_and_error(n, total, squares, -1.0)
    return np.asarray(np.argmax(centre <= _t_quantile(n + 1, 1 - ALPHA / 2) * error, axis=-1))


@dataclass(frozen=True)
class Spread:
    """The variance of one question's difference between two configurations, for planning.

    A gain counts as shown when the interval would exclude 0 four times in five. Where questions
    are related, a group stands for one question, and new questions are taken to come in new groups.
    """

    between_questions: Numbers  # the part that replays cannot shrink
    between_replays: float = 0.0  # both sides' judge noise, in one replay
    all_or_nothing: Numbers = False
    group_size: Numbers = 1.0

    def variance(self, gain: Numbers, replays: int) -> Numbers:
        # With scores of 0 or 1, a gain can come only from that share of questions jumping.
        least = np.where(self.all_or_nothing, gain * (1 - gain), 0.0)
        noise = self.between_replays / (replays * self.group_size)
        return np.maximum(self.between_questions + noise, least)

    def detectable(self, questions: Numbers, replays: int = 1) -> Numbers:
        """Return the smallest gain that this many questions can show."""
        n = questions / self.group_size
        gain = _POWER_Z * np.sqrt(n * self.variance(0, replays) + 2) / n
        # With the least variance of all-or-nothing scores, the same equation is a quadratic.
        c = _POWER_Z**2
        least = (c + np.sqrt(c**2 + 8 * c * (1 + c / n))) / (2 * (n + c))
        return np.minimum(np.maximum(gain, least * self.all_or_nothing), 1.0)

    def questions_needed(self, gain: Numbers, replays: int = 1) -> Numbers:
        """Return how many questions it takes to show a gain."""
        c, v = _POWER_Z**2, self.variance(gain, replays)
        needed = (c * v + np.sqrt((c * v) ** 2 + 8 * c * gain**2)) / (2 * gain**2)
        groups = np.maximum(needed, _FEWEST_QUESTIONS)
        return np.ceil(groups * self.group_size).astype(int).tolist()

    def power(self, gain: float, questions: int, replays: int = 1) -> float:
        """Return the chance that this many questions show the gain."""
        n = questions / self.group_size
        error = math.sqrt(n * self.variance(gain, replays) + 2) / n
        return float(special.ndtr(gain / error - Z))
