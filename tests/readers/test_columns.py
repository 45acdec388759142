"""What each column is read as."""

import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.study.run import TEXTS
from tests.readers.helpers import layout, only_run, scores, write


def table(**columns):
    return pd.DataFrame({"question": ["Who?", "Why?", "When?"], **columns})


@pytest.mark.parametrize(
    ("column", "metric"),
    [
        ("llm_context_precision_with_reference", "context_precision"),
        ("factual_correctness(mode=f1)", "factual_correctness"),
        ("noise_sensitivity(mode=irrelevant)", "noise_sensitivity_irrelevant"),
        ("nv_accuracy", "answer_accuracy"),
        ("Answer Relevance", "answer_relevancy"),
        ("contextRecall", "context_recall"),
        ("ragas_faithfulness_score", "faithfulness"),
        ("context_precison", "context_precision"),
        ("上下文召回率", "context_recall"),
        ("忠实度 (Faithfulness)", "faithfulness"),
        ("Faithfulness (0-1)", "faithfulness"),
        ("judged.faithfulness", "faithfulness"),
        ("not_faithful", "not_faithful"),
        ("recall@k", "recall@k"),
        ("token_f1", "token_f1"),
    ],
)
def test_a_metric_by_any_name(column, metric):
    run = only_run(table(**{column: [0, 0.5, 1]}))
    assert scores(run) == {metric: [0, 0.5, 1]}
    assert run.origin.columns[metric] == column


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("label", [0, 1, 1]),
        ("is_answerable", [0, 1, 1]),
        ("multi_hop", [0, 1, 0]),
        ("reranked", [True, False, True]),
        ("response_time", [0.2, 0.9, 0.4]),
        ("retrieval_s", [0.2, 0.9, 0.4]),
        ("cost_usd", [0.01, 0.02, 0.01]),
        ("num_correct", [0, 1, 1]),
        ("year", [2020, 2021, 2022]),
        ("faithfulness_std", [0.1, 0.2, 0.1]),
        ("tokens.output", [1, 0, 1]),
        ("响应时长", [0.3, 0.5, 0.4]),
        ("相似度阈值", [0.5, 0.5, 0.5]),
        ("retrieved_context_ids", ["7", "9", "1"]),
        ("content", ["a", "b", "c"]),
    ],
)
def test_labels_times_and_counts_are_not_metrics(column, cells):
    run = only_run(table(faithfulness=[1, 0, 1], **{column: cells}))
    assert list(run.scores) == ["faithfulness"]
    assert run.origin.ignored == (column,)


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("faithfulness", ["PASS", "fail", "N/A"], [1, 0, None]),
        ("faithfulness", [True, False, None], [1, 0, None]),
        ("faithfulness", ["1", "0", "failed"], [1, 0, None]),
        ("faithfulness", ["2/4", "np.float64(0.25)", "[1.0]"], [0.5, 0.25, 1]),
        ("faithfulness", ["０．５", " 1 ", "inf"], [0.5, 1, None]),
        ("faithfulness", [1.33, 0.5, -1], [1.33, 0.5, -1]),
        ("is_correct", ["yes", "no", "yes"], [1, 0, 1]),
        ("是否正确", ["是", "否", "是"], [1, 0, 1]),
        ("完整性", [5, 3, 4], [5, 3, 4]),
        ("helpfulness", [5, 3, 4], [5, 3, 4]),
    ],
)
def test_scores_in_any_spelling(column, cells, expected):
    assert scores(only_run(table(**{column: cells}))) == {column: expected}


def test_a_printed_result_in_each_cell():
    printed = ["{'faithfulness': 0.5000}", "{'faithfulness': nan}", '{"faithfulness": 1}']
    assert scores(only_run(table(result=printed))) == {"faithfulness": [0.5, None, 1]}


def test_ratings_are_one_metric_on_one_scale_across_files():
    ratings = {"a": [5, 3, 4], "b": [8, 9, 7], "c": [1, 1, 3]}
    study = rk.load({name: table(faithfulness=cells) for name, cells in ratings.items()})
    assert [scores(run) for run in study.runs] == [{"faithfulness": r} for r in ratings.values()]
    assert study.metrics["faithfulness"].high == 10


def test_percentages_become_fractions_unless_their_scale_is_stated():
    rows = table(faithfulness=[50, 100, 25])
    assert scores(only_run(rows)) == {"faithfulness": [0.5, 1, 0.25]}
    (run,) = rk.load(rows, scales={"Faithfulness": (0, 100)}).runs
    assert scores(run) == {"faithfulness": [50, 100, 25]}


def test_names_that_only_contain_a_metrics_are_metrics_of_their_own():
    names = ["citation_faithfulness", "faithfulness_confidence", "baseline_context_recall"]
    assert list(only_run(table(**{name: [0, 0.5, 1] for name in names})).scores) == names


