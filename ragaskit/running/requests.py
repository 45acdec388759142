"""Getting a metric its replies and embeddings: from the store, from another job, or by asking.

A `Job` is one score in the making. The `ReplyFetcher` and the `EmbeddingFetcher` get what it asks
for, and send their requests through the one `RequestLimiter`.
"""

import asyncio
import logging
import math
import random
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeVar

from ragaskit.privacy import redact
from ragaskit.running import replies
from ragaskit.running.clients import Client
from ragaskit.running.judge import (
    RATE_LIMITED,
    REJECTED,
    SERVER_ERROR,
    TIMEOUT,
    UNREACHABLE,
    CallError,
    Judge,
    JudgeError,
)
from ragaskit.running.replies import ChatRequest, Completion, Reply, Sample
from ragaskit.store import Store, StoredRun, Vector, key_of
from ragaskit.wording import Wording, phrase

Answer = TypeVar("Answer")
# The requests that some jobs have made, by key. Each ends with its replies or with its error.
SharedRequests = dict[bytes, asyncio.Task[list[Reply] | CallError]]

FIRST_WAIT = 1.0  # doubles with each retry, so that six of them outlast a per-minute quota
_LONGEST_BACKOFF, _LONGEST_WAIT = 60, 300
_TIMEOUT_RETRIES = 2  # each costs a whole timeout
_MOST_BAD_REPLIES = 3
_LARGEST_BATCH = 64
_AT_LEAST_ONE_TOKEN = re.compile(r"[一-鿿]{1,2}|[a-zA-Z]+")
_TOKEN_SLACK = 4  # tokens by which a cut prompt may miss the size of its window

log = logging.getLogger("ragaskit")


