"""A BM25 retriever over a corpus: a baseline to measure others against, which needs no key."""

import numpy as np

from ragaskit.errors import InputError, require_count
from ragaskit.readers.load import Source
from ragaskit.retrieval import words
from ragaskit.retrieval.chunks import CHUNK_ID, CONTENT, SECTION, TITLE, Chunk, read_corpus
from ragaskit.retrieval.ruler_metrics import TOP_K
from ragaskit.text import sentences

__all__ = ["Retriever"]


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
        self._chunks: list[Chunk] = []
        searched = []
        table = read_corpus(corpus)[[CONTENT, TITLE, SECTION, CHUNK_ID]]
        for content, title, section, chunk_id in table.to_numpy():
            labels = {TITLE: title, CHUNK_ID: chunk_id} if chunk_id else {TITLE: title}
            for piece in _pieces(content, chunk_size) if chunk_size else [content]:
                self._chunks.append({CONTENT: piece, **labels})
                searched.append(self._split(f"{piece} {title} {section}" if headings else piece))
        if not any(searched):
            raise InputError("the corpus has no words to search")
        self._index = BM25()
        self._index.index(searched, show_progress=False)

    def __call__(self, query: str) -> list[Chunk]:
        known = [word for word in self._split(query) if word in self._index.vocab_dict]
        if not known:
            return []
        scores = self._index.get_scores(known)
        found = np.flatnonzero(scores > 0)
        if len(found) > self._top_k:
            lowest = np.partition(scores[found], -self._top_k)[-self._top_k]
            found = found[scores[found] >= lowest]
        # Ties go to the earlier chunk, so that a rerun gives the same fingerprint.
        best = found[np.argsort(-scores[found], kind="stable")[: self._top_k]]
        return [dict(self._chunks[at]) for at in best]


def _pieces(text: str, size: int) -> list[str]:
    """Cut text into whole sentences, as many as fit. A longer sentence stands alone."""
    pieces = []
    start = end = 0
    for sentence in sentences(text):
        opening = text.index(sentence, end)
        if end > start and opening + len(sentence) - start > size:
            pieces.append(text[start:end].strip())
            start = opening
        end = opening + len(sentence)
    return [*pieces, text[start:end].strip()]
