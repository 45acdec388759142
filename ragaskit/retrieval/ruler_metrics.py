"""The ruler's metrics, which need no judge, and the checks that they can be computed."""

import math
import operator
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace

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

_SEPARATOR = "\0"  # no keyword holds it, so none can match across two chunks
_NO_ERROR = frozenset(["false", "0", "0.0", "no", "ok", "success", "否"])
_WIDE_MARKS = [(mark, unicodedata.normalize("NFKC", mark)) for mark in "，：；（）？！…\u3000"]
_BATCH = 1000


# Scores


def score(rows: pd.DataFrame, metric: str) -> Floats:
    """Score each row on one metric; NaN where the query failed or the case expects nothing.

    >>> rows = Run.from_table("a", {"expected_doc": ["Care"], "retrieved_titles": [["x", "Care"]]})
    >>> score(rows.rows, "top1_match"), score(rows.rows, "mrr")
    (array([0.]), array([0.5]))
    """
    ranking = RANK_METRIC.fullmatch(metric)
    if ranking:
        return _rank_scores(rows, int(ranking[1] or TOP_K))[metric]
    if metric == RETRIEVAL_SCORE:
        return (score(rows, KEYWORD_HIT_RATE) + score(rows, TOP1_MATCH)) / 2
    if metric == KEYWORD_HIT_RATE:
        scores = hit_rates(expected_keywords(rows), lists(rows, CONTEXTS))
    else:
        first_titles = [titles[:1] for titles in lists(rows, TITLES)]
        # Rounded up, since any one of several expected documents may come first.
        scores = np.ceil(hit_rates(expected_documents(rows), first_titles))
    return np.where(failed(rows), np.nan, scores)


def add_scores(study: Study, k: int = TOP_K) -> Study:
    """Return the study with each of the ruler's metrics that its columns allow."""
    return replace(study, runs=tuple(_score_run(run, k) for run in study.runs))


def _score_run(run: Run, k: int) -> Run:
    rows, scores = run.rows, {}
    if KEYWORDS in rows and CONTEXTS in rows:
        scores[KEYWORD_HIT_RATE] = score(rows, KEYWORD_HIT_RATE)
    if DOCUMENT in rows and _are_labelled(rows, TITLES):
        scores[TOP1_MATCH] = score(rows, TOP1_MATCH)
    if KEYWORD_HIT_RATE in scores and TOP1_MATCH in scores:
        scores[RETRIEVAL_SCORE] = (scores[KEYWORD_HIT_RATE] + scores[TOP1_MATCH]) / 2
    declared = {**run.scales, **{name: METRICS[name] for name in scores}}
    if ranked_by(rows):
        reads = (DOCUMENT, TITLES) if ranked_by(rows) == DOCUMENT else ()
        for name, values in _rank_scores(rows, k).items():
            scores[name] = values
            declared[name] = scales.declared(name, 0, 1, judged=False, reads=reads)
    # Where the query did not fail, a score is missing because the case expects nothing.
    return with_scores(replace(run, scales=declared), scores, EXCLUDED)


def with_scores(run: Run, scores: dict[str, Floats], other_cause: str) -> Run:
    """Add scores to a run. A missing one has its row's error as the cause, or `other_cause`."""
    why = failure_causes(run.rows).fillna(other_cause)
    causes = run.causes.reindex(run.rows.index)
    for name, values in scores.items():
        causes[name] = why.where(np.isnan(values))
    return replace(run, scores=run.scores.assign(**scores), causes=causes)


def rank_metrics(k: int) -> list[str]:
    return [f"hit@{k}", "mrr", f"ndcg@{k}"]


def ranked_by(rows: pd.DataFrame) -> str | None:
    """Name the column that says which results are right: chunk ids, or else documents."""
    if _has_text(rows, EXPECTED_IDS) and _are_labelled(rows, RETRIEVED_IDS):
        return EXPECTED_IDS
    return DOCUMENT if DOCUMENT in rows and _are_labelled(rows, TITLES) else None


def is_by_id(rows: pd.DataFrame, metric: str) -> bool:
    """Whether this is a rank metric that goes by these rows' chunk ids, and needs no titles."""
    return bool(RANK_METRIC.fullmatch(metric)) and ranked_by(rows) == EXPECTED_IDS


