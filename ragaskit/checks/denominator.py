"""Check 1. How many questions is the mean really over?"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ragaskit import references
from ragaskit.catalogue import ANSWER, CONTEXTS, REFERENCE
from ragaskit.finding import Finding, Severity, found
from ragaskit.stats import TOLERANCE, Flags
from ragaskit.study import Run
from ragaskit.study.fingerprint import BLANK
from ragaskit.study.pairing import QuestionSet
from ragaskit.study.panel import Panel, by_config
from ragaskit.study.run import EXCLUDED, SETTLED, cause_phrase
from ragaskit.wording import Phrase, phrase, span_phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

_REFUSAL = re.compile(
    r"(?i)\b(i (do not|don't|cannot|can't|am unable)|i'm (sorry|unable)|not enough information|"
    r"no (relevant )?information|does not (contain|mention|provide))"
    r"|无法回答|不知道|没有(找到)?相关"
)
HARMLESS_SHARE = 0.05  # of the rows, which may lack a score without that being an error
_FEW_GROUPS = 10  # below this, intervals were found to cover too seldom
_ABOUT_COUNTS = ("rows_dropped", "empty_reference", "denominators_differ", "duplicate_questions")
_EMPTY_INPUTS = {ANSWER: "empty_answer", CONTEXTS: "empty_retrieval", REFERENCE: "empty_reference"}


def is_refusal(answer: str) -> bool:
    """Whether an answer opens by saying that it cannot answer."""
    return bool(_REFUSAL.search(answer, endpos=300))


def findings(evidence: Evidence) -> Iterator[Finding]:
    for panel in evidence.panels:
        yield from _dropped_rows(panel, evidence)
        yield from _suspect_scores(panel, evidence)
    for questions, own in by_config(evidence.panels).items():
        yield from _empty_references(questions, own, evidence)
        yield from _uneven_counts(questions, own)
        yield from _doubtful_rows(questions)
        yield from _related_questions(questions)


def answer(evidence: Evidence) -> Iterator[Phrase]:
    levels = [panel.level for panel in evidence.panels]
    sampled = [panel.level for panel in evidence.panels if panel.settled.any()]
    short = [p.level for p in evidence.panels if not (p.scored | p.settled).all()]
    if sampled:
        fewest = min(sampled, key=lambda level: level.scored)
        counts = {"n": len(sampled), "total": len(levels)}
        yield phrase("checklist.denominator.sampled", **counts, **vars(fewest))
    if short:
        worst = min(short, key=lambda level: (not level.scored, level.scored / level.questions))
        key = "short" if len(short) > 1 else "one_short"
        yield phrase(f"checklist.denominator.{key}", n=len(short), total=len(levels), **vars(worst))
    elif not sampled:
        asked = sorted({level.questions for level in levels})
        yield phrase("checklist.denominator.whole", asked=asked)
    codes = {finding.code for finding in evidence.findings_of("denominator")}
    if "duplicate_questions" in codes:
        yield phrase("checklist.denominator.duplicates")
    if "rows_dropped" in codes and not short:
        yield phrase("checklist.denominator.patched")
    problems = [f.code for f in evidence.findings_of("denominator") if f.severity != "note"]
    for code in [code for code in problems if code not in _ABOUT_COUNTS][:1]:
        yield phrase("checklist.denominator.also", title=phrase(f"findings.{code}.title"))


def tables(evidence: Evidence) -> dict[str, list[dict[str, Any]]]:
    rows = []
    for panel in evidence.panels:
        printed = ["–" if np.isnan(mean) else f"{mean:.4f}" for mean in panel.printed_means]
        short = 0 < panel.count < len(panel.questions)
        rows.append(vars(panel.level) | {"printed": printed, "notable": short})
    return {"denominators": rows}


def causes(panel: Panel, run: Run) -> list[str]:
    """For each row with no score, the recorded cause, or else the likeliest one."""
    missing, metric = np.isnan(panel.raw(run)), panel.metric
    likely = np.full(missing.sum(), "unknown" if metric.judged else "unrecorded", dtype=object)
    if len(likely) and metric.lattice == "ratio" and ANSWER in metric.reads and ANSWER in run.rows:
        answers = run.rows[ANSWER][missing].fillna("")
        likely[[is_refusal(answer) for answer in answers]] = "refusal"
    for name, cause in _EMPTY_INPUTS.items():
        if name in metric.reads and name in run.digests:
            likely[run.digests[name][missing] == BLANK] = cause
    if metric.name in run.causes:
        recorded = run.causes[metric.name][missing]
        likely = np.where(recorded.isna(), likely, recorded)
    return list(likely)


def _ids(questions: QuestionSet, runs: list[Run], rows: list[Flags]) -> list[str]:
    places = [questions.places[run][flags] for run, flags in zip(runs, rows, strict=True)]
    return questions.ids_of(np.concatenate(places)) if places else []


def _severity(lost: int, rows: int, config: str, evidence: Evidence) -> Severity:
    """Lost scores are an error when they are many. Those of a baseline never fail a candidate."""
    if not lost:
        return "note"
    return "error" if lost > HARMLESS_SHARE * rows and config != evidence.baseline else "warning"


def _dropped_rows(panel: Panel, evidence: Evidence) -> Iterator[Finding]:
    runs = panel.runs
    missing = [np.isnan(panel.raw(run)) & ~panel.has_cause(run, SETTLED) for run in runs]
    if not any(rows.any() for rows in missing):
        return
    given = [cause for run in runs for cause in causes(panel, run) if cause != SETTLED]
    # Causes of one kind differ in their detail, of which one example is enough.
    why = Counter(cause.partition(": ")[0] for cause in given)
    examples = {cause.partition(": ")[0]: cause for cause in reversed(given)}
    gaps, scored = why.total(), sum(map(panel.rows_scored, runs))
    total = sum(np.nansum(panel.raw(run)) for run in runs)
    failed = sum(int((np.isnan(panel.raw(r)) & ~panel.out_of_scope(r)).sum()) for r in runs)
    yield found(
        "rows_dropped" if scored else "rows_dropped.none",
        _severity(gaps - why[EXCLUDED], gaps + scored, panel.config, evidence),
        panel.config,
        panel.metric.name,
        _ids(panel.questions, runs, missing),
        over=counts_phrase([panel]),
        failed=failed / (gaps + scored),
        lost=failed,
        rows=gaps + scored,
        count=panel.count,
        causes=[cause_phrase(examples[kind]) for kind, _ in why.most_common(3)],
        bounds=span_phrase(
            (total + gaps * panel.metric.low) / (gaps + scored),
            (total + gaps * panel.metric.high) / (gaps + scored),
        ),
    )


def counts_phrase(panels: list[Panel]) -> Phrase:
    """Scored rows of all rows, run by run: `20 of 23`, or `12, 10, 12 of 25`."""
    counts = [(p.rows_scored(run), len(run)) for p in panels for run in p.runs]
    counts = counts[:1] if len(set(counts)) == 1 else counts
    if len({rows for _, rows in counts}) == 1:
        return phrase("findings.of", scored=[scored for scored, _ in counts], rows=counts[0][1])
    each = [phrase("findings.of", scored=[scored], rows=rows) for scored, rows in counts]
    return phrase("findings.each", each=each)


def _suspect_scores(panel: Panel, evidence: Evidence) -> Iterator[Finding]:
    questions, metric = panel.questions, panel.metric
    where = (panel.config, metric.name)
    ids = _ids(questions, panel.runs, [panel.out_of_range(run) for run in panel.runs])
    if ids:
        severity = _severity(len(ids), len(questions), panel.config, evidence)
        yield found("score_out_of_range", severity, *where, ids, low=metric.low, high=metric.high)
    if CONTEXTS in metric.reads and not metric.lower_is_better and metric.judged:
        runs = [run for run in panel.runs if CONTEXTS in run.digests]
        credited = [(r.digests[CONTEXTS] == BLANK) & (panel.raw(r) > TOLERANCE) for r in runs]
        ids = _ids(questions, runs, credited)
        if ids:
            severity = _severity(len(ids), len(questions), panel.config, evidence)
            yield found("empty_retrieval_scored", severity, *where, ids)


def _empty_references(
    questions: QuestionSet, panels: list[Panel], evidence: Evidence
) -> Iterator[Finding]:
    ids = _ids(questions, questions.runs, [run.empty_reference for run in questions.runs])
    if not ids:
        return
    readers = [panel for panel in panels if REFERENCE in panel.metric.reads]
    effects = [_effect_of_empty_references(panel) for panel in readers]
    harmful = any((r.empty_reference & ~p.excluded(r)).any() for p in readers for r in p.runs)
    yield found(
        "empty_reference",
        _severity(len(ids) if harmful else 0, len(questions), questions.config, evidence),
        questions.config,
        None,
        ids,
        effects=effects or [phrase("findings.empty_reference.unread")],
        readers=[panel.metric.name for panel in readers],
        asked=len(questions),
        rest=len(questions) - len(set(ids)),
    )


def _effect_of_empty_references(panel: Panel) -> Phrase:
    """The mean of the rows with and without them, and nothing else changed."""
    scores = pd.Series(np.concatenate([panel.raw(run) for run in panel.runs]))
    empty = np.concatenate([run.empty_reference for run in panel.runs])
    given = scores[empty].dropna()
    how = "zeros" if (given.abs() <= TOLERANCE).all() else "judged"
    key = f"findings.empty_reference.{how if len(given) else 'dropped'}"
    return phrase(key, metric=panel.metric.name, printed=scores.mean(), mean=scores[~empty].mean())


def _uneven_counts(questions: QuestionSet, panels: list[Panel]) -> Iterator[Finding]:
    for run in questions.runs:
        metrics: dict[int, list[str]] = {}
        for panel in (panel for panel in panels if run in panel.runs and panel.rows_scored(run)):
            metrics.setdefault(panel.rows_scored(run), []).append(panel.metric.name)
        if len(metrics) > 1:
            key = "findings.denominators_differ.part"
            over = [phrase(key, n=n, metrics=metrics[n]) for n in sorted(metrics)]
            severity: Severity = "warning" if min(metrics) < 0.95 * max(metrics) else "note"
            yield found("denominators_differ", severity, questions.config, over=over)
            return


def _doubtful_rows(questions: QuestionSet) -> Iterator[Finding]:
    runs = questions.runs
    repeated = [(questions.count(run) > 1)[questions.places[run]] for run in runs]
    if ids := _ids(questions, runs, repeated):
        run = next(run for run, rows in zip(runs, repeated, strict=True) if rows.any())
        counts = {"rows": len(run), "distinct": np.count_nonzero(questions.count(run))}
        yield found("duplicate_questions", "warning", questions.config, None, ids, **counts)
    worded = [run for run in runs if REFERENCE in run.rows]
    placeholders = [references.says_no_answer(run.rows[REFERENCE]) for run in worded]
    if ids := _ids(questions, worded, placeholders):
        yield found("placeholder_reference", "warning", questions.config, None, ids)
    if any(CONTEXTS in run.digests and (run.digests[CONTEXTS] == BLANK).all() for run in runs):
        yield found("nothing_retrieved", "error", questions.config)


def _related_questions(questions: QuestionSet) -> Iterator[Finding]:
    if questions.groups is None:
        return
    sizes = np.bincount(questions.groups)
    ids = questions.ids_of(sizes[questions.groups] > 1)
    few, most = len(sizes) < _FEW_GROUPS, 2 * len(ids) > len(questions)
    yield found(
        "related_questions.few" if few and most else "related_questions",
        "warning" if most else "note",
        questions.config,
        None,
        ids,
        why=phrase(
            f"findings.related_questions.{'group' if questions.has_group_column else 'reference'}"
        ),
        asked=len(questions),
        groups=len(sizes),
    )
