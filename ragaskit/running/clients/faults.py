"""The two ways in which a call to a judge goes wrong: for one score, or for the whole run."""

import re

from ragaskit.calls.retry import RATE_LIMITED, REJECTED, SERVER_ERROR, TIMEOUT, CallError
from ragaskit.errors import RagaskitError
from ragaskit.privacy import one_line

UNPARSEABLE, TRUNCATED = "unparseable", "truncated"

_NO_CREDIT = re.compile(r"insufficient[_ ](quota|balance)|arrearage", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"model\b.{0,100}(not found|not exist)|(invalid|unknown|no such) model|模型不存在",
    re.IGNORECASE,
)


class JudgeError(RagaskitError):
    """A judge that cannot be used at all, so that the run stops."""


def from_status(
    status: int, message: str, who: str, *, has_answered: bool, wait: float | None = None
) -> CallError | JudgeError:
    """What an HTTP status means for the run. `message` must hold no key."""
    said = f"HTTP {status}: {one_line(message)}"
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
