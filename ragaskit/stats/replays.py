"""Would a rerun on these questions show it? The noise between replays."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ragaskit.stats import TOLERANCE, Flags, Floats, Z
from ragaskit.stats.intervals import mean_interval


class Moments(NamedTuple):
    """Per question: how many scores it has, their sum, and the sum of their squares."""

    n: Floats
    total: Floats
    squares: Floats

    @classmethod
    def of(cls, scores: Floats) -> "Moments":
        """Sum up a table with a row per question and a column per replay."""
        known = ~np.isnan(scores)
        zeroed = np.where(known, scores, 0.0)
        return cls(known.sum(1, dtype=float), zeroed.sum(1), np.square(zeroed).sum(1))

    def take(self, at: np.ndarray) -> "Moments":
        return Moments(self.n[at], self.total[at], self.squares[at])

    def only(self, which: Flags) -> "Moments":
        """Keep the scores of these questions alone."""
        return Moments(self.n * which, self.total * which, self.squares * which)

    def filled(self, gaps: np.ndarray, score: Floats | float) -> "Moments":
        """Add this score to each question, `gaps` times."""
        added = score * gaps
        return Moments(self.n + gaps, self.total + added, self.squares + score * added)

    @property
    def means(self) -> Floats:
        with np.errstate(invalid="ignore"):  # 0/0 is NaN, as wanted
            return self.total / self.n

    @property
    def variances(self) -> Floats:
        """Sample variances, and 0 for a question with under two scores."""
        spread = (self.squares - self.total * self.means) / np.maximum(self.n - 1, 1)
        return np.where(spread > TOLERANCE**2 / 2, spread, 0.0)


def replay_sd(repeated: Moments, questions: int) -> tuple[float, float, float]:
    """Estimate the SD of a run's mean over `questions`, and its interval, from repeated scores."""
    n, variances = repeated.n, repeated.variances
    largest_possible = (np.floor(n / 2) * np.ceil(n / 2) / (n * (n - 1))).max()
    shares = (variances.mean() / largest_possible, *mean_interval(variances / largest_possible))
    sd, low, high = (math.sqrt(share * largest_possible / questions) for share in shares)
    return sd, low, high


def ranges(scores: Floats) -> Floats:
    """Return each row's highest score less its lowest; NaN where it has none."""
    return np.asarray(np.fmax.reduce(scores, 1) - np.fmin.reduce(scores, 1))


def disagreement(group: np.ndarray, scores: Floats, groups: int) -> Floats:
    """Return the share of each group's pairs of scores that differ; NaN with under two scores."""
    # Scores lie from -1 to 1, so one sort of these numbers orders them within their groups.
    ordered = np.sort(4 * group + 2 + scores)
    group = (ordered / 4).astype(int)
    starts = np.flatnonzero(np.diff(ordered, prepend=-1) > TOLERANCE)
    alike = np.diff(starts, append=len(scores))
    agreeing = np.bincount(group[starts], alike * (alike - 1), groups)
    sizes = np.bincount(group, minlength=groups)
    return 1 - agreeing / np.where(sizes > 1, sizes * (sizes - 1), np.nan)


def rerun_band(sd: float, questions: int, replays: int, reruns: int) -> float:
    """Return how far a run may lie from the mean of `reruns` others, by the SD from `replays`."""
    return Z * math.sqrt(((sd * questions) ** 2 + 1 / replays) * (1 + 1 / reruns)) / questions


def unmeasured_band(mean: float, questions: int) -> float:
    """Return the band for a single run, as if every verdict were a toss of a weighted coin."""
    return Z * math.sqrt((questions * max(mean * (1 - mean), 0) + 1) * 2) / questions


def rerun_z(a: Moments, b: Moments, among: Flags | bool = True) -> Floats:
    """Return the z of the rerun test, which swaps the two sides' scores within each question.

    It works along the last axis, on the questions `among`, which must be scored on both sides.
    """
    pooled = Moments(a.n + b.n, a.total + b.total, a.squares + b.squares)
    weights = 1 / np.maximum(a.n, 1) + 1 / np.maximum(b.n, 1)
    variance = (pooled.variances * weights * among).sum(-1)
    total = np.where(among, b.means - a.means, 0.0).sum(-1)
    return np.asarray(total / np.sqrt(np.where(variance > 0, variance, np.inf)))


def two_sided_p(z: Floats) -> Floats:
    return np.asarray(2 * special.ndtr(-np.abs(z)))
