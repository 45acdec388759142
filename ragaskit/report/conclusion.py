"""The sentences that open a report: the answer, what stands in its way, and the next step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from ragaskit.checks.agreement import UNRELIABLE
from ragaskit.checks.comparisons import DECIDED, WINS, Comparison
from ragaskit.checks.denominator import HARMLESS_SHARE
from ragaskit.checks.evidence import Evidence
from ragaskit.finding import Finding
from ragaskit.render.blocks import Point, Tone
from ragaskit.report import corrections, findings
from ragaskit.report.parts import Audit
from ragaskit.stats import TOLERANCE
from ragaskit.study.panel import Panel
from ragaskit.wording import Phrase, Wording, phrase

_ORDER = ("error", "warning", "good", "note")
_MOST_NAMED = 3
# Findings that no verdict allows for, and that can make a win mean something else.
_UNDERMINING = (
    "findings.not_a_ratio",
    "findings.failures_as_zero",
    "findings.contexts_are_references",
    "findings.constant_scores",
    "findings.testsets_differ.references",
    "findings.ragas_versions_differ",
    "findings.change_unconfirmed",
)
_TOO_WIDE = 0.5  # an interval that covers this much of the scale says next to nothing


def points(audit: Audit, added: list[Point], say: Wording) -> list[Point]:
    """The conclusion, in order of consequence. `added` is what the report's other parts say."""
    evidence = audit.evidence
    lead, claims = (
        list(_gate(audit, say)),
        list(corrections.points(audit.results, bool(evidence.published), say)),
    )
    wins = _wins(evidence)
    # A judge that people contradict puts all that follows in doubt.
    disputed = [finding for finding in evidence.findings if finding.code == UNRELIABLE]
    lead += _headlines(disputed, say)
    doubts = [finding for finding in evidence.findings if _undermines(finding, wins)]
    rest = [] if disputed else list(_range(evidence, say))
    rest += _problems(evidence, disputed + doubts, say)
    rest += [Point("note", say(note)) for note in evidence.study.notes]
    rest += added
    if evidence.published:
        lead += claims
    else:
        rest += claims
    rest.sort(key=lambda point: _ORDER.index(point.tone))
    errors = [point for point in rest if point.tone == "error"]
    answer = [
        *_choices(evidence, wins, say),
        *_headlines(doubts, say),
        *_differences(evidence, doubts, say),
    ]
    # A winner is what the reader came for, unless a gate has failed. Otherwise errors come first.
    if wins and not (_is_gated(evidence) and errors):
        return [*lead, *answer, *rest]
    return [*lead, *errors, *answer, *rest[len(errors) :]]


def failures(audit: Audit, say: Wording) -> list[str]:
    """Why the gate fails: each error, and each claim that is wrong or could not be checked."""
    errors = [finding for finding in audit.evidence.findings if finding.severity == "error"]
    reasons = [point.text for point in _headlines(errors, say, every=True)]
    for result in audit.results:
        if result.failed or (result.verdict == "uncheckable" and audit.evidence.published):
            reasons.append(say("conclusion.gate.claim", text=result.claim.text, why=result.problem))
    return list(dict.fromkeys(reasons))


def _is_gated(evidence: Evidence) -> bool:
    return bool(evidence.baseline or evidence.floors)


def _gate(audit: Audit, say: Wording) -> Iterator[Point]:
    evidence = audit.evidence
    if not _is_gated(evidence):
        return
    if failures(audit, say):
        yield Point("error", say("conclusion.gate.failed"))
        return
    said = [phrase("conclusion.gate.passed")]
    if evidence.floors:
        said.append(phrase("conclusion.gate.floors"))
    unseen = {}
    for (a, b), row in evidence.checkable.items():
        # With no judge, any drop past the margin fails. A gain or a tie leaves no room for one.
        is_ruled_out = (a.repeatable and b.repeatable) or row.negligible or row.wins
        share = 0 if is_ruled_out else row.detectable / a.metric.span
        unseen[max(share, evidence.margin)] = a.metric
    if unseen:
        metric = unseen[max(unseen)]
        facts = {"baseline": evidence.baseline, "metric": metric.name}
        said.append(phrase("conclusion.gate.held", drop=max(unseen) * metric.span, **facts))
    yield Point("good", say.sentences(*said))


def _wins(evidence: Evidence) -> list[Comparison]:
    """The differences that should decide a choice."""
    return [row for row in _standing(evidence) if row.wins and row.better and not row.negligible]


def _standing(evidence: Evidence) -> list[Comparison]:
    """The comparisons that could be made, less those that people's labels contradict."""
    contradicts = evidence.judge_check.contradicts
    return [row for sides, row in evidence.checkable.items() if not contradicts(sides)]


