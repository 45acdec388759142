"""A study's configurations as runs over time: their order, and how a user names one."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ragaskit.catalogue import CONTEXTS, LATENCY
from ragaskit.errors import InputError, require_choice
from ragaskit.study import Run
from ragaskit.study.panel import Panel, by_metric
from ragaskit.study.run import Provenance
from ragaskit.study.study import Study

_SHORTEST_COMMIT = 7


def provenances(study: Study) -> dict[str, Provenance]:
    """When each configuration was first run. Oldest first if all say so, else as given."""
    first: dict[str, Provenance] = {}
    for run in study.runs:
        first.setdefault(run.config, run.provenance)
    if not all(made.made_at for made in first.values()):
        return first
    return dict(sorted(first.items(), key=lambda item: (item[1].made_at, item[1].version or 0)))


def stored_name(config: str, made: Provenance) -> str:
    """The name that a run was stored under: `hybrid` for `hybrid@2`."""
    return re.sub(r"@\d+@*$", "", config) if made.superseded else config


def named_run(study: Study, name: str) -> str:
    """The configuration that is meant by its name, `NAME@VERSION`, `NAME@previous` or a commit."""
    if name in study.configs:
        return name
    runs = provenances(study)
    stem, _, wanted = str(name).rpartition("@")
    versions = {
        made.version: config
        for config, made in runs.items()
        if made.version and stored_name(config, made) == stem
    }
    if wanted == "previous" and versions:
        earlier = [version for version, config in versions.items() if runs[config].superseded]
        if not earlier:
            raise InputError(f"the store has only one run of {stem}, so none is {name}")
        return versions[max(earlier)]
    if wanted.isdecimal() and int(wanted) in versions:
        return versions[int(wanted)]
    at_commit = [
        config
        for config, made in runs.items()
        if _is_commit(wanted, made) and stem in ("", stored_name(config, made))
    ]
    if len(at_commit) > 1:
        raise InputError(f"several runs were made at {wanted}; choose from {', '.join(at_commit)}")
    config = at_commit[0] if at_commit else name
    require_choice("baseline", config, study.configs)
    return config


def _is_commit(given: str, made: Provenance) -> bool:
    commit = (made.commit or "").removesuffix("-dirty")
    shared = min(len(given), len(commit))
    return shared >= _SHORTEST_COMMIT and given[:shared] == commit[:shared]


HISTORY_COLUMNS = [
    "metric", "config", "made_at", "commit", "note", "scored", "mean", "low", "high",
    "previous", "testset_changed", "judge_changed",
]  # fmt: skip


def over_time(study: Study, panels: Sequence[Panel]) -> pd.DataFrame:
    """Each metric's mean run by run, and what changed since the run that it follows.

    Where a store has several runs of one name, each follows the last of that name.
    """
    runs = provenances(study)
    has_versions = any(made.superseded for made in runs.values())
    rows = []
    for metric, peers in by_metric(list(panels)).items():
        panels_by_name = {panel.config: panel for panel in peers}
        latest: dict[str, Panel] = {}
        for config, made in runs.items():
            if config not in panels_by_name:
                continue
            panel = panels_by_name[config]
            series = stored_name(config, made) if has_versions else ""
            before, level = latest.get(series, panel), panel.level
            latest[series] = panel
            is_edited = len(panel.questions.edited_since(before.questions)) > 0
            rows.append((
                metric, config, made.made_at, made.commit, made.note,
                level.scored, level.mean, level.low, level.high,
                None if before is panel else before.config,
                is_edited or before.questions.testset != panel.questions.testset,
                panel.judged_unlike(before),
            ))  # fmt: skip
    return pd.DataFrame(rows, columns=HISTORY_COLUMNS)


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
