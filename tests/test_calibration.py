"""Quick, seeded forms of benchmarks/calibration.py and benchmarks/verdicts.py."""

import pytest
from scipy import stats

from benchmarks import calibration as simulate
from benchmarks import verdicts

AUDITS = 100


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


@pytest.mark.parametrize(
    ("event", "arguments"),
    [
        (verdicts.equals_win, (50, 0)),
        (verdicts.copies_win, (3,)),
        (verdicts.paraphrases_win, (10, 10, 0.9)),
        (verdicts.gate_fails, (50, 0.05, 0)),
    ],
)
def test_false_winners_and_false_alarms_are_rare(event, arguments):
    assert simulate.rate(event, 60, *arguments) * 60 <= stats.binom.ppf(0.99, 60, 0.05)


def test_a_more_lenient_judge_never_wins():
    assert simulate.rate(verdicts.changed_judge_wins, 20, 0.3) == 0


def test_intervals_of_paraphrases_cover():
    assert simulate.rate(verdicts.paraphrases_covered, 60, 10, 10, 0.9) >= 0.88


@pytest.mark.parametrize("covers", [verdicts.grouped_covers, verdicts.corrected_covers])
@pytest.mark.parametrize("change", [False, True])
@pytest.mark.parametrize("count", [2, 5, 10, 20])
@pytest.mark.parametrize("case", [(False, 0.6, 0.55), (False, 0.9, 0.55), (True, 0.9, 1)])
def test_intervals_cover_with_few_groups(count, case, change, covers):
    assert simulate.rate(covers, 300, count, *case, change) >= 0.93


def test_the_gate_catches_a_large_drop():
    assert simulate.rate(verdicts.gate_fails, 30, 100, 0.05, 0.2) >= 0.85
