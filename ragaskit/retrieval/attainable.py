"""What a test set expects that its corpus does not hold, and so no retriever can find."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from ahocorasick_rs import AhoCorasick, Implementation

from ragaskit.catalogue import DOCUMENT, ID, KEYWORDS
from ragaskit.retrieval import ruler_metrics as metrics
from ragaskit.retrieval.chunks import CONTENT, TITLE
from ragaskit.retrieval.ruler_metrics import (
    BETWEEN_CHUNKS,
    KEYWORD_HIT_RATE,
    RETRIEVAL_SCORE,
    TOP1_MATCH,
    folded,
)

_BATCH = 1000  # chunks searched at a time


@dataclass(frozen=True)
class Attainable:
    """For each absent keyword or document, the cases that expect it; and each metric's best."""

    absent_keywords: dict[str, list[str]]
    absent_documents: dict[str, list[str]]
    best: dict[str, float]
    untitled: bool  # the corpus has no titles, so the expected documents went unchecked


def attainable(rows: pd.DataFrame, corpus: pd.DataFrame) -> Attainable:
    titles = [title for title in corpus[TITLE].unique() if title]
    documents = [[name] if name else [] for name in metrics.expected_documents(rows)]
    searches = {
        KEYWORD_HIT_RATE: (KEYWORDS, metrics.expected_keywords(rows), corpus[CONTENT].tolist()),
        TOP1_MATCH: (DOCUMENT, documents, titles),
    }
    best: dict[str, float] = {}
    expecting: dict[str, dict[str, list[str]]] = {metric: {} for metric in searches}
    for metric, (column, wanted, texts) in searches.items():
        if column in rows and texts:
            nowhere = absent((word for case in wanted for word in case), texts)
            missed = [[word for word in case if word in nowhere] for case in wanted]
            best[metric] = float(np.nanmean(metrics.shares_hit(wanted, missed)))
            for case, words in zip(rows[ID], missed, strict=True):
                for word in words:
                    expecting[metric].setdefault(word, []).append(case)
    if len(best) == len(searches):
        best[RETRIEVAL_SCORE] = float(metrics.combined(*np.array(list(best.values()))))
    untitled = DOCUMENT in rows and not titles
    return Attainable(expecting[KEYWORD_HIT_RATE], expecting[TOP1_MATCH], best, untitled)


def absent(wanted: Iterable[str], texts: Sequence[str]) -> set[str]:
    """Those of the wanted strings that occur in none of the texts, in one pass over them."""
    spellings = {word: folded(word) for word in set(wanted)}
    unseen = set(spellings.values())
    for number, batch in enumerate(_batches(texts)):
        if not unseen:
            break
        if number.bit_count() <= 1:  # ever more rarely: the common words are soon out of the way
            finder = AhoCorasick(unseen, implementation=Implementation.ContiguousNFA)
        unseen -= set(finder.find_matches_as_strings(batch, overlapping=True))
    return {word for word, plain in spellings.items() if plain in unseen}


def _batches(texts: Sequence[str]) -> Iterator[str]:
    for start in range(0, len(texts), _BATCH):
        yield BETWEEN_CHUNKS.join(map(folded, texts[start : start + _BATCH]))
