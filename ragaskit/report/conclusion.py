"""The sentences that open a report: the answer, what stands in its way, and the next step.

`points` puts them in order: the gate, which configuration to use, who beats whom, and then the
problems. The sentences themselves are in `wording/en/conclusion.toml`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter

from ragaskit.checks.agreement import UNRELIABLE
from ragaskit.checks.comparisons import DECIDED, WINS, Comparison
from ragaskit.checks.denominator import HARMLESS_SHARE
from ragaskit.checks.evidence import Evidence
from ragaskit.claims.claim import ClaimResult
from ragaskit.finding import Finding
from ragaskit.render.blocks import Point
from ragaskit.report import corrections, explore, sections
from ragaskit.report.sections import MergedFinding
from ragaskit.stats import TOLERANCE
from ragaskit.study.panel import Panel
from ragaskit.wording import Phrase, Wording, phrase

_ORDER = ("error", "warning", "good", "note")
_MOST_NAMED = 3
# Findings that no verdict allows for, and that can make a win mean something else.
_DOUBTS = (
    "findings.not_a_ratio",
    "findings.failures_as_zero",
    "findings.contexts_are_references",
    "findings.constant_scores",
    "findings.testsets_differ.references",
    "findings.ragas_versions_differ",
    "findings.change_unconfirmed",
)
_TOO_WIDE = 0.5  # an interval that covers this much of the scale says next to nothing


def points(evidence: Evidence, results: Sequence[ClaimResult], say: Wording) -> list[Point]:
    """Return the conclusion, in order of consequence."""
    wins = _wins(evidence)
    # A judge that people contradict puts all that follows in doubt.
    disputed = [finding for finding in evidence.findings if finding.code == UNRELIABLE]
    doubts = [f for f in evidence.findings if _is_doubt(f) and _affects(f, wins)]
    lead = [*_gate(evidence, results, say), *_headlines(disputed, say)]
    answer = [
        *_choices(evidence, wins, say),
        *_headlines(doubts, say),
        *_differences(evidence, doubts, say),
    ]
    rest = []
    if not (disputed or evidence.checkable or evidence.published):
        rest += _widest_interval(evidence, say)
    rest += _problems(evidence, disputed + doubts, say)
    rest += [Point("note", say(note)) for note in evidence.study.notes]
    rest += explore.points(evidence, say)
    renumbered = sections.renumbering_note(evidence.findings_of("gate"), evidence)
    if renumbered:
        rest.append(Point("note", say(renumbered)))
    if evidence.published:
        lead += corrections.points(results, True, say)
    else:
        rest += corrections.points(results, False, say)
    rest.sort(key=lambda point: _ORDER.index(point.tone))
    # A winner is what the reader came for, unless there is a gate. Otherwise errors come first.
    if not wins or evidence.baseline or evidence.floors:
        while rest and rest[0].tone == "error":
            lead.append(rest.pop(0))
    return lead + answer + rest


def gate_failures(evidence: Evidence, results: Sequence[ClaimResult], say: Wording) -> list[str]:
    """Say why the gate fails: each error, and each claim that is wrong or could not be checked."""
    errors = [finding for finding in evidence.findings if finding.severity == "error"]
    reasons = []
    for kind in _by_kind(errors, say):
        reasons += [merged.headline(say) for merged in kind]
    for result in results:
        if result.failed or (result.verdict == "uncheckable" and evidence.published):
            reasons.append(say("conclusion.gate.claim", text=result.claim.text, why=result.problem))
    return list(dict.fromkeys(reasons))


def _gate(evidence: Evidence, results: Sequence[ClaimResult], say: Wording) -> list[Point]:
    """Say whether the gate passes, if there is one, and how large a drop it could have missed."""
    if not (evidence.baseline or evidence.floors):
        return []
    if gate_failures(evidence, results, say):
        return [Point("error", say("conclusion.gate.failed"))]
    said = [say("conclusion.gate.passed")]
    if evidence.floors:
        said.append(say("conclusion.gate.floors"))
    missed = {}  # the share of the scale that could be lost unseen: the metric
    for (a, b), row in evidence.checkable.items():
        # With no judge, any drop past the margin fails. A gain or a tie leaves no room for one.
        if (a.repeatable and b.repeatable) or row.negligible or row.wins:
            missed[evidence.margin] = a.metric
        else:
            missed[max(row.detectable / a.metric.span, evidence.margin)] = a.metric
    if missed:
        metric = missed[max(missed)]
        facts = {"baseline": evidence.baseline, "metric": metric.name}
        said.append(say("conclusion.gate.held", drop=max(missed) * metric.span, **facts))
    return [Point("good", say.sentences(*said))]


def _uncontradicted(evidence: Evidence) -> list[Comparison]:
    """Return the comparisons that could be made, less those that people's labels contradict."""
    contradicts = evidence.judge_check.contradicts
    return [row for sides, row in evidence.checkable.items() if not contradicts(sides)]


