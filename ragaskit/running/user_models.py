"""A judge or embeddings that the user built with RAGAS or LangChain."""

import asyncio
import copy
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from langchain_core.language_models import BaseLanguageModel
from langchain_core.prompt_values import StringPromptValue
from ragas.llms.base import BaseRagasLLM, InstructorBaseRagasLLM, LangchainLLMWrapper

from ragaskit.privacy import SECRET_NAME, cause_of, keep_secret
from ragaskit.running.endpoint import fault_of_status
from ragaskit.running.judge import JudgeError
from ragaskit.running.replies import TRUNCATED, UNPARSEABLE, ChatRequest, Completion, Sample
from ragaskit.running.retry import (
    REJECTED,
    SERVER_ERROR,
    TIMEOUT,
    UNREACHABLE,
    CallError,
    retry_after,
)
from ragaskit.store.writing import Vector, key_of

_INNER = ("langchain_llm", "llm", "embeddings", "root_async_client", "client")
_NAMES = ("model", "model_name", "model_id", "deployment_name")
_TALLY = re.compile(r"(^|_)(calls?|count|requests|usage|used|total|cache|seen)($|_)")
_SAMPLING = ("temperature", "top_p", "top_k", "seed", "reasoning_effort")


class UserModel:
    """Makes one attempt for each call, and says what its failure means for the run."""

    def __init__(self, model: Any) -> None:
        if isinstance(model, BaseLanguageModel):
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                model = LangchainLLMWrapper(model)
        self._model, self._has_answered = model, False
        layers = list(_layers(model))
        names = (getattr(layer, name, None) for layer in layers for name in _NAMES)
        self.name = next((name for name in names if isinstance(name, str)), type(model).__name__)
        # Only its hash is kept, to tell this model from others of the same name.
        settings = [_settings(layer, private=layer is model) for layer in layers]
        self.identity: object = settings
        self.sampling: dict[str, Any] = {}
        for layer, found in zip(layers, settings, strict=True):
            self.sampling |= {name: found[name] for name in _SAMPLING if name in found}
            if isinstance(getattr(layer, "api_key", None), str):
                keep_secret(layer.api_key)
        self.sampling["client"] = key_of(settings).hex()[:12]

    async def complete(self, request: ChatRequest, n: int) -> Completion:
        with self._translated_errors():
            if isinstance(self._model, InstructorBaseRagasLLM):
                return await self._structured(request)
            return await self._textual(request, n)

    async def _structured(self, request: ChatRequest) -> Completion:
        if request.form is None:
            raise JudgeError("this needs replies in plain text, which llm_factory cannot give")
        # Called through its class: RAGAS puts a cache on the instance, and replays must be fresh.
        llm, arguments = self._model, (request.prompt + request.reminder, request.form)
        if getattr(llm, "is_async", True):
            parsed = await type(llm).agenerate(llm, *arguments)
        else:
            parsed = await asyncio.to_thread(type(llm).generate, llm, *arguments)
        usage = getattr(getattr(parsed, "_raw_response", None), "usage", None)
        tokens = (getattr(usage, "prompt_tokens", 0), getattr(usage, "completion_tokens", 0))
        return Completion([Sample(parsed.model_dump_json(by_alias=True))], tokens)

    async def _textual(self, request: ChatRequest, n: int) -> Completion:
        llm: BaseRagasLLM = copy.copy(self._model)
        if isinstance(llm, LangchainLLMWrapper):
            # The wrapper writes each call's temperature and n onto the model.
            llm.langchain_llm = llm.langchain_llm.model_copy(update={"cache": False})
        prompt = StringPromptValue(text=request.prompt_with_form + request.reminder)
        result = await type(llm).agenerate_text(llm, prompt, n, request.temperature)
        samples = [
            Sample(g.text, (g.generation_info or {}).get("finish_reason") == "length")
            for g in result.generations[0]
        ]
        usage = (result.llm_output or {}).get("token_usage") or {}
        tokens = (usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0)
        return Completion(samples or [Sample("")], tokens)

    async def embed(self, texts: list[str]) -> tuple[list[Vector], int]:
        model = self._model
        with self._translated_errors():
            if hasattr(model, "aembed_documents"):
                vectors = await model.aembed_documents(texts)
            elif getattr(model, "is_async", True):
                vectors = await model.aembed_texts(texts)
            else:
                vectors = await asyncio.to_thread(model.embed_texts, texts)
            return [np.array(vector, "<f8") for vector, _ in zip(vectors, texts, strict=True)], 0

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except JudgeError:
            raise
        except Exception as error:
            raise self._fault(error) from None
        self._has_answered = True

    def _fault(self, error: BaseException) -> CallError | JudgeError:
        chain, who = [error], f"the model {self.name!r}"
        cause = error.__cause__ or error.__context__
        while cause and cause not in chain:
            chain.append(cause)
            cause = cause.__cause__ or cause.__context__
        kinds = " ".join(type(link).__name__ for link in chain)
        for link in chain:
            status = getattr(link, "status_code", None)
            if isinstance(status, int):
                wait = retry_after(getattr(getattr(link, "response", None), "headers", {}))
                return fault_of_status(status, str(link), who, self._has_answered, wait)
        if "Timeout" in kinds:
            return CallError(TIMEOUT, wait=0)
        if any(isinstance(link, RuntimeError) and "loop" in str(link) for link in chain):
            # A connection that the client kept from another event loop; the next one is fresh.
            return CallError(SERVER_ERROR, "the client belongs to another loop", wait=0)
        if "Connect" in kinds and self._has_answered:
            return CallError(UNREACHABLE, f"{who} cannot be reached")
        if "Connect" in kinds:
            return JudgeError(f"{who} cannot be reached. Check its client's address")
        if "Incomplete" in kinds:
            return CallError(TRUNCATED)
        if re.search("Validation|JSONDecode|InstructorRetry", kinds):
            return CallError(UNPARSEABLE, type(error).__name__)
        return CallError(REJECTED, cause_of(error))


def _layers(model: Any, depth: int = 4) -> Iterator[Any]:
    """A wrapper, then what it wraps, down to the client that knows the address."""
    yield model
    held = getattr(model, "__dict__", {})
    inner = next((held[name] for name in _INNER if held.get(name) is not None), None)
    if inner is not None and depth:
        yield from _layers(inner, depth - 1)


def _settings(layer: Any, private: bool) -> dict[str, Any]:
    """What a layer was configured with: not its keys, nor what changes as it works."""
    held = {k: v for k, v in getattr(layer, "__dict__", {}).items() if private or k[0] != "_"}
    for name, group in list(held.items()):
        if isinstance(group, dict) and not _TALLY.search(name):
            held |= {str(key): value for key, value in group.items()}
    plain = {
        name: value
        for name, value in held.items()
        if isinstance(value, str | int | float)
        and not (SECRET_NAME.search(name) or _TALLY.search(name))
    }
    return plain | {"class": type(layer).__name__, "url": str(getattr(layer, "base_url", ""))}
