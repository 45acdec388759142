"""Are the scores what their column's name says, and were they made in the usual way?

Two checks: `findings` looks for placeholders, failures and other metrics under a known name.
`judging_findings` looks for a run that stopped early, other prompts, and a judge's other language.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS, ERROR, ID, QUESTION, REFERENCE
from ragaskit.checks.denominator import HARMLESS_SHARE
from ragaskit.finding import Finding, Severity, found
from ragaskit.stats import TOLERANCE, lattice
from ragaskit.study import Run, fingerprint
from ragaskit.study.panel import Panel, by_metric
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
_RELEVANCY = "answer_relevancy"
_NOT_LATIN = re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff]")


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


def _constant(panel: Panel) -> Finding | None:
    """Find a metric that gives every question the same score, where that is not plausible."""
    metric, score = panel.metric, _only_score(panel)
    if score is None or panel.count < _FEWEST:
        return None
    if is_placeholder(panel):
        return found("constant_scores", "error", *panel.where, scored=panel.count)
    if score == 0 and metric.direction_known and not metric.lower_is_better:
        return found("constant_scores.all_failed", "warning", *panel.where, scored=panel.count)
    if metric.cosine and 0 < score < 1 - TOLERANCE:
        return found(
            "constant_scores.value", "error", *panel.where, scored=panel.count, score=score
        )
    return None


def _unsplit_words(panel: Panel) -> Finding | None:
    """Find BLEU or ROUGE of Chinese: they split at spaces, so a sentence is one word, or none."""
    if panel.metric.name not in _WORD_OVERLAP:
        return None
    answers = panel.questions.column(ANSWER).fillna("")
    unspaced = panel.scored & answers.str.contains(_UNSPACED).to_numpy(dtype=bool)
    zeros = unspaced & (panel.means == 0)
    exact = zeros & (answers == panel.questions.column(REFERENCE)).to_numpy(dtype=bool)
    # BLEU is often 0 for a short answer however it is split, but never for nearly every answer.
    nearly_all = unspaced.sum() >= _FEWEST and zeros.sum() >= _NEARLY_ALL * unspaced.sum()
    if not (exact.any() or nearly_all):
        return None
    ids = panel.questions.ids_of(zeros)
    return found("words_not_split", "error", *panel.where, ids, of=int(unspaced.sum()))


def _failures_as_zero(panel: Panel) -> Finding | None:
    """Find zeros that stand for a failed call, and not for a bad answer."""
    zeros = panel.means == 0
    if not zeros.any() or panel.metric.lower_is_better:
        return None
    failed = np.zeros_like(zeros)
    if any(ERROR in run.rows for run in panel.runs):
        failed = zeros & panel.questions.column(ERROR).notna().to_numpy()
    if failed.any():
        variant, zeros = "errors", failed
    elif panel.metric.name == _RELEVANCY:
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
    ids = panel.questions.ids_of(zeros)
    means = {"mean": panel.level.mean, "rest": panel.to_scale(rest.mean())}
    return found(
        f"failures_as_zero.{variant}", "warning", *panel.where, ids, scored=panel.count, **means
    )


def _not_a_ratio(panel: Panel) -> Finding | None:
    """Find a share of statements whose scores are not fractions."""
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
    return found("not_a_ratio", "warning", *panel.where, examples=examples)


def _overall_of_nothing(run: Run) -> Iterator[Finding]:
    """Find an overall score of 0 in rows where every other score is missing."""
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
    """Find a run whose contexts were copied from the test set, and not retrieved."""
    if CONTEXTS not in run.digests or len(run) < _FEWEST:
        return
    retrieved = run.digests[CONTEXTS]
    same = np.zeros(len(run), dtype=bool)
    if REFERENCE in run.digests:
        same |= retrieved == run.digests[REFERENCE]
    gold: pd.Series | None = run.rows.get("reference_contexts")
    if gold is not None and gold.dtype == TEXTS:
        same |= retrieved == fingerprint.digest(gold)
    same &= retrieved != fingerprint.BLANK
    if same.mean() >= _NEARLY_ALL:
        ids = run.rows[ID][same].tolist()
        yield found("contexts_are_references", "warning", run.config, None, ids, rows=len(run))


def judging_findings(evidence: "Evidence") -> Iterator[Finding]:
    """Find what is unusual in how the scores were made."""
    yield from _stopped_early(evidence)
    for panels in evidence.related:
        for metric, peers in by_metric(panels).items():
            ours = [p.config for p in peers if p.judge and p.judge.prompts == "current"]
            theirs = [p.config for p in peers if not any(run.judge for run in p.runs)]
            if ours and theirs:
                yield found("prompts_may_differ", "warning", ours, metric, others=theirs)
    for panel in evidence.panels:
        if panel.metric.name == _RELEVANCY:
            ids = [question for run in panel.runs for question in _in_another_script(run)]
            if ids:
                yield found("questions_in_another_script", "warning", panel.config, _RELEVANCY, ids)


def _stopped_early(evidence: "Evidence") -> Iterator[Finding]:
    skipped = sum(int(panel.by_row.settled.sum()) for panel in evidence.current)
    total = sum(len(panel.rows) for panel in evidence.current)
    if skipped:
        counts = {"judged": total - skipped, "total": total, "saved": skipped / total}
        yield found("stopped_early", "warning", (), **counts)


def _in_another_script(run: Run) -> list[str]:
    """List the questions for which the judge generated one in another script."""
    if run.verdicts.empty or QUESTION not in run.rows:
        return []
    generated = run.verdicts[run.verdicts["metric"] == _RELEVANCY]
    asked = run.rows.iloc[generated["row"]]
    ours = asked[QUESTION].fillna("").map(_is_latin).to_numpy()
    theirs = generated["statement"].map(_is_latin).to_numpy()
    return list(asked[ID][ours != theirs])


def _is_latin(text: str) -> bool:
    """Whether Latin letters prevail. One other character counts as much as a Latin word."""
    return len(_NOT_LATIN.findall(text)) < len(re.findall(r"[a-zA-Z]+", text))
