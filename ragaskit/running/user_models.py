"""The client of a judge or of embeddings that the user built with RAGAS or LangChain."""

import asyncio
import copy
import json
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
from ragaskit.running.clients import Client, retry_after
from ragaskit.running.judge import (
    REJECTED,
    SERVER_ERROR,
    TIMEOUT,
    UNREACHABLE,
    CallError,
    JudgeError,
)
from ragaskit.running.replies import TRUNCATED, UNPARSEABLE, ChatRequest, Completion, Sample
from ragaskit.store import Vector, key_of

# The attributes in which wrappers keep what they wrap, and models their names and sampling.
_INNER = ("langchain_llm", "llm", "embeddings", "root_async_client", "client")
_NAMES = ("model", "model_name", "model_id", "deployment_name")
_SAMPLING = ("temperature", "top_p", "top_k", "seed", "reasoning_effort")
_REQUEST_ARGUMENTS = ("model_args", "model_kwargs", "extra_body")
_COUNTER_NAME = re.compile(r"(^|_)(calls?|count|requests|usage|used|total|cache|seen)($|_)")


class UserModel(Client):
    def __init__(self, model: Any) -> None:
        if isinstance(model, BaseLanguageModel):
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                model = LangchainLLMWrapper(model)
        self._model = model
        layers = list(_layers(model))
        names = (getattr(layer, name, None) for layer in layers for name in _NAMES)
        name = next((name for name in names if isinstance(name, str)), type(model).__name__)
        # Only a hash of these is stored, to tell this model from others of the same name.
        settings = [_settings(layer, with_private=layer is model) for layer in layers]
        super().__init__(name, settings)
        for layer, found in zip(layers, settings, strict=True):
            self.sampling |= {name: found[name] for name in _SAMPLING if name in found}
            if isinstance(getattr(layer, "api_key", None), str):
                keep_secret(layer.api_key)
        self.sampling["client"] = key_of(settings).hex()[:12]

    async def complete(self, request: ChatRequest, n: int) -> Completion:
        # These models take no conversation, so a correction follows the prompt.
        ending = f"\n\n{request.correction}" if request.correction else ""
        with self._translate_errors():
            if isinstance(self._model, InstructorBaseRagasLLM):
                return await self._generate_object(request.prompt + ending, request.form)
            return await self._generate_text(request.prompt_with_form + ending, n, request)

    async def _generate_object(self, prompt: str, form: Any) -> Completion:
        if form is None:
            raise JudgeError("this needs replies in plain text, which llm_factory cannot give")
        # Called through its class: RAGAS puts a cache on the instance, and replays must be fresh.
        llm = self._model
        if getattr(llm, "is_async", True):
            parsed = await type(llm).agenerate(llm, prompt, form)
        else:
            parsed = await asyncio.to_thread(type(llm).generate, llm, prompt, form)
        usage = getattr(getattr(parsed, "_raw_response", None), "usage", None)
        tokens = (getattr(usage, "prompt_tokens", 0), getattr(usage, "completion_tokens", 0))
        return Completion([Sample(parsed.model_dump_json(by_alias=True))], *tokens)

    async def _generate_text(self, text: str, n: int, request: ChatRequest) -> Completion:
        llm: BaseRagasLLM = copy.copy(self._model)
        if isinstance(llm, LangchainLLMWrapper):
            # The wrapper writes each call's temperature and n onto the model.
            llm.langchain_llm = llm.langchain_llm.model_copy(update={"cache": False})
        prompt = StringPromptValue(text=text)
        result = await type(llm).agenerate_text(llm, prompt, n, request.temperature)
        samples = []
        for generation in result.generations[0]:
            ending = (generation.generation_info or {}).get("finish_reason")
            samples.append(Sample(generation.text, cut_off=ending == "length"))
        usage = (result.llm_output or {}).get("token_usage") or {}
        tokens = (usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0)
        return Completion(samples or [Sample("")], *tokens)

    async def embed(self, texts: list[str]) -> tuple[list[Vector], int]:
        with self._translate_errors():
            if hasattr(self._model, "aembed_documents"):
                vectors = await self._model.aembed_documents(texts)
            elif getattr(self._model, "is_async", True):
                vectors = await self._model.aembed_texts(texts)
            else:
                vectors = await asyncio.to_thread(self._model.embed_texts, texts)
            return [np.array(vector, "<f8") for vector, _ in zip(vectors, texts, strict=True)], 0

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except JudgeError:
            raise
        except Exception as error:
            raise self._translate(error) from None
        self._has_answered = True

    def _translate(self, error: BaseException) -> Exception:
        """Turn any library's error into a CallError or a JudgeError, by its chain of causes."""
        chain: list[BaseException] = []
        link: BaseException | None = error
        while link and link not in chain:
            status = getattr(link, "status_code", None)
            if isinstance(status, int):
                wait = retry_after(getattr(getattr(link, "response", None), "headers", {}))
                return self._status_error(status, str(link), wait)
            chain.append(link)
            link = link.__cause__ or link.__context__
        kinds = " ".join(type(link).__name__ for link in chain)
        if "Timeout" in kinds:
            return CallError(TIMEOUT, wait=0)
        if any(isinstance(link, RuntimeError) and "loop" in str(link) for link in chain):
            # A connection that the client kept from another event loop; the next one is fresh.
            return CallError(SERVER_ERROR, "the client belongs to another loop", wait=0)
        if "Connect" in kinds and self._has_answered:
            return CallError(UNREACHABLE, f"{self._label} cannot be reached")
        if "Connect" in kinds:
            return JudgeError(f"{self._label} cannot be reached. Check its client's address")
        if "Incomplete" in kinds:
            return CallError(TRUNCATED)
        if re.search("Validation|JSONDecode|InstructorRetry", kinds):
            return CallError(UNPARSEABLE, type(error).__name__)
        return CallError(REJECTED, cause_of(error))


def _layers(model: Any, depth: int = 4) -> Iterator[Any]:
    """Give a wrapper, then what it wraps, down to the client that knows the address."""
    yield model
    held = getattr(model, "__dict__", {})
    inner = next((held[name] for name in _INNER if held.get(name) is not None), None)
    if inner is not None and depth:
        yield from _layers(inner, depth - 1)


def _settings(layer: Any, with_private: bool) -> dict[str, Any]:
    """Give what a layer was configured with: not its keys, nor what changes as it works."""
    held = {k: v for k, v in getattr(layer, "__dict__", {}).items() if with_private or k[0] != "_"}
    for name, group in list(held.items()):
        if isinstance(group, dict) and not _COUNTER_NAME.search(name):
            held |= {str(key): value for key, value in group.items()}
    settings = {}
    for name, value in held.items():
        is_setting = not SECRET_NAME.search(name) and not _COUNTER_NAME.search(name)
        if is_setting and isinstance(value, str | int | float):
            settings[name] = value
    # Sent with each request, as in `extra_body={"chat_template_kwargs": {"enable_thinking": …}}`.
    arguments = {"stop": held.get("stop")}
    for name in _REQUEST_ARGUMENTS:
        if isinstance(held.get(name), dict):
            arguments |= held[name]
    for name, value in arguments.items():
        if isinstance(value, dict | list | tuple) and value and name != "extra_headers":
            settings[name] = json.dumps(value, default=lambda part: type(part).__name__)
    return settings | {"class": type(layer).__name__, "url": str(getattr(layer, "base_url", ""))}