def _rank_scores(rows: pd.DataFrame, k: int) -> dict[str, Floats]:
    """Compute each row's hit@k, reciprocal rank and nDCG@k."""
    by_id = ranked_by(rows) == EXPECTED_IDS
    expected = expected_ids(rows) if by_id else expected_documents(rows)
    results = lists(rows, RETRIEVED_IDS if by_id else TITLES)
    first_rank, gain, ideal_gain = np.full((3, len(rows)), np.nan)
    for at in np.flatnonzero(~failed(rows)).tolist():
        if expected[at]:
            ranks = _ranks(expected[at], results[at], by_id)
            first_rank[at] = ranks[0] if ranks else math.inf
            gain[at] = _discounted_gain(ranks, k)
            ideal_gain[at] = _discounted_gain(range(1, len(expected[at]) + 1), k)
    hit = np.sign(gain)  # 1, 0 or NaN
    return dict(zip(rank_metrics(k), [hit, 1 / first_rank, gain / ideal_gain], strict=True))


def _ranks(expected: list[str], results: list[str], by_id: bool) -> list[int]:
    """List the ranks, from 1, at which something expected comes for the first time."""
    normalise, matches = (clean_id, operator.eq) if by_id else (fold, operator.contains)
    # A title that holds two expected names counts for the longer.
    unseen, ranks = sorted(map(normalise, expected), key=len, reverse=True), []
    for rank, label in enumerate(map(normalise, results), 1):
        for name in unseen:
            if matches(label, name):
                unseen.remove(name)
                ranks.append(rank)
                break
    return ranks


def _discounted_gain(ranks: Iterable[int], k: int) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks if rank <= k)


# Matching text


def fold(text: str) -> str:
    """Remove a text's case and width, so that `Ｅ０７` equals `e07`."""
    if text.isascii():
        return text.lower()
    # Normalising is many times quicker when it finds nothing to do, and these are most of its work.
    for wide, narrow in _WIDE_MARKS:
        text = text.replace(wide, narrow)
    return unicodedata.normalize("NFKC", text).casefold()


def missed_keywords(keywords: list[str], chunks: list[str]) -> list[str]:
    """List the keywords that none of the chunks holds."""
    text = _SEPARATOR.join(map(fold, chunks))
    return [keyword for keyword in keywords if fold(keyword) not in text]


def hit_rates(expected: list[list[str]], results: list[list[str]]) -> Floats:
    """Compute the share of each case's keywords that its results hold; NaN if it has none."""
    rates = np.full(len(expected), np.nan)
    for at, keywords in enumerate(expected):
        if keywords:
            missed = missed_keywords(keywords, results[at])
            rates[at] = (len(keywords) - len(missed)) / len(keywords)
    return rates


def absent_from(corpus: Sequence[str], keywords: Iterable[str]) -> set[str]:
    """Find the keywords that occur in none of a corpus's texts, in one pass over it."""
    folded = {keyword: fold(keyword) for keyword in keywords}
    unseen = set(folded.values())
    sought = math.inf
    for start in range(0, len(corpus), _BATCH):
        if not unseen:
            break
        # Common words are soon found, and the search is quicker without them.
        if len(unseen) < 0.9 * sought:
            finder = AhoCorasick(unseen, implementation=Implementation.ContiguousNFA)
            sought = len(unseen)
        text = _SEPARATOR.join(map(fold, corpus[start : start + _BATCH]))
        unseen -= set(finder.find_matches_as_strings(text, overlapping=True))
    return {keyword for keyword in folded if folded[keyword] in unseen}


# Faults of a test set or of a system


def unusable(rows: pd.DataFrame, metric: str) -> dict[str, Flags]:
    """Find the rows that lack what this metric expects, under the code of each problem."""
    problems = {}
    if metric in (KEYWORD_HIT_RATE, RETRIEVAL_SCORE):
        problems["empty_keywords"] = _are_empty(expected_keywords(rows))
    if metric != KEYWORD_HIT_RATE:
        expected = expected_ids(rows) if is_by_id(rows, metric) else expected_documents(rows)
        problems["empty_expected_doc"] = _are_empty(expected)
    return problems


def require_scorable(study: Study) -> None:
    """Refuse the cases whose score would say nothing about retrieval."""
    lines = []
    for column, read, fault in (
        (KEYWORDS, expected_keywords, "is empty or unreadable, and so would score 0"),
        (DOCUMENT, expected_documents, "is empty, and so would match every title"),
    ):
        ids: list[str] = []
        for run in study.runs:
            if column in run.rows:
                ids.extend(run.rows[ID][_are_empty(read(run.rows))])
        if ids:
            noun = "question" if len(set(ids)) == 1 else "questions"
            lines.append(f"- {column} {fault}: {noun} {', '.join(dict.fromkeys(ids))}")
    if lines:
        fix = "Fill these cells in or remove the cases."
        raise PreflightError("\n".join(["some cases cannot be scored:", *lines, fix]))


