"""Check 1. How many questions is the mean really over?"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ragaskit import references
from ragaskit.catalogue import ANSWER, CONTEXTS, REFERENCE
from ragaskit.finding import Finding, Severity, found
from ragaskit.stats import TOLERANCE, Flags
from ragaskit.study.fingerprint import BLANK
from ragaskit.study.pairing import QuestionSet, is_first
from ragaskit.study.panel import Panel, by_config, group_by
from ragaskit.study.run import EXCLUDED, cause_phrase
from ragaskit.wording import Phrase, phrase, span_phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

HARMLESS_SHARE = 0.05  # of the rows, which may lack a score without that being an error
_REFUSAL = re.compile(
    r"\b(i (do not|don't|cannot|can't|am unable)|i'm (sorry|unable)|not enough information|"
    r"no (relevant )?information|does not (contain|mention|provide))"
    r"|无法回答|不知道|没有(找到)?相关"
)
_ABOUT_COUNTS = ("rows_dropped", "empty_reference", "denominators_differ", "duplicate_questions")
_EMPTY_INPUTS = {ANSWER: "empty_answer", CONTEXTS: "empty_retrieval", REFERENCE: "empty_reference"}


def refusals(answers: pd.Series) -> Flags:
    """Flag the answers that open by saying that they cannot answer."""
    openings = [answer[:300].lower() for answer in answers.fillna("").tolist()]
    return np.array([bool(_REFUSAL.search(text)) for text in openings], dtype=bool)


def findings(evidence: "Evidence") -> Iterator[Finding]:
    for panel in evidence.panels:
        yield from _dropped_rows(panel, evidence)
        yield from _impossible_scores(panel, evidence)
    for questions, own in by_config(evidence.panels).items():
        yield from _empty_references(questions, own, evidence)
        yield from _uneven_counts(questions, own)
        yield from _duplicates(questions)
        yield from _unusable_inputs(questions)
        yield from _related_questions(questions)


def answer(evidence: "Evidence") -> Iterator[Phrase]:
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
    own = evidence.findings_of("denominator")
    codes = {finding.code for finding in own}
    if "duplicate_questions" in codes:
        yield phrase("checklist.denominator.duplicates")
    if "rows_dropped" in codes and not short:
        yield phrase("checklist.denominator.patched")
    others = [f.code for f in own if f.severity != "note" and f.code not in _ABOUT_COUNTS]
    if others:
        yield phrase("checklist.denominator.also", title=phrase(f"findings.{others[0]}.title"))


def tables(evidence: "Evidence") -> dict[str, list[dict[str, Any]]]:
    rows = []
    for panel in evidence.panels:
        printed = ["–" if np.isnan(mean) else f"{mean:.4f}" for mean in panel.printed_means]
        short = 0 < panel.count < len(panel.questions)
        rows.append(vars(panel.level) | {"printed": printed, "notable": short})
    return {"denominators": rows}


def _causes(panel: Panel, missing: Flags) -> list[str]:
    """Give each of these rows the recorded cause of its missing score, or the most likely one."""
    metric, rows = panel.metric, panel.rows
    causes = np.full(missing.sum(), "unknown" if metric.judged else "unrecorded", dtype=object)
    if metric.lattice == "ratio" and ANSWER in metric.reads:
        causes[refusals(rows.cells(ANSWER, missing))] = "refusal"
    for name, cause in _EMPTY_INPUTS.items():
        if name in metric.reads:
            causes[rows.digests(name)[missing] == BLANK] = cause
    recorded = panel.by_row.causes[missing]
    return list(np.where(recorded == "", causes, recorded))


def _severity(lost: int, rows: int, config: str, evidence: "Evidence") -> Severity:
    """Call lost scores an error when they are many, unless they are the baseline's."""
    if not lost:
        return "note"
    return "error" if lost > HARMLESS_SHARE * rows and config != evidence.baseline else "warning"


def _dropped_rows(panel: Panel, evidence: "Evidence") -> Iterator[Finding]:
    by_row, metric = panel.by_row, panel.metric
    unscored = np.isnan(by_row.raw)
    missing = unscored & ~by_row.settled
    if not missing.any():
        return
    # Causes of one kind differ in their detail, of which one example is enough.
    kinds = group_by(_causes(panel, missing), lambda cause: cause.partition(": ")[0])
    commonest = sorted(kinds.values(), key=len, reverse=True)[:3]
    gaps, total = int(missing.sum()), np.nansum(by_row.raw)
    rows = gaps + int((~unscored).sum())
    failed = int((unscored & ~by_row.out_of_scope).sum())
    yield found(
        "rows_dropped.none" if unscored.all() else "rows_dropped",
        _severity(gaps - len(kinds.get(EXCLUDED, ())), rows, panel.config, evidence),
        *panel.where,
        panel.ids_of(missing),
        over=counts_phrase(panel),
        failed=failed / rows,
        lost=failed,
        rows=rows,
        count=panel.count,
        causes=[cause_phrase(causes[0]) for causes in commonest],
        bounds=span_phrase((total + gaps * metric.low) / rows, (total + gaps * metric.high) / rows),
    )


