import pandas as pd
import pytest

import ragaskit as rk
from tests.examples import flowing, full_rows, passing

GOOD = {
    "reference": "Thirty days.",
    "retrieved_contexts": ["Notice is thirty days."],
    "response": "Thirty days.",
    "context_recall": 1,
    "context_precision": 1,
    "faithfulness": 1,
    "answer_relevancy": 0.9,
    "answer_correctness": 0.9,
}


def table(*changes, good=3):
    records = [GOOD | change for change in (*changes, *[{}] * good)]
    return pd.DataFrame(records).assign(user_input=lambda t: [f"Question {n}?" for n in t.index])


@pytest.mark.parametrize(
    ("change", "stage"),
    [
        ({"retrieved_contexts": [], "context_recall": 0, "faithfulness": 0}, "nothing_retrieved"),
        ({"retrieved_contexts": [], "faithfulness": None}, "nothing_retrieved"),
        ({"context_recall": 0, "response": "I don't know.", "faithfulness": 0}, "retrieval_missed"),
        ({"context_recall": None, "context_precision": 0}, "retrieval_missed"),
        ({"response": "", "faithfulness": None}, "refusal"),
        ({"response": "抱歉，我无法回答。", "faithfulness": None}, "refusal"),
        ({"response": "Não sei.", "answer_relevancy": 0}, "refusal"),
        ({"faithfulness": 0.2, "answer_correctness": 0.1}, "left_contexts"),
        ({"context_precision": 0.25}, "poor_contexts"),
        ({"answer_correctness": 0.2}, "unlike_reference"),
        ({"answer_relevancy": 0.3}, "unknown"),
        ({"faithfulness": None}, None),
        ({"faithfulness": 0.5}, None),
        ({"reference": "", "context_recall": 0, "context_precision": 0}, None),
    ],
)
def test_the_likely_stage(change, stage):
    report = rk.audit(table(change))
    assert report.failures.stage.tolist() == [stage] * bool(stage)
    assert ("Why is it low?" in report.to_markdown()) == bool(stage)


def test_the_judge_is_unsure_only_where_its_inputs_were_the_same():
    first = table({"faithfulness": 0}, {"faithfulness": 0})
    second = table({"faithfulness": 0.75}, {"faithfulness": 0.75, "response": "A month."})
    stages = rk.audit({"a": [first, second]}).failures.set_index("question_id").stage
    assert stages.to_dict() == {"1": "judge_unsure", "2": "left_contexts"}


def test_the_worst_come_first_with_their_lowest_score():
    failures = rk.audit(
        table({"faithfulness": 0.4}, {"context_recall": 0, "faithfulness": 0.1})
    ).failures
    assert failures[["question_id", "metric", "score"]].values.tolist() == [
        ["2", "context_recall", 0],
        ["1", "faithfulness", 0.4],
    ]


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"context_recall": 0.4, "faithfulness": 0}, ["retrieval_missed", "context_recall", 0.4]),
        ({"faithfulness": 0.4, "context_precision": 0.1}, ["left_contexts", "faithfulness", 0.4]),
        ({"answer_relevancy": 0, "context_precision": 0}, ["refusal", "answer_relevancy", 0]),
    ],
)
def test_the_score_shown_is_the_one_that_points_to_the_stage(change, shown):
    failures = rk.audit(table(change)).failures
    assert failures[["stage", "metric", "score"]].values.tolist() == [shown]


def test_low_follows_the_direction_and_is_never_guessed():
    rows = table({"refusal_rate": 1}, {"refusal_rate": 0})
    assert rk.audit(rows).failures.empty
    assert rk.audit(rows, scales={"refusal_rate": (1, 0)}).failures.question_id.tolist() == ["1"]


def test_a_few_failures_that_make_up_a_whole_difference_are_named():
    refused = {"response": "I cannot answer that.", "answer_relevancy": 0}
    report = rk.audit({"old": table(good=30), "new": table(*[refused] * 3, good=27)})
    assert (
        "new trails old on answer_relevancy by 0.090, but by 0.000 without 3 of its 30 questions "
        "(refusal or non-answer): 1, 2 and 3."
    ) in flowing(report)


def test_a_broad_difference_is_not_put_down_to_a_few():
    refused = {"response": "I cannot answer that.", "answer_relevancy": 0}
    worse = table(*[refused] * 3, *[{"answer_relevancy": 0.7}] * 27, good=0)
    assert "trails" not in flowing(rk.audit({"old": table(good=30), "new": worse}))
    missed = {"old": full_rows(passing(100, 100)), "new": full_rows(passing(85, 100))}
    assert "trails" not in flowing(rk.audit(missed))