def test_a_cost_is_no_metric_for_being_named_like_one():
    rows = table(recall_scaled=[0, 0.5, 1], cost_scaled=[1, 0, 1])
    assert list(only_run(rows).scores) == ["recall_scaled"]
    assert "cost_scaled" in only_run(rows, {"cost_scaled": "cost_scaled"}).scores


def test_numbers_like_scores_that_are_ignored_are_named_on_the_first_screen():
    rows = table(faithfulness=[1, 0, 1], word_count_share=[0.2, 0.4, 1])
    assert "word_count_share" in str(rk.audit(rows)).partition("Numbers")[0]
    assert not rk.load(rows, {"word_count_share": "ignore"}).notes


def test_a_custom_metric_is_one_whatever_its_case():
    upper, lower = table(MY_SCORE=[1, 0, 1]), table(my_score=[0, 0.5, 1])
    assert list(rk.load({"a": upper, "b": lower}).metrics) == ["MY_SCORE"]
    assert scores(only_run(pd.concat([upper, lower]))) == {"MY_SCORE": [1, 0, 1, 0, 0.5, 1]}


def test_an_error_column_that_says_ok_gives_no_cause():
    study = rk.load(table(faithfulness=[None] * 3, error=["OK", "N/A", "429"]))
    assert study.scores["cause"].fillna("").tolist() == ["", "", "429"]


def test_keys_in_errors_are_hidden_as_they_come_in(tmp_path):
    said = "401 for http://bob:hunter2@host/?api_key=abc123456"
    study = rk.load(table(faithfulness=[said, None, 1], error=[None, said, None], exception=said))
    saved = study.save(tmp_path / "study.csv").read_text("utf-8")
    assert "401 for" in saved and "hunter2" not in saved and "abc123456" not in saved


@pytest.mark.parametrize("column", ["faithfulness_reason", "justifications.Faithfulness", "reason"])
def test_a_column_of_reasons_is_kept_through_an_export(tmp_path, column):
    study = rk.load(table(faithfulness=[1, 0, 1], **{column: [None, "Not stated.", "N/A"]}))
    for kept in (study, rk.load(study.save(tmp_path / "study.csv"))):
        verdicts = kept.verdicts[["question_id", "metric", "reason"]]
        assert verdicts.to_numpy().tolist() == [["2", "faithfulness", "Not stated."]]


def test_peoples_labels_are_no_metric_configuration_or_replay():
    labels = {"human_faithfulness": [1, 1, 0], "人工忠实度": [1, 0, 0], "clarity_human": [1, 0, 1]}
    run = only_run(table(faithfulness=[1, 0, 1], clarity=[0, 0, 1], **labels))
    assert list(run.scores) == ["faithfulness", "clarity"] and not run.origin.ignored


def test_one_stray_does_not_unmake_a_column_of_scores():
    assert list(only_run({"id": range(50), "mrr": [-1] + [0.9] * 49}).scores) == ["mrr"]


def test_a_group_is_no_metric():
    run = only_run(table(faithfulness=[1, 0, 1], Group_ID=[0, 0, 1]))
    assert list(run.scores) == ["faithfulness"] and run.rows["group"].tolist() == ["0", "0", "1"]


def test_a_verdict_beside_its_score_is_another_metric():
    run = only_run(table(faithfulness_result=["pass", "fail", "pass"], faithfulness=[0.9, 0.2, 1]))
    assert scores(run) == {"faithfulness_result": [1, 0, 1], "faithfulness": [0.9, 0.2, 1]}


def test_a_missing_score_keeps_its_cause():
    study = rk.load(table(faithfulness=["0.5", "Timeout", None], error=[None, None, "429"]))
    assert study.scores["cause"].fillna("").tolist() == ["", "unreadable: Timeout", "429"]


def test_a_metric_that_always_failed_is_still_a_metric():
    assert scores(only_run(table(faithfulness=["error"] * 3))) == {"faithfulness": [None] * 3}


def test_results_of_two_ragas_versions_stacked():
    old = pd.DataFrame([{"question": "Who?", "contexts": ["a"], "answer_relevancy": 0.5}])
    new = pd.DataFrame(
        [{"user_input": "Why?", "retrieved_contexts": ["b"], "response_relevancy": 1}]
    )
    run = only_run(pd.concat([old, new]))
    assert run.rows["user_input"].tolist() == ["Who?", "Why?"]
    assert run.rows["retrieved_contexts"].tolist() == [["a"], ["b"]]
    assert scores(run) == {"answer_relevancy": [0.5, 1]}


