import pytest

import ragaskit as rk
from tests.examples import LEGAL, flowing, full_rows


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
    assert "x 1 – y 2 1 z – 2" in flowing(question)
    assert "reasons are unavailable" in flowing(question)


def test_a_study_never_shows_a_mean_without_its_count(study):
    assert "0.5000 (3)" in repr(study)
    assert "0.0000 (2)" in study._repr_html_()


def test_any_display_can_be_translated(study):
    assert "第 1 题" in repr(study.question(1).translated("zh"))
    assert "配置" in repr(study.translated("zh"))
    assert "Configuration" in repr(study)
