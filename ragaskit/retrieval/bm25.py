"""A BM25 retriever over a corpus: a baseline to measure others against, which needs no key."""

from collections.abc import Iterator

import numpy as np

from ragaskit.errors import InputError, require_count
from ragaskit.retrieval import words
from ragaskit.retrieval.chunks import CONTENT, SECTION, TITLE, Chunk, read_corpus
from ragaskit.retrieval.ruler_metrics import TOP_K


class Retriever:
    """Ranks the chunks of `corpus` by the words that they share with a query.

    `chunk_size` cuts longer chunks again, at sentence ends, to that many characters.
    `headings` searches each chunk's title and section too. `stem` lets `pairing` find `paired`.

    >>> search = Retriever([{"title": "Care", "content": "Wipe the lens."}, "Hold Reset."])
    >>> search("How do I clean the lens?")
    [{'content': 'Wipe the lens.', 'title': 'Care'}]
    """

    def __init__(
        self,
        corpus: object,
        *,
        top_k: int = TOP_K,
        chunk_size: int | None = None,
        headings: bool = True,
        stem: bool = True,
    ) -> None:
        from bm25s import BM25  # after `words`, which imports it quietly

        require_count("top_k", top_k)
        if chunk_size is not None:
            require_count("chunk_size", chunk_size)
        self.settings = {
            "top_k": top_k,
            "chunk_size": chunk_size,
            "headings": headings,
            "stem": stem,
        }
        self._top_k, self._split = top_k, words.terms if stem else words.words
        table = read_corpus(corpus)
        self._chunks = [
            (piece, title, section)
            for content, title, section in table[[CONTENT, TITLE, SECTION]].to_numpy()
            for piece in (_pieces(content, chunk_size) if chunk_size else [content])
        ]
        self._vocabulary: dict[str, int] = {}
        numbered = [
            [self._vocabulary.setdefault(word, len(self._vocabulary)) for word in self._split(text)]
            for text in (" ".join(chunk) if headings else chunk[0] for chunk in self._chunks)
        ]
        if not self._vocabulary:
            raise InputError("the corpus has no words to search")
        self._index = BM25()
        self._index.index((numbered, dict(self._vocabulary)), show_progress=False)

    def __call__(self, query: str) -> list[Chunk]:
        known = [self._vocabulary[word] for word in self._split(query) if word in self._vocabulary]
        if not known:
            return []
        scores = self._index.get_scores(known)
        lowest = (
            np.partition(scores, -self._top_k)[-self._top_k] if len(scores) > self._top_k else 0
        )
        found = np.flatnonzero((scores >= lowest) & (scores > 0))
        # Ties go to the earlier chunk, so that a rerun gives the same fingerprint.
        best = found[np.argsort(-scores[found], kind="stable")[: self._top_k]]
        return [{CONTENT: self._chunks[at][0], TITLE: self._chunks[at][1]} for at in best]


def _pieces(text: str, size: int) -> Iterator[str]:
    """Whole sentences, as many as fit. A sentence longer than `size` stands alone."""
    piece = ""
    for sentence in words.sentences(text):
        if piece.strip() and len((piece + sentence).strip()) > size:
            yield piece.strip()
            piece = ""
        piece += sentence
    if piece.strip():
        yield piece.strip()
