"""Whether a difference rests on luck: on chance gains, on many tests, or on few verdicts."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ragaskit.stats import TOLERANCE, Floats
from ragaskit.stats.intervals import group_sums


def changed_t_p(differences: Floats, groups: np.ndarray | None = None) -> Floats:
    """Student's t on the questions that changed, but never below what their signs alone can show.

    It works along the last axis. The questions of a group count as one, with their sum.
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
    """Holm's step-down adjustment. NaN is no test, and stays NaN."""
    adjusted = np.array(p_values, dtype=float)
    order = _ascending(adjusted)
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


def benjamini_hochberg(p_values: ArrayLike) -> Floats:
    """The step-up adjustment for the share of false discoveries. NaN stays NaN."""
    # scipy.stats has this, but takes longer to import than most audits take to run.
    adjusted = np.array(p_values, dtype=float)
    order = _ascending(adjusted)[::-1]
    scaled = adjusted[order] * len(order) / np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum.accumulate(scaled)
    return adjusted


def _ascending(p_values: Floats) -> np.ndarray:
    return np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]


def fragility(lower: Floats, higher: Floats) -> np.ndarray:
    """The fewest single scores that would have to change to erase the gap, along the last axis."""
    differences = higher - lower
    gap = np.nansum(differences, axis=-1, keepdims=True)
    paired = ~np.isnan(differences)
    harms = np.concatenate([np.where(paired, higher, 0), np.where(paired, 1 - lower, 0)], axis=-1)
    too_few = np.sort(harms)[..., ::-1].cumsum(-1) < gap - TOLERANCE
    return np.where(gap[..., 0] > TOLERANCE, too_few.sum(-1) + 1, 0)
