"""The checks' figures as DataFrames."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

import pandas as pd

from ragaskit.checks import verdict_sets
from ragaskit.checks.comparisons import Comparison
from ragaskit.checks.evidence import Evidence
from ragaskit.checks.noise import Noise
from ragaskit.checks.pair import pairs_of
from ragaskit.checks.step_size import Step
from ragaskit.study.panel import Level


def runs(evidence: Evidence) -> pd.DataFrame:
    rows = []
    for run in evidence.study.runs:
        whose = {"config": run.config, "replay": run.replay, "rows": len(run)}
        facts = {"empty_references": run.empty_references, **run.fingerprints}
        rows += [whose | run.printed(metric) | facts for metric in run.scores.columns]
    return pd.DataFrame(rows)


def denominators(evidence: Evidence) -> pd.DataFrame:
    return _frame(Level, [panel.level for panel in evidence.panels])


def levels(evidence: Evidence) -> pd.DataFrame:
    return denominators(evidence).assign(
        step=[step.step for step in evidence.steps.values()],
        decimals=[step.decimals for step in evidence.steps.values()],
        noise_sd=[measured.sd for measured in evidence.noise.values()],
    )


def steps(evidence: Evidence) -> pd.DataFrame:
    return _frame(Step, evidence.steps.values())


def noise(evidence: Evidence) -> pd.DataFrame:
    return _frame(Noise, evidence.noise.values())


def set_sizes(evidence: Evidence) -> pd.DataFrame:
    rows = [sets for panel in evidence.panels for sets in verdict_sets.measure(panel)]
    return _frame(verdict_sets.VerdictSets, rows)


def outcomes(evidence: Evidence) -> pd.DataFrame:
    return _stacked([verdict_sets.outcome_table(panel) for panel in evidence.panels])


def comparisons(evidence: Evidence) -> pd.DataFrame:
    batches = pairs_of(list(evidence.comparisons))
    ids = [pairs.ids_of(changed) for pairs in batches for changed in pairs.changed]
    table = _frame(Comparison, evidence.comparisons.values())
    return table.assign(changed=pd.Series(ids, dtype=object))


def changes(evidence: Evidence) -> pd.DataFrame:
    return _stacked(list(map(verdict_sets.change_table, pairs_of(list(evidence.comparisons)))))


def _frame(kind: Any, rows: Iterable[object]) -> pd.DataFrame:
    """A column for each field of the dataclass `kind`, even when there are no rows."""
    shown = [field for field in fields(kind) if not field.metadata.get("hidden")]
    table = pd.DataFrame([vars(row) for row in rows], columns=[field.name for field in shown])
    counts = [field.name for field in shown if field.type in (int | None, "int | None")]
    return table.astype(dict.fromkeys(counts, "Int64"))


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
