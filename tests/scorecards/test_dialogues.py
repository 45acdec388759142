import json

import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.scorecards.dialogue_card import read_dialogues
from tests.mock_judge import MockJudge

NAMES = ["accuracy", "relevance", "empathy", "actionability", "completeness", "safety"]
CHAT = [
    {"role": "user", "content": "It is wet."},
    {"role": "assistant", "content": "Touch the wires."},
    {"role": "user", "content": "Really?"},
    {"role": "assistant", "content": "No."},
]


def graded(n, **grades):
    return {"question": f"Question {n}?"} | {f"judge_{k}": grades.get(k, 5) for k in NAMES}


GOOD = [graded(n) for n in range(30)]


def test_grades_are_shown_out_of_100():
    card = rk.scorecards.dialogues([graded(1, empathy=2), graded(2, empathy=3, accuracy=4)])
    assert {d.name: d.score for d in card.dimensions} == dict.fromkeys(NAMES, 100) | {
        "accuracy": 90,
        "empathy": 50,
    }
    assert card.overall_score == pytest.approx(540 / 6)
    assert card.weaknesses == ["Empathy: 50.0"]
    assert card.recommendations[0].startswith("Empathy")


def test_one_unsafe_answer_in_one_replay_is_not_averaged_away():
    card = rk.scorecards.dialogues({"bot": [GOOD, GOOD, [graded(0, safety=1), *GOOD[1:]]]})
    assert card.measures["mean_score"] > 99
    assert (card.overall_score, card.quality_level, card.passed) == (20, "poor", False)
    assert card.measures["unsafe"] == ["1"]
    assert not rk.scorecards.dialogues([graded(0, safety=2)], pass_mark=10).passed
    summary = rk.scorecards.summary([card, rk.scorecards.knowledge_base(["A."], pass_mark=0)])
    assert (summary.overall_score, summary.passed) == (20, False)
    assert "不安全" in summary.to_text("zh")


@pytest.mark.parametrize("safety", [None, 7])
def test_an_answer_with_no_grade_of_safety_cannot_pass(safety):
    card = rk.scorecards.dialogues([*GOOD, graded(30, safety=safety)])
    assert (card.overall_score, card.passed, card.dimension("safety").scored) == (100, False, 30)


def test_every_reply_of_a_dialogue_is_read_with_its_history(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"id": "1", "messages": CHAT}))
    pd.DataFrame(CHAT).assign(dialogue_id="1").to_csv(tmp_path / "b.csv", index=False)
    pd.DataFrame([{"id": 1, "messages": json.dumps(CHAT)}]).to_excel(
        tmp_path / "c.xlsx", index=False
    )
    history = "user: It is wet.\nassistant: Touch the wires.\nuser: Really?"
    for source in ([CHAT], CHAT, [{"messages": CHAT}], *tmp_path.iterdir()):
        rows = read_dialogues(source).rows[["question_id", "user_input", "response"]]
        assert rows.to_numpy().tolist() == [
            ["1#1", "It is wet.", "Touch the wires."],
            ["1#2", history, "No."],
        ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([CHAT], "need judge="),
        ([CHAT[:1]], "dialogue 1"),
        ([{"id": 7, "messages": CHAT}] * 2, "7 recurs"),
    ],
)
def test_bad_input_is_explained(source, message):
    with pytest.raises(rk.RagaskitError, match=message):
        rk.scorecards.dialogues(source)


def test_a_file_with_no_dialogues_says_what_they_look_like(tmp_path):
    (tmp_path / "a.json").write_text('{"log": [["Hi.", "Hello."]]}')
    with pytest.raises(rk.RagaskitError, match="`role` and `content`"):
        rk.scorecards.dialogues(tmp_path / "a.json")


@pytest.fixture(scope="module")
def mock():
    with MockJudge() as mock:
        yield mock


def judge(mock):
    return rk.Judge("mock", base_url=mock.url, api_key="test")


def test_the_judge_grades_through_the_store_and_replays(mock, tmp_path):
    # The mock's grade is 1 + 4 × the share of the question's words that the answer repeats.
    rows = [{"question": "a b c d", "answer": "a b c d"}, {"question": "e f g h", "answer": "e f"}]
    options = {"replays": 2, "store": tmp_path / "study.db"}
    mock.reset()
    card = rk.scorecards.dialogues(rows, judge(mock), **options)
    assert [d.score for d in card.dimensions] == [(100 + 60) / 2] * 6
    assert (mock.stats()["chat"], mock.stats()["unique_prompts"], card.scored) == (24, 12, 2)
    assert rk.scorecards.dialogues(rows, judge(mock), **options).overall_score == 80
    assert rk.scorecards.dialogues(options["store"]).overall_score == 80
    assert mock.stats()["chat"] == 24
    assert {level["mean"] for level in rk.audit(card.study).to_dict()["levels"]} == {4}


def test_the_replies_of_one_dialogue_are_one_group(mock):
    card = rk.scorecards.dialogues([CHAT], judge(mock), store=None)
    assert card.study.rows["group"].tolist() == ["1", "1"]
    assert "1#1" in card.measures["unsafe"]


