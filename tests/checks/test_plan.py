import numpy as np
import pytest

import ragaskit as rk
from tests.examples import flowing, rows


def pilot(noise, real):
    rng = np.random.default_rng(0)
    truths = {"a": np.full(300, 0.5), "b": 0.5 + rng.uniform(-real, real, 300)}
    return {
        name: [rows(truth + rng.uniform(-noise, noise, 300), "answer_relevancy") for _ in range(3)]
        for name, truth in truths.items()
    }


def test_bare_assumptions():
    first = rk.plan(gain=0.05, questions=20).table.iloc[0]
    assert (first.questions_needed, first.detectable) == (184, pytest.approx(0.36, abs=0.005))


def test_a_pilot_separates_the_two_variances():
    spread = rk.plan(pilot(noise=0.2, real=0.3))._power.estimates[0].spread
    assert spread.between_replays == pytest.approx(2 * 0.2**2 / 3, rel=0.1)
    assert spread.between_questions == pytest.approx(0.3**2 / 3, rel=0.25)


def test_the_cheaper_way():
    assert "Replays are the cheaper way" in flowing(rk.plan(pilot(0.4, 0.02), gain=0.02))
    assert "More questions are the cheaper way" in flowing(rk.plan(pilot(0.02, 0.4), gain=0.02))
    assert "unmeasured" in flowing(rk.plan())


def test_power_reaches_four_in_five_at_the_planned_size():
    curve = rk.plan(changed=0.2).curves.query("replays == 1")
    needed = rk.plan(changed=0.2).table.questions_needed[0]
    assert np.interp(needed, curve.questions, curve.power) == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("bad", [{"gain": 0}, {"gain": 5}, {"questions": 1}, {"flip_rate": 2}])
def test_bad_assumptions_are_named(bad):
    with pytest.raises(rk.RagaskitError, match=next(iter(bad))):
        rk.plan(**bad)


def test_three_questions_can_show_no_gain():
    assert "cannot count on showing any gain" in rk.plan(questions=3).to_markdown()


def test_ten_rewordings_of_a_question_show_no_more_than_the_question():
    rng = np.random.default_rng(0)
    alone, reworded = {}, {}
    for config in "ab":
        scores = rng.random(25)
        alone[config] = {"id": range(25), "faithfulness": scores}
        groups = np.arange(25).repeat(10)
        reworded[config] = {"id": range(250), "group": groups, "faithfulness": scores[groups]}
    few, many = (rk.audit(rows).comparisons.iloc[0] for rows in (alone, reworded))
    assert many["detectable"] == pytest.approx(few["detectable"])
    assert many["questions_needed"] == pytest.approx(10 * few["questions_needed"], abs=10)
    for pilots in ([alone, reworded], [alone["a"], reworded["a"]]):
        few, many = (rk.plan(rows, gain=0.1).to_dict()["options"][0] for rows in pilots)
        assert many["detectable"] == pytest.approx(few["detectable"])
        assert many["questions_needed"] == pytest.approx(10 * few["questions_needed"], abs=10)
