"""How often do whole audits name a false winner, and how often does the gate fail?

    python -m benchmarks.verdicts [--audits 200] [--studies FOLDER]

Each subfolder of FOLDER holds the result files of one real study.
"""

import argparse
import json
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import ragaskit as rk
from benchmarks.calibration import rate
from ragaskit.stats.intervals import estimate
from ragaskit.stats.raters import DIFFERENCE_PADDING, corrected
from ragaskit.study import Run

METRICS = ("context_recall", "faithfulness", "context_entity_recall", "answer_accuracy")
WINS = ("supported", "likely")


def study_of(runs: dict[str, list[np.ndarray]], metrics=METRICS, **columns) -> rk.Study:
    """Each replay has a row for each metric. Built directly, as reading would take longest."""
    built = []
    for config, replays in runs.items():
        for replay, scores in enumerate(replays, 1):
            rows = {"question_id": range(scores.shape[1]), **columns}
            table = dict(zip(metrics, scores, strict=False))
            built.append(Run.from_table(config, rows, table, replay=replay))
    return rk.Study(tuple(built))


def names_a_winner(study: rk.Study, verdicts=WINS) -> bool:
    rows = rk.audit(study)._evidence.comparisons.values()  # quicker than the DataFrame
    return any(row.verdict in verdicts for row in rows)


def equals_win(rng: np.random.Generator, n: int, lost_zeros: float) -> bool:
    a, b = (rng.random((2, 1, n)) < 0.7).astype(float)
    b[(b == 0) & (rng.random(n) < lost_zeros)] = np.nan
    return names_a_winner(study_of({"a": [a], "b": [b]}))


def copies_win(rng: np.random.Generator, copies: int) -> bool:
    a, b = (rng.random((2, 1, 50)) < 0.7).astype(float)
    study = study_of({"a": [a] * copies, "b": [b] * copies})
    return names_a_winner(study, (*WINS, "this_set_only"))


def changed_judge_wins(rng: np.random.Generator, leniency: float) -> bool:
    """The inputs are the same, and the second judge passes more of them."""
    a = rng.random((1, 50)) < 0.5
    b = a | (rng.random(50) < leniency)
    contexts = [[f"Passage {at}"] for at in range(50)]
    study = study_of({"a": [a * 1.0], "b": [b * 1.0]}, retrieved_contexts=contexts)
    return names_a_winner(study, (*WINS, "this_set_only"))


def paraphrased(rng: np.random.Generator, groups: int, size: int, strong: float) -> rk.Study:
    """Each of two equal systems is good at 60% of the sources."""
    source = np.repeat(np.arange(groups), size)
    rates = np.where(rng.random((2, 1, groups)) < 0.6, strong, 1 - strong)[..., source]
    a, b = (rng.random(rates.shape) < rates).astype(float)
    return study_of({"a": [a], "b": [b]}, reference=[f"Fact {at} holds." for at in source])


def paraphrases_win(rng: np.random.Generator, *shape: float) -> bool:
    return names_a_winner(paraphrased(rng, *shape))


def paraphrases_covered(rng: np.random.Generator, groups: int, size: int, strong: float) -> bool:
    level = rk.check_denominator(paraphrased(rng, groups, size, strong)).table.iloc[0]
    return level.low <= 0.6 * strong + 0.4 * (1 - strong) <= level.high


def grouped_verdicts(rng: np.random.Generator, groups: np.ndarray, mean: float, alike: float):
    """Pass or fail for each question. The share `alike` of them take their group's verdict."""
    of_group, own = rng.random((2, len(groups))) < mean
    return 1.0 * np.where(rng.random(len(groups)) < alike, of_group[groups], own)


def groups_of(rng: np.random.Generator, count: int, uneven: bool) -> np.ndarray:
    groups = np.arange(200) % count
    if uneven:
        groups[count:] = np.minimum(rng.geometric(0.4, 200 - count), count) - 1
    return groups


def grouped_covers(
    rng: np.random.Generator, count: int, uneven: bool, mean: float, alike: float, change: bool
) -> bool:
    """200 questions in `count` groups. The change is the loss of those that do not pass."""
    groups = groups_of(rng, count, uneven)
    scores = grouped_verdicts(rng, groups, mean, alike)
    low, high, _ = estimate(scores - change, -1.0 * change, groups)
    return low <= mean - change <= high


def corrected_covers(
    rng: np.random.Generator, count: int, uneven: bool, mean: float, alike: float, change: bool
) -> bool:
    """People label 100 of 200 questions in `count` groups. The judge is lenient on some groups."""
    groups = groups_of(rng, count, uneven)
    people = np.array([grouped_verdicts(rng, groups, m, alike) for m in (mean, mean - 0.15)])
    judge = np.maximum(people, [grouped_verdicts(rng, groups, 0.4, alike) for _ in people])
    people[:, rng.permutation(200)[100:]] = np.nan
    if change:
        found = corrected(judge[1] - judge[0], people[1] - people[0], DIFFERENCE_PADDING, groups)
        return found.low <= -0.15 <= found.high
    found = corrected(judge[0], people[0], groups=groups)
    return found.low <= mean <= found.high


