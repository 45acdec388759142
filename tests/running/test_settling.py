"""Stopping once the answer is settled, and what every later audit makes of it."""

import random

import numpy as np
import pytest
from scipy import stats

import ragaskit as rk
from ragaskit.running.schedule import early_looks
from tests.running.rows import binary, codes

N = 200
LOOKS = [32, 48, 72, 108]


def recalling(share, seed=0, count=N):
    """Rows of which about `share` are recalled. The contexts differ from seed to seed."""
    dice = random.Random(seed)
    rows = binary(count, count)
    for row in rows:
        found = row["reference"] if dice.random() < share else "Other."
        row["retrieved_contexts"] = [f"{found} Filler f{seed}."]
    return rows


CLEAR = {"old": recalling(0.2), "new": recalling(0.9, 1)}


def settle(configs, judge, **options):
    return rk.evaluate(configs, judge, "context_recall", baseline="old", until="settled", **options)


def counts(study):
    return {run.config: run.scores["context_recall"].count() for run in study.runs}


def comparisons(source, **options):
    return rk.audit(source, **options).to_dict()["comparisons"]


def test_a_clear_gain_stops_at_the_first_look_and_little_more_is_paid_for(mock, capsys):
    study = settle(CLEAR, rk.Judge(workers=4))
    assert counts(study) == {"old": 32, "new": 32}
    assert codes(study) == ["settled"] * 2 * (N - 32)
    assert mock.stats()["chat"] <= 2 * (48 + 4)
    assert "Settled after 32 questions: new scores higher" in capsys.readouterr().err
    report = rk.audit(study, baseline="old")
    assert not report.failed
    assert "rows_dropped" not in list(report.findings["code"])
    assert "64 of 400 scores were needed (84% saved)" in " ".join(str(report).split())
    assert "节省84%" in "".join(report.to_text("zh").split())
    assert "settled" in str(study)


def test_the_interval_is_at_the_stricter_level_wherever_the_study_comes_from(judge):
    study = settle(CLEAR, judge)
    old, new = (run.scores["context_recall"] for run in study.runs)
    padded = np.append((new - old).dropna(), [-1, 1])
    alpha = 0.035 / len(LOOKS)
    low, _ = stats.t.interval(1 - alpha, len(padded) - 1, padded.mean(), stats.sem(padded))
    for source in (study, "ragaskit.db", study.save("s.csv"), study.save("s.parquet")):
        (row,) = comparisons(source)
        assert (row["verdict"], row["paired"]) == ("supported", 32)
        assert row["low"] == pytest.approx(low)


def test_each_configuration_stops_on_its_own_and_the_baseline_goes_on(judge):
    configs = CLEAR | {"same": CLEAR["old"], "near": recalling(0.22, 2)}
    study = settle(configs, judge)
    assert counts(study) == {"old": N, "new": 32, "same": 108, "near": N}
    rows = comparisons(study, baseline="old")
    assert [row["verdict"] for row in rows] == ["supported", "equivalent", "inconclusive"]
    assert [row["verdict"] for row in comparisons(study)[:3]] == [row["verdict"] for row in rows]
    assert study.runs[3].stopping["context_recall"].alpha == 0.03


def errors(study, **options):
    found = rk.audit(study, baseline="old", **options).findings
    return list(found["message"][found["severity"] == "error"])


def test_a_sample_passes_a_floor_only_if_its_interval_does(judge):
    study = settle(CLEAR, judge)
    sample = study.runs[1].scores["context_recall"].mean()
    assert not errors(study, floors={"context_recall": 0.5})
    (message,) = errors(study, floors={"context_recall": sample - 0.01})
    assert "judging stopped after 32 questions" in message
    with pytest.raises(AssertionError, match="too early to hold new to the floor"):
        rk.audit(study, baseline="old", floors={"context_recall": sample}).assert_passed()
    whole = rk.evaluate(CLEAR, judge, "context_recall")
    assert not errors(whole, floors={"context_recall": np.mean(whole.runs[1].scores) - 0.01})


def test_the_gate_does_not_pass_what_was_settled_for_a_wider_margin(judge):
    study = settle({"old": CLEAR["old"], "new": CLEAR["old"]}, judge, margin=0.3)
    assert not errors(study, margin=0.3)
    (message,) = errors(study)
    assert "too few to rule out a regression" in message


