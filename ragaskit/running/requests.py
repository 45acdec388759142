"""Getting a metric its replies and embeddings: from the store, from another job, or by asking.

A `Job` is one score in the making. It gets replies from a `ReplyPool`, which it shares with the
other configurations' jobs on the same question. The `Asker` and the `EmbeddingBatcher` make the
requests that are left, as fast as the `RequestLimiter` allows.
"""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Protocol

from ragaskit.privacy import redact
from ragaskit.running import replies
from ragaskit.running.replies import ChatRequest, Completion, Reply, Sample
from ragaskit.running.retry import REJECTED, SERVER_ERROR, CallError, RequestLimiter
from ragaskit.store.writing import ScoreKey, Store, Vector, key_of

CURRENT_JOB: ContextVar["Job"] = ContextVar("job")

_ASKS = 3  # times that a judge may give an unusable reply
_LONGEST_QUOTE = 2000
_LARGEST_BATCH = 64
_PADDING = "\n" + "- " * 32
_TOKEN_AT_LEAST = re.compile(r"[一-鿿]{1,2}|[a-zA-Z]+")
_NEAR = 4  # tokens by which a cut prompt may miss the size of its window


class Chat(Protocol):
    name: str
    identity: object  # plain data that is equal only for the same model with the same settings
    sampling: dict[str, Any]  # those settings, as they may be recorded

    async def complete(self, request: ChatRequest, n: int) -> Completion:
        """Up to `n` samples, in one attempt."""


class Embedder(Protocol):
    name: str
    identity: object

    async def embed(self, texts: list[str]) -> tuple[list[Vector], int]:
        """A vector for each text, and the tokens that they took, in one attempt."""


class Asker:
    """Gets usable replies to a prompt, and keeps them."""

    def __init__(self, chat: Chat, limiter: RequestLimiter, store: Store) -> None:
        self._chat, self._limiter, self._store = chat, limiter, store
        self._takes_n = True
        self.prompt_tokens = self.completion_tokens = 0

    def stored(self, request: ChatRequest, keys: Sequence[bytes]) -> dict[bytes, Reply]:
        found = {}
        for key in keys:
            text = self._store.reply(key)
            if text is not None:
                with suppress(CallError):
                    found[key] = replies.read(key, request, Sample(text))
        return found

    async def ask(
        self, request: ChatRequest, keys: Sequence[bytes], job: "Job"
    ) -> dict[bytes, Reply]:
        """One fresh sample for each key. Each is in the store before its worker is let go."""
        found: dict[bytes, Reply] = {}
        asking, failures = request, 0
        async with self._limiter.worker:
            while len(found) < len(keys):
                wanted = [key for key in keys if key not in found]
                completion = await self._complete(asking, len(wanted), job)
                await self._require_whole_prompt(asking, completion.tokens[0], job)
                usable, flaw = {}, None
                for key, sample in zip(wanted, completion.samples, strict=False):
                    try:
                        reply = replies.read(key, request, _without_secrets(sample, request))
                        replies.require_sound(reply, job.replies)
                        usable[key] = reply
                    except CallError as error:
                        flaw = error
                self._store.add_replies({key: reply.text for key, reply in usable.items()})
                found |= usable
                failures = 0 if usable else failures + 1
                if flaw and (failures == _ASKS or flaw.code == REJECTED):
                    raise flaw
                asking = _corrected(request, flaw) if flaw else request
        return found

    async def _require_whole_prompt(self, request: ChatRequest, tokens: int, job: "Job") -> None:
        """Refuse the reply to a prompt that the server cut in silence, as Ollama does.

        The proof is that a longer prompt takes no more tokens.
        """
        if _may_be_cut(request.prompt, tokens):
            longer = replace(request, prompt=request.prompt + _PADDING)
            probe = await self._complete(longer, 1, job)
            if abs(probe.tokens[0] - tokens) <= _NEAR:
                raise CallError(replies.PROMPT_CUT, f"{tokens:,} tokens")

    async def _complete(self, request: ChatRequest, wanted: int, job: "Job") -> Completion:
        completion = await self._limiter.send(lambda: self._attempt(request, wanted))
        self._store.add_tokens(job.cell, completion.tokens)
        self.prompt_tokens += completion.tokens[0]
        self.completion_tokens += completion.tokens[1]
        return completion

    async def _attempt(self, request: ChatRequest, wanted: int) -> Completion:
        if wanted == 1 or not self._takes_n:
            return await self._chat.complete(request, 1)
        try:
            return await self._chat.complete(request, wanted)
        except CallError as error:
            if error.code not in (REJECTED, SERVER_ERROR):
                raise
            # Servers refuse `n` with either status. It was the cause if one sample works.
            await self._limiter.take_turn()
            completion = await self._chat.complete(request, 1)
            if error.code == REJECTED:
                self._takes_n = False
            return completion


def _may_be_cut(prompt: str, tokens: int) -> bool:
    """Whether the server's count is a usual size of window, or too small for the text."""
    if tokens < 500:
        return False  # no window is so small, and some servers do not count
    window = 2 ** round(math.log2(tokens))
    if window >= 2048 and abs(tokens - window) <= _NEAR:
        return True
    return tokens < len(_TOKEN_AT_LEAST.findall(prompt))


