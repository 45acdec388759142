"""The one sentence splitter and the one vocabulary for missing values."""

import random

import pandas as pd
import pytest

from ragaskit import references
from ragaskit.text import MISSING_WORDS, means_missing, sentences


@pytest.mark.parametrize(
    "expected",
    [
        ["Rent is 0.5% higher.", "Dr. Li signs!", "Why?"],
        ["Dense vs. Hybrid is close, i.e. Equal.", "context_recall rose."],
        ["租金按月支付。", "他问：“可以吗？！”", "可以"],
    ],
)
def test_sentences(expected):
    assert sentences(" ".join(expected)) == expected


def test_splitting_loses_nothing_but_spaces():
    dice = random.Random(0)
    for _ in range(200):
        text = "".join(dice.choices("aB1 .?。”\n租", k=30))
        assert "".join("".join(sentences(text)).split()) == "".join(text.split())


def test_a_reference_is_empty_when_any_other_cell_would_be():
    cells = [f"\xa0{word.upper()} " for word in MISSING_WORDS] + ["No", "0", "无效", "nano"]
    expected = [True] * len(MISSING_WORDS) + [False] * 4
    assert [means_missing(cell) for cell in cells] == expected
    assert references.is_empty(pd.Series(cells)).tolist() == expected
