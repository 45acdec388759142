"""A public function's parameters, read from its source: importing it would make `--help` slow."""

import ast
import re
from pathlib import Path
from typing import NamedTuple

import ragaskit
from ragaskit.text import sentences

_PARAMETERS_SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\S+\n-+$|\Z)", re.M | re.S)
_ENTRY = re.compile(r"^(\w[\w, ]*?)(?: : .*)?\n((?:[ ]+.*\n?)+)", re.M)


class Parameter(NamedTuple):
    name: str
    types: list[str]  # the members of its annotation, such as ["float", "None"]
    default: object  # None unless it is written out in the signature
    summary: str  # the first sentence of its entry in the docstring


def parameters_of(function: str) -> list[Parameter]:
    """The parameters of `rk.<function>`, such as "audit", "Judge" or "scorecards.assistant"."""
    definition = _definition(function)
    summaries = _summaries(ast.get_docstring(definition) or "")
    return [
        Parameter(
            name,
            ast.unparse(annotation).strip("'").split(" | ") if annotation else [],
            default.value if isinstance(default, ast.Constant) else None,
            summaries.get(name, ""),
        )
        for name, annotation, default in _declared(definition)
    ]


def _definition(function: str) -> ast.FunctionDef | ast.ClassDef:
    exported, name = function.split(".")[0], function.split(".")[-1]
    module = (ragaskit._HOMES | ragaskit._PACKAGES)[exported]
    home = Path(ragaskit.__file__).parent.joinpath(*module.split("."))
    for path in home.glob("*.py") if home.is_dir() else [home.with_suffix(".py")]:
        source = path.read_text("utf-8")
        if re.search(rf"^(def|class) {name}\b", source, re.M):
            for node in ast.parse(source).body:
                if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
                    return node
    raise LookupError(f"{module} does not define {name}")


def _declared(
    definition: ast.FunctionDef | ast.ClassDef,
) -> list[tuple[str, ast.expr | None, ast.expr | None]]:
    """The name, annotation and default of a function's parameters, or of a dataclass's fields."""
    if isinstance(definition, ast.ClassDef):
        fields = [node for node in definition.body if isinstance(node, ast.AnnAssign)]
        return [(ast.unparse(field.target), field.annotation, field.value) for field in fields]
    given = definition.args
    required = [None] * (len(given.args) - len(given.defaults))
    defaults = [*required, *given.defaults, *given.kw_defaults]
    pairs = zip([*given.args, *given.kwonlyargs], defaults, strict=True)
    return [(argument.arg, argument.annotation, default) for argument, default in pairs]


def _summaries(docstring: str) -> dict[str, str]:
    section = _PARAMETERS_SECTION.search(docstring)
    summaries = {}
    for names, description in _ENTRY.findall(section[1] if section else ""):
        for name in names.split(", "):
            summaries[name] = sentences(" ".join(description.split()))[0]
    return summaries
