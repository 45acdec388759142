"""The ruler applied to a whole Study."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ragaskit.catalogue import CONTEXTS, DOCUMENT, ERROR, ID, KEYWORDS, TITLES
from ragaskit.errors import PreflightError
from ragaskit.privacy import redact
from ragaskit.retrieval import ruler_metrics as metrics
from ragaskit.retrieval.ruler_metrics import KEYWORD_HIT_RATE, RETRIEVAL_SCORE, TOP1_MATCH
from ragaskit.study import Run, Study
from ragaskit.wording import Phrase, phrase

_EXPECTS = {KEYWORD_HIT_RATE: KEYWORDS, TOP1_MATCH: DOCUMENT}
_REFUSALS = {
    "empty_keywords": "expected_keywords is empty or unreadable, and so would score 0",
    "empty_expected_doc": "expected_doc is empty, and so would match every title",
}


def require_scorable(study: Study) -> None:
    """Refuse the cases whose score would say nothing about retrieval."""
    problems: dict[str, dict[str, None]] = {}
    for run in study.runs:
        for metric in (metric for metric, column in _EXPECTS.items() if column in run.rows):
            for code, found in metrics.unusable(run.rows, metric).items():
                problems.setdefault(code, {}).update(dict.fromkeys(run.rows[ID][found]))
    lines = [
        f"- {_REFUSALS[code]}: question{'s' * (len(ids) > 1)} {', '.join(ids)}"
        for code, ids in problems.items()
        if ids
    ]
    if lines:
        fix = "Fill these cells in or remove the cases."
        raise PreflightError("\n".join(["some cases cannot be scored:", *lines, fix]))


def scored(study: Study) -> Study:
    """The study with each of the ruler's metrics that its columns allow."""
    return replace(study, runs=tuple(map(_scored, study.runs)))


def by_case(study: Study, config: str, tables: dict[Run, pd.DataFrame]) -> pd.DataFrame:
    """The runs' tables stacked, and indexed by a number that a case keeps across replays."""
    runs = [run for run in study.runs if run.config == config]
    keys = [pd.Series(study.keys[run]) for run in runs]
    # A case that is listed twice stays two cases.
    cases = pd.concat([key + key.groupby(key).cumcount() * 2**32 for key in keys])
    return pd.concat([tables[run] for run in runs]).set_axis(pd.factorize(cases)[0])


def failures(run: Run) -> Iterator[Phrase]:
    failed = metrics.failed(run.rows)
    if failed.any():
        yield phrase(
            "retrieval.failed",
            config=run.config,
            n=int(failed.sum()),
            asked=len(run),
            ids=run.rows[ID][failed].tolist(),
            cause=redact(run.rows[ERROR][failed].mode().iloc[0]),
        )


def faults(run: Run) -> Iterator[Phrase]:
    """What suggests that the system was not really measured."""
    yield from failures(run)
    answered = not metrics.failed(run.rows).all()
    if CONTEXTS in run.rows and answered and not _has_text(run.rows, CONTEXTS):
        yield phrase("retrieval.all_empty", config=run.config)
    elif DOCUMENT in run.rows and _has_text(run.rows, CONTEXTS) and not _has_text(run.rows, TITLES):
        yield phrase("retrieval.no_titles", config=run.config)


def _has_text(rows: pd.DataFrame, column: str) -> bool:
    batches = (metrics.lists(rows[at : at + 100], column) for at in range(0, len(rows), 100))
    return any(text.strip() for batch in batches for cell in batch for text in cell)


def _scored(run: Run) -> Run:
    rows, scores = run.rows, {}
    if KEYWORDS in rows and CONTEXTS in rows:
        scores[KEYWORD_HIT_RATE] = metrics.score(rows, KEYWORD_HIT_RATE)
    found_nothing = CONTEXTS in rows and not _has_text(rows, CONTEXTS)
    if DOCUMENT in rows and (found_nothing or _has_text(rows, TITLES)):
        scores[TOP1_MATCH] = metrics.score(rows, TOP1_MATCH)
    if len(scores) == len(_EXPECTS):
        scores[RETRIEVAL_SCORE] = metrics.combined(*scores.values())
    causes = run.causes.drop(columns=list(scores), errors="ignore").reindex(rows.index)
    if np.any(metrics.failed(rows)):
        causes = causes.assign(**dict.fromkeys(scores, metrics.failure_causes(rows)))
    return replace(run, scores=run.scores.assign(**scores), causes=causes)