def test_references_listed_as_early_ragas_took_them(tmp_path):
    rows = table(ground_truths=[["The owner."], ["Notice.", "Expiry."], []])
    for source in (rows, write(tmp_path, rows.to_csv())):
        assert only_run(source).rows["reference"].tolist() == ["The owner.", "Notice.\nExpiry.", ""]


def test_questions_under_a_heading_in_another_language():
    run = only_run(pd.DataFrame({"Kysymys": ["Kuka?", "Miksi?"], "faithfulness": [1, 0]}))
    assert run.origin.columns["user_input"] == "Kysymys"


def test_ids_stay_as_they_were_written(tmp_path):
    def ids(text):
        return only_run(write(tmp_path, text)).rows["question_id"].tolist()

    assert ids("id,faithfulness\n007,1\n1e3,0\n") == ["007", "1e3"]
    assert ids("id,faithfulness\n7.0,1\n,0.5\n") == ["7", "row 2"]
    assert ids(",faithfulness\nq2,1\nq1,0\n") == ["q2", "q1"]


def test_questions_in_the_index_and_named_test_cases():
    asked = only_run(pd.DataFrame({"faithfulness": [1, 0]}, index=["Who?", "Why?"]))
    named = only_run({"test_case": ["refund", "tax"], "faithfulness": [1, 0]})
    assert asked.rows["user_input"].tolist() == ["Who?", "Why?"]
    assert named.rows["question_id"].tolist() == ["refund", "tax"]


def test_a_keyword_that_a_workbook_holds_as_a_number(tmp_path):
    table(expected_keywords=[404, "a, b", 1.5]).to_excel(tmp_path / "a.xlsx")
    keywords = only_run(tmp_path / "a.xlsx").rows["expected_keywords"]
    assert keywords.tolist() == [["404"], ["a", "b"], ["1.5"]]


def test_a_missing_title_keeps_its_rank(tmp_path):
    rows = table(retrieved_titles=[[None, "Setup"], ["Setup"], ["Setup", None]])
    rows.to_parquet(tmp_path / "a.parquet")
    for source in (rows, write(tmp_path, rows.to_csv()), tmp_path / "a.parquet"):
        run = only_run(source)
        assert run.rows["retrieved_titles"][0] == ["", "Setup"]
        second, first, also_first = run.digests["retrieved_titles"]
        assert second != first == also_first


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_other_lists_stay_lists_for_the_metrics_that_read_them(tmp_path, ending):
    lists = {"reference_contexts": [["a", "it's"], [], ["c"]], "tags": [["x"], ["y"], ["x", "y"]]}
    rows = table(**lists, retrieved_context_ids=[[7, 9], [1], [2]], vector=[[0.1]] * 3)
    saved = rk.load({"a": rows, "b": table()}).save(tmp_path / f"study{ending}")
    for source in (rows, rows.to_dict("records"), write(tmp_path, rows.to_csv()), saved):
        kept = rk.load(source).runs[0].rows
        assert {name: kept[name].tolist() for name in lists} == lists
        assert kept["retrieved_context_ids"].tolist() == [["7", "9"], ["1"], ["2"]]
        assert kept["reference_contexts"].dtype == TEXTS


def test_a_blank_row_among_bare_scores_is_an_unscored_question(tmp_path):
    run = only_run(write(tmp_path, "faithfulness,my_metric\n1,0.5\n,\n0,1\n\n"))
    assert scores(run) == {"faithfulness": [1, None, 0], "my_metric": [0.5, None, 1]}


def test_columns_overrides_what_was_recognised():
    rows = table(gold=["a", "b", "c"], fa=[1, 0, 1], faithfulness=[0, 0, 0], toxicity=[0, 0, 1])
    run = only_run(rows, {"reference": "gold", "fa": "Faithfulness", "toxicity": "ignore"})
    assert scores(run) == {"faithfulness": [1, 0, 1]}
    assert run.rows["reference"].tolist() == ["a", "b", "c"]
    assert run.origin.ignored == ("faithfulness", "toxicity")


def test_columns_can_name_the_configuration_and_the_replay():
    rows = table(team=["a", "a", "b"], day=["mon", "tue", "mon"], faithfulness=[1, 0, 1])
    study = rk.load(rows, {"team": "config", "day": "replay"})
    assert layout(study) == [("a", 1, 1), ("a", 2, 1), ("b", 1, 1)]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"glod": "reference"}, "no column is named 'glod'; there are: .*gold"),
        ({"gold": "reference", "question": "reference"}, "only one column can be reference"),
        (["gold"], "columns must be a dict"),
    ],
)
def test_a_slip_in_columns_is_refused(columns, cause):
    with pytest.raises(rk.RagaskitError, match=cause):
        rk.load(table(gold=["a", "b", "c"]), columns)
