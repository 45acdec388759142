"""JSON files: one document, or one a line. pandas and RAGAS write either under both endings."""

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
from ragaskit.readers import records
from ragaskit.readers.other_tools import read_export
from ragaskit.readers.sheet import Sheet

# With strict=False, a line break typed inside a string is let through.
_DECODER = json.JSONDecoder(strict=False)
_TEXT_DECODER = json.JSONDecoder(strict=False, parse_float=str, parse_int=str, parse_constant=str)
_BETWEEN_DOCUMENTS = re.compile(r"[\s,\x1a]*")
_MANY_LINES = 1000


def read_json(path: Path, encoding: str | None = None, numbers_as_text: bool = False) -> Any:
    """The file's document, or the list of them if it has several or is JSON Lines.

    With `numbers_as_text`, `0.40` is the string "0.40", whose last zero states its precision.
    """
    size = path.stat().st_size
    limits.require_within("its size", size, limits.TREE_BYTES)
    with path.open(encoding=encoding_of(path, encoding)) as file:
        documents = list(_documents(file, size, _TEXT_DECODER if numbers_as_text else _DECODER))
    return _whole(documents, path)


def read_json_sheets(path: Path, encoding: str) -> list[Sheet]:
    """The file's tables. Many lines of plain records are never all in memory as objects."""
    size = path.stat().st_size
    limits.require_within("its size", size, limits.TABLE_BYTES)
    with path.open(encoding=encoding) as file:
        documents = _documents(file, size, _DECODER)
        first = list(islice(documents, _MANY_LINES))
        if len(first) == _MANY_LINES and records.is_row(first[0]) and not read_export(first):
            return [Sheet(records.table_of(chain(first, documents)))]
        limits.require_within("its size", size, limits.TREE_BYTES)
        return records.find_sheets(_whole([*first, *documents], path))


def _whole(documents: list[Any], path: Path) -> Any:
    if not documents:
        raise InputError("the file is empty")
    is_one_line = path.suffix.lower() in (".jsonl", ".ndjson") and isinstance(documents[0], dict)
    return documents if len(documents) > 1 or is_one_line else documents[0]


def _documents(file: io.TextIOBase, size: int, decoder: json.JSONDecoder) -> Iterator[Any]:
    """Line by line while each line is a document, then the rest of the text at once."""
    lines_read = 0
    try:
        while line := file.readline(limits.CELL_BYTES):
            try:
                if not line.isspace():
                    yield decoder.decode(line)
            except json.JSONDecodeError:
                if not lines_read:
                    limits.require_within("its size", size, limits.TREE_BYTES)
                yield from _run_together(line + file.read(limits.TREE_BYTES), decoder)
            lines_read += 1
    except json.JSONDecodeError as error:
        place = f"line {lines_read + error.lineno}, column {error.colno}"
        raise InputError(f"it is not valid JSON at {place}: {error.msg}") from error
    except UnicodeError:
        raise
    except ValueError as error:  # such as a number with thousands of digits
        raise InputError(str(error)) from error


def _run_together(text: str, decoder: json.JSONDecoder) -> Iterator[Any]:
    at = 0
    while True:
        gap = _BETWEEN_DOCUMENTS.match(text, at)
        if gap is None or gap.end() == len(text):
            return
        document, at = decoder.raw_decode(text, gap.end())
        yield document