def counts_phrase(panel: Panel) -> Phrase:
    """Say how many rows have a score, run by run: `20 of 23`, or `12, 10, 12 of 25`."""
    counts = [(panel.rows_scored(run), len(run)) for run in panel.runs]
    if len(set(counts)) == 1:
        counts = counts[:1]
    if len({rows for _, rows in counts}) == 1:
        return phrase("findings.of", scored=[scored for scored, _ in counts], rows=counts[0][1])
    each = [phrase("findings.of", scored=[scored], rows=rows) for scored, rows in counts]
    return phrase("findings.each", each=each)


def _impossible_scores(panel: Panel, evidence: "Evidence") -> Iterator[Finding]:
    metric = panel.metric
    impossible = {"score_out_of_range": panel.by_row.out_of_range}
    if CONTEXTS in metric.reads and metric.judged and not metric.lower_is_better:
        no_context = panel.rows.digests(CONTEXTS) == BLANK
        impossible["empty_retrieval_scored"] = no_context & (panel.by_row.raw > TOLERANCE)
    for code, rows in impossible.items():
        ids = panel.ids_of(rows)
        if ids:
            severity = _severity(len(ids), len(panel.questions), panel.config, evidence)
            yield found(code, severity, *panel.where, ids, low=metric.low, high=metric.high)


def _empty_references(
    questions: QuestionSet, panels: list[Panel], evidence: "Evidence"
) -> Iterator[Finding]:
    ids = questions.ids_of(questions.rows.question[questions.rows.empty_reference])
    if not ids:
        return
    readers = [panel for panel in panels if REFERENCE in panel.metric.reads]
    effects = [_effect_of_empty_references(panel) for panel in readers]
    # They do no harm where no metric reads them, or the user excluded them.
    is_harmful = any((p.rows.empty_reference & ~p.by_row.excluded).any() for p in readers)
    yield found(
        "empty_reference",
        _severity(len(ids) if is_harmful else 0, len(questions), questions.config, evidence),
        questions.config,
        None,
        ids,
        effects=effects or [phrase("findings.empty_reference.unread")],
        readers=[panel.metric.name for panel in readers],
        asked=len(questions),
        rest=len(questions) - len(set(ids)),
    )


def _effect_of_empty_references(panel: Panel) -> Phrase:
    """Give the mean of the rows with and without them."""
    scores, empty = pd.Series(panel.by_row.raw), panel.rows.empty_reference
    given = scores[empty].dropna()
    how = "zeros" if (given.abs() <= TOLERANCE).all() else "judged"
    key = f"findings.empty_reference.{how if len(given) else 'dropped'}"
    return phrase(key, metric=panel.metric.name, printed=scores.mean(), mean=scores[~empty].mean())


def _uneven_counts(questions: QuestionSet, panels: list[Panel]) -> Iterator[Finding]:
    """Find the first run whose metrics rest on different numbers of rows."""
    for run in questions.runs:
        metrics: dict[int, list[str]] = {}  # by their number of scores
        for panel in panels:
            if run in panel.runs and panel.rows_scored(run):
                metrics.setdefault(panel.rows_scored(run), []).append(panel.metric.name)
        if len(metrics) > 1:
            key = "findings.denominators_differ.part"
            over = [phrase(key, n=n, metrics=metrics[n]) for n in sorted(metrics)]
            severity: Severity = (
                "warning" if min(metrics) < (1 - HARMLESS_SHARE) * max(metrics) else "note"
            )
            yield found("denominators_differ", severity, questions.config, over=over)
            return


def _duplicates(questions: QuestionSet) -> Iterator[Finding]:
    rows = questions.rows
    if rows.has_repeats:
        repeated = rows.counts[rows.question, rows.replay] > 1
        counts = rows.counts[:, rows.replay[repeated.argmax()]]  # of the first run with repeats
        facts = {"rows": int(counts.sum()), "distinct": np.count_nonzero(counts)}
        ids = questions.ids_of(rows.question[repeated])
        yield found("duplicate_questions", "warning", questions.config, None, ids, **facts)


def _unusable_inputs(questions: QuestionSet) -> Iterator[Finding]:
    rows = questions.rows
    # Replays mostly have the same references, and each is read once.
    digests = rows.digests(REFERENCE)
    distinct = is_first(digests)
    placeholders = digests[distinct][references.says_no_answer(rows.cells(REFERENCE, distinct))]
    if len(placeholders):
        ids = questions.ids_of(rows.question[np.isin(digests, placeholders)])
        yield found("placeholder_reference", "warning", questions.config, None, ids)
    contexts_by_run = np.bincount(rows.replay, rows.digests(CONTEXTS) != BLANK)
    if not contexts_by_run.all():
        yield found("nothing_retrieved", "error", questions.config)


def _related_questions(questions: QuestionSet) -> Iterator[Finding]:
    if questions.groups is None:
        return
    sizes = np.bincount(questions.groups)
    ids = questions.ids_of(sizes[questions.groups] > 1)
    why = "group" if questions.has_group_column else "reference"
    yield found(
        "related_questions",
        "warning" if 2 * len(ids) > len(questions) else "note",
        questions.config,
        None,
        ids,
        why=phrase(f"findings.related_questions.{why}"),
        asked=len(questions),
        groups=len(sizes),
    )
