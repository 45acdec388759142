from dataclasses import replace

import pytest

import ragaskit as rk
from tests.examples import comparison, findings, full_rows, passing, rows


def test_sets():
    table = full_rows([0.9999999999, 0.5, 0, None, 0], reference=[*"abcd", ""])
    assert rk.audit(table).outcomes.outcome.tolist() == [
        "full",
        "partial",
        "zero",
        "missing",
        "excluded",
    ]


@pytest.mark.parametrize(
    ("metric", "change", "blame"),
    [
        ("context_recall", {"reference": "Edited", "retrieved_contexts": "Other"}, "testset"),
        ("context_recall", {"retrieved_contexts": "Other"}, "retrieval"),
        ("context_recall", {"response": "Other"}, "judge"),
        ("faithfulness", {"response": "Other"}, "answer"),
        ("faithfulness", {"reference": "Edited"}, "judge"),
    ],
)
def test_blame_goes_to_what_the_metric_reads(metric, change, blame):
    runs = {"a": full_rows([0.5, 1], metric), "b": full_rows([1, 1], metric, **change)}
    changes = rk.check_verdict_sets(runs).table
    assert changes[["question_id", "change", "blame"]].values.tolist() == [["1", "gained", blame]]


def test_the_judge_is_not_blamed_when_inputs_are_unknown():
    assert comparison(rows([0, 1]), rows([1, 1]))["blame"] == {"unknown": 1}


def test_context_order_counts():
    a, b = (
        full_rows([s, 1], retrieved_contexts=[c, ["z"]])
        for s, c in ((0, ["x", "y"]), (1, ["y", "x"]))
    )
    assert comparison(a, b)["blame"] == {"retrieval": 1}


def test_equal_full_sets_can_hide_a_changed_score():
    row = comparison(rows([1, 0, 0]), rows([1, 2 / 3, 0]))
    assert (row["same_verdicts"], row["changed"]) == (True, ["2"])


def test_one_replay_that_differs_makes_the_sets_unequal():
    assert not comparison(rows([1, 0]), [rows([1, 0]), rows([1, 1])])["same_verdicts"]


def test_equal_means_with_other_questions():
    report = rk.audit({"a": rows(passing(3, 8)), "b": rows(passing(3, 8)[::-1])})
    assert findings(report, "equal_means")[0]["questions"] == ["1", "2", "3", "6", "7", "8"]


def test_a_spread_on_one_retrieval_is_the_judges():
    runs = {
        name: full_rows(passing(n), response=name) for name, n in {"a": 7, "b": 8, "c": 7}.items()
    }
    (finding,) = findings(rk.audit(runs), "judge_only")
    assert finding["configs"] == ["a", "b", "c"]
    assert "0.350 to 0.400" in finding["message"]


def test_different_test_sets_are_called_out():
    report = rk.audit({"a": rows(passing(7)), "b": rows(passing(7, 23))})
    assert findings(report, "testsets_differ")[0]["questions"] == ["21", "22", "23"]
    assert report.comparisons.paired[0] == 20


def test_edited_references_are_another_test_set():
    runs = {"a": rows([1, 0], reference=["x", "y"]), "b": rows([1, 1], reference=["x", "z"])}
    assert findings(rk.audit(runs), "testsets_differ")[0]["questions"] == ["2"]


def with_facts(field, a, b):
    first, second = rk.load({"a": rows(passing(2)), "b": rows(passing(18))}).runs
    return rk.audit(rk.Study((replace(first, **{field: a}), replace(second, **{field: b}))))


def test_other_judges_are_not_compared():
    report = with_facts("judge", {"model": "small"}, {"model": "large"})
    assert report.comparisons.verdict[0] == "uncheckable"
    assert "small (a) and large (b)" in findings(report, "judges_differ")[0]["message"]


def test_ragas_versions_are_shown():
    report = with_facts("judge", {"ragas_version": "0.1.21"}, {"ragas_version": "0.4.3"})
    assert "0.1.21 (a) and 0.4.3 (b)" in findings(report, "ragas_versions_differ")[0]["message"]


def test_two_changed_settings_are_confounded():
    before = {"top_k": 3, "rerank": False}
    assert findings(with_facts("settings", before, {"top_k": 5, "rerank": True}), "several_changes")
    assert not findings(with_facts("settings", before, before | {"top_k": 5}), "several_changes")


@pytest.mark.parametrize("changed", range(4))
def test_a_change_in_any_repeat_of_a_question_is_not_blamed_on_the_judge(changed):
    def run(scores, contexts):
        asked = {"user_input": [*"qqqq", "other"], "reference": ["r"] * 5}
        return full_rows(scores, retrieved_contexts=[[text] for text in contexts], **asked)

    contexts = [*"abcde"]
    for new in "vwxyz":
        after = [new if at == changed else text for at, text in enumerate(contexts)]
        runs = {"a": run([1, 1, 1, 1, 1], contexts), "b": run([0, 1, 1, 1, 1], after)}
        assert rk.audit(runs).changes.blame.tolist() == ["retrieval"]
