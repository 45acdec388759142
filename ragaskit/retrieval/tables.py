"""Tables of chunks, dialogues and Dify results, as plain records."""

import ast
import json
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.files import error_context, read_text
from ragaskit.readers.formats import read_sheets
from ragaskit.readers.sheet import NotResultsError

Record = Mapping[str, Any]

_JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
_LIST_NAMES = ("chunks", "segments", "documents", "dialogues", "conversations")


def read_items(source: object) -> list[Any]:
    """The rows of a table, or the items of a list, which may be in a file or under a name."""
    if isinstance(source, str | os.PathLike):
        with error_context(source):
            return _from_file(Path(source).expanduser())
    if isinstance(source, pd.DataFrame):
        return records_of(source)
    items = _named_list(source) if isinstance(source, Mapping) else source
    if not isinstance(items, Iterable):
        raise InputError(f"expected a path, a DataFrame or a list, not {type(source).__name__}")
    return list(items)


def _from_file(path: Path) -> list[Any]:
    if path.suffix.lower() in _JSON_ENDINGS and path.stat().st_size <= limits.TREE_BYTES:
        match _json_in(read_text(path)):
            case dict(document) if items := _named_list(document):
                return items
            case [str(), *_] | [[dict(), *_], *_] as items:
                return list(items)
    try:
        return [record for sheet in read_sheets(path) for record in records_of(sheet.table)]
    except NotResultsError as error:
        raise InputError(
            f"it must hold a list, at the top or under one of {', '.join(_LIST_NAMES)}"
        ) from error


def _json_in(text: str) -> Any:
    """A document, or lines that each hold a list or a text. The table readers take the rest."""
    with suppress(ValueError):
        return json.loads(text, strict=False)
    if text.lstrip().startswith(("[", '"')):
        with suppress(ValueError):
            return [json.loads(line) for line in text.split("\n") if line.strip()]
    return None


def _named_list(document: Mapping[Any, Any]) -> list[Any] | None:
    lists = (document[name] for name in _LIST_NAMES if isinstance(document.get(name), list))
    return next(lists, None)


def records_of(table: pd.DataFrame) -> list[Record]:
    """A table's rows, less the empty ones. A `metadata` cell of JSON text becomes a dict."""
    table = table.dropna(how="all")
    names = [str(name).strip() for name in table.columns]
    columns = [table.iloc[:, at].tolist() for at in range(len(names))]
    for at, name in enumerate(names):
        if name.lower() == "metadata":
            columns[at] = list(map(unpacked, columns[at]))
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def unpacked(cell: Any) -> Any:
    """The list or dict that a cell holds as JSON or as Python prints it; else the cell itself."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise InputError(
        f"a cell opens a list or dict but is broken or cut off; it ends {cell[-40:]!r}"
    )


def cell_text(cell: object) -> str:
    if isinstance(cell, str):
        # Text from a PDF may hold half a character, which no table or file can store.
        return cell if cell.isascii() else cell.encode(errors="replace").decode()
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    if pd.api.types.is_list_like(cell) and isinstance(cell, Iterable):
        return "; ".join(map(str, cell))
    return "" if cell is None or cell is pd.NA else str(cell)


def paths_in(*sources: object) -> tuple[Path, ...]:
    """The files among these, which a report made from them must not overwrite."""
    return tuple(Path(s).expanduser() for s in sources if isinstance(s, str | os.PathLike))
