"""Shift-Tab is the manual: every public callable documents itself, and docs/api.md lists them."""

import ast
import inspect
import re
import sys
from typing import Any

import pytest

import ragaskit as rk
from tests.examples import ROOT

# Users call these classes. They only receive the others.
CONSTRUCTED = {"Judge", "Rubric", "Retriever"}


def exported():
    found = {}
    for name in rk.__all__:
        value = getattr(rk, name)
        if inspect.ismodule(value):
            found |= {f"{name}.{inner}": getattr(value, inner) for inner in value.__all__}
        else:
            found[name] = value
    return found


def methods():
    found = {}
    for kind in filter(inspect.isclass, EXPORTED.values()):
        offered = dir(object.__new__(kind)) if "__dir__" in vars(kind) else dir(kind)
        for name in offered:
            member = inspect.getattr_static(kind, name, None)
            member = getattr(member, "__func__", member)
            if not name.startswith("_") and inspect.isfunction(member):
                found[member.__qualname__] = member
    return found


EXPORTED = exported()
CALLABLES = {name: value for name, value in EXPORTED.items() if callable(value)} | methods()


def documented(docstring):
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\S+\n-+$|\Z)", docstring, re.M | re.S)
    entries = re.findall(r"^([*\w][*\w, ]*?)(?: :.*)?$", section[1] if section else "", re.M)
    return [name.lstrip("*") for names in entries for name in names.split(", ")]


@pytest.mark.parametrize("name", CALLABLES)
def test_a_public_callable_documents_its_parameters_and_has_an_example(name):
    value = CALLABLES[name]
    docstring = inspect.getdoc(value) or ""
    assert ">>>" in docstring, "it has no example"
    if inspect.isclass(value) and value.__name__ not in CONSTRUCTED:
        return
    parameters = dict(inspect.signature(value).parameters)
    parameters.pop("self", None)
    parameters.pop("cls", None)
    assert sorted(documented(docstring)) == sorted(parameters)
    for parameter in parameters.values():
        untyped = parameter.annotation in (parameter.empty, object, "object", Any, "Any")
        assert not untyped or parameter.kind is parameter.VAR_KEYWORD, parameter
        stated = re.search(
            rf"^{parameter.name} : .*default[ =]([\d.]+|True|False)$", docstring, re.M
        )
        assert not stated or ast.literal_eval(stated[1]) == parameter.default, parameter


@pytest.mark.parametrize("name", [n for n, v in CALLABLES.items() if inspect.isfunction(v)])
def test_a_returned_type_is_exported(name):
    function = CALLABLES[name]
    returned = function.__annotations__.get("return")
    if isinstance(returned, str):
        returned = vars(sys.modules[function.__module__]).get(returned)
    if inspect.isclass(returned) and returned.__module__.startswith("ragaskit"):
        is_exported = returned in EXPORTED.values()
        assert is_exported, returned


def test_the_reference_lists_exactly_the_public_names():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`rk\.([\w.]+)", page)) == set(EXPORTED)


def test_editors_see_the_names_that_are_loaded_on_first_use():
    source = (ROOT / "ragaskit" / "__init__.py").read_text(encoding="utf-8")
    assert sorted(re.findall(r"import \w+ as (\w+)", source)) == sorted(rk.__all__)
