import numpy as np
import pytest

import ragaskit as rk
from tests.examples import findings, full_rows, rows


def test_refusals_are_missing_not_zero():
    answers = ["Yes.", "No.", "Twice.", "I don't know.", "抱歉，我无法回答。"]
    report = rk.audit(full_rows([1, 1, 0.5, None, None], "faithfulness", response=answers))
    level = report.levels.iloc[0]
    assert (level.scored, level.questions) == (3, 5)
    assert (level["mean"], level.floor, level.ceiling) == pytest.approx((2.5 / 3, 0.5, 0.9))
    (dropped,) = findings(report, "rows_dropped")
    assert (dropped["questions"], dropped["severity"]) == (["4", "5"], "error")
    assert "refusal" in dropped["message"]
    assert "judge failure" not in dropped["message"]


@pytest.mark.parametrize("blank", [None, "", "  ", "nan", "TODO", "N/A", "\u3000", "待补充"])
def test_an_empty_reference_leaves_only_the_metrics_that_read_it(blank):
    table = full_rows([1, 1, 0], "context_precision", reference=["a", "b", blank])
    report = rk.audit(table.assign(faithfulness=[1, 1, 0]))
    assert report.levels["mean"].tolist() == pytest.approx([1, 2 / 3])
    assert report.runs["mean"].tolist() == pytest.approx([2 / 3, 2 / 3])
    assert findings(report, "empty_reference")[0]["questions"] == ["3"]


def test_a_generators_placeholder_is_flagged_but_counted():
    sentence = "The answer to given question is not present in context"
    report = rk.audit(full_rows([1, 0], reference=["a", sentence]))
    assert findings(report, "placeholder_reference")[0]["questions"] == ["2"]
    assert report.levels.scored[0] == 2


def test_metrics_on_different_counts():
    report = rk.audit(rows([1, 0, None]).assign(faithfulness=1.0))
    assert (
        "2 rows for context_recall; 3 rows for faithfulness"
        in findings(report, "denominators_differ")[0]["message"]
    )


def test_empty_retrieval_that_scored_is_suspect():
    report = rk.audit(full_rows([1, 1, 1, 1, 0], retrieved_contexts=[[], [""], ["  "], ["a"], []]))
    assert findings(report, "empty_retrieval_scored")[0]["questions"] == ["1", "2", "3"]
    assert not findings(report, "nothing_retrieved")
    assert findings(rk.audit(full_rows([0, 0], retrieved_contexts=[[], []])), "nothing_retrieved")


def test_duplicates_are_one_question():
    table = rows([1, 1, 0, 0], user_input=["a?", "a?", "a?", "b?"])
    report = rk.audit({"x": table, "y": table})
    assert (report.levels.questions[0], report.comparisons.paired[0]) == (2, 2)
    assert (report.levels["mean"][0], report.runs["mean"][0]) == pytest.approx((1 / 3, 0.5))
    assert findings(report, "duplicate_questions")[0]["questions"] == ["1"]


def test_one_wording_with_two_references_is_two_questions():
    report = rk.audit(rows([1, 0], user_input=["What is it?"] * 2, reference=["A deed", "A will"]))
    assert report.levels.questions[0] == 2
    assert not findings(report, "duplicate_questions")


def test_a_score_out_of_range_is_left_out():
    report = rk.audit(rows([1, 0, 1.33, 0.5]))
    assert findings(report, "score_out_of_range")[0]["questions"] == ["3"]
    assert report.levels["mean"][0] == 0.5


def test_a_cosine_may_dip_below_zero():
    assert not rk.audit(rows([0.9, -0.02], "answer_relevancy")).failed


def test_a_metric_with_no_score_neither_passes_nor_reads_zero():
    report = rk.audit(rows([None, None]))
    (level,) = report.to_dict()["levels"]
    assert (level["mean"], level["low"], level["scored"]) == (None, None, 0)
    assert report.failed


def test_a_rubric_keeps_its_own_scale():
    ratings = np.array([1, 3, 5, 4, 4])
    rated, unit = rk.audit(rows(ratings, "rubrics_score")), rk.audit(rows((ratings - 1) / 4))
    ends = ["mean", "low", "high"]
    assert rated.levels[ends].to_numpy() == pytest.approx(1 + 4 * unit.levels[ends].to_numpy())


def test_a_users_own_column_may_share_a_rubrics_name():
    report = rk.audit(rows([0, 0.5, 1], "judge_accuracy"))
    assert (report.levels["mean"][0], report.failed) == (0.5, False)


def test_a_metric_with_no_judge_is_not_said_to_have_had_one_fail():
    (dropped,) = findings(rk.audit(rows([0.1, None], "bleu_score")), "rows_dropped")
    assert "Cause: not recorded" in dropped["message"]


def test_one_unscored_configuration_does_not_make_the_metric_unscored():
    said = rk.audit({"a": rows([None] * 3), "b": rows([1, 0, 1])}).to_dict()["conclusion"]
    assert "context_recall of a has no score at all" in said[0]


@pytest.mark.parametrize("scores", [[-0.9, -0.7, -0.5] * 7, [-0.7] * 20, [-0.01, 0, 0] * 100])
def test_the_interval_of_a_negative_cosine_holds_its_mean(scores):
    level = rk.audit(rows(scores, "answer_similarity")).levels.iloc[0]
    assert level.low - 1e-12 <= level["mean"] <= level.high
    assert level["mean"] == pytest.approx(sum(scores) / len(scores))


def test_an_empty_reference_is_not_blamed_for_the_repeats():
    asked, references = ["a?", "b?", "c?", "c?", "c?"], ["", "B", "C", "C", "C"]
    table = rows([0, 0, 1, 1, 1], "context_precision", user_input=asked, reference=references)
    assert "from 0.750 to 0.600" in findings(rk.audit(table), "empty_reference")[0]["message"]
