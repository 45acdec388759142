"""The numbers and lists that the scorecards go by: ours, with the user's laid over them."""

import math
import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from numbers import Real
from pathlib import Path
from typing import Any

from ragaskit.errors import InputError, require_choice
from ragaskit.files import error_context, read_text
from ragaskit.scorecards.card import Quality

Rules = dict[str, Any]
GivenRules = Mapping[str, Any] | str | os.PathLike[str] | None

TOLERANCE = 1e-9  # so that 69.99999999999999 reaches a mark of 70

_MAY_BE_ZERO = (".weights.", ".points.", ".pass_marks.", ".levels.")


def read_rules(given: GivenRules = None) -> Rules:
    """Our rules, with the entries of a dict or a TOML file in place of ours."""
    ours = tomllib.loads((files(__package__) / "rules.toml").read_text(encoding="utf-8"))
    if isinstance(given, str | os.PathLike):
        given = read_toml(Path(given).expanduser())
    rules: Rules = _overlaid(ours, given or {}, "rules")
    if rules["assistant"]["fast_seconds"] >= rules["assistant"]["slow_seconds"]:
        raise InputError("rules.assistant.fast_seconds must be less than slow_seconds")
    return rules


def read_toml(path: Path) -> dict[str, Any]:
    with error_context(path):
        try:
            return tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"it is not valid TOML: {error}") from error


def pass_mark_of(use: str | float, rules: Rules) -> float:
    """The mark for a named use, or the user's own number."""
    if isinstance(use, Real) and 0 <= float(use) <= 100:
        return float(use)
    require_choice("pass_mark, unless a number from 0 to 100,", use, rules["pass_marks"])
    return float(rules["pass_marks"][use])


def quality_of(score: float, rules: Rules) -> Quality:
    for level in ("excellent", "good", "fair"):
        if reaches(score, rules["levels"][level]):
            return level
    return "poor"


def reaches(score: Any, mark: float) -> Any:
    """Whether a score, or each of several, is at the mark or above it."""
    return score >= mark - TOLERANCE


def _overlaid(ours: Any, given: Any, path: str) -> Any:
    if isinstance(ours, dict) and isinstance(given, Mapping):
        for key in given:
            require_choice(f"an entry of {path}", key, ours)
        table = ours | {key: _overlaid(ours[key], given[key], f"{path}.{key}") for key in given}
        if not any(table.values()):
            raise InputError(f"{path} must not all be 0")
        return table
    requirement = _unmet(ours, given, path)
    if requirement:
        raise InputError(f"{path} must be {requirement}, not {given!r}")
    return given


def _unmet(ours: Any, given: Any, path: str) -> str | None:
    """What the given entry should have been, unless it is of the same kind as ours."""
    if isinstance(ours, dict):
        return "a table"
    if isinstance(ours, list):
        texts = isinstance(given, list | tuple) and all(isinstance(item, str) for item in given)
        if ".rubrics." in path:
            return None if texts and len(given) == len(ours) else "a list of five descriptions"
        return None if texts else "a list of names"
    number = isinstance(given, int | float) and math.isfinite(given)
    if any(part in path for part in _MAY_BE_ZERO):
        return None if number and given >= 0 else "a number from 0 up"
    return None if number and given > 0 else "a number above 0"
