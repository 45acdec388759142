"""Command-line options, made from the docstrings of the Python functions that a command calls.

The entry `flip_rate : float` becomes `--flip-rate`, with its first sentence as help. Only options
that were typed are passed on, so each default lives in the function alone.
"""

import argparse
import ast
import inspect
import json
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import ragaskit
from ragaskit.errors import InputError, require_choice
from ragaskit.text import sentences

Options = dict[str, Any]  # those that were typed, under their Python names
Result = TypeVar("Result")

# An entry of a NumPy-style docstring: names, type, default and description.
_ENTRY = re.compile(r"^(\w[\w, ]*) : (.*?)(?:, default (.*))?\n((?: +.*\n?)+)", re.M)


def call(function: Callable[..., Result], options: Options, **overrides: Any) -> Result:
    """Call a function with those of the options that are its parameters."""
    parameters = inspect.signature(function).parameters
    taken = {name: value for name, value in options.items() if name in parameters}
    return function(**taken | overrides)


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _scale(text: str) -> tuple[float, float]:
    worst, best = text.split(":")
    return float(worst), float(best)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


class _KeyValueAction(argparse.Action):
    """Gathers a repeated `--option KEY=VALUE` into a dict. `const` reads each value."""

    def __call__(self, parser: Any, namespace: Any, text: Any, flag: str | None = None) -> None:
        try:
            # A column or metric may be named `rouge(mode=f)`, and JSON may hold an `=` too.
            key, value = text.split("=", 1) if self.const is _json_or_text else text.rsplit("=", 1)
            pair = {key: self.const(value)}
        except ValueError:
            parser.error(f"{flag} takes {self.metavar}, not {text!r}")
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | pair)


class _SourcesAction(argparse.Action):
    """Gathers `[NAME=]PATH` arguments as `load` takes them. A repeated NAME makes replays."""

    def __call__(self, parser: Any, namespace: Any, texts: Any, flag: str | None = None) -> None:
        sources: list[Any] = []
        replays: dict[str, list[str]] = {}
        for text in texts:
            name, equals, path = text.partition("=")
            if not equals or not name or Path(text).exists():
                sources.append(text)
            elif name in replays:
                replays[name].append(path)
            else:
                replays[name] = [path]
                sources.append({name: replays[name]})
        if sources:
            setattr(namespace, self.dest, sources)


def _key_value_option(
    flag: str, metavar: str, read: Callable[[str], Any], **more: str
) -> dict[str, Any]:
    return {"flags": [flag], "metavar": metavar, "action": _KeyValueAction, "const": read, **more}


# The keywords of `add_argument`, for each parameter that is not one word, number or switch.
_SPECIAL_OPTIONS: dict[str, dict[str, Any]] = {
    "columns": _key_value_option(
        "--column",
        "NAME=MEANING",
        str,
        help="What a column holds, such as gold=reference, fa=faithfulness or notes=ignore.",
    ),
    "scales": _key_value_option(
        "--scale", "METRIC=WORST:BEST", _scale, help="A metric's worst score and its best."
    ),
    "labels": _key_value_option("--label", "LABEL=NAME", str),
    "floors": _key_value_option("--floor", "METRIC=VALUE", float),
    "options": _key_value_option("--option", "NAME=VALUE", _json_or_text),
    "claims": {"flags": ["--claim"], "metavar": "TEXT", "action": "append"},
    "metrics": {"flags": ["--metric", "-m"], "metavar": "NAME", "action": "extend", "type": _names},
    "metric": {"flags": ["--metric", "-m"], "metavar": "NAME"},
    "configs": {"flags": ["--config"], "metavar": "NAME", "action": "append"},
    "human": {"flags": ["--human"], "metavar": "FILE", "action": "append"},
    "exclude": {"flags": ["--exclude-unusable"], "action": "store_true"},
    "progress": {"flags": ["--no-progress"], "action": "store_false", "help": "Show no progress."},
    "price": {"flags": ["--price"], "metavar": ("IN", "OUT"), "nargs": 2, "type": float},
    "pass_mark": {"type": _number_or_text},
    "n": {"flags": ["-n", "--n"]},
}


