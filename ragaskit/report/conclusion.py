"""The sentences that open a report: the answer, what stands in its way, and the next step."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ragaskit.checks.comparisons import DECIDED, Comparison
from ragaskit.checks.denominator import HARMLESS_SHARE
from ragaskit.checks.evidence import Evidence
from ragaskit.finding import Finding
from ragaskit.render.blocks import Point, Tone
from ragaskit.report import erratum, findings
from ragaskit.report.parts import Audit
from ragaskit.study.panel import Panel
from ragaskit.wording import Phrase, Wording, phrase

_ORDER = ("error", "warning", "good", "note")
_MOST_NAMED = 3
_TOO_WIDE = 0.5  # an interval that covers this much of the scale says next to nothing


def points(audit: Audit, added: list[Point], say: Wording) -> list[Point]:
    """The conclusion, in order of consequence. `added` is what the report's other parts say."""
    evidence = audit.evidence
    lead, claims = list(_gate(audit, say)), list(erratum.points(audit, say))
    rest = [*_problems(evidence, say), *added]
    if evidence.published:
        lead += claims
    else:
        rest += claims
    rest += [Point("note", say(note)) for note in evidence.study.notes]
    rest.sort(key=lambda point: _ORDER.index(point.tone))
    errors = [point for point in rest if point.tone == "error"]
    answer = [*_choices(evidence, say), *_differences(evidence, say), *_range(evidence, say)]
    # A winner is what the reader came for, unless a gate has failed. Otherwise errors come first.
    if _wins(evidence) and not (_is_gated(evidence) and errors):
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
    if reasons := failures(audit, say):
        yield Point("error", say("conclusion.gate.failed", n=len(reasons)))
        return
    said = [phrase("conclusion.gate.passed")]
    if evidence.floors:
        said.append(phrase("conclusion.gate.floors"))
    # With no judge, any drop past the margin fails.
    unseen = {}
    for (a, b), row in evidence.checkable.items():
        share = 0 if a.repeatable and b.repeatable else row.detectable / a.metric.span
        unseen[max(share, evidence.margin)] = a.metric
    if unseen:
        metric = unseen[max(unseen)]
        facts = {"baseline": evidence.baseline, "metric": metric.name}
        said.append(phrase("conclusion.gate.held", drop=max(unseen) * metric.span, **facts))
    yield Point("good", say.sentences(*said))


def _wins(evidence: Evidence) -> list[Comparison]:
    """The differences that should decide a choice."""
    rows = evidence.checkable.values()
    return [row for row in rows if row.wins and row.better and not row.negligible]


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


def _choices(evidence: Evidence, say: Wording) -> Iterator[Point]:
    """Which configuration to use: one that loses on no metric, and wins on some."""
    wins, score = _wins(evidence), standings(evidence)
    for rivals in _rivals(evidence):
        own = [row for row in wins if row.a in rivals]
        if not own:
            continue
        beaten = {row.behind for row in own}
        unbeaten = [name for name in evidence.study.configs if name in rivals - beaten]
        unbeaten.sort(key=lambda name: -score[name])
        leaders = [name for name in unbeaten if score[name]]
        best = leaders if evidence.baseline else unbeaten
        sure = any(row.verdict == "supported" and row.ahead in best for row in own)
        if not leaders:
            key = "trade_off"
        elif best == [evidence.baseline]:
            key = "keep"
        elif len(best) > 1:
            key = "several_beat" if evidence.baseline else "several"
        elif evidence.baseline:
            key = "beats" if sure else "likely_beats"
        else:
            key = "one" if sure else "likely_one"
        facts = {"best": best, "n": len(rivals), "baseline": evidence.baseline}
        doubted = any(_touches(finding, own) for finding in evidence.findings)
        caveat = phrase("conclusion.choice.caveat") if doubted and key != "keep" else None
        tone: Tone = "warning" if caveat or not leaders else "good"
        yield Point(tone, say.sentences(phrase(f"conclusion.choice.{key}", **facts), caveat))


def _touches(finding: Finding, wins: list[Comparison]) -> bool:
    """Whether an error concerns the scores that one of the wins rests on."""
    return finding.severity == "error" and any(
        finding.metric in (None, row.metric) and {row.a, row.b} & set(finding.configs)
        for row in wins
    )


def _differences(evidence: Evidence, say: Wording) -> Iterator[Point]:
    rows: dict[str, list[Comparison]] = {}
    for row in evidence.checkable.values():
        rows.setdefault(row.label, []).append(row)
    for label in DECIDED:
        if label in rows:
            clauses = _clauses(rows[label], evidence)
            unnamed = sum(count for _, count in clauses[_MOST_NAMED:])
            named = [clause for clause, _ in clauses[:_MOST_NAMED]]
            yield Point("note", say(f"conclusion.{label}", named=named, more=_more(unnamed)))
    undecided = rows.get("inconclusive", [])
    doubts = Counter(row.doubt for row in undecided)
    parts = [phrase(f"conclusion.doubt.{doubt}", n=n) for doubt, n in doubts.most_common()]
    if equal := len(rows.get("equivalent", [])) + len(rows.get("negligible", [])):
        parts.append(phrase("conclusion.doubt.equivalent", n=equal, margin=evidence.margin))
    if not parts:
        return
    if rows.keys() & DECIDED:
        yield Point("note", say("conclusion.others", parts=parts))
    elif undecided:
        metrics = evidence.study.metrics
        keenest = min(undecided, key=lambda row: row.detectable / metrics[row.metric].span)
        reach = phrase("conclusion.reach", **vars(keenest))
        yield Point("warning", say.sentences(phrase("conclusion.no_winner", parts=parts), reach))
    else:
        yield Point("good", say("conclusion.all_equivalent", margin=evidence.margin))


