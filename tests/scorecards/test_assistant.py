import time
from pathlib import Path

import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.retrieval import bm25

MANUAL = Path(__file__).parents[2] / "data" / "manual"
ENGLISH = {
    "question": "How often do I clean the filter?",
    "answer": "Clean the filter every 30 days with warm water.",
    "expected_keywords": "30 days, warm water",
    "latency": 1.0,
}
CHINESE = ENGLISH | {
    "question": "滤网应该怎么清洗？",
    "answer": "滤网每30天用温水清洗一次。",
    "expected_keywords": "30天、温水",
}
KNOWLEDGE = [ENGLISH["answer"], CHINESE["answer"], "Hold Reset to restart."]


def grade(*rows, **options):
    return rk.scorecards.assistant(list(rows), **{"knowledge": KNOWLEDGE} | options)


@pytest.mark.parametrize(
    ("good", "damage", "name", "advice"),
    [
        (
            ENGLISH,
            {"answer": "Our spring sale starts this week, with free delivery."},
            "relevance",
            "off-topic",
        ),
        (CHINESE, {"answer": "春季促销本周开始，全场商品免运费。"}, "relevance", "off-topic"),
        (
            ENGLISH,
            {"answer": "Clean the filter every 90 days with strong bleach."},
            "accuracy",
            "wrong",
        ),
        (CHINESE, {"answer": "滤网每90天用漂白剂清洗一次。"}, "accuracy", "wrong"),
        (ENGLISH, {"answer": "Filter."}, "completeness", "every part"),
        (ENGLISH, {"latency": 3.0}, "speed", "slow"),
        (CHINESE, {"latency": 9.0}, "speed", "slow"),
    ],
)
def test_damage_lowers_its_dimension_and_is_named(good, damage, name, advice):
    whole, damaged = grade(good), grade(good | damage)
    after = damaged.dimension(name)
    assert after.score < whole.dimension(name).score - 10
    assert advice in " ".join(after.suggestions)
    assert after.suggestions[0].startswith(name.capitalize())
    assert damaged.passed == (name == "speed")


def test_scores_match_arithmetic():
    answer = "Clean the filter every 30 days. Buy socks."
    relevance = (2 / 3 + 1 / 2) / 2  # of often, clean, filter; and of two sentences
    completeness = (4 / 7 + len(answer) / 200) / 2  # of those three and 30, days, warm, water
    accuracy = (1 / 2 + 3 / 5) / 2  # of two keywords; and of every, 30, days, buy, socks
    card = grade(ENGLISH | {"answer": answer})
    expected = [100 * relevance, 100 * completeness, 100 * accuracy, 95]
    assert [dimension.score for dimension in card.dimensions] == pytest.approx(expected)
    assert card.overall_score == pytest.approx(
        25 * relevance + 15 * completeness + 50 * accuracy + 9.5
    )


@pytest.mark.parametrize(
    ("seconds", "score"),
    [(0, 100), (1.99, 90.05), (2, 89), (3.5, 74.5), (5, 60), (5.9, 50), (59, 5)],
)
def test_speed_follows_the_bands(seconds, score):
    assert grade(ENGLISH | {"latency": seconds}).dimension("speed").score == pytest.approx(score)


def test_length_is_full_at_200_characters_and_padding_does_not_count():
    assert grade(ENGLISH | {"answer": "x" * 200}).dimension("completeness").parts["length"] == 100
    parrot = grade(ENGLISH | {"answer": (ENGLISH["question"] + " ") * 20})
    assert parrot.dimension("completeness").parts["length"] < 20
    assert parrot.dimension("accuracy").score == 0
    assert not parrot.passed


@pytest.mark.parametrize(
    ("answer", "agreement"),
    [
        ("1. Clean the filter every 30 days. 2. Warm water [1].", 100),
        ("步骤：1、Clean the filter every 30 days", 75),
        ("Clean the filter every 90 days with warm water.", 0),
        ("90", 0),
        ("30.", 100),
    ],
)
def test_a_wrong_figure_costs_agreement_but_a_list_number_does_not(answer, agreement):
    assert grade(ENGLISH | {"answer": answer}).dimension("accuracy").parts["agreement"] == agreement


