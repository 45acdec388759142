"""The store's format, and opening a file that has it."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ragaskit.errors import InputError

FORMAT = 2  # format 1 lacked `runs.facts`
APPLICATION = int.from_bytes(b"RGKT")
_PATIENCE = 60  # seconds to wait for another process that is writing

_SCHEMA = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {APPLICATION};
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


class StoreError(InputError):
    """A store that cannot be read or written."""


def is_store(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\x00"


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    address = f"{path.resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, timeout=_PATIENCE, uri=True)) as database:
            database.execute("BEGIN")  # one view throughout, although a run may be writing
            _require_format(database, "it")
            yield database
    except StoreError:
        raise
    except (sqlite3.Error, ValueError, TypeError, LookupError) as error:
        raise StoreError(f"the store cannot be read: {error}") from error


@contextmanager
def writing(path: Path | None) -> Iterator[sqlite3.Connection]:
    """Open or create a store. With no path, it lasts only until it is closed."""
    try:
        with closing(_connect(path)) as database:
            if database.execute("SELECT count(*) FROM sqlite_master").fetchone() == (0,):
                database.executescript(_SCHEMA)
            _require_format(database, str(path))
            _upgrade(database)
            # With a write-ahead log, a commit is cheap and outlives a killed process.
            with suppress(sqlite3.OperationalError):  # another run is making the same switch
                database.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL")
            try:
                yield database
            finally:
                # At rest the store is one file again, unless another process still has it open.
                with suppress(sqlite3.OperationalError):
                    database.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
    except sqlite3.Error as error:
        raise _unusable(path, str(error)) from error


@contextmanager
def one_at_a_time(path: Path | None, judge: bytes) -> Iterator[None]:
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


def _connect(path: Path | None) -> sqlite3.Connection:
    try:
        if path and path.exists() and path.stat().st_size and not is_store(path):
            raise _unusable(path, "it is another kind of file")
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unusable(path, error.strerror) from error
    return sqlite3.connect(path or "", timeout=_PATIENCE, check_same_thread=False)


def format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _upgrade(database: sqlite3.Connection) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")  # another process may be upgrading it too
        if format_of(database) == 1:
            database.execute("ALTER TABLE runs ADD COLUMN facts TEXT NOT NULL DEFAULT '{}'")
            database.execute(f"PRAGMA user_version = {FORMAT}")


def _unusable(path: Path | None, why: str | None) -> StoreError:
    return StoreError(f"{path} cannot be used as a store: {why}. Name another with store=")


def _require_format(database: sqlite3.Connection, subject: str) -> None:
    if database.execute("PRAGMA application_id").fetchone() != (APPLICATION,):
        raise StoreError(f"{subject} is a database of another program, not a ragaskit store")
    found = format_of(database)
    if found > FORMAT:
        raise StoreError(f"{subject} has store format {found}; upgrade ragaskit to open it")
