"""Lists of text, recovered from cells without ever running them.

A cell may hold JSON, Python's repr, or NumPy's, which has no commas and which
`ast.literal_eval` would silently join into one string.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ragaskit.errors import InputError
from ragaskit.study.run import TEXTS

_BATCH = 2048
_OPENING = re.compile(r"""\s*(?:array\()?\[\s*(?=['"\]{]|np\.str_\(|Document\(|$)""")
_ITEM = re.compile(r"""[\s,)]*(?:(?:np\.str_\()?(['"])|(\])(?:,\s*dtype=[^)]*\)|\))?\s*\Z)""")
_DOCUMENT_TEXT = re.compile(r"""\bpage_content=(['"])""")
_TEXT_KEYS = ("page_content", "content", "text", "chunk", "document")
_NOTHING = frozenset(["", "nan", "none", "null"])
_KEYWORD_SEPARATOR = re.compile(r"[,;，；、\n]")


def read_lists(
    column: pd.Series, ids: pd.Series, split: Callable[[str], list[str]] | None = None
) -> pd.Series:
    """Each cell as a list of text. Plain text is one item, unless `split` divides it."""
    if column.dtype == TEXTS:
        return column
    chunks = []
    for start in range(0, len(column), _BATCH):
        lists = []
        for at, cell in enumerate(column.iloc[start : start + _BATCH].tolist(), start):
            try:
                lists.append(read_list(cell, split))
            except ValueError as error:
                where = f"column {column.name!r}, question {ids.iloc[at]}"
                raise InputError(f"{where}: {error}; the cell ends {cell[-40:]!r}") from error
        chunks.append(pa.array(lists, TEXTS.pyarrow_dtype))
    return pd.Series(pa.chunked_array(chunks, TEXTS.pyarrow_dtype), column.index, TEXTS)


def split_keywords(text: str) -> list[str]:
    return [word for part in _KEYWORD_SEPARATOR.split(text.strip("[] ")) if (word := part.strip())]


def read_list(cell: object, split: Callable[[str], list[str]] | None = None) -> list[str] | None:
    if isinstance(cell, str):
        if opening := _OPENING.match(cell):
            return _parse(cell, opening.end())
        if len(cell) < 10 and cell.strip().lower() in _NOTHING:
            return None
        return split(cell) if split else [cell]
    if isinstance(cell, list | tuple | np.ndarray):
        return [text for item in cell for text in _texts(item)]
    return None if pd.isna(cell) else _texts(cell)  # type: ignore[call-overload]


def _texts(item: Any) -> list[str]:
    if isinstance(item, list | tuple | np.ndarray):
        return [text for inner in item for text in _texts(inner)]
    if isinstance(item, Mapping):
        keyed = (item[key] for key in _TEXT_KEYS if isinstance(item.get(key), str))
        return [next(keyed, None) or json.dumps(dict(item), ensure_ascii=False, default=str)]
    return [] if item is None else [str(getattr(item, "page_content", item))]


def _parse(cell: str, at: int) -> list[str]:
    if cell.startswith("Document(", at):
        return _document_texts(cell)
    if cell.startswith(("{", '"'), at):
        try:
            return _texts(json.loads(cell))
        except (ValueError, RecursionError):
            if cell[at] == "{":
                return _literal(cell)
    items = []
    while item := _ITEM.match(cell, at):
        if item[2]:
            return items
        text, at = _quoted(cell, item.end(), item[1])
        items.append(text)
    if cell.rstrip().endswith("]"):
        return _literal(cell)
    raise ValueError("the list is cut off (a spreadsheet keeps only 32,767 characters of a cell)")


def _quoted(cell: str, start: int, quote: str) -> tuple[str, int]:
    """The string that opens at `start`, and the place after its closing quote."""
    end = cell.find(quote, start)
    while end > 0 and cell[end - 1] == "\\" and _is_escaped(cell, end):
        end = cell.find(quote, end + 1)
    if end < 0:
        raise ValueError(
            "the list is cut off (a spreadsheet keeps only 32,767 characters of a cell)"
        )
    text = cell[start:end]
    return (_unescaped(text) if "\\" in text else text), end + 1


def _is_escaped(cell: str, at: int) -> bool:
    first = at
    while cell[first - 1] == "\\":
        first -= 1
    return (at - first) % 2 == 1


def _unescaped(text: str) -> str:
    # Line breaks are by far the commonest escape, and replacing them is the quickest way.
    if "\\" not in (plain := text.replace("\\n", "\n")):
        return plain
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return text.encode("latin-1", "backslashreplace").decode("unicode_escape")


def _document_texts(cell: str) -> list[str]:
    """The texts in the repr of a list of LangChain documents."""
    items, at = [], 0
    while found := _DOCUMENT_TEXT.search(cell, at):
        text, at = _quoted(cell, found.end(), found[1])
        items.append(text)
    return items


def _literal(cell: str) -> list[str]:
    """A list with more than strings in it, such as dicts or None."""
    try:
        return _texts(ast.literal_eval(cell.strip()))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError("the list is broken") from error
