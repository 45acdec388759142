"""Running one metric on one row.

RAGAS's own code does the scoring. Its models are replaced by stand-ins, which pass each call to the
current `Job`.
"""

import asyncio
import copy
import inspect
import math
import os
import re
from collections.abc import Mapping
from contextvars import ContextVar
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

from ragaskit.privacy import cause_of, redact
from ragaskit.running import replies
from ragaskit.running.judge import CallError, Family
from ragaskit.running.metrics import NAMED, MetricSpec, Rubric, is_legacy, specify
from ragaskit.running.replies import ChatRequest, Reply
from ragaskit.running.requests import Job, NotEmbeddedError
from ragaskit.running.signatures import function_signature, object_signature
from ragaskit.store import Result, Verdict

RAGAS_VERSION = ragas.__version__
METRIC_FAILED = "metric_failed"

_CURRENT_JOB: ContextVar[Job] = ContextVar("job")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "{}`"}


def silence_telemetry() -> None:
    os.environ[_analytics.RAGAS_DO_NOT_TRACK] = "true"
    _analytics.do_not_track.cache_clear()


class Scorer:
    """Runs one metric. A RAGAS object of the user's is copied, and never changed."""

    def __init__(self, spec: MetricSpec, family: Family) -> None:
        self.spec = spec
        is_given = spec.given is not None and not isinstance(spec.given, Rubric)
        if spec.function:
            self.signature = function_signature(spec.given)
        else:
            self._metric = _copy_with_our_models(spec.given) if is_given else _build(spec, family)
            self.signature = object_signature(self._metric, spec.reads)
        self.is_changed = False  # a standard metric with other prompts or parameters
        if is_given and spec.name in NAMED:
            self.is_changed = self.signature != Scorer(specify(spec.name)[0], family).signature

    async def score(self, job: Job, inputs: Mapping[str, Any]) -> Result:
        """Give one row's score, or the cause of its absence. Each job needs a task of its own."""
        _CURRENT_JOB.set(job)
        score, cause = math.nan, f"{METRIC_FAILED}: its result is not a number"
        try:
            run = self._run_function if self.spec.function else self._run_ragas
            score, verdicts = await run(job, inputs)
        except CallError as error:
            cause = error.cause
        except Exception as error:  # a metric may raise anything, and one row must not end the run
            cause = f"{METRIC_FAILED}: {cause_of(error)}"
        if job.failure:
            return Result(cause=job.failure.cause, unusable_reply=job.failure.reply)
        if replies.lacks_statements(job.replies):
            return Result(cause=replies.NO_STATEMENTS)
        if not math.isfinite(score):
            return Result(cause=cause)
        verdicts = [(statement, verdict, redact(reason)) for statement, verdict, reason in verdicts]
        return Result(score, verdicts=verdicts, replies=job.keys)

    async def _run_ragas(self, job: Job, inputs: Mapping[str, Any]) -> tuple[float, list[Verdict]]:
        try:
            if is_legacy(self._metric):
                # Left to make its own manager, LangChain sends traces if the environment says so.
                sample, no_tracing = SingleTurnSample(**inputs), CallbackManager([])
                value = await self._metric.single_turn_ascore(sample, no_tracing)
            else:
                value = (await self._metric.ascore(**inputs)).value
        except NotEmbeddedError as error:
            # Some metrics embed without awaiting. They start again once the vectors are stored.
            await job.embed(error.texts)
            job.start_again()
            return await self._run_ragas(job, inputs)
        return float(value), replies.verdicts_behind(self.spec.name, job.replies)

    async def _run_function(
        self, job: Job, inputs: Mapping[str, Any]
    ) -> tuple[float, list[Verdict]]:
        spec = self.spec
        arguments = {name: inputs[col] for name, col in spec.parameters.items() if col in inputs}
        if spec.chats:
            result = spec.function(**arguments, llm=_CurrentLLM(describes_form=False))
            result = await result if inspect.isawaitable(result) else result
        else:
            async with job.fetcher.limiter.worker:  # it may block, or call a model of its own
                result = await asyncio.to_thread(spec.function, **arguments)
                result = await result if inspect.isawaitable(result) else result
        value, reason = getattr(result, "value", result), getattr(result, "reason", None)
        if value is None:
            return math.nan, []
        if spec.labels and value in spec.labels:
            score, label = spec.labels[value], str(value)
        elif spec.labels or (spec.scale and not spec.scale.low <= value <= spec.scale.high):
            raise CallError(replies.OUT_OF_RANGE, repr(value))
        else:
            score, label = float(value), ""
        return score, [(label, score, reason)] if reason else []


