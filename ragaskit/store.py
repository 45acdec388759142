"""The SQLite file in which a run keeps its inputs, replies and scores.

`read_study` loads a whole store. `open_store` gives a `Store` to write to, which holds the replies
and has a `StoredRun` for the scores of each run. Every method commits before it returns, so a
killed process loses nothing.
"""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ragaskit.errors import InputError
from ragaskit.study import Origin, Run, Study
from ragaskit.study.export import savable
from ragaskit.study.run import SETTLED, TEXTS, VERDICT_COLUMNS, Stopping
from ragaskit.wording import Phrase, phrase

Verdict = tuple[str, float, str]  # statement, verdict, reason
Vector = NDArray[np.floating[Any]]

FORMAT = 2  # format 1 lacked `runs.facts`
NOT_RUN = "not_run"
_APPLICATION_ID = int.from_bytes(b"RGKT")
_BUSY_TIMEOUT = 60  # seconds to wait for another process that is writing

_SCHEMA = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE IF NOT EXISTS configs (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, identity BLOB NOT NULL,
    signatures TEXT NOT NULL, last_call INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS inputs (digest BLOB PRIMARY KEY, parquet BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS runs (
    config INTEGER, replay INTEGER, inputs BLOB NOT NULL, metrics TEXT NOT NULL,
    judge TEXT NOT NULL, settings TEXT NOT NULL, columns TEXT NOT NULL,
    prompt_tokens INTEGER NOT NULL DEFAULT 0, completion_tokens INTEGER NOT NULL DEFAULT 0,
    facts TEXT NOT NULL DEFAULT '{{}}',
    PRIMARY KEY (config, replay)
);
CREATE TABLE IF NOT EXISTS results (
    config INTEGER, replay INTEGER, metric TEXT, row INTEGER,
    score REAL, cause TEXT, verdicts TEXT, unusable_reply TEXT,
    PRIMARY KEY (config, replay, metric, row)
);
CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS uses (
    config INTEGER, replay INTEGER, metric TEXT, row INTEGER, reply BLOB,
    PRIMARY KEY (config, replay, metric, row, reply)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS users_of_a_reply ON uses (reply);
CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, dtype TEXT, vector BLOB NOT NULL);
COMMIT;
"""
# The versions of a name are numbered by age. All but the one that was last run are superseded.
_CONFIRMED_RUNS = """
SELECT name, version, superseded, config, replay, inputs, metrics, settings, columns
FROM runs JOIN (
    SELECT id, name,
        min(id) OVER (PARTITION BY name) AS first,
        row_number() OVER (PARTITION BY name ORDER BY id) AS version,
        row_number() OVER (PARTITION BY name ORDER BY last_call DESC, id DESC) > 1 AS superseded
    FROM configs WHERE last_call
) ON id = config
ORDER BY first, config, replay
"""


class StoreError(InputError):
    """A store that cannot be read or written."""


@dataclass(frozen=True)
class Result:
    """One score with its verdicts, or the cause of its absence."""

    score: float | None = None
    cause: str | None = None
    verdicts: Sequence[Verdict] = ()
    replies: Sequence[bytes] = ()  # the keys of the replies that the score rests on
    unusable_reply: str | None = None


def key_of(*parts: object) -> bytes:
    """Hash plain data. Stores hold these keys, so neither this nor what it is given may change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).digest()[:16]


def is_store(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\x00"


def read_study(path: Path) -> Study:
    """Load every run in a store, without changing it. Earlier runs become `name@1`, `name@2`…"""
    address = f"{path.resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, timeout=_BUSY_TIMEOUT, uri=True)) as database:
            database.execute("BEGIN")  # one view throughout, although a run may be writing
            _require_format(database, "it")
            runs = list(_read_runs(database))
    except StoreError:
        raise
    except (sqlite3.Error, ValueError, TypeError, LookupError) as error:
        raise StoreError(f"the store cannot be read: {error}") from error
    if not runs:
        raise StoreError("the store holds no run yet")
    notes = unfinished_note([run for run in runs if not run.provenance.superseded])
    earlier = list(dict.fromkeys(run.config for run in runs if run.provenance.superseded))
    if earlier:
        notes.append(phrase("running.notes.earlier", names=earlier))
    return Study(tuple(runs), notes=tuple(notes))


def unfinished_note(runs: Sequence[Run]) -> list[Phrase]:
    """Give a note on the scores that are yet to be judged, if there are any."""
    left = sum(int((run.causes == NOT_RUN).to_numpy().sum()) for run in runs)
    total = sum(run.scores.size for run in runs)
    return [phrase("running.notes.partial", left=left, total=total)] if left else []


def _read_runs(database: sqlite3.Connection) -> Iterator[Run]:
    found = database.execute(_CONFIRMED_RUNS).fetchall()
    names = {name for name, *_ in found}
    tables = {}
    for name, version, superseded, config, replay, digest, *texts in found:
        if superseded:
            name = f"{name}@{version}"
            while name in names:  # the user gave another configuration this very name
                name += "@"
        if (config, digest) not in tables:
            parquet = _value(database, "SELECT parquet FROM inputs WHERE digest = ?", digest)
            tables[config, digest] = _from_parquet(parquet)
        metrics, settings, columns = map(json.loads, texts)
        rows, origin = tables[config, digest], Origin(columns=columns)
        run = Run(name, rows, pd.DataFrame(), replay, settings=settings, origin=origin)
        run = StoredRun(database, config, run).read(metrics)
        provenance = replace(run.provenance, version=version, superseded=bool(superseded))
        yield replace(run, provenance=provenance)


class StoredRun:
    """One replay of one configuration in a store. `run` has its rows, but no scores."""

    def __init__(self, database: sqlite3.Connection, config: int, run: Run) -> None:
        self.run = run
        self._database, self._key = database, (config, run.replay)
        self._has_facts = _format_of(database) > 1

    def read(self, metrics: Sequence[str]) -> Run:
        """Give the run with all that is stored. A metric that stopped early has only its sample."""
        text, prompt, completion = self._select("judge, prompt_tokens, completion_tokens")
        judge, facts = json.loads(text), self._facts()
        if prompt:
            judge["tokens"] = {"prompt": prompt, "completion": completion}
        run = self.read_results(metrics, facts.get("samples", {})).with_facts(facts)
        stopping = {name: rule for name, rule in run.stopping.items() if name in metrics}
        provenance = replace(run.provenance, replay=run.replay)
        if self.run.provenance.superseded:  # its version is known only from the whole store
            provenance = self.run.provenance
        return replace(run, judge=judge, stopping=stopping, provenance=provenance)

    def read_results(self, metrics: Sequence[str], samples: Mapping[str, list[int]]) -> Run:
        """Give the run with its results, on the rows in a metric's sample or else on all."""
        size = len(self.run)
        scores, causes, shared, verdicts = {}, {}, {}, []
        for metric in metrics:
            counts = np.full(size, metric not in samples)
            counts[samples.get(metric, [])] = True
            scores[metric] = np.full(size, np.nan)
            causes[metric] = np.where(counts, NOT_RUN, SETTLED).astype(object)
            for row, score, cause, text in self._results(metric, "row, score, cause, verdicts"):
                if counts[row]:
                    scores[metric][row], causes[metric][row] = score, cause
                    verdicts += [(row, metric, *verdict) for verdict in json.loads(text or "[]")]
            shared[metric] = counts & np.isin(np.arange(size), self._shared_rows(metric))
        return replace(
            self.run,
            scores=pd.DataFrame(scores),
            causes=pd.DataFrame(causes, dtype="str"),
            shared=pd.DataFrame(shared),
            verdicts=pd.DataFrame(verdicts, columns=VERDICT_COLUMNS),
        )

    def tried_rows(self, metric: str) -> dict[int, bool]:
        """Say, for each row that has a result, whether it is a score."""
        return dict(self._results(metric, "row, score NOTNULL"))

    def add_results(self, metric: str, results: Mapping[int, Result]) -> None:
        with self._database:
            for row, result in results.items():
                cell = (*self._key, metric, row)
                verdicts = _json(result.verdicts) if result.verdicts else None
                self._database.execute(
                    "REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (*cell, result.score, result.cause, verdicts, result.unusable_reply),
                )
                self._database.executemany(
                    "INSERT OR IGNORE INTO uses VALUES (?, ?, ?, ?, ?)",
                    [(*cell, reply) for reply in result.replies],
                )

    def add_tokens(self, prompt: int, completion: int) -> None:
        change = "prompt_tokens = prompt_tokens + ?, completion_tokens = completion_tokens + ?"
        self._update(change, prompt, completion)

    def add_to_judge(self, record: Mapping[str, Any]) -> None:
        self._update("judge = json_patch(judge, ?)", _json(record))

    def set_stopping(self, metric: str, rule: Stopping | None, sample: list[int] | None) -> None:
        """Record the rule under which a metric was judged, and the only rows that count, if any.

        Scores on other rows stay in the store, and count again once the sample is taken away.
        """
        patch = {"stopping": {metric: rule and asdict(rule)}, "samples": {metric: sample}}
        self._update("facts = json_patch(facts, ?)", _json(patch))

    def stopping(self, metric: str) -> Stopping | None:
        return self.run.with_facts(self._facts()).stopping.get(metric)

    def sample(self, metric: str) -> list[int] | None:
        samples: dict[str, list[int]] = self._facts().get("samples", {})
        return samples.get(metric)

    def _facts(self) -> dict[str, Any]:
        return json.loads(self._select("facts")[0]) if self._has_facts else {}

    def _select(self, columns: str) -> Any:
        query = f"SELECT {columns} FROM runs WHERE (config, replay) = (?, ?)"
        return self._database.execute(query, self._key).fetchone()

    def _update(self, change: str, *values: object) -> None:
        query = f"UPDATE runs SET {change} WHERE (config, replay) = (?, ?)"
        with self._database:
            self._database.execute(query, (*values, *self._key))

    def _results(self, metric: str, columns: str) -> sqlite3.Cursor:
        query = f"SELECT {columns} FROM results WHERE (config, replay, metric) = (?, ?, ?)"
        return self._database.execute(f"{query} ORDER BY row", (*self._key, metric))

    def _shared_rows(self, metric: str) -> list[int]:
        """List the rows whose score rests on a reply that another configuration also used."""
        query = """
            SELECT DISTINCT row FROM uses AS own WHERE (config, replay, metric) = (?, ?, ?)
            AND EXISTS (SELECT 1 FROM uses WHERE reply = own.reply AND +config != own.config)
        """
        return [row for (row,) in self._database.execute(query, (*self._key, metric))]


class Store:
    """A store that is open for one call of `evaluate`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._unconfirmed: list[int] = []

    def add_config(
        self, name: str, runs: Sequence[Run], judge: Mapping[str, Any], signatures: dict[str, str]
    ) -> list[StoredRun]:
        """Register the configuration whose replays are `runs`.

        It continues an earlier one only if the name, settings, `judge` and each replay's rows are
        the same, and no metric's signature has changed. Anything else is kept beside it.
        """
        tables = {id(run.rows): run.rows for run in runs}
        with self._database:
            digests = {key: self._add_inputs(rows) for key, rows in tables.items()}
            inputs = {run.replay: digests[id(run.rows)] for run in runs}
            identity = key_of(name, [inputs[runs[0].replay]], runs[0].settings, judge)
            config = self._find_or_add_config(name, identity, signatures, inputs)
            for run in runs:
                self._add_run(config, run, inputs[run.replay], list(signatures))
        if not runs[0].provenance.superseded:
            self._unconfirmed.append(config)
        return [StoredRun(self._database, config, run) for run in runs]

    def confirm(self) -> None:
        """Make the added configurations the latest of their names.

        Until then they are hidden, so that a call with a bad key does not supersede a good run.
        """
        if self._unconfirmed:
            call = _value(self._database, "SELECT max(last_call) + 1 FROM configs")
            rows = [(call, config) for config in self._unconfirmed]
            with self._database:
                self._database.executemany("UPDATE configs SET last_call = ? WHERE id = ?", rows)
            self._unconfirmed.clear()

    def reply(self, key: bytes) -> str | None:
        text: str | None = _value(self._database, "SELECT text FROM replies WHERE key = ?", key)
        return text

    def add_replies(self, replies: Mapping[bytes, str]) -> None:
        with self._database:
            self._database.executemany("REPLACE INTO replies VALUES (?, ?)", replies.items())

    def embedding(self, key: bytes) -> Vector | None:
        query = "SELECT vector, dtype FROM embeddings WHERE key = ?"
        found = self._database.execute(query, [key]).fetchone()
        return np.frombuffer(*found) if found else None

    def add_embeddings(self, vectors: Mapping[bytes, Vector]) -> None:
        rows = [(key, vector.dtype.str, vector.tobytes()) for key, vector in vectors.items()]
        with self._database:
            self._database.executemany("REPLACE INTO embeddings VALUES (?, ?, ?)", rows)

    def _add_inputs(self, rows: pd.DataFrame) -> bytes:
        parquet = _to_parquet(rows)
        digest = hashlib.sha256(parquet).digest()
        self._database.execute("INSERT OR IGNORE INTO inputs VALUES (?, ?)", (digest, parquet))
        return digest

    def _find_or_add_config(
        self, name: str, identity: bytes, signatures: dict[str, str], inputs: dict[int, bytes]
    ) -> int:
        execute = self._database.execute
        query = "SELECT id, signatures FROM configs WHERE identity = ? ORDER BY last_call DESC"
        for config, text in execute(query, [identity]).fetchall():
            known = json.loads(text)
            tables = dict(execute("SELECT replay, inputs FROM runs WHERE config = ?", [config]))
            if _agree(known, signatures) and _agree(tables, inputs):
                merged = _json(known | signatures)
                execute("UPDATE configs SET signatures = ? WHERE id = ?", (merged, config))
                return int(config)
        query = "INSERT INTO configs VALUES (NULL, ?, ?, ?, 0)"
        return execute(query, (name, identity, _json(signatures))).lastrowid or 0

    def _add_run(self, config: int, run: Run, inputs: bytes, metrics: list[str]) -> None:
        query = "SELECT metrics, judge, facts FROM runs WHERE (config, replay) = (?, ?)"
        earlier = self._database.execute(query, (config, run.replay)).fetchone()
        judge, facts = dict(run.judge), run.facts()
        if earlier:
            known_metrics, known_judge, known_facts = map(json.loads, earlier)
            metrics = list(dict.fromkeys(known_metrics + metrics))
            # A resume leaves the time and the commit as they were.
            facts["provenance"] = {"note": run.provenance.note} if run.provenance.note else {}
            judge, facts = _merge(known_judge, judge), _merge(known_facts, facts)
        records = (metrics, judge, dict(run.settings), dict(run.origin.columns), facts)
        self._database.execute(
            "INSERT INTO runs (config, replay, inputs, metrics, judge, settings, columns, facts) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (config, replay) DO UPDATE "
            "SET metrics = excluded.metrics, judge = excluded.judge, facts = excluded.facts",
            (config, run.replay, inputs, *map(_json, records)),
        )


@contextmanager
def open_store(path: Path | None) -> Iterator[Store]:
    """Open or create a store to write to. With no path, it lasts only until it is closed."""
    unusable = f"{path} cannot be used as a store"
    remedy = "Name another with store="
    try:
        if path and path.exists() and path.stat().st_size and not is_store(path):
            raise StoreError(f"{unusable}: it is another kind of file. {remedy}")
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"{unusable}: {error.strerror}. {remedy}") from error
    try:
        with closing(sqlite3.connect(path or "", _BUSY_TIMEOUT, check_same_thread=False)) as opened:
            _create_or_upgrade(opened, str(path))
            # With a write-ahead log, a commit is cheap and outlives a killed process.
            with suppress(sqlite3.OperationalError):  # another run is making the same switch
                opened.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL")
            try:
                yield Store(opened)
            finally:
                # At rest the store is one file again, unless another process still has it open.
                with suppress(sqlite3.OperationalError):
                    opened.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
    except sqlite3.Error as error:
        raise StoreError(f"{unusable}: {error}. {remedy}") from error


@contextmanager
def lock_for_judge(path: Path | None, judge: bytes) -> Iterator[None]:
    """Wait for any other run of this judge on this store, which may pay for the same replies."""
    if path is None:
        yield
        return
    import filelock  # slow to import, and only a run needs it

    lock = filelock.FileLock(f"{path.resolve()}-{judge.hex()[:8]}.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        logging.getLogger("ragaskit").warning("Waiting for another run that uses %s.", path.name)
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release
            Path(lock.lock_file).unlink()
        lock.release()


def _create_or_upgrade(database: sqlite3.Connection, name: str) -> None:
    if _value(database, "SELECT count(*) FROM sqlite_master") == 0:
        database.executescript(_SCHEMA)
    _require_format(database, name)
    with database:
        database.execute("BEGIN IMMEDIATE")  # another process may be upgrading it too
        if _format_of(database) == 1:
            database.execute("ALTER TABLE runs ADD COLUMN facts TEXT NOT NULL DEFAULT '{}'")
            database.execute(f"PRAGMA user_version = {FORMAT}")


def _require_format(database: sqlite3.Connection, name: str) -> None:
    if _value(database, "PRAGMA application_id") != _APPLICATION_ID:
        raise StoreError(f"{name} is a database of another program, not a ragaskit store")
    found = _format_of(database)
    if found > FORMAT:
        raise StoreError(f"{name} has store format {found}; upgrade ragaskit to open it")


def _format_of(database: sqlite3.Connection) -> int:
    return int(_value(database, "PRAGMA user_version"))


def _value(database: sqlite3.Connection, query: str, *parameters: object) -> Any:
    """Give the first column of a query's first row, or None."""
    rows = database.execute(query, parameters).fetchall()
    return rows[0][0] if rows else None


def _to_parquet(rows: pd.DataFrame) -> memoryview:
    import pyarrow.parquet as pq  # slow to import, and most files that are loaded are no store

    mixed = rows.columns[rows.dtypes == "object"]
    texts = {name: rows[name].map(str, na_action="ignore").astype("str") for name in mixed}
    table = pa.Table.from_pandas(savable(rows.assign(**texts)), preserve_index=False)
    sink = pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata().combine_chunks(), sink, compression="zstd")
    return memoryview(sink.getvalue())


def _from_parquet(parquet: bytes) -> pd.DataFrame:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(pa.BufferReader(parquet)).read()
    rows: pd.DataFrame = table.to_pandas(
        types_mapper=lambda kind: TEXTS if pa.types.is_list(kind) else None
    )
    return rows


def _merge(known: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Update a record two levels deep, so that it keeps the metrics that are not run now."""
    merged = known | given
    for name, part in given.items():
        if isinstance(part, dict):
            merged[name] = known.get(name, {}) | part
    return merged


def _agree(known: Mapping[Any, object], given: Mapping[Any, object]) -> bool:
    """Whether two dicts have equal values for the keys that they share."""
    return all(known[key] == given[key] for key in known.keys() & given.keys())


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
