"""From a store back to runs."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ragaskit.store.database import StoreError, format_of, reading
from ragaskit.study import Origin, Run, Study
from ragaskit.study.run import SETTLED, TEXTS, VERDICT_COLUMNS
from ragaskit.wording import Phrase, phrase

NOT_RUN = "not_run"

_PLACE = "(config, replay, metric) = (?, ?, ?)"
_RESULTS = f"SELECT row, score, cause, verdicts FROM results WHERE {_PLACE} ORDER BY row"
_SHARED = f"""
SELECT DISTINCT row FROM uses AS own WHERE {_PLACE}
AND EXISTS (SELECT 1 FROM uses WHERE reply = own.reply AND +config != own.config)
"""


def read_study(path: Path) -> Study:
    """Every run in a store. Earlier uses of a name become `name@1`, `name@2`…"""
    runs = []
    with reading(path) as database:
        for config, (name, version, superseded) in _versions(database).items():
            for run in _runs(database, config, name):
                provenance = replace(run.provenance, version=version, superseded=superseded)
                runs.append(replace(run, provenance=provenance))
    if not runs:
        raise StoreError("the store holds no run yet")
    notes = partial_note([run for run in runs if not run.provenance.superseded])
    earlier = list(dict.fromkeys(run.config for run in runs if run.provenance.superseded))
    if earlier:
        notes.append(phrase("running.notes.earlier", names=earlier))
    return Study(tuple(runs), notes=tuple(notes))


def partial_note(runs: Sequence[Run]) -> list[Phrase]:
    left = sum(int((run.causes == NOT_RUN).to_numpy().sum()) for run in runs)
    total = sum(run.scores.size for run in runs)
    return [phrase("running.notes.partial", left=left, total=total)] if left else []


def scored(database: sqlite3.Connection, config: int, run: Run, metrics: Sequence[str]) -> Run:
    """`run` with what the store says of it, where a stopped metric has only its sample."""
    facts_column = "facts" if format_of(database) > 1 else "'{}'"
    *described, prompt, completion = database.execute(
        f"SELECT judge, {facts_column}, prompt_tokens, completion_tokens FROM runs "
        "WHERE config = ? AND replay = ?",
        (config, run.replay),
    ).fetchone()
    judge, facts = map(json.loads, described)
    if prompt:
        judge["tokens"] = {"prompt": prompt, "completion": completion}
    run = results(database, config, run.with_facts(facts), metrics, facts.get("samples", {}))
    stopping = {name: rule for name, rule in run.stopping.items() if name in metrics}
    provenance = replace(run.provenance, replay=run.replay)
    return replace(run, judge=judge, stopping=stopping, provenance=provenance)


def results(
    database: sqlite3.Connection,
    config: int,
    run: Run,
    metrics: Sequence[str],
    samples: dict[str, list[int]],
) -> Run:
    """`run` with its stored results, on the rows in a metric's sample or else on all."""
    scores, causes, shared, verdicts = {}, {}, {}, []
    for metric in metrics:
        place = (config, run.replay, metric)
        counts = np.full(len(run), metric not in samples)
        counts[samples.get(metric, [])] = True
        scores[metric] = np.full(len(run), np.nan)
        causes[metric] = np.where(counts, NOT_RUN, SETTLED).astype(object)
        for row, score, cause, rulings in database.execute(_RESULTS, place):
            if counts[row]:
                scores[metric][row], causes[metric][row] = score, cause
                verdicts += [(row, metric, *ruling) for ruling in json.loads(rulings or "[]")]
        also_used = [row for (row,) in database.execute(_SHARED, place)]
        shared[metric] = counts & np.isin(np.arange(len(run)), also_used)
    return replace(
        run,
        scores=pd.DataFrame(scores),
        causes=pd.DataFrame(causes, dtype="str"),
        shared=pd.DataFrame(shared),
        verdicts=pd.DataFrame(verdicts, columns=VERDICT_COLUMNS),
    )


def _versions(database: sqlite3.Connection) -> dict[int, tuple[str, int, bool]]:
    """Each configuration's name in the study, its version, and whether a later one has its name."""
    calls: dict[str, list[tuple[int, int]]] = {}
    query = "SELECT id, name, last_call FROM configs WHERE last_call"
    for config, name, call in database.execute(query):
        calls.setdefault(name, []).append((call, config))
    versions = {}
    for name, found in calls.items():
        for number, (call, config) in enumerate(found, 1):
            earlier = f"{name}@{number}"
            while earlier in calls:
                earlier += "@"
            superseded = (call, config) != max(found)
            versions[config] = (earlier if superseded else name, number, superseded)
    return versions


def _runs(database: sqlite3.Connection, config: int, name: str) -> list[Run]:
    runs, tables = [], {}
    for replay, digest, *described in database.execute(
        "SELECT replay, inputs, metrics, settings, columns FROM runs "
        "WHERE config = ? ORDER BY replay",
        (config,),
    ):
        metrics, settings, columns = map(json.loads, described)
        if digest not in tables:
            tables[digest] = _rows(database, digest)
        origin = Origin(columns=columns)
        run = Run(name, tables[digest], pd.DataFrame(), replay, settings=settings, origin=origin)
        runs.append(scored(database, config, run, metrics))
    return runs


def _rows(database: sqlite3.Connection, digest: bytes) -> pd.DataFrame:
    import pyarrow.parquet as pq  # slow to import, and most files that are loaded are no store

    (parquet,) = database.execute(
        "SELECT parquet FROM inputs WHERE digest = ?", [digest]
    ).fetchone()
    table = pq.ParquetFile(pa.BufferReader(parquet)).read()
    rows: pd.DataFrame = table.to_pandas(
        types_mapper=lambda kind: TEXTS if pa.types.is_list(kind) else None
    )
    return rows