class _CurrentLLM(InstructorBaseRagasLLM):
    def __init__(self, samples: int = 1, describes_form: bool = True) -> None:
        self._samples, self._describes_form = samples, describes_form

    async def agenerate(self, prompt: str, response_model: Any) -> Any:
        request = ChatRequest(prompt, response_model, describes_form=self._describes_form)
        reply = await _CURRENT_JOB.get().next_sample(request, self._samples)
        return reply.parsed

    def generate(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("a metric must await its judge")


class _LegacyLLM(BaseRagasLLM):
    """Legacy metrics send text alone, so the form of a reply is found by the prompt's opening."""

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
        samples = await _CURRENT_JOB.get().ask(ChatRequest(text, form, temperature), n)
        return LLMResult(generations=[[Generation(text=_for_legacy_parser(s)) for s in samples]])

    generate = agenerate_text  # the inherited one would add a second layer of retries

    def generate_text(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("a metric must await its judge")

    def is_finished(self, response: LLMResult) -> bool:
        return True


class _Embeddings(BaseRagasEmbedding):
    async def aembed_texts(self, texts: list[str], **_: Any) -> Any:
        return await _CURRENT_JOB.get().embed(texts)

    async def aembed_text(self, text: str, **_: Any) -> Any:
        return (await self.aembed_texts([text]))[0]

    def embed_texts(self, texts: list[str], **_: Any) -> Any:
        return _CURRENT_JOB.get().embeddings.stored(texts)

    def embed_text(self, text: str, **_: Any) -> Any:
        return self.embed_texts([text])[0]

    aembed_documents, aembed_query = aembed_texts, aembed_text
    embed_documents, embed_query = embed_texts, embed_text


def _build(spec: MetricSpec, family: Family) -> Any:
    rubric = spec.given
    if isinstance(rubric, Rubric):
        return current.DomainSpecificRubrics(_CurrentLLM(), dict(rubric.rubrics), name=rubric.name)
    kind, mode = NAMED[spec.name]
    options: dict[str, Any] = {"mode": mode} if mode else {}
    if family == "legacy":
        return _copy_with_our_models(getattr(legacy, f"_{kind}")(**options))
    if spec.chats:
        options["llm"] = _CurrentLLM()
    if spec.embeds:
        options["embeddings"] = _Embeddings()
    return _copy_with_our_models(getattr(current, kind)(**options))


def _copy_with_our_models(original: Any) -> Any:
    metric = copy.copy(original)
    for name, part in vars(original).items():
        if is_legacy(part):  # a metric within the metric
            setattr(metric, name, _copy_with_our_models(part))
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
            own_prompt = copy.copy(prompt)
            own_prompt.output_model = _with_cached_schema(prompt.output_model)
            setattr(metric, name, own_prompt)
    return metric


@cache
def _with_cached_schema(form: type[BaseModel]) -> type:
    """Subclass a reply's form, so that its schema is derived once.

    RAGAS asks for the schema with every prompt, which would take most of a run's processor time.
    """
    schema = form.model_json_schema()
    ready = {
        "model_json_schema": staticmethod(lambda *_, **__: schema),
        "__module__": form.__module__,
    }
    return type(form.__name__, (form,), ready)


def _for_legacy_parser(reply: Reply) -> str:
    """Escape braces and fences inside strings, which RAGAS's legacy parser takes for syntax."""
    if reply.parsed is None:
        return reply.text
    text = reply.parsed.model_dump_json(by_alias=True)
    return _JSON_STRING.sub(lambda string: string[0].translate(_ESCAPES), text)