def _without_secrets(sample: Sample, request: ChatRequest) -> Sample:
    """Hide a key that the server put in its reply. Text that quotes the rows stays as it is."""
    safe = redact(sample.text)
    if safe != sample.text and redact(request.prompt) == request.prompt:
        return replace(sample, text=safe)
    return sample


def _corrected(request: ChatRequest, flaw: CallError) -> ChatRequest:
    """The request with what was wrong, as the same prompt alone would get the same reply."""
    reply = (flaw.reply or "")[:_LONGEST_QUOTE]
    return replace(request, correction=(reply, replies.CORRECTIONS[flaw.code]))


class EmbeddingBatcher:
    """Fetches each embedding once. Texts gather into a batch while it waits for a worker."""

    def __init__(
        self, embedder: Embedder, limiter: RequestLimiter, store: Store, tasks: asyncio.TaskGroup
    ) -> None:
        self._embedder, self._identity = embedder, key_of(embedder.identity).hex()
        self._limiter, self._store, self._tasks = limiter, store, tasks
        self._coming: dict[str, asyncio.Future[Vector | CallError]] = {}
        self._waiting: dict[str, None] = {}
        self._batch_size = _LARGEST_BATCH
        self.tokens = 0

    def stored(self, texts: Sequence[str]) -> dict[str, Vector]:
        vectors = {text: self._store.embedding(key_of(self._identity, text)) for text in texts}
        return {text: vector for text, vector in vectors.items() if vector is not None}

    async def get(self, texts: Sequence[str]) -> list[Vector]:
        found = self.stored(texts)
        coming = {text: self._order(text) for text in texts if text not in found}
        for text, future in coming.items():
            outcome = await future
            if isinstance(outcome, CallError):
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
        async with self._limiter.worker:
            batch = list(islice(self._waiting, self._batch_size))
            for text in batch:
                del self._waiting[text]
            if self._waiting:
                self._tasks.create_task(self._send_next())
            await self._send(batch)

    async def _send(self, batch: list[str]) -> bool:
        """Embed a batch, and say whether it went through whole."""
        try:
            vectors, tokens = await self._limiter.send(lambda: self._embedder.embed(batch))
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
            future = self._coming.pop(text)
            if not future.cancelled():
                future.set_result(outcome)


class ReplyPool:
    """The replies for one metric on one question in one replay, which configurations share."""

    def __init__(self, scope: str, asker: Asker, tasks: asyncio.TaskGroup) -> None:
        self._scope = scope  # differs with the judge, the question, the metric and the replay
        self._asker, self._tasks = asker, tasks
        self._asked: dict[bytes, asyncio.Task[list[Reply] | CallError]] = {}
        self.reused: set[bytes] = set()  # replies of an earlier call

    async def get(
        self, request: ChatRequest, turn: int, n: int, job: "Job"
    ) -> list[Reply] | CallError:
        """`n` samples, for the `turn`-th time that a job sends this prompt."""
        key = key_of(self._scope, request.prompt, request.temperature, turn, n)
        if key not in self._asked:
            keys = [key + bytes([sample]) for sample in range(n)]
            self._asked[key] = self._tasks.create_task(self._fetch(keys, request, job))
        return await self._asked[key]

    async def _fetch(
        self, keys: list[bytes], request: ChatRequest, job: "Job"
    ) -> list[Reply] | CallError:
        found = self._asker.stored(request, keys)
        self.reused |= found.keys()
        wanted = [key for key in keys if key not in found]
        if wanted:
            try:
                found |= await self._asker.ask(request, wanted, job)
            except CallError as error:
                return error
        return [found[key] for key in keys]


class NotEmbeddedError(Exception):
    """A metric wants embeddings without waiting. It is started again once they are there."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts


@dataclass
class Job:
    """One score in the making: the calls that a RAGAS metric makes on its way to it."""

    cell: ScoreKey
    pool: ReplyPool
    embeddings: EmbeddingBatcher
    limiter: RequestLimiter
    replies: list[Reply] = field(default_factory=list)
    # Kept here because some metrics swallow an error and score what is left.
    failure: CallError | None = None
    _seen: Counter[str] = field(default_factory=Counter)

    async def ask(self, request: ChatRequest, n: int) -> list[Reply]:
        """`n` samples. A prompt that the metric repeats is put to the judge again."""
        samples = await self._ask(request, self._turn(request), n)
        self.replies += samples
        return samples

    async def ask_ahead(self, request: ChatRequest, n: int) -> Reply:
        """One sample of a prompt that the metric will send `n` times, all fetched at the first."""
        turn, sample = divmod(self._turn(request), n)
        samples = await self._ask(request, turn, n)
        self.replies.append(samples[sample])
        return samples[sample]

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        try:
            return await self.embeddings.get(texts)
        except CallError as error:
            self.failure = error
            raise

    def embedded(self, texts: Sequence[str]) -> list[Vector]:
        found = self.embeddings.stored(texts)
        if any(text not in found for text in texts):
            raise NotEmbeddedError(texts)
        return [found[text] for text in texts]

    def start_again(self) -> None:
        self.replies.clear()
        self._seen.clear()

    def _turn(self, request: ChatRequest) -> int:
        self._seen[request.prompt] += 1
        return self._seen[request.prompt] - 1

    async def _ask(self, request: ChatRequest, turn: int, n: int) -> list[Reply]:
        outcome = self.failure or await self.pool.get(request, turn, n, self)
        if isinstance(outcome, CallError):
            self.failure = outcome
            raise outcome
        return outcome
