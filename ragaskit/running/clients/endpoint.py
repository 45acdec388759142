"""Chat and embeddings from an OpenAI-compatible server. Each method makes one attempt."""

import base64
import os
import re
from functools import cache
from typing import Any

import numpy as np
from instructor import Mode
from instructor.processing.response import handle_response_model
from pydantic import BaseModel

from ragaskit.calls.http import Client
from ragaskit.calls.retry import REJECTED, SERVER_ERROR, UNREACHABLE, CallError
from ragaskit.running.clients.faults import JudgeError, from_status
from ragaskit.running.clients.messages import Completion, Request, Sample
from ragaskit.running.judge import OPENAI, Address, Judge, ReplyFormat
from ragaskit.running.metrics import Family
from ragaskit.store.writing import Vector

_MAX_TOKENS = 4096  # RAGAS's 1,024 cuts off the verdicts on a long answer
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Endpoint:
    """One model at one address. Its `client` must be entered before a call."""

    def __init__(self, address: Address, needed: bool) -> None:
        self.address = address
        self.who = f"the model {address.model!r} at {address.host}"
        self._has_answered = False
        self._refused: set[str] = set()
        key = (address.key or "").strip()
        if needed and address.url == OPENAI and not key:
            raise JudgeError(
                f"{self.who} needs a key. Set OPENAI_API_KEY or pass api_key; "
                "for another service, set OPENAI_BASE_URL or pass base_url"
            )
        if not (key.isascii() and key.isprintable()):
            raise JudgeError(
                f"the key for {self.who} has characters that no key has; copy it again"
            )
        named = _OPENAI_HEADERS.items() if address.url == OPENAI else ()
        headers = {name: value for name, variable in named if (value := os.environ.get(variable))}
        self.client = Client(address.url, key, headers)

    async def post(self, route: str, body: dict[str, Any], dispensable: dict[str, Any]) -> Any:
        """A `dispensable` field is left out from the moment that the server objects to it."""
        extra = {name: value for name, value in dispensable.items() if name not in self._refused}
        try:
            return await self._post(route, {"model": self.address.model, **extra, **body})
        except CallError as error:
            refused = {name for name in extra if re.search(rf"\b{name}\b", error.detail)}
            if error.code != REJECTED or not refused:
                raise
        self._refused |= refused
        return await self.post(route, body, dispensable)

    async def _post(self, route: str, body: dict[str, Any]) -> Any:
        try:
            response = await self.client.post(route, body)
        except CallError as error:
            problem = f"{self.who} cannot be reached ({error.detail})"
            if not self.client.is_there:
                raise JudgeError(
                    f"{problem}. Check the address, and that the server is up"
                ) from None
            raise CallError(UNREACHABLE, problem) if error.code == UNREACHABLE else error from None
        status, reply = response.status, response.data
        if status == 200 and isinstance(reply, dict) and not reply.get("error"):
            self._has_answered = True
            return reply
        if status == 200 and reply is None and not self._has_answered:
            raise JudgeError(
                f"{self.who} sent a page, not JSON. The address must be the root of the API, "
                "which usually ends in /v1"
            )
        said = self.client.complaint(response)
        if status == 200:
            raise CallError(SERVER_ERROR, said)
        raise from_status(
            status, said, self.who, has_answered=self._has_answered, wait=response.wait
        )


class EndpointChat:
    def __init__(self, endpoint: Endpoint, judge: Judge, family: Family) -> None:
        self._endpoint = endpoint
        self._sampling = judge.sampling(family)
        self._format = reply_format(judge, family)
        self._chosen_format = judge.reply_format
        limit = "max_completion_tokens" if endpoint.address.url == OPENAI else "max_tokens"
        self._limit = {limit: judge.max_tokens or _MAX_TOKENS}

    async def complete(self, request: Request, n: int) -> Completion:
        preamble, shape = _framing(request.form, self._format) if request.form else ([], {})
        messages = [*preamble, {"role": "user", "content": request.prompt}]
        if request.correction:
            reply, complaint = request.correction
            messages += [{"role": "assistant", "content": reply or "…"}]
            messages += [{"role": "user", "content": complaint}]
        body: dict[str, Any] = {"messages": messages} | ({"n": n} if n > 1 else {})
        if request.temperature is not None:
            body["temperature"] = request.temperature
        body |= (shape if self._chosen_format else {}) | self._sampling
        answer = await self._endpoint.post("chat/completions", body, self._limit | shape)
        try:
            samples = [_sample(choice) for choice in answer["choices"]]
            tokens = (_used(answer, "prompt_tokens"), _used(answer, "completion_tokens"))
            return Completion([samples[0], *samples[1:n]], tokens)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise CallError(SERVER_ERROR, "the reply is not a chat completion") from None


class EndpointEmbedder:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    async def embed(self, texts: list[str]) -> tuple[list[Vector], int]:
        compact = {"encoding_format": "base64"}
        try:
            answer = await self._endpoint.post("embeddings", {"input": texts}, compact)
        except JudgeError as error:
            raise JudgeError(
                f"{error}. This is the embedding model: set embedding_model, embedding_base_url "
                "and embedding_api_key, or choose metrics that need no embeddings"
            ) from None
        try:
            items = sorted(answer["data"], key=lambda item: item.get("index") or 0)
            vectors = [_vector(item["embedding"]) for item, _ in zip(items, texts, strict=True)]
            return vectors, _used(answer, "prompt_tokens")
        except (LookupError, TypeError, ValueError, AttributeError):
            raise CallError(REJECTED, "the reply does not hold one embedding per text") from None


def reply_format(judge: Judge, family: Family) -> ReplyFormat:
    return judge.reply_format or ("json" if family == "current" else "text")


@cache
def _framing(form: type[BaseModel], how: ReplyFormat) -> tuple[list[Any], dict[str, Any]]:
    """The messages before the prompt, and the field that asks for JSON, as RAGAS sends them."""
    if how == "text":
        return [], {}
    mode = Mode.JSON if how == "json" else Mode.JSON_SCHEMA
    _, fields = handle_response_model(form, mode=mode, messages=[{"role": "user", "content": "?"}])
    return fields["messages"][:-1], {"response_format": fields["response_format"]}


def _sample(choice: dict[str, Any]) -> Sample:
    content = choice["message"].get("content") or choice["message"].get("refusal") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    return Sample(
        content.encode(errors="replace").decode(), choice.get("finish_reason") == "length"
    )


def _used(answer: dict[str, Any], kind: str) -> int:
    return int((answer.get("usage") or {}).get(kind) or 0)


def _vector(embedding: str | list[float]) -> Vector:
    if isinstance(embedding, str):
        return np.frombuffer(base64.b64decode(embedding), "<f4")
    return np.array(embedding, "<f8")
