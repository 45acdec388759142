"""Bytes to text."""

from pathlib import Path

import chardet

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_ENCODINGS = (*_UNICODE, "gb18030", "big5", "cp1252")
_SAMPLE = 2**20


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        found = chardet.detect(file.read(_SAMPLE), max_bytes=_SAMPLE, include_encodings=_ENCODINGS)
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")  # the rest may be wider


def read_text(path: Path) -> str:
    return path.read_text(encoding_of(path))
