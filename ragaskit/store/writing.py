"""Putting a run's inputs, replies and scores into a store, each as soon as it is known."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ragaskit.study.export import savable
from ragaskit.study.run import Run, Stopping

Verdict = tuple[str, float, str]  # statement, verdict, reason
Vector = NDArray[np.floating[Any]]


class ScoreKey(NamedTuple):
    """The place of one score."""

    config: int
    replay: int
    metric: str
    row: int


@dataclass(frozen=True)
class Result:
    """One score with its verdicts, or the cause of its absence."""

    score: float | None = None
    cause: str | None = None
    verdicts: Sequence[Verdict] = ()
    replies: Sequence[bytes] = ()  # the keys of the replies that the score rests on
    unusable_reply: str | None = None


def key_of(*parts: object) -> bytes:
    """A key that is equal only for equal parts, which are plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).digest()[:16]


class Store:
    """One call's hold on a store. Every method commits before it returns."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self._unconfirmed: list[int] = []

    def add_config(
        self,
        name: str,
        runs: Sequence[Run],
        judge: Mapping[str, Any],
        signatures: Mapping[str, str],
    ) -> int:
        """The id of the configuration whose replays are `runs`.

        It continues an earlier one only if the name, settings, `judge` and each replay's rows are
        the same, and no metric's signature has changed. Anything else is kept beside it.
        """
        tables = {id(run.rows): run.rows for run in runs}
        with self.database:
            digests = {key: self._add_inputs(rows) for key, rows in tables.items()}
            inputs = {run.replay: digests[id(run.rows)] for run in runs}
            identity = key_of(name, [inputs[runs[0].replay]], runs[0].settings, judge)
            config = self._claim(name, identity, signatures, inputs)
            for run in runs:
                self._add_run(config, run, inputs[run.replay], list(signatures))
        if not runs[0].provenance.superseded:
            self._unconfirmed.append(config)
        return config

    def confirm(self) -> None:
        """Make this call's configurations the latest. A call that never got going is not shown."""
        if self._unconfirmed:
            with self.database:
                call = self._one("SELECT max(last_call) + 1 FROM configs")
                places = [(call, config) for config in self._unconfirmed]
                self.database.executemany("UPDATE configs SET last_call = ? WHERE id = ?", places)
            self._unconfirmed.clear()

    def _add_inputs(self, rows: pd.DataFrame) -> bytes:
        mixed = rows.columns[rows.dtypes == "object"]
        texts = {name: rows[name].map(str, na_action="ignore").astype("str") for name in mixed}
        table = pa.Table.from_pandas(savable(rows.assign(**texts)), preserve_index=False)
        sink = pa.BufferOutputStream()
        pq.write_table(table.replace_schema_metadata().combine_chunks(), sink, compression="zstd")
        parquet = memoryview(sink.getvalue())
        digest = hashlib.sha256(parquet).digest()
        self.database.execute("INSERT OR IGNORE INTO inputs VALUES (?, ?)", (digest, parquet))
        return digest

    def _claim(
        self, name: str, identity: bytes, signatures: Mapping[str, str], inputs: Mapping[int, bytes]
    ) -> int:
        earlier = self.database.execute(
            "SELECT id, signatures FROM configs WHERE identity = ? ORDER BY last_call DESC",
            (identity,),
        )
        for config, text in earlier.fetchall():
            known = json.loads(text)
            rows = self.database.execute(
                "SELECT replay, inputs FROM runs WHERE config = ?", [config]
            )
            if _agree(known, signatures) and _agree(dict(rows.fetchall()), inputs):
                merged = (_json({**known, **signatures}), config)
                self.database.execute("UPDATE configs SET signatures = ? WHERE id = ?", merged)
                return int(config)
        row = (name, identity, _json(dict(signatures)))
        self.database.execute("INSERT INTO configs VALUES (NULL, ?, ?, ?, 0)", row)
        return int(self._one("SELECT last_insert_rowid()"))

    def _add_run(self, config: int, run: Run, inputs: bytes, metrics: list[str]) -> None:
        place = (config, run.replay)
        earlier = self.database.execute(
            "SELECT metrics, judge, facts FROM runs WHERE config = ? AND replay = ?", place
        ).fetchone()
        judge, facts = dict(run.judge), run.facts()
        if earlier:
            known_metrics, known_judge, known_facts = map(json.loads, earlier)
            metrics = list(dict.fromkeys(known_metrics + metrics))
            # A resume leaves the time and the commit as they were.
            note = run.provenance.note
            facts["provenance"] = {"note": note} if note else {}
            judge, facts = _merged(known_judge, judge), _merged(known_facts, facts)
        described = (metrics, judge, dict(run.settings), dict(run.origin.columns), facts)
        self.database.execute(
            "INSERT INTO runs (config, replay, inputs, metrics, judge, settings, columns, facts) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (config, replay) DO UPDATE "
            "SET metrics = excluded.metrics, judge = excluded.judge, facts = excluded.facts",
            (*place, inputs, *map(_json, described)),
        )

    def add_to_judge(self, config: int, record: Mapping[str, Any]) -> None:
        with self.database:
            self.database.execute(
                "UPDATE runs SET judge = json_patch(judge, ?) WHERE config = ?",
                (_json(record), config),
            )

    def set_stopping(
        self, config: int, replay: int, metric: str, rule: Stopping | None, rows: list[int] | None
    ) -> None:
        """Record the rule under which a metric was judged, and the only `rows` that count, if any.

        Scores on other rows stay in the store, and count again once the sample is taken away.
        """
        patch = {"stopping": {metric: rule and asdict(rule)}, "samples": {metric: rows}}
        with self.database:
            self.database.execute(
                "UPDATE runs SET facts = json_patch(facts, ?) WHERE config = ? AND replay = ?",
                (_json(patch), config, replay),
            )

    def facts(self, config: int, replay: int) -> dict[str, Any]:
        query = "SELECT facts FROM runs WHERE config = ? AND replay = ?"
        return dict(json.loads(self._one(query, config, replay)))

    def add_results(self, results: Iterable[tuple[ScoreKey, Result]]) -> None:
        with self.database:
            for cell, result in results:
                verdicts = _json(result.verdicts) if result.verdicts else None
                self.database.execute(
                    "REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (*cell, result.score, result.cause, verdicts, result.unusable_reply),
                )
                self.database.executemany(
                    "INSERT OR IGNORE INTO uses VALUES (?, ?, ?, ?, ?)",
                    [(*cell, reply) for reply in result.replies],
                )

    def outcomes(self, config: int, replay: int, metric: str) -> dict[int, bool]:
        """For each row that has been tried, whether it got a score."""
        query = "SELECT row, score NOTNULL FROM results WHERE (config, replay, metric) = (?, ?, ?)"
        return dict(self.database.execute(query, (config, replay, metric)))

    def reply(self, key: bytes) -> str | None:
        text: str | None = self._one("SELECT text FROM replies WHERE key = ?", key)
        return text

    def add_replies(self, replies: Mapping[bytes, str]) -> None:
        with self.database:
            self.database.executemany("REPLACE INTO replies VALUES (?, ?)", replies.items())

    def add_tokens(self, payer: ScoreKey, tokens: Sequence[int]) -> None:
        """Charge a request's prompt and completion tokens to the run that made it."""
        with self.database:
            self.database.execute(
                "UPDATE runs SET prompt_tokens = prompt_tokens + ?, "
                "completion_tokens = completion_tokens + ? WHERE config = ? AND replay = ?",
                (*tokens, payer.config, payer.replay),
            )

    def embedding(self, key: bytes) -> Vector | None:
        query = "SELECT vector, dtype FROM embeddings WHERE key = ?"
        found = self.database.execute(query, (key,)).fetchone()
        return np.frombuffer(*found) if found else None

    def add_embeddings(self, vectors: Mapping[bytes, Vector]) -> None:
        rows = [(key, vector.dtype.str, vector.tobytes()) for key, vector in vectors.items()]
        with self.database:
            self.database.executemany("REPLACE INTO embeddings VALUES (?, ?, ?)", rows)

    def _one(self, query: str, *parameters: object) -> Any:
        rows = self.database.execute(query, parameters).fetchall()
        return rows[0][0] if rows else None


def _merged(known: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A record brought up to date. What it says of metrics that are not run now stays."""
    merged = {**known, **given}
    for name, part in given.items():
        if isinstance(part, dict):
            merged[name] = known.get(name, {}) | part
    return merged


def _agree(known: Mapping[Any, object], given: Mapping[Any, object]) -> bool:
    return all(known.get(key, value) == value for key, value in given.items())


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
