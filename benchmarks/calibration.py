"""How often are the intervals and verdicts wrong, on simulated scores whose truth is known?

    python -m benchmarks.calibration [--draws 4000] [--audits 4000]

Intervals are drawn `draws` times in each scenario and size; whole audits are run `audits` times.
"""

import argparse
import json
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import ragaskit as rk
from ragaskit.stats.intervals import estimate, mean_interval
from ragaskit.stats.replays import Moments, replay_sd
from ragaskit.study import Origin, Run

Draw = Callable[[np.random.Generator, int], np.ndarray]
SIZES = (10, 20, 50, 200)
METRIC = "context_recall"


def binary(mean: float) -> Draw:
    return lambda rng, n: (rng.random(n) < mean).astype(float)


def fractions(mean: float, spread: float, most: int) -> Draw:
    """j of m statements pass. A small spread piles the scores at 0 and 1."""

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        m = rng.integers(1, most + 1, n)
        return rng.binomial(m, rng.beta(mean * spread, (1 - mean) * spread, n)) / m

    return draw


def spiked(zeros: float) -> Draw:
    """Continuous around 0.88 with some exact zeros, as answer relevancy is."""
    return lambda rng, n: rng.beta(35.2, 4.8, n) * (rng.random(n) >= zeros)


LEVELS: list[tuple[float, Draw]] = [
    *((p, binary(p)) for p in (0.015, 0.1, 0.35, 0.5, 0.85, 0.97)),
    *((p, fractions(p, s, m)) for p, s, m in ((0.38, 0.3, 3), (0.8, 1, 6), (0.95, 6, 10))),
    *((0.88 * (1 - zeros), spiked(zeros)) for zeros in (0, 0.04, 0.3)),
]


def redrawn(share: float, before: Draw, after: Draw) -> Draw:
    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        a = before(rng, n)
        return np.stack([a, np.where(rng.random(n) < share, after(rng, n), a)])

    return draw


def collapsing(rng: np.random.Generator, n: int) -> np.ndarray:
    """Most questions gain a little and a few fall to 0, for no change in all."""
    a = rng.uniform(0.7, 0.9, n)
    return np.stack([a, (a + rng.uniform(0, 0.08, n)) * (rng.random(n) >= 1 / 21)])


EQUAL_PAIRS: list[Draw] = [
    *(redrawn(share, binary(0.5), binary(0.5)) for share in (0.1, 0.6, 1)),
    redrawn(1, fractions(0.8, 1, 6), fractions(0.8, 1, 6)),
    redrawn(1, spiked(0.04), spiked(0.04)),
    collapsing,
]
PAIRS: list[tuple[float, Draw]] = [
    *((0.0, draw) for draw in EQUAL_PAIRS),
    *((share * 0.4, redrawn(share, binary(0.5), binary(0.9))) for share in (0.1, 0.5, 1)),
    (0.15, redrawn(1, fractions(0.8, 1, 6), fractions(0.95, 1, 8))),
]
# The share of questions on which the judge wavers, and how often it then gives the other verdict.
JUDGES = ((0.05, 0.2), (0.3, 0.5), (1, 0.02), (1, 0.1))


def pass_rates(n: int, wavering: float, flip: float) -> np.ndarray:
    rates = (np.arange(n) % 20 < 7).astype(float)
    at = np.linspace(0, n - 1, max(1, round(wavering * n))).astype(int)
    rates[at] = np.abs(rates[at] - flip)
    return rates


def study_of(**replays: list[np.ndarray]) -> rk.Study:
    """Built directly, since reading tables would be most of a simulation's time."""
    n = len(next(iter(replays.values()))[0])
    rows = pd.DataFrame({"question_id": [f"q{at}" for at in range(n)]})
    origin = Origin(columns={"question_id": "id"})
    return rk.Study(tuple(
        Run(config, rows, pd.DataFrame({METRIC: scores}), replay, origin=origin)
        for config, runs in replays.items()
        for replay, scores in enumerate(runs, 1)
    ))  # fmt: skip


def rate(event: Callable[..., bool], times: int, *arguments: object) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([event(rng, *arguments) for _ in range(times)]))


def covers_level(rng: np.random.Generator, n: int, truth: float, draw: Draw) -> bool:
    low, high = mean_interval(draw(rng, n))
    return low <= truth <= high


