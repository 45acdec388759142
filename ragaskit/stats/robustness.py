"""Guards against a finding that rests on luck: many tests, or few verdicts."""

from collections.abc import Sequence

import numpy as np

from ragaskit.stats import TOLERANCE, Floats


def holm(p_values: Sequence[float]) -> Floats:
    """Holm's step-down adjustment. NaN is no test, and stays NaN."""
    adjusted = np.array(p_values, dtype=float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


def fragility(lower: Floats, higher: Floats) -> int:
    """The fewest single scores that would have to change to erase the gap between two sides."""
    gap = (higher - lower).sum()
    if gap <= TOLERANCE:
        return 0
    harms = np.sort(np.concatenate([higher, 1 - lower]))[::-1]
    return int(np.searchsorted(harms.cumsum(), gap - TOLERANCE)) + 1
