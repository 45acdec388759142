"""Would it hold on new questions? Student's t, after adding one row at each end of the scale.

The two added rows keep the interval honest where RAGAS scores pile up at 0 or 1.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ragaskit.stats import ALPHA, Floats

# Student's quantile is slow, and the many pairs of a sweep ask for the same few.
_t_quantile = np.vectorize(lru_cache(maxsize=1024)(special.stdtrit), otypes=[float])


class Estimate(NamedTuple):
    low: float
    high: float
    p: float


class Estimates(NamedTuple):
    low: Floats
    high: Floats
    p: Floats


def padded_t(n: int, total: float, squares: float, bottom: float = 0.0) -> Estimate:
    """From the count, sum and sum of squares. `bottom` is 0 for a mean and -1 for differences."""
    sums = np.array([n, total, squares], dtype=float)
    return Estimate(*map(float, _padded(sums, bottom, ALPHA)))


def mean_interval(scores: Floats, groups: np.ndarray | None = None) -> tuple[float, float]:
    """The 95% interval for the mean of one score per question."""
    if np.isnan(scores).all():
        return math.nan, math.nan
    bottom = min(float(np.nanmin(scores)), 0.0)  # a cosine may dip below 0
    low, high, _ = estimate(scores, bottom, groups)
    return float(low), float(high)


def estimate(
    values: Floats, bottom: float, groups: np.ndarray | None = None, alpha: ArrayLike = ALPHA
) -> Estimates:
    """The interval and p of the mean along the last axis.

    Questions with equal `groups` are not independent, and each counts for less than one.
    """
    known = ~np.isnan(values)
    zeroed = np.where(known, values, 0.0)
    sums = np.stack([known.sum(-1), zeroed.sum(-1), np.square(zeroed).sum(-1)])
    if groups is None:
        return _padded(sums, bottom, alpha)
    n = np.maximum(sums[0], 2)
    residuals = np.where(known, values - (sums[1] / n)[..., None], 0.0)
    count = np.maximum((group_sums(known, groups) > 0).sum(-1), 2)
    between = np.square(group_sums(residuals, groups)).sum(-1) * count / (count - 1)
    independent = np.square(residuals).sum(-1) * n / (n - 1)
    design_effect = np.maximum(between / np.maximum(independent, 1e-12), 1)
    return _padded(sums / design_effect, bottom, alpha, most_freedom=count + 1)


def group_sums(values: np.ndarray, groups: np.ndarray) -> Floats:
    """Sum along the last axis within each group, leaving out NaN."""
    order = np.argsort(groups)
    starts = np.flatnonzero(np.r_[True, groups[order][1:] != groups[order][:-1]])
    return np.add.reduceat(np.nan_to_num(values[..., order].astype(float)), starts, axis=-1)


def _padded(
    sums: Floats, bottom: float, alpha: ArrayLike, most_freedom: ArrayLike = math.inf
) -> Estimates:
    n, total, squares = sums
    centre, error = centre_and_error(n, total, squares, bottom)
    freedom = np.minimum(n + 1, most_freedom)
    half = _t_quantile(freedom, 1 - np.divide(alpha, 2)) * error
    mean = total / np.where(n > 0, n, 1)  # differences of cosines may lie past the ends
    return Estimates(
        low=np.minimum(np.maximum(centre - half, bottom), mean),
        high=np.maximum(np.minimum(centre + half, 1.0), mean),
        p=2 * special.stdtr(freedom, -np.abs(centre) / error),
    )


def centre_and_error(
    n: Floats, total: Floats, squares: Floats, bottom: float
) -> tuple[Floats, Floats]:
    m = n + 2
    centre = (total + bottom + 1) / m
    return centre, np.sqrt((squares + bottom**2 + 1 - m * centre**2) / (m * (m - 1)))


def gains_to_lose(differences: Floats) -> np.ndarray:
    """At most how many of the largest gains must become ties for the interval to include 0."""
    n = (~np.isnan(differences)).sum(-1, keepdims=True)
    known = np.where(np.isnan(differences), 0.0, differences)
    gains = np.insert(np.sort(np.maximum(known, 0))[..., ::-1], 0, 0, axis=-1)
    total = known.sum(-1, keepdims=True) - gains.cumsum(-1)
    squares = np.square(known).sum(-1, keepdims=True) - np.square(gains).cumsum(-1)
    centre, error = centre_and_error(n, total, squares, -1.0)
    return np.asarray(np.argmax(centre <= _t_quantile(n + 1, 1 - ALPHA / 2) * error, axis=-1))


def deserved_decimals(low: float, high: float) -> int:
    """The decimals that reach the first digit of the interval's half-width, and at least two."""
    return max(2, -math.floor(math.log10((high - low) / 2))) if high > low else 2
