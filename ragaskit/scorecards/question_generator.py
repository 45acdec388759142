"""Questions made up from a knowledge base's keywords, for when there is no test set."""

import math
import random
from collections import Counter

import pandas as pd

from ragaskit.catalogue import DOCUMENT, ID, KEYWORDS, QUESTION
from ragaskit.errors import InputError, require_count
from ragaskit.readers.load import Source
from ragaskit.retrieval import words
from ragaskit.retrieval.chunks import CONTENT, TITLE, read_corpus
from ragaskit.wording import Wording

QUESTIONS = 20

_ASKED, _EXPECTED = 2, 3  # a chunk's top keywords that go into the question, and into the answer
_SAMPLE = 2000  # chunks, which are enough to tell rare words from common ones


def generate_questions(chunks: Source, n: int = QUESTIONS, seed: int = 0) -> pd.DataFrame:
    """A test set of up to `n` questions, one per sampled chunk and in that chunk's language.

    Each asks about the chunk's two most telling words, and expects the next three in the answer.

    Parameters
    ----------
    chunks : path, DataFrame or list
        The knowledge base, as `knowledge_base` takes it.
    n : int, default 20
    seed : int, default 0
        Picks the chunks.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import ragaskit as rk
    >>> chunk = "Clean the filter monthly. A blocked filter overheats the pump, and the pump stops."
    >>> cases = rk.scorecards.generate_questions([chunk])
    >>> cases.loc[0, ["user_input", "expected_keywords"]].tolist()
    ['What should I know about filter and pump?', ['clean', 'monthly', 'blocked']]
    """
    require_count("n", n)
    corpus = read_corpus(chunks).drop_duplicates(CONTENT)
    size = min(len(corpus), max(_SAMPLE, 2 * n))
    sample = corpus.iloc[random.Random(seed).sample(range(len(corpus)), size)]
    counts = [Counter(filter(_is_keyword, words.words(text))) for text in sample[CONTENT]]
    spread = Counter(word for count in counts for word in count)
    cases: dict[str, tuple[list[str], str]] = {}
    for count, text, title in zip(counts, sample[CONTENT], sample[TITLE], strict=True):
        if len(cases) == n:
            break
        # Nouns come first, since an answer in other words still tends to keep them.
        nouns = words.likely_nouns(text)
        telling = {w: (w in nouns, k * math.log(1 + size / spread[w])) for w, k in count.items()}
        # One form of each word: `filters` adds nothing to `filter`.
        stems: dict[str, str] = {}
        for word in sorted(telling, key=telling.__getitem__, reverse=True):
            stems.setdefault("".join(words.terms(word)), word)
        keywords = list(stems.values())
        if len(keywords) > _ASKED:
            first, second, *expected = keywords[: _ASKED + _EXPECTED]
            say = Wording("zh" if words.HAN.search("".join(keywords[:5])) else "en")
            cases.setdefault(say("scorecards.question", a=first, b=second), (expected, title))
    if not cases:
        raise InputError("no chunk has the three content words that a question needs")
    rows = [(str(at), asked, *case) for at, (asked, case) in enumerate(cases.items(), 1)]
    table = pd.DataFrame(rows, columns=[ID, QUESTION, KEYWORDS, DOCUMENT])
    return table if table[DOCUMENT].all() else table.drop(columns=DOCUMENT)


def _is_keyword(word: str) -> bool:
    return not word[0].isdigit() and len(word) >= (2 if words.HAN.match(word) else 3)
