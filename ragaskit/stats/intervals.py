"""Would it hold on new questions? Student's t, after adding one row at each end of the scale.

The two added rows keep the interval honest where RAGAS scores pile up at 0 or 1.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ragaskit.stats import ALPHA, Floats


class Estimate(NamedTuple):
    low: float
    high: float
    p: float


def _centre_and_error(
    n: int, total: Floats, squares: Floats, bottom: float
) -> tuple[Floats, Floats]:
    m = n + 2
    centre = (total + bottom + 1) / m
    return centre, np.sqrt((squares + bottom**2 + 1 - m * centre**2) / (m * (m - 1)))


def padded_t(n: int, total: float, squares: float, bottom: float = 0.0) -> Estimate:
    """From the count, sum and sum of squares. `bottom` is 0 for a mean and -1 for differences."""
    centre, error = map(float, _centre_and_error(n, np.asarray(total), np.asarray(squares), bottom))
    half = float(special.stdtrit(n + 1, 1 - ALPHA / 2)) * error
    p = 2 * float(special.stdtr(n + 1, -abs(centre) / error))
    mean = float(total) / max(n, 1)  # differences of cosines may lie past the ends
    return Estimate(min(max(centre - half, bottom), mean), max(min(centre + half, 1.0), mean), p)


def mean_interval(scores: Floats) -> tuple[float, float]:
    """The 95% interval for the mean of one score per question."""
    known = scores[~np.isnan(scores)]
    if not len(known):
        return math.nan, math.nan
    bottom = min(float(known.min()), 0.0)  # a cosine may dip below 0
    return padded_t(len(known), known.sum(), np.square(known).sum(), bottom)[:2]


def paired_difference(differences: Floats) -> Estimate:
    return padded_t(len(differences), differences.sum(), np.square(differences).sum(), -1.0)


def gains_to_lose(differences: Floats) -> int:
    """At most how many of the largest gains must become ties for the interval to include 0."""
    gains = np.sort(differences[differences > 0])[::-1]
    total = differences.sum() - np.r_[0, gains.cumsum()]
    squares = np.square(differences).sum() - np.r_[0, np.square(gains).cumsum()]
    centre, error = _centre_and_error(len(differences), total, squares, -1.0)
    return int(np.argmax(centre <= special.stdtrit(len(differences) + 1, 1 - ALPHA / 2) * error))


def deserved_decimals(low: float, high: float) -> int:
    """The decimals that reach the first digit of the interval's half-width, and at least two."""
    return max(2, -math.floor(math.log10((high - low) / 2))) if high > low else 2
