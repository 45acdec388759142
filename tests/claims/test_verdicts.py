import numpy as np
import pytest

import ragaskit as rk
from tests.examples import flowing, full_rows, passing, rows


def ruling(source, claim, **options):
    return rk.audit(source, claim, **options).to_dict()["claims"][0]


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("0.350", "reproduced"),
        ("35%", "reproduced"),
        ("0,35 n=20", "reproduced"),
        ("0.35 n=23", "misstated"),
        ("0.400", "not_reproduced"),
        ("0.90", "contradicted"),
    ],
)
def test_levels(claim, verdict):
    assert (
        ruling(rows([*passing(7), None, None, None]), f"context_recall: {claim}")["verdict"]
        == verdict
    )


def test_truncation_is_said():
    checked = ruling(rows([1, 1, 0]), "context_recall: 0.666")
    assert checked["verdict"] == "reproduced"
    assert "cut off" in checked["evidence"]


@pytest.mark.parametrize(
    ("scores", "claim", "verdict"),
    [
        ([0.333, 0.333, 0.333, 1], "0.5000", "reproduced"),
        ([0.33, 0.33, 0.33, 0], "0.250", "reproduced"),
        ([0.333, 0.333, 0.333, 1], "0.5010", "not_reproduced"),
        ([at / 100 for at in range(40, 100)], "0.699", "not_reproduced"),
        ([1 / 3, 1 / 3, 1 / 3, 1], "0.5002", "not_reproduced"),
        ([0.25, 0.5, 0.75, 1], "0.626", "not_reproduced"),
    ],
)
def test_a_mean_taken_before_the_rows_were_rounded(scores, claim, verdict):
    report = rk.audit(rows(scores), f"context_recall: {claim}")
    assert report.claims.verdict[0] == verdict
    assert ("scores are rounded" in report.claims.evidence[0]) == (verdict == "reproduced")


def test_missing_rows_counted_as_zero():
    checked = ruling(rows([*passing(7), None, None, None]), f"context_recall: {7 / 23:.4f}")
    assert (checked["verdict"], checked["cause"]) == ("misstated", "missing_as_zero")


def test_the_best_of_several_replays():
    source = {"a": [rows(passing(n)) for n in (7, 8, 7)]}
    checked = ruling(source, "context_recall: 0.400")
    assert (checked["verdict"], checked["cause"]) == ("reproduced", "best_replay")
    assert ruling(source, "context_recall: 0.367")["cause"] is None


def test_a_number_that_counts_empty_references_is_qualified():
    checked = ruling(full_rows([1, 1, 1, 0], reference=[*"abc", ""]), "context_recall: 0.75")
    assert (checked["verdict"], checked["remedy"]) == ("reproduced", "qualify")
    assert ": 1.00 (3 passed of 3 scored, 4 asked" in checked["cite_as"]


def test_values_under_the_wrong_headings():
    rng = np.random.default_rng(0)
    table = rows(rng.random(50)).assign(faithfulness=rng.random(50))
    checked = ruling(table, f"faithfulness: {table.context_recall.mean():.4f}")
    assert (checked["verdict"], checked["cause"]) == ("misstated", "other_metric")
    assert checked["cite_as"].startswith("context_recall")


def test_a_likely_coincidence_is_not_named():
    """With steps of 0.05, another configuration's 0.400 is no sign of a mix-up."""
    checked = ruling({"a": rows(passing(7)), "b": rows(passing(8))}, "context_recall: a 0.400")
    assert (checked["verdict"], checked["cause"]) == ("not_reproduced", None)


def test_replays_narrow_the_band_unless_they_look_cached():
    claim = "context_recall: 0.55"
    assert ruling({"a": [rows(passing(7)), rows(passing(6))]}, claim)["verdict"] == "contradicted"
    assert ruling({"a": [rows(passing(7))] * 2}, claim)["verdict"] == "not_reproduced"


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (passing(7), passing(8), "inconclusive"),
        (passing(7), passing(15), "supported"),
        (passing(15), passing(7), "contradicted"),
        (passing(7), passing(12), "likely"),
        (passing(9), passing(7), "inconclusive"),
        (passing(35, 100), passing(35, 100), "equivalent"),
    ],
)
def test_changes(a, b, verdict):
    report = rk.audit({"old": rows(a), "new": rows(b)}, "context_recall: old 0.35 -> new 0.40")
    assert report.claims.kind.tolist() == ["comparison", "level", "level"]
    assert report.claims.verdict[0] == verdict


def test_an_unknown_label_is_never_guessed():
    source, claim = {"a": rows(passing(7)), "b": rows(passing(9))}, "context_recall: Ours 0.45"
    assert ruling(source, claim)["verdict"] == "uncheckable"
    assert ruling(source, claim, labels={"Ours": "b"})["verdict"] == "reproduced"