def _clauses(rows: list[Comparison], evidence: Evidence) -> list[tuple[Phrase, int]]:
    """Who beats whom on what, largest gap first, with how many comparisons each clause tells."""
    metrics = evidence.study.metrics
    by_leader: dict[tuple[str, str], list[Comparison]] = {}
    for row in rows:
        by_leader.setdefault((row.metric, row.ahead), []).append(row)
    alike: dict[tuple[object, ...], list[Comparison]] = {}
    for (metric, _), own in by_leader.items():
        alike.setdefault((metric, *sorted(row.behind for row in own)), []).extend(own)

    def widest(own: list[Comparison]) -> float:
        return max(abs(row.delta) for row in own) / metrics[own[0].metric].span

    groups = sorted(alike.values(), key=widest, reverse=True)
    return [(_clause(own), len(own)) for own in groups]


def _clause(rows: list[Comparison]) -> Phrase:
    first = rows[0]
    ahead = list(dict.fromkeys(row.ahead for row in rows))
    behind = list(dict.fromkeys(row.behind for row in rows))
    gaps = [abs(row.delta) for row in rows]
    decimals = 2 if min(gaps) >= 0.02 else 3
    low, high = (f"{gap:.{decimals}f}" for gap in (min(gaps), max(gaps)))
    gap = low if low == high else phrase("common.span", low=low, high=high)
    counts: Phrase | str = ""
    if len(rows) == 1:
        up, down = (
            (first.gained, first.lost) if first.ahead == first.b else (first.lost, first.gained)
        )
        key = "conclusion.counts" if first.better else "conclusion.paired"
        counts = phrase(key, up=up, down=down, paired=first.paired)
    key = "conclusion.ahead" if first.better else "conclusion.higher"
    facts = {"ahead": _named(ahead), "behind": _named(behind), "metric": first.metric}
    return phrase(key, **facts, n=len(ahead), gap=gap, counts=counts)


def _named(configs: list[str]) -> list[str] | Phrase:
    if len(configs) <= _MOST_NAMED + 1:
        return configs
    return phrase("conclusion.and_others", first=configs[0], n=len(configs) - 1)


def _more(count: int) -> Phrase | str:
    return phrase("conclusion.more", n=count) if count else ""


def _range(evidence: Evidence, say: Wording) -> Iterator[Point]:
    """With nothing to compare, the answer is how far the means can be trusted."""
    panels = [panel for panel in evidence.current if panel.count]
    if not panels or evidence.checkable or evidence.published:
        return
    widest = max(panels, key=_width)
    key = "conclusion.too_few" if _width(widest) > _TOO_WIDE else "conclusion.range"
    whose = phrase("conclusion.whose", config=widest.config) if evidence.study.configs[1:] else ""
    tone: Tone = "warning" if _width(widest) > _TOO_WIDE else "note"
    yield Point(tone, say(key, **vars(widest.level), whose=whose))


def _width(panel: Panel) -> float:
    return (panel.level.high - panel.level.low) / panel.metric.span


def _problems(evidence: Evidence, say: Wording) -> Iterator[Point]:
    problems = [finding for finding in evidence.findings if finding.severity != "note"]
    # The gate's own findings stay ahead of the missing scores, and the rest follow them.
    gated = evidence.findings_of("gate")
    yield from _headlines(gated, say)
    yield from _missing(evidence, say)
    others = [
        f for f in problems if f.code != "rows_dropped" and f.code not in {g.code for g in gated}
    ]
    yield from _headlines(others, say)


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
    """Scores that failed, as against those that were excluded or had no reference."""
    dropped = [f for f in evidence.findings if f.code == "rows_dropped" and f.severity != "note"]
    failed = [finding for finding in dropped if finding.detail.facts["failed"]]
    scored = {panel.metric.name for panel in evidence.current if panel.count}
    if empty := list(dict.fromkeys(f.metric for f in failed if f.metric not in scored)):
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
    if facts["failed"] > HARMLESS_SHARE:
        yield Point(worst.severity, say("conclusion.dropped", **facts))
    else:
        yield Point("note", say("conclusion.few_dropped", **facts))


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
    if wins:
        key = "adopt" if any(row.verdict == "supported" for row in wins) else "confirm"
        return say(f"conclusion.next.{key}")
    undecided = [row for row in evidence.checkable.values() if _could_be_shown(row)]
    if undecided:
        nearest = min(undecided, key=lambda row: row.questions_needed or 0)
        return say("conclusion.next.questions", **vars(nearest) | {"gap": abs(nearest.delta)})
    if any(noise.basis == "unmeasured" for noise in evidence.noise.values()):
        return say("conclusion.next.replay")
    return say("conclusion.next.quote")


def _could_be_shown(row: Comparison) -> bool:
    is_open = row.verdict in ("inconclusive", "this_set_only") and row.same_inputs < row.paired
    return is_open and (row.questions_needed or 0) > row.paired
