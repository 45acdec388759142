"""The ruler's metrics, which need no judge, and the faults that would make them meaningless."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
from ahocorasick_rs import AhoCorasick, Implementation

from ragaskit.catalogue import CONTEXTS, DOCUMENT, ERROR, ID, KEYWORDS, METRICS, TITLES
from ragaskit.errors import PreflightError
from ragaskit.privacy import redact
from ragaskit.readers.printed_lists import parse_printed, split_keywords
from ragaskit.stats import Flags, Floats
from ragaskit.study import Run, Study, scales
from ragaskit.study.run import EXCLUDED
from ragaskit.text import means_missing
from ragaskit.wording import Phrase, phrase

KEYWORD_HIT_RATE, TOP1_MATCH, RETRIEVAL_SCORE = "keyword_hit_rate", "top1_match", "retrieval_score"
RULER_METRICS = (KEYWORD_HIT_RATE, TOP1_MATCH, RETRIEVAL_SCORE)
EXPECTED_IDS, RETRIEVED_IDS = "reference_context_ids", "retrieved_context_ids"  # as in RAGAS
RANK_METRIC = re.compile(r"mrr|(?:hit|ndcg)@([1-9]\d*)")
QUERY_FAILED = "query_failed"
TOP_K = 3

_BETWEEN_CHUNKS = "\0"  # no keyword holds it, so none can match across two chunks
_QUOTES = "\"'“”‘’「」"
_NO_ERROR = frozenset(["false", "0", "0.0", "no", "ok", "success", "否"])
_WIDE_MARKS = [(mark, unicodedata.normalize("NFKC", mark)) for mark in "，：；（）？！…\u3000"]
_CACHED_CHUNKS = 4096
_BATCH = 1000


def score(rows: pd.DataFrame, metric: str) -> Floats:
    """Each row's score; NaN where the query failed or the case cannot be scored.

    >>> rows = pd.DataFrame({
    ...     "expected_keywords": [["reset", "PIN"]], "retrieved_contexts": [["Hold Reset."]],
    ... })
    >>> score(rows, "keyword_hit_rate")
    array([0.5])
    """
    ranking = RANK_METRIC.fullmatch(metric)
    if ranking:
        return rank_scores(rows, int(ranking[1] or TOP_K))[metric].to_numpy()
    if metric == RETRIEVAL_SCORE:
        return (score(rows, KEYWORD_HIT_RATE) + score(rows, TOP1_MATCH)) / 2
    if metric == KEYWORD_HIT_RATE:
        wanted, found = expected_keywords(rows), lists(rows, CONTEXTS)
    else:
        wanted, found = expected_documents(rows), [titles[:1] for titles in lists(rows, TITLES)]
    shares = shares_hit(wanted, missed_keywords(wanted, found))
    # Of several documents, any one may come first.
    return np.where(failed(rows), np.nan, np.ceil(shares) if metric == TOP1_MATCH else shares)


def rank_metrics(k: int) -> tuple[str, str, str]:
    return f"hit@{k}", "mrr", f"ndcg@{k}"


def ranked_by(rows: pd.DataFrame) -> str | None:
    """The column that says which results are the right ones: chunk ids, or else documents."""
    if _has_text(rows, EXPECTED_IDS) and _are_labelled(rows, RETRIEVED_IDS):
        return EXPECTED_IDS
    return DOCUMENT if DOCUMENT in rows and _are_labelled(rows, TITLES) else None


def is_by_id(rows: pd.DataFrame, metric: str) -> bool:
    """Whether this is a rank metric that goes by these rows' chunk ids, and needs no titles."""
    return bool(RANK_METRIC.fullmatch(metric)) and ranked_by(rows) == EXPECTED_IDS


def rank_scores(rows: pd.DataFrame, k: int) -> pd.DataFrame:
    """Each row's hit@k, reciprocal rank and nDCG@k. What is expected gains once, where first found.

    >>> rows = Run.from_table("a", {"expected_doc": ["Care"], "retrieved_titles": [["x", "Care"]]})
    >>> rank_scores(rows.rows, k=3).round(3)
       hit@3  mrr  ndcg@3
    0    1.0  0.5   0.631
    """
    by_id = ranked_by(rows) == EXPECTED_IDS
    wanted = expected_ids(rows) if by_id else expected_documents(rows)
    found = lists(rows, RETRIEVED_IDS if by_id else TITLES)
    scores = np.full((len(rows), 3), np.nan)
    for at in np.flatnonzero(~failed(rows)).tolist():
        if wanted[at]:
            ranks = _ranks(wanted[at], found[at], by_id)
            gain = sum(1 / math.log2(rank + 1) for rank in ranks if rank <= k)
            ideal = sum(1 / math.log2(rank + 2) for rank in range(min(k, len(wanted[at]))))
            scores[at] = gain > 0, 1 / min(ranks, default=math.inf), gain / ideal
    return pd.DataFrame(scores, rows.index, rank_metrics(k))


def scored(study: Study, k: int = TOP_K) -> Study:
    """The study with each of the ruler's metrics that its columns allow."""
    return replace(study, runs=tuple(_scored(run, k) for run in study.runs))


