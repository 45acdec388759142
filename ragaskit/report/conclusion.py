"""The few sentences that open a report, worst first."""

from collections import Counter
from collections.abc import Iterator, Sized

from ragaskit.checks.comparisons import DECIDED, Comparison
from ragaskit.checks.denominator import counts_phrase
from ragaskit.checks.evidence import CHECKS, Evidence
from ragaskit.claims.checking import ClaimResult
from ragaskit.finding import Finding
from ragaskit.render.blocks import Point
from ragaskit.report.findings import by_code, merged
from ragaskit.study.panel import by_metric
from ragaskit.wording import Phrase, Wording, phrase

_ORDER = ("error", "warning", "good", "note")
_MOST_NAMED = 3


def points(evidence: Evidence, say: Wording) -> list[Point]:
    said = [*_claims(evidence, say), *_differences(evidence, say)]
    findings = [f for check in CHECKS for f in evidence.findings_of(check) if f.severity != "note"]
    for code, group in by_code(findings).items():
        if code == "rows_dropped":
            said += _dropped(evidence, group, say)
        elif "headline" in say.template(f"findings.{code}"):
            said.append(_headline(group, say))
    if evidence.panels and not any(finding.severity == "error" for finding in findings):
        said.append(Point("good", say("conclusion.no_errors")))
    said += _uncertainty(evidence, say)
    said += [Point("note", say(note)) for note in evidence.study.notes]
    return sorted(said, key=lambda point: _ORDER.index(point.tone))


def _more(unnamed: Sized) -> Phrase | str:
    return phrase("conclusion.more", n=len(unnamed)) if len(unnamed) else ""


def _headline(group: list[Finding], say: Wording) -> Point:
    def headline(finding: Finding, **where: object) -> str:
        variant = f"{finding.detail.key.rpartition('.')[2]}_headline"
        key = variant if variant in say.template(f"findings.{finding.code}") else "headline"
        return say(f"findings.{finding.code}.{key}", **finding.detail.facts, **where)

    line, *others = merged(group, lambda f: headline(f, configs=[], metrics=[], more=""))
    text = headline(line.first, configs=line.configs, metrics=line.metrics, more=_more(others))
    return Point(line.first.severity, text)


def _dropped(evidence: Evidence, group: list[Finding], say: Wording) -> Iterator[Point]:
    hit = {(finding.configs[0], finding.metric) for finding in group}
    panels = by_metric([p for p in evidence.panels if (p.config, p.metric.name) in hit])
    scored = {panel.metric.name for panel in evidence.panels if panel.count}
    unscored = [metric for metric in panels if metric not in scored]
    if unscored:
        yield Point("error", say("conclusion.unscored", metrics=unscored, n=len(unscored)))
    partial = [metric for metric in panels if metric not in unscored]
    partial.sort(key=lambda metric: min(p.count / len(p.roster) for p in panels[metric]))
    for metric in partial[:_MOST_NAMED]:
        peers = panels[metric]
        whose = phrase("conclusion.whose", configs=[panel.config for panel in peers])
        facts = {"over": counts_phrase(peers), "whose": whose if evidence.study.runs[1:] else ""}
        yield Point("error", say("conclusion.dropped", metric=metric, **facts))
    if partial[_MOST_NAMED:]:
        yield Point("error", say("conclusion.dropped_too", metrics=partial[_MOST_NAMED:]))


def _claims(evidence: Evidence, say: Wording) -> Iterator[Point]:
    changes = [ruling for ruling in evidence.rulings if len(ruling.claim.quotes) == 2]
    withdrawn = [ruling for ruling in changes if ruling.remedy == "withdraw"]
    for ruling in withdrawn[:_MOST_NAMED]:
        a, b = (quote.number.text for quote in ruling.claim.quotes)
        facts = {"metric": ruling.claim.metric, "a": a, "b": b, "why": ruling.problem}
        yield Point("error", say("conclusion.withdraw", **facts))
    if withdrawn[_MOST_NAMED:]:
        yield Point("error", say("conclusion.withdraw_too", n=len(withdrawn) - _MOST_NAMED))
    remedies = Counter(ruling.remedy for ruling in evidence.rulings)
    wrong = [
        phrase(f"conclusion.remedy.{remedy}", n=remedies[remedy])
        for remedy in ("correct", "recount", "relabel")
        if remedies[remedy]
    ]
    if wrong:
        numbers = remedies.total() - len(changes)
        yield Point("error", say("conclusion.wrong", wrong=wrong, n=numbers))
    if remedies["qualify"]:
        yield Point("warning", say("conclusion.qualified", n=remedies["qualify"]))
    if remedies["unknown"]:
        yield Point("warning", say("conclusion.uncheckable", n=remedies["unknown"]))
    if not evidence.panels:
        shortfalls = (_shortfall(ruling, say) for ruling in evidence.rulings)
        yield from (Point("warning", text) for text in dict.fromkeys(shortfalls) if text)
    if remedies["keep"]:
        key = "conclusion.stand" if evidence.published else "conclusion.stored_stand"
        yield Point("good", say(key, n=remedies["keep"]))


def _shortfall(ruling: ClaimResult, say: Wording) -> str:
    """That the digits fit fewer questions than were stated, with any reason to doubt the fit."""
    hints = {hint.key.removeprefix("claims.printed."): hint for hint in ruling.evidence}
    return say.sentences(hints["short"], hints.get("weak")) if "short" in hints else ""


def _differences(evidence: Evidence, say: Wording) -> Iterator[Point]:
    rows = list(evidence.checkable.values())
    for verdict in DECIDED:
        if decided := sorted((row for row in rows if row.verdict == verdict), key=lambda r: r.p):
            named, more = list(map(_ahead, decided[:_MOST_NAMED])), _more(decided[_MOST_NAMED:])
            facts = {"n": len(decided), "total": len(rows), "named": named, "more": more}
            is_news = verdict == "supported" and not evidence.baseline
            yield Point("good" if is_news else "note", say(f"conclusion.{verdict}", **facts))
    if equivalent := sum(row.verdict == "equivalent" for row in rows):
        percent = 100 * evidence.margin
        yield Point("note", say("conclusion.equivalent", n=equivalent, percent=percent))
    if undone := sum(row.undone_by_gaps for row in rows):
        yield Point("warning", say("conclusion.undone_by_gaps", n=undone))
    if chance := [row for row in rows if row.verdict == "inconclusive" and not row.undone_by_gaps]:
        if any(row.verdict in DECIDED for row in rows):
            yield Point("note", say("conclusion.inconclusive.some", n=len(chance)))
        else:
            reach = min(row.detectable for row in chance)
            yield Point("warning", say("conclusion.inconclusive.none", n=len(chance), reach=reach))


def _ahead(row: Comparison) -> Phrase:
    sides = {"ahead": row.better, "behind": row.a if row.better == row.b else row.b}
    facts = {"metric": row.metric, "gap": abs(row.delta), "paired": row.paired}
    return phrase("conclusion.ahead", **sides, **facts)


def _uncertainty(evidence: Evidence, say: Wording) -> Iterator[Point]:
    levels = [level for level in evidence.counted.values() if level.scored]
    if levels and not evidence.compared:
        widest = max(
            levels,
            key=lambda level: (level.high - level.low) / evidence.study.metrics[level.metric].span,
        )
        yield Point("note", say("conclusion.widest", **vars(widest)))
