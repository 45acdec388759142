import pandas as pd
import pytest

import ragaskit as rk
from tests.examples import LEGAL, flowing, full_rows, rows


@pytest.fixture
def study():
    def run(scores, first):
        contexts = [first, ["p"], ["q"]]
        return full_rows(scores, category=["sale", "lease", "sale"], retrieved_contexts=contexts)

    shuffled = run([0, 0, None], ["y", "z"])[::-1]
    return rk.load({"dense": run([1, 0, 0.5], ["x", "y"]), "hybrid": shuffled})


def test_tables_are_tidy(study):
    assert study.scores.groupby("config").score.sum().to_dict() == {"dense": 1.5, "hybrid": 0}
    assert study.rows.retrieval_fingerprint.nunique() == 4
    assert study.verdicts.empty


def test_select_keeps_ids(study):
    part = study.select(config="dense", category="sale")
    assert part.scores[["question_id", "score"]].values.tolist() == [["1", 1], ["3", 0.5]]


def test_select_keeps_verdicts_with_their_questions():
    study = rk.load(LEGAL / "replays.csv")
    expected = study.verdicts.query("question_id == '4'").values.tolist()
    assert study.select(question_id=4).verdicts.values.tolist() == expected != []


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"config": "bm25"}, "'dense', 'hybrid'"),
        ({"topic": "x"}, "'category'"),
        ({"category": "x"}, "no question"),
    ],
)
def test_select_names_the_choices(study, choice, message):
    with pytest.raises(rk.RagaskitError, match=message):
        study.select(**choice)


def test_a_question_opens_across_runs(study):
    question = study.question(1)
    assert question.scores.score.tolist() == [1, 0]
    assert "Rank 2 in dense; Rank 1 in hybrid y" in flowing(question)
    assert "reasons are unavailable" in flowing(question)


def test_a_study_never_shows_a_mean_without_its_count(study):
    assert "0.5000 (3)" in repr(study)
    assert "0.0000 (2)" in study._repr_html_()


def test_any_display_can_be_translated(study):
    assert "第 1 题" in repr(study.question(1).translated("zh"))
    assert "配置" in repr(study.translated("zh"))
    assert "Configuration" in repr(study)


def test_a_slice_keeps_the_scale_of_a_custom_metric_and_says_what_it_is():
    whole = rk.load(rows([1, 1, 5, 3], "quality_score", category=[*"xxyy"]))
    report = rk.audit(whole.select(category="x"))
    assert report.verdict_sets[["full", "zero"]].values.tolist() == [[0, 2]]
    assert "whose category is among: x" in flowing(report)


def test_a_slice_pairs_bare_rows_by_their_place_in_the_whole():
    def run(categories):
        return pd.DataFrame({"category": [*categories], "faithfulness": [0, 1, 0, 1]})

    part = rk.load({"a": run("xxxy"), "b": run("yxxx")}).select(category="x")
    (row,) = rk.audit(part).to_dict()["comparisons"]
    assert (row["paired"], row["changed"]) == (2, [])


def test_a_metric_can_be_selected_that_only_some_configurations_have():
    whole = rk.load({"a": rows([1, 0, 1], "faithfulness"), "b": rows([1, 0, 1])})
    assert rk.audit(whole.select(metric="faithfulness")).levels.config.tolist() == ["a"]


def test_select_takes_a_column_of_a_table(study):
    ids = study.scores.query("score == 0.5").question_id
    assert study.select("dense", question_id=ids).scores.score.tolist() == [0.5]


def test_a_study_reads_like_the_result_of_ragas(study):
    alone = study.select("dense")
    assert alone["context_recall"] == alone["Context Recall"] == [1, 0, 0.5]
    assert alone.to_pandas().retrieved_contexts.tolist() == [["x", "y"], ["p"], ["q"]]
    assert "config" not in alone.to_pandas()
    table = study.to_pandas()
    assert table.config.tolist() == ["dense"] * 3 + ["hybrid"] * 3
    assert table.context_recall.equals(pd.Series(study["context_recall"]))
    assert rk.load(table).runs[1].fingerprints == study.runs[1].fingerprints
    with pytest.raises(rk.RagaskitError, match="one of 'context_recall'"):
        study["recal"]
