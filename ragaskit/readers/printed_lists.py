"""Lists and dicts recovered from their printed form, without ever running it.

The form may be JSON, Python's or NumPy's. `ast.literal_eval` will not do: it joins the strings of
a NumPy array, which has no commas, into one, and it refuses `nan` and `Document(…)`.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from typing import Any, cast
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

Printed = list[Any] | dict[Any, Any]
Split = Callable[[str], list[str]]

# What follows the bracket tells a list from text that starts "[1] The lease…" or "[draft] v2".
_OPENING = re.compile(
    r"""\s*+(?:array\()?\[[\[\s]*+(?:['"\]{]|np\.\w+\(|Document\(|(?:None|null|nan)[,\]]|\Z"""
    r"""|\d[\d\s,.]*+\]\s*+\Z)|\s*+\{\s*+(?:['"}]|\d++:)"""
)
# A string runs to its first quote with no backslash before it. `<Kind.TEXT: '1'>` counts as one.
_STRING = re.compile(
    r"""('[^']*+(?:(?<=\\)'[^']*+)*+'?|"[^"]*+(?:(?<=\\)"[^"]*+)*+"?|<\w++[. ][^<>]*+>)"""
)
_MAY_BE_JSON = re.compile(r'[\s\[{]++"')
_BACKSLASH = re.compile(r"\\\\")
_HEX = "[0-9a-fA-F]"
_ESCAPE = re.compile(rf"""\\(?:["abfrtv]|x{_HEX}{{2}}|u{_HEX}{{4}}|U00(?:0{_HEX}|10){_HEX}{{4}})""")
_ONLY_STRINGS = re.compile(r"\[[\s,']*+\]")
_TOKEN = re.compile(r"[\w.]*+\(|[\[\]{})':=]|[^\s,，、\[\]{}():=']++")
_CLOSERS = {"[": "]", "{": "}", "(": ")"}
_CONSTANTS = {"none": None, "null": None, "nan": None, "true": True, "false": False}
_COLON = object()
_BATCH = 256  # cells turned into Python objects at a time: few enough to stay in the CPU's cache
_SAMPLE = 1024
_MOST_SLICES = 1024
_RAGAS_LISTS = ("reference_contexts", "retrieved_context_ids", "reference_context_ids")
_KEYWORD_SEPARATOR = re.compile(r"[,;，；、\n]")

# The columns read so far, for as long as a run holds them. Replays often repeat a whole column.
_read_columns: WeakValueDictionary[tuple[bytes, Split | None], pa.ChunkedArray]
_read_columns = WeakValueDictionary()


def parse_printed(text: str) -> Printed | None:
    """The list or dict that a text prints; None for other text. A broken one raises InputError.

    >>> parse_printed("['a' 'b']"), parse_printed("{'f': np.float64(0.5), 'r': nan}")
    (['a', 'b'], {'f': 0.5, 'r': None})
    >>> parse_printed("[draft] v2") is None
    True
    """
    if not _OPENING.match(text):
        return None
    if _MAY_BE_JSON.match(text):
        with suppress(ValueError, RecursionError):
            return cast(Printed, json.loads(text))
    # With escaped backslashes out of the way, any other backslash escapes what follows it.
    pieces = _STRING.split(_BACKSLASH.sub(r"\\x5c", text) if "\\" in text else text)
    strings = [_unquoted(piece) for piece in pieces[1::2]]
    outline = "'".join(pieces[::2])  # such as "[', ', ']", with a quote where each string was
    if _ONLY_STRINGS.fullmatch(outline):
        return strings
    return _parse_outline(outline, strings, text)


def parse_cell(cell: Any) -> Any:
    """The list or dict that a cell prints; else the cell itself."""
    parsed = parse_printed(cell) if isinstance(cell, str) else None
    return cell if parsed is None else parsed


def _unquoted(literal: str) -> str:
    """A string's text. A backslash that escapes nothing, as in a hand-typed path, stays."""
    string = literal[1:-1]
    if "\\" in string:
        string = string.replace("\\n", "\n").replace("\\'", "'")  # by far the commonest escapes
    if "\\" in string:
        string = _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), string)
    return string


def _parse_outline(outline: str, strings: list[str], text: str) -> Printed | None:
    """The value that an outline's brackets and words make of the strings."""
    remaining = iter(strings)
    items: list[Any] = []
    enclosing: list[tuple[str, list[Any]]] = []  # each open bracket, and the items before it
    for match in _TOKEN.finditer(outline):
        token = match[0]
        if items and not enclosing:
            raise _cut_off_error(text)
        if token == "'":
            items.append(next(remaining))
        elif token[-1] in _CLOSERS:
            enclosing.append((token, items))
            items = []
            if len(enclosing) > limits.NESTING:
                raise InputError(f"it is nested too deeply; it starts {text[:40]!r}")
        elif token in _CLOSERS.values():
            opener, outer = enclosing.pop()
            if token != _CLOSERS[opener[-1]]:
                raise _broken_error(text)
            outer.append(_bracket_value(opener, items, text))
            items = outer
        else:
            items.append(_parse_word(token, enclosing[-1][0], text))
    if enclosing:
        raise _cut_off_error(text)
    return items[0] if isinstance(items[0], list | dict) else None


def _bracket_value(opener: str, items: list[Any], text: str) -> Any:
    """The value of a bracket. A call stands for its first argument, or else for its named ones."""
    colons = [at for at, item in enumerate(items) if item is _COLON]
    if opener in ("[", "(") and not colons:
        return items
    if opener == "{" and not colons:
        return items or {}  # a set
    if opener.endswith("(") and colons[:1] != [1]:
        return items[0] if items and items[0] is not _COLON else None
    if opener == "[" or colons != list(range(1, len(items), 3)) or len(items) % 3:
        raise _broken_error(text)
    return {str(items[at - 1]): items[at + 1] for at in colons}


def _parse_word(word: str, opener: str, text: str) -> Any:
    if word in ":=":
        return _COLON
    if word.lower() in _CONSTANTS:
        return _CONSTANTS[word.lower()]
    with suppress(ValueError):
        return int(word) if word.isdigit() else float(word)
    if opener == "[":  # the `s` of a hand-typed ['it's']
        raise _broken_error(text)
    return word


def _cut_off_error(text: str) -> InputError:
    return InputError(
        f"the list is cut off or has text after it: the cell ends {text[-40:]!r} "
        "(a spreadsheet keeps only 32,767 characters)"
    )


def _broken_error(text: str) -> InputError:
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
    return split(cell) if split else [cell]


def read_lists(column: pd.Series, ids: pd.Series, split: Split | None = None) -> pd.Series:
    """Each cell of a column as a list of texts. `ids` name the question of a broken cell."""
    if column.dtype == TEXTS and not pc.list_flatten(pa.array(column)).null_count:
        return column
    if column.dtype != "str":
        every_row = np.ones(len(column), bool)
        return pd.Series(_read_rows(column, every_row, ids, split), column.index, TEXTS)

    key = (exact_key(column), split)
    lists = _read_columns.get(key)
    if lists is None:
        places, _ = pd.factorize(_digests(column))
        is_first = ~pd.Index(places).duplicated()
        lists = _read_columns[key] = _repeated(_read_rows(column, is_first, ids, split), places)
    return pd.Series(pd.arrays.ArrowExtensionArray(lists), column.index, copy=False)


def _digests(column: pd.Series) -> np.ndarray:
    digests = []
    for batch in pa.table({"cells": pa.array(column)}).to_batches(_BATCH):
        cells = batch["cells"].cast(pa.large_binary()).to_pylist()
        digests += [xxh3_128_digest(cell or b"") for cell in cells]
    return np.array(digests, dtype=object)


def _read_rows(
    column: pd.Series, is_wanted: np.ndarray, ids: pd.Series, split: Split | None
) -> pa.ChunkedArray:
    chunks = []
    for start in range(0, len(column), _BATCH):
        places = np.flatnonzero(is_wanted[start : start + _BATCH]).tolist()
        cells = column.array[start : start + _BATCH].tolist() if places else []
        lists: list[list[bytes] | None] = []
        for at in places:
            try:
                texts = read_list(cells[at], split)
            except InputError as error:
                raise InputError(
                    f"column {column.name!r}, question {ids.iloc[start + at]}: {error}. "
                    "Mend the cell, or leave the column out with "
                    f"--column '{column.name}=ignore' (columns= in Python)"
                ) from error
            # Cutting text short can leave half an emoji, which UTF-8 cannot hold.
            lists.append(None if texts is None else [t.encode(errors="replace") for t in texts])
        chunks.append(pa.array(lists, pa.list_(pa.binary())).view(TEXTS.pyarrow_dtype))
    return pa.chunked_array(chunks, TEXTS.pyarrow_dtype)


def _repeated(lists: pa.ChunkedArray, places: np.ndarray) -> pa.ChunkedArray:
    """The lists at these places. Stretches of neighbours share their memory, and are not copied."""
    stretches = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
    if len(stretches) > _MOST_SLICES or not len(places):
        return lists.take(places)
    slices = [lists.slice(stretch[0], len(stretch)) for stretch in stretches]
    return pa.chunked_array([chunk for part in slices for chunk in part.chunks], lists.type)


def as_lists(column: pd.Series) -> pd.Series | None:
    """The column as lists of text, if that is what its cells are or print."""
    cells = column.dropna().iloc[:_SAMPLE]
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