def unusable(rows: pd.DataFrame, metric: str) -> dict[str, Flags]:
    """For each fault of a test set that would make this metric meaningless, the rows with it."""
    problems = {}
    if metric in (KEYWORD_HIT_RATE, RETRIEVAL_SCORE):
        problems["empty_keywords"] = [not keywords for keywords in expected_keywords(rows)]
    if metric != KEYWORD_HIT_RATE:
        wanted = expected_ids(rows) if is_by_id(rows, metric) else expected_documents(rows)
        problems["empty_expected_doc"] = [not names for names in wanted]
    return {code: np.array(found, dtype=bool) for code, found in problems.items()}


def require_scorable(study: Study) -> None:
    """Refuse the cases whose score would say nothing about retrieval."""
    lines = []
    for column, read, fault in (
        (KEYWORDS, expected_keywords, "is empty or unreadable, and so would score 0"),
        (DOCUMENT, expected_documents, "is empty, and so would match every title"),
    ):
        tables = [run.rows for run in study.runs if column in run.rows]
        empty = [rows[ID][[not wanted for wanted in read(rows)]] for rows in tables]
        ids = list(dict.fromkeys(chain(*empty)))
        if ids:
            noun = "question" if len(ids) == 1 else "questions"
            lines.append(f"- {column} {fault}: {noun} {', '.join(ids)}")
    if lines:
        fix = "Fill these cells in or remove the cases."
        raise PreflightError("\n".join(["some cases cannot be scored:", *lines, fix]))


def failed(rows: pd.DataFrame) -> Flags:
    """Which rows record an error in place of results."""
    errors = texts(rows, ERROR)
    real = {e for e in set(errors) if not means_missing(e) and e.strip().lower() not in _NO_ERROR}
    return np.array([error in real for error in errors], dtype=bool)


def failure_causes(rows: pd.DataFrame) -> pd.Series:
    """Why each failed row has no score; None for the other rows."""
    errors = zip(texts(rows, ERROR), failed(rows), strict=True)
    causes = [f"{QUERY_FAILED}: {redact(text)}" if fails else None for text, fails in errors]
    return pd.Series(causes, dtype="str")


def failures(run: Run) -> list[Phrase]:
    """A sentence on the run's failed queries, if it has any."""
    rows = run.rows[failed(run.rows)]
    if rows.empty:
        return []
    cause = redact(rows[ERROR].mode().iloc[0])
    facts = {"config": run.config, "n": len(rows), "asked": len(run), "ids": rows[ID].tolist()}
    return [phrase("retrieval.failed", cause=cause, **facts)]


def faults(run: Run) -> list[Phrase]:
    """Sentences on whatever suggests that the system was not really measured."""
    found = failures(run)
    if CONTEXTS not in run.rows or failed(run.rows).all():
        return found
    if not _has_text(run.rows, CONTEXTS):
        found.append(phrase("retrieval.all_empty", config=run.config))
    elif DOCUMENT in run.rows and not _has_text(run.rows, TITLES):
        found.append(phrase("retrieval.no_titles", config=run.config))
    if _has_text(run.rows, EXPECTED_IDS) and ranked_by(run.rows) != EXPECTED_IDS:
        found.append(phrase("retrieval.no_ids", config=run.config))
    return found


def texts(rows: pd.DataFrame, column: str) -> list[str]:
    """A column's cells, blank where a cell or the whole column is missing."""
    if column not in rows:
        return [""] * len(rows)
    return rows[column].fillna("").tolist()


def lists(rows: pd.DataFrame, column: str) -> list[list[str]]:
    """A column's lists, empty where a cell or the whole column is missing."""
    if column not in rows:
        return [[] for _ in range(len(rows))]
    return [cell or [] for cell in pa.array(rows[column]).to_pylist()]


def expected_keywords(rows: pd.DataFrame) -> list[list[str]]:
    """Each case's keywords; none where they are blank, garbled or a mere placeholder."""
    cases = []
    for cell in lists(rows, KEYWORDS):
        keywords = [word for word in map(_unquoted, cell) if word]
        cases.append(keywords if _is_readable(" ".join(keywords)) else [])
    return cases


def expected_documents(rows: pd.DataFrame) -> list[list[str]]:
    """Each case's documents: one, a list, or one on each line. None where they are garbled."""
    cells = texts(rows, DOCUMENT)
    documents = {cell: _documents_in(cell) for cell in set(cells)}
    return [documents[cell] for cell in cells]


def expected_ids(rows: pd.DataFrame) -> list[list[str]]:
    """Each case's chunk ids: a list, or text with commas or semicolons between them."""
    cases = []
    for cell in lists(rows, EXPECTED_IDS):
        ids = split_keywords(cell[0]) if len(cell) == 1 else cell
        cases.append(list(dict.fromkeys(plain_id(each) for each in ids if each.strip())))
    return cases


def plain_id(text: str) -> str:
    """An id without the `.0` that a column of numbers gains from one blank cell."""
    return re.sub(r"^(\d+)\.0$", r"\1", text.strip())


