"""Everything that the checks find in one study, each part worked out when first asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import pandas as pd

from ragaskit.checks import (
    comparability,
    comparisons,
    denominator,
    noise,
    step_size,
    verdict_sets,
)
from ragaskit.checks.comparisons import Comparison, Sides
from ragaskit.checks.pair import Pair
from ragaskit.claim import Claim
from ragaskit.claims import checking as claims
from ragaskit.errors import InputError, require_choice
from ragaskit.finding import SEVERITIES, Finding
from ragaskit.study import Run, Study
from ragaskit.study.panel import Panel, by_roster, panels_of

CHECKS = ("denominator", "step_size", "noise", "verdict_sets")
MARGIN = 0.05


class Evidence:
    def __init__(
        self,
        study: Study,
        published: Sequence[Claim] = (),
        baseline: str | None = None,
        margin: float = MARGIN,
    ) -> None:
        if unscored := [run for run in study.runs if run.scores.columns.empty]:
            run = unscored[0]
            listed = ", ".join([*run.origin.columns.values(), *run.origin.ignored][:20])
            raise InputError(
                f"{run.origin.path or run.config}: no scores among its columns ({listed}). Name "
                "one with --column NAME=METRIC (columns= in Python), or score it: ragaskit run"
            )
        if baseline is not None:
            require_choice("baseline", baseline, study.configs)
        if not 0 < margin < 1:
            raise InputError(f"margin must lie between 0 and 1, not {margin}")
        self.study, self.published, self.baseline, self.margin = study, published, baseline, margin
        self.panels = panels_of(study)
        self._findings: dict[str, list[Finding]] = {}

    @cached_property
    def counted(self) -> dict[Panel, denominator.Denominator]:
        return {panel: denominator.measure(panel) for panel in self.panels}

    @cached_property
    def stepped(self) -> dict[Panel, step_size.Step]:
        return {panel: step_size.measure(panel) for panel in self.panels}

    @cached_property
    def replayed(self) -> dict[Panel, noise.Noise]:
        return noise.measure(self.panels)

    @cached_property
    def compared(self) -> dict[Sides, Comparison]:
        family = comparisons.sides_of(self.panels, self.baseline)
        return comparisons.compare(family, self.replayed, self.margin)

    @property
    def checkable(self) -> dict[Sides, Comparison]:
        return {sides: row for sides, row in self.compared.items() if row.verdict != "uncheckable"}

    @cached_property
    def rulings(self) -> list[claims.ClaimResult]:
        """The user's claims, then the stored averages. Beside the former, only failures matter."""
        asked = claims.rule_on(self.published, self.replayed, self.margin)
        stored = claims.rule_on(self.study.claims, self.replayed, self.margin)
        return asked + [ruling for ruling in stored if ruling.failed or not asked]

    def findings_of(self, check: str) -> list[Finding]:
        """One check's findings, worst first."""
        if check not in self._findings:
            found = self._find(check) if self.panels else ()
            self._findings[check] = sorted(found, key=lambda f: SEVERITIES.index(f.severity))
        return self._findings[check]

    def _find(self, check: str) -> Iterable[Finding]:
        match check:
            case "denominator":
                yield from denominator.findings(self.panels)
            case "step_size":
                yield from step_size.findings(self.panels)
            case "noise":
                yield from noise.findings(self.study, self.replayed)
            case _:
                if self.baseline:
                    yield from comparisons.regressions(self.compared)
                yield from comparability.findings(list(by_roster(self.panels)), self.baseline)
                yield from verdict_sets.findings(self.panels, self.compared, self.baseline)

    @property
    def runs(self) -> pd.DataFrame:
        """By run and metric: the mean as RAGAS prints it, and the fingerprints."""
        runs = self.study.runs
        return pd.DataFrame([_run_row(run, name) for run in runs for name in run.scores.columns])

    @property
    def levels(self) -> pd.DataFrame:
        """By configuration and metric: the audited mean, its count, interval, step and noise."""
        table = table_of(denominator.Denominator, self.counted.values())
        return table.assign(
            step=[self.stepped[panel].step for panel in self.panels],
            decimals=[self.stepped[panel].decimals for panel in self.panels],
            noise_sd=[self.replayed[panel].sd for panel in self.panels],
        )

    @property
    def steps(self) -> pd.DataFrame:
        """By configuration and metric: the lattice that the scores lie on."""
        return table_of(step_size.Step, self.stepped.values())

    @property
    def noise(self) -> pd.DataFrame:
        """By configuration and metric: the noise between replays, and the questions that flip."""
        return table_of(noise.Noise, self.replayed.values())

    @property
    def verdict_sets(self) -> pd.DataFrame:
        """By run and metric: how many scores are full, partial, zero or absent."""
        rows = (sets for panel in self.panels for sets in verdict_sets.measure(panel))
        return table_of(verdict_sets.VerdictSets, rows)

    @property
    def outcomes(self) -> pd.DataFrame:
        """By configuration, replay, metric and question: the audited score and its set."""
        return _stacked(map(verdict_sets.outcome_table, self.panels))

    @property
    def comparisons(self) -> pd.DataFrame:
        """By metric and pair of configurations: the paired difference and its verdict."""
        pairs = (Pair.of(*sides) for sides in self.compared)
        changed = pd.Series([pair.named(pair.changed) for pair in pairs], dtype=object)
        return table_of(Comparison, self.compared.values()).assign(changed=changed)

    @property
    def changes(self) -> pd.DataFrame:
        """By comparison and question: each score that changed, and what is to blame."""
        return _stacked(verdict_sets.change_table(Pair.of(*sides)) for sides in self.compared)


def _run_row(run: Run, metric: str) -> dict[str, Any]:
    whose = {"config": run.config, "replay": run.replay, "rows": len(run)}
    facts = {"empty_references": run.empty_references, **run.fingerprints}
    return whose | run.printed(metric) | facts


def table_of(kind: Any, rows: Iterable[object]) -> pd.DataFrame:
    table = pd.DataFrame([vars(row) for row in rows], columns=[f.name for f in fields(kind)])
    return table.astype({f.name: "Int64" for f in fields(kind) if f.type == int | None})


def _stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(list(tables) or [pd.DataFrame()], ignore_index=True)
