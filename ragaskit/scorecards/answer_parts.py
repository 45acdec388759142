"""What can be measured of an answer without a judge. Each part runs from 0 to 1."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from ragaskit import references
from ragaskit.catalogue import ANSWER, CONTEXTS, LATENCY, QUESTION, REFERENCE
from ragaskit.retrieval import bm25, words
from ragaskit.retrieval import ruler_metrics as metrics
from ragaskit.retrieval.chunks import CONTENT
from ragaskit.scorecards.rules import Rules

PARTS = {
    "relevance": ["overlap", "topic"],
    "completeness": ["coverage", "length"],
    "accuracy": ["keywords", "agreement"],
    "speed": ["latency"],
}

# List numbers and citation marks are not figures that the answer claims.
_NUMBERING = re.compile(
    r"(?:^|(?<=[:：。；])|(?<=[.!?] )) {0,8}\(?\d{1,2}[.)）、](?!\d|$)|\[\d+\]", re.M
)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_FIGURE = re.compile(r"\d+(?:\.\d+)?")


def measure(rows: pd.DataFrame, search: bm25.Retriever | None, rules: Rules) -> pd.DataFrame:
    """A column per part; NaN where the query failed or the part has nothing to go by."""
    questions, answers = (metrics.texts(rows, column) for column in (QUESTION, ANSWER))
    keywords = metrics.expected_keywords(rows)
    truths = pd.Series(metrics.texts(rows, REFERENCE), dtype="str")
    truths = truths.mask(references.is_empty(truths), "")
    contexts = metrics.lists(rows, CONTEXTS)
    measured = []
    for at, (question, answer, truth) in enumerate(zip(questions, answers, truths, strict=True)):
        sought = " ".join([question, *keywords[at]])
        found = [c[CONTENT] for c in search(f"{sought} {truth}")] if search else contexts[at]
        evidence = list(filter(None, [truth, *found]))
        measured.append(
            _of_text(question, answer, truth or sought, [sought, *evidence], rules)
            | {"agreement": _agreement(question, answer, evidence) if evidence or search else None}
        )
    parts = pd.DataFrame(measured, dtype=float)
    missed = metrics.missed_keywords(keywords, ([answer] for answer in answers))
    parts["keywords"] = metrics.shares_hit(keywords, missed)
    seconds = rows[LATENCY] if LATENCY in rows else [math.nan] * len(rows)
    parts["latency"] = [speed(each, rules) / 100 for each in seconds]
    parts.loc[metrics.failed(rows)] = np.nan
    return parts


def speed(seconds: float, rules: Rules) -> float:
    """The guide's three bands, joined by straight lines and a tail that never reaches 0."""
    fast, slow = rules["fast_seconds"], rules["slow_seconds"]
    if seconds < fast:
        return float(100 - 10 * seconds / fast)
    if seconds <= slow:
        return float(89 - 29 * (seconds - fast) / (slow - fast))
    return float(59 * slow / seconds)


def _of_text(
    question: str, answer: str, to_cover: str, on_topic: list[str], rules: Rules
) -> dict[str, float]:
    said = [terms for terms in map(_terms, _distinct(_NUMBERING.sub(" ", answer))) if terms]
    topic, everything = _all_terms(on_topic), _terms(answer)
    return {
        "overlap": _share(_terms(question), everything),
        "topic": sum(not topic.isdisjoint(terms) for terms in said) / len(said) if said else 0,
        "coverage": _share(_terms(to_cover), everything),
        "length": min(1, len("".join(_distinct(answer)).strip()) / rules["full_length"]),
    }


def _distinct(answer: str) -> list[str]:
    """An answer's sentences, each once: saying one twice adds nothing."""
    return list({each.strip(): each for each in words.sentences(answer)}.values())


def _agreement(question: str, answer: str, evidence: list[str]) -> float:
    """The share of what the answer adds that the evidence has, times the same for its figures."""
    claimed = _NUMBERING.sub(" ", answer)
    added = _terms(claimed) - _terms(question)
    if not added:
        return 0
    figures = _figures(claimed) - _figures(question)
    known = _share(figures, _figures(" ".join(evidence))) if figures else 1
    return _share(added, _all_terms(evidence)) * known


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    return frozenset(words.terms(text))


def _all_terms(texts: Iterable[str]) -> frozenset[str]:
    return frozenset().union(*map(_terms, texts))


def _figures(text: str) -> frozenset[str]:
    return frozenset(_FIGURE.findall(_THOUSANDS.sub("", metrics.folded(text))))


def _share(wanted: frozenset[str], found: frozenset[str]) -> float:
    return len(wanted & found) / len(wanted) if wanted else math.nan
