import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.checks.evidence import Evidence
from tests.examples import comparison, findings, passing, rows


def test_one_win_of_twenty():
    row = comparison(rows(passing(7)), rows(passing(8)))
    figures = [row[name] for name in ("delta", "low", "high", "p", "p_rerun")]
    assert figures == pytest.approx([0.05, -0.1209, 0.2118, 0.5758, 0.3173], abs=5e-5)
    assert (row["verdict"], row["fragility"], row["questions_needed"]) == ("inconclusive", 1, 184)


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (passing(7), passing(13), "supported"),
        (passing(13), passing(7), "supported"),
        (passing(7), passing(12), "this_set_only"),
        (passing(7, 55), passing(7, 55), "inconclusive"),
        (passing(7, 56), passing(7, 56), "equivalent"),
        ([1, None], [0, 1], "uncheckable"),
    ],
)
def test_verdicts(a, b, verdict):
    assert comparison(rows(a), rows(b))["verdict"] == verdict


def test_a_real_but_tiny_gain_is_negligible():
    scores = np.random.default_rng(0).uniform(0.5, 0.9, 1000)
    row = comparison(rows(scores), rows(scores + 0.01))
    assert (row["verdict"], row["negligible"]) == ("supported", True)


def test_holm_allows_for_every_pair_and_metric():
    runs = {
        name: rows(passing(n)).assign(faithfulness=0.5) for name, n in {"a": 7, "b": 13}.items()
    }
    row = rk.audit(runs).comparisons.iloc[0]
    assert (row.p_raw, row.p) == pytest.approx((0.0303, 0.0606), abs=1e-4)
    assert row.verdict != "supported"


def test_a_gain_must_survive_the_missing_rows():
    a, b = passing(7) + [1.0] * 6, passing(14) + [None] * 6
    row = comparison(rows(a), rows(b))
    assert row["p"] < 0.05
    assert row["verdict"] == "inconclusive"


def test_equivalence_must_survive_the_missing_rows():
    a = passing(50, 110)
    assert comparison(rows(a), rows(a[:100] + [None] * 10))["verdict"] == "inconclusive"


@pytest.mark.parametrize("key", ["user_input", "id"])
def test_pairing_is_by_question_not_position(key):
    table = rows(np.random.default_rng(0).random(30)).rename(columns={"user_input": key})
    row = comparison(table, table.sample(frac=1, random_state=1))
    assert (row["paired"], row["changed"]) == (30, [])


def test_a_run_with_only_ids_pairs_with_one_that_has_text():
    table = rows([1, 0, 0.5], id=["x", "y", "z"])
    assert comparison(table, table.drop(columns="user_input")[::-1])["changed"] == []


def test_bare_rows_pair_only_at_equal_length():
    bare = [pd.DataFrame({"faithfulness": passing(3, n)}) for n in (9, 9, 10)]
    report = rk.audit(dict(zip("abc", bare, strict=True)))
    assert report.comparisons.paired.tolist() == [9, 0, 0]
    assert findings(report, "paired_by_row")


def test_the_baseline_is_always_side_a():
    report = rk.audit(dict.fromkeys("xyz", rows([1, 0])), baseline="y")
    assert report.comparisons[["a", "b"]].values.tolist() == [["y", "x"], ["y", "z"]]


@pytest.mark.parametrize(
    ("metric", "old", "new", "fails"),
    [
        ("context_recall", rows(passing(8)), rows(passing(7)), False),
        ("context_recall", [rows(passing(8))] * 5, [rows(passing(7))] * 5, False),
        ("context_recall", rows(passing(15)), rows(passing(7)), True),
        ("context_recall", rows(passing(7)), rows(passing(15)), False),
        ("context_recall", rows(passing(7)), rows([*passing(7, 19), None]), True),
        ("context_recall", rows(passing(7)), rows(passing(7, 12)), True),
        ("noise_sensitivity", rows(passing(7)), rows(passing(15)), True),
        ("noise_sensitivity", rows(passing(15)), rows(passing(7)), False),
    ],
)
def test_the_gate(metric, old, new, fails):
    study = rk.load({"old": old, "new": new}, columns={"context_recall": metric})
    assert rk.audit(study, baseline="old").failed == fails


def test_the_gate_does_not_pass_a_metric_that_vanished():
    runs = {"old": rows([1, 0]).assign(faithfulness=1.0), "new": rows([1, 0])}
    assert rk.audit(runs, baseline="old").failed
    assert not rk.audit(runs).failed


def test_questions_that_got_worse_are_listed():
    report = rk.audit({"old": rows([1, 1, 0, 0]), "new": rows([1, 0, 1, 1])}, baseline="old")
    assert findings(report, "questions_lost")[0]["questions"] == ["2"]


@pytest.mark.parametrize(
    ("metric", "better"), [("error_rate", "a"), ("hallucination_free", "b"), ("pharma_score", None)]
)
def test_better_is_said_only_where_the_direction_is_known(metric, better):
    row = comparison(rows(passing(2), metric), rows(passing(14), metric))
    assert (row["higher"], row["better"]) == ("b", better)


@pytest.mark.parametrize(("old", "new", "declared_fails"), [(2, 14, True), (14, 2, False)])
def test_an_unknown_direction_fails_the_gate_either_way(old, new, declared_fails):
    runs = {"old": rows(passing(old), "tone_score"), "new": rows(passing(new), "tone_score")}
    report = rk.audit(runs, baseline="old")
    said = " ".join(report.to_dict()["conclusion"])
    assert report.failed
    assert "--scale" in said
    assert not any(word in said for word in ("beats", "worse than"))
    assert rk.audit(runs, baseline="old", scales={"tone_score": (1, 0)}).failed == declared_fails


def test_a_stray_value_is_a_finding_and_stretches_no_scale():
    old, new = rows(passing(80, 100), "helpfulness"), rows([*passing(60, 99), 7], "helpfulness")
    report = rk.audit({"old": old, "new": new})
    assert findings(report, "score_out_of_range")[0]["questions"] == ["100"]
    assert report.comparisons.verdict[0] == "supported"


def test_a_claimed_pair_has_the_claims_verdict_in_the_table_too():
    counts = {"a": 7, "b": 13, "c": 7}
    runs = {name: rows(passing(count)) for name, count in counts.items()}
    assert rk.audit(runs).comparisons.verdict[0] != "supported"
    for claim in ("context_recall: a 0.35 -> b 0.65", "context_recall: b 0.65 -> a 0.35"):
        report = rk.audit(runs, claim)
        assert report.claims.verdict[0] == report.comparisons.verdict[0] == "supported"


def test_only_configurations_of_one_experiment_are_compared():
    study = rk.load({"a": rows([1, 0]), "b": rows([1, 1]), "c": rows([1], user_input="Other")})
    evidence = Evidence(study, experiments={"a": "x", "b": "x", "c": "y"})
    assert [(row.a, row.b) for row in evidence.comparisons.values()] == [("a", "b")]
    assert "testsets_differ" not in {finding.code for finding in evidence.findings}


def test_a_difference_that_missing_scores_undo_is_not_put_down_to_chance():
    report = rk.audit({"a": rows([0] * 12 + [None] * 8), "b": rows(passing(12))})
    said = " ".join(report.to_dict()["conclusion"])
    assert "missing scores could explain" in said
    assert "within chance" not in said