def covers_difference(rng: np.random.Generator, n: int, truth: float, draw: Draw) -> bool:
    low, high, _ = estimate(np.diff(draw(rng, n), axis=0)[0], -1.0)
    return low <= truth <= high


def covers_sd(rng: np.random.Generator, n: int, replays: int, judge: tuple[float, float]) -> bool:
    rates = pass_rates(n, *judge)
    scores = (rng.random((n, replays)) < rates[:, None]).astype(float)
    _, low, high = replay_sd(Moments.of(scores), n)
    return low <= np.sqrt((rates * (1 - rates)).sum()) / n <= high


def supports_equals(rng: np.random.Generator, n: int, draw: Draw, lost_zeros: float) -> bool:
    a, b = draw(rng, n)
    b[(b == 0) & (rng.random(n) < lost_zeros)] = np.nan
    (comparison,) = rk.audit(study_of(a=[a], b=[b]))._evidence.comparisons.values()
    return comparison.verdict == "supported"


def exact_false_support(n: int) -> float:
    """For all-or-nothing scores a verdict depends only on wins and losses, so they can be counted.

    This is the worst rate over the share of questions that change, with no simulation error.
    """

    def supported(wins: int, changed: int) -> bool:
        at = np.arange(n)
        a, b = ((wins <= at) & (at < changed)).astype(float), (at < wins).astype(float)
        (comparison,) = rk.audit(study_of(a=[a], b=[b]))._evidence.comparisons.values()
        return comparison.verdict == "supported" and 2 * wins > changed

    changes = np.arange(n + 1)
    fewest = [bisect_left(range(c + 1), True, key=partial(supported, changed=c)) for c in changes]
    either_way = 2 * stats.binom.sf(np.array(fewest) - 1, changes, 0.5)
    # Two systems with equal means and independent verdicts differ on half the questions at most.
    return max(stats.binom.pmf(changes, n, share) @ either_way for share in np.linspace(0, 0.5, 51))


def contradicts_truth(
    rng: np.random.Generator, n: int, reruns: int, judge: tuple[float, float]
) -> bool:
    published, *others = (rng.random((reruns + 1, n)) < pass_rates(n, *judge)).astype(float)
    report = rk.audit(study_of(a=others), f"{METRIC}: a {published.mean():.3f}")
    return report._results[0].verdict == "contradicted"


def supports_false_gain(rng: np.random.Generator, n: int, draw: Draw) -> bool:
    """The author publishes whichever of two equal systems came out ahead."""
    a, b = sorted(draw(rng, n), key=np.mean)
    claim = f"{METRIC}: a {a.mean():.3f} -> b {b.mean():.3f}"
    return rk.audit(study_of(a=[a], b=[b]), claim)._results[0].verdict == "supported"


def measure(draws: int, audits: int) -> Iterator[tuple[str, float]]:
    """The worst scenario of each kind."""
    coverage = {
        "a mean": (covers_level, LEVELS),
        "a difference": (covers_difference, PAIRS),
        "a replay SD": (covers_sd, list(product((2, 5), JUDGES))),
    }
    for name, (event, cases) in coverage.items():
        yield f"covers {name}", min(rate(event, draws, n, *case) for n in SIZES for case in cases)
    yield "supports equal binary systems, exactly", max(map(exact_false_support, SIZES))
    # The padding makes false support rare on few questions, so the audits go to larger sets.
    errors = {
        "supports equal systems": (supports_equals, product(EQUAL_PAIRS, [0])),
        "supports equal systems, zeros lost": (supports_equals, product(EQUAL_PAIRS, [0.3])),
        "supports a false gain": (supports_false_gain, product(EQUAL_PAIRS)),
    }
    for name, (event, cases) in errors.items():
        yield name, max(rate(event, audits, n, *case) for case in cases for n in SIZES[2:])
    reruns = product(SIZES[1:], (1, 2, 5), JUDGES)
    yield "contradicts a true level", max(rate(contradicts_truth, audits // 4, *c) for c in reruns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=4000)
    parser.add_argument("--audits", type=int, default=4000)
    for name, figure in measure(**vars(parser.parse_args())):
        print(json.dumps({name: round(figure, 4)}), flush=True)
