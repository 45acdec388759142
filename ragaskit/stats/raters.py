"""How well two raters agree, and the mean that people would give from a sample of their labels."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ragaskit.stats import ALPHA, TOLERANCE, Flags, Floats
from ragaskit.stats.intervals import centre_and_error, sums

# Two added rows, as (judge's scores, labels), keep an interval honest with few labels.
MEAN_PADDING = ([0.0, 1.0], [1.0, 0.0])  # judged as wrongly as can be
DIFFERENCE_PADDING = ([0.0, 0.0], [1.0, -1.0])  # the largest changes, both missed by the judge

Counts = tuple[int, int, int, int]

_DRAWS = 4000
_SMALL_SAMPLE = 200


class Corrected(NamedTuple):
    estimate: float
    low: float
    high: float
    more_labels: int | None  # that would halve the interval; None if labelling all rows would not


def confusion(first: Flags, second: Flags) -> Counts:
    """Count the rows that both raters pass, the first alone, the second alone, and neither."""
    both, only_first, only_second, neither = np.bincount(2 * ~first + ~second, minlength=4).tolist()
    return both, only_first, only_second, neither


def kappa(counts: Counts) -> tuple[float, float, float]:
    """Return Cohen's kappa, with the 95% interval that Jeffreys's prior gives.

    Kappa is NaN when both raters give one and the same verdict throughout.

    >>> round(kappa((40, 10, 10, 40))[0], 6)
    0.6
    """
    if max(counts[0], counts[3]) == sum(counts):
        return math.nan, math.nan, math.nan
    value = float(_kappa(np.array(counts) / sum(counts)))
    draws = _kappa(np.random.default_rng(0).dirichlet(np.add(counts, 0.5), _DRAWS).T)
    low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2])
    return value, min(float(low), value), max(float(high), value)


def _kappa(shares: Floats) -> Floats:
    both, first, second, neither = shares
    by_chance = (both + first) * (both + second) + (neither + first) * (neither + second)
    return np.asarray((both + neither - by_chance) / (1 - by_chance))


def corrected(
    scores: Floats,
    labels: Floats,
    padding: tuple[list[float], list[float]] = MEAN_PADDING,
    groups: np.ndarray | None = None,
) -> Corrected:
    """Correct the judge's mean by its errors on a random sample: prediction-powered inference.

    `labels` line up with `scores`, and are NaN outside the sample. The judge counts only so far
    as it predicts the labels, so a useless one leaves the mean of the labels alone. Questions
    with equal `groups` are not independent.
    """
    scored = ~np.isnan(scores)
    scores, labels = scores[scored], labels[scored]
    sample = ~np.isnan(labels)
    n, total = int(sample.sum()), len(scores)
    judge, people = np.r_[scores[sample], padding[0]], np.r_[labels[sample], padding[1]]
    weight = np.clip(np.cov(judge, people)[0, 1] / max(judge.var(ddof=1), 1e-12), 0, 1)
    errors = people - weight * judge
    estimate = weight * scores.mean() + errors[:n].mean()
    centre = weight * scores.mean() + errors.mean()
    bottom = min(padding[1])

    # The variance has two parts: which rows were labelled, and which questions were asked.
    # The first is worked out for each number of labels from today's to all.
    sizes = np.arange(n, total + 1)
    squares = np.square(errors - errors.mean())
    spread = (squares[:n].mean() * sizes + squares[n:].sum()) / (sizes + 1)
    of_labels = spread / (sizes + 2) * (1 - sizes / total)
    of_questions, freedom = people.var(ddof=1) / total, float(n)
    if groups is not None:
        # Each question's part in the estimate. A labelled one speaks for the unlabelled too.
        parts = weight * scores + errors[:n].mean()
        parts[sample] += (errors[:n] - errors[:n].mean()) * total / n
        count, summed, squared = sums(parts, groups[scored])
        _, error = centre_and_error(count, summed, squared, bottom)
        # The groups' variance includes the labels' own, which is counted already.
        counted = errors[:n].var() / n * (1 - n / total) * (count / (count + 2)) ** 2
        of_questions, freedom = max(of_questions, error**2 - counted), min(n, count + 1)
        centre = (count * centre + bottom + 1) / (count + 2)
    halves = special.stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(of_labels + of_questions)
    enough = np.flatnonzero(halves <= halves[0] / 2)

    estimate = np.clip(estimate, bottom, 1)
    low, high = max(centre - halves[0], bottom), min(centre + halves[0], 1)
    more = int(enough[0]) if len(enough) else None
    return Corrected(float(estimate), float(min(low, estimate)), float(max(high, estimate)), more)


def could_be_random(scores: Floats, sample: Flags) -> bool:
    """Whether one random sample in a thousand has a mean this far from that of all the scores."""
    n, total = int(sample.sum()), len(scores)
    gap = abs(scores[sample].mean() - scores.mean()) - TOLERANCE
    if gap <= 3.3 * math.sqrt(scores.var() / n * (total - n) / max(total - 1, 1)):
        return True
    if n > _SMALL_SAMPLE:
        return False
    # The normal curve makes too much of three failures in a sample from rows that seldom fail.
    means = np.random.default_rng(0).choice(scores, (_DRAWS, n)).mean(1)
    return bool(np.mean(np.abs(means - scores.mean()) >= gap) >= 0.001)