def failed(rows: pd.DataFrame) -> Flags:
    """Flag the rows that record an error in place of results."""
    errors = texts(rows, ERROR)
    real = {e for e in set(errors) if not means_missing(e) and e.strip().lower() not in _NO_ERROR}
    return np.array([error in real for error in errors], dtype=bool)


def failure_causes(rows: pd.DataFrame) -> pd.Series:
    """Say why each failed row has no score; None for the other rows."""
    errors = zip(texts(rows, ERROR), failed(rows), strict=True)
    causes = [f"{QUERY_FAILED}: {redact(text)}" if fails else None for text, fails in errors]
    return pd.Series(causes, dtype="str")


def failure_warnings(run: Run) -> list[Phrase]:
    """Warn of the run's failed queries, if it has any."""
    rows = run.rows[failed(run.rows)]
    if rows.empty:
        return []
    cause = redact(rows[ERROR].mode().iloc[0])
    facts = {"config": run.config, "n": len(rows), "asked": len(run), "ids": rows[ID].tolist()}
    return [phrase("retrieval.failed", cause=cause, **facts)]


def wiring_warnings(runs: Iterable[Run]) -> list[Phrase]:
    """Warn, once each, of whatever suggests that the system was not really measured."""
    warnings = []
    for run in runs:
        warnings += failure_warnings(run)
        if CONTEXTS not in run.rows or failed(run.rows).all():
            continue
        if not _has_text(run.rows, CONTEXTS):
            warnings.append(phrase("retrieval.all_empty", config=run.config))
        elif DOCUMENT in run.rows and not _has_text(run.rows, TITLES):
            warnings.append(phrase("retrieval.no_titles", config=run.config))
        if _has_text(run.rows, EXPECTED_IDS) and ranked_by(run.rows) != EXPECTED_IDS:
            warnings.append(phrase("retrieval.no_ids", config=run.config))
    return list({repr(warning): warning for warning in warnings}.values())


# Reading the columns


def texts(rows: pd.DataFrame, column: str) -> list[str]:
    """Read a column of text, with "" where a cell or the whole column is missing."""
    if column not in rows:
        return [""] * len(rows)
    return rows[column].fillna("").tolist()


def lists(rows: pd.DataFrame, column: str) -> list[list[str]]:
    """Read a column of lists, with [] where a cell or the whole column is missing."""
    if column not in rows:
        return [[] for _ in range(len(rows))]
    return [cell or [] for cell in pa.array(rows[column]).to_pylist()]


def expected_keywords(rows: pd.DataFrame) -> list[list[str]]:
    """Read each case's keywords; none where they are blank, garbled or a placeholder."""
    cases = []
    for cell in lists(rows, KEYWORDS):
        keywords = [word for word in map(_unquote, cell) if word]
        cases.append(keywords if _is_readable(" ".join(keywords)) else [])
    return cases


def expected_documents(rows: pd.DataFrame) -> list[list[str]]:
    """Read each case's documents: one, a list, or one on each line."""
    cells, documents = texts(rows, DOCUMENT), {}
    for cell in set(cells):
        names = [_unquote(str(name)) for name in parse_printed(cell) or cell.splitlines()]
        documents[cell] = [name for name in dict.fromkeys(names) if _is_readable(name)]
    return [documents[cell] for cell in cells]


def expected_ids(rows: pd.DataFrame) -> list[list[str]]:
    """Read each case's chunk ids: a list, or text with commas or semicolons between them."""
    cases = []
    for cell in lists(rows, EXPECTED_IDS):
        ids = split_keywords(cell[0]) if len(cell) == 1 else cell
        cases.append(list(dict.fromkeys(clean_id(each) for each in ids if each.strip())))
    return cases


def clean_id(text: str) -> str:
    """Remove the `.0` that a column of numeric ids gains from one blank cell."""
    return re.sub(r"^(\d+)\.0$", r"\1", text.strip())


def _are_empty(cases: list[list[str]]) -> Flags:
    return np.array([not case for case in cases], dtype=bool)


def _are_labelled(rows: pd.DataFrame, column: str) -> bool:
    """Whether the results have these titles or ids, or need none because nothing was found."""
    return _has_text(rows, column) or (CONTEXTS in rows and not _has_text(rows, CONTEXTS))


def _has_text(rows: pd.DataFrame, column: str) -> bool:
    return column in rows and bool(rows[column].list.flatten().str.strip().str.len().sum())


def _unquote(text: str) -> str:
    return text.replace(_SEPARATOR, "").strip().strip("\"'“”‘’「」").strip()


def _is_readable(text: str) -> bool:
    """False for a placeholder such as `N/A`, and for the `???` or `\ufffd` of a wrong encoding."""
    return any(map(str.isalnum, text)) and "\ufffd" not in text and not means_missing(text)
