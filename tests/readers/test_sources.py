"""Every kind of source that `load` takes."""

import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.wording import Wording
from tests.readers.helpers import (
    ROWS,
    SCORES,
    assert_is_the_table,
    frame,
    layout,
    only_run,
    scores,
    write,
)

CSV = frame().to_csv(index=False)
OTHER = frame().assign(faithfulness=0.5).to_csv(index=False)
INPUTS = [{name: row[name] for name in row if name not in SCORES} for row in ROWS]
SCORE_ROWS = [{name: row[name] for name in SCORES} for row in ROWS]


def notes(study):
    return " ".join(map(Wording(), study.notes))


def test_python_tables():
    untouched = frame()
    for source in (untouched, ROWS, iter(ROWS), frame().set_index("user_input"), frame().to_dict()):
        assert_is_the_table(source)
    assert_is_the_table(frame().convert_dtypes())
    assert_is_the_table(pd.DataFrame(INPUTS).assign(scores=SCORE_ROWS))
    pd.testing.assert_frame_equal(untouched, frame())


def test_hugging_face_datasets():
    from datasets import Dataset, DatasetDict

    rows = Dataset.from_list(ROWS)
    assert_is_the_table(rows)
    assert rk.load(DatasetDict(dense=rows, hybrid=rows)).configs == ["dense", "hybrid"]


def test_ragas_objects(tmp_path):
    from ragas import EvaluationDataset, Experiment
    from ragas.callbacks import ChainRun
    from ragas.dataset_schema import EvaluationResult
    from ragas.metrics.result import MetricResult

    dataset = EvaluationDataset.from_list(INPUTS)
    root = ChainRun(run_id="1", parent_run_id=None, name="evaluation", inputs={}, metadata={})
    filled = frame()[list(SCORES)].to_dict("records")
    result = EvaluationResult(filled, dataset, ragas_traces={"1": root})
    assert_is_the_table(result)
    assert layout(rk.load({"a": [result, result]})) == [("a", 1, 3), ("a", 2, 3)]
    assert scores(only_run(result.scores)) == SCORES
    for testset in (dataset, dataset.samples, {"a": dataset.samples}):
        assert only_run(testset).fingerprints == only_run(ROWS).fingerprints

    rows = [row | {m: MetricResult(row[m], reason="So, (yes).") for m in SCORES} for row in ROWS]
    experiment = Experiment("trial", "local/csv", data=rows, root_dir=str(tmp_path))
    experiment.save()
    for source in (rows, pd.DataFrame(rows), experiment, tmp_path / "experiments" / "trial.csv"):
        assert_is_the_table(source)
        assert set(rk.load(source).verdicts["reason"]) == {"So, (yes)."}


@pytest.mark.parametrize(
    "run", [ROWS, frame(), SCORES, SCORE_ROWS, {"n": 3, "rows": ROWS}], ids=type
)
def test_configurations_and_replays_in_every_shape(run):
    study = rk.load({"dense": run, "hybrid": [run, run], 5: (run,)})
    assert layout(study) == [("dense", 1, 3), ("hybrid", 1, 3), ("hybrid", 2, 3), ("5", 1, 3)]


def test_a_configuration_may_be_named_like_a_column(tmp_path):
    for run in (frame(), write(tmp_path, CSV), ROWS):
        assert rk.load({"prompt": run, "reference": run}).configs == ["prompt", "reference"]


def test_columns_with_unknown_names_are_not_configurations():
    columns = {"q": "question", "gold": "reference"}
    assert len(only_run({"q": ["a", "b"], "gold": ["c", "d"]}, columns)) == 2
    assert len(only_run([{"q": "a", "gold": "c"}], columns)) == 1


def test_a_folder(tmp_path):
    write(tmp_path, CSV, "dense.csv")
    write(tmp_path, CSV, "hybrid/run10.csv")
    write(tmp_path, OTHER, "hybrid/run2.csv")
    write(tmp_path, INPUTS, "testset.json")
    write(tmp_path, {"faithfulness": 0.4}, "summary.json")
    write(tmp_path, "junk", "~$dense.xlsx")
    study = rk.load(tmp_path)
    assert layout(study) == [("dense", 1, 3), ("hybrid", 1, 3), ("hybrid", 2, 3)]
    assert study.runs[1].origin.path.name == "run2.csv"
    assert "summary.json and testset.json" in notes(study)
    assert layout(rk.load({"h": tmp_path / "hybrid"})) == [("h", 1, 3), ("h", 2, 3)]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("results/plain results/boosted", [("boosted", 1), ("plain", 1)]),
        ("out/top_k_3 out/top_k_5", [("top_k_3", 1), ("top_k_5", 1)]),
        ("out/a_run1 out/a_run2 out/b", [("a", 1), ("a", 2), ("b", 1)]),
        ("a/scores b/b_1 b/b_2", [("a", 1), ("b", 1), ("b", 2)]),
        ("evals/runs/plain evals/runs/b/1 evals/runs/b/2", [("b", 1), ("b", 2), ("plain", 1)]),
        ("a b/run1 b_c", [("a", 1), ("b", 1), ("b_c", 1)]),
        ("x/a/scores x/b/scores", [("a/scores", 1), ("b/scores", 1)]),
    ],
)
def test_numbered_runs_in_a_subfolder_are_replays(tmp_path, files, expected):
    for name in files.split():
        write(tmp_path, CSV, f"{name}.csv")
    assert [(run.config, run.replay) for run in rk.load(tmp_path).runs] == expected


