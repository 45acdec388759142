from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.study.run import Provenance
from tests.examples import findings, flowing, passing, rows


def gated(old, new, **options):
    return rk.audit({"old": old, "new": new}, baseline="old", **options)


def four_metrics(scores):
    steady = np.linspace(0.6, 1, len(scores))
    return rows(scores).assign(
        faithfulness=steady, answer_relevancy=steady, context_precision=steady
    )


@pytest.mark.parametrize(
    ("old", "new", "fails"),
    [
        (rows(passing(8)), rows(passing(7)), False),
        (rows(passing(15)), rows(passing(7)), True),
        (rows(passing(7)), rows(passing(15)), False),
        (rows(passing(7), "noise_sensitivity"), rows(passing(15), "noise_sensitivity"), True),
        (rows(passing(15), "noise_sensitivity"), rows(passing(7), "noise_sensitivity"), False),
        (four_metrics([1] * 6), four_metrics([0] * 6), True),
        (four_metrics([1] * 20), four_metrics(passing(14)), True),
        (rows([1] * 20, "top1_match"), rows(passing(18), "top1_match"), True),
        (rows([1] * 20, "top1_match"), rows(passing(19), "top1_match"), False),
        (rows([1] * 100, "top1_match"), rows(passing(97, 100), "top1_match"), False),
    ],
)
def test_a_loss_fails_when_it_matters_and_is_no_accident(old, new, fails):
    report = gated(old, new)
    assert report.failed == bool(findings(report, "regression")) == fails


def test_a_certain_loss_inside_the_margin_passes():
    scores = np.random.default_rng(0).uniform(0.7, 0.95, 2000)
    report = gated(rows(scores, "answer_relevancy"), rows(scores - 0.01, "answer_relevancy"))
    assert (report.comparisons.verdict[0], report.failed) == ("supported", False)


def test_a_regression_is_not_also_called_chance():
    report = gated(four_metrics([1] * 6), four_metrics([0] * 6))
    said = flowing(report)
    assert report.comparisons.verdict[0] == "inconclusive"
    assert "That fails the gate, though it is not shown for new questions." in said
    assert "inconclusive; fails the gate" in report.to_markdown()
    assert said.startswith("RAGAS audit ✗ The gate fails")
    assert "As for the rest, 3 differences are within chance." in said


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (passing(7), [*passing(15, 19), None], None),
        (passing(7), [*passing(15, 18), None, None], "rows_dropped"),
        ([None] * 8 + passing(7, 12), [1] * 8 + passing(7, 12), None),
        ([1] * 40, [0] * 3 + [None] * 2 + [1] * 35, "unchecked"),
        ([1] * 40, [0] * 3 + [1] * 37, None),
        ([None] * 20, passing(7), "unchecked"),
        (passing(7), passing(7, 19), "testsets_differ"),
    ],
)
def test_missing_scores_fail_only_when_they_matter(old, new, code):
    errors = gated(rows(old), rows(new)).findings.query("severity == 'error'")
    assert errors.code.tolist() == ([code] if code else [])


def test_answers_that_the_candidate_lacks_fail_even_when_excluded():
    old = rows([1] * 40, "faithfulness", response="Old")
    new = rows([None] * 30 + [1] * 10, "faithfulness", response=[""] * 30 + ["New"] * 10)
    before, after = rk.load({"old": old, "new": new}).runs
    causes = pd.DataFrame({"faithfulness": ["excluded"] * 30 + [None] * 10})
    report = rk.audit(rk.Study((before, replace(after, causes=causes))), baseline="old")
    assert len(findings(report, "answers_lost")[0]["questions"]) == 30
    assert findings(report, "rows_dropped")[0]["severity"] == "note"
    assert report.failed


@pytest.mark.parametrize("claim", ["context_recall: hybird 0.95", "faithfulness: old 0.95"])
def test_a_claim_that_could_not_be_checked_fails(claim):
    runs = {"old": rows(passing(7)), "new": rows(passing(8))}
    with pytest.raises(AssertionError, match=claim):
        rk.audit(runs, claim).assert_passed()