def _wins(evidence: Evidence) -> list[Comparison]:
    """Return the differences that should decide a choice."""
    rows = _uncontradicted(evidence)
    return [row for row in rows if row.wins and row.better and not row.negligible]


def net_wins(evidence: Evidence) -> Counter[str]:
    """Count each configuration's wins less its losses."""
    counts: Counter[str] = Counter()
    for row in _wins(evidence):
        counts[row.ahead] += 1
        counts[row.behind] -= 1
    return counts


def _is_doubt(finding: Finding) -> bool:
    """Whether a finding can make a win mean something else."""
    return finding.severity != "note" and finding.detail.key.startswith(_DOUBTS)


def _affects(finding: Finding, rows: list[Comparison]) -> bool:
    """Whether a finding concerns the scores that one of the comparisons rests on."""
    for row in rows:
        is_of_config = not finding.configs or row.a in finding.configs or row.b in finding.configs
        if is_of_config and finding.metric in (None, row.metric):
            return True
    return False


def _choices(evidence: Evidence, wins: list[Comparison], say: Wording) -> Iterator[Point]:
    """Say which configuration to use, in each group of those that could be compared."""
    groups = {config: frozenset([config]) for config in evidence.study.configs}
    for row in evidence.checkable.values():
        if row.b not in groups[row.a]:
            joined = groups[row.a] | groups[row.b]
            groups |= dict.fromkeys(joined, joined)
    for group in dict.fromkeys(groups.values()):
        own = [row for row in wins if row.a in group]
        if own:
            yield _choice(group, own, evidence, say)


def _choice(
    group: frozenset[str], wins: list[Comparison], evidence: Evidence, say: Wording
) -> Point:
    """Name the leaders, which win on some metric and lose on none."""
    net = net_wins(evidence)
    beaten = {row.behind for row in wins} | {config for config, _ in evidence.regressions}
    unbeaten = [name for name in evidence.study.configs if name in group and name not in beaten]
    leaders = sorted([name for name in unbeaten if net[name]], key=lambda name: -net[name])
    if not leaders:
        return Point("warning", say("conclusion.choice.trade_off"))
    # Candidates meet only the baseline, so one that has not lost has shown nothing by that.
    tied = [name for name in unbeaten if name not in leaders and not evidence.baseline]
    own = [row for row in wins if row.ahead == leaders[0]]
    # To beat only the worst of several on a metric is not to lead on it.
    beats = Counter(row.metric for row in own)
    facts = {
        "leaders": leaders,
        "level": tied,
        "all": leaders + tied,
        "n": len(tied),
        "baseline": evidence.baseline,
        "metrics": [metric for metric, n in beats.items() if n == max(beats.values())],
    }
    if len(leaders) > 1:
        key = "several_beat" if evidence.baseline else "several"
    elif any(_is_doubt(finding) and _affects(finding, own) for finding in evidence.findings):
        return Point("warning", say("conclusion.choice.doubted", **facts))
    elif leaders == [evidence.baseline]:
        return Point("note", say("conclusion.choice.keep", **facts))
    elif tied:
        key = "leader"
    else:
        key = "one" if any(row.verdict == "supported" for row in own) else "likely_one"
    said = say(f"conclusion.choice.{key}", **facts)
    for finding in evidence.findings:
        if (finding.severity == "error" or _is_doubt(finding)) and _affects(finding, wins):
            return Point("warning", say.sentences(said, say("conclusion.choice.caveat")))
    return Point("good", said)


def _by_outcome(evidence: Evidence, doubts: list[Finding]) -> dict[str, list[Comparison]]:
    """Group the comparisons by their label, or as "doubted". The gate has told of regressions."""
    original: dict[str, str] = {}
    for finding in evidence.findings:
        if finding.code == "same_scores":
            original |= dict.fromkeys(finding.configs, finding.configs[0])
    rows: dict[str, list[Comparison]] = defaultdict(list)
    for row in _uncontradicted(evidence):
        # One run under two names is no evidence that two configurations are equivalent.
        is_copy = not row.delta and original.get(row.a, row.a) == original.get(row.b)
        if is_copy or (row.b, row.metric) in evidence.regressions:
            continue
        is_doubted = row.label in WINS and any(_affects(finding, [row]) for finding in doubts)
        rows["doubted" if is_doubted else row.label].append(row)
    return rows


