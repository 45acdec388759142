"""Check 4. Can the runs be compared, do the same questions pass, and what changed the others?"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ragaskit import limits
from ragaskit.catalogue import CONTEXTS
from ragaskit.checks.comparisons import BLAMES, DECIDED, Comparison, Pairs, Sides, pairs_of
from ragaskit.finding import Finding, Severity, found
from ragaskit.stats import TOLERANCE
from ragaskit.study import fingerprint
from ragaskit.study.pairing import QuestionSet, has_only_row_numbers
from ragaskit.study.panel import Panel, by_config, by_metric, group_by
from ragaskit.study.run import JudgeUsed
from ragaskit.wording import Phrase, phrase, span_phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

# The sets that a score can be in. Full is the best score, also where lower is better.
OUTCOMES = ("full", "partial", "zero", "missing", "excluded")
SIZE_COLUMNS = ["config", "replay", "metric", *OUTCOMES]

_NEARLY_ALL = 0.9  # of the questions: with this many in common, it is the same test set
_MANY_VALUES = 5  # two honest runs do not agree on every one of this many different scores
_MANY_CHANGES = 4  # one win and one loss that cancel are too common to warn of


def _outcomes(panel: Panel) -> np.ndarray:
    """Make a table of places in OUTCOMES, with -1 where a replay did not ask the question."""
    partial = ~(np.isnan(panel.scores) | panel.full | panel.zero)
    sets = [panel.full, partial, panel.zero, panel.gaps, panel.asked]
    return np.select(sets, range(len(OUTCOMES)), -1)


def set_sizes(panels: list[Panel]) -> list[dict[str, Any]]:
    """Count the scores in each set, by run and metric."""
    rows = []
    for panel in panels:
        for run, column in zip(panel.runs, _outcomes(panel).T, strict=True):
            sizes = np.bincount(column[column >= 0], minlength=len(OUTCOMES)).tolist()
            row = (panel.config, run.replay, panel.metric.name, *sizes)
            rows.append(dict(zip(SIZE_COLUMNS, row, strict=True)))
    return rows


def outcome_table(panel: Panel) -> pd.DataFrame:
    """List each score of each replay, with its set."""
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
    """List each score that changed, with what is to blame."""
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


def findings(evidence: "Evidence") -> Iterator[Finding]:
    for panels in evidence.related:
        yield from _other_setups(panels, evidence.baseline)
        yield from _other_judges(panels, evidence.baseline)
    leaning = set()  # scores of the same inputs lean one way, so the judge changed
    for (a, _), row in evidence.comparisons.items():
        if row.reason == "same_inputs":
            leaning.add(a)
            severity: Severity = "error" if evidence.baseline and not row.negligible else "warning"
            where = ((row.a, row.b), row.metric)
            yield found("judges_differ.same_inputs", severity, *where, same=row.same_inputs)
    for panels in evidence.related:
        copies: set[str] = set()
        for configs in _same_scores(panels):
            yield found("same_scores", "warning", configs)
            copies.update(configs[1:])
        for peers in by_metric(panels).values():
            if len(peers) > 1:
                yield from _judge_only(peers, leaning)
                yield from _same_passes([p for p in peers if p.config not in copies])
    yield from _lost_questions(evidence)
    yield from _equal_means(evidence.checkable)


def _other_setups(panels: list[Panel], baseline: str | None) -> Iterator[Finding]:
    """Hold each configuration against the baseline, or else one with the usual test set."""
    question_sets = list(by_config(panels))
    usual = max(group_by(question_sets, lambda questions: questions.testset).values(), key=len)[0]
    anchor = next((questions for questions in question_sets if questions.config == baseline), usual)
    for questions in question_sets:
        config, other = questions.config, anchor.config
        uneven = questions.ids_of(questions.rows.counts.min(1) == 0)
        if uneven:
            yield found("testsets_differ.replays", "warning", config, None, uneven)
        if questions is anchor:
            continue
        yield from _other_questions(anchor, questions, gated=bool(baseline))
        edited = questions.ids_of(questions.edited_since(anchor))
        if edited:
            yield found("testsets_differ.references", "warning", config, None, edited, other=other)
        before, after = anchor.runs[0].settings, questions.runs[0].settings
        changed = [name for name in {**before, **after} if before.get(name) != after.get(name)]
        if before and after and len(changed) > 1:
            yield found("several_changes", "warning", config, other=other, names=changed)
        absent = [name for name in anchor.metrics if name not in questions.metrics]
        if baseline and absent:
            yield found("metric_absent", "error", config, other=baseline, names=absent)


def _other_questions(anchor: QuestionSet, questions: QuestionSet, gated: bool) -> Iterator[Finding]:
    extra = questions.ids_of(anchor.places_of(questions) < 0)
    absent = anchor.ids_of(questions.places_of(anchor) < 0)
    if not extra and not absent:
        return
    common = len(questions) - len(extra)
    key = "testsets_differ" if common else "testsets_differ.wholly"
    severity: Severity = "warning"
    if common >= _NEARLY_ALL * max(len(questions), len(anchor)):
        key, severity = "testsets_differ.slightly", "note"
    if gated and absent:
        severity = "error"  # a gate must not pass because it was unable to look
    counts = {"common": common, "extra": len(extra), "absent": len(absent), "asked": len(questions)}
    yield found(
        key, severity, questions.config, None, extra or absent, other=anchor.config, **counts
    )


def _other_judges(panels: list[Panel], baseline: str | None) -> Iterator[Finding]:
    """Find runs that differ in their judge or their RAGAS, or that only row numbers can pair."""
    for metric, peers in by_metric(panel for panel in panels if panel.judge).items():
        for part in JudgeUsed._fields:
            versions = _used_by([(getattr(panel.judge, part), panel.config) for panel in peers])
            if len(versions) > 1:
                where = ([panel.config for panel in peers], metric)
                yield found(
                    "judges_differ", "error" if baseline else "warning", *where, versions=versions
                )
                break
    runs = [run for questions in by_config(panels) for run in questions.runs]
    known = [run for run in runs if run.judge.get("ragas_version")]
    versions = _used_by([(run.judge["ragas_version"], run.config) for run in known])
    if len(versions) > 1:
        yield found("ragas_versions_differ", "warning", (), versions=versions)
    unnamed = dict.fromkeys(run.config for run in runs if has_only_row_numbers(run))
    if len(runs) > 1 and unnamed:
        yield found("paired_by_row", "warning", list(unnamed))


def _used_by(uses: list[tuple[str | None, str]]) -> list[Phrase]:
    """Say of each version which configurations used it."""
    users: dict[str | None, list[str]] = {}
    for what, config in dict.fromkeys(uses):
        users.setdefault(what, []).append(config)
    return [phrase("findings.used_by", what=what, configs=by) for what, by in users.items()]


def _same_scores(panels: list[Panel]) -> list[tuple[str, ...]]:
    """Find one run under several names: the very same scores, some of them from a judge."""
    versions: dict[str, dict[str, bytes]] = {}  # by metric and configuration
    groups: dict[tuple[str, bytes], list[str]] = {}
    for panel in panels:
        scores = np.nan_to_num(panel.means[np.argsort(panel.questions.keys)], nan=-9).round(4)
        version = panel.questions.testset + scores.tobytes()
        versions.setdefault(panel.metric.name, {})[panel.config] = version
        varied = len(np.unique(scores)) >= _MANY_VALUES
        if varied and not panel.deterministic and not panel.shared.any():
            groups.setdefault((panel.metric.name, version), []).append(panel.config)

    def agree_on_every_metric(configs: tuple[str, ...]) -> bool:
        return all(len({own[c] for c in configs if c in own}) < 2 for own in versions.values())

    alike = dict.fromkeys(tuple(configs) for configs in groups.values() if len(configs) > 1)
    return list(filter(agree_on_every_metric, alike))


def _judge_only(peers: list[Panel], leaning: set[Panel]) -> Iterator[Finding]:
    """Find configurations that gave the metric the same inputs, and still got different means."""
    groups: dict[tuple[object, ...], list[Panel]] = {}
    for panel in peers:
        if panel.inputs is not None and panel.count and panel.metric.judged:
            inputs = panel.inputs[panel.ever_in_scope]
            if inputs.all():
                groups.setdefault((fingerprint.of_rows(inputs), panel.judge), []).append(panel)
    for alike in groups.values():
        first, means = alike[0], [panel.level.mean for panel in alike]
        if max(means) - min(means) > TOLERANCE and leaning.isdisjoint(alike):
            stage = "retrieval" if CONTEXTS in first.metric.reads else "answers"
            yield found(
                f"judge_only.{stage}",
                "warning",
                [panel.config for panel in alike],
                first.metric.name,
                means=span_phrase(min(means), max(means)),
                fingerprint=first.runs[0].fingerprints[stage],
            )


def _same_passes(peers: list[Panel]) -> Iterator[Finding]:
    """Find configurations in which the same questions have a full score, in every replay."""
    groups: dict[bytes, list[Panel]] = {}
    for panel in peers:
        always = panel.times_full == len(panel.runs)
        steady = always.any() and not panel.times_full[~always].any()
        # Scores that came from shared replies agree by construction.
        if panel.grades and steady and not panel.shared[always].all():
            groups.setdefault(np.sort(panel.questions.keys[always]).tobytes(), []).append(panel)
    for alike in groups.values():
        if len(alike) > 1:
            ids = alike[0].questions.ids_of(alike[0].times_full > 0)
            yield found(
                "same_verdicts", "note", [p.config for p in alike], alike[0].metric.name, ids
            )


def _lost_questions(evidence: "Evidence") -> Iterator[Finding]:
    for (a, b), row in evidence.checkable.items():
        # With no judge, every loss is real, so the first configuration serves as the baseline.
        is_first = not a.metric.judged and a.config == evidence.panels[0].config
        is_baseline = evidence.baseline or is_first
        if is_baseline and row.lost and a.grades and b.grades and a.metric.direction_known:
            ids = a.questions.ids_of(Pairs(a, [b]).lost[0])
            yield found("questions_lost", "note", row.b, row.metric, ids, a=row.a)


def _equal_means(rows: Mapping[Sides, Comparison]) -> Iterator[Finding]:
    """Find pairs whose means are equal only because gains and losses cancel."""
    ties = [sides for sides, row in rows.items() if abs(row.delta) < TOLERANCE / 2 and row.lost]
    # Among many configurations some means are bound to be equal.
    are_few = len({panel.config for sides in ties for panel in sides}) < 4
    for pairs in pairs_of(ties):
        for at, b in enumerate(pairs.others):
            row, ids = rows[pairs.a, b], pairs.ids_of(pairs.changed[at])
            mean = pairs.a.to_scale(pairs.a.means[pairs.paired[at]].mean())
            severity: Severity = "warning" if are_few and len(ids) >= _MANY_CHANGES else "note"
            facts = {"mean": mean, "gained": row.gained, "lost": row.lost}
            yield found("equal_means", severity, (row.a, row.b), row.metric, ids, **facts)


def answer(evidence: "Evidence") -> Iterator[Phrase]:
    rows = evidence.checkable.values()
    if not rows:
        several = len(evidence.study.configs) > 1
        yield phrase(f"checklist.verdict_sets.{'unpaired' if several else 'alone'}")
        return
    same = [f for f in evidence.findings_of("verdict_sets") if f.code == "same_verdicts"]
    if same:
        yield phrase("checklist.verdict_sets.same", **vars(same[0]), n=len(same[0].questions))
    counts = Counter(dict.fromkeys(BLAMES, 0))
    for row in rows:
        for name, count in row.blame.items():
            counts[name] += count
    key = "changed" if counts.total() else "unchanged"
    yield phrase(f"checklist.verdict_sets.{key}", n=counts.total(), pairs=len(rows))
    if counts.total() > counts["unknown"]:
        parts = [phrase(f"checklist.blame.{name}", n=n) for name, n in counts.most_common() if n]
        yield phrase("checklist.verdict_sets.explained", parts=parts)
    elif counts.total():
        yield phrase("checklist.verdict_sets.unexplained")


def tables(evidence: "Evidence") -> dict[str, list[dict[str, Any]]]:
    every = list(evidence.checkable.items())
    if len(every) > limits.TABLE_ROWS:
        every.sort(key=lambda item: item[1].p_raw)
    rows = [_table_row(*sides, row, evidence) for sides, row in every[: limits.TABLE_ROWS]]
    rows += [{}] * len(every[limits.TABLE_ROWS :])  # the rest are only counted
    return {
        "comparisons": [row | {"notable": row.get("decided")} for row in rows],
        "sizes": rows,
        "changes": rows,
        "sets": set_sizes([panel for panel in evidence.panels if panel.grades]),
    }


def _table_row(a: Panel, b: Panel, row: Comparison, evidence: "Evidence") -> dict[str, Any]:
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
    decided = regressed or row.verdict in DECIDED
    return vars(row) | {"said": said, "blame": blame, "same": same, "decided": decided}