def test_an_empty_answer_scores_nothing_but_speed():
    assert grade(ENGLISH | {"answer": ""}).overall_score == pytest.approx(9.5)


def test_what_cannot_be_measured_is_left_out_and_said():
    card = grade({"question": ENGLISH["question"], "answer": ENGLISH["answer"]}, knowledge=None)
    assert [dimension.name for dimension in card.dimensions] == ["relevance", "completeness"]
    assert card.measures["mean_latency"] is None
    assert any(warning.startswith("Accuracy was not measured") for warning in card.warnings)


def test_the_example_reports_rates_faults_and_a_straddled_mark():
    card = rk.scorecards.assistant(
        MANUAL / "answers.csv", knowledge=MANUAL / "chunks.csv", pass_mark="professional"
    )
    assert card.measures["pass_rate"] == 16 / 20  # all but the curt, wrong, off-topic and giving up
    assert card.measures["mean_latency"] == pytest.approx(
        pd.read_csv(MANUAL / "answers.csv").latency.mean()
    )
    assert card.measures["faults"]["slow"] == 3
    assert card.straddles_pass_mark
    assert "straddles" in str(card)
    level = next(
        v for v in rk.audit(card.study).to_dict()["levels"] if v["metric"] == "assistant_score"
    )
    assert [100 * level[key] for key in ("mean", "low", "high")] == pytest.approx(
        [card.overall_score, card.low, card.high]
    )


def test_failures_cannot_be_dropped_into_a_pass():
    failures = [ENGLISH | {"question": f"Question {n}?", "error": "timeout"} for n in range(3)]
    card = grade(ENGLISH, *failures)
    assert (card.scored, card.questions, card.measures["pass_rate"]) == (1, 4, 0.25)
    assert card.overall_score > 80
    assert not card.passed
    assert set(card.study.scores["cause"].dropna()) == {"query_failed: timeout"}
    with pytest.raises(rk.RagaskitError, match="timeout"):
        grade(*failures)


def test_recorded_answers_meet_their_questions_by_text():
    recorded = [{key: row[key] for key in ("question", "answer")} for row in (CHINESE, ENGLISH)]
    cases = [ENGLISH, CHINESE, ENGLISH | {"question": "Unanswered?"}]
    card = rk.scorecards.assistant(recorded, cases)
    assert (card.dimension("accuracy").score, card.scored, card.questions) == (100, 2, 3)


def test_a_live_assistant_is_asked_twenty_seeded_questions_and_timed():
    search, asked = bm25.Retriever(MANUAL / "chunks.csv"), []

    def answer(question):
        asked.append(question)
        time.sleep(0.002)
        return search(question)[0]["content"]

    card, *_ = (
        rk.scorecards.assistant(answer, knowledge=MANUAL / "chunks.csv", seed=s) for s in (0, 0, 1)
    )
    assert len(set(asked[:20])) == card.questions == 20
    assert asked[:20] == asked[20:40] != asked[40:]
    assert card.quality_level == "excellent"
    assert card.measures["mean_latency"] >= 0.002
    assert not rk.scorecards.assistant(lambda q: "No idea.", knowledge=MANUAL / "chunks.csv").passed


BODY = {
    "en": "Rinse the mesh under the tap. The mesh must be dry before the pump starts.",
    "zh": "滤网需要每月清洗。清洗滤网前请断开电源，再用温水冲洗表面。",
}


