"""The ruler's three metrics, which need no judge."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ragaskit.catalogue import CONTEXTS, DOCUMENT, ERROR, KEYWORDS, METRICS, TITLES
from ragaskit.errors import require_choice
from ragaskit.privacy import redact

KEYWORD_HIT_RATE, TOP1_MATCH, RETRIEVAL_SCORE = "keyword_hit_rate", "top1_match", "retrieval_score"
RULER_METRICS = (KEYWORD_HIT_RATE, TOP1_MATCH, RETRIEVAL_SCORE)
QUERY_FAILED = "query_failed"
TOP_K = 3

BETWEEN_CHUNKS = "\0"  # no keyword holds it, so none can match across two chunks
_QUOTES = "\"'“”‘’「」"
PLACEHOLDERS = frozenset(["", "-", "nan", "none", "null", "n/a", "无"])
_NO_ERROR = PLACEHOLDERS | {"false", "0", "0.0", "no", "ok", "success", "否"}
_WIDE_MARKS = [(mark, unicodedata.normalize("NFKC", mark)) for mark in "，：；（）？！…\u3000"]
_CACHED_CHUNKS = 4096


def score(rows: pd.DataFrame, metric: str) -> NDArray[np.float64]:
    """Each row's score; NaN where the query failed or the case cannot be scored.

    >>> rows = pd.DataFrame({
    ...     "expected_keywords": [["reset", "PIN"]], "retrieved_contexts": [["Hold Reset."]],
    ... })
    >>> score(rows, "keyword_hit_rate")
    array([0.5])
    """
    require_choice("metric", metric, RULER_METRICS)
    if metric == RETRIEVAL_SCORE:
        return combined(score(rows, KEYWORD_HIT_RATE), score(rows, TOP1_MATCH))
    scores = _hit_rates(rows) if metric == KEYWORD_HIT_RATE else _top_matches(rows)
    return np.where(failed(rows), np.nan, scores)


def combined(hit_rates: NDArray[np.float64], matches: NDArray[np.float64]) -> NDArray[np.float64]:
    return 0.5 * hit_rates + 0.5 * matches


def unusable(rows: pd.DataFrame, metric: str) -> dict[str, NDArray[np.bool_]]:
    """For each fault of a test set that would make this metric meaningless, the rows with it."""
    require_choice("metric", metric, RULER_METRICS)
    problems = {}
    if KEYWORDS in METRICS[metric].reads:
        problems["empty_keywords"] = [not keywords for keywords in expected_keywords(rows)]
    if DOCUMENT in METRICS[metric].reads:
        problems["empty_expected_doc"] = [not name for name in expected_documents(rows)]
    return {code: np.array(found, dtype=bool) for code, found in problems.items()}


def failed(rows: pd.DataFrame) -> NDArray[np.bool_]:
    return np.array([text.strip().lower() not in _NO_ERROR for text in texts(rows, ERROR)], bool)


def failure_causes(rows: pd.DataFrame) -> pd.Series:
    errors = zip(texts(rows, ERROR), failed(rows), strict=True)
    causes = [f"{QUERY_FAILED}: {redact(text)}" if fails else None for text, fails in errors]
    return pd.Series(causes, dtype="str")


def folded(text: str) -> str:
    """Text without its case and width: `Ｅ０７` and `e07` are equal."""
    if text.isascii():
        return text.lower()
    # Normalising is many times quicker when it finds nothing to do, and these are most of its work.
    for wide, narrow in _WIDE_MARKS:
        text = text.replace(wide, narrow)
    return unicodedata.normalize("NFKC", text).casefold()


def texts(rows: pd.DataFrame, column: str) -> list[str]:
    return rows[column].fillna("").tolist() if column in rows else [""] * len(rows)


def lists(rows: pd.DataFrame, column: str) -> list[list[str]]:
    cells = pa.array(rows[column]).to_pylist() if column in rows else [None] * len(rows)
    return [cell or [] for cell in cells]


def expected_keywords(rows: pd.DataFrame) -> list[list[str]]:
    """Each case's keywords; none where they are blank, garbled or a mere placeholder."""
    cases = (list(filter(None, map(_unquoted, cell))) for cell in lists(rows, KEYWORDS))
    return [keywords if _is_readable("".join(keywords)) else [] for keywords in cases]


def expected_documents(rows: pd.DataFrame) -> list[str]:
    names = map(_unquoted, texts(rows, DOCUMENT))
    return [
        name if _is_readable(name) and name.lower() not in PLACEHOLDERS else "" for name in names
    ]


def missed_keywords(wanted: list[list[str]], found: Iterable[Iterable[str]]) -> list[list[str]]:
    """For each case, the wanted keywords that none of its texts holds."""
    fold = lru_cache(_CACHED_CHUNKS)(folded)  # popular chunks come back for many queries
    searched = (BETWEEN_CHUNKS.join(map(fold, chunks)) for chunks in found)
    return [
        [keyword for keyword in keywords if folded(keyword) not in text]
        for keywords, text in zip(wanted, searched, strict=True)
    ]


def shares_hit(wanted: list[list[str]], missed: list[list[str]]) -> NDArray[np.float64]:
    counts = np.array([len(keywords) or np.nan for keywords in wanted], dtype=float)
    return np.asarray((counts - list(map(len, missed))) / counts)


def _hit_rates(rows: pd.DataFrame) -> NDArray[np.float64]:
    wanted = expected_keywords(rows)
    return shares_hit(wanted, missed_keywords(wanted, lists(rows, CONTEXTS)))


def _top_matches(rows: pd.DataFrame) -> NDArray[np.float64]:
    cases = zip(expected_documents(rows), lists(rows, TITLES), strict=True)
    matches = [
        bool(titles) and folded(name) in folded(titles[0]) if name else np.nan
        for name, titles in cases
    ]
    return np.array(matches, dtype=float)


def _unquoted(text: str) -> str:
    return text.replace(BETWEEN_CHUNKS, "").strip().strip(_QUOTES).strip()


def _is_readable(text: str) -> bool:
    """False for `-`, for the `???` or `\ufffd` of a wrong encoding, and for `N/A`."""
    return any(map(str.isalnum, text)) and "\ufffd" not in text and text.lower() != "n/a"
