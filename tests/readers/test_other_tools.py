"""Constructed exports in the shapes of DeepEval, promptfoo and LangSmith."""

import json

import pandas as pd
import pytest

import ragaskit as rk
from tests.readers.helpers import ROWS, SCORES, layout, only_run, scores, write


def test_deepeval(tmp_path):
    def metric(name, score):
        outcome = {"error": "timed out"} if score is None else {"score": score}
        return {"name": name, "threshold": 0.5, "success": True, "evaluationModel": "m", **outcome}

    cases = [
        {
            "name": "test_lease",
            "input": row["user_input"],
            "actualOutput": row["response"],
            "expectedOutput": row["reference"],
            "retrievalContext": row["retrieved_contexts"],
            "runDuration": 0.4,
            "metricsData": [
                metric("Faithfulness", row["faithfulness"]),
                metric("Contextual Recall", row["context_recall"]),
            ],
        }
        for row in ROWS
    ]
    for export in ({"testCases": cases}, {"testRunData": {"testCases": cases}}):
        run = only_run(write(tmp_path, export, "test_run.json"))
        assert (scores(run), run.judge) == (SCORES, {"model": "m"})
        assert run.rows["question_id"].tolist() == ["1", "2", "3"]
        assert run.causes["context_recall"][1] == "timed out"
        assert run.fingerprints == only_run(ROWS).fingerprints


def promptfoo_result(test, prompt, provider, score, reason=0):
    return {
        "testIdx": test,
        "promptIdx": prompt,
        "provider": {"id": provider, "label": ""},
        "vars": {"query": f"Question {test}?", "bonus": 1},
        "response": {"output": "Yes."},
        "score": score,
        "failureReason": reason,
        "error": "it went wrong" if reason else None,
        "gradingResult": {
            "componentResults": [{"score": score, "assertion": {"type": "context-recall"}}]
        },
    }


def test_promptfoo_tells_a_broken_call_from_a_wrong_answer(tmp_path):
    results = [
        promptfoo_result(1, 0, "a", 0, reason=2),
        promptfoo_result(0, 0, "a", 0, reason=1),
        promptfoo_result(0, 1, "b", 1),
        promptfoo_result(0, 2, "b", 0.5),
    ]
    whole = write(tmp_path, {"results": {"results": results}}, "out.json")
    lines = write(tmp_path, "\n".join(map(json.dumps, results)), "out.jsonl")
    for study in map(rk.load, (whole, lines)):
        assert layout(study) == [("a", 1, 2), ("b/prompt 2", 1, 1), ("b/prompt 3", 1, 1)]
        assert scores(study.runs[0]) == {"score": [0, None], "context_recall": [0, None]}
        assert study.runs[0].rows["user_input"].tolist() == ["Question 0?", "Question 1?"]


def test_a_damaged_export_is_refused():
    with pytest.raises(rk.RagaskitError, match="promptfoo export"):
        rk.load({"n": 1, "results": {"results": [{"testIdx": 0}, 7]}})


@pytest.mark.parametrize("packed", [False, True])
def test_langsmith(tmp_path, packed):
    def fields(row):
        return {
            "inputs": {"question": row["user_input"]},
            "outputs": {"answer": row["response"], "contexts": row["retrieved_contexts"]},
            "reference_outputs" if packed else "reference": {"answer": row["reference"]},
        }

    if packed:
        table = pd.DataFrame(map(fields, ROWS)).map(json.dumps).assign(**SCORES)
    else:
        table = pd.json_normalize(list(map(fields, ROWS)))
        table = table.assign(**{f"feedback.{name}": cells for name, cells in SCORES.items()})
    table = table.assign(error=None, execution_time=0.3, example_id=list("xyz"), id=list("abc"))
    run = only_run(write(tmp_path, table.to_csv(index=False)))
    assert scores(run) == SCORES
    assert run.rows["question_id"].tolist() == ["x", "y", "z"]
    assert run.fingerprints == only_run(ROWS).fingerprints


def test_langsmith_repetitions_are_replays():
    columns = {"example_id": "xxyy", "inputs.question": "aabb", "feedback.correct": [1, 0, 1, 1]}
    study = rk.load(pd.DataFrame({name: list(cells) for name, cells in columns.items()}))
    assert layout(study) == [("results", 1, 2), ("results", 2, 2)]
    assert [scores(run) for run in study.runs] == [{"correct": [1, 1]}, {"correct": [0, 1]}]


def test_promptfoo_grader_errors_are_missing_scores(tmp_path):
    results = [promptfoo_result(0, 0, "a", 1), promptfoo_result(1, 0, "a", 0, reason=1)]
    part = results[1]["gradingResult"]["componentResults"][0]
    part |= {"reason": "API error: 429", "metadata": {"graderError": True}}
    run = only_run(write(tmp_path, results, "out.json"))
    assert scores(run) == {"score": [1, None], "context_recall": [1, None]}
    assert run.causes["context_recall"][1] == "API error: 429"


def test_promptfoo_repeats_are_replays(tmp_path):
    results = [
        promptfoo_result(test, 0, "a", repeat % 2)
        | {"testIdx": 3 * test + repeat, "repeatIndex": repeat, "repeatGroupId": f"t{test}"}
        for test in range(4)
        for repeat in range(3)
    ]
    study = rk.load(write(tmp_path, results, "out.json"))
    assert layout(study) == [("a", 1, 4), ("a", 2, 4), ("a", 3, 4)]
    assert [run.scores["score"].sum() for run in study.runs] == [0, 4, 0]


def deepeval_export(names, passes):
    def results(score):
        outcome = {"score": score, "threshold": 0.5, "success": passes(score)}
        return [{"name": name, **outcome} for name in names]

    cases = [{"input": f"Q{at}?", "metricsData": results(at / 4)} for at in range(5)]
    return {"testCases": cases}


@pytest.mark.parametrize("low_passes", [False, True])
def test_deepeval_states_which_way_a_metric_runs(tmp_path, low_passes):
    export = deepeval_export(["Hallucination"], lambda s: s <= 0.5 if low_passes else s >= 0.5)
    (metric,) = rk.load(write(tmp_path, export, "run.json")).metrics.values()
    assert (metric.lower_is_better, metric.direction_known) == (low_passes, True)


def test_every_metric_that_deepeval_lists_is_read(tmp_path):
    names = ["Tool Use", "Reasoning [GEval]", "Is Helpful", "Faithfulness", "Faithfulness (ragas)"]
    run = only_run(write(tmp_path, deepeval_export(names, lambda s: s >= 0.5), "run.json"))
    assert run.scores.sum().tolist() == [2.5] * len(names)
