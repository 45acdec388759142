"""Fingerprints of content: equal for equal text, whatever the file format, row order or header."""

import hashlib
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Digests = NDArray[np.uint64]

BLANK = np.uint64(xxh3_64_intdigest(b""))
_BATCH = 4096  # rows turned into Python objects at a time, which bounds memory
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def _tidy(text: str) -> str:
    # Editors and spreadsheets change line ends and outer spaces without being asked.
    return (text.replace("\r\n", "\n") if "\r" in text else text).strip()


def _content(cell: str | list[str] | None) -> bytes:
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", _tidy(cell)).encode()
    return "\x1f".join(filter(None, map(_tidy, cell or ()))).encode()


def digest(column: pd.Series) -> Digests:
    """One number per cell of text or of a list of texts. The order within a list counts."""
    cells = pa.array(column)
    numbers = (
        xxh3_64_intdigest(_content(cell))
        for start in range(0, len(cells), _BATCH)
        for cell in cells[start : start + _BATCH].to_pylist()
    )
    return np.fromiter(numbers, np.uint64, len(cells))


def combine(parts: Iterable[Digests]) -> Digests:
    """One number per row from several columns of digests, in their order."""
    first, *rest = parts
    for part in rest:
        first = (first ^ (first >> np.uint64(29))) * _MIXER + part
    return first


def of_rows(digests: Digests) -> str:
    """The 12-digit fingerprint of a set of rows."""
    return hashlib.sha256(np.sort(digests).astype("<u8").tobytes()).hexdigest()[:12]


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def shown(digests: Digests) -> list[str]:
    """Each row's fingerprint as 12 hex digits."""
    return [f"{number >> 16:012x}" for number in digests.tolist()]
