"""The evidence under each check: its findings, its figures and its tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ragaskit import limits, plot
from ragaskit.checks.evidence import CHECKS, Evidence
from ragaskit.plot import subject, svg
from ragaskit.render.blocks import Block, Figure, Fold, Heading, Paragraph, Table
from ragaskit.report import findings
from ragaskit.report.parts import Audit
from ragaskit.wording import Wording, phrase

Rows = Sequence[Mapping[str, Any]]

_MOST_SHOWN = 21
_MOST_METRICS = 2  # that get a figure each


def blocks(audit: Audit, say: Wording) -> Iterator[Block]:
    """A section for each check of the checklist, and any other that found a problem."""
    for point in findings.numbering(audit.evidence.findings, audit.evidence, say):
        yield Paragraph(point.text, muted=True)
    for check in shown_checks(audit.evidence):
        yield Heading(say(f"report.section.{check}"))
        yield from cards(audit.evidence, check, say)
        yield from _figures(audit, check, say)
        yield from tables(audit.evidence, check, say)


def shown_checks(evidence: Evidence) -> list[str]:
    if not evidence.panels:
        return []
    return [name for name, check in CHECKS.items() if check.answer or evidence.findings_of(name)]


def cards(evidence: Evidence, check: str, say: Wording) -> list[Block]:
    shown = list(findings.cards(evidence.findings_of(check), say))
    return shown or [Paragraph(say("report.no_findings"))]


def tables(evidence: Evidence, check: str, say: Wording) -> Iterator[Block]:
    make = CHECKS[check].tables
    if make:
        for name, rows in make(evidence).items():
            yield from worded_table(name, rows, say)


def worded_table(name: str, rows: Rows, say: Wording) -> Iterator[Block]:
    """A short table whole; of a long one, the `notable` rows, with the whole folded away.

    The wording gives `tables.NAME`: a title, a legend, and each column's heading and template.
    A name with a dot is the whole key of such an entry in another file.
    """
    key = name if "." in name else f"tables.{name}"
    shown = rows
    if len(rows) > _MOST_SHOWN:
        shown = [row for row in rows if row.get("notable")][:_MOST_SHOWN]
    if shown:
        yield Heading(say(f"{key}.title"), 3)
        yield from _with_legend(key, shown, say)
    if len(shown) < len(rows):
        title = say("tables.whole", title=phrase(f"{key}.title"), n=len(rows))
        yield Fold(title, partial(_with_legend, key, rows, say))


def _with_legend(key: str, rows: Rows, say: Wording) -> list[Block]:
    columns = say.template(f"{key}.columns")
    cells = [
        [say.vformat(cell, (), row) for _, cell in columns] for row in rows[: limits.TABLE_ROWS]
    ]
    cut = say("common.more_rows", n=len(rows) - len(cells)) if len(cells) < len(rows) else None
    legend = say.sentences(cut, phrase(f"{key}.legend"))
    return [Table([heading for heading, _ in columns], cells), Paragraph(legend, muted=True)]


def _figures(audit: Audit, check: str, say: Wording) -> Iterator[Figure]:
    evidence = audit.evidence

    def figure(draw: Callable[..., Any], metric: str | None = None) -> Figure:
        drawing = partial(draw, evidence, metric, lang=say.lang)
        return Figure(partial(svg.drawn, drawing), say(f"plot.{draw.__name__}.caption"))

    if check == "denominator" and any(p.count < len(p.questions) for p in evidence.panels):
        yield figure(plot.denominators)
    if check == "step_size":
        stepped = {step.metric for step in evidence.steps.values() if step.grades}
        yield from (figure(plot.steps, metric) for metric in _drawn_metrics(audit, stepped))
    if check == "noise":
        replayed = {noise.metric for noise in evidence.noise.values() if noise.basis == "replays"}
        yield from (figure(plot.replays, metric) for metric in _drawn_metrics(audit, replayed))
    if check == "verdict_sets":
        every = set(evidence.study.metrics)
        yield from (figure(plot.verdicts, metric) for metric in _drawn_metrics(audit, every))
        if evidence.checkable:
            yield figure(plot.differences)
    if check == "agreement" and evidence.judge_check.corrected:
        yield figure(plot.agreement)


def _drawn_metrics(audit: Audit, fitting: set[str]) -> list[str]:
    """The metrics whose published numbers failed, or else the one that matters most."""
    metrics = [metric for metric in subject.leading_metrics(audit.evidence) if metric in fitting]
    # A number that only stands under the wrong name has nothing to show on a figure.
    failed = {r.claim.metric for r in audit.results if r.failed and r.remedy != "relabel"}
    return [metric for metric in metrics if metric in failed][:_MOST_METRICS] or metrics[:1]
