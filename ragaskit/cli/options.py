"""Command-line options, made from the parameters of the Python functions that a command calls.

A parameter `flip_rate: float` becomes `--flip-rate`, with its docstring's first sentence as help.
Only options that were typed are passed on, so each default lives in the signature alone.
"""

import argparse
import inspect
import json
import os
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ragaskit.cli.signatures import Parameter, parameters_of
from ragaskit.errors import InputError, require_choice

if TYPE_CHECKING:
    from ragaskit.render.document import Document

Given = dict[str, Any]  # the options that were typed, under their Python names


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


def _ends(text: str) -> tuple[float, float]:
    worst, best = text.split(":")
    return float(worst), float(best)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


class _Pairs(argparse.Action):
    """Gathers a repeated `--option KEY=VALUE` into a dict. `const` reads each value."""

    def __call__(self, parser: Any, namespace: Any, text: Any, flag: str | None = None) -> None:
        try:
            # A column or metric may be named `rouge(mode=f)`, and JSON may hold an `=` too.
            key, value = text.split("=", 1) if self.const is _json_or_text else text.rsplit("=", 1)
            pair = {key: self.const(value)}
        except ValueError:
            parser.error(f"{flag} takes {self.metavar}, not {text!r}")
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | pair)


def _pairs(flag: str, metavar: str, read: Callable[[str], Any] = str) -> dict[str, Any]:
    return {"flags": [flag], "metavar": metavar, "action": _Pairs, "const": read}


# How to type a parameter that is not one word, number or switch: `add_argument`'s keywords.
SPELLINGS: dict[str, dict[str, Any]] = {
    "columns": _pairs("--column", "NAME=MEANING")
    | {"help": "What a column holds, such as gold=reference, fa=faithfulness or notes=ignore."},
    "labels": _pairs("--label", "LABEL=NAME"),
    "scales": _pairs("--scale", "METRIC=WORST:BEST", _ends),
    "floors": _pairs("--floor", "METRIC=VALUE", float),
    "options": _pairs("--option", "NAME=VALUE", _json_or_text),
    "claims": {"flags": ["--claim"], "metavar": "TEXT", "action": "append"},
    "metrics": {"flags": ["--metric", "-m"], "metavar": "NAME", "action": "extend", "type": _names},
    "configs": {"flags": ["--config"], "metavar": "NAME", "action": "append"},
    "human": {"flags": ["--human"], "metavar": "FILE", "action": "append"},
    "exclude": {"flags": ["--exclude-unusable"], "action": "store_true"},
    "progress": {"flags": ["--no-progress"], "action": "store_false", "help": "Show no progress."},
    "price": {"flags": ["--price"], "metavar": ("IN", "OUT"), "nargs": 2, "type": float},
}


class Parser(argparse.ArgumentParser):
    """One command's options."""

    def __init__(self, command: str, description: str | None) -> None:
        super().__init__(
            f"ragaskit {command}",
            "%(prog)s [OPTIONS]",
            description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )

    def begin_section(self, title: str) -> None:
        """List the options that follow under this title in the help."""
        self._optionals = self.add_argument_group(title)

    def add_sources(self, help: str, required: bool = True) -> None:
        """Take `[NAME=]PATH` arguments, which `parse` gives as `sources`, ready for `load`."""
        self.usage = f"{self.usage} [NAME=]PATH..."
        self.add_argument(
            "sources", metavar="[NAME=]PATH", nargs="+" if required else "*", help=help
        )

    def add_options(
        self, function: str, skip: Collection[str] = (), only: Collection[str] | None = None
    ) -> None:
        """Add an option for each parameter of `rk.<function>` that has none yet."""
        taken = {"_", "source", "lang", *skip, *(action.dest for action in self._actions)}
        for parameter in parameters_of(function):
            if parameter.name in taken or (only is not None and parameter.name not in only):
                continue
            keywords = dict(SPELLINGS.get(parameter.name) or _plain(parameter))
            keywords.setdefault("help", _help(parameter))
            self.add_argument(*keywords.pop("flags"), dest=parameter.name, **keywords)
            if parameter.name == "claims":
                about = "A post, README or table whose numbers to check."
                self.add_argument("--claims", metavar="DOC", action="append", type=Path, help=about)

    def add_output(self, strict: str | None = None) -> None:
        """Add the options of `deliver`, and `--strict` with this help."""
        self.begin_section("output")
        about = "Also save as .html, .md, .json or .txt."
        self.add_argument("--output", "-o", metavar="FILE", action="append", type=Path, help=about)
        self.add_argument("--json", action="store_true", help="Print only JSON.")
        self.add_argument("--lang", choices=("en", "zh"), help="The report's language.")
        if strict:
            self.add_argument("--strict", action="store_true", help=strict)

    def parse(self, arguments: list[str]) -> Given:
        given = vars(self.parse_intermixed_args(arguments))
        if "sources" in given:
            given["sources"] = _sources(given["sources"])
        return given

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def _plain(parameter: Parameter) -> dict[str, Any]:
    flag = parameter.name.replace("_", "-")
    if parameter.default is True:
        return {"flags": [f"--no-{flag}"], "action": "store_false"}
    if parameter.default is False:
        return {"flags": [f"--{flag}"], "action": "store_true"}
    keywords: dict[str, Any] = {"flags": [f"--{flag}"]}
    if "float" in parameter.types and "str" in parameter.types:
        return keywords | {"type": _number_or_text}
    if "float" in parameter.types:
        return keywords | {"type": float, "metavar": "NUMBER"}
    if "int" in parameter.types:
        return keywords | {"type": int, "metavar": "N"}
    return keywords


def _help(parameter: Parameter) -> str:
    text = parameter.summary.replace("`", "")
    if parameter.default is True:
        text = f"Turn this off: {text}"
    elif parameter.default is not None and parameter.default is not False:
        text = f"{text} (default: {parameter.default})"
    return text.replace("%", "%%")


def _sources(arguments: list[str]) -> list[Any] | None:
    """`[NAME=]PATH` arguments in their order. A repeated NAME makes replays."""
    sources: list[Any] = []
    replays: dict[str, list[str]] = {}
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not equals or not name or Path(argument).exists():
            sources.append(argument)
            continue
        if name not in replays:
            replays[name] = []
            sources.append({name: replays[name]})
        replays[name].append(path)
    return sources or None


def taken_by(function: Callable[..., Any], given: Mapping[str, Any]) -> Given:
    """The typed options that are parameters of `function`."""
    return {name: given[name] for name in inspect.signature(function).parameters if name in given}


def require_savable(given: Given, *kept: str | Path | None) -> None:
    """Refuse a slip in `--output` before any call is paid for. `kept` must not be overwritten."""
    from ragaskit.render.document import SUFFIXES

    inputs = {Path(path).expanduser().resolve() for path in kept if path}
    for path in given.get("output", ()):
        require_choice(f"the ending of {path}", path.suffix.lower(), SUFFIXES)
        if path.expanduser().resolve() in inputs:
            raise InputError(f"{path} is an input or the store; save under another name")
        folder = next(place for place in path.expanduser().absolute().parents if place.exists())
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"cannot write {path}; save under another name")


def deliver(document: "Document", given: Given) -> None:
    """Save the document where asked, then print it."""
    saving = taken_by(document.save, given)
    saved = [document.save(path, **saving) for path in given.get("output", ())]
    if "json" in given:
        sys.stdout.write(document.to_json(**taken_by(document.to_json, given)))
    else:
        print(document.to_text(colour=sys.stdout.isatty(), **taken_by(document.to_text, given)))
    for path in saved:
        print(f"Saved {path}", file=sys.stderr)