def standings(evidence: Evidence) -> Counter[str]:
    """Each configuration's wins less its losses."""
    wins = _wins(evidence)
    score = Counter(row.ahead for row in wins)
    score.subtract(row.behind for row in wins)
    return score


def _rivals(evidence: Evidence) -> list[set[str]]:
    """The sets of configurations that could be compared with one another."""
    sets = {config: {config} for config in evidence.study.configs}
    for row in evidence.checkable.values():
        if sets[row.a] is not sets[row.b]:
            joined = sets[row.a] | sets[row.b]
            sets |= dict.fromkeys(joined, joined)
    return list({id(rivals): rivals for rivals in sets.values()}.values())


def _choices(evidence: Evidence, wins: list[Comparison], say: Wording) -> Iterator[Point]:
    """Which configuration to use: one that loses on no metric, and wins on some."""
    score = standings(evidence)
    beaten = {row.behind for row in wins} | {config for config, _ in evidence.regressions}
    for rivals in _rivals(evidence):
        own = [row for row in wins if row.a in rivals]
        if not own:
            continue
        unbeaten = [name for name in evidence.study.configs if name in rivals - beaten]
        leaders = sorted(filter(score.get, unbeaten), key=score.__getitem__, reverse=True)
        # Candidates meet only the baseline, so one that has not lost has shown nothing by that.
        level = [] if evidence.baseline else [name for name in unbeaten if name not in leaders]
        yield _choice(leaders, level, own, evidence, say)


def _choice(
    leaders: list[str], level: list[str], wins: list[Comparison], evidence: Evidence, say: Wording
) -> Point:
    """`leaders` win and never lose; those that are `level` do neither."""
    if not leaders:
        return Point("warning", say("conclusion.choice.trade_off"))
    own = [row for row in wins if row.ahead == leaders[0]]
    # To beat only the worst of several on a metric is not to lead on it.
    beats = Counter(row.metric for row in own)
    facts: dict[str, object] = {
        "leaders": leaders,
        "level": level,
        "all": leaders + level,
        "n": len(level),
        "baseline": evidence.baseline,
        "metrics": [metric for metric, n in beats.items() if n == max(beats.values())],
    }
    if len(leaders) > 1:
        key = "several_beat" if evidence.baseline else "several"
    elif any(_undermines(finding, own) for finding in evidence.findings):
        return Point("warning", say("conclusion.choice.doubted", **facts))
    elif leaders == [evidence.baseline]:
        return Point("note", say("conclusion.choice.keep", **facts))
    elif level:
        key = "leader"
    else:
        key = "one" if any(row.verdict == "supported" for row in own) else "likely_one"
    said = say(f"conclusion.choice.{key}", **facts)
    if any(_is_grave(finding) and _touches(finding, wins) for finding in evidence.findings):
        return Point("warning", say.sentences(said, phrase("conclusion.choice.caveat")))
    return Point("good", said)


def _is_grave(finding: Finding) -> bool:
    is_doubt = finding.severity == "warning" and finding.detail.key.startswith(_UNDERMINING)
    return is_doubt or finding.severity == "error"


def _touches(finding: Finding, wins: list[Comparison]) -> bool:
    """Whether a finding concerns the scores that one of the wins rests on."""
    return any(
        finding.metric in (None, row.metric)
        and (not finding.configs or row.a in finding.configs or row.b in finding.configs)
        for row in wins
    )


def _undermines(finding: Finding, wins: list[Comparison]) -> bool:
    is_doubt = _is_grave(finding) and finding.detail.key.startswith(_UNDERMINING)
    return is_doubt and _touches(finding, wins)


