"""The list of checks, and all that they find in one study, worked out when first asked for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import pandas as pd

from ragaskit.checks import (
    agreement,
    comparisons,
    denominator,
    gate,
    noise,
    step_size,
    validity,
    verdict_sets,
)
from ragaskit.checks.categories import Categories, column_named
from ragaskit.checks.comparisons import Comparison, Sides
from ragaskit.checks.failures import Failures
from ragaskit.checks.noise import Noise
from ragaskit.errors import InputError, require_choice
from ragaskit.finding import SEVERITIES, Finding
from ragaskit.readers.labels import Labels, read_labels
from ragaskit.readers.load import load
from ragaskit.study import Study, history
from ragaskit.study.pairing import QuestionSet
from ragaskit.study.panel import Panel, by_config, group_by, panels_of
from ragaskit.wording import Phrase

MARGIN = 0.05


@dataclass(frozen=True)
class Check:
    """One check. The wording heads its section of the report with `report.section.NAME`."""

    findings: Callable[["Evidence"], Iterable[Finding]]
    # Its line of the checklist, if it has one.
    answer: Callable[["Evidence"], Iterable[Phrase]] | None = None
    # The rows of its tables, by the tables' keys in the wording. A long table shows only the
    # rows that are marked `notable`, and folds the whole away.
    tables: Callable[["Evidence"], Mapping[str, Sequence[Mapping[str, Any]]]] | None = None


CHECKS = {
    "gate": Check(gate.findings),
    "denominator": Check(denominator.findings, denominator.answer, denominator.tables),
    "step_size": Check(step_size.findings, step_size.answer, step_size.tables),
    "noise": Check(noise.findings, noise.answer, noise.tables),
    "verdict_sets": Check(verdict_sets.findings, verdict_sets.answer, verdict_sets.tables),
    "validity": Check(validity.findings),
    "judging": Check(validity.judging_findings),
    "agreement": Check(agreement.findings, tables=agreement.tables),
}


@dataclass(frozen=True)
class Published:
    """A published level, which is one number, or a change from the first to the second of two."""

    metric: str
    configs: tuple[str | None, ...]  # None where a number is tied to no rows
    values: tuple[float, ...]
    texts: tuple[str, ...]  # as printed


class Evidence:
    """The figures and findings of one study.

    `experiments` gives each configuration's group, where only those of one group are related.
    """

    def __init__(
        self,
        study: Study,
        baseline: str | None = None,
        margin: float = MARGIN,
        published: Sequence[Published] = (),
        experiments: Mapping[str, str] | None = None,
        floors: Mapping[str, float] | None = None,
        by: str | None = None,
        labels: Labels | None = None,
    ) -> None:
        _require_scores(study)
        if baseline is not None:
            require_choice("baseline", baseline, study.configs)
        if not 0 < margin < 1:
            raise InputError(f"margin must lie between 0 and 1, not {margin}")
        _require_floors(floors or {}, study)
        self.study = study
        self.floors = floors or {}
        self.baseline = baseline
        self.margin = margin
        self.published = published
        self.experiments = experiments or {}
        self.by = column_named(study, by)
        self.panels = panels_of(study)
        self.labels = labels or read_labels(study)
        self._by_name = {panel.where: panel for panel in self.panels}
        self._superseded = {run.config for run in study.runs if run.provenance.superseded}
        self._superseded -= {baseline}
        # All panels but those of versions that a store has since replaced, unless the baseline.
        self.current = [panel for panel in self.panels if panel.config not in self._superseded]
        self._findings: dict[str, list[Finding]] = {}

    def panel(self, config: str | None, metric: str) -> Panel | None:
        return None if config is None else self._by_name.get((config, metric))

    @cached_property
    def related(self) -> list[list[Panel]]:
        """The panels of each experiment. A baseline is held against current versions only."""
        panels = self.current if self.baseline else self.panels
        return list(group_by(panels, lambda panel: self.experiments.get(panel.config)).values())

    @cached_property
    def steps(self) -> dict[Panel, step_size.Step]:
        return {panel: step_size.measure(panel) for panel in self.panels}

    @cached_property
    def noise(self) -> dict[Panel, Noise]:
        return noise.measure(self.panels)

    @cached_property
    def comparisons(self) -> dict[Sides, Comparison]:
        """Each pair of related configurations, or with a baseline each pair that it is in."""
        rows: dict[Sides, Comparison] = {}
        for panels in self.related:
            family = comparisons.sides_of(panels, self.baseline)
            rows |= comparisons.compare(family, self.noise, self.margin)
        # A pair that is claimed has the claim's verdict throughout the report.
        return rows | {sides: row for sides, row in self._claimed.items() if sides in rows}

    @cached_property
    def checkable(self) -> dict[Sides, Comparison]:
        return {sides: row for sides, row in self.comparisons.items() if not row.reason}

    @cached_property
    def regressions(self) -> set[tuple[str, str | None]]:
        """The candidates and metrics that the gate finds worse than the baseline."""
        return {
            (f.configs[0], f.metric) for f in self.findings_of("gate") if f.code == "regression"
        }

    @cached_property
    def categories(self) -> Categories | None:
        if self.by is None:
            return None
        return Categories(self.panels, self.by, list(self.checkable), self.margin)

    @cached_property
    def failures(self) -> dict[QuestionSet, Failures]:
        return {
            questions: Failures(questions, own) for questions, own in by_config(self.panels).items()
        }

    @cached_property
    def costs(self) -> pd.DataFrame:
        return history.costs(self.study)

    def compare(self, a: Panel, b: Panel) -> Comparison:
        """Return the report's one verdict on the change from `a` to `b`."""
        row = self._claimed.get((a, b)) or self.comparisons.get((a, b))
        return row or comparisons.compare([(a, b)], self.noise, self.margin)[a, b]

    @cached_property
    def _claimed(self) -> dict[Sides, Comparison]:
        """The claimed pairs, each way round. They allow for each other, and for no other pair."""
        family: dict[frozenset[Panel], Sides] = {}
        for change in self.published:
            a, b = (self.panel(change.configs[end], change.metric) for end in (0, -1))
            if a and b and a is not b:
                family.setdefault(frozenset((a, b)), (a, b))
        forwards = list(family.values())
        backwards = [(b, a) for a, b in forwards]
        rows = comparisons.compare(forwards, self.noise, self.margin)
        return rows | comparisons.compare(backwards, self.noise, self.margin)

    @cached_property
    def judge_check(self) -> agreement.JudgeCheck:
        return agreement.JudgeCheck(self)

    def findings_of(self, check: str) -> list[Finding]:
        """Return one check's findings, worst first."""
        require_choice("check", check, list(CHECKS))
        if check not in self._findings:
            found = CHECKS[check].findings(self) if self.panels else ()
            self._findings[check] = _worst_first(map(self._demoted, found))
        return self._findings[check]

    def _demoted(self, finding: Finding) -> Finding:
        """Make a mere note of what is wrong only with versions that were since replaced."""
        if finding.configs and self._superseded.issuperset(finding.configs):
            return replace(finding, severity="note")
        return finding

    @cached_property
    def findings(self) -> list[Finding]:
        """Every check's findings, worst first."""
        return _worst_first(finding for check in CHECKS for finding in self.findings_of(check))


def evidence_of(data: Any) -> Evidence:
    """Return the evidence behind a report or a check, or that of anything that `load` takes."""
    held = getattr(data, "_evidence", data)
    return held if isinstance(held, Evidence) else Evidence(load(data))


def _worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def _require_scores(study: Study) -> None:
    for run in study.runs:
        if run.scores.columns.empty:
            listed = ", ".join([*run.origin.columns.values(), *run.origin.ignored][:20])
            raise InputError(
                f"{run.origin.path or run.config}: no scores among its columns ({listed}). Name "
                "one with --column NAME=METRIC (columns= in Python), or score it: ragaskit run"
            )


def _require_floors(floors: Mapping[str, float], study: Study) -> None:
    for name, floor in floors.items():
        require_choice("the metric of a floor", name, list(study.metrics))
        low, high = study.metrics[name].low, study.metrics[name].high
        if not isinstance(floor, Real) or not low <= floor <= high:
            raise InputError(f"the floor of {name} must be from {low:g} to {high:g}, not {floor!r}")
