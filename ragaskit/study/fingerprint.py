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
_BATCH = 1024  # rows turned into Python objects at a time, which bounds memory
_RETURN = ord("\r")
_BETWEEN_ITEMS = b"\x1f"
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MOST_RECENT = 32
# The runs of a study repeat whole columns: all have the questions, and replays the contexts too.
_recent: dict[bytes, Digests] = {}


def digest(column: pd.Series) -> Digests:
    """One number per cell of text or of a list of texts. The order within a list counts."""
    key = exact_key(column)
    digests = _recent.get(key)
    if digests is None:
        batches = pa.table([pa.array(column)], ["cells"]).to_batches(_BATCH)
        contents = (content for batch in batches for content in _contents(batch["cells"]))
        digests = np.fromiter(map(xxh3_64_intdigest, contents), np.uint64, len(column))
        if len(_recent) >= _MOST_RECENT:
            _recent.clear()
        _recent[key] = digests
    return digests.copy()


def exact_key(column: pd.Series) -> bytes:
    """A quick key to a column of texts or of lists: equal only if every cell is, byte for byte."""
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


def _contents(cells: pa.Array) -> list[bytes]:
    """Editors and spreadsheets change outer spaces, line ends and accents without being asked."""
    if pa.types.is_list(cells.type):
        # A blank item counts only when it moves another down the ranks.
        joined = (text.rstrip(_BETWEEN_ITEMS) for text in _as_bytes(_joined(cells)))
        texts = [_composed(text) if _may_have_accents(text) else text for text in joined]
    else:
        trimmed = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
        texts = [text if text.isascii() else _composed(text) for text in _as_bytes(trimmed)]
    return [text.replace(b"\r\n", b"\n") if _RETURN in text else text for text in texts]


def _joined(lists: pa.ListArray) -> pa.Array:
    items = pc.utf8_trim_whitespace(lists.flatten().cast(pa.string())).fill_null("")
    offsets = np.append(0, np.cumsum(lists.value_lengths().fill_null(0))).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items), _BETWEEN_ITEMS.decode())


def _as_bytes(texts: pa.Array) -> list[bytes]:
    return [text or b"" for text in texts.cast(pa.large_binary()).to_pylist()]


def _may_have_accents(text: bytes) -> bool:
    """Looks for the first bytes of separate accents, since contexts are too long to decode."""
    return 0xCC in text or 0xCD in text


def _composed(content: bytes) -> bytes:
    text = content.decode()
    is_composed = unicodedata.is_normalized("NFC", text)
    return content if is_composed else unicodedata.normalize("NFC", text).encode()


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
