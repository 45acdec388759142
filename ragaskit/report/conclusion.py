"""The few sentences that open a report, worst first."""

from collections import Counter
from collections.abc import Iterator

from ragaskit.checks.comparisons import DECIDED
from ragaskit.checks.denominator import counts_phrase
from ragaskit.checks.evidence import CHECKS, Evidence
from ragaskit.checks.finding import Finding
from ragaskit.checks.panel import by_metric
from ragaskit.render.blocks import Point
from ragaskit.report.findings import by_code, merged
from ragaskit.wording import Wording, phrase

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


def _headline(group: list[Finding], say: Wording) -> Point:
    def headline(finding: Finding, **where: object) -> str:
        variant = f"{finding.detail.key.rpartition('.')[2]}_headline"
        key = variant if variant in say.template(f"findings.{finding.code}") else "headline"
        return say(f"findings.{finding.code}.{key}", **finding.detail.facts, **where)

    line, *others = merged(group, lambda f: headline(f, configs=[], metrics=[], more=""))
    more = phrase("conclusion.more", n=len(others)) if others else ""
    text = headline(line.first, configs=line.configs, metrics=line.metrics, more=more)
    return Point(line.first.severity, text)


def _dropped(evidence: Evidence, group: list[Finding], say: Wording) -> Iterator[Point]:
    hit = {(finding.configs[0], finding.metric) for finding in group}
    panels = by_metric([p for p in evidence.panels if (p.config, p.metric.name) in hit])
    unscored = [metric for metric, peers in panels.items() if not any(p.count for p in peers)]
    if unscored:
        yield Point("error", say("conclusion.unscored", metrics=unscored, n=len(unscored)))
    partial = [metric for metric in panels if metric not in unscored]
    partial.sort(key=lambda metric: min(p.count / len(p.roster) for p in panels[metric]))
    for metric in partial[:_MOST_NAMED]:
        peers = panels[metric]
        whose = phrase("conclusion.whose", configs=[panel.config for panel in peers])
        facts = {
            "over": counts_phrase(peers),
            "whose": whose if len(evidence.study.runs) > 1 else "",
        }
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
        yield Point(
            "error", say("conclusion.wrong", wrong=wrong, n=remedies.total() - len(changes))
        )
    if remedies["qualify"]:
        yield Point("warning", say("conclusion.qualified", n=remedies["qualify"]))
    if remedies["unknown"]:
        yield Point("warning", say("conclusion.uncheckable", n=remedies["unknown"]))
    if not evidence.panels:
        hints = (hint for ruling in evidence.rulings for hint in ruling.evidence)
        short = (say(hint) for hint in hints if hint.key == "claims.printed.short")
        yield from (Point("warning", hint) for hint in dict.fromkeys(short))
    if remedies["keep"]:
        key = "conclusion.stand" if evidence.published else "conclusion.stored_stand"
        yield Point("good", say(key, n=remedies["keep"]))


def _differences(evidence: Evidence, say: Wording) -> Iterator[Point]:
    rows = [row for row in evidence.compared.values() if row.verdict != "uncheckable"]
    verdicts = Counter(row.verdict for row in rows)
    for verdict in DECIDED:
        decided = sorted((row for row in rows if row.verdict == verdict), key=lambda row: row.p)
        named = [
            phrase(
                "conclusion.ahead", metric=row.metric, ahead=row.better, gap=abs(row.delta),
                behind=row.a if row.better == row.b else row.b, paired=row.paired,
            )
            for row in decided[:_MOST_NAMED]
        ]  # fmt: skip
        more = (
            phrase("conclusion.more", n=len(decided) - len(named)) if decided[_MOST_NAMED:] else ""
        )
        if named:
            text = say(
                f"conclusion.{verdict}", n=len(decided), total=len(rows), named=named, more=more
            )
            yield Point(
                "good" if verdict == "supported" and not evidence.baseline else "note", text
            )
    if verdicts["equivalent"]:
        yield Point(
            "note", say("conclusion.equivalent", n=verdicts["equivalent"], margin=evidence.margin)
        )
    if verdicts["inconclusive"]:
        reach = min(row.detectable for row in rows if row.verdict == "inconclusive")
        key = "some" if any(verdicts[verdict] for verdict in DECIDED) else "none"
        text = say(f"conclusion.inconclusive.{key}", n=verdicts["inconclusive"], reach=reach)
        yield Point("warning" if key == "none" else "note", text)


def _uncertainty(evidence: Evidence, say: Wording) -> Iterator[Point]:
    levels = [level for level in evidence.counted.values() if level.scored]
    if levels and not evidence.compared:
        widest = max(
            levels,
            key=lambda level: (level.high - level.low) / evidence.study.metrics[level.metric].span,
        )
        yield Point("note", say("conclusion.widest", **vars(widest)))
