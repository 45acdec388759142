"""The section under each check: its findings in words, its figures and its tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from ragaskit import limits
from ragaskit.catalogue import ID
from ragaskit.checks.evidence import CHECKS, Evidence
from ragaskit.claims.claim import ClaimResult
from ragaskit.finding import Finding
from ragaskit.render.blocks import Block, Card, Figure, Fold, Heading, Paragraph, Table
from ragaskit.render.chart import Chart
from ragaskit.report import charts
from ragaskit.study.panel import by_config
from ragaskit.wording import Phrase, Wording, phrase

Rows = Sequence[Mapping[str, Any]]

_FIELDS = ["code", "severity", "config", "configs", "metric", "questions", "message"]
_MOST_LINES = 5  # of a card
_MOST_ROWS = 21  # of a table that is not folded
_MOST_METRICS = 2  # that get a figure each


def blocks(evidence: Evidence, results: Sequence[ClaimResult], say: Wording) -> Iterator[Block]:
    """Yield a section for each check of the checklist, and any other that found a problem."""
    note = renumbering_note(evidence.findings, evidence)
    if note:
        yield Paragraph(say(note), muted=True)
    # A number that only stands under the wrong name has nothing to show on a figure.
    wrong = {r.claim.metric for r in results if r.failed and r.remedy != "relabel"}
    for check in shown_checks(evidence):
        yield Heading(say(f"report.section.{check}"))
        yield from check_cards(evidence, check, say)
        yield from _figures(evidence, check, wrong, say)
        yield from check_tables(evidence, check, say)


def shown_checks(evidence: Evidence) -> list[str]:
    """List the checks that get a section."""
    if not evidence.panels:
        return []
    return [name for name, check in CHECKS.items() if check.answer or evidence.findings_of(name)]


def renumbering_note(findings: Sequence[Finding], evidence: Evidence) -> Phrase | None:
    """Give an example, if a finding names a question by another id than its own file does."""
    named: dict[tuple[str, ...], list[str]] = {}
    for finding in findings:
        named.setdefault(finding.configs, []).extend(finding.questions)
    for questions in by_config(evidence.panels):
        config = questions.config
        if named.get((config,)):
            own = dict(zip(questions.ids, questions.column(ID), strict=True))
            for id_ in named[config,]:
                if own.get(id_, id_) != id_ and not id_.startswith(f"{config}:"):
                    return phrase("browser.renumbered", ids=[id_], config=config, own=own[id_])
    return None


@dataclass
class MergedFinding:
    """A finding, with every configuration and metric of which the same is true."""

    first: Finding
    configs: list[str]
    metrics: list[str]

    def detail(self, say: Wording) -> str:
        if not self.configs:
            return say(self.first.detail)
        key = "findings.where.both" if self.metrics else "findings.where.configs"
        where = say(key, configs=self.configs, metrics=self.metrics)
        return say("common.labelled", label=where, text=self.first.detail)

    def headline(self, say: Wording, more: Phrase | str = "") -> str:
        """Return its sentence for the conclusion, or else its title and detail."""
        key = headline_key(self.first, say)
        if not key:
            title = say(f"findings.{self.first.code}.title")
            return say("findings.titled", title=title, detail=self.detail(say))
        where = {"configs": self.configs, "metrics": self.metrics, "more": more}
        return say(key, **self.first.detail.facts | where)


def headline_key(finding: Finding, say: Wording) -> str | None:
    """Return the wording's key for the headline of the finding's variant, or else of its code."""
    variant = finding.detail.key.rpartition(".")[2]
    for name in (f"{variant}_headline", "headline"):
        if name in say.template(f"findings.{finding.code}"):
            return f"findings.{finding.code}.{name}"
    return None


def merge(
    findings: Sequence[Finding], words: Callable[[MergedFinding, Wording], str], say: Wording
) -> list[MergedFinding]:
    """Merge the findings that have the same `words`: across configurations, then across metrics."""
    across_configs: dict[tuple[Any, ...], MergedFinding] = {}
    for finding in findings:
        alone = MergedFinding(finding, [], [])
        # A finding about a pair or a group is about that group, and joins no other.
        group = finding.configs if len(finding.configs) > 1 else None
        merged = across_configs.setdefault((words(alone, say), finding.metric, group), alone)
        merged.configs = list(dict.fromkeys([*merged.configs, *finding.configs]))
    across_metrics: dict[tuple[str, ...], MergedFinding] = {}
    for (text, metric, _), merged in across_configs.items():
        kept = across_metrics.setdefault((text, *merged.configs), merged)
        if metric:
            kept.metrics.append(metric)
    return list(across_metrics.values())


def findings_table(findings: Sequence[Finding], say: Wording) -> pd.DataFrame:
    """Give a row per finding, whose message says what is wrong and what to do."""
    rows = []
    for finding in findings:
        configs = list(finding.configs)
        detail = MergedFinding(finding, configs, list(filter(None, [finding.metric]))).detail(say)
        message = say.sentences(detail, say(f"findings.{finding.code}.action"))
        config = configs[0] if len(configs) == 1 else None
        rows.append(vars(finding) | {"config": config, "configs": configs, "message": message})
    return pd.DataFrame(rows, columns=_FIELDS)


def check_cards(evidence: Evidence, check: str, say: Wording) -> list[Block]:
    return list(cards(evidence.findings_of(check), say)) or [Paragraph(say("report.no_findings"))]


def cards(findings: Sequence[Finding], say: Wording) -> Iterator[Block]:
    """Yield a card for each code of finding. The end of a long one is folded away."""
    by_code: dict[str, list[Finding]] = {}
    for finding in findings:
        by_code.setdefault(finding.code, []).append(finding)
    for code, group in by_code.items():
        lines = [merged.detail(say) for merged in merge(group, MergedFinding.detail, say)]
        rest = []
        # One more line is no longer than saying that there is one more.
        if len(lines) > _MOST_LINES + 1:
            rest = lines[_MOST_LINES:]
            lines[_MOST_LINES:] = [say("findings.more", n=len(rest))]
        title = say(f"findings.{code}.title")
        action = (say("findings.what_to_do"), say(f"findings.{code}.action"))
        yield Card(group[0].severity, title, lines, [action])
        if rest:
            title = say("findings.rest", title=title, n=len(rest))
            yield Fold(title, partial(list, map(Paragraph, rest)))


def check_tables(evidence: Evidence, check: str, say: Wording) -> Iterator[Block]:
    tables = CHECKS[check].tables
    if tables:
        for name, rows in tables(evidence).items():
            yield from worded_table(name if "." in name else f"tables.{name}", rows, say)


def worded_table(key: str, rows: Rows, say: Wording) -> Iterator[Block]:
    """Yield a short table whole. Of a long one, yield the `notable` rows and fold the whole away.

    Under `key` the wording has a title, a legend, and each column's heading and template.
    """
    shown = rows
    if len(rows) > _MOST_ROWS:
        shown = [row for row in rows if row.get("notable")][:_MOST_ROWS]
    if shown:
        yield Heading(say(f"{key}.title"), 3)
        yield from _table_and_legend(key, shown, say)
    if len(shown) < len(rows):
        title = say("tables.whole", title=phrase(f"{key}.title"), n=len(rows))
        yield Fold(title, partial(_table_and_legend, key, rows, say))


def _table_and_legend(key: str, rows: Rows, say: Wording) -> list[Block]:
    legend = say(f"{key}.legend")
    if len(rows) > limits.TABLE_ROWS:
        legend = say.sentences(say("common.more_rows", n=len(rows) - limits.TABLE_ROWS), legend)
    table = filled_table(say.template(f"{key}.columns"), rows[: limits.TABLE_ROWS], say)
    return [table, Paragraph(legend, muted=True)]


def filled_table(columns: Sequence[Sequence[str]], rows: Rows, say: Wording) -> Table:
    """Make a table from columns that are each a heading and a template for the cells."""
    header, templates = zip(*columns, strict=True)
    cells = []
    for row in rows:
        cells.append([say.vformat(template, (), row) for template in templates])
    return Table(header, cells)


def figure(
    build: Callable[..., Chart], evidence: Evidence, say: Wording, metric: str | None = None
) -> Figure:
    """Make a block of one of the functions in `charts`, which runs only if a page needs it."""
    return Figure(partial(build, evidence, metric, say), say(f"plot.{build.__name__}.caption"))


def _figures(evidence: Evidence, check: str, wrong: set[str], say: Wording) -> Iterator[Figure]:
    if check == "denominator" and any(p.count < len(p.questions) for p in evidence.panels):
        yield figure(charts.denominators, evidence, say)
    elif check == "step_size":
        stepped = {step.metric for step in evidence.steps.values() if step.grades}
        for metric in _metrics_to_draw(evidence, stepped, wrong):
            yield figure(charts.steps, evidence, say, metric)
    elif check == "noise":
        replayed = {noise.metric for noise in evidence.noise.values() if noise.basis == "replays"}
        for metric in _metrics_to_draw(evidence, replayed, wrong):
            yield figure(charts.replays, evidence, say, metric)
    elif check == "verdict_sets":
        for metric in _metrics_to_draw(evidence, set(evidence.study.metrics), wrong):
            yield figure(charts.verdicts, evidence, say, metric)
        if evidence.checkable:
            yield figure(charts.differences, evidence, say)
    elif check == "agreement" and evidence.judge_check.corrected:
        yield figure(charts.agreement, evidence, say)


def _metrics_to_draw(evidence: Evidence, among: set[str], wrong: set[str]) -> list[str]:
    """Choose the metrics whose published numbers are `wrong`, or else the leading one."""
    metrics = [metric for metric in charts.leading_metrics(evidence) if metric in among]
    return [metric for metric in metrics if metric in wrong][:_MOST_METRICS] or metrics[:1]
