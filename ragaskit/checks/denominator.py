"""Check 1. How many questions is the mean really over?"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ragaskit import references
from ragaskit.catalogue import ANSWER, CONTEXTS, ID, REFERENCE
from ragaskit.finding import Finding, Severity, found
from ragaskit.stats import TOLERANCE, Flags
from ragaskit.study import Run
from ragaskit.study.fingerprint import BLANK
from ragaskit.study.panel import Panel, Roster, by_roster
from ragaskit.study.run import EXCLUDED, cause_phrase
from ragaskit.wording import Phrase, phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

_REFUSAL = re.compile(
    r"(?i)\b(i (do not|don't|cannot|can't|am unable)|i'm (sorry|unable)|not enough information|"
    r"no (relevant )?information|does not (contain|mention|provide))"
    r"|无法回答|不知道|没有(找到)?相关"
)
_EMPTY_INPUTS = {ANSWER: "empty_answer", CONTEXTS: "empty_retrieval", REFERENCE: "empty_reference"}


def findings(evidence: Evidence) -> Iterator[Finding]:
    for panel in evidence.panels:
        yield from _dropped_rows(panel)
        yield from _suspect_scores(panel)
    for roster, own in by_roster(evidence.panels).items():
        yield from _empty_references(roster, own)
        yield from _uneven_counts(roster, own)
        yield from _doubtful_rows(roster)


def answer(evidence: Evidence) -> Iterator[Phrase]:
    levels = [panel.level for panel in evidence.panels]
    short = [level for level in levels if level.scored < level.questions]
    if short:
        worst = min(short, key=lambda level: (not level.scored, level.scored / level.questions))
        yield phrase("checklist.denominator.short", n=len(short), total=len(levels), **vars(worst))
    else:
        asked = sorted({level.questions for level in levels})
        yield phrase("checklist.denominator.whole", asked=asked)
    codes = {finding.code for finding in evidence.findings_of("denominator")}
    if "duplicate_questions" in codes:
        yield phrase("checklist.denominator.duplicates")
    if "rows_dropped" in codes and not short:
        yield phrase("checklist.denominator.patched")


def tables(evidence: Evidence) -> dict[str, list[dict[str, Any]]]:
    rows = []
    for panel in evidence.panels:
        printed = ["–" if np.isnan(mean) else f"{mean:.4f}" for mean in panel.printed_means]
        short = 0 < panel.count < len(panel.roster)
        rows.append(vars(panel.level) | {"printed": printed, "notable": short})
    return {"denominators": rows}


def causes(panel: Panel, run: Run) -> list[str]:
    """For each row with no score, the recorded cause, or else the likeliest one."""
    missing, metric = np.isnan(panel.raw(run)), panel.metric
    likely = np.full(missing.sum(), "unknown" if metric.judged else "unrecorded", dtype=object)
    if len(likely) and metric.lattice == "ratio" and ANSWER in metric.reads and ANSWER in run.rows:
        answers = _cells(run, ANSWER, missing)
        likely[[bool(_REFUSAL.search(answer or "", endpos=300)) for answer in answers]] = "refusal"
    for name, cause in _EMPTY_INPUTS.items():
        if name in metric.reads and name in run.digests:
            likely[run.digests[name][missing] == BLANK] = cause
    if metric.name in run.causes:
        recorded = run.causes[metric.name][missing]
        likely = np.where(recorded.isna(), likely, recorded)
    return list(likely)


def _cells(run: Run, column: str, rows: Flags) -> list[str]:
    return pa.array(run.rows[column]).filter(rows).to_pylist() if rows.any() else []


def _ids(runs: list[Run], rows: list[Flags]) -> list[str]:
    return [id_ for run, at in zip(runs, rows, strict=True) for id_ in _cells(run, ID, at)]


def _dropped_rows(panel: Panel) -> Iterator[Finding]:
    missing = [np.isnan(panel.raw(run)) for run in panel.runs]
    if not any(rows.any() for rows in missing):
        return
    given = [cause for run in panel.runs for cause in causes(panel, run)]
    # Causes of one kind differ in their detail, of which one example is enough.
    why = Counter(cause.partition(": ")[0] for cause in given)
    examples = {cause.partition(": ")[0]: cause for cause in reversed(given)}
    rows, gaps = sum(map(len, missing)), why.total()
    total = sum(np.nansum(panel.raw(run)) for run in panel.runs)
    yield found(
        "rows_dropped.none" if gaps == rows else "rows_dropped",
        "note" if set(why) == {EXCLUDED} else "error",
        panel.config,
        panel.metric.name,
        _ids(panel.runs, missing),
        over=counts_phrase([panel]),
        causes=[cause_phrase(examples[kind]) for kind, _ in why.most_common(3)],
        floor=(total + gaps * panel.metric.low) / rows,
        ceiling=(total + gaps * panel.metric.high) / rows,
    )


def counts_phrase(panels: list[Panel]) -> Phrase:
    """Scored rows of all rows, run by run: `20 of 23`, or `12, 10, 12 of 25`."""
    counts = [(p.rows_scored(run), len(run)) for p in panels for run in p.runs]
    counts = counts[:1] if len(set(counts)) == 1 else counts
    if len({rows for _, rows in counts}) == 1:
        return phrase("findings.of", scored=[scored for scored, _ in counts], rows=counts[0][1])
    each = [phrase("findings.of", scored=[scored], rows=rows) for scored, rows in counts]
    return phrase("findings.each", each=each)


def _suspect_scores(panel: Panel) -> Iterator[Finding]:
    where, metric = (panel.config, panel.metric.name), panel.metric
    if ids := _ids(panel.runs, [panel.out_of_range(run) for run in panel.runs]):
        yield found("score_out_of_range", "error", *where, ids, low=metric.low, high=metric.high)
    if CONTEXTS in metric.reads and not metric.lower_is_better and metric.judged:
        runs = [run for run in panel.runs if CONTEXTS in run.digests]
        credited = [(r.digests[CONTEXTS] == BLANK) & (panel.raw(r) > TOLERANCE) for r in runs]
        if ids := _ids(runs, credited):
            yield found("empty_retrieval_scored", "error", *where, ids)


def _empty_references(roster: Roster, panels: list[Panel]) -> Iterator[Finding]:
    if not (ids := _ids(roster.runs, [run.empty_reference for run in roster.runs])):
        return
    effects, harmful = [], False
    for panel in (panel for panel in panels if REFERENCE in panel.metric.reads):
        given = np.concatenate([panel.raw(run)[run.empty_reference] for run in panel.runs])
        known = given[~np.isnan(given)]
        harmful |= any((run.empty_reference & ~panel.excluded(run)).any() for run in panel.runs)
        how = "dropped" if not len(known) else "zeros" if (known <= TOLERANCE).all() else "judged"
        means = {"printed": np.mean(panel.printed_means), "mean": panel.to_scale(panel.mean)}
        effects.append(phrase(f"findings.empty_reference.{how}", metric=panel.metric.name, **means))
    effects = effects or [phrase("findings.empty_reference.unread")]
    severity: Severity = "error" if harmful else "note"
    yield found("empty_reference", severity, roster.config, None, ids, effects=effects)


def _uneven_counts(roster: Roster, panels: list[Panel]) -> Iterator[Finding]:
    for run in roster.runs:
        metrics: dict[int, list[str]] = {}
        for panel in (panel for panel in panels if run in panel.runs and panel.rows_scored(run)):
            metrics.setdefault(panel.rows_scored(run), []).append(panel.metric.name)
        if len(metrics) > 1:
            key = "findings.denominators_differ.part"
            over = [phrase(key, n=n, metrics=metrics[n]) for n in sorted(metrics)]
            yield found("denominators_differ", "warning", roster.config, over=over)
            return


def _doubtful_rows(roster: Roster) -> Iterator[Finding]:
    runs = roster.runs
    repeated = [(roster.count(run) > 1)[roster.places[run]] for run in runs]
    if ids := _ids(runs, repeated):
        run = next(run for run, rows in zip(runs, repeated, strict=True) if rows.any())
        counts = {"rows": len(run), "distinct": np.count_nonzero(roster.count(run))}
        yield found("duplicate_questions", "warning", roster.config, None, ids, **counts)
    worded = [run for run in runs if REFERENCE in run.rows]
    if ids := _ids(worded, [references.says_no_answer(run.rows[REFERENCE]) for run in worded]):
        yield found("placeholder_reference", "warning", roster.config, None, ids)
    if any(CONTEXTS in run.digests and (run.digests[CONTEXTS] == BLANK).all() for run in runs):
        yield found("nothing_retrieved", "error", roster.config)
