"""Writing files so that a failure, or a slip of the path, loses nothing."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ragaskit.errors import InputError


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