@pytest.mark.parametrize(
    ("folder", "files", "outputs_differ", "are_replays"),
    [
        ("hybrid", "monday tuesday", True, True),
        ("hybrid", "eval_20250301_0930 eval_20250302_1100", True, True),
        ("hybrid", "li wang", False, True),
        ("results", "2025-03-01T09-30 2025-03-02T11-00", False, True),
        ("results", "2025-03-01 2025-03-02", True, False),
        ("eval_results", "gpt qwen", False, False),
        ("retrievers", "bm25 dense", True, False),
        ("sizes", "chunk_256 chunk_512", True, False),
    ],
)
def test_replays_and_systems_in_a_subfolder(tmp_path, folder, files, outputs_differ, are_replays):
    for name in files.split():
        rows = frame().assign(response=name if outputs_differ else "The same.")
        write(tmp_path, rows.to_csv(index=False), f"{folder}/{name}.csv")
    assert rk.load(tmp_path).configs == ([folder] if are_replays else files.split())


def test_a_metric_has_one_spelling_across_studies(tmp_path):
    first = rk.load({"question": ["Who?", "When?"], "MY_SCORE": [1, 0.5]})
    rows = {"question": ["Who?", "When?", "Average"], "my_score": [0, "timeout", 0]}
    second = rk.load(rows, scales={"my_score": (1, 0)})
    for other in (second, second.save(tmp_path / "second.csv")):
        study = rk.load({"a": first, "b": other})
        assert list(study.metrics) == ["MY_SCORE"] and study.metrics["MY_SCORE"].lower_is_better
        assert study.scores["cause"].dropna().tolist() == ["unreadable: timeout"]
    assert rk.load([first, second]).claims[0].text == "MY_SCORE: 0"


def test_a_column_that_is_given_a_scale_is_a_metric():
    study = rk.load({"question": ["Who?", "When?"], "tone": [2, 4]}, scales={"Tone": (1, 5)})
    assert study["tone"] == [2, 4] and study.select(metric="TONE").metrics["tone"].high == 5


def test_an_export_with_only_its_header(tmp_path):
    path = rk.load(frame()).save(tmp_path / "study.csv")
    path.write_bytes(path.read_bytes().splitlines(True)[0])
    with pytest.raises(rk.RagaskitError, match="it has no rows"):
        rk.load(path)


def test_an_unrelated_broken_file_is_named_and_skipped(tmp_path):
    write(tmp_path, CSV, "dense.csv")
    write(tmp_path, "version https://git-lfs.github.com/spec/v1\nsize 5\n", "data/products.json")
    study = rk.load(tmp_path)
    assert study.configs == ["dense"] and "data/products.json" in notes(study)


def test_a_search_that_finds_nothing_says_how_deep_it_went(tmp_path):
    write(tmp_path, CSV, "a/b/c/d/dense.csv")
    with pytest.raises(rk.RagaskitError, match="up to 3 levels"):
        rk.load(tmp_path)


def test_the_verdicts_in_the_traces_of_a_ragas_result():
    from ragas import EvaluationDataset
    from ragas.callbacks import ChainRun
    from ragas.dataset_schema import EvaluationResult
    from ragas.metrics._faithfulness import NLIStatementOutput

    said = NLIStatementOutput(statements=[{"statement": "Monthly.", "reason": "No.", "verdict": 0}])
    tree = {
        "evaluation": (None, {"children": ["row"]}),
        "row": ("evaluation", {"children": ["faithfulness"], "metadata": {"row_index": 1}}),
        "faithfulness": ("row", {"children": ["nli"]}),
        "nli": ("faithfulness", {"outputs": {"output": [said]}}),
    }
    traces = {
        name: ChainRun(
            run_id=name, parent_run_id=up, name=name, inputs={}, **{"metadata": {}} | own
        )
        for name, (up, own) in tree.items()
    }
    filled = frame()[list(SCORES)].to_dict("records")
    result = EvaluationResult(filled, EvaluationDataset.from_list(INPUTS), ragas_traces=traces)
    verdicts = rk.load(result).verdicts[["question_id", "metric", "statement", "verdict", "reason"]]
    assert verdicts.to_numpy().tolist() == [["2", "faithfulness", "Monthly.", 0, "No."]]


