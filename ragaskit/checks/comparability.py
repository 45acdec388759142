"""Whether runs can be compared at all: the same questions, the same judge, one change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ragaskit.finding import Finding, Severity, found
from ragaskit.study import Run
from ragaskit.study.pairing import QuestionSet, common_places, has_only_row_numbers
from ragaskit.study.panel import Panel, by_config, by_metric
from ragaskit.study.run import JudgeUsed
from ragaskit.wording import Phrase, phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

_NEARLY_ALL = 0.9  # of the questions: with this many in common, it is the same test set


def findings(evidence: Evidence) -> Iterator[Finding]:
    for panels in evidence.related:
        yield from _within(panels, evidence.baseline)
    for row in evidence.comparisons.values():
        if row.reason == "same_inputs":
            gated = evidence.baseline and not row.negligible
            where, facts = ((row.a, row.b), row.metric), {"same": row.same_inputs}
            yield found(
                "judges_differ.same_inputs", "error" if gated else "warning", *where, **facts
            )


def _within(panels: list[Panel], baseline: str | None) -> Iterator[Finding]:
    question_sets = list(by_config(panels))
    sizes = Counter(questions.testset for questions in question_sets)
    usual = max(question_sets, key=lambda questions: sizes[questions.testset])
    anchor = next((questions for questions in question_sets if questions.config == baseline), usual)
    # A gate must not pass because it was unable to look.
    severity: Severity = "error" if baseline else "warning"
    for questions in question_sets:
        yield from _uneven_replays(questions)
        if questions is not anchor:
            yield from _other_questions(anchor, questions, severity)
            yield from _other_references(anchor, questions)
            yield from _other_settings(anchor, questions)
        if baseline and (absent := [m for m in anchor.metrics if m not in questions.metrics]):
            yield found("metric_absent", "error", questions.config, other=baseline, names=absent)
    runs = [run for questions in question_sets for run in questions.runs]
    yield from _other_judges(panels, severity)
    if len(versions := _ragas_versions(runs)) > 1:
        yield found("ragas_versions_differ", "warning", (), versions=versions)
    if len(runs) > 1 and (bare := [run.config for run in runs if has_only_row_numbers(run)]):
        yield found("paired_by_row", "warning", list(dict.fromkeys(bare)))


def _other_questions(
    anchor: QuestionSet, questions: QuestionSet, severity: Severity
) -> Iterator[Finding]:
    theirs, ours = common_places(anchor, questions)
    extra, absent = len(questions) - len(ours), len(anchor) - len(theirs)
    if extra or absent:
        ids = questions.ids_of(np.setdiff1d(np.arange(len(questions)), ours))
        ids = ids or anchor.ids_of(np.setdiff1d(np.arange(len(anchor)), theirs))
        key = "testsets_differ" if len(ours) else "testsets_differ.wholly"
        slight = len(ours) >= _NEARLY_ALL * max(len(questions), len(anchor))
        counts = {"common": len(ours), "extra": extra, "absent": absent, "asked": len(questions)}
        if severity != "error" or not absent:
            severity = "note" if slight else "warning"
        if slight:
            key = "testsets_differ.slightly"
        yield found(key, severity, questions.config, None, ids, other=anchor.config, **counts)


def _other_references(anchor: QuestionSet, questions: QuestionSet) -> Iterator[Finding]:
    ids = questions.ids_of(questions.edited_since(anchor))
    if ids:
        key = "testsets_differ.references"
        yield found(key, "warning", questions.config, None, ids, other=anchor.config)


def _uneven_replays(questions: QuestionSet) -> Iterator[Finding]:
    ids = questions.ids_of(questions.rows.counts.min(1) == 0)
    if ids:
        yield found("testsets_differ.replays", "warning", questions.config, None, ids)


def _other_settings(anchor: QuestionSet, questions: QuestionSet) -> Iterator[Finding]:
    before, after = anchor.runs[0].settings, questions.runs[0].settings
    changed = [name for name in {**before, **after} if before.get(name) != after.get(name)]
    if before and after and len(changed) > 1:
        yield found(
            "several_changes", "warning", questions.config, other=anchor.config, names=changed
        )


def _other_judges(panels: list[Panel], severity: Severity) -> Iterator[Finding]:
    """For each metric, the first part of the judge that it uses and that differs."""
    for metric, peers in by_metric(panels).items():
        for part in JudgeUsed._fields:
            versions = _used_by([(getattr(p.judge, part), p.config) for p in peers if p.judge])
            if len(versions) > 1:
                configs = [panel.config for panel in peers if panel.judge]
                yield found("judges_differ", severity, configs, metric, versions=versions)
                break


def _ragas_versions(runs: list[Run]) -> list[Phrase]:
    known = [run for run in runs if run.judge.get("ragas_version")]
    return _used_by([(run.judge["ragas_version"], run.config) for run in known])


def _used_by(uses: list[tuple[str | None, str]]) -> list[Phrase]:
    users: dict[str | None, dict[str, None]] = {}
    for what, config in uses:
        users.setdefault(what, {})[config] = None
    return [phrase("findings.used_by", what=what, configs=list(by)) for what, by in users.items()]
