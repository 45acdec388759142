"""How often a report names a category: when none differs, and when one is really behind.

    python -m benchmarks.categories [--studies 200]

All studies are simulated. Each has two configurations and three metrics that move together.
"""

import argparse

import numpy as np

from ragaskit.checks.evidence import Evidence
from ragaskit.study import Run, Study

# Name: questions, each category's share of them, the share of missing scores, paraphrases.
DESIGNS = {
    "24 questions, 3 categories": (24, [1] * 3, 0, 1),
    "60 questions, 12 categories": (60, [1] * 12, 0, 1),
    "60 questions, 4 categories, 15% missing": (60, [1] * 4, 0.15, 1),
    "30 questions in 3 wordings, 5 categories": (30, [1] * 5, 0, 3),
    "200 questions, 6 very uneven categories": (200, [50, 25, 15, 5, 3, 2], 0, 1),
    "4,000 questions, 8 very uneven categories": (4000, [30, 1, 2, 5, 50, 300, 600, 12], 0, 1),
}


def simulated(random, questions, shares, missing, wordings=1, drop=0.0):
    """A study in which the first category's chance of a good answer is lower by `drop`."""
    edges = np.cumsum(shares) / np.sum(shares)
    category = np.searchsorted(edges, (np.arange(questions) + 0.5) / questions)
    group = np.repeat(np.arange(questions), wordings)
    asked = [f"Question {n}?" for n in range(len(group))]
    rows = {"user_input": asked, "category": category[group], "group": group}
    luck, runs = random.random(questions), []
    for config in ("old", "new"):
        luck = np.where(random.random(questions) < 0.3, random.random(questions), luck)
        good = luck < 0.8 - drop * (category == 0)
        evasive = ~good & (random.random(questions) < 0.2)
        scores = {
            "context_recall": good * 1.0,
            "faithfulness": random.binomial(4, np.where(good, 0.95, 0.7)) / 4,
            "answer_relevancy": np.where(evasive, 0, random.beta(40, 4, questions)),
        }
        for column in scores.values():
            column[random.random(questions) < missing] = np.nan
        runs.append(Run.from_table(config, rows, {m: own[group] for m, own in scores.items()}))
    return Study(tuple(runs))


def named(study):
    categories = Evidence(study).categories
    return {standout.category for standout in categories.behind + categories.uneven}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    studies, random = parser.parse_args().studies, np.random.default_rng(0)
    print(f"{'':45}{'none differs':>14}{'first 0.6 behind':>18}")
    for name, design in DESIGNS.items():
        false = np.mean([bool(named(simulated(random, *design))) for _ in range(studies)])
        found = np.mean(["0" in named(simulated(random, *design, 0.6)) for _ in range(100)])
        print(f"{name:45}{false:14.1%}{found:18.0%}")


if __name__ == "__main__":
    main()
