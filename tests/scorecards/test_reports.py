import copy
import json
import sys
from pathlib import Path

import pytest

import ragaskit as rk
from ragaskit import cli
from ragaskit.scorecards.card import format_score
from ragaskit.scorecards.grading import pass_mark_of, quality_of, read_rules

MANUAL = Path(__file__).parents[2] / "data" / "manual"
NAMES = ["accuracy", "relevance", "empathy", "actionability", "completeness", "safety"]
GRADES = [{"question": "Why?"} | {f"judge_{name}": 3 for name in NAMES}]
SHAPE = """evaluation_id evaluation_type target_id evaluated_at duration_seconds overall_score
quality_level passed dimensions strengths weaknesses recommendations"""


@pytest.fixture(scope="module")
def cards():
    target = {"target": "<b>园</b>"}
    three = [
        rk.scorecards.knowledge_base(MANUAL / "chunks.csv", **target),
        rk.scorecards.assistant(MANUAL / "answers.csv", **target),
        rk.scorecards.dialogues(GRADES, pass_mark="legal", **target),
    ]
    return [*three, rk.scorecards.summary(three)]


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_every_card_has_one_shape_and_reopens_whole(cards, tmp_path, lang):
    for card in cards:
        data = json.loads(card.save(tmp_path / "card.json", lang).read_text("utf-8"))
        assert list(data)[1:13] == SHAPE.split()
        keys = ["name", "score", "max_score", "description", "issues", "suggestions"]
        assert all(list(dimension)[:6] == keys for dimension in data["dimensions"])
        reopened = rk.scorecards.reopen(tmp_path / "card.json")
        assert reopened.lang == lang
        assert [reopened.to_html(each) for each in ("en", "zh")] == [
            card.to_html(each) for each in ("en", "zh")
        ]
        assert "<b>园" not in card.to_html(lang) + card._repr_html_()
        assert copy.deepcopy(reopened).overall_score == card.overall_score


def test_levels_and_pass_marks():
    rules = read_rules()
    levels = [quality_of(score, rules) for score in (80, 79.99, 60 - 1e-12, 59.99, 40, 39.99)]
    assert levels == ["excellent", "good", "good", "fair", "fair", "poor"]
    uses = ("general", "professional", "medical", "legal", "enterprise", 62.5)
    assert [pass_mark_of(use, rules) for use in uses] == [50, 70, 80, 80, 85, 62.5]
    assert rk.scorecards.dialogues(GRADES, pass_mark=60).passed
    assert [format_score(score) for score in (69.96, 70 - 1e-12, 70.26)] == ["69.9", "70.0", "70.3"]


def test_a_summary_is_the_mean_and_passes_only_if_each_does(cards):
    *three, summary = cards
    assert summary.overall_score == pytest.approx(sum(card.overall_score for card in three) / 3)
    assert not summary.passed
    assert rk.scorecards.summary(three[:2]).passed


def test_kept_cards_are_found_by_id_and_by_target(cards, tmp_path):
    later = rk.scorecards.knowledge_base(["A."], target=cards[0].target_id)
    for card in (later, cards[3], rk.scorecards.knowledge_base(["B."], target="other")):
        card.keep(tmp_path)
    (tmp_path / "notes.json").write_text("{}")
    reopened = rk.scorecards.reopen(cards[1].evaluation_id, tmp_path)
    assert reopened.study.scores["score"].tolist() == cards[1].study.scores["score"].tolist()
    summary = rk.scorecards.summary(tmp_path, later.target_id)
    assert [card.evaluation_id for card in summary.cards] == [
        card.evaluation_id for card in (later, *cards[1:3])
    ]
    assert summary.keep(tmp_path).exists()
    assert reopened.keep(tmp_path).exists()
    with pytest.raises(rk.RagaskitError, match="'other'"):
        rk.scorecards.summary(tmp_path)
    with pytest.raises(rk.RagaskitError, match="no scorecard 'absent'"):
        rk.scorecards.reopen("absent", tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade"),
        ({"overall_score": "high"}, "damaged"),
        ({"evaluation_id": "a/b"}, "damaged"),
    ],
)
def test_a_changed_file_is_explained(cards, tmp_path, change, message):
    (tmp_path / "card.json").write_text(json.dumps(cards[0].to_dict() | change))
    with pytest.raises(rk.RagaskitError, match=message):
        rk.scorecards.reopen(tmp_path / "card.json")