def gate_fails(rng: np.random.Generator, n: int, flip: float, drop: float) -> bool:
    """Four all-or-nothing metrics. The drop turns passes of the first into failures."""
    old = rng.random((4, n)) < 0.8
    new = old.copy()
    new[0] &= rng.random(n) >= drop / 0.8
    old, new = (1.0 * (truth ^ (rng.random((4, n)) < flip)) for truth in (old, new))
    return rk.audit(study_of({"old": [old], "new": [new]}), baseline="old").failed


def simulated(audits: int) -> Iterator[tuple[str, float]]:
    for n, lost in product((20, 50, 200), (0, 0.3)):
        yield f"equal systems win: N={n}, zeros lost {lost}", rate(equals_win, audits, n, lost)
    for copies in (1, 3):
        yield f"equal systems differ: {copies} copies", rate(copies_win, audits, copies)
    yield "a more lenient judge wins", rate(changed_judge_wins, audits, 0.3)
    for groups in (5, 10, 30):
        yield f"{groups} groups of 10 win", rate(paraphrases_win, audits, groups, 10, 0.9)
        yield f"{groups} groups of 10 covered", rate(paraphrases_covered, audits, groups, 10, 0.9)
    for count, covers in product((2, 5, 10, 20, 50), (grouped_covers, corrected_covers)):
        cases = product((False, True), (0.6, 0.9), (0.55, 1), (False, True))
        worst = min(rate(covers, 5 * audits, count, *case) for case in cases)
        yield f"{count} groups: worst of {covers.__name__}", worst
    for n, (flip, drop) in product(
        (20, 50, 100), [(0.02, 0), (0.05, 0), (0.15, 0), (0.02, 0.2), (0.05, 0.2)]
    ):
        yield (
            f"gate fails: N={n}, flips {flip}, drop {drop}",
            rate(gate_fails, audits, n, flip, drop),
        )


def common_scores(study: rk.Study) -> tuple[np.ndarray, list[str]]:
    """Scores by configuration, metric and question, on the questions that all were asked."""
    table = rk.audit(study).outcomes
    asked = table.groupby("question_key").config.transform("nunique") == len(study.configs)
    means = table[asked].groupby(["config", "metric", "question_key"]).score.mean()
    full = means.reindex(pd.MultiIndex.from_product(means.index.levels))
    return full.to_numpy().reshape(means.index.levshape), list(means.index.levels[1])


def shuffled_wins(rng: np.random.Generator, scores: np.ndarray, metrics: list[str]) -> bool:
    """The configurations' names are dealt at random for each question."""
    order = np.argsort(rng.random((len(scores), 1, scores.shape[2])), axis=0)
    dealt = np.take_along_axis(scores, order, axis=0)
    return names_a_winner(study_of({f"c{at}": [own] for at, own in enumerate(dealt)}, metrics))


def real(folder: Path, audits: int) -> Iterator[tuple[str, float]]:
    for path in sorted(path for path in folder.iterdir() if path.is_dir()):
        study = rk.load(path)
        if len(study.configs) < 2:
            continue
        scores, metrics = common_scores(study)
        at = {config: place for place, config in enumerate(sorted(study.configs))}
        clear = []
        for row in rk.audit(study).comparisons.query("paired > 1").itertuples():
            a, b = (scores[at[config], metrics.index(row.metric)] for config in (row.a, row.b))
            differences = (b - a)[~np.isnan(b - a)]
            if differences.std() > 1e-6 and stats.ttest_1samp(differences, 0).pvalue < 0.01:
                clear.append(row.verdict in WINS)
        yield f"{path.name}: differences with p < 0.01", len(clear)
        yield f"{path.name}: of those, reported", sum(clear)
        yield f"{path.name}: wins when shuffled", rate(shuffled_wins, audits, scores, metrics)


def sweep_seconds(configs: int = 200, n: int = 100) -> float:
    """The time to read tables, compare every pair on four metrics, and lay out the summary."""
    rng = np.random.default_rng(0)
    questions = {"user_input": [f"Question {at}?" for at in range(n)]}
    tables = {}
    for at in range(configs):
        scores = rng.binomial(4, 0.5 + 0.4 * at / configs, (len(METRICS), n)) / 4
        tables[f"c{at}"] = pd.DataFrame(questions | dict(zip(METRICS, scores, strict=True)))
    start = time.process_time()
    str(rk.audit(tables))
    return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=200)
    parser.add_argument("--studies", type=Path)
    given = parser.parse_args()
    print(json.dumps({"seconds for 200 configurations": round(sweep_seconds(), 1)}), flush=True)
    figures = real(given.studies, given.audits) if given.studies else simulated(given.audits)
    for name, figure in figures:
        print(json.dumps({name: round(figure, 4)}), flush=True)
