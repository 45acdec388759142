"""Sentences and content words, in English and Chinese."""

import re
from collections.abc import Iterator
from functools import lru_cache

import rjieba
from bm25s import stopwords
from Stemmer import Stemmer

from ragaskit.retrieval.metrics import folded

HAN = re.compile("[\u3400-\u9fff]")

_WORD = re.compile(r"([\u3400-\u9fff]+)|(\d+(?:[.,]\d+)+|[^\W_\u3400-\u9fff]+)")
_SENTENCE_END = re.compile(r"(?<=[。！？；\n])|(?<=[.!?])(?=\s)")
_ASKING = """
    please tell explain know mean means could would may might must also get need want
    一下 一些 一个 为什么 什么 哪些 哪个 哪里 多少 如何 怎么 怎样 怎么办 怎么样 是否 能否
    请 请问 介绍 可以 应该 需要 如果 因为 所以 但是 以及 或者 然后
    这个 那个 这些 那些 我们 你们 意思 进行 时 中 会 后
"""
# The longer words of the Chinese list include ones that carry meaning, such as 安全.
_STOPWORDS = frozenset(
    [
        *stopwords.STOPWORDS_EN_PLUS,
        *(word for word in stopwords.STOPWORDS_CHINESE if len(word) == 1),
        *_ASKING.split(),
    ]
)


def words(text: str) -> list[str]:
    """The content words of a text, in order and in lower case.

    >>> words("How do I reset the 温控器的密码?")
    ['reset', '温控器', '密码']
    """
    return [word for word in _all_words(folded(text)) if word not in _STOPWORDS]


def terms(text: str) -> list[str]:
    """Content words cut to their stems, so that `pairing` meets `paired`."""
    return list(map(_stem, words(text)))


def sentences(text: str) -> list[str]:
    """The pieces of a text, which join to make it again."""
    return list(filter(None, _SENTENCE_END.split(text)))


def _all_words(text: str) -> Iterator[str]:
    for chinese, other in _WORD.findall(text):
        if chinese:
            yield from rjieba.cut(chinese)
        else:
            yield other


@lru_cache(maxsize=2**17)
def _stem(word: str) -> str:
    # A stemmer must not be shared between threads, and one with no cache is cheap to make.
    return str(Stemmer("english", 0).stemWord(word))
