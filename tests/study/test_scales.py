"""Scale, direction and judge: declared where known, inferred once otherwise, and saved."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.study import Provenance, Run, run_labels, scales, with_scales


def run(config="a", replay=1, **scores):
    length = len(next(iter(scores.values())))
    asked = {"user_input": [f"What is item {n}?" for n in range(length)]}
    return Run.from_table(config, asked, scores, replay=replay)


@pytest.mark.parametrize(
    ("name", "columns", "ends"),
    [
        ("mine", [[0, 1, 0.5]], (0, 1)),
        ("mine", [[1, 1, 1], [1, 3, 5]], (1, 5)),
        ("mine", [[0, 2, 5]], (0, 5)),
        ("mine", [[1] * 99 + [4]], (1, 5)),
        ("mine", [[1] * 80 + [0] * 20, [1] * 60 + [0] * 39 + [7]], (0, 1)),
        ("mine", [[0.2, 0.9] * 10 + [-1]], (0, 1)),
        ("mine", [[1, 2, 3, 4, 5] * 10 + [44]], (1, 5)),
        ("mine", [[-1, 0, 1] * 10], (-1, 1)),
        ("mine", [[55, 80, 0]], (0, 100)),
        ("mine", [[0.2, 0.9], [3, 4], [4, 5]], (0, 1)),
        ("mine", [[np.nan, np.inf]], (0, 1)),
        ("faithfulness", [[3, 4, 5, 4], [8, 9, 7, 9], [1, 1, 1, 3]], (0, 10)),
        ("faithfulness", [[1, 0.5, 7]], (0, 1)),
        ("faithfulness", [[0.5, 1], [4, 5], [4, 5]], (0, 1)),
        ("rubrics_score", [[1, 1]], (1, 5)),
        ("rubrics_score", [[0, 0.5, 1]], (0, 1)),
    ],
)
def test_a_scale_is_inferred_from_most_scores_of_all_runs(name, columns, ends):
    metric = scales.infer(name, columns)
    assert (metric.low, metric.high) == ends


@pytest.mark.parametrize(
    ("names", "direction"),
    [
        ("failure_rate pii_leakage contradiction wer edit_distance 错误率 毒性", "lower"),
        ("hallucination_rate retrievalErrors noise_sensitivity", "lower"),
        ("hallucination_resistance bias_avoidance hallucination_pass no_hallucination", "higher"),
        ("helpfulness is_correct citation_faithfulness recall@5 hit_rate 回答质量评分", "higher"),
        ("refusal_rate my_score unfaithful not_helpful accuracy_drop 不准确", "open"),
        ("hallucination toxicity_score harmony", "open"),
    ],
)
def test_a_direction_is_known_only_where_the_name_states_it(names, direction):
    for name in names.split():
        metric = scales.infer(name, [[0, 1]])
        said = "lower" if metric.lower_is_better else "higher"
        assert (said if metric.direction_known else "open") == direction, name


def test_a_stated_scale_overrides_and_is_found_under_any_spelling():
    study = rk.Study((run(refusal_rate=[0.1, 0.2], faithfulness=[1, 1]),))
    metrics = with_scales(study, {"Refusal Rate": (1, 0), "忠实度": [1, 5]}).metrics
    assert metrics["refusal_rate"].lower_is_better and metrics["refusal_rate"].direction_known
    assert (metrics["faithfulness"].low, metrics["faithfulness"].high) == (1, 5)


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ({"mine": (1, 1)}, "two different numbers"),
        ({"mine": "1:5"}, "two different numbers"),
        ({"mine": (0, np.inf)}, "two different numbers"),
        ({"yours": (0, 1)}, "one of 'mine'"),
        ((0, 1), "must be a dict"),
    ],
)
def test_a_slip_in_a_scale_is_refused(stated, cause):
    with pytest.raises(rk.RagaskitError, match=cause):
        with_scales(rk.Study((run(mine=[0, 1]),)), stated)


def test_runs_that_declare_opposite_directions_leave_it_open():
    up, down = ({"m": scales.declared("m", *ends)} for ends in [(0, 1), (1, 0)])
    runs = replace(run("a", m=[0, 1]), scales=up), replace(run("b", m=[0, 1]), scales=down)
    assert not rk.Study(runs).metrics["m"].direction_known


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_a_declared_scale_and_the_provenance_are_exported(tmp_path, ending):
    rubric = scales.declared("brevity", 1, 5, grades=4, reads=("response",))
    made = Provenance("2026-01-02T03:04:05+00:00", "abc123", "短一些")
    worst = replace(run(brevity=[1, 1, 1]), scales={"brevity": rubric}, provenance=made)
    again = rk.load(rk.Study((worst,)).save(tmp_path / f"study{ending}"))
    assert again.metrics["brevity"] == rubric
    assert again.runs[0].provenance == made
    assert rk.audit(again).verdict_sets[["full", "zero"]].values.tolist() == [[0, 3]]


CHANGED = "current, with a changed faithfulness 2"


def judged(model="m", prompts="current", hashes=None, **sampling):
    sampling = {"endpoint": "localhost:8000", "embedding_model": "e"} | sampling
    record = {"model": model, "prompts": prompts, "sampling": sampling}
    return replace(run(m=[1]), judge=record | {"prompt_hashes": hashes or {}})


@pytest.mark.parametrize(
    ("other", "differing"),
    [
        (judged(endpoint="localhost:9000"), ""),
        (judged(embedding_model="bge"), "answer_relevancy answer_similarity"),
        (judged(model="n"), "faithfulness answer_relevancy mine"),
        (judged(endpoint="elsewhere"), "faithfulness answer_relevancy mine"),
        (judged(hashes={"mine": "1", "faithfulness": "2"}), "mine"),
        (judged("m", CHANGED, {"faithfulness": "2"}), "faithfulness"),
    ],
)
def test_only_what_a_metric_uses_makes_another_judge(other, differing):
    names = ["faithfulness", "answer_relevancy", "answer_similarity", "exact_match", "mine"]
    assert [n for n in names if other.judge_of(n) != judged().judge_of(n)] == differing.split()


def test_a_run_built_from_known_columns_equals_a_loaded_one():
    rows = {"user_input": ["A?", "B?"], "retrieved_contexts": [["x"], None], "response": ["", None]}
    built, (loaded,) = Run.from_table("a", rows), rk.load(pd.DataFrame(rows)).runs
    assert built.fingerprints == loaded.fingerprints
    assert built.rows.question_id.tolist() == ["1", "2"] and built.scores.shape == (2, 0)


def test_a_replay_is_numbered_only_among_others():
    runs = [run("a", m=[1]), run("b", m=[1]), run("b", 2, m=[1])]
    assert list(run_labels(runs).values()) == ["a", "b #1", "b #2"]


def test_non_breaking_spaces_do_not_stop_questions_from_pairing():
    def rows(space):
        return {"question": [f"Quel{space}délai{space}?", "Qui ?"], "faithfulness": [1, 0]}

    report = rk.audit({"a": rows(" "), "b": rows("\xa0"), "c": rows("\u202f")})
    assert report.comparisons.paired.tolist() == [2, 2, 2]
