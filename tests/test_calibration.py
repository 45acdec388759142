"""A quick, seeded form of benchmarks/calibration.py."""

import pytest
from scipy import stats

from benchmarks import calibration as simulate

AUDITS = 200


def at_most(promised, event, *arguments):
    """Whether the rate is within sampling error of the promise."""
    times = simulate.rate(event, AUDITS, *arguments) * AUDITS
    return times <= stats.binom.ppf(0.99, AUDITS, promised)


@pytest.mark.parametrize("n", [20, 50])
def test_intervals_cover(n):
    rates = [simulate.rate(simulate.covers_level, 500, n, *case) for case in simulate.LEVELS]
    rates += [simulate.rate(simulate.covers_difference, 500, n, *case) for case in simulate.PAIRS]
    rates += [simulate.rate(simulate.covers_sd, 500, n, 2, judge) for judge in simulate.JUDGES]
    assert min(rates) >= 0.93


@pytest.mark.parametrize("lost_zeros", [0, 0.3])
def test_equal_systems_are_seldom_told_apart(lost_zeros):
    draw = simulate.EQUAL_PAIRS[2]
    assert at_most(0.05, simulate.supports_equals, 200, draw, lost_zeros)


def test_true_levels_are_seldom_contradicted():
    assert at_most(0.07, simulate.contradicts_truth, 50, 2, (0.3, 0.5))


def test_false_gains_are_seldom_supported():
    assert at_most(0.05, simulate.supports_false_gain, 50, simulate.EQUAL_PAIRS[1])
