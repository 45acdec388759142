"""Check 4. Do the same questions pass before and after, and what changed those that do not?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ragaskit import limits
from ragaskit.catalogue import CONTEXTS
from ragaskit.checks import comparability
from ragaskit.checks.comparisons import BLAMES, DECIDED, Comparison, Pairs, Sides, pairs_of
from ragaskit.finding import Finding, Severity, found
from ragaskit.stats import TOLERANCE
from ragaskit.study import fingerprint
from ragaskit.study.panel import Panel, by_metric
from ragaskit.wording import Phrase, phrase, span_phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

OUTCOMES = ("full", "partial", "zero", "missing", "excluded")
_MANY_VALUES = 5  # two honest runs do not agree on every one of this many different scores
_MANY_CHANGES = 4  # one win and one loss that cancel are too common to warn of


@dataclass(frozen=True)
class VerdictSets:
    """The sizes of one run's sets. Full is the best score, also where lower is better."""

    config: str
    replay: int
    metric: str
    full: int
    partial: int
    zero: int
    missing: int
    excluded: int


def _outcomes(panel: Panel) -> np.ndarray:
    """Places in OUTCOMES by question and replay, and -1 where a replay did not ask."""
    partial = ~(np.isnan(panel.scores) | panel.full | panel.zero)
    sets = [panel.full, partial, panel.zero, panel.gaps, panel.asked]
    return np.select(sets, range(len(OUTCOMES)), -1)


def measure(panel: Panel) -> Iterator[VerdictSets]:
    for run, column in zip(panel.runs, _outcomes(panel).T, strict=True):
        sizes = np.bincount(column[column >= 0], minlength=len(OUTCOMES)).tolist()
        yield VerdictSets(panel.config, run.replay, panel.metric.name, *sizes)


def outcome_table(panel: Panel) -> pd.DataFrame:
    outcomes = _outcomes(panel)
    replay, question = np.nonzero(outcomes.T >= 0)
    return pd.DataFrame({
        "config": panel.config,
        "replay": np.array([run.replay for run in panel.runs])[replay],
        "metric": panel.metric.name,
        "question_id": panel.questions.ids[question],
        "question_key": panel.questions.keys[question],
        "score": panel.metric.low + panel.scores[question, replay] * panel.metric.span,
        "outcome": pd.Categorical.from_codes(outcomes[question, replay], pd.Index(OUTCOMES)),
    })  # fmt: skip


def change_table(pairs: Pairs) -> pd.DataFrame:
    changed, metric = pairs.changed, pairs.metric
    other, question = changed.nonzero()
    before, after = pairs.means
    return pd.DataFrame({
        "metric": metric.name,
        "a": pairs.a.config,
        "b": pd.array([b.config for b in pairs.others], dtype="str")[other],
        "question_id": pd.array(pairs.a.questions.ids[question], dtype="str"),
        "score_a": metric.low + before[changed] * metric.span,
        "score_b": metric.low + after[changed] * metric.span,
        "change": np.where(pairs.lost[changed], "lost", "gained"),
        "blame": pd.Categorical.from_codes(pairs.blame[changed], pd.Index(BLAMES)),
    })  # fmt: skip


def findings(evidence: Evidence) -> Iterator[Finding]:
    yield from comparability.findings(evidence)
    leaning = {a for (a, _), row in evidence.comparisons.items() if row.reason == "same_inputs"}
    for panels in evidence.related:
        twins = _same_scores(panels)
        yield from (found("same_scores", "warning", configs) for configs in twins)
        copies = {config for configs in twins for config in configs[1:]}
        for peers in by_metric(panels).values():
            if len(peers) > 1:
                yield from _judge_alone(peers, leaning)
                yield from _same_passes([p for p in peers if p.config not in copies])
    for (a, b), row in evidence.checkable.items():
        # With no judge, every loss is real, so the first configuration serves as the baseline.
        watched = evidence.baseline or (
            not a.metric.judged and a.config == evidence.panels[0].config
        )
        if watched and row.lost and a.grades and b.grades and a.metric.direction_known:
            ids = a.questions.ids_of(Pairs(a, [b]).lost[0])
            yield found("questions_lost", "note", row.b, row.metric, ids, a=row.a)
    yield from _equal_means(evidence.checkable)


def answer(evidence: Evidence) -> Iterator[Phrase]:
    rows = list(evidence.checkable.values())
    if not rows:
        several = len(evidence.study.configs) > 1
        yield phrase(f"checklist.verdict_sets.{'unpaired' if several else 'alone'}")
        return
    same = [f for f in evidence.findings_of("verdict_sets") if f.code == "same_verdicts"]
    if same:
        yield phrase("checklist.verdict_sets.same", **vars(same[0]), n=len(same[0].questions))
    counts = {name: sum(row.blame.get(name, 0) for row in rows) for name in BLAMES}
    blame = Counter({name: count for name, count in counts.items() if count})
    key = "changed" if blame else "unchanged"
    yield phrase(f"checklist.verdict_sets.{key}", n=blame.total(), pairs=len(rows))
    if set(blame) == {"unknown"}:
        yield phrase("checklist.verdict_sets.unexplained")
    elif blame:
        parts = [phrase(f"checklist.blame.{name}", n=n) for name, n in blame.most_common()]
        yield phrase("checklist.verdict_sets.explained", parts=parts)