def _differences(evidence: Evidence, doubts: list[Finding], say: Wording) -> Iterator[Point]:
    """Say who beats whom, and what became of the other pairs."""
    rows = _by_outcome(evidence, doubts)
    decided = [label for label in (*DECIDED, "doubted") if rows[label]]
    for label in decided:
        yield Point("note", say(f"conclusion.{label}", **_who_beats_whom(rows[label], evidence)))

    undecided = rows["inconclusive"]
    counts = Counter(row.doubt for row in undecided)
    counts.update("equivalent" for _ in rows["equivalent"] + rows["negligible"])
    parts: list[Phrase] = []
    for why, n in counts.most_common():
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
        most_sensitive = min(undecided, key=lambda row: row.detectable / metrics[row.metric].span)
        reach = say("conclusion.reach", **vars(most_sensitive))
        yield Point("warning", say.sentences(say("conclusion.no_winner", parts=parts), reach))


def _who_beats_whom(rows: list[Comparison], evidence: Evidence) -> dict[str, object]:
    """Return clauses that name the widest gaps, and a count of the others."""
    by_leader: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for row in rows:
        by_leader[row.metric, row.ahead].append(row)
    # Leaders that beat the same configurations on a metric are named together.
    alike: dict[tuple[str, ...], list[Comparison]] = defaultdict(list)
    for (metric, _), own in by_leader.items():
        alike[metric, *sorted(row.behind for row in own)] += own

    def widest(group: list[Comparison]) -> float:
        return max(abs(row.delta) for row in group) / evidence.study.metrics[group[0].metric].span

    groups = sorted(alike.values(), key=widest, reverse=True)
    gaps: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[Phrase]] = defaultdict(list)
    for group in groups[:_MOST_NAMED]:
        ahead = tuple(dict.fromkeys(row.ahead for row in group))
        behind = tuple(dict.fromkeys(row.behind for row in group))
        key = "conclusion.ahead" if group[0].better else "conclusion.higher"
        gaps[key, ahead, behind].append(_gap(group))
    named = []
    for (key, ahead, behind), sizes in gaps.items():
        named.append(phrase(key, ahead=_few(ahead), behind=_few(behind), n=len(ahead), gaps=sizes))
    return {"named": named, "more": _more(sum(map(len, groups[_MOST_NAMED:])))}


def _gap(rows: list[Comparison]) -> Phrase:
    """Say on which metric, and by how much. Of one pair, also count the questions each way."""
    first, sizes = rows[0], [abs(row.delta) for row in rows]
    decimals = 2 if min(sizes) >= 0.02 else 3
    low, high = f"{min(sizes):.{decimals}f}", f"{max(sizes):.{decimals}f}"
    gap = low if low == high else phrase("common.span", low=low, high=high)
    if len(rows) > 1 or not first.better:
        return phrase("conclusion.gap", metric=first.metric, gap=gap)
    up, down = (first.gained, first.lost) if first.ahead == first.b else (first.lost, first.gained)
    return phrase("conclusion.counted_gap", **vars(first), gap=gap, up=up, down=down)


def _few(configs: Sequence[str]) -> Sequence[str] | Phrase:
    if len(configs) <= _MOST_NAMED + 1:
        return configs
    return phrase("conclusion.and_others", first=configs[0], n=len(configs) - 1)


def _more(count: int) -> Phrase | str:
    return phrase("conclusion.more", n=count) if count else ""


def _widest_interval(evidence: Evidence, say: Wording) -> list[Point]:
    """Name the least certain mean. With nothing to compare, that is the answer."""
    errors = [f for f in evidence.findings_of("validity") if f.severity == "error"]
    invalid = {(finding.configs[0], finding.metric) for finding in errors}
    panels = [p for p in evidence.current if p.count and (p.config, p.metric.name) not in invalid]
    if not panels:
        return []
    widest = max(panels, key=_interval_share)
    whose = (
        phrase("conclusion.whose", config=widest.config) if len(evidence.study.configs) > 1 else ""
    )
    if _interval_share(widest) > _TOO_WIDE:
        return [Point("warning", say("conclusion.too_few", **vars(widest.level), whose=whose))]
    return [Point("note", say("conclusion.range", **vars(widest.level), whose=whose))]


def _interval_share(panel: Panel) -> float:
    """Return the share of the scale that the mean's interval covers."""
    return (panel.level.high - panel.level.low) / panel.metric.span