def folded(text: str) -> str:
    """Text without its case and width: `Ｅ０７` and `e07` are equal."""
    if text.isascii():
        return text.lower()
    # Normalising is many times quicker when it finds nothing to do, and these are most of its work.
    for wide, narrow in _WIDE_MARKS:
        text = text.replace(wide, narrow)
    return unicodedata.normalize("NFKC", text).casefold()


def missed_keywords(wanted: list[list[str]], found: Iterable[Iterable[str]]) -> list[list[str]]:
    """For each case, the wanted keywords that none of its texts holds."""
    fold = lru_cache(_CACHED_CHUNKS)(folded)  # popular chunks come back for many queries
    missed = []
    for keywords, chunks in zip(wanted, found, strict=True):
        text = _BETWEEN_CHUNKS.join(map(fold, chunks))
        missed.append([keyword for keyword in keywords if folded(keyword) not in text])
    return missed


def shares_hit(wanted: list[list[str]], missed: list[list[str]]) -> Floats:
    """For each case, the share of what is wanted that was not missed; NaN if nothing is wanted."""
    counts = np.array([len(keywords) or np.nan for keywords in wanted], dtype=float)
    return np.asarray((counts - [len(keywords) for keywords in missed]) / counts)


def absent(wanted: Iterable[str], corpus: Sequence[str]) -> set[str]:
    """Those of the wanted strings that occur in none of the texts, in one pass over them."""
    spellings = {word: folded(word) for word in set(wanted)}
    unseen = set(spellings.values())
    sought = 0
    for start in range(0, len(corpus), _BATCH):
        if not unseen:
            break
        # Common words are soon found, and the search is quicker without them.
        if start == 0 or len(unseen) < 0.9 * sought:
            finder = AhoCorasick(unseen, implementation=Implementation.ContiguousNFA)
            sought = len(unseen)
        text = _BETWEEN_CHUNKS.join(map(folded, corpus[start : start + _BATCH]))
        unseen -= set(finder.find_matches_as_strings(text, overlapping=True))
    return {word for word, plain in spellings.items() if plain in unseen}


def _scored(run: Run, k: int) -> Run:
    rows, scores = run.rows, {}
    if KEYWORDS in rows and CONTEXTS in rows:
        scores[KEYWORD_HIT_RATE] = score(rows, KEYWORD_HIT_RATE)
    if DOCUMENT in rows and _are_labelled(rows, TITLES):
        scores[TOP1_MATCH] = score(rows, TOP1_MATCH)
    if KEYWORD_HIT_RATE in scores and TOP1_MATCH in scores:
        scores[RETRIEVAL_SCORE] = (scores[KEYWORD_HIT_RATE] + scores[TOP1_MATCH]) / 2
    declared = {name: METRICS[name] for name in scores}
    if ranked_by(rows):
        reads = (DOCUMENT, TITLES) if ranked_by(rows) == DOCUMENT else ()
        ranking = rank_scores(rows, k)
        for name in ranking.columns:
            scores[name] = ranking[name].to_numpy()
            declared[name] = scales.declared(name, 0, 1, judged=False, reads=reads)
    causes = run.causes.reindex(rows.index)
    # Where the query did not fail, a score is missing because the case expects nothing.
    why = failure_causes(rows).fillna(EXCLUDED)
    for name, values in scores.items():
        causes[name] = why.where(np.isnan(values))
    known = {**run.scales, **declared}
    return replace(run, scores=run.scores.assign(**scores), causes=causes, scales=known)


def _documents_in(cell: str) -> list[str]:
    names = parse_printed(cell) or cell.splitlines()
    unquoted = dict.fromkeys(_unquoted(str(name)) for name in names)
    return list(filter(_is_readable, unquoted))


def _ranks(wanted: list[str], found: list[str], by_id: bool) -> list[int]:
    """The ranks, from 1, of the results that bring something wanted for the first time."""
    left, ranks = [each if by_id else folded(each) for each in wanted], []
    for rank, label in enumerate(map(plain_id if by_id else folded, found), 1):
        matches = [each for each in left if each == label or (not by_id and each in label)]
        if matches:
            left.remove(max(matches, key=len))
            ranks.append(rank)
    return ranks


def _are_labelled(rows: pd.DataFrame, column: str) -> bool:
    """Whether the results have these titles or ids, or need none because nothing was found."""
    return _has_text(rows, column) or (CONTEXTS in rows and not _has_text(rows, CONTEXTS))


def _has_text(rows: pd.DataFrame, column: str) -> bool:
    return column in rows and bool(rows[column].list.flatten().str.strip().str.len().sum())


def _unquoted(text: str) -> str:
    return text.replace(_BETWEEN_CHUNKS, "").strip().strip(_QUOTES).strip()


def _is_readable(text: str) -> bool:
    """False for a stand-in such as `N/A`, and for the `???` or `\ufffd` of a wrong encoding."""
    return any(map(str.isalnum, text)) and "\ufffd" not in text and not means_missing(text)
