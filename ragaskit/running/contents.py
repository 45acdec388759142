"""Hashing all that a value holds, including the user's code that it refers to."""

import dis
import hashlib
import inspect
import os
import pickle
import secrets
import sys
import sysconfig
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from pydantic import BaseModel

_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_SIMPLE = (str, int, float, bool, bytes, type(None))
_CONTAINERS = (dict, list, tuple, partial, MethodType, SimpleNamespace)
# Their objects change as they work, and hold no data to score with.
_TOOL_PACKAGES = ("asyncio", "logging", "requests")
_CLASS_BOOKKEEPING = ("_abc_impl", "model_config")


def hash_contents(value: object) -> str | None:
    """Hash a value. Give None for a library's client, lock or open file, which holds no data."""
    if _package_of(type(value)) in _TOOL_PACKAGES:
        return None
    if _is_library_object(value):
        return _hash(value, seen={}, is_inside_library=True)
    # If the user's own value cannot be read, no stored score may be taken to fit it.
    return _hash(value, seen={}, is_inside_library=False) or secrets.token_hex()


def is_users(part: type | ModuleType | FunctionType) -> bool:
    """Whether the user wrote this, as opposed to Python or an installed library."""
    if isinstance(part, FunctionType):
        if "__create_fn__" in part.__code__.co_qualname:  # written by `dataclass`
            return False
        name, file = part.__globals__.get("__name__") or "", part.__code__.co_filename
    else:
        name = part.__name__ if isinstance(part, ModuleType) else part.__module__
        file = getattr(sys.modules.get(name), "__file__", None) or ""
    package = name.partition(".")[0]
    if package in ("ragas", "ragaskit") or "site-packages" in file or "dist-packages" in file:
        return False
    if not file or file.startswith("<frozen"):
        return package not in sys.stdlib_module_names
    return not file.startswith(_STANDARD_LIBRARY)


def global_values(function: FunctionType) -> dict[str, Any]:
    """Give the globals that a function reads. Python's built-in names have None."""
    names = _names_read(function.__code__, ("LOAD_GLOBAL",))
    return {name: function.__globals__.get(name) for name in names}


def closure_values(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that is not assigned yet
            values[name] = cell.cell_contents
    return values


def module_values(function: FunctionType) -> dict[str, Any]:
    """Give what a function takes from the user's own modules, as in `helpers.clean(text)`."""
    names = _names_read(function.__code__, ("LOAD_ATTR", "LOAD_METHOD"))
    waiting = [*global_values(function).values(), *closure_values(function).values()]
    values = {}
    while waiting:
        module = waiting.pop()
        if not isinstance(module, ModuleType) or not is_users(module):
            continue
        for name in names:
            full_name = f"{module.__name__}.{name}"
            if name in vars(module) and full_name not in values:
                values[full_name] = vars(module)[name]
                waiting.append(values[full_name])
    return values


def class_values(kind: type) -> dict[str, Any]:
    """Give the methods and constants that the user wrote in a class and in its bases."""
    values = {}
    for base in reversed(kind.__mro__):
        if not is_users(base):
            continue
        for name, value in vars(base).items():
            if isinstance(value, FunctionType):
                is_written = is_users(value) or is_users(inspect.unwrap(value))
            else:
                is_written = not name.endswith("_") and name not in _CLASS_BOOKKEEPING
            if is_written:
                values[name] = value
    return values


def _names_read(code: CodeType, operations: tuple[str, ...]) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname in operations]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _names_read(constant, operations)
    return names


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _hash(value: object, seen: dict[int, object], is_inside_library: bool) -> str | None:
    digest = hashlib.sha256()
    pickler = _Pickler(SimpleNamespace(write=digest.update), protocol=5)
    pickler.seen, pickler.is_inside_library = seen, is_inside_library
    try:
        pickler.dump(value)
    except Exception:  # what cannot be pickled may raise anything
        return None
    return digest.hexdigest()


def _is_library_object(value: object) -> bool:
    is_code = isinstance(value, type | ModuleType | FunctionType | CodeType)
    if is_code or isinstance(value, (*_SIMPLE, *_CONTAINERS, set, frozenset)):
        return False
    return not is_users(type(value))


def _plain_form(value: Any) -> Any:
    """Give a stand-in for what pickle refuses or writes differently each time, or else None."""
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, MappingProxyType):
        return dict(value)
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property):
        return [value.func]
    if inspect.isroutine(value) and hasattr(value, "__wrapped__"):  # cached, or a static method
        return [value.__wrapped__]
    if _package_of(type(value)) in _TOOL_PACKAGES:
        return type(value).__name__
    return None


class _Pickler(pickle.Pickler):
    """Writes bytes that are only ever hashed. They are the same in each process.

    Pickle by itself would write only the name of a function or class.
    """

    seen: dict[int, object]  # the code that is already written, which may refer to itself
    is_inside_library: bool  # whether a library's object is being written, whole or not at all

    def persistent_id(self, value: Any) -> Any:
        """Give what to write in place of a value, or None to pickle it as usual."""
        if type(value) in _SIMPLE:
            return None
        if isinstance(value, type | FunctionType):
            return self._code(value)
        plain = _plain_form(value)
        if plain is not None:
            return plain
        if not self.is_inside_library and _is_library_object(value):
            # By itself, so that a client does not hide the data that is kept beside it.
            return type(value).__name__, _hash(value, dict(self.seen), is_inside_library=True)
        return None

    def _code(self, part: type | FunctionType) -> Any:
        if id(part) in self.seen:
            return part.__qualname__
        self.seen[id(part)] = part
        if not is_users(part):
            return part.__module__, part.__qualname__, vars(part).get("__wrapped__")
        if isinstance(part, FunctionType):
            used = global_values(part) | closure_values(part) | module_values(part)
            return part.__code__, part.__defaults__, part.__kwdefaults__, used
        fields = None
        if issubclass(part, BaseModel):  # it may be the form of a reply, which the judge is shown
            fields = part.__doc__, part.model_fields
        return part.__qualname__, fields, class_values(part)
