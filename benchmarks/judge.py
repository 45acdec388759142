"""How often does the corrected interval hold the truth, beside truescore and ppi-python?

    pip install truescore ppi-python
    python -m benchmarks.judge [--draws 1000] [--audit]

Scores and labels are simulated. With `--audit`, every draw goes through `rk.audit`, which is slow;
without it only the first does, to show that the report gives the same interval.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from truescore import ppi_estimate

import ragaskit as rk
from ragaskit.stats.intervals import estimate, mean_interval
from ragaskit.stats.raters import DIFFERENCE_PADDING, corrected, could_be_random

ROWS = 500
SIZES = (20, 50, 100)
# People's mean; the share of true statements that the judge passes, and of false ones it fails.
GOOD_JUDGE = (0.7, 0.98, 0.95)
JUDGES = (GOOD_JUDGE, (0.7, 0.95, 0.7), (0.9, 0.98, 0.6), (0.95, 0.99, 0.5), (0.41, 0.93, 0.17))
STATEMENTS = (1, 7)  # the most in one answer
FALL = 0.15  # of the second system, whose faults the judge sees only half as often


def draw(rng, mean, passes, fails, most, rows=ROWS):
    """One system's scores, by the judge and by people."""
    statements = rng.integers(min(2, most), most + 1, rows)
    true = rng.binomial(statements, rng.beta(mean, 1 - mean, rows))
    judged = rng.binomial(true, passes) + rng.binomial(statements - true, 1 - fails)
    return judged / statements, true / statements


def first(labels, n):
    return np.where(np.arange(len(labels)) < n, labels, np.nan)


def through_audit(old, new, n):
    """The report's intervals for the first system's mean and for the change."""
    sides = {"old": old, "new": new}
    tables = {
        name: pd.DataFrame({"faithfulness": judge, "human_faithfulness": first(people, n)})
        for name, (judge, people) in sides.items()
    }
    report = rk.audit(tables)
    change = report.corrected_changes.reindex([0])
    return [
        tuple(table.loc[0, ["low", "high"]].astype(float)) for table in (report.agreement, change)
    ]


def directly(old, new, n):
    """The same intervals. One that the report would withhold counts as a miss."""
    judges = (old[0], new[0], new[0] - old[0])
    are_random = [could_be_random(scores, np.arange(ROWS) < n) for scores in judges]
    mean = corrected(old[0], first(old[1], n))
    change = corrected(new[0] - old[0], first(new[1] - old[1], n), DIFFERENCE_PADDING)
    withheld = (np.nan, np.nan)
    return [mean[1:3] if are_random[0] else withheld, change[1:3] if all(are_random) else withheld]


def peers(judge, people, n):
    ours = ppi_estimate(judge, people[:n], np.arange(n))
    low, high = ppi_mean_ci(people[:n], judge[:n], judge[n:], alpha=0.05)
    return {"truescore": (ours.low, ours.high), "ppi-python": (low.item(), high.item())}


def simulate(rng, judge, most, n, draws, audit):
    mean, passes, fails = judge
    for at in range(draws):
        old = draw(rng, *judge, most)
        new = draw(rng, mean - FALL, passes, fails if judge == GOOD_JUDGE else fails / 2, most)
        ours = through_audit(old, new, n) if audit or at == 0 else directly(old, new, n)
        if at == 0:
            np.testing.assert_allclose(ours, directly(old, new, n))
        means = {"ragaskit": ours[0], "labels alone": mean_interval(old[1][:n]), **peers(*old, n)}
        alone = estimate((new[1] - old[1])[:n], -1.0)[:2]
        changes = {"ragaskit": ours[1], "labels alone": alone}
        for of, truth, intervals in (("mean", mean, means), ("difference", -FALL, changes)):
            for method, (low, high) in intervals.items():
                yield of, method, judge, most, n, low <= truth <= high, high - low


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--audit", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # the peers divide by zero when all rows pass
    rng = np.random.default_rng(0)
    rows = [
        row
        for scenario in product(JUDGES, STATEMENTS, SIZES)
        for row in simulate(rng, *scenario, given.draws, given.audit)
    ]
    table = pd.DataFrame(rows, columns=["of", "method", "judge", "most", "n", "holds", "width"])
    coverage = table.groupby(["of", "method", "n", "judge", "most"])["holds"].mean()
    print("Worst coverage", coverage.groupby(["of", "method", "n"]).min().unstack(), sep="\n")
    good = table[table["judge"] == GOOD_JUDGE]
    widths = good.groupby(["of", "method", "n"])["width"].mean().unstack().round(3)
    print("\nMean width with a good judge", widths, sep="\n")

    judge, people = draw(rng, *JUDGES[1], 7, rows=50_000)
    theirs = ppi_mean_pointestimate(people[:5000], judge[:5000], judge[5000:]).item()
    ours = corrected(judge, first(people, 5000)).estimate
    print(f"\nEstimate from 5,000 labels: ragaskit {ours:.4f}, ppi-python {theirs:.4f}")


if __name__ == "__main__":
    main()
