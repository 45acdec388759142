"""A call that failed, and making it again."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

from ragaskit.privacy import one_line, redact

Outcome = TypeVar("Outcome")

RATE_LIMITED, TIMEOUT, SERVER_ERROR = "rate_limited", "timeout", "server_error"
REJECTED, UNREACHABLE = "rejected", "unreachable"

FIRST_WAIT = 1.0  # doubles with each retry, so that six of them outlast a per-minute quota
_LONGEST_BACKOFF, _LONGEST_WAIT = 60, 300


class CallError(Exception):
    """One call that failed. `code` is the cause that a score will be missing with."""

    def __init__(
        self, code: str, detail: str = "", *, wait: float | None = None, reply: str | None = None
    ) -> None:
        super().__init__(code)
        self.code, self.detail = code, one_line(redact(detail))
        self.wait = wait  # the seconds that the server asked for
        self.reply = reply and redact(reply)

    @property
    def cause(self) -> str:
        return f"{self.code}: {self.detail}" if self.detail else self.code


async def retried(
    attempt: Callable[[], Awaitable[Outcome]],
    retries: Mapping[str, int],
    announce: Callable[[CallError], None] = lambda error: None,
) -> Outcome:
    """Make `attempt` until it works.

    `retries` says how often each code is worth another attempt. Its largest caps the total.
    """
    failures: Counter[str] = Counter()
    while True:
        try:
            return await attempt()
        except CallError as error:
            wait = error.wait
            if wait is None:
                backoff = min(FIRST_WAIT * 2 ** failures.total(), _LONGEST_BACKOFF)
                wait = backoff * random.uniform(1, 1.25)
            failures[error.code] += 1
            if (
                failures[error.code] > retries.get(error.code, 0)
                or failures.total() > max(retries.values())
                or not wait <= _LONGEST_WAIT
            ):
                raise
            announce(error)
        await asyncio.sleep(wait)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks for, which it may give as a number or as a date."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
