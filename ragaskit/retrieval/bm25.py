"""BM25, a baseline retriever that needs no key, and its tokenizer for English and Chinese."""

import re
import warnings
from functools import lru_cache
from itertools import filterfalse

import numpy as np
import rjieba
from Stemmer import Stemmer
from tqdm import TqdmWarning

from ragaskit.errors import InputError, require_count
from ragaskit.readers.load import Source
from ragaskit.retrieval.chunks import CHUNK_ID, CONTENT, SECTION, TITLE, Chunk, read_corpus
from ragaskit.retrieval.ruler_metrics import TOP_K, fold
from ragaskit.text import sentences

# In a notebook without ipywidgets, it warns about a progress bar that is never shown.
with warnings.catch_warnings(action="ignore", category=TqdmWarning):
    from bm25s import BM25, stopwords

__all__ = ["Retriever"]

CHINESE = re.compile("[\u3400-\u9fff]")

_WORD = re.compile(r"([\u3400-\u9fff]+)|(\d+(?:[.,]\d+)+|[^\W_\u3400-\u9fff]+)")
_QUESTION_WORDS = """
    please tell explain know mean means could would may might must also get need want
    一下 一些 一个 为什么 什么 哪些 哪个 哪里 多少 如何 怎么 怎样 怎么办 怎么样 是否 能否
    请 请问 介绍 可以 应该 需要 如果 因为 所以 但是 以及 或者 然后
    这个 那个 这些 那些 我们 你们 意思 进行 时 中 会 后 关于 了解 该
"""
# The longer words of the Chinese list include ones that carry meaning, such as 安全.
STOPWORDS = frozenset(
    [
        *stopwords.STOPWORDS_EN_PLUS,
        *(word for word in stopwords.STOPWORDS_CHINESE if len(word) == 1),
        *_QUESTION_WORDS.split(),
    ]
)


class Retriever:
    """Rank a corpus's chunks by the words that they share with a query, in English or Chinese.

    Call it with a query, or pass it to `collect`.

    Parameters
    ----------
    corpus : path, DataFrame or list
        A table of chunks, a folder of Markdown and text files, or a list of chunks.
    top_k : int, default 3
        How many chunks to return, at most.
    chunk_size : int, optional
        Cut longer chunks again, at sentence ends, to this many characters.
    headings : bool, default True
        Whether to search each chunk's title and section too.
    stem : bool, default True
        Whether to match English words by their stems, so that `pairing` finds `paired`.

    Examples
    --------
    >>> search = Retriever([{"title": "Care", "content": "Wipe the lens."}, "Hold Reset."])
    >>> search("How do I clean the lens?")
    [{'content': 'Wipe the lens.', 'title': 'Care'}]
    """

    def __init__(
        self,
        corpus: Source,
        *,
        top_k: int = TOP_K,
        chunk_size: int | None = None,
        headings: bool = True,
        stem: bool = True,
    ) -> None:
        require_count("top_k", top_k)
        if chunk_size is not None:
            require_count("chunk_size", chunk_size)
        self.settings = {
            "top_k": top_k,
            "chunk_size": chunk_size,
            "headings": headings,
            "stem": stem,
        }
        self._top_k, self._tokenize = top_k, stems if stem else words
        self._chunks: list[Chunk] = []
        tokens = []
        table = read_corpus(corpus)[[CONTENT, TITLE, SECTION, CHUNK_ID]]
        for content, title, section, chunk_id in table.to_numpy():
            labels = {TITLE: title, CHUNK_ID: chunk_id} if chunk_id else {TITLE: title}
            for piece in _split_text(content, chunk_size) if chunk_size else [content]:
                self._chunks.append({CONTENT: piece, **labels})
                tokens.append(self._tokenize(f"{piece} {title} {section}" if headings else piece))
        if not any(tokens):
            raise InputError("the corpus has no words to search")
        self._index = BM25()
        self._index.index(tokens, show_progress=False)

    def __call__(self, query: str) -> list[Chunk]:
        known = [word for word in self._tokenize(query) if word in self._index.vocab_dict]
        if not known:
            return []
        scores = self._index.get_scores(known)
        found = np.flatnonzero(scores > 0)
        if len(found) > self._top_k:  # sorting every match of a large corpus would be slow
            lowest = np.partition(scores[found], -self._top_k)[-self._top_k]
            found = found[scores[found] >= lowest]
        # Ties go to the earlier chunk, so that a rerun gives the same fingerprint.
        best = found[np.argsort(-scores[found], kind="stable")[: self._top_k]]
        return [dict(self._chunks[at]) for at in best]


def words(text: str) -> list[str]:
    """Split a text into its words, in lower case and without stop words.

    >>> words("How do I reset the 温控器的密码?")
    ['reset', '温控器', '密码']
    """
    found: list[str] = []
    for chinese, other in _WORD.findall(fold(text)):
        found += rjieba.cut(chinese) if chinese else [other]
    return list(filterfalse(STOPWORDS.__contains__, found))


def stems(text: str) -> list[str]:
    """Split a text into the stems of its words, so that `pairing` matches `paired`."""
    return list(map(_stem, words(text)))


@lru_cache(maxsize=2**17)
def _stem(word: str) -> str:
    # A stemmer must not be shared between threads, and one with no cache is cheap to make.
    return str(Stemmer("english", 0).stemWord(word))


def _split_text(text: str, size: int) -> list[str]:
    """Cut text into pieces of as many whole sentences as fit. A longer sentence stands alone."""
    pieces = []
    start = end = 0
    for sentence in sentences(text):
        opening = text.index(sentence, end)
        if end > start and opening + len(sentence) - start > size:
            pieces.append(text[start:end].strip())
            start = opening
        end = opening + len(sentence)
    return [*pieces, text[start:end].strip()]


def __dir__() -> list[str]:
    return __all__
