"""A study's configurations as runs over time: their order, their names, and what each costs."""

import re
from collections.abc import Sequence

import pandas as pd

from ragaskit.catalogue import CONTEXTS, LATENCY
from ragaskit.errors import InputError, require_choice
from ragaskit.study.panel import Panel, by_metric, group_by
from ragaskit.study.run import Provenance
from ragaskit.study.study import Study

HISTORY_COLUMNS = [
    "metric", "config", "made_at", "commit", "note", "scored", "mean", "low", "high",
    "previous", "testset_changed", "judge_changed",
]  # fmt: skip

_SHORTEST_COMMIT = 7


def provenances(study: Study) -> dict[str, Provenance]:
    """Say when each configuration was first run. Oldest first if all say so, else as given."""
    first: dict[str, Provenance] = {}
    for run in study.runs:
        first.setdefault(run.config, run.provenance)
    if not all(made.made_at for made in first.values()):
        return first
    return dict(sorted(first.items(), key=lambda item: (item[1].made_at, item[1].version or 0)))


def stored_name(config: str, made: Provenance) -> str:
    """Return the name that a run was stored under: `hybrid` for `hybrid@2`."""
    return re.sub(r"@\d+@*$", "", config) if made.superseded else config


def named_run(study: Study, name: str) -> str:
    """Find a configuration by its name, `NAME@VERSION`, `NAME@previous` or a commit."""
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


def over_time(study: Study, panels: Sequence[Panel]) -> pd.DataFrame:
    """Tabulate each metric's mean run by run, and what changed since the run that it follows.

    Where a store has several runs of one name, each follows the last of that name.
    """
    runs = provenances(study)
    has_versions = any(made.superseded for made in runs.values())
    rows = []
    order = list(runs)
    for metric, peers in by_metric(panels).items():
        latest: dict[str, Panel] = {}
        for panel in sorted(peers, key=lambda panel: order.index(panel.config)):
            config, made = panel.config, runs[panel.config]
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
    """Tabulate the median latency, and the number and length of contexts per question."""
    rows: dict[str, dict[str, float]] = {}
    for config, runs in group_by(study.runs, lambda run: run.config).items():
        row = rows[config] = {}
        latencies = [run.rows[LATENCY] for run in runs if LATENCY in run.rows]
        if latencies:
            row[LATENCY] = pd.concat(latencies).astype(float).median()
        contexts = [run.rows[CONTEXTS] for run in runs if CONTEXTS in run.digests]
        if contexts:
            texts, questions = pd.concat(contexts).list.flatten(), sum(map(len, contexts))
            row["contexts"] = len(texts) / questions
            row["context_chars"] = texts.str.len().sum() / questions
    columns = [LATENCY, "contexts", "context_chars"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="config"), columns, float)
