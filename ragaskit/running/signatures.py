"""A metric's signature: a stored score is reused only for the same prompts, code and data.

A signature hashes a description in text. Stores hold these hashes, so the text must stay the same.
Some values are not shown whole by their text: the `repr` of an array leaves out its middle, and
that of most objects leaves out everything. The contents of those are hashed as well.
"""

import datetime
import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel

from ragaskit.running.contents import (
    class_values,
    closure_values,
    global_values,
    hash_contents,
    is_users,
    module_values,
)
from ragaskit.running.metrics import is_legacy
from ragaskit.running.user_models import UserModel
from ragaskit.store import key_of

_ADDRESS = re.compile(r" at 0x\w+")
_HELPER_DEPTH = 3  # how far the text follows helpers that call helpers
_LONGEST_PATTERN = 200  # the characters that a compiled pattern's `repr` shows
_MODELS = ("llm", "embeddings")
_PROMPT_PARTS = ("instruction", "examples", "input_model", "output_model")
_SHOWN_WHOLE = (
    *(type(None), int, float, complex, Decimal, Fraction, np.number, np.bool_),
    *(bytes, range, PurePath, datetime.date, datetime.time, datetime.timedelta),
)


def object_signature(metric: Any, reads: Sequence[str]) -> str:
    """Hash the prompts, parameters and own code of a RAGAS object."""
    # RAGAS has several names for one judged metric, but keeps unjudged ones together in a module.
    kind = type(metric).__module__ if hasattr(metric, "llm") else type(metric).__qualname__
    describer = _Describer(has_own_models=False)
    text = describer.describe(metric)
    return key_of(kind, sorted(reads), text, *describer.hidden_hashes()).hex()[:12]


def function_signature(metric: Any) -> str:
    """Hash a user's metric with the values and helpers that it uses."""
    describer = _Describer(has_own_models=inspect.isfunction(metric) or hasattr(metric, "_func"))
    text = describer.describe_with_values(metric, _HELPER_DEPTH)
    return key_of(text, *describer.hidden_hashes()).hex()[:12]


class _Describer:
    """Turns a metric into plain data, and collects the values that this does not show whole."""

    def __init__(self, has_own_models: bool) -> None:
        # A RAGAS object is given the run's judge, unless a function of the user's calls it.
        self._has_own_models = has_own_models
        self._hidden: list[tuple[str, object]] = []  # each with its name, if the text lacks that

    def hidden_hashes(self) -> list[str]:
        hashes = []
        for name, value in self._hidden:
            digest = hash_contents(value)
            if digest:
                hashes.append(name + digest)
        return hashes

    def describe(self, part: Any) -> Any:
        if type(part) in (int, float):  # the commonest parts of large data
            return repr(part)
        if isinstance(part, Mapping):
            self._check([*part.keys(), getattr(part, "default_factory", None)])
            return {str(name): self.describe(value) for name, value in part.items()}
        if isinstance(part, list | tuple):
            return list(map(self.describe, part))
        if isinstance(part, set | frozenset):
            self._check([part])
            return sorted(map(repr, part))
        if hasattr(part, "output_model"):
            texts = [getattr(part, name, None) for name in ("instruction", "examples")]
            schema = part.output_model.model_json_schema()
            return [self.describe(texts), schema, self._methods(part)]
        if hasattr(part, "ascore") or is_legacy(part):
            return self._ragas_object(part)
        if isinstance(part, FunctionType):
            self._hide_values_of(part)
            return self._source(part)
        self._check([part])
        return _ADDRESS.sub("", repr(part))

    def describe_with_values(self, part: Any, depth: int) -> Any:
        """Describe a function with what it uses, and so on for `depth` levels of helpers."""
        if hasattr(part, "_func"):
            return [self.describe_with_values(part._func, _HELPER_DEPTH), repr(part.allowed_values)]
        if not isinstance(part, FunctionType):
            return self.describe(part)
        own = self._describer_for(part)
        values = {}
        if depth:
            for name, value in global_values(part).items():
                if part.__module__ == "re" and name.startswith("_cache"):
                    continue  # it changes with every pattern that anything compiles
                values[name] = own.describe_with_values(value, depth - 1)
            for name, value in closure_values(part).items():
                describer = self if inspect.isfunction(value) else own
                values[name] = describer.describe_with_values(value, depth - 1)
            own._hide(module_values(part))
        else:
            self._hide_values_of(part)
        defaults = [own.describe(part.__defaults__), own.describe(part.__kwdefaults__)]
        return [self._source(part), *defaults, values]

    def _describer_for(self, function: FunctionType) -> "_Describer":
        """Give another describer for a library's function, whose values are not the user's data."""
        return self if is_users(function) else _Describer(has_own_models=False)

    def _source(self, function: FunctionType) -> Any:
        code = function.__code__
        if hasattr(function, "__wrapped__") and is_users(function):
            # Python gives the source of the function inside the decorator.
            self._hide({"decorator": code})
        try:
            return inspect.getsource(function)
        except OSError:
            own = self._describer_for(function)
            return [code.co_code.hex(), own.describe(code.co_consts), code.co_names]

    def _ragas_object(self, metric: Any) -> list[Any]:
        settings = {k: v for k, v in vars(metric).items() if k not in (*_MODELS, "name")}
        if isinstance(metric, type):  # a class of metrics, of which a function makes its own
            self._check([metric])
            return [_Describer(has_own_models=False).describe(settings), self._methods(metric)]
        if self._has_own_models:
            for name in _MODELS:
                if getattr(metric, name, None) is not None:
                    self._hide({name: UserModel(getattr(metric, name)).identity})
        return [self.describe(settings), self._methods(metric)]

    def _methods(self, part: object) -> list[Any]:
        """Describe the methods of a user's subclass."""
        constants = {}
        for name, value in class_values(type(part)).items():
            is_described = name in vars(part) or name in (*_PROMPT_PARTS, "name")
            if not is_described and not inspect.isfunction(value):
                constants[name] = value
        self._hide(constants)
        kinds = [k for k in type(part).__mro__ if not k.__module__.startswith(("ragas.", "typing"))]
        methods = [f for kind in kinds for f in vars(kind).values() if inspect.isfunction(f)]
        return list(map(self.describe, methods))

    def _hide_values_of(self, function: FunctionType) -> None:
        """Collect what a function uses, where the text has only its source."""
        if is_users(function):
            used = global_values(function) | closure_values(function) | module_values(function)
            used.pop("__class__", None)  # which `super()` reads
            self._hide(used)
            self._check([function.__defaults__, function.__kwdefaults__])
        elif inspect.isfunction(getattr(function, "__wrapped__", None)):
            self._hide_values_of(function.__wrapped__)  # type: ignore[attr-defined]

    def _hide(self, values: Mapping[str, object]) -> None:
        """Collect values that the text does not show at all."""
        for name, value in values.items():
            if value is None or isinstance(value, ModuleType):
                continue
            if not _is_known_by_name(value) or getattr(value, "__name__", name) != name:
                self._hidden.append((name, value))

    def _check(self, values: Iterable[object]) -> None:
        """Collect those of these values that their `repr` does not show whole."""
        self._hidden += [("", value) for value in values if not _is_shown_whole(value)]


