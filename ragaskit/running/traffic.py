"""The one place that limits, paces and retries calls to a judge."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ragaskit.running.faults import (
    RATE_LIMITED,
    SERVER_ERROR,
    TIMEOUT,
    UNREACHABLE,
    CallError,
    JudgeError,
)
from ragaskit.running.judge import Judge
from ragaskit.wording import Phrase, Wording, phrase

Reply = TypeVar("Reply")

FIRST_WAIT = 1.0  # doubles with each retry, so that six of them outlast a per-minute quota
_LONGEST_WAIT = 300.0
_TIMEOUT_RETRIES = 2  # each costs a whole timeout
_PASSING = (RATE_LIMITED, SERVER_ERROR, TIMEOUT, UNREACHABLE)

log = logging.getLogger("ragaskit")


class Traffic:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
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
        failures: list[str] = []
        while True:
            try:
                return await self._once(attempt)
            except CallError as error:
                failures.append(error.code)
                backoff = min(FIRST_WAIT * 2 ** (len(failures) - 1), 60) * random.uniform(1, 1.25)
                wait = backoff * (error.code != TIMEOUT) if error.wait is None else error.wait
                spent = len(failures) > self._judge.retries or not wait <= _LONGEST_WAIT
                if spent and error.code == UNREACHABLE:
                    raise JudgeError(f"{error.detail}. Run again to resume") from None
                if (
                    spent
                    or error.code not in _PASSING
                    or failures.count(TIMEOUT) > _TIMEOUT_RETRIES
                ):
                    raise
                if error.code not in self._announced:
                    self._announced.add(error.code)
                    log.warning("A call to the judge failed (%s) and will be retried.", error.cause)
            await asyncio.sleep(wait)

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
            raise CallError(TIMEOUT) from None
