"""Printed lists."""

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.readers.cells import LIST_TYPES, TEXT_KEYS, is_missing, texts_in
from ragaskit.study.run import TEXTS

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


Bytes = NDArray[np.uint8]
Places = NDArray[np.intp]

_SINGLE, _DOUBLE, _BACKSLASH, _OPEN, _CLOSE = b"'\"\\[]"
_MOST_ITEMS = 200
_PIECE = 100_000

_IS_SEPARATOR = np.isin(np.arange(256), list(b", \n"))
# The escapes that JSON and Python share. Zero marks every other.
_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b"ntr'\"\\")] = list(b"\n\t\r'\"\\")


def split_plain_lists(cells: pa.LargeStringArray) -> pa.ListArray:
    """Each cell's strings, or null for a cell that is anything but a plain list."""
    bounds = np.frombuffer(cells.buffers()[1], np.int64, len(cells) + 1, 8 * cells.offset)
    data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)[bounds[0] : bounds[-1]]
    if not len(data):
        return pa.nulls(len(cells), pa.list_(pa.string()))
    bounds = bounds - bounds[0]
    quotes, escapes = _marks(data)
    owners, starts, ends, is_plain = _find_strings(data, bounds, quotes)
    unusual = escapes[_ESCAPED[data.take(escapes + 1, mode="clip")] == 0]
    is_plain[np.searchsorted(bounds, unusual, "right") - 1] = False
    is_plain &= np.asarray(cells.is_valid())

    kept = np.flatnonzero(is_plain[owners])
    kept = kept[np.argsort(starts[kept])]
    offsets = np.searchsorted(owners[kept], np.arange(len(bounds))).astype(np.int32)
    strings = _cut_out(data, starts[kept], ends[kept], escapes)
    return pa.ListArray.from_arrays(offsets, strings, mask=pa.array(~is_plain))


def _marks(data: Bytes) -> tuple[Places, Places]:
    """Where the unescaped quotes are, and the backslashes that start an escape."""
    # Piece by piece, the comparisons stay in the processor's cache.
    pieces = ((start, data[start : start + _PIECE]) for start in range(0, len(data), _PIECE))
    marks = np.concatenate(
        [
            start + np.flatnonzero((piece == _SINGLE) | (piece == _DOUBLE) | (piece == _BACKSLASH))
            for start, piece in pieces
        ]
    )
    is_backslash = data[marks] == _BACKSLASH
    quotes, backslashes = marks[~is_backslash], marks[is_backslash]
    # In a row of backslashes, every second one is itself escaped.
    row_starts = np.where(np.diff(backslashes, prepend=-2) > 1, backslashes, 0)
    escapes = backslashes[(backslashes - np.maximum.accumulate(row_starts)) % 2 == 0]
    return quotes[_next(escapes, quotes - 2, -2) != quotes - 1], escapes


def _find_strings(
    data: Bytes, bounds: Places, quotes: Places
) -> tuple[Places, Places, Places, NDArray[np.bool_]]:
    """Each string's cell, start and end, and which cells are whole lists of them.

    All cells advance together, by one string a step.
    """

    def byte(at: Places) -> Bytes:
        return data.take(at, mode="clip")

    singles, doubles = quotes[data[quotes] == _SINGLE], quotes[data[quotes] == _DOUBLE]
    last = bounds[1:] - 1
    is_whole = np.zeros(len(last), dtype=bool)
    cells = np.flatnonzero((byte(bounds[:-1]) == _OPEN) & (byte(last) == _CLOSE))
    opening = bounds[cells] + 1
    found = []
    for _ in range(_MOST_ITEMS):
        closing = np.select(
            [byte(opening) == _SINGLE, byte(opening) == _DOUBLE],
            [_next(singles, opening, len(data)), _next(doubles, opening, len(data))],
            len(data),
        )
        found.append((cells, opening + 1, closing))
        is_whole[cells[closing + 1 == last[cells]]] = True
        goes_on = (closing + 2 < last[cells]) & _IS_SEPARATOR[byte(closing + 1)]
        cells, closing = cells[goes_on], closing[goes_on]
        opening = closing + 2 + _IS_SEPARATOR[byte(closing + 2)]
        if not len(cells):
            break
    owners, starts, ends = map(np.concatenate, zip(*found, strict=True))
    return owners, starts, ends, is_whole


