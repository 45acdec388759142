from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ragaskit as rk

MANUAL = pd.read_csv(Path(__file__).parents[2] / "data" / "manual" / "chunks.csv")
CHINESE = pd.DataFrame(
    {"title": "手册", "section": part, "page": page, "content": f"{part}{text}"}
    for page, part in enumerate(["滤网", "水箱", "风扇", "灯罩"], 1)
    for text in [
        "需要每月清洗一次。清洗前请先断开电源，再用温水冲洗，晾干后装回原位。不要使用洗洁精或者硬毛刷，以免损坏表面的涂层。"
    ]
)
BOOK = {
    "publisher": "The MIT Press",
    "author": "T. H. Cormen",
    "isbn": "ISBN 978-0-306-40615-7",
    "edition": 3,
}


def grade(chunks, **options):
    return rk.scorecards.knowledge_base(chunks, **options)


def repeated(chunks):
    return pd.concat([chunks, chunks.assign(content=" " + chunks["content"].str.upper())])


def stripped(chunks):
    return chunks[["content"]]


def shredded(chunks):
    pieces = chunks["content"].map(lambda t: [t[at : at + 17] for at in range(0, len(t), 17)])
    return chunks.assign(content=pieces).explode("content")


@pytest.mark.parametrize("chunks", [MANUAL, CHINESE], ids=["en", "zh"])
@pytest.mark.parametrize(
    ("damage", "name", "part", "advice"),
    [
        (repeated, "structure", "diversity", "repeated chunks"),
        (stripped, "structure", "metadata", "metadata"),
        (stripped, "authority", "publisher", "publisher"),
        (shredded, "structure", "continuity", "continuity"),
        (shredded, "content_quality", "chunk_size", "chunk size"),
    ],
)
def test_damage_lowers_its_dimension_and_is_named(chunks, damage, name, part, advice):
    whole, damaged = grade(chunks.assign(**BOOK)), grade(damage(chunks.assign(**BOOK)))
    before, after = whole.dimension(name), damaged.dimension(name)
    assert after.score < before.score - 10
    assert after.parts[part] < before.parts[part]
    assert advice in " ".join(after.suggestions)
    assert advice not in " ".join(before.suggestions)
    assert set(after.suggestions) <= set(damaged.recommendations)
    assert damaged.overall_score < whole.overall_score


def test_scores_match_arithmetic():
    text = "Pump " * 39 + "stop."  # 200 characters, 2 words
    chunks = [
        {"content": text, "page": 0, "section": "A", "publisher": "Springer"},
        {"content": text, "page": 1, "edition": "2nd"},
        {"content": "and then it"},
        {"content": "Done.", "page": 3, "isbn": "978-0-306-40615-8"},
    ]
    authority = 100 * (15 / 4 + 5 / 4) / 35
    content = 30 * 216 / 20000 + 30 * 2 / 4 + 40 * 2 / 1000
    structure = 30 * (3 / 4 + 1 / 4) / 2 + 40 * 3 / 4 + 30 * 3 / 4
    card = grade(chunks)
    assert [d.score for d in card.dimensions] == pytest.approx([authority, content, structure])
    assert card.overall_score == pytest.approx(0.2 * authority + 0.4 * content + 0.4 * structure)
    assert grade(chunks, authority=False).overall_score == pytest.approx((content + structure) / 2)


def test_a_document_states_its_publisher_once():
    chunks = [{"content": "A.", "title": "Book"} | BOOK, {"content": "B.", "title": "Book"}]
    assert grade(chunks).dimension("authority").score == 100
    assert grade([*chunks, {"content": "C.", "title": "Memo"}]).dimension("authority").score < 67


@pytest.mark.parametrize(
    ("publisher", "points"),
    [("o’reilly media", 15), ("北京：清华大学出版社", 15), ("Manningham", 0)],
)
def test_publishers_match_as_whole_words(publisher, points):
    card = grade([{"content": "A.", "publisher": publisher}])
    assert card.dimension("authority").parts["publisher"] == points


def test_topics_replace_vocabulary_as_the_measure_of_coverage():
    content = grade(CHINESE, topics=["滤网", "保修"]).dimension("content_quality")
    assert content.parts["coverage"] == 20
    assert "保修" in content.issues[-1]


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("He said “stop.”", True),
        ("Steps:\n- Hold it", True),
        ("iOS works.", True),
        ("it ends.", False),
        ("请先断开，", False),
    ],
)
def test_continuity(text, whole):
    assert grade([text]).dimension("structure").parts["continuity"] == 40 * whole


def test_rules_are_replaceable_from_a_file(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text(
        '[knowledge_base]\npublishers = ["Acme"]\nweights = {content_quality = 0, structure = 0}'
    )
    card = grade([{"content": "A.", "publisher": "ACME Ltd"}], rules=path)
    assert card.overall_score == pytest.approx(100 * 15 / 35)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"publisher": []}, "'publishers'"),
        ({"publishers": "Acme"}, "list of names"),
        ({"full_volume": 0}, "above 0"),
        ({"weights": {"structure": -1}}, "from 0 up"),
        ({"weights": {"structure": 0, "content_quality": 0}}, "not all be 0"),
    ],
)
def test_bad_rules_are_named(own, message):
    with pytest.raises(rk.RagaskitError, match=message):
        grade(["A."], rules={"knowledge_base": own}, authority=False)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.text(max_size=150), max_size=4), st.randoms(use_true_random=False))
def test_any_text_grades_within_range_in_any_order(texts, random):
    chunks = ["A.", *texts]
    score = grade(chunks).overall_score
    assert 0 <= score <= 100
    assert grade(random.sample(chunks, len(chunks))).overall_score == pytest.approx(score, abs=0.1)
