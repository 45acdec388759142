"""A hash of what makes a metric score as it does: its prompts, parameters and any own code."""

import inspect
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ragaskit.running.metrics import is_legacy
from ragaskit.store.writing import key_of

_NOT_ITS_OWN = ("llm", "embeddings", "name")


def signature(metric: Any, reads: Sequence[str]) -> str:
    # RAGAS has several names for one judged metric, but keeps unjudged ones together in a module.
    kind = type(metric).__module__ if hasattr(metric, "llm") else type(metric).__qualname__
    return key_of(kind, sorted(reads), _plain(metric)).hex()[:12]


def _plain(part: Any) -> Any:
    if isinstance(part, Mapping):
        return {str(name): _plain(value) for name, value in part.items()}
    if isinstance(part, list | tuple):
        return list(map(_plain, part))
    if isinstance(part, set | frozenset):
        return sorted(map(repr, part))
    if hasattr(part, "output_model"):
        texts = [getattr(part, name, None) for name in ("instruction", "examples")]
        return [_plain(texts), part.output_model.model_json_schema(), _own_code(part)]
    if hasattr(part, "ascore") or is_legacy(part):
        settings = {name: value for name, value in vars(part).items() if name not in _NOT_ITS_OWN}
        return [_plain(settings), _own_code(part)]
    if inspect.isfunction(part):
        with suppress(OSError):
            return inspect.getsource(part)
        return [
            part.__code__.co_code.hex(),
            _plain(part.__code__.co_consts),
            part.__code__.co_names,
        ]
    return re.sub(r" at 0x\w+", "", repr(part))


def _own_code(part: object) -> list[Any]:
    """The methods of a user's subclass, so that editing one never brings back an old score."""
    kinds = [k for k in type(part).__mro__ if not k.__module__.startswith(("ragas.", "typing"))]
    return [_plain(f) for kind in kinds for f in vars(kind).values() if inspect.isfunction(f)]
