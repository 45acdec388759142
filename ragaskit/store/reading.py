"""From a store back to runs."""

import json
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ragaskit.store.database import StoreError, format_of, reading
from ragaskit.study import Origin, Run, Study
from ragaskit.study.run import TEXTS, VERDICT_COLUMNS
from ragaskit.wording import Phrase, phrase

NOT_RUN = "not_run"

_SHARED = """
SELECT DISTINCT own.row FROM uses AS own JOIN uses AS other USING (reply)
WHERE (own.config, own.replay, own.metric) = (?, ?, ?)
AND +other.config IN (SELECT value FROM json_each(?))
"""


def read_study(path: Path) -> Study:
    """Every run in a store. Earlier uses of a name become `name@1`, `name@2`…"""
    with reading(path) as database:
        names = _names(database)
        runs = [run for config in names for run in _runs(database, config, names)]
    if not runs:
        raise StoreError("the store holds no run yet")
    earlier = [name for name, is_latest in names.values() if not is_latest]
    notes = [phrase("running.notes.earlier", names=earlier)] if earlier else []
    return Study(tuple(runs), notes=(*partial_note(runs), *notes))


def partial_note(runs: Sequence[Run]) -> list[Phrase]:
    left = sum(int((run.causes == NOT_RUN).to_numpy().sum()) for run in runs)
    total = sum(run.scores.size for run in runs)
    return [phrase("running.notes.partial", left=left, total=total)] if left else []


def scored(
    database: sqlite3.Connection,
    config: int,
    run: Run,
    metrics: Sequence[str],
    others: Collection[int],
) -> Run:
    """`run` with its stored results. A reply counts as shared if one of the `others` used it."""
    scores, causes, shared, verdicts = {}, {}, {}, []
    for metric in metrics:
        place = (config, run.replay, metric)
        scores[metric] = np.full(len(run), np.nan)
        causes[metric] = np.full(len(run), NOT_RUN, dtype=object)
        shared[metric] = np.zeros(len(run), dtype=bool)
        for row, score, cause, rulings in database.execute(
            "SELECT row, score, cause, verdicts FROM results "
            "WHERE (config, replay, metric) = (?, ?, ?) ORDER BY row",
            place,
        ):
            scores[metric][row], causes[metric][row] = score, cause
            verdicts += [(row, metric, *ruling) for ruling in json.loads(rulings or "[]")]
        for (row,) in database.execute(_SHARED, (*place, json.dumps(list(others)))):
            shared[metric][row] = True
    prompt, completion = database.execute(
        "SELECT prompt_tokens, completion_tokens FROM runs WHERE config = ? AND replay = ?",
        (config, run.replay),
    ).fetchone()
    tokens = {"tokens": {"prompt": prompt, "completion": completion}} if prompt else {}
    return replace(
        run,
        scores=pd.DataFrame(scores),
        causes=pd.DataFrame(causes, dtype="str"),
        shared=pd.DataFrame(shared),
        verdicts=pd.DataFrame(verdicts, columns=VERDICT_COLUMNS),
        judge={**run.judge, **tokens},
    )


def named_otherwise(database: sqlite3.Connection, name: str) -> list[int]:
    return [id_ for (id_,) in database.execute("SELECT id FROM configs WHERE name != ?", (name,))]


def _names(database: sqlite3.Connection) -> dict[int, tuple[str, bool]]:
    """Each configuration's name in the study, and whether it is the last to have had its own."""
    versions: dict[str, list[tuple[int, int]]] = {}
    for config, name, call in database.execute(
        "SELECT id, name, last_call FROM configs WHERE last_call"
    ):
        versions.setdefault(name, []).append((call, config))
    names = {}
    for name, found in versions.items():
        for number, (call, config) in enumerate(found, 1):
            earlier = f"{name}@{number}"
            while earlier in versions:
                earlier += "@"
            is_latest = (call, config) == max(found)
            names[config] = (name if is_latest else earlier, is_latest)
    return names


def _runs(
    database: sqlite3.Connection, config: int, names: dict[int, tuple[str, bool]]
) -> list[Run]:
    runs, tables = [], {}
    facts_column = "facts" if format_of(database) > 1 else "'{}'"
    for replay, digest, *described in database.execute(
        f"SELECT replay, inputs, metrics, judge, settings, columns, {facts_column} FROM runs "
        "WHERE config = ? ORDER BY replay",
        (config,),
    ):
        metrics, judge, settings, columns, facts = map(json.loads, described)
        if digest not in tables:
            tables[digest] = _rows(database, digest)
        run = Run(names[config][0], tables[digest], pd.DataFrame(), replay).with_facts(facts)
        run = replace(run, judge=judge, settings=settings, origin=Origin(columns=columns))
        runs.append(scored(database, config, run, metrics, names.keys() - {config}))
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
