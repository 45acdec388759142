"""Are the scores what their column's name says? Placeholders, failures and other metrics."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS, ERROR, ID, REFERENCE
from ragaskit.checks.denominator import HARMLESS_SHARE
from ragaskit.finding import Finding, Severity, found
from ragaskit.stats import TOLERANCE, Flags, lattice
from ragaskit.study import Run, fingerprint
from ragaskit.study.panel import Panel
from ragaskit.study.run import TEXTS
from ragaskit.text import plain_name

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

_FEWEST = 10  # in a handful of rows, any pattern can be chance
_FEWEST_FRACTIONS = 5
_MOST_STATEMENTS = 60
_NEARLY_ALL = 0.9
_WORD_OVERLAP = ("bleu_score", "rouge_score")
_OVERALL = ("ragasscore", "overall", "overallscore", "totalscore", "综合得分", "总分")
_UNSPACED = "[一-鿿ぁ-ヿ]{4}"  # Chinese and Japanese
_REFERENCE_CONTEXTS = "reference_contexts"


def findings(evidence: "Evidence") -> Iterator[Finding]:
    for panel in evidence.panels:
        # One explanation of a column is enough, and the most exact comes first.
        suspicion = (
            _unsplit_words(panel)
            or _constant(panel)
            or _failures_as_zero(panel)
            or _not_a_ratio(panel)
        )
        if suspicion:
            yield suspicion
    for run in evidence.study.runs:
        yield from _overall_of_nothing(run)
        yield from _contexts_from_references(run)


def is_placeholder(panel: Panel) -> bool:
    """Whether a continuous metric is 0 on every question, which no real measure would be."""
    is_continuous = panel.metric.lattice == "continuous"
    return is_continuous and panel.count >= _FEWEST and _only_score(panel) == 0


def _only_score(panel: Panel) -> float | None:
    means = panel.means[panel.scored]
    if not len(means) or np.ptp(means) > TOLERANCE:
        return None
    return panel.to_scale(means[0])


def _zeros(panel: Panel) -> Flags:
    return np.asarray(panel.means == 0)


def _constant(panel: Panel) -> Finding | None:
    metric, score = panel.metric, _only_score(panel)
    if score is None or panel.count < _FEWEST:
        return None
    where = (panel.config, metric.name)
    if is_placeholder(panel):
        return found("constant_scores", "error", *where, scored=panel.count)
    if score == 0 and metric.direction_known and not metric.lower_is_better:
        return found("constant_scores.all_failed", "warning", *where, scored=panel.count)
    if metric.cosine and 0 < score < 1 - TOLERANCE:
        return found("constant_scores.value", "error", *where, scored=panel.count, score=score)
    return None


def _unsplit_words(panel: Panel) -> Finding | None:
    """BLEU and ROUGE split text at spaces, so that a Chinese sentence is one word, or none."""
    if panel.metric.name not in _WORD_OVERLAP:
        return None
    answers = panel.questions.column(ANSWER).fillna("")
    unspaced = panel.scored & answers.str.contains(_UNSPACED).to_numpy(dtype=bool)
    zeros = unspaced & _zeros(panel)
    exact = zeros & (answers == panel.questions.column(REFERENCE)).to_numpy(dtype=bool)
    # BLEU is often 0 for a short answer however it is split, but never for nearly every answer.
    nearly_all = unspaced.sum() >= _FEWEST and zeros.sum() >= _NEARLY_ALL * unspaced.sum()
    if not (exact.any() or nearly_all):
        return None
    where = (panel.config, panel.metric.name, panel.questions.ids_of(zeros))
    return found("words_not_split", "error", *where, of=int(unspaced.sum()))


def _failures_as_zero(panel: Panel) -> Finding | None:
    zeros = _zeros(panel)
    if not zeros.any() or panel.metric.lower_is_better:
        return None
    failed = np.zeros_like(zeros)
    if any(ERROR in run.rows for run in panel.runs):
        failed = zeros & panel.questions.column(ERROR).notna().to_numpy()
    if failed.any():
        variant, zeros = "errors", failed
    elif panel.metric.name == "answer_relevancy":
        # RAGAS gives an evasive answer 0, so some zeros are usual.
        if panel.count < _FEWEST or 2 * zeros.sum() <= panel.count:
            return None
        variant = "or_refusals"
    elif panel.metric.cosine and not lattice.finest_denominator(panel.means, _MOST_STATEMENTS):
        variant = "detail"  # with a threshold, or no weight on the cosine, scores are fractions
    else:
        return None
    rest = panel.means[panel.scored & ~zeros]
    if not len(rest):
        return None
    where = (panel.config, panel.metric.name, panel.questions.ids_of(zeros))
    means = {"mean": panel.level.mean, "rest": panel.to_scale(rest.mean())}
    return found(f"failures_as_zero.{variant}", "warning", *where, scored=panel.count, **means)


def _not_a_ratio(panel: Panel) -> Finding | None:
    metric = panel.metric
    if metric.lattice != "ratio" or not metric.judged or metric.span != 1:
        return None
    scores = panel.by_row.raw
    partial = scores[(scores > TOLERANCE) & (scores < 1 - TOLERANCE)]
    values, counts = np.unique(partial, return_counts=True)
    strange = ~lattice.are_ratios(values, _MOST_STATEMENTS)
    if counts[strange].sum() < _FEWEST_FRACTIONS or 2 * strange.sum() <= len(values):
        return None
    examples = [f"{score:.6g}" for score in values[strange][:3]]
    return found("not_a_ratio", "warning", panel.config, metric.name, examples=examples)


def _overall_of_nothing(run: Run) -> Iterator[Finding]:
    for name in run.scores.columns:
        if plain_name(name) not in _OVERALL or len(run.scores.columns) == 1:
            continue
        overall = run.scores[name]
        empty = (overall == 0) & run.scores.drop(columns=name).isna().all(axis="columns")
        if empty.any():
            severity: Severity = "error" if empty.mean() > HARMLESS_SHARE else "warning"
            where = (run.config, name, run.rows[ID][empty].tolist())
            means = {"mean": overall.mean(), "rest": overall[~empty].mean()}
            yield found("overall_of_nothing", severity, *where, **means)


def _contexts_from_references(run: Run) -> Iterator[Finding]:
    if CONTEXTS not in run.digests or len(run) < _FEWEST:
        return
    retrieved = run.digests[CONTEXTS]
    same = np.zeros(len(run), dtype=bool)
    if REFERENCE in run.digests:
        same |= retrieved == run.digests[REFERENCE]
    gold: pd.Series | None = run.rows.get(_REFERENCE_CONTEXTS)
    if gold is not None and gold.dtype == TEXTS:
        same |= retrieved == fingerprint.digest(gold)
    same &= retrieved != fingerprint.BLANK
    if same.mean() >= _NEARLY_ALL:
        ids = run.rows[ID][same].tolist()
        yield found("contexts_are_references", "warning", run.config, None, ids, rows=len(run))