def test_three_questions_are_unaccounted_for():
    text = flowing(
        rk.audit(claims="context_recall: 0.300, 0.350 and 0.400 on 23 questions").to_text()
    )
    assert "If rows are all-or-nothing, only 20 fits" in text
    assert "3 questions are unaccounted for" in text
    assert "0.000076" in text


def test_two_short_numbers_say_little():
    text = flowing(rk.audit(claims="context_recall: a 0.35 -> b 0.40 n=23"))
    assert "means little" in text.partition("Erratum")[0]
    assert "0.43" in text


def test_partial_credit_is_not_called_impossible():
    checked = ruling(None, "context_recall: 0.3833 n=23")
    assert checked["verdict"] == "uncheckable"
    assert "1/3 fit 20" in checked["evidence"]


def test_impossible_where_the_steps_are_known():
    assert ruling(None, "exact_match: 0.350 n=23")["verdict"] == "misstated"
    assert ruling(None, "exact_match: 0.348 n=23")["verdict"] == "uncheckable"


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("a 0.35 -> b 0.40 n=20", "inconclusive"),
        ("a 0.35 -> b 0.45 n=100", "uncheckable"),
        ("a 0.35 -> b 0.75 n=100", "supported"),
        ("a 0.35 -> b 0.75", "uncheckable"),
    ],
)
def test_changes_from_printed_numbers(claim, verdict):
    assert ruling(None, f"context_recall: {claim}")["verdict"] == verdict


def test_the_most_favourable_pairing():
    assert "0.4977" in ruling(None, "context_recall: a 0.35 -> b 0.40 n=20")["evidence"]


@pytest.mark.parametrize(
    ("passes", "value", "verdict"),
    [
        (55, "1", "contradicted"),
        (55, "0", "contradicted"),
        (100, "1", "reproduced"),
        (89, "0.8", "not_reproduced"),
        (84, "0.8", "reproduced"),
    ],
)
def test_few_digits_do_not_pass_for_anything(passes, value, verdict):
    assert ruling(rows(passing(passes, 100)), f"context_recall: {value}")["verdict"] == verdict


def test_what_still_stands_says_that_a_number_was_cut_off():
    assert "if cut off" in rk.audit(rows([1, 1, 0]), "context_recall: 0.666").to_markdown()


def test_a_percentage_of_a_metric_that_runs_to_100():
    source = rows([80, 90, 70, 85], "quality_score")
    assert ruling(source, "quality_score: 81.25%")["verdict"] == "reproduced"


@pytest.mark.parametrize(("value", "only_digits"), [("0.400", True), ("0.65", False)])
def test_a_wide_gap_is_more_than_digits_even_if_noise_could_explain_it(value, only_digits):
    checked = ruling(rows(passing(7)), f"context_recall: {value}")
    assert checked["verdict"] == "not_reproduced"
    assert (checked["impact"] == "Only the digits change.") == only_digits


def test_copied_replays_are_not_said_to_have_measured_the_band():
    checked = ruling({"a": [rows(passing(7))] * 2}, "context_recall: 0.55")
    assert "no fresh replays" in checked["evidence"]


@pytest.mark.parametrize(
    ("a", "b", "claim", "remedy", "problem"),
    [
        (passing(100, 200), passing(120, 200), "0.50 -> b 0.60", "keep", "is real"),
        (passing(100, 200), passing(120, 200), "0.20 -> b 0.90", "qualify", "smaller than"),
        (
            [0] * 12 + [1] * 8,
            [1] * 8 + [0] * 4 + [None] * 8,
            "0.40 -> b 0.67",
            "withdraw",
            "missing",
        ),
        (passing(12), passing(7), "0.35 -> b 0.60", "withdraw", "against the claim"),
        (passing(7), passing(8), "0.35 -> b 0.35", "qualify", "neither"),
        (passing(7), passing(15), "0.35 -> b 0.35", "withdraw", "a real difference"),
    ],
)
def test_a_change_is_given_its_true_reason(a, b, claim, remedy, problem):
    checked = ruling({"a": rows(a), "b": rows(b)}, f"context_recall: a {claim}")
    assert checked["remedy"] == remedy
    assert problem in checked["problem"]


def test_printed_changes_are_adjusted_for_their_number():
    """At its worst pairing the first has p = 0.03, which is not enough as one of four."""
    first = "context_recall: a 0.400 -> b 0.620 n=100"
    others = [f"faithfulness: a 0.500 -> {name} 0.510 n=100" for name in "bcd"]
    assert ruling(None, first)["verdict"] == "supported"
    assert ruling(None, [first, *others])["verdict"] == "uncheckable"


def test_a_rubric_is_not_supposed_to_be_all_or_nothing():
    assert "all-or-nothing" not in ruling(None, "rubrics_score: 3.45 n=20")["evidence"]