def _differences(evidence: Evidence, doubts: list[Finding], say: Wording) -> Iterator[Point]:
    """Who beats whom, and what became of the other pairs. The gate has told of regressions."""
    rows: dict[str, list[Comparison]] = {}
    twins = [finding.configs for finding in evidence.findings if finding.code == "same_scores"]
    original = {config: configs[0] for configs in twins for config in configs}
    doubted = {(f.metric, config) for f in doubts for config in f.configs or (None,)}
    for row in _standing(evidence):
        # One run under two names is no evidence that two configurations are equivalent.
        is_copy = not row.delta and original.get(row.a, row.a) == original.get(row.b)
        if is_copy or (row.b, row.metric) in evidence.regressions:
            continue
        label = row.label
        if label in WINS and doubted.intersection(
            product((row.metric, None), (row.a, row.b, None))
        ):
            label = "doubted"
        rows.setdefault(label, []).append(row)
    decided = [label for label in (*DECIDED, "doubted") if label in rows]
    for label in decided:
        groups = _alike(rows[label], evidence)
        named, more = _clauses(groups[:_MOST_NAMED]), _more(sum(map(len, groups[_MOST_NAMED:])))
        yield Point("note", say(f"conclusion.{label}", named=named, more=more))
    undecided = rows.get("inconclusive", [])
    counts = Counter(row.doubt for row in undecided)
    counts["equivalent"] = len(rows.get("equivalent", [])) + len(rows.get("negligible", []))
    parts: list[Phrase] = []
    for why, n in (+counts).most_common():
        count = phrase("conclusion.count" if parts else "conclusion.differences", n=n)
        parts.append(phrase(f"conclusion.doubt.{why}", count=count, n=n, margin=evidence.margin))
    if not parts:
        return
    if decided or evidence.regressions:
        yield Point("note", say("conclusion.others", parts=parts))
    elif not undecided:
        yield Point("good", say("conclusion.all_equivalent", margin=evidence.margin))
    elif evidence.baseline:  # a gate does not ask for a winner, and says itself what it could miss
        yield Point("note", say("conclusion.no_winner", parts=parts))
    else:
        metrics = evidence.study.metrics
        keenest = min(undecided, key=lambda row: row.detectable / metrics[row.metric].span)
        reach = phrase("conclusion.reach", **vars(keenest))
        yield Point("warning", say.sentences(phrase("conclusion.no_winner", parts=parts), reach))


def _alike(rows: list[Comparison], evidence: Evidence) -> list[list[Comparison]]:
    """Groups in which each side ahead beats each side behind on one metric, widest gap first."""
    metrics = evidence.study.metrics
    by_leader: dict[tuple[str, str], list[Comparison]] = {}
    for row in rows:
        by_leader.setdefault((row.metric, row.ahead), []).append(row)
    alike: dict[tuple[object, ...], list[Comparison]] = {}
    for (metric, _), own in by_leader.items():
        alike.setdefault((metric, *sorted(row.behind for row in own)), []).extend(own)

    def widest(own: list[Comparison]) -> float:
        return max(abs(row.delta) for row in own) / metrics[own[0].metric].span

    return sorted(alike.values(), key=widest, reverse=True)


def _clauses(groups: list[list[Comparison]]) -> list[Phrase]:
    """Who beats whom, and then on which metrics by how much."""
    gaps: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[Phrase]] = {}
    for rows in groups:
        ahead = tuple(dict.fromkeys(row.ahead for row in rows))
        behind = tuple(dict.fromkeys(row.behind for row in rows))
        key = "conclusion.ahead" if rows[0].better else "conclusion.higher"
        gaps.setdefault((key, ahead, behind), []).append(_gap(rows))
    return [
        phrase(key, ahead=_named(ahead), behind=_named(behind), n=len(ahead), gaps=own)
        for (key, ahead, behind), own in gaps.items()
    ]


def _gap(rows: list[Comparison]) -> Phrase:
    first, sizes = rows[0], [abs(row.delta) for row in rows]
    decimals = 2 if min(sizes) >= 0.02 else 3
    low, high = (f"{size:.{decimals}f}" for size in (min(sizes), max(sizes)))
    gap = low if low == high else phrase("common.span", low=low, high=high)
    if len(rows) > 1 or not first.better:
        return phrase("conclusion.gap", metric=first.metric, gap=gap)
    up, down = (first.gained, first.lost) if first.ahead == first.b else (first.lost, first.gained)
    return phrase("conclusion.counted_gap", **vars(first), gap=gap, up=up, down=down)


def _named(configs: Sequence[str]) -> Sequence[str] | Phrase:
    if len(configs) <= _MOST_NAMED + 1:
        return configs
    return phrase("conclusion.and_others", first=configs[0], n=len(configs) - 1)


def _more(count: int) -> Phrase | str:
    return phrase("conclusion.more", n=count) if count else ""


def _range(evidence: Evidence, say: Wording) -> Iterator[Point]:
    """With nothing to compare, the answer is how far the means can be trusted."""
    errors = [f for f in evidence.findings_of("validity") if f.severity == "error"]
    unfit = {(finding.configs[0], finding.metric) for finding in errors}
    panels = [p for p in evidence.current if p.count and (p.config, p.metric.name) not in unfit]
    if not panels or evidence.checkable or evidence.published:
        return
    widest = max(panels, key=_width)
    key = "conclusion.too_few" if _width(widest) > _TOO_WIDE else "conclusion.range"
    whose = phrase("conclusion.whose", config=widest.config) if evidence.study.configs[1:] else ""
    tone: Tone = "warning" if _width(widest) > _TOO_WIDE else "note"
    yield Point(tone, say(key, **vars(widest.level), whose=whose))


def _width(panel: Panel) -> float:
    return (panel.level.high - panel.level.low) / panel.metric.span


