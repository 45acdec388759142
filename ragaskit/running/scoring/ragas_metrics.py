"""RAGAS's metrics, wired so that each of their calls goes to the job in hand."""

import copy
import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NoReturn

import ragas
from langchain_core.callbacks import CallbackManager
from langchain_core.outputs import Generation, LLMResult
from pydantic import BaseModel
from ragas import _analytics
from ragas import metrics as legacy
from ragas.dataset_schema import SingleTurnSample
from ragas.embeddings.base import BaseRagasEmbedding
from ragas.llms.base import BaseRagasLLM, InstructorBaseRagasLLM
from ragas.metrics import collections as current
from ragas.run_config import RunConfig

from ragaskit.running.asking.job import CURRENT
from ragaskit.running.asking.replies import Reply
from ragaskit.running.clients.messages import Request
from ragaskit.running.metrics import NAMED, Chosen, Family, Rubric, is_legacy
from ragaskit.running.scoring.signature import signature

RAGAS_VERSION = ragas.__version__

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "{}`"}


def silence_telemetry() -> None:
    os.environ[_analytics.RAGAS_DO_NOT_TRACK] = "true"
    _analytics.do_not_track.cache_clear()


class Scorer:
    """A RAGAS metric of our own: a new one, or a copy of the user's."""

    def __init__(self, chosen: Chosen, family: Family) -> None:
        self.chosen = chosen
        self.metric = _wired(chosen.given) if chosen.is_object else _built(chosen, family)
        self.signature = signature(self.metric, chosen.reads)

    async def score(self, inputs: Mapping[str, Any]) -> Any:
        if is_legacy(self.metric):
            # Left to make its own manager, LangChain would send traces if the environment says so.
            sample, silent = SingleTurnSample(**inputs), CallbackManager([])
            return await self.metric.single_turn_ascore(sample, silent)
        return (await self.metric.ascore(**inputs)).value


class _CurrentLLM(InstructorBaseRagasLLM):
    def __init__(self, samples: int = 1) -> None:
        self._samples = samples

    async def agenerate(self, prompt: str, response_model: Any) -> Any:
        reply = await CURRENT.get().ask_ahead(Request(prompt, response_model), self._samples)
        return reply.parsed

    def generate(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("a metric must await its judge")


class _LegacyLLM(BaseRagasLLM):
    """Is sent text alone, and knows the form of the reply by the prompt's opening."""

    def __init__(self, metric: Any) -> None:
        super().__init__()
        prompts = [p for p in vars(metric).values() if hasattr(p, "output_model")]
        prompts.sort(key=lambda prompt: -len(prompt.instruction))
        self._forms = {prompt.instruction: prompt.output_model for prompt in prompts}

    async def agenerate_text(
        self, prompt: Any, n: int = 1, temperature: float | None = 0.01, *_: Any, **__: Any
    ) -> LLMResult:
        text = prompt.to_string()
        form = next((form for start, form in self._forms.items() if text.startswith(start)), None)
        temperature = self.get_temperature(n) if temperature is None else temperature
        replies = await CURRENT.get().ask(Request(text, form, temperature), n)
        return LLMResult(generations=[[Generation(text=_for_parser(r)) for r in replies]])

    generate = agenerate_text  # the inherited one would add a second layer of retries

    def generate_text(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("a metric must await its judge")

    def is_finished(self, response: LLMResult) -> bool:
        return True


class _Embeddings(BaseRagasEmbedding):
    async def aembed_texts(self, texts: list[str], **_: Any) -> Any:
        return [vector.astype(float) for vector in await CURRENT.get().embed(texts)]

    async def aembed_text(self, text: str, **_: Any) -> Any:
        return (await self.aembed_texts([text]))[0]

    def embed_texts(self, texts: list[str], **_: Any) -> Any:
        return [vector.astype(float) for vector in CURRENT.get().embedded(texts)]

    def embed_text(self, text: str, **_: Any) -> Any:
        return self.embed_texts([text])[0]

    aembed_documents, aembed_query = aembed_texts, aembed_text
    embed_documents, embed_query = embed_texts, embed_text


def _built(chosen: Chosen, family: Family) -> Any:
    if isinstance(rubric := chosen.given, Rubric):
        return current.DomainSpecificRubrics(_CurrentLLM(), dict(rubric.rubrics), name=rubric.name)
    kind, mode = NAMED[chosen.name]
    options: dict[str, Any] = {"mode": mode} if mode else {}
    if family == "legacy":
        return _wired(getattr(legacy, f"_{kind}")(**options))
    options |= {"llm": _CurrentLLM()} if chosen.chats else {}
    options |= {"embeddings": _Embeddings()} if chosen.embeds else {}
    return _wired(getattr(current, kind)(**options))


def _wired(original: Any) -> Any:
    metric = copy.copy(original)
    for name, part in vars(original).items():
        if is_legacy(part):
            setattr(metric, name, _wired(part))
    if hasattr(metric, "llm") and is_legacy(metric):
        metric.llm = _LegacyLLM(metric)
    elif hasattr(metric, "llm"):
        repeats = isinstance(metric, current.AnswerRelevancy)
        metric.llm = _CurrentLLM(metric.strictness if repeats else 1)
    if hasattr(metric, "embeddings"):
        metric.embeddings = _Embeddings()
    if is_legacy(metric):
        metric.init(RunConfig())
    for name, prompt in vars(original).items():
        if hasattr(prompt, "output_model"):
            setattr(metric, name, prompt := copy.copy(prompt))
            prompt.output_model = _with_ready_schema(prompt.output_model)
    return metric


@cache
def _with_ready_schema(form: type[BaseModel]) -> type:
    """RAGAS derives a reply's schema anew for every prompt, which takes most of a run's CPU."""
    schema = form.model_json_schema()
    ready = {
        "model_json_schema": staticmethod(lambda *_, **__: schema),
        "__module__": form.__module__,
    }
    return type(form.__name__, (form,), ready)


def _for_parser(reply: Reply) -> str:
    """RAGAS's legacy parser counts braces and looks for fences even inside strings."""
    if reply.parsed is None:
        return reply.text
    text = reply.parsed.model_dump_json(by_alias=True)
    return _JSON_STRING.sub(lambda string: string[0].translate(_ESCAPES), text)
