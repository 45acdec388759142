"""A configuration's settings and its failures, in a form that is safe to store and to show."""

import re
from collections.abc import Mapping
from numbers import Integral
from pathlib import PurePath
from typing import Any

import numpy as np

from ragaskit.errors import InputError, RagaskitError
from ragaskit.render.blocks import printable

TOP_K = 3
HIDDEN = "***"

_SECRET_NAME = (
    r"(?:api.?key|(?:access|secret).?key|token|secret|password|authorization|credentials?)"
)
_SECRET_SETTING = re.compile(rf"^key$|(?<!max_){_SECRET_NAME}$", re.I)
_SECRET_TEXT = re.compile(
    rf"""((?:{_SECRET_NAME}|[?&]key)['"]?\s*[=:]\s*['"]?(?:bearer\s+)?|bearer\s+)[^\s'"&,]+"""
    r"|\bsk-[\w*-]{16,}|\b(?:app|dataset)-[a-z\d]{16,}|(?<=://)[^/@\s]+(?=@)",
    re.I,
)
_LONGEST_CAUSE = 300


def recordable(value: Any) -> Any:
    """Plain data with no keys in it. An object stands as its name, since its repr may hold one."""
    if isinstance(value, Mapping):
        return {
            str(name): HIDDEN if _SECRET_SETTING.search(str(name)) else recordable(inner)
            for name, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return list(map(recordable, value))
    if isinstance(value, str | PurePath):
        return _without_secrets(str(value))
    if isinstance(value, np.generic):
        return recordable(value.item())
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    if value is None or isinstance(value, int | float):
        return value
    return getattr(value, "__name__", type(value).__name__)


def cause_of(error: Exception) -> str:
    kind = "" if isinstance(error, RagaskitError) else type(error).__name__
    said = _without_secrets(" ".join(printable(str(error)).split()))
    return ": ".join(filter(None, [kind, said]))[:_LONGEST_CAUSE] or type(error).__name__


def require_count(parameter: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{parameter} must be a whole number from 1 up, not {value!r}")


def _without_secrets(text: str) -> str:
    return _SECRET_TEXT.sub(rf"\1{HIDDEN}", text)
