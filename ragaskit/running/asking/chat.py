"""Getting usable replies to a prompt: from the store if they are there, else from the judge."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ragaskit.calls.retry import REJECTED, SERVER_ERROR, CallError
from ragaskit.running.asking import replies
from ragaskit.running.asking.replies import Reply
from ragaskit.running.asking.traffic import Traffic
from ragaskit.running.clients.messages import Chat, Completion, Request, Sample
from ragaskit.store.writing import Cell, Store

_ASKS = 3  # times that a judge may give an unusable reply
_LONGEST_QUOTE = 2000


class Asker:
    def __init__(self, chat: Chat, traffic: Traffic, store: Store) -> None:
        self._chat, self._traffic, self._store = chat, traffic, store
        self._takes_n = True
        self.prompt_tokens = self.completion_tokens = 0

    def stored(self, request: Request, keys: Sequence[bytes]) -> dict[bytes, Reply]:
        found = {}
        for key in keys:
            if (text := self._store.reply(key)) is not None:
                with suppress(CallError):
                    found[key] = replies.read(key, request, Sample(text), ())
        return found

    async def ask(
        self, request: Request, keys: Sequence[bytes], payer: Cell, earlier: Sequence[Reply]
    ) -> dict[bytes, Reply]:
        """One fresh sample for each key. Each is in the store before its worker is let go."""
        found: dict[bytes, Reply] = {}
        unusable, asking = 0, request
        async with self._traffic.worker:
            while wanted := [key for key in keys if key not in found]:
                completion = await self._complete(asking, len(wanted))
                usable, flaw = {}, None
                for key, sample in zip(wanted, completion.samples, strict=False):
                    try:
                        usable[key] = replies.read(key, request, sample, earlier)
                    except CallError as error:
                        flaw = error
                texts = {key: reply.text for key, reply in usable.items()}
                self._store.add_replies(payer, texts, completion.tokens)
                found |= usable
                unusable = 0 if usable else unusable + 1
                if flaw and unusable == _ASKS:
                    raise flaw
                asking = _corrected(request, flaw) if flaw else request
        return found

    async def _complete(self, request: Request, wanted: int) -> Completion:
        async def attempt() -> Completion:
            if wanted == 1 or not self._takes_n:
                return await self._chat.complete(request, 1)
            try:
                return await self._chat.complete(request, wanted)
            except CallError as error:
                if error.code not in (REJECTED, SERVER_ERROR):
                    raise
                # Servers refuse `n` with either status. It was the cause if one sample works.
                await self._traffic.take_turn()
                completion = await self._chat.complete(request, 1)
                self._takes_n &= error.code != REJECTED
                return completion

        completion = await self._traffic.send(attempt)
        self.prompt_tokens += completion.tokens[0]
        self.completion_tokens += completion.tokens[1]
        return completion


def _corrected(request: Request, flaw: CallError) -> Request:
    """At a temperature near 0, the same prompt alone would get the same reply."""
    reply = (flaw.reply or "")[:_LONGEST_QUOTE]
    return replace(request, correction=(reply, replies.CORRECTIONS[flaw.code]))
