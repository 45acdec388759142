"""The evidence under each of the four checks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ragaskit.checks import verdict_sets
from ragaskit.checks.comparisons import DECIDED, Comparison
from ragaskit.checks.evidence import Evidence
from ragaskit.render.blocks import Block, Fold, Heading, Paragraph, Table
from ragaskit.report import figures, findings, questions
from ragaskit.wording import Wording, phrase

_MOST_SHOWN = 21
_MOST_FOLDED = 1000


def overview(evidence: Evidence, say: Wording) -> list[Block]:
    """Every audited mean with its denominator, in one grid."""
    cells = {
        (panel.config, panel.metric.name): say(
            "tables.overview.cell",
            mean=f"{level.mean:.{evidence.stepped[panel].decimals}f}" if level.scored else "–",
            scored=level.scored,
            questions=level.questions,
        )
        for panel, level in evidence.counted.items()
    }
    configs, metrics = evidence.study.configs, list(evidence.study.metrics)
    if len(configs) < len(metrics) and sum(map(len, configs)) < 60:
        rows = [[metric, *(cells.get((c, metric), "") for c in configs)] for metric in metrics]
        table = Table([say("tables.metric"), *configs], rows)
    else:
        rows = [[config, *(cells.get((config, m), "") for m in metrics)] for config in configs]
        table = Table([say("tables.config"), *(m.replace("_", " ") for m in metrics)], rows)
    return [table, Paragraph(say("tables.overview.legend"), muted=True)]


def section(evidence: Evidence, check: str, say: Wording) -> list[Block]:
    """One check's findings, figures and tables, and under the last check the questions."""
    return [
        *findings_alone(evidence, check, say),
        *figures.of_check(evidence, check, say),
        *TABLES[check](evidence, say),
        *(questions.folds(evidence, say) if check == "verdict_sets" else ()),
    ]


def findings_alone(evidence: Evidence, check: str, say: Wording) -> list[Block]:
    cards = list(findings.cards(evidence.findings_of(check), say))
    return cards or [Paragraph(say("report.no_findings"))]


def _table(name: str, rows: Sequence[dict[str, Any]], say: Wording) -> list[Block]:
    """The wording gives each column's heading and the template of its cells."""
    columns = say.template(f"tables.{name}.columns")
    shown = [[say.vformat(cell, (), row) for _, cell in columns] for row in rows[:_MOST_FOLDED]]
    cut = [say("common.more_rows", n=len(rows) - len(shown))] if rows[_MOST_FOLDED:] else []
    legend = Paragraph(say.sentences(*cut, phrase(f"tables.{name}.legend")), muted=True)
    return [Table([heading for heading, _ in columns], shown), legend]


def _shown_or_folded(
    name: str,
    rows: Iterable[dict[str, Any]],
    say: Wording,
    notable: Callable[[dict[str, Any]], bool] = lambda row: False,
) -> Iterator[Block]:
    """A short table whole; of a long one, the notable rows, with the whole folded away."""
    every = list(rows)
    shown = every if len(every) <= _MOST_SHOWN else list(filter(notable, every))[:_MOST_SHOWN]
    if shown:
        yield Heading(say(f"tables.{name}.title"), 3)
        yield from _table(name, shown, say)
    if len(shown) < len(every):
        title = say("tables.whole", title=phrase(f"tables.{name}.title"), n=len(every))
        yield Fold(title, lambda: _table(name, every, say))


def _denominators(evidence: Evidence, say: Wording) -> Iterator[Block]:
    rows = (
        vars(level) | {"printed": [say.format_field(m, ".4f") for m in panel.printed_means]}
        for panel, level in evidence.counted.items()
    )
    return _shown_or_folded(
        "denominators", rows, say, lambda row: 0 < row["scored"] < row["questions"]
    )


def _steps(evidence: Evidence, say: Wording) -> Iterator[Block]:
    steps = [step for step in evidence.stepped.values() if step.grades]
    recorded = any(step.statements > 0 for step in steps)
    kinds = (
        phrase(f"tables.steps.{'binary' if s.grades == 1 else 'fractions'}", grades=s.grades)
        for s in steps
    )
    rows = (vars(step) | {"lattice": kind} for step, kind in zip(steps, kinds, strict=True))
    return _shown_or_folded("steps_recorded" if recorded else "steps", rows, say)


def _noise(evidence: Evidence, say: Wording) -> Iterator[Block]:
    for basis in ("replays", "free_replays"):
        rows = (
            vars(noise) | {"source": phrase(f"tables.source.{noise.source}")}
            for noise in evidence.replayed.values()
            if noise.basis == basis
        )
        yield from _shown_or_folded(basis, rows, say)


def _comparison(row: Comparison, any_full: bool) -> dict[str, Any]:
    blame = [phrase(f"report.blame.{name}", n=n) for name, n in (row.blame or {}).items()]
    shared = [phrase("report.blame.shared", n=row.shared)] if row.shared else []
    return vars(row) | {
        "said": phrase(f"erratum.verdict.{row.label}"),
        "blame": blame + shared,
        "same": phrase("common.yes" if row.same_verdicts else "common.no") if any_full else "–",
    }


def _verdicts(evidence: Evidence, say: Wording) -> Iterator[Block]:
    rows = [
        _comparison(row, any_full=bool(a.times_full.any() or b.times_full.any()))
        for (a, b), row in evidence.checkable.items()
    ]
    yield from _shown_or_folded("comparisons", rows, say, lambda row: row["verdict"] in DECIDED)
    yield from _shown_or_folded("sizes", rows, say)
    yield from _shown_or_folded("changes", rows, say)
    sets = (vars(sets) for p in evidence.panels if p.grades for sets in verdict_sets.measure(p))
    yield from _shown_or_folded("sets", sets, say)


TABLES = {
    "denominator": _denominators,
    "step_size": _steps,
    "noise": _noise,
    "verdict_sets": _verdicts,
}