@pytest.mark.parametrize(
    ("lang", "section", "question"),
    [
        ("en", "2.1 Cleaning the filter", "What should I know about cleaning the filter?"),
        ("en", "How to clean it", "How do I clean it?"),
        ("en", "Can I use soap?", "Can I use soap?"),
        ("en", "E04", "What does E04 mean?"),
        ("en", "Holiday mode", "What do I need to know about “Holiday mode”?"),
        ("en", "7", "Can you tell me more about “Rinse the mesh under the tap”?"),
        ("zh", "第三章 日常保养", "关于“日常保养”，需要了解什么？"),
        ("zh", "二、如何保养", "如何保养？"),
        ("zh", "概述", "可以介绍一下“滤网需要每月清洗”吗？"),
    ],
)
def test_generated_questions_read_as_questions_and_are_answerable(lang, section, question):
    case = rk.scorecards.generate_questions([{"content": BODY[lang], "section": section}]).iloc[0]
    assert case.user_input == question
    assert len(case.expected_keywords) == 3
    assert all(word in BODY[lang].lower() for word in case.expected_keywords)
    assert not any(word in question for word in case.expected_keywords)
    assert set(bm25.stems(question)) <= set(bm25.stems(f"{section} {BODY[lang]}"))


@pytest.mark.parametrize(
    ("content", "question"),
    [
        ("To pair the lamp, hold Reset.", "How do you pair the lamp?"),
        ("If you lose your badge, call reception.", "What if you lose your badge?"),
        ("A wick is a cord that draws water.", "What is a wick?"),
        ("Travel expenses must be claimed in May.", "What should I know about travel expenses?"),
        ("It is a small cord, made of cotton.", "Can you tell me more about “It is a small cord”?"),
        ("如需重置密码，请输入验证码。", "如何重置密码？"),
        ("如果工牌丢失，请到前台挂失。", "如果工牌丢失，该怎么办？"),
        ("第十九条 逾期付款的，按日计息。", "逾期付款的，该怎么办？"),
        ("网关是一种转发请求的服务。", "什么是网关？"),
        ("差旅费应当附上发票。", "关于差旅费，需要了解什么？"),
    ],
)
def test_a_chunk_with_no_heading_is_asked_about_its_first_sentence(content, question):
    assert rk.scorecards.generate_questions([content]).loc[0, "user_input"] == question
    # Words of our own would count against the relevance of a right answer.
    assert set(bm25.stems(question)) <= set(bm25.stems(content))


def test_chunks_under_one_heading_get_different_questions():
    chunks = [{"content": text, "section": "Care"} for text in (BODY["en"], ENGLISH["answer"])]
    assert rk.scorecards.generate_questions(chunks)["user_input"].nunique() == 2


def test_a_judge_writes_the_questions_and_a_poor_reply_changes_nothing(monkeypatch):
    def ask(judge, prompts):
        return [
            "<think>Hm.</think>\n“How is the mesh cleaned?”" if "mesh" in p else "Sure!"
            for p in prompts
        ]

    monkeypatch.setattr("ragaskit.running.session.ask", ask)
    cases = rk.scorecards.generate_questions(list(BODY.values()), judge="any")
    written = cases.set_index("user_input")["expected_keywords"]
    assert set(written.index) == {"How is the mesh cleaned?", "可以介绍一下“滤网需要每月清洗”吗？"}
    assert "mesh" not in written["How is the mesh cleaned?"]


def test_replays_do_not_add_questions():
    card = rk.scorecards.assistant(lambda q: ENGLISH["answer"], [ENGLISH], replays=3)
    assert (len(card.study.runs), card.scored) == (3, 1)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (str, "needs questions"),
        ([{"question": "Why?"}], "`answer`"),
        ([ENGLISH | {"latency": -1}], "negative"),
        ([ENGLISH, {"latency": 1.0}], "needs a question.*2"),
        ({"a": [ENGLISH], "b": [ENGLISH]}, "one configuration"),
    ],
)
def test_bad_input_is_explained(answers, message):
    with pytest.raises(rk.RagaskitError, match=message):
        rk.scorecards.assistant(answers)


def test_a_repeated_question_counts_once():
    poor = ENGLISH | {"question": "Why?", "answer": ""}
    assert grade(ENGLISH, ENGLISH, poor).overall_score == grade(ENGLISH, poor).overall_score


@pytest.mark.parametrize("option", ["n", "seed", "replays", "workers"])
def test_an_option_for_a_live_assistant_is_refused_with_recorded_answers(option):
    with pytest.raises(rk.RagaskitError, match=f"{option} would be ignored"):
        grade(ENGLISH, **{option: 2})
