"""Keeping keys, passwords and home folders out of all that is shown or saved."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Set
from datetime import date
from enum import Enum
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from ragaskit.errors import RagaskitError
from ragaskit.text import printable

HIDDEN = "[key]"

# Names that a secret goes by. `max_token` and `stop_token` are not among them.
_NAMED_KEY = r"(?:api|access|account|secret|private|subscription).?keys?|passw(?:or)?d"
_NO_COUNT = "".join(f"(?<!{word}_)" for word in ("max", "new", "stop", "eos", "bos", "pad"))
_SECRET = rf"{_NAMED_KEY}|{_NO_COUNT}token|secret|pwd|authorization|credentials?"
# `openai_key` is a secret, and `sort_key` is not.
_PLAIN_KEY = r"(?:sort|order|group|id|text|content|metadata|field|index|cache|input|output|title)"
SECRET_NAME = re.compile(rf"(?:{_SECRET}|auth|cookie)$|^(?!(?:.*[\W_])?{_PLAIN_KEY}).*keys?$", re.I)

# One character of a secret: no space, quote, separator or Chinese. A range that left Chinese out
# would be slow to compile.
_VALUE = r"[!#-%(-+\--:=?-Z\]-~À-ÿ]"
_MIXED = rf"(?={_VALUE}{{0,99}}\d)(?={_VALUE}{{0,99}}[a-z])"  # letters and figures, so not a word
_RANDOM = rf"{_MIXED}(?=[\w.*-]{{0,99}}?[a-z\d*]{{16}})"  # and longer than the words of a name
_QUOTE = r"""\\?['"]"""  # escaped, where JSON is printed within JSON
# Each pattern's first group is what stands before the secret, and is kept.
_SECRET_PATTERNS = [
    re.compile(pattern, re.I)
    for pattern in (
        # Authorization: Bearer abc
        rf"""(authorization['"]?\s?[=:]\s?['"]?(?:bearer|basic|token)\s){_VALUE}+""",
        # "api_key": "abc", or api_key=SecretStr('abc')
        rf"((?:{_SECRET})(?:{_QUOTE})?\s?[=:]\s?(?:SecretStr\()?{_QUOTE}){_VALUE}+(?={_QUOTE})",
        # password=abc, or ?key=abc, but not token=512
        rf"((?:{_SECRET}|[?&](?:app.?)?(?:key|signature))=)(?!\d{{1,5}}\b|SecretStr\(){_VALUE}+",
        # x-api-key: abc123
        rf"((?:{_NAMED_KEY})\s?[=:：]\s?){_MIXED}{_VALUE}{{6,}}",
        # password: 123456
        r"(passw(?:or)?d\s?[=:：]\s?)\d{6,}",
        # Bearer abc123def456, or token: abc123def456
        rf"(\bbearer(?:\s|%20){{1,3}}|(?:token|secret)\s?[:：]\s?){_MIXED}{_VALUE}{{12,}}",
        # API key provided: 0123456789abcdef
        rf"((?:key|{_SECRET}|session|\bsig|密[钥码])(?: provided|是)?[=:：]? ?){_RANDOM}{_VALUE}+",
        # https://user:password@host, or https://token@host
        r"(://)(?:[^/\s?#:]{0,99}:[^/\s]{1,200}|[^/\s?#]{16,200})(?=@)",
    )
]
# A text with none of these matches none of the patterns above.
_SECRET_WORDS = (
    "key", "token", "secret", "pass", "pwd", "auth", "credential", "bearer", "sig", "session",
    "密", "@",
)  # fmt: skip
# Keys that are known by their shape alone: those of Dify, Hugging Face, GitHub and others.
_KEY_PREFIXES = (
    "app-", "dataset-", "hf_", "gsk_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "xai-",
    "nvapi-", "pplx-", "tvly-", "lsv2_pt_", "lsv2_sk_",
)  # fmt: skip
_KNOWN_KEY = re.compile(
    r"(?:(?<![\w-])|(?<=\\n))"  # at the start of a word
    r"(?:sk-(?![a-z-]+\d{0,4}(?![\w*-]))[\w*.-]{8,}"  # OpenAI's, but not sk-learn
    r"|AKIA[A-Z\d]{16}|AIza[\w-]{30,}"  # Amazon's and Google's
    rf"|(?:{'|'.join(_KEY_PREFIXES)})(?=[\w-]{{0,99}}[A-Z\d])[A-Za-z\d]{{20}}[\w-]*"
    r"|eyJ[\w-]{8,999}\.eyJ[\w.-]+)",  # a JSON Web Token
    re.ASCII,
)
_ANYONES_HOME = re.compile(
    r"""(?:(?<![\w.~-])/(?:home|Users)|/mnt/[a-z]/Users)/[^\s/\\'":*?<>|{]+(?=[/'"])"""
    r"|(?<![\w.~-])/root(?=/)"
    r"""|\b[A-Za-z]:[\\/]+[Uu]sers[\\/]+(?!Public\b)[^\n/\\'":*?<>|]{1,40}(?=[/\\])"""
)
_SHORTEST_KEY = 6  # a stand-in such as `x` must not blot out every word that has it
_PLACEHOLDER_KEYS = ("ollama", "lm-studio", "not-needed")  # what local servers' manuals say to send
_LONGEST_LINE = 300

_keys_in_use: set[str] = set()


def keep_secret(key: str | None) -> None:
    """Have `redact` hide this key from now on, whatever it looks like."""
    if key and key not in _PLACEHOLDER_KEYS:
        _keys_in_use.add(key)


def redact(text: str, keys: Iterable[str] = ()) -> str:
    """Hide keys, passwords and home folders, and any of `keys`. Words about them stay.

    >>> redact("401 for http://bob:hunter2@host/search?api_key=abc&q=1 in /home/bob/rag.py")
    '401 for http://[key]@host/search?api_key=[key]&q=1 in ~/rag.py'
    >>> redact("What is a bearer token? Password: at least 8 characters.")
    'What is a bearer token? Password: at least 8 characters.'
    """
    text = redact_own(_hide_keys(text, keys))
    # Whole pages pass through here, and looking for a word is far quicker than for a pattern.
    lower = text.lower()
    if any(word in lower for word in _SECRET_WORDS):
        for pattern in _SECRET_PATTERNS:
            text = pattern.sub(rf"\1{HIDDEN}", text)
    if "home" in text or "sers" in text or "/root/" in text:
        text = _ANYONES_HOME.sub("~", text)
    return text


def redact_own(text: str) -> str:
    """Hide only real keys and this user's home folder, and not a manual's examples of them.

    >>> redact_own('Set api_key="YOUR_KEY" in /home/you/.env, not sk-MadeUp0123456789.')
    'Set api_key="YOUR_KEY" in /home/you/.env, not [key]'
    """
    text = _hide_keys(text, _keys_in_use)
    if any(mark in text for mark in ("sk-", "AKIA", "AIza", "eyJ", *_KEY_PREFIXES)):
        text = _KNOWN_KEY.sub(HIDDEN, text)
    home = os.path.expanduser("~").rstrip("/\\")  # noqa: PTH111 (Path.home can raise)
    if home not in ("", "/root") and home in text:
        text = re.sub(rf"(?<![\w.~-]){re.escape(home)}(?![\w.-]?\w)", "~", text)
    return text


def _hide_keys(text: str, keys: Iterable[str]) -> str:
    # The longest goes first, as a key within it would leave the rest of it showing.
    for key in sorted(keys, key=len, reverse=True):
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, HIDDEN)
    return text