def test_each_metric_stops_on_its_own(judge):
    new = [row | {"response": "Zebra."} for row in recalling(0.5, 1)]
    study = rk.evaluate(
        {"old": recalling(0.5), "new": new},
        judge,
        ["context_recall", "faithfulness"],
        baseline="old",
        until="settled",
    )
    assert study.runs[1].scores.count().tolist() == [N, 32]
    assert rk.audit(study, baseline="old").failed


def test_the_same_call_again_is_free_and_one_without_until_judges_only_the_rest(mock, judge):
    first = settle(CLEAR, judge)
    paid = mock.stats()["chat"]
    assert settle(CLEAR, judge).scores.equals(first.scores)
    assert mock.stats()["chat"] == paid
    whole = rk.evaluate(CLEAR, judge, "context_recall")
    assert mock.stats()["chat"] == 2 * N
    for study in (whole, rk.load("ragaskit.db")):
        assert counts(study) == {"old": N, "new": N}
        rule = study.runs[1].stopping["context_recall"]
        assert (rule.alpha, rule.early) == (0.03, False)
        assert "stopped_early" not in list(rk.audit(study).findings["code"])


def test_the_sample_does_not_depend_on_the_order_of_the_rows(judge):
    def judged(step):
        run = settle({k: rows[::step] for k, rows in CLEAR.items()}, judge, store=None).runs[0]
        return set(run.rows["user_input"][run.scores["context_recall"].notna()])

    assert judged(1) == judged(-1) != {row["user_input"] for row in CLEAR["old"][:32]}


def test_zeros_that_need_no_judge_count_only_within_the_sample(judge):
    old = [
        row if "Clause" in row["retrieved_contexts"][0] else row | {"retrieved_contexts": []}
        for row in CLEAR["old"]
    ]
    assert counts(settle(CLEAR | {"old": old}, judge)) == {"old": 32, "new": 32}


def test_a_run_cut_short_keeps_the_stricter_levels_and_resumes_to_the_same_end(mock):
    judge = rk.Judge(workers=1)
    expected = settle(CLEAR, judge, store=None)
    run = expected.runs[0]
    asked = run.rows["user_input"][run.scores["context_recall"].notna()].iloc[-1]
    mock.reset(fault="402", only=asked.replace("?", r"\?"))
    with pytest.raises(rk.RagaskitError, match="no credit"):
        settle(CLEAR, judge)
    assert rk.load("ragaskit.db").runs[1].stopping["context_recall"].early
    mock.reset()
    assert settle(CLEAR, judge).scores.equals(expected.scores)


def test_one_slow_request_does_not_let_the_rest_be_paid_for(mock, judge):
    run = settle(CLEAR, judge, store=None).runs[0]
    asked = run.rows["user_input"][run.scores["context_recall"].notna()].iloc[0]
    mock.reset(fault="429", times=[1], retry_after_ms=2000, only=asked.replace("?", r"\?"))
    settle(CLEAR, judge)
    assert mock.stats()["chat"] <= 2 * (48 + judge.workers) + 2


def test_a_baseline_in_the_store_stays_whole_and_is_not_paid_for_again(mock, judge):
    rk.evaluate({"old": CLEAR["old"]}, judge, "context_recall", settings={"old": {"k": 1}})
    mock.reset()
    study = settle({"new": CLEAR["new"]}, judge)
    assert counts(study) == counts(rk.load("ragaskit.db")) == {"old": N, "new": 32}
    assert mock.stats()["chat"] <= 48 + judge.workers


def test_scores_that_all_fail_settle_nothing(mock, judge):
    mock.reset(fault="400")
    study = settle({name: rows[:60] for name, rows in CLEAR.items()}, judge)
    assert codes(study) == ["rejected"] * 120


def test_replays_stop_together(judge):
    study = settle(CLEAR, judge, replays=2)
    assert [run.scores["context_recall"].count() for run in study.runs] == [32] * 4


def test_a_small_test_set_is_judged_whole_at_the_usual_level(judge):
    study = settle({name: rows[:40] for name, rows in CLEAR.items()}, judge)
    assert (early_looks(40), counts(study)) == ([], {"old": 40, "new": 40})
    assert not study.runs[1].stopping


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"until": "settled"}, "name a baseline"),
        ({"until": "done", "baseline": "old"}, "until must be"),
        ({"baseline": "older"}, "baseline must be"),
    ],
)
def test_a_rule_that_cannot_be_followed_is_refused(judge, options, message):
    with pytest.raises(rk.RagaskitError, match=message):
        rk.evaluate(CLEAR, judge, "context_recall", **options)