def test_a_baseline_needs_a_candidate():
    assert rk.audit({"old": rows(passing(7))}, baseline="old").failed


def test_a_lost_metric_fails_and_a_new_one_is_said_to_be_ungated():
    one, two = rows([1, 0]), rows([1, 0]).assign(faithfulness=1.0)
    assert gated(two, one).failed
    assert not gated(one, two).failed
    assert "faithfulness of new is not gated" in flowing(gated(one, two))
    with pytest.raises(rk.RagaskitError, match="the baseline old has no faithfulness"):
        gated(one, two, metrics=["context_recall", "faithfulness"])
    assert not gated(two, one, metrics="Context Recall").failed
    assert not gated(one, two, floors={"faithfulness": 0.9}).failed
    with pytest.raises(rk.RagaskitError, match="new has no faithfulness"):
        gated(two, one, metrics=["faithfulness"])


@pytest.mark.parametrize(
    ("metric", "scores", "floor", "fails"),
    [
        ("faithfulness", passing(16), 0.8, False),
        ("faithfulness", passing(15), 0.8, True),
        ("faithfulness", [*passing(32, 39), None], 0.81, True),
        ("faithfulness", [*passing(32, 39), None], 0.8, False),
        ("noise_sensitivity", passing(4), 0.2, False),
        ("noise_sensitivity", passing(5), 0.2, True),
        ("rubrics_score", [3, 4, 5], 4.5, True),
    ],
)
def test_floors(metric, scores, floor, fails):
    assert rk.audit(rows(scores, metric), floors={metric: floor}).failed == fails


def test_the_baseline_is_not_held_to_a_floor():
    assert not gated(rows(passing(7)), rows(passing(16)), floors={"context_recall": 0.8}).failed


@pytest.mark.parametrize("floors", [{"faithfulness": 0.5}, {"context_recall": 80}])
def test_a_floor_that_cannot_apply_is_refused(floors):
    with pytest.raises(rk.RagaskitError, match="floor"):
        rk.audit(rows([1, 0]), floors=floors)


def test_only_the_chosen_configurations_are_gated():
    runs = {"old": rows(passing(15)), "bad": rows(passing(5)), "good": rows(passing(16))}
    assert rk.audit(runs, baseline="old").failed
    report = rk.audit(runs, "context_recall: bad 0.99", "old", configs="good")
    assert (report.comparisons.b.tolist(), report.failed) == (["good"], False)


def test_an_earlier_version_is_gated_only_when_it_is_named():
    tables = {
        "old": rows(passing(15)),
        "new@1": rows([None] * 9 + [0] * 11),
        "new": rows(passing(15)),
    }
    old, earlier, new = rk.load(tables).runs
    study = rk.Study((old, replace(earlier, provenance=Provenance(superseded=True)), new))
    assert not rk.audit(study, baseline="old").failed
    assert rk.audit(study, baseline="old", configs="new@1").failed


def test_a_pass_names_no_loss_that_the_rows_rule_out():
    for new in (passing(30, 60), passing(55, 60)):
        assert "a loss of up to about 0.05 " in flowing(gated(rows(passing(30, 60)), rows(new)))


def test_only_a_pass_says_to_go_ahead():
    same = rows(passing(30, 60))
    assert "Go ahead" in flowing(gated(same, same))
    unchecked = gated(same, same, claims="context_recall: nwe 0.95")
    assert unchecked.failed
    assert "Go ahead" not in flowing(unchecked)


def test_a_pass_says_what_it_could_have_missed():
    report = gated(rows(passing(7)), rows(passing(8)))
    report.assert_passed()
    assert "a loss of up to about 0.36 in context_recall" in flowing(report)
    assert report.to_dict()["gate"] == {"passed": True, "failures": []}
