"""The fractions that scores and printed means can be."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from ragaskit.stats import Flags, Floats

PrintedValue = tuple[Fraction, Fraction]  # the value, and the worth of its last digit


def finest_denominator(scores: Floats, most: int) -> int | None:
    """Return the largest m, where every score is some j/m in lowest terms; else None."""
    left = np.unique(scores[~np.isnan(scores)])
    if not len(left) or len(left) > most**2:
        return None
    slack = _rounding(left)
    for m in range(1, most + 1):
        # Rounded digits fit some large denominator by chance, so they vouch for small ones only.
        allowed = slack if m * m * slack < 0.5 else 1e-6
        left = left[np.abs(left - np.round(left * m) / m) > allowed]
        if not len(left):
            return m
    return None


def are_ratios(scores: Floats, most: int) -> Flags:
    """Flag the scores that are some j/m, with m up to `most`."""
    slack = _rounding(scores)
    fits = np.zeros(len(scores), dtype=bool)
    for m in range(most // 2, most + 1):  # a smaller m divides one of these
        fits |= np.abs(scores - np.round(scores * m) / m) <= slack
        if fits.all():
            break
    return fits


def _rounding(scores: Floats) -> float:
    """Return how far from its fraction a score may sit, going by the decimals that were saved."""
    decimals = 2
    while decimals < 6 and (np.abs(scores - scores.round(decimals)) > 1e-12).any():
        decimals += 1
    return 0.5 * 10.0**-decimals + 1e-9


def prints_as(mean: float, printed: PrintedValue, truncated: bool = False) -> bool:
    """Whether a mean, rounded or cut off, gives the printed digits."""
    value, unit = map(float, printed)
    slack = 1e-9  # RAGAS adds 1e-10 to some denominators
    if truncated:
        return value - slack <= mean < value + unit - slack
    return abs(mean - value) <= unit / 2 + slack


def is_attainable(printed: PrintedValue, steps: int, truncated: bool = False) -> bool:
    """Whether some k/steps is printed so."""
    value, unit = printed
    if truncated:
        return math.ceil(value * steps) < (value + unit) * steps
    return math.ceil((value - unit / 2) * steps) <= (value + unit / 2) * steps


def fitting_counts(
    values: Iterable[PrintedValue], most: int, grades: int = 1, truncated: bool = False
) -> list[int]:
    """List the counts of questions, up to `most`, on which steps of 1/grades give every value."""
    counts = list(range(1, most + 1))
    for value in set(values):
        counts = [
            n
            for n in counts
            if n * grades * value[1] >= 1 or is_attainable(value, n * grades, truncated)
        ]
    return counts


def coincidence(values: Iterable[PrintedValue], most: int, grades: int = 1) -> float:
    """Return the chance that arbitrary digits would fit some count up to `most`."""
    steps = np.arange(1, most + 1) * grades
    chances = np.ones(most)
    for _, unit in set(values):
        chances *= np.minimum(1, steps * float(unit))
    return min(1.0, float(chances.sum()))
