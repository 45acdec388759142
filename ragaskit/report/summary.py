"""The one screen that opens a report: conclusion, numbers, corrections, checklist, next step."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from rich.cells import cell_len

from ragaskit.checks.evidence import CHECKS, Evidence
from ragaskit.claims.claim import ClaimResult
from ragaskit.render import plaintext
from ragaskit.render.blocks import (
    Block,
    Fold,
    Heading,
    Page,
    Paragraph,
    Point,
    Points,
    Table,
    Tone,
    short,
)
from ragaskit.report import charts, conclusion, corrections
from ragaskit.study.panel import Panel
from ragaskit.wording import Wording

_LINES, _COLUMNS = 60, 100
_LONGEST_NAME = 40
# The sentences of the conclusion and the lines of numbers, in the order in which they are tried.
_ALLOWANCES = ((12, 24), (9, 20), (7, 20), (6, 12), (5, 8), (4, 6), (3, 5), (2, 4), (1, 4))


def one_screen(
    evidence: Evidence, results: Sequence[ClaimResult], points: list[Point], say: Wording
) -> list[Block]:
    """Return the summary, cut down until it fits one screen under a title."""
    ending = [*_ending(evidence, results, say), Paragraph(say("report.rest"), muted=True)]
    for most_points, most_lines in _ALLOWANCES:
        shown = points[:most_points]
        if len(points) > most_points:
            shown.append(Point("note", say("report.more_points", n=len(points) - most_points)))
        blocks = [*_beginning(evidence, shown, most_lines, say), *ending]
        if plaintext.terminal(Page("", blocks), say, width=_COLUMNS).count("\n") < _LINES:
            break
    return blocks


def in_full(
    evidence: Evidence, results: Sequence[ClaimResult], points: list[Point], say: Wording
) -> list[Block]:
    """Return the summary with its whole conclusion, for the top of the full report."""
    return [*_beginning(evidence, points, _ALLOWANCES[0][1], say), *_ending(evidence, results, say)]


def _beginning(
    evidence: Evidence, points: list[Point], most_lines: int, say: Wording
) -> list[Block]:
    if not evidence.panels:
        return [Paragraph(say("report.no_rows"), muted=True), Points(points)]
    return [Points(points), *_means(evidence, most_lines, say)]


def _ending(evidence: Evidence, results: Sequence[ClaimResult], say: Wording) -> Iterator[Block]:
    yield from corrections.summary(results, say)
    if evidence.panels:
        yield Heading(say("report.checklist"))
        yield Points(checklist(evidence, CHECKS, say))
    yield Points([Point("note", conclusion.next_step(evidence, results, say), say("report.next"))])


def checklist(evidence: Evidence, checks: Iterable[str], say: Wording) -> list[Point]:
    """Give each check's answer in one line, marked by the worst that it found."""
    points = []
    for check in checks:
        answer = CHECKS[check].answer
        if answer:
            label = say(f"checklist.{check}.label")
            points.append(Point(_tone(evidence, check), say.sentences(*answer(evidence)), label))
    return points


def _tone(evidence: Evidence, check: str) -> Tone:
    if check == "verdict_sets" and len(evidence.study.configs) == 1:
        return "note"
    for finding in evidence.findings_of(check):
        if finding.severity != "note":
            return finding.severity
    # However fine the scores, one question out of a handful moves the mean by more than the margin.
    if check == "step_size" and any(0 < p.count < 1 / evidence.margin for p in evidence.panels):
        return "warning"
    return "good"


def _means(evidence: Evidence, most_lines: int, say: Wording) -> Iterator[Block]:
    """Yield the means with their counts. Of too many, those of the baseline and the leaders."""
    study, net_wins = evidence.study, conclusion.net_wins(evidence)
    configs, metrics = study.configs, list(study.metrics)
    current = {panel.config for panel in evidence.current}
    ranked = sorted(configs, key=lambda c: (c != evidence.baseline, c not in current, -net_wins[c]))
    if len(configs) >= most_lines:
        configs = ranked[: min(len(configs) - 1, most_lines)]
    labels = charts.short_names(study.configs, _LONGEST_NAME)
    tables = _tables(evidence, configs, metrics, labels, say)
    while _height(tables) > most_lines and (len(configs) > 2 or len(metrics) > 1):
        if len(configs) > 2:
            configs = ranked[: len(configs) - 1]
        else:
            metrics = metrics[: min(len(metrics) - 1, most_lines)]
        tables = _tables(evidence, configs, metrics, labels, say)
    yield from tables
    legend = [say("tables.overview.legend")]
    left_out = sum(p.config not in configs or p.metric.name not in metrics for p in evidence.panels)
    if left_out:
        legend.append(say("tables.overview.cut", n=left_out))
    if say.lang == "zh":
        legend.append(_chinese_names(evidence, metrics, say))
    yield Paragraph(say.sentences(*legend), muted=True)
    if left_out:
        whole = partial(_tables, evidence, study.configs, list(study.metrics), labels, say)
        yield Fold(say("report.numbers"), whole)


def _tables(
    evidence: Evidence, configs: list[str], metrics: list[str], labels: dict[str, str], say: Wording
) -> list[Table]:
    """Lay the means out by configuration or by metric, whichever takes the fewest lines."""
    header = [say("tables.config"), *(short(name, _LONGEST_NAME) for name in metrics)]
    rows = []
    for config in configs:
        cells = [_cell(evidence, evidence.panel(config, metric)) for metric in metrics]
        rows.append([labels[config], *cells])
    by_metric = list(map(list, zip(header, *rows, strict=True)))
    by_metric[0][0] = say("tables.metric")
    if len(evidence.study.configs) == 1:
        by_metric[0].append(say("tables.overview.interval"))
        for row, panel in zip(by_metric[1:], evidence.panels, strict=False):
            row.append(say("tables.overview.ends", **vars(panel.level)) if panel.count else "–")
        return _split(by_metric)
    abbreviated = [name.replace("context_", "ctx_").replace("answer_", "ans_") for name in header]
    return min(map(_split, [[header, *rows], by_metric, [abbreviated, *rows]]), key=_height)


def _split(grid: list[list[str]]) -> list[Table]:
    """Split a grid into tables that fit the screen's width. Each begins with its first column."""
    first, *others = zip(*grid, strict=True)
    parts = [[first]]
    for column in others:
        if sum(max(map(cell_len, cells)) + 2 for cells in [*parts[-1], column]) > _COLUMNS + 2:
            parts.append([first])
        parts[-1].append(column)
    tables = []
    for columns in parts:
        header, *rows = zip(*columns, strict=True)
        tables.append(Table(header, rows))
    return tables


def _height(tables: list[Table]) -> int:
    return sum(len(table.rows) + 3 for table in tables) - 1


def _cell(evidence: Evidence, panel: Panel | None) -> str:
    if panel is None:
        return ""
    level = panel.level
    mean = f"{level.mean:.{evidence.steps[panel].decimals}f}" if level.scored else "–"
    return f"{mean} ({level.scored}/{level.questions})"


def _chinese_names(evidence: Evidence, metrics: list[str], say: Wording) -> str:
    """Gloss each metric that has a Chinese name in the catalogue."""
    glosses = []
    for name in metrics:
        for alias in evidence.study.metrics[name].aliases:
            if not any(map(str.isascii, alias)):
                glosses.append(say("tables.overview.gloss", metric=name, gloss=alias))
                break
    return say("tables.overview.glosses", glosses=glosses) if glosses else ""
