"""The one screen that opens a report: conclusion, numbers, corrections, checklist, next step."""

from collections.abc import Iterator, Sequence
from functools import partial

from rich.cells import cell_len

from ragaskit.checks.evidence import CHECKS, Evidence
from ragaskit.render import plaintext
from ragaskit.render.blocks import Block, Fold, Heading, Page, Paragraph, Point, Points, Table, Tone
from ragaskit.report import conclusion, corrections
from ragaskit.report.parts import Audit
from ragaskit.study.panel import Panel
from ragaskit.wording import Wording

_LINES, _COLUMNS = 60, 100
_LONGEST_NAME = 40
# The sentences of the conclusion and the lines of numbers, in the order in which they are tried.
_ALLOWANCES = ((12, 24), (9, 20), (7, 20), (6, 12), (5, 8), (4, 6), (3, 5), (2, 4), (1, 4))


def screen(audit: Audit, title: str, points: Sequence[Point], say: Wording) -> Page:
    """The summary, cut down until it fits one screen."""
    ending = [*_ending(audit, say), Paragraph(say("report.rest"), muted=True)]
    for most_points, most_lines in _ALLOWANCES:
        shown = list(points[:most_points])
        if len(points) > most_points:
            shown.append(Point("note", say("report.more_points", n=len(points) - most_points)))
        page = Page(title, [*_beginning(audit.evidence, shown, most_lines, say), *ending])
        if plaintext.terminal(page, say, width=_COLUMNS).count("\n") < _LINES:
            break
    return page


def blocks(audit: Audit, points: Sequence[Point], say: Wording) -> list[Block]:
    """The summary with its whole conclusion, for the top of the full report."""
    return [*_beginning(audit.evidence, points, _ALLOWANCES[0][1], say), *_ending(audit, say)]


def _beginning(
    evidence: Evidence, points: Sequence[Point], most_lines: int, say: Wording
) -> Iterator[Block]:
    if not evidence.panels:
        yield Paragraph(say("report.no_rows"), muted=True)
    yield Points(points)
    if evidence.panels:
        yield from _numbers(evidence, most_lines, say)


def _ending(audit: Audit, say: Wording) -> Iterator[Block]:
    yield from corrections.summary(audit.results, say)
    if audit.evidence.panels:
        yield Heading(say("report.checklist"))
        yield Points(checklist(audit.evidence, list(CHECKS), say))
    yield Points([Point("note", conclusion.next_step(audit, say), say("report.next"))])


def checklist(evidence: Evidence, checks: list[str], say: Wording) -> list[Point]:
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
    if problems := [f.severity for f in evidence.findings_of(check) if f.severity != "note"]:
        return problems[0]
    # However fine the scores, one question out of a handful moves the mean by more than the margin.
    handful = any(0 < panel.count < 1 / evidence.margin for panel in evidence.panels)
    return "warning" if check == "step_size" and handful else "good"


def _numbers(evidence: Evidence, most_lines: int, say: Wording) -> Iterator[Block]:
    """The means with their counts. Of too many, those of the baseline and the leaders."""
    study, score = evidence.study, conclusion.standings(evidence)
    configs, metrics = study.configs, list(study.metrics)
    current = {panel.config for panel in evidence.current}
    ranked = sorted(configs, key=lambda c: (c != evidence.baseline, c not in current, -score[c]))
    tables = _tables(evidence, configs, metrics, say) if len(configs) < most_lines else []
    while not tables or _height(tables) > most_lines:
        if len(configs) > 2:
            configs = ranked[: min(len(configs) - 1, most_lines)]
        elif len(metrics) > 1:
            metrics = metrics[: min(len(metrics) - 1, most_lines)]
        else:
            break
        tables = _tables(evidence, configs, metrics, say)
    yield from tables
    legend = [say("tables.overview.legend")]
    if left := sum(
        p.config not in configs or p.metric.name not in metrics for p in evidence.panels
    ):
        legend.append(say("tables.overview.cut", n=left))
    if say.lang == "zh":
        legend.append(_glosses(evidence, metrics, say))
    yield Paragraph(say.sentences(*legend), muted=True)
    if left:
        whole = partial(_tables, evidence, study.configs, list(study.metrics), say)
        yield Fold(say("report.numbers"), whole)


def _tables(
    evidence: Evidence, configs: list[str], metrics: list[str], say: Wording
) -> list[Table]:
    """The grid in whichever form takes the fewest lines."""
    cells = [[_cell(evidence, evidence.panel(c, m)) for m in metrics] for c in configs]
    names = [_shortened(config) for config in configs]
    by_config = [[say("tables.config"), *map(_shortened, metrics)]]
    by_config += [[name, *row] for name, row in zip(names, cells, strict=True)]
    by_metric = [list(column) for column in zip(*by_config, strict=True)]
    by_metric[0][0] = say("tables.metric")
    if len(evidence.study.configs) == 1:
        by_metric[0].append(say("tables.overview.interval"))
        for row, panel in zip(by_metric[1:], evidence.panels, strict=False):
            row.append(say("tables.overview.ends", **vars(panel.level)) if panel.count else "–")
        return _split(by_metric)
    heading = [name.replace("context_", "ctx_").replace("answer_", "ans_") for name in by_config[0]]
    grids = (by_config, by_metric, [heading, *by_config[1:]])
    return min(map(_split, grids), key=_height)


def _split(grid: list[list[str]]) -> list[Table]:
    """A grid as tables that each fit the screen's width, and each begin with its first column."""
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    parts: list[list[int]] = [[0]]
    for at, width in enumerate(widths[1:], 1):
        if sum(widths[column] + 2 for column in parts[-1]) + width > _COLUMNS:
            parts.append([0])
        parts[-1].append(at)
    cut = [[[row[at] for at in part] for row in grid] for part in parts]
    return [Table(rows[0], rows[1:]) for rows in cut]


def _height(tables: list[Table]) -> int:
    return sum(len(table.rows) + 3 for table in tables) - 1


def _cell(evidence: Evidence, panel: Panel | None) -> str:
    if panel is None:
        return ""
    level = panel.level
    mean = f"{level.mean:.{evidence.steps[panel].decimals}f}" if level.scored else "–"
    return f"{mean} ({level.scored}/{level.questions})"


def _shortened(name: str) -> str:
    """Names of files tend to differ at their ends, so the middle goes."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def _glosses(evidence: Evidence, metrics: list[str], say: Wording) -> str:
    """The Chinese name of each metric that has one in the catalogue."""
    glosses = []
    for name in metrics:
        aliases = evidence.study.metrics[name].aliases
        chinese = [alias for alias in aliases if not any(map(str.isascii, alias))]
        if chinese:
            glosses.append(say("tables.overview.gloss", metric=name, gloss=chinese[0]))
    return say("tables.overview.glosses", glosses=glosses) if glosses else ""