def _is_known_by_name(value: Any) -> bool:
    """Whether this is a module, or a library's class or function."""
    if isinstance(value, ModuleType):
        return True  # `module_values` has what is taken from one of the user's
    if inspect.isbuiltin(value):  # `len` is, but not `my_dict.get`
        return isinstance(value.__self__, ModuleType | type | None)
    if isinstance(value, FunctionType):
        inner = inspect.unwrap(value)  # a library's decorator may hold the user's function
        return not is_users(value) and (inner is value or _is_known_by_name(inner))
    if isinstance(value, type):
        return not is_users(value)
    if isinstance(value, np.ufunc) or type(value).__module__ == "typing":
        return True
    # A compiled or cached function is of another type, but is found under its name in its module.
    if not callable(value) or not isinstance(getattr(value, "__name__", None), str):
        return False
    module = inspect.getmodule(value)
    if module is None or is_users(module):
        return False
    return getattr(module, value.__name__, None) is value


def _is_shown_whole(value: Any) -> bool:
    """Whether every edit of this value would change its `repr`."""
    if isinstance(value, str):
        return " at 0x" not in value
    if isinstance(value, _SHOWN_WHOLE) or _is_known_by_name(value):
        return True
    if isinstance(value, re.Pattern):
        return len(repr(value.pattern)) <= _LONGEST_PATTERN
    if type(value) in (list, tuple, set, frozenset):
        return all(map(_is_shown_whole, value))
    if type(value) is dict:
        return all(map(_is_shown_whole, value.items()))
    if isinstance(value, Enum):
        return _is_shown_whole(value.value)
    if type(value).__module__.startswith("ragas."):
        return True  # RAGAS's prompts show their text, and its other parts hold no data
    if isinstance(value, BaseModel | SimpleNamespace) or is_dataclass(value):
        return _shows_every_field(value)
    return False


def _shows_every_field(record: Any) -> bool:
    if isinstance(record, type) or not hasattr(record, "__dict__"):
        return False
    fields, text = vars(record), repr(record)
    if class_values(type(record)).keys() - fields.keys():  # it has methods or constants
        return False
    for name, value in fields.items():
        if not _is_shown_whole(value) or f"{name}={value!r}" not in text:
            return False
    return True
