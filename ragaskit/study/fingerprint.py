"""Fingerprints of content: equal for equal text, whatever the file format, row order or header."""

import hashlib
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh3_128

Digests = NDArray[np.uint64]

BLANK = np.uint64(xxh3_64_intdigest(b""))
_BATCH = 256  # rows turned into Python objects at a time, which bounds memory
_RETURN = ord("\r")
_BETWEEN_ITEMS = b"\x1f"
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MOST_RECENT = 32
# The runs of a study repeat whole columns: all have the questions, and replays the contexts too.
_recent: dict[bytes, Digests] = {}


def digest(column: pd.Series) -> Digests:
    """Give a number to each cell of text, or of a list of texts. The order within a list counts."""
    key = exact_key(column)
    digests = _recent.get(key)
    if digests is None:
        numbers: list[int] = []
        for batch in pa.table([pa.array(column)], ["cells"]).to_batches(_BATCH):
            numbers += map(xxh3_64_intdigest, _normalised(batch["cells"]))
        if len(_recent) >= _MOST_RECENT:
            _recent.clear()
        digests = _recent[key] = np.array(numbers, np.uint64)
    return digests.copy()


def exact_key(column: pd.Series) -> bytes:
    """Give a quick key to a column of texts or lists, equal only if every byte is."""
    lengths, item_lengths, content = xxh3_128(), xxh3_128(), xxh3_128()
    for batch in pa.table([pa.array(column)], ["cells"]).to_batches():
        texts = batch["cells"]
        if pa.types.is_list(texts.type):
            lengths.update(texts.value_lengths().fill_null(-1).to_numpy().tobytes())
            texts = texts.flatten()
        if len(texts):
            texts = texts.cast(pa.large_string())
            _, offsets, data = texts.buffers()
            bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
            item_lengths.update(np.diff(bounds).tobytes())
            content.update(memoryview(data or b"")[bounds[0] : bounds[-1]])
    return lengths.digest() + item_lengths.digest() + content.digest()


def _normalised(cells: pa.Array) -> list[bytes]:
    """Give each cell's bytes, with outer spaces, line ends and accents in one standard form.

    Editors and spreadsheets change these without being asked.
    """
    is_list = pa.types.is_list(cells.type)
    if is_list:
        items = pc.utf8_trim_whitespace(cells.flatten().cast(pa.string())).fill_null("")
        offsets = np.append(0, np.cumsum(cells.value_lengths().fill_null(0))).astype(np.int32)
        cells = pc.binary_join(pa.ListArray.from_arrays(offsets, items), _BETWEEN_ITEMS.decode())
    else:
        cells = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    texts = []
    for text in cells.fill_null("").cast(pa.large_binary()).to_pylist():
        if is_list:
            text = text.rstrip(_BETWEEN_ITEMS)  # a blank item counts only if it moves another down
        # Contexts are too long to decode, so there only the first bytes of accents are looked for.
        if (0xCC in text or 0xCD in text) if is_list else not text.isascii():
            decoded = text.decode()
            if not unicodedata.is_normalized("NFC", decoded):
                text = unicodedata.normalize("NFC", decoded).encode()
        if _RETURN in text:
            text = text.replace(b"\r\n", b"\n")
        texts.append(text)
    return texts


def combine(parts: Iterable[Digests]) -> Digests:
    """Merge several columns of digests into one. Their order counts."""
    first, *rest = parts
    for part in rest:
        first = (first ^ (first >> np.uint64(29))) * _MIXER + part
    return first


def of_rows(digests: Digests) -> str:
    """Give the 12-digit fingerprint of a set of rows, in any order."""
    return hashlib.sha256(np.sort(digests).astype("<u8").tobytes()).hexdigest()[:12]


def of_file(path: Path) -> str:
    """Give a file's SHA-256. Large blocks let a thread do this without holding up the others."""
    sha256 = hashlib.sha256()
    block = memoryview(bytearray(min(path.stat().st_size + 1, 2**23)))
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(block):
            sha256.update(block[:size])
    return sha256.hexdigest()


def shown(digests: Digests) -> list[str]:
    """Write each row's fingerprint as 12 hex digits."""
    return [f"{number >> 16:012x}" for number in digests.tolist()]