def _problems(evidence: Evidence, said: list[Finding], say: Wording) -> Iterator[Point]:
    """The gate's own findings, then the rest but those already `said`, then missing scores."""
    gated = evidence.findings_of("gate")
    yield from _headlines(gated, say)
    told = set(map(id, [*gated, *said]))
    rest = [f for f in evidence.findings if id(f) not in told and f.code != "rows_dropped"]
    yield from _headlines([finding for finding in rest if finding.severity != "note"], say)
    yield from _missing(evidence, say)


def _headlines(problems: Sequence[Finding], say: Wording, every: bool = False) -> Iterator[Point]:
    """A sentence for each kind of finding, or with `every` for each that reads differently."""
    kinds: dict[tuple[str, str], list[Finding]] = {}
    for finding in problems:
        if finding.severity == "error" or findings.headline_key(finding, say):
            kinds.setdefault((finding.detail.key, finding.severity), []).append(finding)
    for alike in kinds.values():
        lines = findings.merged(alike, lambda finding: findings.Line(finding, [], []).headline(say))
        shown = lines if every else lines[:1]
        for line in shown:
            yield Point(line.first.severity, line.headline(say, _more(len(lines) - len(shown))))


def _missing(evidence: Evidence, say: Wording) -> Iterator[Point]:
    """Scores that failed, as against those that were excluded. A few are left to the checklist."""
    failed = [f for f in evidence.findings if f.code == "rows_dropped" and f.severity != "note"]
    failed = [finding for finding in failed if finding.detail.facts["failed"] > HARMLESS_SHARE]
    scored = {panel.metric.name for panel in evidence.current if panel.count}
    empty = list(dict.fromkeys(f.metric for f in failed if f.metric not in scored))
    if empty:
        yield Point("error", say("conclusion.unscored", metrics=empty, n=len(empty)))
    failed = [finding for finding in failed if finding.metric in scored]
    if not failed:
        return
    failed.sort(key=lambda finding: (finding.severity != "error", -finding.detail.facts["failed"]))
    worst, *others = failed
    facts = worst.detail.facts | {"metric": worst.metric, "config": worst.configs[0], "also": ""}
    if others:
        metrics = list(dict.fromkeys(finding.metric for finding in others))
        facts["also"] = phrase("conclusion.dropped_too", n=len(others), metrics=metrics)
    key = "all_dropped" if worst.detail.key.endswith(".none") else "dropped"
    yield Point(worst.severity, say(f"conclusion.{key}", **facts))


def next_step(audit: Audit, say: Wording) -> str:
    """The one thing that is most worth doing now."""
    evidence = audit.evidence
    if any(result.failed for result in audit.results):
        return say("conclusion.next.correct")
    if not evidence.panels:
        return say("conclusion.next.rows")
    errors = [finding for finding in evidence.findings if finding.severity == "error"]
    if errors:
        # Empty references are the cause of the rows that they drop.
        first = next((error for error in errors if error.code != "rows_dropped"), errors[0])
        return say(f"findings.{first.code}.action")
    wins = _wins(evidence)
    # Scores that are in doubt, or judges that differ, are to be cleared up before all else.
    for finding in evidence.findings:
        if _is_grave(finding) or finding.code == "judges_differ":
            return say(f"findings.{finding.code}.action")
    if wins:
        key = "adopt" if any(row.verdict == "supported" for row in wins) else "confirm"
        return say(f"conclusion.next.{key}")
    passed = _is_gated(evidence) and not failures(audit, say)
    return _step_with_no_winner(evidence, passed, say)


def _step_with_no_winner(evidence: Evidence, gate_passed: bool, say: Wording) -> str:
    undecided = [row for row in evidence.checkable.values() if _is_worth_showing(row, evidence)]
    if undecided:
        nearest = min(undecided, key=lambda row: row.questions_needed or 0)
        return say("conclusion.next.questions", **vars(nearest) | {"gap": abs(nearest.delta)})
    if any(panel.count and _width(panel) > _TOO_WIDE for panel in evidence.current):
        return say("conclusion.next.more_questions")
    if gate_passed:
        return say("conclusion.next.go_ahead")
    if any(noise.basis == "unmeasured" for noise in evidence.noise.values()):
        return say("conclusion.next.replay")
    return say("conclusion.next.quote")


def _is_worth_showing(row: Comparison, evidence: Evidence) -> bool:
    """Whether more questions could show the gap, and it would then be large enough to matter."""
    matters = (
        abs(row.delta) >= evidence.margin * evidence.study.metrics[row.metric].span - TOLERANCE
    )
    is_open = row.verdict in ("inconclusive", "this_set_only") and row.same_inputs < row.paired
    return matters and is_open and (row.questions_needed or 0) > row.paired