class RequestLimiter:
    """The one place that limits, paces, retries and counts the calls to a judge."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._next_start = 0.0
        # Held through a retry's wait too, which eases the load on a server that is struggling.
        self.worker = asyncio.Semaphore(judge.workers)
        self.requests = 0
        self.tokens = Counter(prompt=0, completion=0, embedding=0)
        self.timed_out = False
        self.timeout_note = phrase(
            "running.notes.slow", workers=judge.workers, timeout=judge.timeout
        )
        self._logged = {TIMEOUT}  # which has that note instead

    async def send(self, attempt: Callable[[], Awaitable[Answer]]) -> Answer:
        """Make `attempt` until it works or is not worth repeating. The caller holds a worker."""
        failures: Counter[str] = Counter()
        while True:
            try:
                return await self._send_once(attempt)
            except CallError as error:
                wait = error.wait
                if wait is None:
                    backoff = min(FIRST_WAIT * 2 ** failures.total(), _LONGEST_BACKOFF)
                    wait = backoff * random.uniform(1, 1.25)
                failures[error.code] += 1
                will_retry = (
                    error.code in (RATE_LIMITED, TIMEOUT, SERVER_ERROR, UNREACHABLE)
                    and failures[TIMEOUT] <= _TIMEOUT_RETRIES
                    and failures.total() <= self._judge.retries
                    and wait <= _LONGEST_WAIT
                )
                if not will_retry and error.code == UNREACHABLE:
                    raise JudgeError(f"{error.detail}. Run again to resume") from None
                if not will_retry:
                    raise
                if error.code not in self._logged:
                    self._logged.add(error.code)
                    log.warning("A call to the judge failed (%s) and will be retried.", error.cause)
            await asyncio.sleep(wait)

    async def wait_for_turn(self) -> None:
        """Count a request, and hold it back as `requests_per_minute` demands."""
        if self._judge.requests_per_minute:
            start = max(time.monotonic(), self._next_start)
            self._next_start = start + 60 / self._judge.requests_per_minute
            await asyncio.sleep(start - time.monotonic())
        self.requests += 1

    async def _send_once(self, attempt: Callable[[], Awaitable[Answer]]) -> Answer:
        await self.wait_for_turn()
        try:
            async with asyncio.timeout(self._judge.timeout):
                return await attempt()
        except TimeoutError:
            if not self.timed_out:
                log.warning(Wording()(self.timeout_note))
            self.timed_out = True
            raise CallError(TIMEOUT, wait=0) from None


@dataclass
class ReplyFetcher:
    """Gets usable replies to a prompt, from the store or else from the judge."""

    chat: Client
    limiter: RequestLimiter
    store: Store
    tasks: asyncio.TaskGroup
    reused: set[bytes] = field(default_factory=set)  # the keys that an earlier call had stored
    _server_takes_n: bool = True

    async def fetch(
        self, request: ChatRequest, keys: list[bytes], job: "Job"
    ) -> list[Reply] | CallError:
        """Get one sample for each key. An error is returned, as raising it ends all `tasks`."""
        found = {}
        for key in keys:
            text = self.store.reply(key)
            if text is not None:
                with suppress(CallError):
                    found[key] = replies.read(request, Sample(text))
                    self.reused.add(key)
        missing = [key for key in keys if key not in found]
        if missing:
            try:
                async with self.limiter.worker:
                    found |= await self._ask(request, missing, job)
            except CallError as error:
                return error
        return [found[key] for key in keys]

    async def _ask(self, request: ChatRequest, keys: list[bytes], job: "Job") -> dict[bytes, Reply]:
        """Ask until each key has a usable sample, and store each as it arrives."""
        found: dict[bytes, Reply] = {}
        asking, failures = request, 0
        while len(found) < len(keys):
            missing = [key for key in keys if key not in found]
            completion = await self._complete(asking, len(missing), job)
            await self._require_whole_prompt(asking, completion.prompt_tokens, job)
            usable, flaw = {}, None
            for key, sample in zip(missing, completion.samples, strict=False):
                try:
                    reply = replies.read(request, _hide_secrets(sample, request))
                    replies.require_sound(reply, job.replies)
                    usable[key] = reply
                except CallError as error:
                    flaw = error
            self.store.add_replies({key: reply.text for key, reply in usable.items()})
            found |= usable
            failures = 0 if usable else failures + 1
            if flaw and (failures == _MOST_BAD_REPLIES or flaw.code == REJECTED):
                raise flaw
            asking = request.corrected(flaw) if flaw else request
        return found

    async def _require_whole_prompt(self, request: ChatRequest, tokens: int, job: "Job") -> None:
        """Refuse the reply to a prompt that the server cut in silence, as Ollama does.

        The proof is that a longer prompt takes no more tokens.
        """
        if _may_be_cut(request.prompt, tokens):
            longer = replace(request, prompt=request.prompt + "\n" + "- " * 32)
            probe = await self._complete(longer, 1, job)
            if abs(probe.prompt_tokens - tokens) <= _TOKEN_SLACK:
                raise CallError(replies.PROMPT_CUT, f"{tokens:,} tokens")

    async def _complete(self, request: ChatRequest, n: int, job: "Job") -> Completion:
        completion = await self.limiter.send(lambda: self._attempt(request, n))
        _, prompt_tokens, completion_tokens = completion
        job.payer.add_tokens(prompt_tokens, completion_tokens)
        self.limiter.tokens.update(prompt=prompt_tokens, completion=completion_tokens)
        return completion

    async def _attempt(self, request: ChatRequest, n: int) -> Completion:
        """Ask for `n` samples at once, or for one where the server refuses several."""
        if n == 1 or not self._server_takes_n:
            return await self.chat.complete(request, 1)
        try:
            return await self.chat.complete(request, n)
        except CallError as error:
            if error.code not in (REJECTED, SERVER_ERROR):
                raise
            # Servers refuse `n` with either status. It was the cause if one sample works.
            await self.limiter.wait_for_turn()
            completion = await self.chat.complete(request, 1)
            if error.code == REJECTED:
                self._server_takes_n = False
            return completion


def _may_be_cut(prompt: str, tokens: int) -> bool:
    """Whether the server's count is a usual size of window, or too small for the text."""
    if tokens < 500:
        return False  # no window is so small, and some servers do not count
    window = 2 ** round(math.log2(tokens))
    if window >= 2048 and abs(tokens - window) <= _TOKEN_SLACK:
        return True
    return tokens < len(_AT_LEAST_ONE_TOKEN.findall(prompt))


def _hide_secrets(sample: Sample, request: ChatRequest) -> Sample:
    """Hide a key that the server put in its reply. Text that quotes the rows stays as it is."""
    safe = redact(sample.text)
    if safe != sample.text and redact(request.prompt) == request.prompt:
        return sample._replace(text=safe)
    return sample


