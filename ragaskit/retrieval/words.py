"""Content words and their stems, in English and Chinese."""

import re
import warnings
from functools import lru_cache
from itertools import filterfalse

import rjieba
from Stemmer import Stemmer
from tqdm import TqdmWarning

from ragaskit.retrieval.ruler_metrics import folded

# In a notebook without ipywidgets, it warns about a progress bar that is never shown.
with warnings.catch_warnings(action="ignore", category=TqdmWarning):
    from bm25s import stopwords

HAN = re.compile("[\u3400-\u9fff]")

_WORD = re.compile(r"([\u3400-\u9fff]+)|(\d+(?:[.,]\d+)+|[^\W_\u3400-\u9fff]+)")
_AFTER_ARTICLE = re.compile(r"\b(?:the|an?|your|its|each|every) ([a-z]+)(?= ([a-z]+)|)")
CODE = re.compile(r"\b[a-z]+\d+\b")
_ASKING = """
    please tell explain know mean means could would may might must also get need want
    一下 一些 一个 为什么 什么 哪些 哪个 哪里 多少 如何 怎么 怎样 怎么办 怎么样 是否 能否
    请 请问 介绍 可以 应该 需要 如果 因为 所以 但是 以及 或者 然后
    这个 那个 这些 那些 我们 你们 意思 进行 时 中 会 后 关于 了解 该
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
    found: list[str] = []
    for chinese, other in _WORD.findall(folded(text)):
        found += rjieba.cut(chinese) if chinese else [other]
    return list(filterfalse(_STOPWORDS.__contains__, found))


def terms(text: str) -> list[str]:
    """Content words cut to their stems, so that `pairing` meets `paired`."""
    return list(map(_stem, words(text)))


def likely_nouns(text: str) -> set[str]:
    """Chinese words tagged as nouns; English ones that follow an article; and codes such as E04."""
    plain = folded(text)
    tagged = rjieba.tag(plain) if HAN.search(plain) else []
    nouns = {word for word, tag in tagged if "n" in tag} | set(CODE.findall(plain))
    for first, second in _AFTER_ARTICLE.findall(plain):
        # The second word in `the tallest leaf`, but the first in `the pump stops`.
        goes_on = second and second not in _STOPWORDS and not second.endswith(("s", "ed", "ly"))
        nouns.add(second if goes_on else first)
    return nouns


@lru_cache(maxsize=2**17)
def _stem(word: str) -> str:
    # A stemmer must not be shared between threads, and one with no cache is cheap to make.
    return str(Stemmer("english", 0).stemWord(word))
