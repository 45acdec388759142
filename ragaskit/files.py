"""Reading and writing files, so that a failure names its cause and loses nothing."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet
import pyarrow as pa

from ragaskit import limits
from ragaskit.errors import InputError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_ENCODINGS = (*_UNICODE, "gb18030", "big5", "cp1252")
_SAMPLE = 2**20


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        found = chardet.detect(file.read(_SAMPLE), max_bytes=_SAMPLE, include_encodings=_ENCODINGS)
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")  # the rest may be wider


def read_text(path: Path) -> str:
    return path.read_text(encoding_of(path))


@contextmanager
def error_context(source: object) -> Iterator[None]:
    """Put the source's name before whatever goes wrong in reading it."""
    prefix = f"{source}: " if source else ""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{prefix}{error}") from error
    except OSError as error:
        raise InputError(f"{prefix}{error.strerror or error}") from error
    except UnicodeError as error:
        raise InputError(f"{prefix}it is not text in one encoding; save it as UTF-8") from error
    except pa.ArrowException as error:
        raise InputError(f"{prefix}it cannot be read: {error}") from error
    except RecursionError as error:
        raise InputError(f"{prefix}its nesting is over the limit of {limits.NESTING}") from error


@contextmanager
def replacing(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is whole."""
    target = Path(path).expanduser().resolve()
    if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
        raise InputError(f"{path} is one of the inputs; save under another name")
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
