"""The commonest printed lists, split by the thousand: nothing but quoted strings.

Contexts are most of a result file's bytes, so this is where loading spends its time. The tests
hold it to the same results as `printed_lists`, which reads whatever is left.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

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
