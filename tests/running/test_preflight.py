import json
import subprocess
import sys

import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.running.metrics import NAMED, Rubric
from ragaskit.wording import Wording
from tests.running.rows import binary, varied


def spoilt(column, values, count=8):
    rows = binary(count, count)
    for row, value in zip(rows, values, strict=False):
        row[column] = value
    return rows


def found(report):
    return {f["code"]: f["questions"] for f in report.to_dict()["findings"]}


def test_every_bad_reference_is_named_with_each_metrics_denominator():
    no_answer = "The answer to given question is not present in context"
    bad = [None, "", " \u3000", "nan", "TODO", "N/A", no_answer] * 2
    rows = spoilt("reference", bad, 20)
    rows[-1]["user_input"] = rows[-2]["user_input"]
    with pytest.raises(rk.PreflightError) as raised:
        rk.preflight(rows)
    ids = [str(n) for n in range(1, 15)]
    assert raised.value.questions == ids
    for part in (", ".join(ids[:-1]), "context_recall 6 of 20", "faithfulness 20 of 20"):
        assert part in str(raised.value)
    assert found(raised.value.report)["duplicate_questions"] == ["19", "20"]


def test_a_reference_matters_only_to_the_metrics_that_read_it():
    assert not rk.preflight(spoilt("reference", [""]), ["faithfulness"]).failed


@pytest.mark.parametrize(
    ("column", "values", "code"),
    [
        ("response", [None, " "], "empty_answer"),
        ("user_input", ["", None], "empty_question"),
        ("retrieved_contexts", [None, None], "missing_contexts"),
    ],
)
def test_missing_inputs_are_named(column, values, code):
    with pytest.raises(rk.PreflightError) as raised:
        rk.preflight(spoilt(column, values))
    assert found(raised.value.report)[code] == ["1", "2"]
    report = rk.preflight(spoilt(column, values), "faithfulness", exclude=True)
    assert list(report.denominators["scored"]) == [6]


def test_a_missing_column_cannot_be_excluded_away():
    rows = pd.DataFrame(binary(2, 2)).drop(columns="reference")
    with pytest.raises(rk.PreflightError, match="no reference column"):
        rk.preflight(rows, exclude=True)


def test_a_bare_test_set_passes_but_cannot_be_evaluated(judge):
    rows = pd.DataFrame(binary(2, 2))[["user_input", "reference"]]
    assert "awaited" in found(rk.preflight(rows))
    with pytest.raises(rk.PreflightError, match="no response column"):
        rk.evaluate(rows, judge)


def test_a_problem_of_one_configuration_names_it():
    with pytest.raises(rk.PreflightError, match="b: 1 question has an empty answer"):
        rk.preflight({"a": binary(8, 8), "b": spoilt("response", [""])})


def test_empty_retrieval_is_a_warning():
    report = rk.preflight(spoilt("retrieved_contexts", [[], [""], ["  "], ["", "text"]]))
    assert found(report) == {"empty_retrieval": ["1", "2", "3"]}


def test_a_compound_reference_gets_a_split():
    report = rk.preflight(spoilt("reference", ["合同应当包含标的、数量和价款。"]))
    assert report.splits == {"1": ["合同应当包含标的", "数量", "价款"]}
    assert "合同应当包含标的 / 数量 / 价款" in report.to_text("zh")


def test_the_rulers_test_set_is_checked_for_its_own_inputs():
    rows = [{"query": "Q?", "expected_keywords": k, "expected_doc": d} for k, d in ("a ", " b")]
    with pytest.raises(rk.PreflightError) as raised:
        rk.preflight(rows)
    assert (
        found(raised.value.report).items()
        >= {"empty_keywords": ["2"], "empty_expected_doc": ["1"]}.items()
    )


def test_a_dry_run_makes_no_call_and_an_unknown_price_is_not_free(mock):
    report = rk.preflight(varied(55, contexts=5), replays=5)
    assert report.estimate.calls == 55 * 5 * (2 + 1 + 5 + 1)
    assert report.to_dict()["estimate"]["cost"] is None
    assert "cost is unknown" in " ".join(str(report).split())
    priced = rk.preflight(varied(55), price=(2, 8)).estimate
    assert priced.cost == pytest.approx(
        2e-6 * priced.prompt_tokens + 8e-6 * priced.completion_tokens
    )
    assert mock.stats()["chat"] == 0


@pytest.mark.parametrize("metric", [*NAMED, Rubric("judge_tone", {"score1": "Rude."})], ids=str)
def test_the_estimate_is_close_to_a_real_run(mock, judge, metric):
    a, b = varied(4), varied(4)
    b[0]["retrieved_contexts"][0], b[1]["response"] = "Another chunk.", "Another answer."
    estimate = rk.preflight({"a": a, "b": b}, [metric], replays=2).estimate
    rk.evaluate({"a": a, "b": b}, judge, [metric], replays=2)
    assert estimate.calls == mock.stats()["chat"]
    assert estimate.prompt_tokens == pytest.approx(mock.stats()["prompt_tokens"], rel=0.1)


def test_both_languages_have_the_same_sentences():
    english, chinese = (Wording(lang).template("running") for lang in ("en", "zh"))
    assert {k: list(v) for k, v in english.items()} == {k: list(v) for k, v in chinese.items()}


WITHOUT_RAGAS = """
import json, sys
sys.modules["ragas"] = None
import ragaskit as rk
rows = json.loads(sys.argv[1])
print(rk.preflight(rows).estimate.calls, len(rk.load("ragaskit.db").runs))
rk.evaluate([row | {"expected_keywords": "clause"} for row in rows], metrics="keyword_hit_rate")
try:
    rk.evaluate(rows, rk.Judge("mock"))
except rk.RagaskitError as error:
    print(error)
"""


def test_all_but_a_live_run_works_without_ragas(judge):
    rk.evaluate(binary(1, 1), judge)
    command = [sys.executable, "-c", WITHOUT_RAGAS, json.dumps(binary(1, 1))]
    counts, remedy = subprocess.check_output(command, text=True).splitlines()
    assert counts == "5 1"
    assert "pip install" in remedy and "langchain-community<0.4.2" in remedy
