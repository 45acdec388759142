"""Untidy random studies, audited and then worked out again with plain pandas and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ragaskit as rk

SCALES = {"context_recall": (0, 1), "noise_sensitivity": (0, 1), "rubrics_score": (1, 5)}
READ_THE_REFERENCE = ("context_recall", "noise_sensitivity")


def untidy(rng):
    """Shuffled rows with repeats, gaps, empty references and questions that some runs lack."""
    size, runs = rng.choice([3, 8, 40]), []
    for config in "abc":
        skill = rng.random()
        for replay in range(rng.integers(1, 4)):
            asked = rng.integers(size, size=size + 2)
            run = pd.DataFrame({"user_input": [f"Question {at}" for at in asked]})
            run["reference"] = np.where(asked % 7 == 6, "", "Reference")
            for metric, (low, high) in SCALES.items():
                scores = low + (high - low) * rng.binomial(4, skill, len(run)) / 4
                run[metric] = np.where(rng.random(len(run)) < 0.1, np.nan, scores)
            runs.append(run.assign(config=config, replay=replay))
    return pd.concat(runs, ignore_index=True)


def by_replay(table, config, metric):
    """Scores from 0 to 1, with a row per question and a column per replay."""
    own = table[table.config == config]
    fair = own[own.reference != ""] if metric in READ_THE_REFERENCE else own
    low, high = SCALES[metric]
    return (fair.pivot_table(metric, "user_input", "replay") - low) / (high - low)


def padded(values, bottom):
    test = stats.ttest_1samp([*values, bottom, 1], 0)
    return np.clip(test.confidence_interval(), bottom, 1), test.pvalue


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_an_audit_agrees_with_plain_arithmetic(seed):
    table = untidy(np.random.default_rng(seed))
    source = {
        config: [run.drop(columns=["config", "replay"]) for _, run in runs.groupby("replay")]
        for config, runs in table.groupby("config")
    }
    report = rk.audit(source, ["context_recall: a 0.35 -> b 0.6", "rubrics_score: c 3.2 n=8"])

    for level in report.levels.itertuples():
        (low, high), scores = SCALES[level.metric], by_replay(table, level.config, level.metric)
        means = scores.mean(axis=1)
        expected = low + (high - low) * np.array([means.mean(), *padded(means, 0)[0]])
        assert level.scored == len(means)
        assert [level.mean, level.low, level.high] == pytest.approx(expected)
        sd = (high - low) * np.sqrt(scores.var(axis=1).mean() / len(means))
        assert level.noise_sd == pytest.approx(sd, nan_ok=True)

    for row in report.comparisons.query("paired > 1").itertuples():
        a, b = (by_replay(table, config, row.metric).mean(axis=1) for config in (row.a, row.b))
        differences, span = (b - a).dropna(), np.ptp(SCALES[row.metric])
        interval, p = padded(differences, -1)
        expected = [len(differences), differences.mean() * span, *interval * span, p]
        assert [row.paired, row.delta, row.low, row.high, row.p_raw] == pytest.approx(expected)
        assert row.p_raw <= row.p <= row.p_filled

    assert "nan" not in report.to_markdown().split()
    assert report.to_json("zh")
