"""A summary is never counted as a question, nor a question dropped as a summary."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ragaskit as rk
from tests.readers.helpers import ROWS, SCORES, claims, frame, layout, only_run, scores, write

FULL = frame().to_csv(index=False)
BARE = "question,faithfulness,context_recall\nrent,1,0.13\nlease,0.25,0.9\nnotice,0,1\n"


@pytest.mark.parametrize(
    "row",
    [
        "Average,,,,0.42,0.75",
        "**MEAN (n=3):**,-,N/A,,0.42,0.75",
        ",,,平均值,0.42,0.75",
        "\nAVERAGE,AVERAGE,AVERAGE,AVERAGE,0.42,0.75",
        "Keskiarvo,,,,0.42,0.75",
        ",,,,0.42,0.75",
        "count,,,,3,2\nmean,,,,0.42,0.75\nstd,,,,0.52,0.35\n50%,,,,0.25,0.75",
        "\nMetric,Mean\nfaithfulness,0.42\nAverage context recall,0.75",
    ],
)
def test_a_row_of_means_becomes_claims(tmp_path, row):
    study = rk.load(write(tmp_path, f"{FULL}{row}\n"))
    assert scores(study.runs[0]) == SCORES
    assert claims(study) == [
        ("results", "faithfulness", "0.42"),
        ("results", "context_recall", "0.75"),
    ]


@pytest.mark.parametrize(
    "text",
    [f"{FULL}Mean,,,,0.91,0.99", f"{BARE}Average,0.91,0.99"],
)
def test_a_wrong_average_is_a_claim_too(tmp_path, text):
    study = rk.load(write(tmp_path, text))
    assert layout(study) == [("results", 1, 3)]
    assert [text for *_, text in claims(study)] == ["0.91", "0.99"]


@pytest.mark.parametrize("label", ["ค่าเฉลี่ย", "Summary", "Average of all three", ""])
def test_figures_alone_can_show_a_summary(tmp_path, label):
    assert len(only_run(write(tmp_path, f"{BARE}{label},0.4167,0.6767\n"))) == 3


def test_a_summary_above_the_questions(tmp_path):
    study = rk.load(write(tmp_path, BARE.replace("rent", "Mean,0.42,0.68\nstd,0.5,0.5\nrent")))
    assert layout(study) == [("results", 1, 3)]
    assert [text for *_, text in claims(study)] == ["0.42", "0.68"]


def test_a_pass_rate_below_verdicts_does_not_hide_the_failures(tmp_path):
    text = "question,correctness\nWho?,pass\nWhy?,fail\nWhen?,pass\nAverage,0.67\n"
    study = rk.load(write(tmp_path, text))
    assert scores(study.runs[0]) == {"correctness": [1, 0, 1]}
    assert claims(study) == [("results", "correctness", "0.67")]


def test_a_sum_is_neither_a_question_nor_a_claim(tmp_path):
    study = rk.load(write(tmp_path, f"{BARE}Total,1.25,2.03\n"))
    assert (layout(study), claims(study)) == ([("results", 1, 3)], [])


@pytest.mark.parametrize(
    "text",
    [
        f"{FULL}Average,['Rents rose.'],About 900.,900,0.42,0.75",
        f"{FULL}What is the mean?,,,,0.42,0.75",
        f"{FULL}average rent,,,,0,",
        f"{FULL}Summarise clause 4,[],,,0.71,",
        f"{FULL}\nIs a stamp needed?",
        f"{FULL}\nDefine a lease,,,,,",
        "question,faithfulness\n退货政策,1\n运费,0.5\n\n发票,\n保修期,",
        "question,faithfulness\nmean,1\nmedian,0.5\nvariance,0\nmode,0.2",
        f"{BARE}summary,0.5,1",
        f"{BARE}average rent,0.5,1",
        BARE.replace("lease,", "mean,0.5,1\nlease,"),
        "question,reference,faithfulness\na,A,1\nb,B,0\nc,C,0.5\nd,,0.5",
        "question,reference,answer,faithfulness,wait\na,A,A,1,2\nb,B,B,0,2\nc,C,C,1,2\nd,,,,2.5",
        "id,faithfulness,context_recall\n1,0.91,0.88\n2,0.93,0.86\n3,0.92,0.87\n4,0.92,0.87",
        "question,faithfulness\na,1\nb,0\nc,0.5\nd,0.5",
        "id,question,faithfulness\n1,a,1\n2,b,0\n3,c,1\n4,average,1",
        "id,category,faithfulness\n1,fact,1\n2,fact,0\n3,summary,1\n4,overall,1",
        "category,faithfulness\nfact,1\nfact,0\nsummary,1\nsummary,0.25",
    ],
)
def test_a_question_is_never_dropped(tmp_path, text):
    study = rk.load(write(tmp_path, text))
    assert (layout(study), claims(study)) == ([("results", 1, 4)], [])


def test_a_mean_row_that_pandas_appended(tmp_path):
    table = frame().assign(politeness=[1.0, 0.0, 1.0])
    table.loc["mean"] = table.mean(numeric_only=True)
    table.loc["count"] = dict.fromkeys([*SCORES, "politeness"], 3)
    for source in (table, write(tmp_path, table.to_csv())):
        study = rk.load(source)
        assert scores(study.runs[0]) == SCORES | {"politeness": [1, 0, 1]}
        assert [metric for _, metric, _ in claims(study)] == [*SCORES, "politeness"]


def test_a_mean_row_per_configuration_and_one_for_all(tmp_path):
    text = (
        "config,question,faithfulness\na,rent,1\na,lease,0\na,Average,0.50\n"
        "b,rent,1\nb,lease,1\nb,Average,0.90\n,Overall,0.75\n"
    )
    study = rk.load(write(tmp_path, text))
    assert layout(study) == [("a", 1, 2), ("b", 1, 2)]
    assert claims(study) == [("a", "faithfulness", "0.50"), ("b", "faithfulness", "0.90")]


def test_the_mean_of_percentages_and_of_a_wide_table(tmp_path):
    text = "question,a_faithfulness,b_faithfulness\nWho?,100,50\nWhy?,50,0\nMean,75.0,25.0\n"
    study = rk.load({"x": write(tmp_path, text)})
    assert claims(study) == [("x/a", "faithfulness", "75.0%"), ("x/b", "faithfulness", "25.0%")]


def test_aggregates_in_json_and_nothing_that_only_looks_like_one(tmp_path):
    tree = {
        "average_faithfulness": 0.42,
        "summary": {"context_recall": {"mean": 0.75, "std": 0.35, "count": 2}},
        "thresholds": {"faithfulness": 0.7},
        "nan_counts": {"context_recall": 1},
        "by_category": {"lease": {"faithfulness": 0.6}},
        "baseline": {"faithfulness": 0.3},
        "rows": ROWS,
    }
    study = rk.load(write(tmp_path, tree, "results.json"))
    assert claims(study) == [
        ("results", "faithfulness", "0.42"),
        ("results", "context_recall", "0.75"),
    ]
    assert study.claims[1].source == "results.json: summary.context_recall.mean"


def test_records_of_settings_and_totals_are_not_questions(tmp_path):
    records = [{"model": "m"}, *ROWS, {"summary": {"faithfulness": 0.42}, "n": 3}]
    study = rk.load(write(tmp_path, records, "results.json"))
    assert scores(study.runs[0]) == SCORES
    assert claims(study) == [("results", "faithfulness", "0.42")]
    assert len(only_run([*ROWS, {"error": "timeout"}])) == 4


def test_aggregates_under_odd_names_and_out_of_range(tmp_path):
    means = {"top_k=5": 0.5, "max_context": 0.6, "v1.2": 0.7, "0.5": 1.25}
    tree = {name: {"meanFaithfulness": mean, "rows": ROWS} for name, mean in means.items()}
    study = rk.load(write(tmp_path, tree, "results.json"))
    assert claims(study) == [(name, "faithfulness", str(mean)) for name, mean in means.items()]


def test_aggregates_of_each_configuration(tmp_path):
    tree = [
        {"name": n, "means": {"faithfulness": m}, "rows": ROWS} for n, m in [("a", 0.4), ("b", 0.5)]
    ]
    study = rk.load(write(tmp_path, tree, "results.json"))
    assert claims(study) == [("a", "faithfulness", "0.4"), ("b", "faithfulness", "0.5")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "metric,score\nfaithfulness,0.9\ncontext_recall,0.8\n"),
        ("a.csv", "faithfulness,context_recall\n0.9,0.8\n"),
        ("a.csv", "버전,faithfulness\nSmall model (3b),0.9\nLarge model (70b),0.8\n"),
        ("a.csv", ",faithfulness\ndense,0.9\nhybrid,0.8\n"),
        ("a.csv", "chunk_size,faithfulness\n256,0.9\n512,0.8\n"),
        ("a.csv", "day,n_questions,faithfulness\n1,20,0.9\n2,20,0.8\n"),
        ("a.csv", "timestamp,faithfulness\n2026-04-24T10:00,0.9\n2026-04-24T11:00,0.8\n"),
        ("a.csv", "id,n_samples,faithfulness\n1,20,0.9\n2,20,0.8\n"),
        ("a.csv", "平均忠实度\n0.9\n0.8\n"),
        ("a.csv", "avg_faithfulness\n0.9\n0.8\n"),
        ("a.csv", frame()[list(SCORES)].describe().to_csv()),
        ("a.json", {"faithfulness": 0.9, "n": 20}),
        ("a.json", {"v1": {"faithfulness": 0.9}, "v2": {"faithfulness": 0.8}}),
        ("a.json", [{"config": "a", "faithfulness": 0.9}, {"config": "b", "faithfulness": 0.8}]),
    ],
)
def test_a_table_of_averages_is_not_read_as_questions(tmp_path, name, content):
    with pytest.raises(rk.RagaskitError, match="as claims"):
        rk.load(write(tmp_path, content, name))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**32), st.integers(3, 30), st.booleans(), st.sampled_from([None, "Mean", ""])
)
def test_the_count_of_questions_is_right_with_or_without_a_mean(seed, count, answers, label):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"question": [f"query {n}" for n in range(count)]}).assign(
        faithfulness=rng.integers(0, 5, count) / 4, answer_relevancy=rng.random(count)
    )
    table = table.assign(answer="Yes.") if answers else table
    if label is not None:
        table.loc[count] = {"question": label, **table.mean(numeric_only=True).round(3)}
    assert len(only_run(table)) == count