def test_one_run_saved_twice_is_not_a_replay(tmp_path):
    write(tmp_path, frame()[["user_input", *SCORES]].to_csv(), "run.csv")
    write(tmp_path, ROWS, "run.json")
    study = rk.load({"dense": tmp_path})
    assert [run.origin.path.name for run in study.runs] == ["run.json"]
    assert "run.csv" in notes(study)


def test_a_copy_has_the_same_score_on_each_question_in_any_order(tmp_path):
    rows = pd.DataFrame({"question": ["Who?", "When?", "Why?"], "faithfulness": [1, 0, 0]})
    rows.to_csv(tmp_path / "run.csv", index=False)
    rows[::-1].to_json(tmp_path / "run.json", orient="records")
    assert len(rk.load({"dense": tmp_path}).runs) == 1
    rows.assign(faithfulness=[0, 0, 1]).to_json(tmp_path / "run.json", orient="records")
    assert len(rk.load({"dense": tmp_path}).runs) == 2


def test_of_two_copies_the_one_with_more_metrics_is_kept(tmp_path):
    rows = pd.DataFrame({"question": ["Who?", "When?"], "faithfulness": [1, 0]})
    rows.assign(answer="Li.", reference="Li.").to_csv(tmp_path / "run.csv", index=False)
    rows.assign(context_recall=[0, 1]).to_json(tmp_path / "run.json", orient="records")
    assert [run.origin.path.name for run in rk.load({"dense": tmp_path}).runs] == ["run.json"]


def test_clashing_names_are_not_replays(tmp_path):
    first, second = write(tmp_path, CSV, "a/r.csv"), write(tmp_path, OTHER, "b/r.csv")
    write(tmp_path, ROWS, "b/r.json")
    assert rk.load([first, second]).configs == ["a/r", "b/r"]
    assert rk.load(tmp_path / "b").configs == ["r.csv", "r.json"]
    assert rk.load([frame(), frame()]).configs == ["results#1", "results#2"]


def test_an_argument_that_applies_to_nothing_is_refused(tmp_path):
    with pytest.raises(rk.RagaskitError, match="read already"):
        rk.audit(rk.load(ROWS), columns={"faithfulness": "ignore"})
    with pytest.raises(rk.RagaskitError, match="no text file"):
        rk.load(ROWS, encoding="gbk")
    with pytest.raises(rk.RagaskitError, match="klingon"):
        rk.load(write(tmp_path, CSV), encoding="klingon")
    with pytest.raises(rk.RagaskitError, match="a metric in scales"):
        rk.load(ROWS, scales={"clarity": (1, 5)})


def test_a_stated_encoding(tmp_path):
    path = write(tmp_path, "question,faithfulness\nΠοιος;,1\n", encoding="cp1253")
    assert rk.load(path, encoding="cp1253").rows["user_input"].tolist() == ["Ποιος;"]


def test_a_report_among_the_results_is_not_read(tmp_path):
    write(tmp_path, CSV, "a.csv")
    write(tmp_path, OTHER, "b.csv")
    rk.audit(tmp_path).save(tmp_path / "report.json")
    assert rk.load(tmp_path).configs == ["a", "b"]


@pytest.mark.parametrize("kept", [40, 25])
def test_a_saved_index_pairs_rows_that_have_no_question(tmp_path, kept):
    whole = pd.DataFrame({"faithfulness": [n * 7 % 40 / 40 for n in range(40)]})
    part = whole.sort_values("faithfulness")[:kept]
    files = [write(tmp_path, whole.to_csv(), "a.csv"), write(tmp_path, part.to_csv(), "b.csv")]
    for source in (files, [whole, part]):
        (pair,) = rk.audit(source).to_dict()["comparisons"]
        assert (pair["paired"], pair["changed"]) == (kept, [])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"dense": "absent"}, "absent: No such file"),
        ([{"dense": ["absent"]}], "absent: No such file"),
        ({"dense": []}, "dense: there are no rows"),
        (pd.DataFrame(), "it has no rows"),
        ([], "there are no rows"),
        (None, "not NoneType"),
        ({"faithfulness": 0.8}, "pass it as claims"),
    ],
)
def test_what_is_no_source(source, cause):
    with pytest.raises(rk.RagaskitError, match=cause):
        rk.load(source)


def test_a_broken_file_in_a_folder_is_not_skipped(tmp_path):
    write(tmp_path, CSV, "dense.csv")
    write(tmp_path, CSV[:130], "hybrid.csv")
    with pytest.raises(rk.RagaskitError, match=r"hybrid\.csv: .*cut off"):
        rk.load(tmp_path)
