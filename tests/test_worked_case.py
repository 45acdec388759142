"""The legal example, against figures worked out apart from this package."""

import pytest

import ragaskit as rk
from tests.examples import LEGAL, findings, flowing


@pytest.fixture(scope="module")
def report():
    return rk.audit(LEGAL / "results", claims=LEGAL / "post.md")


def recall(table, **where):
    chosen = table[table.metric == "context_recall"]
    for column, value in where.items():
        chosen = chosen[chosen[column] == value]
    return chosen.iloc[0]


def test_level(report):
    level = recall(report.levels, config="hybrid_rerank")
    assert (level.questions, level.scored, level.excluded, level.decimals) == (23, 20, 3, 2)
    figures = level[["mean", "low", "high", "step", "floor", "ceiling"]].tolist()
    assert figures == pytest.approx([0.35, 0.1453, 0.5819, 0.05, 7 / 23, 10 / 23], abs=5e-5)


def test_noise(report):
    figures = recall(report.noise, config="hybrid")[["sd", "low", "high", "flip_rate", "band"]]
    assert figures.tolist() == pytest.approx([0.0236, 0, 0.0647, 0.05, 0.1178], abs=5e-5)


def test_identical_verdicts(report):
    row = recall(report.comparisons, a="dense", b="hybrid_rerank")
    assert (row.same_verdicts, row.changed, row.verdict, row.p) == (True, [], "inconclusive", 1)
    assert (row.low, row.high, row.detectable) == pytest.approx((-0.1368, 0.1368, 0.36), abs=5e-4)


def test_three_zeros_shrink_precision(report):
    printed = report.runs.query("config == 'dense' and metric == 'context_precision'")["mean"]
    audited = report.levels.query("config == 'dense' and metric == 'context_precision'")["mean"]
    assert printed.item() == pytest.approx(audited.item() * 20 / 23)
    assert {tuple(f["questions"]) for f in findings(report, "empty_reference")} == {
        ("21", "22", "23")
    }


@pytest.mark.parametrize("post", ["post.md", "post.zh.md"])
def test_erratum(post):
    claims = rk.audit(LEGAL / "results", claims=LEGAL / post).to_dict()["claims"]
    assert {claim["value"]: (claim["verdict"], claim["remedy"]) for claim in claims} == {
        None: ("inconclusive", "withdraw"),
        "0.35": ("misstated", "recount"),
        "0.400": ("not_reproduced", "correct"),
        "0.802": ("misstated", "relabel"),
        "0.800": ("misstated", "relabel"),
    }
    cite = {claim["value"]: claim["cite_as"] for claim in claims}
    assert "0.35 (7 passed of 20 scored, 23 asked; 95% interval 0.15 to 0.58)" in cite["0.400"]
    assert (
        "dense_30q: 0.80 (24 passed of 30 scored, 30 asked; 95% interval 0.63 to 0.93)"
        in cite["0.800"]
    )


def test_it_opens_with_the_conclusion(report):
    text = flowing(report.to_text())
    places = [text.index(part) for part in ("Withdraw", "Checklist", "Denominator: how many")]
    assert places == sorted(places)
    assert "would take 184" in text


def test_question_4_flips_for_the_same_reason():
    report = rk.audit(LEGAL / "replays.csv")
    assert [f["questions"] for f in findings(report, "judge_contradiction")] == [["4"]]
    assert "question 4 flips in 1 of 5 replays" in flowing(report.to_text())
    assert "means are 0.300 to 0.350" in flowing(report.to_text())
    assert "Statements per question" in report.to_markdown()
