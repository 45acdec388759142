"""The two ways in which a call to a judge goes wrong: for one score, or for the whole run."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ragaskit.errors import RagaskitError

RATE_LIMITED, TIMEOUT, SERVER_ERROR = "rate_limited", "timeout", "server_error"
REJECTED, UNREACHABLE = "rejected", "unreachable"

_LONGEST_DETAIL = 300
_KEY = re.compile(r"\bsk-[\w*.-]{4,}|(?<=Bearer )\S+")
SECRET_NAME = re.compile(r"(api|access|^)[_-]?key$|secret|password|authorization|token$", re.I)
_NO_CREDIT = re.compile(r"insufficient[_ ](quota|balance)|arrearage", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"model\b.{0,100}(not found|not exist)|(invalid|unknown|no such) model|模型不存在",
    re.IGNORECASE,
)


class JudgeError(RagaskitError):
    """A judge that cannot be used at all, so that the run stops."""


class CallError(Exception):
    """One call that failed. `code` is the cause that a score will be missing with."""

    def __init__(
        self, code: str, detail: str = "", *, wait: float | None = None, reply: str | None = None
    ) -> None:
        super().__init__(code)
        self.code, self.detail = code, " ".join(detail.split())[:_LONGEST_DETAIL]
        self.wait = wait  # the seconds that the server asked for
        self.reply = reply

    @property
    def cause(self) -> str:
        return f"{self.code}: {self.detail}" if self.detail else self.code


def without_keys(text: str, keys: Iterable[str | None] = ()) -> str:
    """Servers repeat a key in their complaints about it."""
    for key in keys:
        text = text.replace(key, "[key]") if key and len(key) > 5 else text
    return _KEY.sub("[key]", text)


def without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings that are safe to store and show.

    >>> without_secrets({"top_k": 5, "reranker": {"api_key": "abc"}})
    {'top_k': 5, 'reranker': {'api_key': '[key]'}}
    """

    def safe(name: object, value: Any) -> Any:
        if isinstance(value, Mapping):
            return without_secrets(value)
        if isinstance(value, str):
            return "[key]" if SECRET_NAME.search(str(name)) else without_keys(value)
        return value

    return {name: safe(name, value) for name, value in settings.items()}


def from_status(
    status: int, message: str, who: str, *, has_answered: bool, wait: float | None = None
) -> CallError | JudgeError:
    """What an HTTP status means for the run. `message` must hold no key."""
    said = f"HTTP {status}: {' '.join(message.split())[:_LONGEST_DETAIL]}"
    if status == 402 or _NO_CREDIT.search(message):
        return JudgeError(f"{who} has no credit left ({said}). Top it up and run again to resume")
    # A server that has already answered uses 403 and 404 for single requests, as in moderation.
    if status == 401 or (status == 403 and not has_answered):
        return JudgeError(f"{who} refused the key ({said}). Set OPENAI_API_KEY, or pass api_key")
    if not has_answered and (
        status in (404, 405, 501) or status < 400 or _NO_MODEL.search(message)
    ):
        return JudgeError(
            f"{who} was not found ({said}). Check the model's name, and that the address is the "
            "root of the API, which usually ends in /v1"
        )
    if status == 429:
        return CallError(RATE_LIMITED, wait=wait)
    if status in (408, 504):
        return CallError(TIMEOUT, wait=wait)
    return CallError(SERVER_ERROR if status >= 500 or status == 409 else REJECTED, said, wait=wait)
