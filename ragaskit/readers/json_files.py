"""JSON files."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.files import encoding_of
from ragaskit.readers import other_tools, records
from ragaskit.readers.records import find_sheets
from ragaskit.readers.sheet import Sheet

_DECODER = json.JSONDecoder(strict=False)  # a line break typed inside a string is let through
_BETWEEN_DOCUMENTS = re.compile(r"[\s,\x1a]*")
_MANY_LINES = 1000


def read_json_sheets(path: Path) -> list[Sheet]:
    size = path.stat().st_size
    limits.require_within("its size", size, limits.TABLE_BYTES)
    with path.open(encoding=encoding_of(path)) as file:
        documents = _documents(file, size)
        first = list(islice(documents, _MANY_LINES))
        if not first:
            raise InputError("the file is empty")
        if len(first) == _MANY_LINES and _are_plain_records(first):
            return [Sheet(records.table_of(chain(first, documents)))]  # never all in memory
        limits.require_within("its size", size, limits.TREE_BYTES)
        whole = [*first, *documents]
    is_one_line = path.suffix.lower() != ".json" and isinstance(whole[0], dict)
    return find_sheets(whole if len(whole) > 1 or is_one_line else whole[0])


def _are_plain_records(documents: list[Any]) -> bool:
    return records.is_row(documents[0]) and other_tools.unwrapped(documents) is documents


def _documents(file: io.TextIOBase, size: int) -> Iterator[Any]:
    """Line by line while each line is a document, then the rest of the text at once."""
    lines_read = 0
    try:
        while line := file.readline(limits.CELL_BYTES):
            try:
                if not line.isspace():
                    yield _DECODER.decode(line)
            except json.JSONDecodeError:
                if not lines_read:
                    limits.require_within("its size", size, limits.TREE_BYTES)
                yield from _run_together(line + file.read(limits.TREE_BYTES))
            lines_read += 1
    except json.JSONDecodeError as error:
        place = f"line {lines_read + error.lineno}, column {error.colno}"
        raise InputError(f"it is not valid JSON at {place}: {error.msg}") from error
    except UnicodeError:
        raise
    except ValueError as error:  # such as a number with thousands of digits
        raise InputError(str(error)) from error


def _run_together(text: str) -> Iterator[Any]:
    at = 0
    while (gap := _BETWEEN_DOCUMENTS.match(text, at)) and gap.end() < len(text):
        document, at = _DECODER.raw_decode(text, gap.end())
        yield document