def tables(evidence: Evidence) -> dict[str, list[dict[str, Any]]]:
    every = list(evidence.checkable.items())
    if len(every) > limits.TABLE_ROWS:
        every.sort(key=lambda item: item[1].p_raw)
    # The rest are only counted, so they need no words.
    rows = [_table_row(*sides, row, evidence) for sides, row in every[: limits.TABLE_ROWS]]
    rows += [{}] * len(every[limits.TABLE_ROWS :])
    return {
        "comparisons": [row | {"notable": row.get("decided")} for row in rows],
        "sizes": rows,
        "changes": rows,
        "sets": [vars(sets) for p in evidence.panels if p.grades for sets in measure(p)],
    }


def _table_row(a: Panel, b: Panel, row: Comparison, evidence: Evidence) -> dict[str, Any]:
    blame = [phrase(f"report.blame.{name}", n=n) for name, n in row.blame.items()]
    if row.shared:
        blame.append(phrase("report.blame.shared", n=row.shared))
    same: Phrase | str = "–"
    if a.times_full.any() or b.times_full.any():
        same = phrase("common.yes" if row.same_verdicts else "common.no")
    said = phrase(f"erratum.verdict.{row.label}")
    regressed = (row.b, row.metric) in evidence.regressions
    if regressed and not row.wins:
        said = phrase("tables.comparisons.fails", verdict=said)
    notable = regressed or row.verdict in DECIDED
    return vars(row) | {"said": said, "blame": blame, "same": same, "decided": notable}


def _equal_means(rows: Mapping[Sides, Comparison]) -> Iterator[Finding]:
    ties = [sides for sides, row in rows.items() if abs(row.delta) < TOLERANCE / 2 and row.lost]
    configs = {panel.config for sides in ties for panel in sides}
    for pairs in pairs_of(ties):
        for at, b in enumerate(pairs.others):
            row, ids = rows[pairs.a, b], pairs.ids_of(pairs.changed[at])
            mean = pairs.a.to_scale(pairs.a.means[pairs.paired[at]].mean())
            # Among many configurations some means are bound to be equal.
            severity: Severity = (
                "warning" if len(ids) >= _MANY_CHANGES and len(configs) < 4 else "note"
            )
            facts = {"mean": mean, "gained": row.gained, "lost": row.lost}
            yield found("equal_means", severity, (row.a, row.b), row.metric, ids, **facts)


def _judge_alone(peers: list[Panel], leaning: set[Panel]) -> Iterator[Finding]:
    """Configurations that gave the metric the very same inputs, and still got different means."""
    groups: dict[tuple[object, ...], list[Panel]] = {}
    for panel in peers:
        if panel.inputs is not None and panel.count and panel.metric.judged:
            inputs = panel.inputs[panel.ever_in_scope]
            if inputs.all():
                groups.setdefault((fingerprint.of_rows(inputs), panel.judge), []).append(panel)
    for alike in groups.values():
        first, means = alike[0], [panel.level.mean for panel in alike]
        # Scores that lean one way are not noise, and are reported as a change of judge.
        if max(means) - min(means) > TOLERANCE and leaning.isdisjoint(alike):
            stage = "retrieval" if CONTEXTS in first.metric.reads else "answers"
            configs = [panel.config for panel in alike]
            facts = {"fingerprint": first.runs[0].fingerprints[stage]}
            key, spread = f"judge_only.{stage}", span_phrase(min(means), max(means))
            yield found(key, "warning", configs, first.metric.name, means=spread, **facts)


def _same_scores(panels: list[Panel]) -> list[tuple[str, ...]]:
    """Configurations with the very same scores, some from a judge: one run under two names."""
    versions: dict[str, dict[str, bytes]] = {}  # by metric and configuration
    groups: dict[tuple[str, bytes], list[str]] = {}
    for panel in panels:
        scores = np.nan_to_num(panel.means[np.argsort(panel.questions.keys)], nan=-9).round(4)
        version = panel.questions.testset + scores.tobytes()
        versions.setdefault(panel.metric.name, {})[panel.config] = version
        varied = len(np.unique(scores)) >= _MANY_VALUES
        if varied and not panel.deterministic and not panel.shared.any():
            groups.setdefault((panel.metric.name, version), []).append(panel.config)

    def agree(configs: tuple[str, ...]) -> bool:
        return all(len({own[c] for c in configs if c in own}) < 2 for own in versions.values())

    alike = dict.fromkeys(tuple(configs) for configs in groups.values() if len(configs) > 1)
    return list(filter(agree, alike))


def _same_passes(peers: list[Panel]) -> Iterator[Finding]:
    groups: dict[bytes, list[Panel]] = {}
    for panel in peers:
        always = panel.times_full == len(panel.runs)
        steady = always.any() and not panel.times_full[~always].any()
        # Scores that came from shared replies agree by construction.
        if panel.grades and steady and not panel.shared[always].all():
            groups.setdefault(np.sort(panel.questions.keys[always]).tobytes(), []).append(panel)
    for alike in (group for group in groups.values() if len(group) > 1):
        ids = alike[0].questions.ids_of(alike[0].times_full > 0)
        configs = [panel.config for panel in alike]
        yield found("same_verdicts", "note", configs, alike[0].metric.name, ids)
