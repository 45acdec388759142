"""Embeddings, each fetched once. Texts gather into a batch while it waits for a worker."""

import asyncio
from collections.abc import Sequence
from itertools import islice

from ragaskit.calls.retry import REJECTED, CallError
from ragaskit.running.asking.traffic import Traffic
from ragaskit.running.clients.messages import Embedder
from ragaskit.store.writing import Store, Vector, key_of

_LARGEST_BATCH = 64


class Embeddings:
    def __init__(
        self,
        embedder: Embedder,
        identity: object,
        traffic: Traffic,
        store: Store,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._embedder, self._identity = embedder, key_of(identity).hex()
        self._traffic, self._store, self._tasks = traffic, store, tasks
        self._coming: dict[str, asyncio.Future[Vector | CallError]] = {}
        self._waiting: dict[str, None] = {}
        self._batch_size = _LARGEST_BATCH
        self.tokens = 0

    def stored(self, text: str) -> Vector | None:
        return self._store.embedding(key_of(self._identity, text))

    async def get(self, texts: Sequence[str]) -> list[Vector]:
        vectors = {text: self.stored(text) for text in texts}
        coming = {text: self._order(text) for text, vector in vectors.items() if vector is None}
        found = {text: vector for text, vector in vectors.items() if vector is not None}
        for text, future in coming.items():
            if isinstance(outcome := await future, CallError):
                raise outcome
            found[text] = outcome
        return [found[text] for text in texts]

    def _order(self, text: str) -> asyncio.Future[Vector | CallError]:
        if text not in self._coming:
            if not self._waiting:
                self._tasks.create_task(self._send_next())
            self._waiting[text] = None
            self._coming[text] = asyncio.get_running_loop().create_future()
        return self._coming[text]

    async def _send_next(self) -> None:
        async with self._traffic.worker:
            batch = list(islice(self._waiting, self._batch_size))
            for text in batch:
                del self._waiting[text]
            if self._waiting:
                self._tasks.create_task(self._send_next())
            await self._send(batch)

    async def _send(self, batch: list[str]) -> bool:
        """Whether the batch went through whole."""
        try:
            vectors, tokens = await self._traffic.send(lambda: self._embedder.embed(batch))
        except CallError as error:
            if error.code != REJECTED or len(batch) == 1:
                self._deliver(batch, [error] * len(batch))
                return False
            # Either the batch is too large for this server, or one text in it is.
            half = len(batch) // 2
            if all([await self._send(batch[:half]), await self._send(batch[half:])]):
                self._batch_size = min(self._batch_size, len(batch) - half)
            return False
        keys = [key_of(self._identity, text) for text in batch]
        self._store.add_embeddings(dict(zip(keys, vectors, strict=True)))
        self.tokens += tokens
        self._deliver(batch, vectors)
        return True

    def _deliver(self, batch: list[str], outcomes: Sequence[Vector | CallError]) -> None:
        for text, outcome in zip(batch, outcomes, strict=True):
            if not (future := self._coming.pop(text)).cancelled():
                future.set_result(outcome)
