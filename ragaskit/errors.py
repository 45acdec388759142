"""The failures that a user can put right."""

import json
from collections.abc import Collection
from numbers import Integral
from pathlib import Path


class RagaskitError(Exception):
    """An expected failure, whose message says what is wrong and what to do.

    >>> import ragaskit as rk
    >>> try:
    ...     rk.load("absent.csv")
    ... except rk.RagaskitError as error:
    ...     print(error)
    absent.csv: No such file or directory
    """


class InputError(RagaskitError, ValueError):
    """A file, table or argument that cannot be used as it is."""


class PreflightError(RagaskitError, ValueError):
    """A test set with questions that cannot be scored. The message names them.

    >>> import ragaskit as rk
    >>> try:
    ...     rk.ruler([{"query": "Reset?", "expected_keywords": "reset", "expected_doc": ""}])
    ... except PreflightError as error:
    ...     print(str(error).splitlines()[1])
    - expected_doc is empty, and so would match every title: question 1
    """


def require_choice(parameter: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{parameter} must be one of {listed}, not {value!r}")


def require_count(parameter: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{parameter} must be a whole number of at least {least}, not {value!r}")


def missing_extra(extra: str, needed_by: str) -> RagaskitError:
    """The error for an absent extra, with a command that installs it from where ragaskit came."""
    from importlib.metadata import Distribution

    project = Path(__file__).resolve().parents[1]
    if (project / "pyproject.toml").is_file():
        target = f'-e "{project}[{extra}]"'
    else:
        origin = json.loads(Distribution.from_name("ragaskit").read_text("direct_url.json") or "{}")
        url = origin.get("url", "PATH_TO_RAGASKIT")
        if "vcs_info" in origin:
            url = f"git+{url}@{origin['vcs_info']['commit_id']}"
        target = f'"ragaskit[{extra}] @ {url}"'
    return RagaskitError(f"{needed_by} needs the {extra} extra; run: pip install {target}")
