import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from ragaskit.stats import intervals, lattice, replays
from ragaskit.stats.intervals import Spread
from ragaskit.stats.replays import Moments

SEEDS = range(10)


@pytest.mark.parametrize("seed", SEEDS)
def test_padded_t_is_scipys_t_on_the_padded_sample(seed):
    rng = np.random.default_rng(seed)
    scores, differences = rng.random(rng.integers(1, 60)), rng.uniform(-0.5, 1, 30)
    level = stats.ttest_1samp([*scores, 0, 1], 0).confidence_interval()
    change = stats.ttest_1samp([*differences, -1, 1], 0)
    assert intervals.mean_interval(scores) == pytest.approx(np.clip(level, 0, 1))
    expected = (*change.confidence_interval(), change.pvalue)
    assert intervals.estimate(differences, -1.0) == pytest.approx(expected)


@pytest.mark.parametrize(("wins", "p"), [(0, 1), (1, 0.5758), (5, 0.0566), (6, 0.0303)])
def test_wins_of_twenty(wins, p):
    differences = (np.arange(20) < wins).astype(float)
    assert intervals.estimate(differences, -1.0).p == pytest.approx(p, abs=5e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_gains_to_lose_matches_zeroing_them_one_by_one(seed):
    differences = np.sort(np.random.default_rng(seed).uniform(-0.1, 0.8, 30))[::-1].copy()
    claimed, zeroed = intervals.gains_to_lose(differences), 0
    while intervals.estimate(differences, -1.0).low > 0:
        differences[zeroed] = 0
        zeroed += 1
    assert claimed == zeroed > 0


def test_holm_by_arithmetic():
    adjusted = intervals.holm([0.04, np.nan, 0.01, 0.03, 0.6])
    assert adjusted == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)


def test_fragility_of_binary_scores_is_wins_minus_losses():
    assert intervals.fragility(np.array([0, 0, 0, 1.0, 1]), np.array([1, 1, 1, 0.0, 1])) == 2


@pytest.mark.parametrize("seed", SEEDS)
def test_disagreement_is_the_share_of_pairs_that_differ(seed):
    scores = np.random.default_rng(seed).integers(0, 3, (6, 4)) / 2
    expected = [np.mean([a != b for a, b in itertools.combinations(row, 2)]) for row in scores]
    assert replays.disagreement(np.repeat(range(6), 4), scores.ravel(), 6) == pytest.approx(
        expected
    )


def test_rerun_z_has_the_variance_of_swapping_scores_within_questions():
    a, b = np.array([[1, 0], [0, 0.5], [1, 1]]), np.array([[1, 1], [0.5, 1], [0, 1]])
    swaps = [
        [np.mean(p[2:]) - np.mean(p[:2]) for p in itertools.permutations([*x, *y])]
        for x, y in zip(a, b, strict=True)
    ]
    expected = (b.mean(1) - a.mean(1)).sum() / np.sqrt(np.var(swaps, axis=1).sum())
    assert replays.rerun_z(Moments.of(a), Moments.of(b)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0, 0.9999999999], 1),
        ([0, 2 / 3, 0.5], 3),
        ([0.6667, 0.1429], 7),
        ([0.33, 0.67, 1], 3),
        ([16 / 37, 1], 37),
        (np.random.default_rng(0).random(8), None),
    ],
)
def test_finest_denominator(scores, expected):
    assert lattice.finest_denominator(np.array(scores, dtype=float), 200) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_a_true_count_always_fits_its_printed_mean(seed):
    rng = np.random.default_rng(seed)
    n, grades, decimals = (int(rng.integers(*ends)) for ends in ((2, 90), (1, 5), (2, 5)))
    mean = rng.integers(n * grades + 1) / (n * grades)
    printed = Fraction(f"{mean:.{decimals}f}"), Fraction(1, 10**decimals)
    assert n in lattice.fitting_counts([printed], n, grades)


def test_coincidence_by_arithmetic():
    values = [(Fraction(text), Fraction(1, 1000)) for text in ("0.300", "0.350", "0.400")]
    assert lattice.fitting_counts(values, 23) == [20]
    assert lattice.coincidence(values, 23) == pytest.approx(sum(n**3 for n in range(24)) / 1e9)


def test_the_planned_size_has_the_promised_power():
    needed = Spread(0.2 - 0.1**2).questions_needed(0.1)
    draws = np.random.default_rng(0).choice([1.0, -1, 0], (1000, needed), p=[0.15, 0.05, 0.8])
    power = np.mean([intervals.estimate(draw, -1.0).p < 0.05 for draw in draws])
    assert 0.76 < power < 0.88
