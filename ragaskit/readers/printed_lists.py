"""Lists and dicts recovered from their printed form, without ever running it.

The form may be JSON, Python's or NumPy's. `ast.literal_eval` will not do: it joins the strings of
a NumPy array, which has no commas, into one, and it refuses `nan` and `Document(…)`.
"""

import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_128_digest

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.readers.cells import LIST_TYPES, is_missing, texts_in
from ragaskit.study.fingerprint import exact_key
from ragaskit.study.run import TEXTS
from ragaskit.text import means_missing

Split = Callable[[str], list[str]]

# What follows the bracket tells a list from text that starts "[1] The lease…" or "[draft] v2".
_OPENING = re.compile(
    r"""\s*+(?:array\()?\[[\[\s]*+(?:['"\]{]|np\.\w+\(|Document\(|(?:None|null|nan)[,\]]|\Z"""
    r"""|\d[\d\s,.]*+\]\s*+\Z)|\s*+\{\s*+(?:['"}]|\d++:)"""
)
_TOKEN = re.compile(
    r"""[\s,，、]*+(?:(?P<quote>['"])|(?P<opener>[\[{]|[\w.]*+\()|(?P<closer>[\]})])"""
    r"""|(?P<colon>[:=])|(?P<word><[^<>]*+>|[^\s,，、\[\]{}():='"]++))"""
)
_CLOSERS = {"[": "]", "{": "}", "(": ")"}
_CONSTANTS = {"none": None, "null": None, "nan": None, "true": True, "false": False}
_COLON = object()
_BATCH = 1024  # cells turned into Python objects at a time, which bounds memory
_RAGAS_LISTS = ("reference_contexts", "retrieved_context_ids", "reference_context_ids")
_KEYWORD_SEPARATOR = re.compile(r"[,;，；、\n]")

# The columns read so far, for as long as a run holds them. Replays often repeat a whole column.
_read_columns: WeakValueDictionary[tuple[bytes, Split | None], pa.ChunkedArray]
_read_columns = WeakValueDictionary()


def parse_printed(text: str) -> list[Any] | dict[Any, Any] | None:
    """The list or dict that a text prints; None for other text. A broken one raises InputError.

    >>> parse_printed("['a' 'b']"), parse_printed("{'f': np.float64(0.5), 'r': nan}")
    (['a', 'b'], {'f': 0.5, 'r': None})
    >>> parse_printed("[draft] v2") is None
    True
    """
    if text.startswith("['") and text.endswith("']") and "\\" not in text:
        pieces = text.split("'")
        if set(pieces[2:-1:2]) <= {", "} and len(pieces) % 2:
            return pieces[1::2]  # the usual cell: plain strings, and nothing to undo
    if not _OPENING.match(text):
        return None
    parsed: list[Any] | dict[Any, Any] | None = None
    if text.startswith(('["', '{"', '[{"')):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(text)
    return parsed or _parse(text)


def _parse(text: str) -> list[Any] | dict[Any, Any] | None:
    items: list[Any] = []
    enclosing: list[tuple[str, list[Any]]] = []  # each open bracket, and the items before it
    at = 0
    while token := _TOKEN.match(text, at):
        at = token.end()
        if token["quote"]:
            string, at = _string(text, at, token["quote"])
            items.append(string)
        elif token["opener"]:
            enclosing.append((token["opener"], items))
            items = []
            if len(enclosing) > limits.NESTING:
                raise InputError(f"it is nested too deeply; it starts {text[:40]!r}")
        elif token["closer"]:
            opener, outer = enclosing.pop()
            if token["closer"] != _CLOSERS[opener[-1]]:
                raise _broken(text)
            outer.append(_closed(opener, items, text))
            items = outer
            if not enclosing:
                break
        elif token["colon"]:
            items.append(_COLON)
        else:
            items.append(_word(token["word"], enclosing[-1][0], text))
    if enclosing or text[at:].strip():
        raise _cut_off(text)
    return items[0] if isinstance(items[0], list | dict) else None


def _closed(opener: str, items: list[Any], text: str) -> Any:
    """The value of a bracket. A call stands for its first argument, or else for its named ones."""
    colons = [at for at, item in enumerate(items) if item is _COLON]
    if opener in ("[", "(") and not colons:
        return items
    if opener == "{" and not colons:
        return items or {}  # a set
    if opener.endswith("(") and colons[:1] != [1]:
        return items[0] if items and items[0] is not _COLON else None
    if opener == "[" or colons != list(range(1, len(items), 3)) or len(items) % 3:
        raise _broken(text)
    return {str(items[at - 1]): items[at + 1] for at in colons}


