"""Columns that are not what their names say, and healthy ones that must raise nothing."""

import numpy as np
import pytest

import ragaskit as rk
from tests.examples import findings, full_rows, rows

CODES = {
    "constant_scores", "failures_as_zero", "not_a_ratio", "words_not_split",
    "overall_of_nothing", "contexts_are_references",
}  # fmt: skip
COSINES = np.random.default_rng(0).uniform(0.6, 0.95, 20).tolist()


def suspicions(table):
    found = rk.audit(table).findings.query("code in @CODES")
    return list(zip(found.code, found.severity, strict=True))


@pytest.mark.parametrize(
    ("metric", "scores", "expected"),
    [
        ("answer_correctness", [0] * 20, [("constant_scores", "error")]),
        ("answer_similarity", [0.5] * 20, [("constant_scores", "error")]),
        ("context_recall", [0] * 20, [("constant_scores", "warning")]),
        ("context_recall", [0] * 3, []),
        ("context_recall", [1] * 20, []),
        ("context_precision", [0.9999999999] * 20, []),
        ("harmfulness", [0] * 20, []),
        ("answer_similarity", [0, 0, *COSINES], [("failures_as_zero", "warning")]),
        ("answer_similarity", [0, 1] * 10, []),  # RAGAS's `threshold` gives these
        ("answer_relevancy", [0] * 11 + COSINES[:5], [("failures_as_zero", "warning")]),
        ("answer_relevancy", [0] * 5 + COSINES, []),  # a few refusals
        ("context_recall", COSINES, [("not_a_ratio", "warning")]),
        ("context_recall", np.round(COSINES, 4), [("not_a_ratio", "warning")]),
        ("context_recall", [0, 1, *COSINES[:2]] * 5, [("not_a_ratio", "warning")]),
        ("answer_relevancy", [0] * 11 + [0.6, 0.7, 0.8], [("failures_as_zero", "warning")]),
        ("context_precision", COSINES, []),
    ],
)
def test_one_column(metric, scores, expected):
    assert suspicions(rows(scores, metric)) == expected


@pytest.mark.parametrize("decimals", [2, 3, 4, 6, 15])
def test_true_ratios_pass_however_they_were_rounded(decimals):
    dice = np.random.default_rng(decimals)
    statements = dice.integers(1, 50, 300)
    scores = (dice.integers(0, statements + 1) / statements).round(decimals)
    assert suspicions(rows(scores, "faithfulness")) == []


def test_a_zero_beside_an_error_is_named_with_both_means():
    table = rows([1, 0.5, 0, 0], "faithfulness", error=[None, None, "Timeout", None])
    (finding,) = findings(rk.audit(table), "failures_as_zero")
    assert finding["questions"] == ["3"]
    assert "0.375 with them and 0.500 without" in finding["message"]


def test_bleu_of_chinese():
    texts = ["押金在退租后七天内退还", "租金按月支付"]
    table = rows([0, 0], "bleu_score", response=texts, reference=texts)
    assert suspicions(table) == [("words_not_split", "error")]
    assert suspicions(table.assign(bleu_score=1.0)) == []


def test_an_overall_score_with_no_parts():
    table = rows([1, 0.5, None, 0], "faithfulness", ragas_score=[1, 0.5, 0, 0])
    (finding,) = findings(rk.audit(table), "overall_of_nothing")
    assert (finding["questions"], finding["severity"]) == (["3"], "error")


def test_contexts_that_came_with_the_test_set():
    contexts = [[f"Clause {n}.", "Preamble."] for n in range(12)]
    table = full_rows([1] * 12, retrieved_contexts=contexts, reference_contexts=contexts)
    assert suspicions(table) == [("contexts_are_references", "warning")]
    assert suspicions(table.assign(reference_contexts=[c[:1] for c in contexts])) == []
