"""What opens a report: the conclusion, the checklist and the numbers."""

from collections.abc import Iterator, Sized

from ragaskit.checks.comparisons import DECIDED, Comparison
from ragaskit.checks.denominator import counts_phrase
from ragaskit.checks.evidence import CHECKS, Evidence
from ragaskit.finding import Finding
from ragaskit.render.blocks import Block, Paragraph, Point, Table, Tone
from ragaskit.report.findings import by_code, merged
from ragaskit.study.panel import by_metric
from ragaskit.wording import Phrase, Wording, phrase

_ORDER = ("error", "warning", "good", "note")
_MOST_NAMED = 3


def conclusion(evidence: Evidence, added: list[Point], say: Wording) -> list[Point]:
    """The opening sentences, worst first. `added` are those of the report's other parts."""
    said = [*added, *_differences(evidence, say)]
    findings = [finding for finding in evidence.findings if finding.severity != "note"]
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
    ahead = row.better or row.higher
    sides = {"ahead": ahead, "behind": row.a if ahead == row.b else row.b}
    facts = {"metric": row.metric, "gap": abs(row.delta), "paired": row.paired}
    return phrase("conclusion.ahead" if row.better else "conclusion.higher", **sides, **facts)


def _uncertainty(evidence: Evidence, say: Wording) -> Iterator[Point]:
    levels = [panel.level for panel in evidence.panels if panel.count]
    if levels and not evidence.comparisons:
        widest = max(
            levels,
            key=lambda level: (level.high - level.low) / evidence.study.metrics[level.metric].span,
        )
        yield Point("note", say("conclusion.widest", **vars(widest)))


def checklist(evidence: Evidence, checks: list[str], say: Wording) -> list[Point]:
    points = []
    for check in checks:
        answer = CHECKS[check].answer
        if answer:
            label = say(f"checklist.{check}.label")
            points.append(Point(_tone(evidence, check), say.sentences(*answer(evidence)), label))
    return points


def _tone(evidence: Evidence, check: str) -> Tone:
    if check == "verdict_sets" and len(evidence.study.runs) == 1:
        return "note"
    if problems := [f.severity for f in evidence.findings_of(check) if f.severity != "note"]:
        return problems[0]
    # However fine the scores, one question out of a handful moves the mean by more than the margin.
    handful = any(0 < panel.count < 1 / evidence.margin for panel in evidence.panels)
    return "warning" if check == "step_size" and handful else "good"


def overview(evidence: Evidence, say: Wording) -> list[Block]:
    """Every audited mean with its denominator, in one grid."""
    cells = {
        (panel.config, panel.metric.name): say(
            "tables.overview.cell",
            mean=f"{panel.level.mean:.{evidence.steps[panel].decimals}f}"
            if panel.level.scored
            else "–",
            scored=panel.level.scored,
            questions=panel.level.questions,
        )
        for panel in evidence.panels
    }
    configs, metrics = evidence.study.configs, list(evidence.study.metrics)
    if len(configs) < len(metrics) and sum(map(len, configs)) < 60:
        rows = [[metric, *(cells.get((c, metric), "") for c in configs)] for metric in metrics]
        table = Table([say("tables.metric"), *configs], rows)
    else:
        rows = [[config, *(cells.get((config, m), "") for m in metrics)] for config in configs]
        table = Table([say("tables.config"), *(m.replace("_", " ") for m in metrics)], rows)
    return [table, Paragraph(say("tables.overview.legend"), muted=True)]