def test_a_card_of_format_1_still_opens():
    card = rk.scorecards.reopen(Path(__file__).with_name("format-1.json"))
    assert (card.overall_score, card.dimension("safety").scored) == (60, 1)
    assert "良好" in card.to_text("zh")


def test_saving_does_not_overwrite_an_input(tmp_path):
    (path := tmp_path / "chunks.json").write_text('[{"content": "A."}]')
    with pytest.raises(rk.RagaskitError, match="one of the inputs"):
        rk.scorecards.knowledge_base(path).save(path)


@pytest.fixture
def grade(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ragaskit", "grade", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        return exit.value.code, *capsys.readouterr()

    return run


def test_the_command_line_grades_keeps_combines_and_shows(grade, tmp_path):
    chunks, keep = MANUAL / "chunks.csv", ("--keep", tmp_path, "--json")
    (tmp_path / "graded.jsonl").write_text(json.dumps(GRADES[0]))
    printed = [
        json.loads(grade(*arguments, *keep)[1])
        for arguments in (
            ("knowledge-base", chunks, "--no-authority"),
            ("assistant", MANUAL / "answers.csv", "--corpus", chunks),
            ("dialogues", tmp_path / "graded.jsonl"),
            ("summary", tmp_path),
        )
    ]
    internal = rk.scorecards.knowledge_base(chunks, authority=False)
    assert printed[0]["overall_score"] == internal.overall_score
    assert printed[3]["cards"] == printed[:3]
    assert json.loads(grade("show", printed[1]["evaluation_id"], *keep)[1]) == printed[1]


def test_the_command_line_s_exit_codes(grade):
    chunks = MANUAL / "chunks.csv"
    assert grade("knowledge-base", chunks, "--strict", "--pass-mark", "12.5")[0] == 0
    assert grade("knowledge-base", chunks, "--strict", "--pass-mark", "enterprise")[0] == 1
    assert grade("knowledge-base", chunks, "--pass-mark", "hard")[0] == 2
    assert grade("knowledge-base", chunks, "--judge", "x")[0] == 2
    code, out, _ = grade("retrieval", MANUAL / "cases.csv", "--corpus", chunks, "--lang", "zh")
    assert (code, "E09" in out, "预检" in out) == (0, True, True)


@pytest.mark.parametrize("damage", ['{"evaluation_id": "x", "form', ""])
def test_one_damaged_card_spoils_no_other_and_the_summary_says_so(cards, tmp_path, damage):
    cards[0].keep(tmp_path)
    broken = cards[1].keep(tmp_path)
    broken.write_text(damage)
    reopened = rk.scorecards.reopen(cards[0].evaluation_id, tmp_path)
    assert reopened.overall_score == cards[0].overall_score
    assert broken.name in rk.scorecards.summary(tmp_path).warnings[0]
    with pytest.raises(rk.RagaskitError, match="damaged"):
        rk.scorecards.reopen(broken.stem, tmp_path)


def test_a_translated_card_has_translated_attributes(cards):
    assert cards[0].translated("zh").weaknesses[0].startswith("权威性")
    assert cards[0].weaknesses[0].startswith("Authority")


def test_a_card_is_found_under_any_name_but_a_half_written_draft_is_not(cards, tmp_path):
    text = cards[0].save(tmp_path / "mine.json").read_text("utf-8")
    (tmp_path / ".0123abcd.json").write_text(text[:200], "utf-8")
    assert rk.scorecards.reopen(cards[0].evaluation_id, tmp_path).to_dict() == cards[0].to_dict()
    assert rk.scorecards.summary(tmp_path).cards[0].to_dict() == cards[0].to_dict()
    assert rk.scorecards.summary(tmp_path).warnings == []
