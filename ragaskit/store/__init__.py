"""The SQLite file in which a run keeps its replies and scores."""

from pathlib import Path

from ragaskit.errors import InputError
from ragaskit.study import Study


def is_store(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\x00"


def read_study(path: Path) -> Study:
    raise InputError("it is a database that this version cannot read")