def _next(places: Places, after: Places, otherwise: int) -> Places:
    return np.append(places, otherwise)[np.searchsorted(places, after, "right")]


def _cut_out(data: Bytes, starts: Places, ends: Places, escapes: Places) -> pa.StringArray:
    # The strings and the gaps between them alternate, so every second piece is wanted.
    edges = np.append(np.column_stack([starts, ends]), len(data))
    if len(escapes):
        meant = _ESCAPED[data.take(escapes + 1, mode="clip")]
        data = np.append(np.delete(data, escapes), np.uint8(0))
        data[escapes - np.arange(len(escapes))] = meant
        edges -= np.searchsorted(escapes, edges)
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(data)]
    pieces = pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers)
    return pieces.take(np.arange(0, len(pieces), 2)).cast(pa.binary()).view(pa.string())


Split = Callable[[str], list[str]]

_BATCH = 1024
_NOTHING = frozenset(["", "nan", "none", "null"])
_RAGAS_LISTS = ("reference_contexts", "retrieved_context_ids", "reference_context_ids")
_KEYWORD_SEPARATOR = re.compile(r"[,;，；、\n]")


def read_lists(column: pd.Series, ids: pd.Series, split: Split | None = None) -> pd.Series:
    """Each cell as a list of text. Plain text is one item, unless `split` divides it."""
    if column.dtype == TEXTS and not pc.list_flatten(pa.array(column)).null_count:
        return column

    def read(cell: Any, row: int) -> list[str] | None:
        try:
            return read_list(cell, split)
        except ValueError as error:
            raise InputError(
                f"column {column.name!r}, question {ids.iloc[row]}: {error}. Mend the cell, or "
                f"leave the column out with --column '{column.name}=ignore' (columns= in Python)"
            ) from error

    batches = _from_text(column, read) if column.dtype == "str" else _from_objects(column, read)
    return pd.Series(pa.chunked_array(batches, TEXTS.pyarrow_dtype), column.index, TEXTS)


def read_list(cell: object, split: Split | None = None) -> list[str] | None:
    if not isinstance(cell, str):
        return None if is_missing(cell) else texts_in(cell)
    if (items := parse_list(cell)) is not None:
        return texts_in(items)
    if cell.strip()[:5].lower() in _NOTHING:
        return None
    return texts_in(split(cell) if split else cell)


def as_lists(column: pd.Series) -> pd.Series | None:
    """The column as lists of text, if that is what its cells are or print."""
    cells = column.dropna().iloc[:_BATCH]
    if column.name in _RAGAS_LISTS or (len(cells) and all(map(_is_list_of_names, cells))):
        with suppress(InputError):
            return read_lists(column, column)
    return None


def _is_list_of_names(cell: Any) -> bool:
    if isinstance(cell, LIST_TYPES):
        return all(isinstance(item, str | Integral | None) for item in cell)
    return isinstance(cell, str) and cell.startswith(("['", '["', "[]"))


def split_keywords(text: str) -> list[str]:
    return [word for part in _KEYWORD_SEPARATOR.split(text.strip("[] ")) if (word := part.strip())]


def _from_objects(column: pd.Series, read: Callable[[Any, int], object]) -> Iterator[pa.Array]:
    for start in range(0, len(column), _BATCH):
        cells = enumerate(column.iloc[start : start + _BATCH].tolist(), start)
        yield pa.array([read(cell, row) for row, cell in cells], TEXTS.pyarrow_dtype)


def _from_text(column: pd.Series, read: Callable[[Any, int], object]) -> Iterator[pa.Array]:
    """Most cells are split all at once. The others are read one by one and put in their places."""
    start = 0
    for batch in pa.table([pa.array(column)], ["cells"]).to_batches(_BATCH):
        cells = batch["cells"]
        lists = split_plain_lists(cells)
        if len(others := np.flatnonzero(lists.is_null())):
            parsed = map(read, cells.take(others).to_pylist(), (others + start).tolist())
            order = np.arange(len(cells))
            order[others] = len(cells) + np.arange(len(others))
            lists = pa.concat_arrays([lists, pa.array(list(parsed), lists.type)]).take(order)
        yield lists
        start += len(cells)
