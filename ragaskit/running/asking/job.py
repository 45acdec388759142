"""One score in the making: the calls that a RAGAS metric makes on its way to it."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from ragaskit.calls.retry import CallError
from ragaskit.running.asking.chat import Asker
from ragaskit.running.asking.embeddings import Embeddings
from ragaskit.running.asking.replies import Reply
from ragaskit.running.clients.messages import Request
from ragaskit.store.writing import Cell, Vector, key_of

CURRENT: ContextVar["Job"] = ContextVar("job")


class NotEmbeddedError(Exception):
    """A metric wants embeddings without waiting. It is started again once they are there."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts


@dataclass
class Round:
    """One metric on one question in one replay. Only within it do configurations share replies."""

    scope: str  # differs with the judge, the question, the metric and the replay
    asker: Asker
    embeddings: Embeddings
    tasks: asyncio.TaskGroup
    _asked: dict[bytes, asyncio.Task[list[Reply] | CallError]] = field(default_factory=dict)
    reused: set[bytes] = field(default_factory=set)  # replies of an earlier call

    def ask(
        self, key: bytes, request: Request, n: int, job: "Job"
    ) -> asyncio.Task[list[Reply] | CallError]:
        if key not in self._asked:
            keys = [key + bytes([sample]) for sample in range(n)]
            self._asked[key] = self.tasks.create_task(self._ask(keys, request, job))
        return self._asked[key]

    async def _ask(
        self, keys: list[bytes], request: Request, job: "Job"
    ) -> list[Reply] | CallError:
        found = self.asker.stored(request, keys)
        self.reused |= found.keys()
        try:
            if wanted := [key for key in keys if key not in found]:
                found |= await self.asker.ask(request, wanted, job.cell, job.replies)
        except CallError as error:
            return error
        return [found[key] for key in keys]


@dataclass
class Job:
    cell: Cell
    round: Round
    replies: list[Reply] = field(default_factory=list)
    # Kept here because some metrics swallow an error and score what is left.
    failure: CallError | None = None
    _seen: Counter[str] = field(default_factory=Counter)

    async def ask(self, request: Request, n: int) -> list[Reply]:
        """`n` samples. A prompt that the metric repeats is put to the judge again."""
        replies = await self._ask(request, self._turn(request), n)
        self.replies += replies
        return replies

    async def ask_ahead(self, request: Request, n: int) -> Reply:
        """One sample of a prompt that the metric will send `n` times, all fetched at the first."""
        turn, sample = divmod(self._turn(request), n)
        self.replies.append((await self._ask(request, turn, n))[sample])
        return self.replies[-1]

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        try:
            return await self.round.embeddings.get(texts)
        except CallError as error:
            self.failure = error
            raise

    def embedded(self, texts: Sequence[str]) -> list[Vector]:
        vectors = [v for text in texts if (v := self.round.embeddings.stored(text)) is not None]
        if len(vectors) < len(texts):
            raise NotEmbeddedError(texts)
        return vectors

    def start_again(self) -> None:
        self.replies.clear()
        self._seen.clear()

    def _turn(self, request: Request) -> int:
        self._seen[request.prompt] += 1
        return self._seen[request.prompt] - 1

    async def _ask(self, request: Request, turn: int, n: int) -> list[Reply]:
        key = key_of(self.round.scope, request.prompt, request.temperature, turn, n)
        outcome = self.failure or await self.round.ask(key, request, n, self)
        if isinstance(outcome, CallError):
            self.failure = outcome
            raise outcome
        return outcome
