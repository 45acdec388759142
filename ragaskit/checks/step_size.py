"""Check 2. How many questions is a difference, and how many digits does a mean deserve?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ragaskit.catalogue import REFERENCE
from ragaskit.finding import Finding, found
from ragaskit.references import compound_points
from ragaskit.stats.intervals import deserved_decimals
from ragaskit.study.panel import Panel
from ragaskit.wording import Phrase, phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

_TOO_FEW_TO_TELL = 5
_COARSE = 0.01  # a step that shows in the two decimals that people quote


@dataclass(frozen=True)
class Step:
    """How coarsely one configuration's mean on one metric moves."""

    config: str
    metric: str
    all_or_nothing: bool
    grades: int | None  # a question's score moves by 1/grades at the finest; None if continuous
    step: float  # the least that one changed verdict moves a run's mean
    question: float  # how far one whole question moves it
    decimals: int
    statements: float  # per question, where the judge's verdicts were recorded


def measure(panel: Panel) -> Step:
    statements, grades = _statement_counts(panel), panel.grades
    if grades and panel.metric.lattice == "ratio":
        # A score of 1 may be 3 verdicts of 3, which only the judge's record can tell.
        grades = panel.metric.grades or max([grades, *statements])
    return Step(
        *panel.where,
        panel.all_or_nothing,
        grades,
        panel.one_question / grades if grades else math.nan,
        panel.one_question,
        deserved_decimals(panel.level.low, panel.level.high),
        float(np.mean(statements)) if statements else math.nan,
    )


def _statement_counts(panel: Panel) -> list[int]:
    """Count the recorded verdicts behind each score."""
    counts: list[int] = []
    for run in panel.runs:
        if len(run.verdicts):
            own = run.verdicts[run.verdicts["metric"] == panel.metric.name]
            counts += own.dropna(subset="verdict")["row"].value_counts().tolist()
    return counts


def findings(evidence: "Evidence") -> Iterator[Finding]:
    points = cache(compound_points)  # configurations mostly have the same references
    for panel in evidence.panels:
        if not panel.all_or_nothing or panel.count < _TOO_FEW_TO_TELL or panel.metric.grades == 1:
            continue
        coarse = 1 / panel.count >= _COARSE and panel.metric.lattice == "ratio"
        facts = {"question": panel.one_question, "scored": panel.count}
        yield found("all_or_nothing", "warning" if coarse else "note", *panel.where, **facts)
        if panel.metric.name == "context_recall":
            texts = panel.questions.column(REFERENCE).fillna("").tolist()
            compound = panel.scored & np.array([bool(points(text)) for text in texts])
            ids = panel.questions.ids_of(compound)
            if ids:
                parts = len(points(texts[compound.argmax()]))
                yield found(
                    "compound_references", "note", *panel.where, ids, first=ids[0], parts=parts
                )


def answer(evidence: "Evidence") -> Iterator[Phrase]:
    steps = [step for panel, step in evidence.steps.items() if panel.count]
    if not steps:
        yield phrase("checklist.step_size.unscored")
        return
    warnings = [f for f in evidence.findings_of("step_size") if f.severity != "note"]
    if warnings:
        metrics = list(dict.fromkeys(finding.metric for finding in warnings))
        question = max(finding.detail.facts["question"] for finding in warnings)
        yield phrase(
            "checklist.step_size.coarse", metrics=metrics, n=len(metrics), question=question
        )
    else:
        yield phrase("checklist.step_size.fine", question=max(step.question for step in steps))
    yield phrase("checklist.step_size.decimals", n=min(step.decimals for step in steps))


def tables(evidence: "Evidence") -> dict[str, list[dict[str, Any]]]:
    steps = [step for step in evidence.steps.values() if step.grades]
    rows = []
    for step in steps:
        key = "tables.steps.binary" if step.grades == 1 else "tables.steps.fractions"
        rows.append(vars(step) | {"lattice": phrase(key, grades=step.grades)})
    recorded = any(step.statements > 0 for step in steps)
    return {"steps_recorded" if recorded else "steps": rows}
