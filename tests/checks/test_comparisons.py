from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ragaskit as rk
from ragaskit.checks.evidence import Evidence
from tests.examples import comparison, findings, full_rows, passing, rows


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
        (passing(7), passing(12), "likely"),
        (passing(7), passing(11), "this_set_only"),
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
    assert not any(word in said for word in ("beats", "Regression"))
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


def test_likely_is_the_t_test_on_changed_questions_with_benjamini_hochberg():
    rng = np.random.default_rng(1)
    scores = {name: rng.uniform(0.3, 0.7, 30) + 0.05 * at for at, name in enumerate("abcd")}
    for own in scores.values():
        own[:5] = 0.5
    table = rk.audit({name: rows(own) for name, own in scores.items()}).comparisons
    plain = [
        stats.ttest_rel(scores[a][5:], scores[b][5:]).pvalue for a, b in table[["a", "b"]].values
    ]
    expected = stats.false_discovery_control(np.maximum(plain, 0.5**25))
    assert table.p_likely.tolist() == pytest.approx(expected)
    assert (table.verdict.isin(["supported", "likely"]) == (expected < 0.04)).all()


def test_a_small_gain_on_every_question_is_likely():
    scores = np.linspace(0.4, 0.8, 12)
    assert comparison(rows(scores), rows(scores + 0.1))["verdict"] == "likely"


@pytest.mark.parametrize(
    ("a", "b", "others", "doubt", "words"),
    [
        (passing(7), passing(8), 0, "chance", "within chance"),
        (
            [0] * 6 + [1] * 14,
            [1] * 6 + [None] * 8 + [1] * 6,
            0,
            "missing",
            "may come from the missing scores",
        ),
        (passing(7), passing(12), 3, "multiplicity", "among this many comparisons"),
    ],
)
def test_chance_is_blamed_only_when_the_plain_test_fails_too(a, b, others, doubt, words):
    flat = dict.fromkeys(["faithfulness", "answer_accuracy", "noise_sensitivity"][:others], 0.5)
    report = rk.audit({"a": rows(a).assign(**flat), "b": rows(b).assign(**flat)})
    assert (report.comparisons.verdict[0], report.comparisons.doubt[0]) == ("inconclusive", doubt)
    assert words in " ".join(report.to_dict()["conclusion"])


def test_any_change_without_a_judge_holds_on_this_set():
    row = comparison(rows(passing(7), "top1_match"), rows(passing(8), "top1_match"))
    assert row["verdict"] == "this_set_only"


@pytest.mark.parametrize("metric", ["context_recall", "helpfulness"])
def test_scores_that_lean_on_identical_inputs_mean_another_judge(metric):
    report = rk.audit({"a": full_rows(passing(5), metric), "b": full_rows(passing(18), metric)})
    row = report.to_dict()["comparisons"][0]
    assert (row["verdict"], row["reason"], row["better"]) == ("uncheckable", "same_inputs", None)
    assert "The judge changed" in report.to_dict()["conclusion"][0]
    assert not findings(report, "judge_only")


def test_a_win_must_hold_without_the_questions_whose_inputs_are_the_same():
    contexts = [f"Other {at}" if at in (8, 9, 10) else f"Context {at}" for at in range(1, 21)]
    row = comparison(full_rows(passing(7)), full_rows(passing(13), retrieved_contexts=contexts))
    assert row["p"] < 0.05
    assert (row["verdict"], row["doubt"], row["same_inputs"]) == ("inconclusive", "same_inputs", 17)


def test_placeholder_zeros_are_compared_with_nothing():
    zeros = rows([0] * 60, "answer_relevancy")
    assert comparison(zeros, zeros)["reason"] == "placeholder"


def test_both_stages_are_named_when_both_changed():
    new = full_rows([0, 1], "faithfulness", retrieved_contexts="Other", response="Other")
    assert comparison(full_rows([1, 1], "faithfulness"), new)["blame"] == {
        "retrieval_and_answer": 1
    }


@pytest.mark.parametrize(
    ("column", "label", "grouped"),
    [
        ("group", "doc{}", True),
        ("reference", "Fact {} holds.", True),
        ("reference", "第{}条规定如此", True),
        ("reference", "Yes{}", False),
    ],
)
def test_paraphrases_of_one_source_count_as_one(column, label, grouped):
    related = {column: [label.format(at // 10) for at in range(100)]}
    report = rk.audit(
        {"a": rows(passing(50, 100), **related), "b": rows(passing(70, 100), **related)}
    )
    assert bool(findings(report, "related_questions")) == grouped
    assert (report.comparisons.verdict[0] == "supported") != grouped
    # Ten groups that each pass or fail as a whole are worth about ten questions.
    alone = rk.audit(rows(passing(5, 10) if grouped else passing(50, 100))).levels.iloc[0]
    assert report.levels.low[0] == pytest.approx(alone.low, abs=0.025)


def test_only_what_a_metric_uses_makes_another_judge():
    tables = {name: rows(passing(7)).assign(answer_similarity=0.5) for name in "ab"}
    judges = (
        {"model": "m", "sampling": {"endpoint": f"host:{port}", "embedding_model": f"e{port}"}}
        for port in (1, 2)
    )
    runs = tuple(replace(run, judge=next(judges)) for run in rk.load(tables).runs)
    assert rk.audit(rk.Study(runs)).comparisons.verdict.tolist() == ["inconclusive", "uncheckable"]
