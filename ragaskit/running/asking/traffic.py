"""The one place that limits and paces calls to a judge, and says which are retried."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ragaskit.calls.retry import (
    RATE_LIMITED,
    SERVER_ERROR,
    TIMEOUT,
    UNREACHABLE,
    CallError,
    retried,
)
from ragaskit.running.clients.faults import JudgeError
from ragaskit.running.judge import Judge
from ragaskit.wording import Phrase, Wording, phrase

Reply = TypeVar("Reply")

_TIMEOUT_RETRIES = 2  # each costs a whole timeout

log = logging.getLogger("ragaskit")


class Traffic:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._retries = dict.fromkeys((RATE_LIMITED, SERVER_ERROR, UNREACHABLE), judge.retries)
        self._retries[TIMEOUT] = min(judge.retries, _TIMEOUT_RETRIES)
        self._next_start = 0.0
        self._announced = {TIMEOUT}  # which has a diagnosis of its own
        # Held through a retry's wait too, which eases the load on a server that is struggling.
        self.worker = asyncio.Semaphore(judge.workers)
        self.requests = self.timeouts = 0

    @property
    def diagnosis(self) -> Phrase:
        return phrase(
            "running.notes.slow", workers=self._judge.workers, timeout=self._judge.timeout
        )

    async def send(self, attempt: Callable[[], Awaitable[Reply]]) -> Reply:
        """Make `attempt` until it works or is not worth repeating. The caller holds a worker."""
        try:
            return await retried(lambda: self._once(attempt), self._retries, self._announce)
        except CallError as error:
            if error.code == UNREACHABLE:
                raise JudgeError(f"{error.detail}. Run again to resume") from None
            raise

    async def take_turn(self) -> None:
        if self._judge.requests_per_minute:
            start = max(time.monotonic(), self._next_start)
            self._next_start = start + 60 / self._judge.requests_per_minute
            await asyncio.sleep(start - time.monotonic())
        self.requests += 1

    async def _once(self, attempt: Callable[[], Awaitable[Reply]]) -> Reply:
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