class NotEmbeddedError(Exception):
    """Some texts have no stored embedding, and the caller cannot wait for a request."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts


class EmbeddingFetcher:
    """Puts each embedding into the store once. Texts gather into a batch until a worker is free."""

    def __init__(
        self, embedder: Client, limiter: RequestLimiter, store: Store, tasks: asyncio.TaskGroup
    ) -> None:
        self._embedder, self._identity = embedder, key_of(embedder.identity).hex()
        self._limiter, self._store, self._tasks = limiter, store, tasks
        self._pending: dict[str, asyncio.Future[CallError | None]] = {}  # queued, or being sent
        self._queue: dict[str, None] = {}
        self._batch_size = _LARGEST_BATCH

    def stored(self, texts: Sequence[str]) -> list[Vector]:
        """Give each text's vector, or raise NotEmbeddedError."""
        vectors = [self._store.embedding(key_of(self._identity, text)) for text in texts]
        found = [vector.astype(float) for vector in vectors if vector is not None]
        if len(found) < len(texts):
            raise NotEmbeddedError(texts)
        return found

    async def fetch(self, texts: Sequence[str]) -> CallError | None:
        """Wait until the store has a vector for each text, or give the error that prevents it."""
        for text in texts:
            is_stored = self._store.embedding(key_of(self._identity, text)) is not None
            if not is_stored and text not in self._pending:
                if not self._queue:
                    self._tasks.create_task(self._send_next_batch())
                self._queue[text] = None
                self._pending[text] = asyncio.Future()
        for future in [self._pending[text] for text in texts if text in self._pending]:
            if await future:
                return future.result()
        return None

    async def _send_next_batch(self) -> None:
        async with self._limiter.worker:
            batch = list(islice(self._queue, self._batch_size))
            for text in batch:
                del self._queue[text]
            if self._queue:
                self._tasks.create_task(self._send_next_batch())
            await self._send(batch)

    async def _send(self, batch: list[str]) -> bool:
        """Embed a batch, and say whether it went through whole."""
        try:
            vectors, tokens = await self._limiter.send(lambda: self._embedder.embed(batch))
        except CallError as error:
            if error.code != REJECTED or len(batch) == 1:
                self._finish(batch, error)
                return False
            # Either the batch is too large for this server, or one text in it is.
            half = len(batch) // 2
            halves_worked = [await self._send(batch[:half]), await self._send(batch[half:])]
            if all(halves_worked):
                self._batch_size = min(self._batch_size, len(batch) - half)
            return False
        keys = [key_of(self._identity, text) for text in batch]
        self._store.add_embeddings(dict(zip(keys, vectors, strict=True)))
        self._limiter.tokens["embedding"] += tokens
        self._finish(batch, None)
        return True

    def _finish(self, batch: list[str], error: CallError | None) -> None:
        for text in batch:
            future = self._pending.pop(text)
            if not future.cancelled():
                future.set_result(error)


@dataclass
class Job:
    """One score in the making: the calls that a metric makes on its way to it.

    The jobs of all configurations on one question, metric and replay have the same `scope` and
    `shared`, so a prompt that several of them send is asked once.
    """

    fetcher: ReplyFetcher
    embeddings: EmbeddingFetcher
    payer: StoredRun
    scope: str
    shared: SharedRequests
    replies: list[Reply] = field(default_factory=list)
    keys: list[bytes] = field(default_factory=list)  # of those replies, in the store
    # Kept here because some metrics swallow an error and score what is left.
    failure: CallError | None = None
    _times_sent: Counter[str] = field(default_factory=Counter)
    _unused: dict[str, list[Reply]] = field(default_factory=dict)

    async def ask(self, request: ChatRequest, n: int) -> list[Reply]:
        """Get `n` samples. A prompt that the metric repeats is put to the judge again."""
        turn = self._times_sent[request.prompt]
        self._times_sent[request.prompt] += 1
        key = key_of(self.scope, request.prompt, request.temperature, turn, n)
        keys = [key + bytes([sample]) for sample in range(n)]
        if key not in self.shared and not self.failure:
            fetching = self.fetcher.fetch(request, keys, self)
            self.shared[key] = self.fetcher.tasks.create_task(fetching)
        outcome = self.failure or await self.shared[key]
        if isinstance(outcome, CallError):
            self.failure = outcome
            raise outcome
        self.replies += outcome
        self.keys += keys
        return outcome

    async def next_sample(self, request: ChatRequest, n: int) -> Reply:
        """Get one sample of a prompt that the metric will send `n` times. All take one request."""
        unused = self._unused.setdefault(request.prompt, [])
        if not unused:
            unused += await self.ask(request, n)
        return unused.pop(0)

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        error = await self.embeddings.fetch(texts)
        if error:
            self.failure = error
            raise error
        return self.embeddings.stored(texts)

    def start_again(self) -> None:
        self.replies, self.keys, self._times_sent, self._unused = [], [], Counter(), {}
