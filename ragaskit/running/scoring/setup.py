"""A Judge made ready for a run: its models, its metrics, and the record that identifies it."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from ragaskit.privacy import recordable
from ragaskit.running.clients import local
from ragaskit.running.clients.endpoint import Endpoint, EndpointChat, EndpointEmbedder, reply_format
from ragaskit.running.clients.messages import Chat, Embedder
from ragaskit.running.clients.own import Own
from ragaskit.running.judge import LOCAL, Judge
from ragaskit.running.metrics import NAMED, Chosen, Family, choose
from ragaskit.running.scoring.ragas_metrics import RAGAS_VERSION, Scorer, silence_telemetry
from ragaskit.store.writing import key_of

_LEGACY_TEMPERATURE = "0.01, or 0.3 for several samples"


class Setup:
    """Making one fails at once if a key or a model is plainly missing, and makes no call."""

    def __init__(self, judge: Judge, family: Family, metrics: Sequence[Chosen]) -> None:
        silence_telemetry()
        # The local model takes the whole processor, and as long as it needs.
        self.judge = replace(judge, workers=1, timeout=1e9) if judge.local_model else judge
        self.family = family
        self.scorers = {metric.name: Scorer(metric, family) for metric in metrics}
        self._endpoints: list[Endpoint] = []
        self.chat: Chat
        self.embedder: Embedder
        self.model, self.sampling = self._choose_chat(any(metric.chats for metric in metrics))
        self._choose_embedder(any(metric.embeds for metric in metrics))

    def _choose_chat(self, needed: bool) -> tuple[str, dict[str, Any]]:
        judge = self.judge
        if judge.local_model:
            self.chat = local.LocalChat(judge.local_model)
            self.chat_identity: object = [judge.local_model, local.THRESHOLD]
            return f"{LOCAL}:{judge.local_model}", {"deterministic": True}
        if not isinstance(judge.model, str):
            self.chat = own = Own(judge.model)
            self.chat_identity = own.identity
            return own.name, own.sampling | {"client": key_of(own.identity).hex()[:12]}
        address = judge.chat_address
        sampling = {"temperature": _LEGACY_TEMPERATURE} | judge.sampling(self.family)
        sampling["reply_format"] = reply_format(judge, self.family)
        self.chat_identity = [address.url, address.model, sampling]
        self._endpoints.append(endpoint := Endpoint(address, needed))
        self.chat = EndpointChat(endpoint, judge, self.family)
        return judge.model, recordable(sampling) | {"endpoint": address.host}

    def _choose_embedder(self, needed: bool) -> None:
        if isinstance(self.judge.embedding_model, str):
            address = self.judge.embedding_address
            self._endpoints.append(endpoint := Endpoint(address, needed))
            self.embedder, name = EndpointEmbedder(endpoint), address.model
            self.embedding_identity: object = [address.url, address.model]
        else:
            self.embedder = own = Own(self.judge.embedding_model)
            self.embedding_identity, name = own.identity, own.name
        if not self.judge.local_model:
            self.sampling["embedding_model"] = name

    async def connect(self, stack: AsyncExitStack) -> None:
        for endpoint in self._endpoints:
            await stack.enter_async_context(endpoint.client)

    @property
    def identity(self) -> dict[str, Any]:
        """Equal only where a stored score can stand for a fresh one."""
        models = key_of(self.chat_identity, self.embedding_identity).hex()
        return {"models": models, "prompts": self._prompts(), "ragas": RAGAS_VERSION}

    @property
    def record(self) -> dict[str, Any]:
        if not any(scorer.chosen.needs_a_model for scorer in self.scorers.values()):
            return {}
        return {
            "model": self.model,
            "prompts": self._prompts(),
            "sampling": self.sampling,
            "ragas_version": RAGAS_VERSION,
            "prompt_hashes": {name: scorer.signature for name, scorer in self.scorers.items()},
        }

    def _prompts(self) -> str:
        """The family, marked where a standard metric was changed, so that it is never pooled."""
        changed = [
            f"{name} {scorer.signature}"
            for name, scorer in sorted(self.scorers.items())
            if scorer.chosen.is_object
            and name in NAMED
            and scorer.signature != Scorer(choose(name)[0], self.family).signature
        ]
        return f"{self.family}, with a changed {', '.join(changed)}" if changed else self.family
