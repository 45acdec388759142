"""Settings and failures, in a form that is safe to store and to show."""

import re
from collections.abc import Iterable, Mapping, Set
from datetime import date
from enum import Enum
from pathlib import PurePath
from typing import Any

import numpy as np

from ragaskit.errors import RagaskitError
from ragaskit.text import printable

HIDDEN = "[key]"

_SECRET = r"(?:api|access|secret).?key|token|secret|passw(?:or)?d|pwd|authorization|credentials?"
SECRET_NAME = re.compile(rf"(?:{_SECRET}|keys?|auth|cookie)$", re.I)
_SECRET_TEXT = re.compile(
    rf"""((?:{_SECRET}|[?&][\w-]{{0,30}}(?:key|sig|signature))['"]?\s*[=:]\s*['"]?"""
    r"""(?:(?:bearer|basic)\s+)?|bearer\s+)[^\s'"&,]+"""
    r"|\bsk-[\w*.-]{8,}|\b(?:app|dataset)-[a-z\d]{16,}|(?<=://)[^/\s]+(?=@)",
    re.I,
)
_SHORTEST_KEY = 6  # a stand-in such as `x` must not blot out every word that has it
_LONGEST_LINE = 300


def without_keys(text: str, keys: Iterable[str] = ()) -> str:
    """
    >>> without_keys("401 for http://bob:hunter2@host/search?api_key=abc&q=1")
    '401 for http://[key]@host/search?api_key=[key]&q=1'
    """
    for key in keys:
        text = text.replace(key, HIDDEN) if len(key) >= _SHORTEST_KEY else text
    return _SECRET_TEXT.sub(rf"\1{HIDDEN}", text)


def recordable(value: Any) -> Any:
    """Plain data with no keys in it. An object stands as its name, since its repr may hold one.

    >>> recordable({"top_k": 5, "rerankers": [{"api_key": "abc"}]})
    {'top_k': 5, 'rerankers': [{'api_key': '[key]'}]}
    """
    match value:
        case Mapping():
            return {
                str(name): HIDDEN if _is_secret(str(name), inner) else recordable(inner)
                for name, inner in value.items()
            }
        case Enum():
            return recordable(value.value)
        case np.generic() | np.ndarray():
            return recordable(value.tolist())
        case Set():
            return sorted(map(recordable, value), key=str)
        case list() | tuple():
            return list(map(recordable, value))
        case str() | PurePath() | date():
            return without_keys(str(value))
        case int() | float() | None:
            return str(value) if isinstance(value, float) and not np.isfinite(value) else value
    return getattr(value, "__name__", type(value).__name__)


def cause_of(error: BaseException, keys: Iterable[str] = ()) -> str:
    kind = "" if isinstance(error, RagaskitError) else type(error).__name__
    said = without_keys(str(error), keys).strip()
    return one_line(": ".join(filter(None, [kind, said]))) or type(error).__name__


def one_line(text: str) -> str:
    return printable(" ".join(text.split())[:_LONGEST_LINE])


def _is_secret(name: str, value: object) -> bool:
    is_count = isinstance(value, int | np.integer) and name.lower().endswith("token")
    is_switch = value is None or isinstance(value, bool)
    return bool(SECRET_NAME.search(name)) and not is_count and not is_switch
