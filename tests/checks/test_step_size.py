import numpy as np
import pytest

import ragaskit as rk
from ragaskit.references import compound_points
from tests.examples import comparison, findings, passing, rows


def test_one_of_twenty_is_one_step():
    row = comparison(rows(passing(7)), rows(passing(8)))
    assert (row["in_steps"], row["in_questions"]) == pytest.approx((1, 1))
    assert findings(rk.audit(rows(passing(7))), "all_or_nothing")


def test_partial_credit_makes_the_step_finer():
    assert rk.audit(rows([2 / 3, *passing(7, 19)])).levels.step[0] == pytest.approx(1 / 60)


def test_continuous_scores_have_no_step():
    report = rk.audit(rows([0.5, 0.25, 0.75], "answer_relevancy"))
    assert report.to_dict()["levels"][0]["step"] is None


def test_more_questions_deserve_more_digits():
    scores = np.random.default_rng(0).beta(8, 2, 5000)
    assert [rk.audit(rows(scores[:n])).levels.decimals[0] for n in (20, 5000)] == [2, 3]


@pytest.mark.parametrize(
    ("reference", "parts"),
    [
        ("A lease must be in writing, signed and registered.", 3),
        ("The seller must deliver the goods and the buyer must pay the price.", 2),
        ("合同应当包含标的、数量和价款。", 3),
        ("A lease must be in writing. It must be signed and registered.", 0),
        ("Smith and Sons", 0),
        ("In 2001, in the spring, it cost 1,200 crowns.", 0),
        ("债务人应当及时履行。", 0),
    ],
)
def test_compound_references(reference, parts):
    assert len(compound_points(reference)) == parts


def test_compound_references_are_named_as_the_cause():
    references = ["合同应当包含标的、数量和价款。", *["七天。"] * 19]
    report = rk.audit(rows(passing(7), reference=references))
    assert findings(report, "compound_references")[0]["questions"] == ["1"]


@pytest.mark.parametrize(("questions", "mark"), [(3, "!"), (30, "✓")])
def test_a_handful_of_questions_gets_no_tick(questions, mark):
    source = rows([0.71] * questions, "answer_relevancy")
    assert f"{mark} Step size" in str(rk.check_step_size(source))
