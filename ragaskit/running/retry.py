"""A call to a judge that failed; and limiting, pacing and repeating such calls."""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

from ragaskit.privacy import one_line, redact
from ragaskit.running.judge import Judge, JudgeError
from ragaskit.wording import Phrase, Wording, phrase

Outcome = TypeVar("Outcome")

RATE_LIMITED, TIMEOUT, SERVER_ERROR = "rate_limited", "timeout", "server_error"
REJECTED, UNREACHABLE = "rejected", "unreachable"
_PASSING = (RATE_LIMITED, TIMEOUT, SERVER_ERROR, UNREACHABLE)

FIRST_WAIT = 1.0  # doubles with each retry, so that six of them outlast a per-minute quota
_LONGEST_BACKOFF, _LONGEST_WAIT = 60, 300
_TIMEOUT_RETRIES = 2  # each costs a whole timeout

log = logging.getLogger("ragaskit")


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


class RequestLimiter:
    """The one place that limits, paces and retries calls to a judge."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._next_start = 0.0
        self._announced = {TIMEOUT}  # which has a diagnosis of its own
        # Held through a retry's wait too, which eases the load on a server that is struggling.
        self.worker = asyncio.Semaphore(judge.workers)
        self.requests = self.timeouts = 0

    @property
    def diagnosis(self) -> Phrase:
        judge = self._judge
        return phrase("running.notes.slow", workers=judge.workers, timeout=judge.timeout)

    async def send(self, attempt: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Make `attempt` until it works or is not worth repeating. The caller holds a worker."""
        failures: Counter[str] = Counter()
        while True:
            try:
                return await self._once(attempt)
            except CallError as error:
                wait = error.wait
                if wait is None:
                    backoff = min(FIRST_WAIT * 2 ** failures.total(), _LONGEST_BACKOFF)
                    wait = backoff * random.uniform(1, 1.25)
                failures[error.code] += 1
                if (
                    error.code not in _PASSING
                    or failures[TIMEOUT] > _TIMEOUT_RETRIES
                    or failures.total() > self._judge.retries
                    or not wait <= _LONGEST_WAIT
                ):
                    if error.code == UNREACHABLE:
                        raise JudgeError(f"{error.detail}. Run again to resume") from None
                    raise
                self._announce(error)
            await asyncio.sleep(wait)

    async def take_turn(self) -> None:
        if self._judge.requests_per_minute:
            start = max(time.monotonic(), self._next_start)
            self._next_start = start + 60 / self._judge.requests_per_minute
            await asyncio.sleep(start - time.monotonic())
        self.requests += 1

    async def _once(self, attempt: Callable[[], Awaitable[Outcome]]) -> Outcome:
        await self.take_turn()
        try:
            async with asyncio.timeout(self._judge.timeout):
                return await attempt()
        except TimeoutError:
            self.timeouts += 1
            if self.timeouts == 1:
                log.warning(Wording()(self.diagnosis))
            raise CallError(TIMEOUT, wait=0) from None

    def _announce(self, error: CallError) -> None:
        if error.code not in self._announced:
            self._announced.add(error.code)
            log.warning("A call to the judge failed (%s) and will be retried.", error.cause)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks for, which it may give as a number or as a date."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