def _word(word: str, opener: str, text: str) -> Any:
    if word.lower() in _CONSTANTS:
        return _CONSTANTS[word.lower()]
    with suppress(ValueError):
        return int(word) if word.isdigit() else float(word)
    if opener == "[":  # the `s` of a hand-typed ['it's']
        raise _broken(text)
    return word


def _string(text: str, start: int, quote: str) -> tuple[str, int]:
    """The string that opens at `start`, and the place after its closing quote."""
    end = text.find(quote, start)
    while end > 0 and text[end - 1] == "\\" and _is_escaped(text, end):
        end = text.find(quote, end + 1)
    if end < 0:
        raise _cut_off(text)
    string = text[start:end]
    return _unescaped(string) if "\\" in string else string, end + 1


def _is_escaped(text: str, at: int) -> bool:
    first = at
    while text[first - 1] == "\\":
        first -= 1
    return (at - first) % 2 == 1


def _unescaped(string: str) -> str:
    simple = string.replace("\\n", "\n").replace("\\'", "'")  # by far the commonest escapes
    if "\\" not in simple:
        return simple
    try:
        with warnings.catch_warnings(action="ignore"):
            return string.encode("latin-1", "backslashreplace").decode("unicode_escape")
    except UnicodeError:
        return string  # typed by hand, as in 'C:\users'


def _cut_off(text: str) -> InputError:
    return InputError(
        f"the list is cut off or has text after it: the cell ends {text[-40:]!r} "
        "(a spreadsheet keeps only 32,767 characters)"
    )


def _broken(text: str) -> InputError:
    return InputError(f"the list is broken; it starts {text[:40]!r}")


def read_list(cell: object, split: Split | None = None) -> list[str] | None:
    """A cell as a list of texts. Plain text is one item, unless `split` divides it."""
    if not isinstance(cell, str):
        return None if is_missing(cell) else texts_in(cell)
    items = None if cell.startswith("{") else parse_printed(cell)
    if isinstance(items, list):
        return texts_in(items)
    if means_missing(cell):
        return None
    return texts_in(split(cell) if split else cell)


def read_lists(column: pd.Series, ids: pd.Series, split: Split | None = None) -> pd.Series:
    """Each cell of a column as a list of texts. `ids` name the question of a broken cell."""
    if column.dtype == TEXTS and not pc.list_flatten(pa.array(column)).null_count:
        return column
    if column.dtype != "str":
        return pd.Series(
            _read_rows(column, np.arange(len(column)), ids, split), column.index, TEXTS
        )

    key = (exact_key(column), split)
    lists = _read_columns.get(key)
    if lists is None:
        _, first_rows, places = np.unique(_digests(column), return_index=True, return_inverse=True)
        distinct = np.sort(first_rows)
        lists = _read_rows(column, distinct, ids, split)
        if len(distinct) < len(column):
            lists = _repeated(lists, np.searchsorted(distinct, first_rows[places]))
        _read_columns[key] = lists
    return pd.Series(pd.arrays.ArrowExtensionArray(lists), column.index, copy=False)


def _digests(column: pd.Series) -> list[bytes]:
    batches = pa.table({"cells": pa.array(column)}).to_batches(_BATCH)
    digests = []
    for batch in batches:
        cells = batch["cells"].cast(pa.large_binary()).to_pylist()
        digests += [xxh3_128_digest(cell or b"") for cell in cells]
    return digests


def _read_rows(
    column: pd.Series, rows: np.ndarray, ids: pd.Series, split: Split | None
) -> pa.ChunkedArray:
    chunks = []
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        cells = column.array[batch[0] : batch[-1] + 1]
        if len(cells) > len(batch):
            cells = cells[batch - batch[0]]
        lists = []
        try:
            for cell in cells.tolist():
                lists.append(read_list(cell, split))
        except InputError as error:
            raise InputError(
                f"column {column.name!r}, question {ids.iloc[batch[len(lists)]]}: {error}. "
                f"Mend the cell, or leave the column out with --column '{column.name}=ignore' "
                "(columns= in Python)"
            ) from error
        chunks.append(pa.array(lists, TEXTS.pyarrow_dtype))
    return pa.chunked_array(chunks, TEXTS.pyarrow_dtype)


def _repeated(lists: pa.ChunkedArray, places: np.ndarray) -> pa.ChunkedArray:
    """The lists at these places. Stretches of neighbours share their memory, and are not copied."""
    stretches = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
    if len(stretches) > _BATCH:
        return lists.take(places)
    slices = [lists.slice(stretch[0], len(stretch)) for stretch in stretches]
    return pa.chunked_array([chunk for part in slices for chunk in part.chunks], lists.type)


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
    words = (part.strip() for part in _KEYWORD_SEPARATOR.split(text.strip("[] ")))
    return [word for word in words if word]
