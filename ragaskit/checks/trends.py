"""Scores across runs over time, and what each configuration costs in seconds and in context."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ragaskit.catalogue import CONTEXTS, LATENCY, QUESTION, STAGES
from ragaskit.checks.pair import common_places
from ragaskit.study import Run, Study, history
from ragaskit.study.panel import Panel, by_metric
from ragaskit.study.roster import Roster

HISTORY_COLUMNS = [
    "metric", "config", "made_at", "commit", "note", "scored", "mean", "low", "high",
    "previous", "testset_changed", "judge_changed",
]  # fmt: skip


def over_time(study: Study, panels: Sequence[Panel]) -> pd.DataFrame:
    """Each metric's mean run by run, and what changed since the run that it follows.

    Where a store has several runs of one name, each follows the last of that name.
    """
    runs = history.provenances(study)
    has_versions = any(made.superseded for made in runs.values())
    rows = []
    for metric, peers in by_metric(list(panels)).items():
        by_config = {panel.config: panel for panel in peers}
        latest: dict[str, Panel] = {}
        for config, made in runs.items():
            if config not in by_config:
                continue
            panel = by_config[config]
            series = history.stored_name(config, made) if has_versions else ""
            before, level = latest.get(series, panel), panel.level
            latest[series] = panel
            rows.append((
                metric, config, made.made_at, made.commit, made.note,
                level.scored, level.mean, level.low, level.high,
                None if before is panel else before.config,
                _other_test_set(before.roster, panel.roster),
                panel.judged_unlike(before),
            ))  # fmt: skip
    return pd.DataFrame(rows, columns=HISTORY_COLUMNS)


def _other_test_set(a: Roster, b: Roster) -> bool:
    if a.testset != b.testset:
        return True
    in_a, in_b = common_places(a, b)
    for name in set(STAGES["testset"]) - {QUESTION}:
        before, after = a.digests(name), b.digests(name)
        if before is None or after is None:
            continue
        if (before.max(axis=1)[in_a] != after.max(axis=1)[in_b]).any():
            return True
    return False


def costs(study: Study) -> pd.DataFrame:
    """By configuration: the median latency, and the mean number and total length of contexts."""
    how = {LATENCY: "median", "contexts": "mean", "context_chars": "mean"}
    if not study.runs:
        return pd.DataFrame(columns=list(how))
    rows = pd.concat([_costs_by_row(run) for run in study.runs])
    return rows.groupby("config", sort=False).agg(how)


def _costs_by_row(run: Run) -> pd.DataFrame:
    table = run.rows.reindex(columns=[LATENCY]).astype(float)
    table = table.assign(config=run.config, contexts=np.nan, context_chars=np.nan)
    if CONTEXTS in run.digests:
        lists = pa.array(run.rows[CONTEXTS])
        counts = np.asarray(pc.list_value_length(lists).fill_null(0))
        lengths = np.asarray(pc.utf8_length(pc.list_flatten(lists)).fill_null(0))
        table["contexts"] = counts
        table["context_chars"] = np.bincount(np.repeat(table.index, counts), lengths, len(run))
    return table
