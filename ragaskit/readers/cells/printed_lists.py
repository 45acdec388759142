"""A list recovered from its printed form, without ever running it.

The form may be JSON, Python's, or NumPy's, which has no commas and which `ast.literal_eval`
would silently join into one string.
"""

import ast
import contextlib
import json
import re
import warnings
from typing import Any

from ragaskit import limits
from ragaskit.readers.cells.texts import TEXT_KEYS

# What follows the bracket tells a list from text that starts "[1] The lease…".
_OPENING = re.compile(
    r"""\s*+(?:array\()?\[\s*+(?=['"\]{]|\[[\[\s]*+['"\]]|np\.str_\(|Document\(|\Z"""
    r"""|(?:None|null)[,\]]|\d[\d\s,]*+\]\s*+\Z)"""
)
_NEXT_STRING = re.compile(r"""[\s,，、)]*+(?:np\.str_\()?(['"])""")
_CLOSING = re.compile(r"[\s,)]*+\](?:,\s*+dtype=[^)]*+\)|\))?\s*+\Z")
_DOCUMENT_TEXT = re.compile(r"""\bpage_content=(['"])""")
_DICT_TEXT = re.compile(rf"""'(?:{"|".join(TEXT_KEYS)})': (['"])""")
_LONGEST_LITERAL = limits.MB  # Python's parser takes a hundred times the memory of its input


def parse_list(cell: str) -> list[Any] | None:
    """The list that a cell prints; None for other text. A broken list raises ValueError.

    >>> parse_list("['a' 'b']"), parse_list('["a", "b"]'), parse_list("[1] a")
    (['a', 'b'], ['a', 'b'], None)
    """
    opening = _OPENING.match(cell)
    if not opening:
        return None
    if not cell.startswith("'", opening.end()):
        with contextlib.suppress(ValueError, RecursionError):
            return list(json.loads(cell))
    strings = _strings(cell, opening.end())
    if strings is not None:
        return strings
    if not cell.rstrip().endswith("]"):
        raise _cut_off(cell)
    if isinstance(items := parse_literal(cell), list):
        return items
    if texts := _document_texts(cell):
        return texts
    raise ValueError(f"the list is broken or nested too deeply; it starts {cell[:40]!r}")


def parse_literal(text: str) -> object:
    """The list or dict that Python printed as this text; None if it is no plain literal."""
    if len(text) > _LONGEST_LITERAL:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text.strip())
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None


def _strings(cell: str, at: int) -> list[str] | None:
    """The items, when all are strings."""
    items = []
    while opening := _NEXT_STRING.match(cell, at):
        text, at = _quoted(cell, opening.end(), opening[1])
        items.append(text)
    return items if _CLOSING.match(cell, at) else None


def _document_texts(cell: str) -> list[str]:
    """The texts in printed documents, whose other fields may be any Python expression."""
    items, at = [], 0
    marker = _DOCUMENT_TEXT if "page_content=" in cell else _DICT_TEXT
    while found := marker.search(cell, at):
        text, at = _quoted(cell, found.end(), found[1])
        items.append(text)
    return items


def _quoted(cell: str, start: int, quote: str) -> tuple[str, int]:
    """The string that opens at `start`, and the place after its closing quote."""
    end = cell.find(quote, start)
    while end > 0 and _is_escaped(cell, end):
        end = cell.find(quote, end + 1)
    if end < 0:
        raise _cut_off(cell)
    return _unescaped(cell[start:end]), end + 1


def _is_escaped(cell: str, at: int) -> bool:
    first = at
    while cell[first - 1] == "\\":
        first -= 1
    return (at - first) % 2 == 1


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    try:
        with warnings.catch_warnings(action="ignore"):
            return text.encode("latin-1", "backslashreplace").decode("unicode_escape")
    except UnicodeError:
        return text  # typed by hand, as in 'C:\users'


def _cut_off(cell: str) -> ValueError:
    return ValueError(
        f"the list is cut off or has text after it: the cell ends {cell[-40:]!r} "
        "(a spreadsheet keeps only 32,767 characters)"
    )