def _problems(evidence: Evidence, said: list[Finding], say: Wording) -> Iterator[Point]:
    """Yield the gate's findings, then the others that are not yet `said`, then missing scores."""
    gated = evidence.findings_of("gate")
    told = set(map(id, gated + said))
    others, dropped = [], []
    for finding in evidence.findings:
        if finding.severity == "note" or id(finding) in told:
            continue
        if finding.code != "rows_dropped":
            others.append(finding)
        elif finding.detail.facts["failed"] > HARMLESS_SHARE:  # a few are left to the checklist
            dropped.append(finding)
    yield from _headlines(gated + others, say)
    yield from _missing_scores(dropped, evidence, say)


def _by_kind(findings: list[Finding], say: Wording) -> Iterator[list[MergedFinding]]:
    """Group the errors, and the other findings that have a headline, by kind and severity."""
    kinds: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.severity == "error" or sections.headline_key(finding, say):
            kinds[finding.detail.key, finding.severity].append(finding)
    for alike in kinds.values():
        yield sections.merge(alike, MergedFinding.headline, say)


def _headlines(findings: list[Finding], say: Wording) -> Iterator[Point]:
    """Yield one sentence for each kind of finding, with a count of the others of its kind."""
    for merged, *others in _by_kind(findings, say):
        yield Point(merged.first.severity, merged.headline(say, _more(len(others))))


def _missing_scores(dropped: list[Finding], evidence: Evidence, say: Wording) -> Iterator[Point]:
    """Name the metrics that have no score at all, and then the worst loss of scores."""
    scored = {panel.metric.name for panel in evidence.current if panel.count}
    empty = list(dict.fromkeys(f.metric for f in dropped if f.metric not in scored))
    if empty:
        yield Point("error", say("conclusion.unscored", metrics=empty, n=len(empty)))
    partly = [finding for finding in dropped if finding.metric in scored]
    if not partly:
        return
    worst, *others = sorted(
        partly, key=lambda f: (f.severity != "error", -f.detail.facts["failed"])
    )
    facts = worst.detail.facts | {"metric": worst.metric, "config": worst.configs[0], "also": ""}
    if others:
        metrics = list(dict.fromkeys(finding.metric for finding in others))
        facts["also"] = phrase("conclusion.dropped_too", n=len(others), metrics=metrics)
    key = "all_dropped" if worst.detail.key.endswith(".none") else "dropped"
    yield Point(worst.severity, say(f"conclusion.{key}", **facts))


def next_step(evidence: Evidence, results: Sequence[ClaimResult], say: Wording) -> str:
    """Say the one thing that is most worth doing now."""
    if any(result.failed for result in results):
        return say("conclusion.next.correct")
    if not evidence.panels:
        return say("conclusion.next.rows")
    errors = [finding for finding in evidence.findings if finding.severity == "error"]
    # Dropped rows tend to have another error, such as empty references, for their cause.
    urgent = [error for error in errors if error.code != "rows_dropped"] + errors
    urgent += [f for f in evidence.findings if _is_doubt(f) or f.code == "judges_differ"]
    if urgent:
        return say(f"findings.{urgent[0].code}.action")
    wins = _wins(evidence)
    if wins:
        key = "adopt" if any(row.verdict == "supported" for row in wins) else "confirm"
        return say(f"conclusion.next.{key}")
    return _step_with_no_winner(evidence, results, say)


def _step_with_no_winner(evidence: Evidence, results: Sequence[ClaimResult], say: Wording) -> str:
    # Gaps that are large enough to matter, and that more questions could show.
    promising = []
    for (a, _), row in evidence.checkable.items():
        matters = abs(row.delta) >= evidence.margin * a.metric.span - TOLERANCE
        is_open = row.verdict in ("inconclusive", "this_set_only") and row.same_inputs < row.paired
        if matters and is_open and (row.questions_needed or 0) > row.paired:
            promising.append(row)
    if promising:
        nearest = min(promising, key=attrgetter("questions_needed"))
        return say("conclusion.next.questions", **vars(nearest) | {"gap": abs(nearest.delta)})
    if any(panel.count and _interval_share(panel) > _TOO_WIDE for panel in evidence.current):
        return say("conclusion.next.more_questions")
    if (evidence.baseline or evidence.floors) and not gate_failures(evidence, results, say):
        return say("conclusion.next.go_ahead")
    if any(noise.basis == "unmeasured" for noise in evidence.noise.values()):
        return say("conclusion.next.replay")
    return say("conclusion.next.quote")
