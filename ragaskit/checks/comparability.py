"""Whether runs can be compared at all: the same questions, the same judge, one change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ragaskit.catalogue import QUESTION, STAGES
from ragaskit.checks.pair import common_places
from ragaskit.finding import Finding, Severity, found
from ragaskit.study import Run
from ragaskit.study.pairing import has_only_row_numbers
from ragaskit.study.panel import Panel, by_metric, by_roster
from ragaskit.study.roster import Roster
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
    rosters = list(by_roster(panels))
    sizes = Counter(roster.testset for roster in rosters)
    usual = max(rosters, key=lambda roster: sizes[roster.testset])
    anchor = next((roster for roster in rosters if roster.config == baseline), usual)
    # A gate must not pass because it was unable to look.
    severity: Severity = "error" if baseline else "warning"
    for roster in rosters:
        yield from _uneven_replays(roster)
        if roster is not anchor:
            yield from _other_questions(anchor, roster, severity)
            yield from _other_references(anchor, roster)
            yield from _other_settings(anchor, roster)
        if baseline and (absent := [m for m in anchor.metrics if m not in roster.metrics]):
            yield found("metric_absent", "error", roster.config, other=baseline, names=absent)
    runs = [run for roster in rosters for run in roster.runs]
    yield from _other_judges(panels, severity)
    if len(versions := _ragas_versions(runs)) > 1:
        yield found("ragas_versions_differ", "warning", (), versions=versions)
    if len(runs) > 1 and (bare := [run.config for run in runs if has_only_row_numbers(run)]):
        yield found("paired_by_row", "warning", list(dict.fromkeys(bare)))


def _other_questions(anchor: Roster, roster: Roster, severity: Severity) -> Iterator[Finding]:
    theirs, ours = common_places(anchor, roster)
    extra, absent = len(roster) - len(ours), len(anchor) - len(theirs)
    if extra or absent:
        ids = roster.named(np.setdiff1d(np.arange(len(roster)), ours))
        ids = ids or anchor.named(np.setdiff1d(np.arange(len(anchor)), theirs))
        key = "testsets_differ" if len(ours) else "testsets_differ.wholly"
        slight = len(ours) >= _NEARLY_ALL * max(len(roster), len(anchor))
        counts = {"common": len(ours), "extra": extra, "absent": absent, "asked": len(roster)}
        if severity != "error" or not absent:
            severity = "note" if slight else "warning"
        if slight:
            key = "testsets_differ.slightly"
        yield found(key, severity, roster.config, None, ids, other=anchor.config, **counts)


def _other_references(anchor: Roster, roster: Roster) -> Iterator[Finding]:
    theirs, ours = common_places(anchor, roster)
    edited = np.zeros(len(ours), dtype=bool)
    for name in set(STAGES["testset"]) - {QUESTION}:
        before, after = anchor.digests(name), roster.digests(name)
        if before is not None and after is not None:
            edited |= before.max(1)[theirs] != after.max(1)[ours]
    if ids := roster.named(ours[edited]):
        key = "testsets_differ.references"
        yield found(key, "warning", roster.config, None, ids, other=anchor.config)


def _uneven_replays(roster: Roster) -> Iterator[Finding]:
    everywhere = np.logical_and.reduce([roster.count(run) > 0 for run in roster.runs])
    if not everywhere.all():
        ids = roster.named(~everywhere)
        yield found("testsets_differ.replays", "warning", roster.config, None, ids)


def _other_settings(anchor: Roster, roster: Roster) -> Iterator[Finding]:
    before, after = anchor.runs[0].settings, roster.runs[0].settings
    changed = [name for name in {**before, **after} if before.get(name) != after.get(name)]
    if before and after and len(changed) > 1:
        yield found("several_changes", "warning", roster.config, other=anchor.config, names=changed)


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