class Parser(argparse.ArgumentParser):
    """One command's options, and the arguments that it was given."""

    def __init__(self, name: str, description: str, arguments: list[str]) -> None:
        super().__init__(
            name,
            "%(prog)s [OPTIONS]",
            description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        self.arguments = arguments

    def dispatch(self, commands: Mapping[str, Callable[["Parser"], int]]) -> int:
        """Run the command that the first argument names. A command's docstring is its help."""
        helps = {name: inspect.getdoc(command) or "" for name, command in commands.items()}
        if self.arguments and self.arguments[0] not in ("-h", "--help"):
            name, *rest = self.arguments
            require_choice("the command", name, commands)
            return commands[name](Parser(f"{self.prog} {name}", helps[name], rest))
        print(f"usage: {self.prog} COMMAND [OPTIONS]\n\n{self.description}\n")
        width = max(map(len, commands))
        for name, text in helps.items():
            print(f"  {name:<{width}}  " + text.partition("\n")[0])
        print(f"\n`{self.prog} COMMAND --help` lists a command's options.")
        return 0 if self.arguments else 2

    def begin_section(self, title: str) -> None:
        """List the options that follow under this title in the help."""
        self._optionals = self.add_argument_group(title)

    def add_positional(self, name: str, metavar: str, help: str, **keywords: Any) -> None:
        self.usage = f"{self.usage} {metavar}"
        self.add_argument(name, metavar=metavar, help=help, **keywords)

    def add_sources(self, help: str, nargs: str = "+") -> None:
        """Take `[NAME=]PATH` arguments as the option `source`."""
        self.add_positional("source", "[NAME=]PATH...", help, nargs=nargs, action=_SourcesAction)

    def add_options(
        self, function: str, skip: Collection[str] = (), only: Collection[str] = ()
    ) -> None:
        """Add an option for each parameter of `rk.<function>` that has none yet."""
        taken = {"lang", *skip, *(action.dest for action in self._actions)}
        for names, kind, default, description in _ENTRY.findall(_docstring(function)):
            for name in names.split(", "):
                if name not in taken and (name in only or not only):
                    keywords = _plain_option(name, kind, default, description)
                    keywords |= _SPECIAL_OPTIONS.get(name, {})
                    self.add_argument(*keywords.pop("flags"), dest=name, **keywords)

    def parse(self) -> Options:
        return vars(self.parse_intermixed_args(self.arguments))

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def _plain_option(name: str, kind: str, default: str, description: str) -> dict[str, Any]:
    """The keywords of `add_argument` for one entry of a docstring."""
    flag = name.replace("_", "-")
    about = sentences(" ".join(description.split()))[0].replace("`", "").replace("%", "%%")
    if default == "True":
        about = f"Turn this off: {about}"
        return {"flags": [f"--no-{flag}"], "help": about, "action": "store_false"}
    if default == "False":
        return {"flags": [f"--{flag}"], "help": about, "action": "store_true"}
    if default:
        about += " (default: " + default.strip('"') + ")"
    if kind.startswith("float"):
        return {"flags": [f"--{flag}"], "help": about, "type": float, "metavar": "NUMBER"}
    if kind.startswith("int"):
        return {"flags": [f"--{flag}"], "help": about, "type": int, "metavar": "N"}
    return {"flags": [f"--{flag}"], "help": about}


def _docstring(function: str) -> str:
    """The docstring of `rk.<function>`, from its source: an import would make `--help` slow."""
    root = Path(ragaskit.__file__).parent
    package, _, name = function.rpartition(".")
    if package:
        paths = list((root / package).glob("*.py"))
    else:
        paths = [root / (ragaskit._HOMES[name].replace(".", "/") + ".py")]
    for path in paths:
        source = path.read_text("utf-8")
        if re.search(rf"^(def|class) {name}\b", source, re.M):
            for node in ast.parse(source).body:
                if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
                    return ast.get_docstring(node) or ""
    raise LookupError(f"ragaskit does not define {function}")