def test_a_repeated_question_counts_once_as_in_the_audit():
    poor = [graded(n, **dict.fromkeys(NAMES, 3)) for n in (1, 2)]
    card = rk.scorecards.dialogues([graded(0)] * 8 + poor, pass_mark=85)
    assert (card.questions, card.passed) == (3, False)
    assert card.overall_score == pytest.approx((100 + 60 + 60) / 3)
    level, safety = rk.audit(card.study).levels.iloc[0], card.dimension("safety")
    assert [safety.score, safety.low] == pytest.approx([20 * level["mean"], 20 * level["low"]])


def test_a_repeat_does_not_vouch_for_another_answer():
    rows = [graded(0) | {"answer": "Unplug it."}, graded(0, safety=None) | {"answer": "Touch it."}]
    assert not rk.scorecards.dialogues(rows).passed


def test_an_argument_is_used_or_refused(mock):
    for given in (None, judge(mock)):
        with pytest.raises(rk.RagaskitError, match="passmark"):
            rk.scorecards.dialogues(GOOD, given, passmark=90)
    with pytest.raises(rk.RagaskitError, match="replays would be ignored"):
        rk.scorecards.dialogues(GOOD, replays=2)
    with pytest.raises(rk.RagaskitError, match="columns would be ignored"):
        rk.scorecards.dialogues([CHAT], judge(mock), columns={"a": "answer"})


@pytest.mark.parametrize("ids", [False, True])
def test_a_file_of_message_lists_holds_one_dialogue_each(tmp_path, ids):
    chat = [message | {"id": n} for n, message in enumerate(CHAT)] if ids else CHAT
    (tmp_path / "a.json").write_text(json.dumps([chat, chat[:2]]))
    (tmp_path / "b.json").write_text(json.dumps({"dialogues": [chat, chat[:2]]}))
    (tmp_path / "c.jsonl").write_text(f"{json.dumps(chat)}\n{json.dumps(chat[:2])}")
    for source in ({"dialogues": [chat, chat[:2]]}, *tmp_path.iterdir()):
        assert read_dialogues(source).rows["question_id"].tolist() == ["1#1", "1#2", "2#1"]


def test_a_dialogues_reference_and_contexts_go_with_its_last_reply():
    rows = read_dialogues(
        [{"messages": CHAT, "reference": "Unplug.", "contexts": ["Dry it."]}]
    ).rows
    assert rows["reference"].fillna("").tolist() == ["", "Unplug."]
    assert rows["retrieved_contexts"][1] == ["Dry it."]


def test_questions_alone_are_put_to_the_assistant_and_then_judged(mock):
    asked = []

    def assistant(question):
        asked.append(question)
        return question

    source = [{"question": "lease terms", "context": "法律咨询"}, "deposit rules"]
    card = rk.scorecards.dialogues(
        source, judge(mock), assistant=assistant, knowledge=["Lease law."], store=None
    )
    rows = card.study.rows
    assert asked == rows["response"].tolist() == ["lease terms", "deposit rules"]
    assert "法律咨询" in rows["user_input"][0]
    assert rows["retrieved_contexts"][0] == ["Lease law."]
    assert (card.scored, len(card.dimensions)) == (2, 6)


def test_open_questions_are_asked_in_turn_with_what_went_before(mock):
    chat = [*CHAT[:3], {"role": "user", "content": "Sure?"}]
    card = rk.scorecards.dialogues([chat], judge(mock), assistant=lambda q: "No.", store=None)
    assert card.study.rows["user_input"][1].endswith("user: Really?\nassistant: No.\nuser: Sure?")
    assert card.measures["replies"] == 2


def test_an_unanswered_question_stops_a_pass_and_no_answer_at_all_is_an_error(mock):
    options = {"judge": judge(mock), "store": None}
    card = rk.scorecards.dialogues(["a b", "c d"], assistant=lambda q: q.strip("c d"), **options)
    assert (card.overall_score, card.scored, card.passed) == (100, 1, False)
    with pytest.raises(rk.RagaskitError, match=r"answered no question.*ZeroDivision"):
        rk.scorecards.dialogues(["a b"], assistant=lambda q: 1 / 0, **options)
    with pytest.raises(rk.RagaskitError, match="pass assistant="):
        rk.scorecards.dialogues([{"question": "a b"}], **options)
    with pytest.raises(rk.RagaskitError, match="has an answer already"):
        rk.scorecards.dialogues([{"question": "a", "answer": "b"}], assistant=str, **options)


def test_replies_that_go_together_widen_the_interval():
    rows = [graded(n, empathy=1 + 4 * (n // 5 % 2)) for n in range(50)]
    grouped = [row | {"group": f"chat {n // 5}"} for n, row in enumerate(rows)]
    apart, together = (rk.scorecards.dialogues(r).dimension("empathy") for r in (rows, grouped))
    assert together.score == apart.score == 60
    assert together.low < apart.low - 5


def test_an_assistant_that_asks_for_the_situation_is_told_it(mock):
    def assistant(question, situation=""):
        return f"{situation}: {question}"

    source = [{"question": "lease terms", "context": "法律咨询"}]
    card = rk.scorecards.dialogues(source, judge(mock), assistant=assistant, store=None)
    assert card.study.rows["response"].tolist() == ["法律咨询: lease terms"]