def shown_path(path: str | os.PathLike[str]) -> str:
    """A path as a report may give it: from the current folder, or else from `~`."""
    whole, here, home = Path(path).expanduser().absolute(), Path.cwd(), Path("~").expanduser()
    passes_home = whole.is_relative_to(home) and not here.is_relative_to(home)
    if whole.is_relative_to(here) and here != here.parent and not passes_home:
        return whole.relative_to(here).as_posix()
    return redact(whole.as_posix())


def recordable(value: Any) -> Any:
    """Plain data with no keys in it. An object stands as its name, since its repr may hold one.

    >>> recordable({"sort_key": "date", "rerankers": [{"api_key": "abc"}]})
    {'sort_key': 'date', 'rerankers': [{'api_key': '[key]'}]}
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
            return redact(str(value))
        case float() if not np.isfinite(value):
            return str(value)
        case int() | float() | None:
            return value
    return getattr(value, "__name__", type(value).__name__)


def redact_cells(texts: pd.Series, hide: Callable[[str], str] = redact) -> pd.Series:
    """A column of texts with `hide` applied to each. One with nothing to hide is not copied."""
    changed = {}
    for text in texts.dropna().unique():
        hidden = hide(text)
        if hidden != text:
            changed[text] = hidden
    if not changed:
        return texts
    return texts.map(changed).fillna(texts).astype("str")


def cause_of(error: BaseException) -> str:
    """What went wrong, on one line that is safe to store."""
    message = one_line(redact(str(error)))
    if not message:
        return type(error).__name__
    if isinstance(error, RagaskitError):
        return message
    return one_line(f"{type(error).__name__}: {message}")


def one_line(text: str) -> str:
    """Put a text on one short line, without control characters."""
    return printable(" ".join(text.split())[:_LONGEST_LINE])


def _is_secret(name: str, value: object) -> bool:
    is_count = isinstance(value, int | np.integer) and name.lower().endswith("token")
    is_switch = value is None or isinstance(value, bool)
    return bool(SECRET_NAME.search(name)) and not is_count and not is_switch
