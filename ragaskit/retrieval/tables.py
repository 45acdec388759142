"""Tables of chunks, dialogues and Dify results, as plain records."""

import ast
import json
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.errors import InputError
from ragaskit.readers.files import read_sheets
from ragaskit.readers.results import blaming

Record = Mapping[str, Any]


def read_records(source: object) -> list[Record]:
    """The rows of a file, a DataFrame or a list of dicts."""
    if isinstance(source, str | os.PathLike):
        with blaming(source):
            sheets = read_sheets(Path(source).expanduser())
        return [record for sheet in sheets for record in records_of(sheet.table)]
    if isinstance(source, pd.DataFrame):
        return records_of(source)
    rows = list(source) if isinstance(source, Iterable) else []
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise InputError(f"expected a path, a table or a list of dicts, not {source!r:.60}")
    return rows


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
