"""Reading and writing files, so that a failure names its cause and loses nothing."""

import codecs
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet
import pyarrow as pa

from ragaskit import limits
from ragaskit.errors import InputError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_WINDOWS = ("gb18030", "big5", "cp932", "cp949", "cp874", *(f"cp{n}" for n in range(1250, 1259)))
_BLOCK = 2**16
_ASCII_CELLS = re.compile(rb"[,;\t\r\n][\t-~]*[,;\t\r\n]")


def encoding_of(path: Path, stated: str | None = None) -> str:
    """The codec that chardet finds for a file. A stated one takes the place of the code pages."""
    try:
        b"a".decode(stated or "ascii", "ignore")
    except (LookupError, TypeError) as error:
        raise InputError(f"encoding must be a name such as cp949 or gbk, not {stated!r}") from error
    candidates = _UNICODE if stated else _UNICODE + _WINDOWS
    found = chardet.detect(_sample(path), include_encodings=candidates, no_match_encoding=None)
    name = codecs.lookup(found["encoding"] or stated or "ascii").name
    return "utf-8-sig" if name in ("ascii", "utf-8") else name


def _sample(path: Path) -> bytes:
    """The first cells that are more than ASCII, each once. The rest would only drown them."""
    with path.open("rb", buffering=limits.MB) as file:
        while block := file.read(_BLOCK):
            if b"\0" in block or not block.isascii():
                return b"\n".join(dict.fromkeys(_ASCII_CELLS.split(block)))
    return b""


def read_text(path: Path, encoding: str | None = None) -> str:
    return path.read_text(encoding_of(path, encoding))


def paths_in(*sources: object) -> tuple[Path, ...]:
    """The files among these, which a report made from them must not overwrite."""
    return tuple(Path(s).expanduser() for s in sources if isinstance(s, str | os.PathLike))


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
        raise InputError(
            f"{prefix}it is not text in one encoding. Save it as UTF-8, "
            "or name its encoding with --encoding (encoding= in Python)"
        ) from error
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
