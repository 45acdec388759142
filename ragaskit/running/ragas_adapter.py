"""RAGAS's metrics, wired so that each of their calls goes to the job in hand."""

import copy
import dis
import inspect
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from types import CodeType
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

from ragaskit.running.judge import Family
from ragaskit.running.metrics import NAMED, MetricSpec, Rubric, is_legacy, specify
from ragaskit.running.replies import ChatRequest, Reply, verdicts_behind
from ragaskit.running.requests import CURRENT_JOB
from ragaskit.running.user_metrics import UserMetric
from ragaskit.store.writing import Verdict, key_of

RAGAS_VERSION = ragas.__version__

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "{}`"}
_NOT_ITS_OWN = ("llm", "embeddings", "name")


def silence_telemetry() -> None:
    os.environ[_analytics.RAGAS_DO_NOT_TRACK] = "true"
    _analytics.do_not_track.cache_clear()


class Scorer:
    """A RAGAS metric of our own: a new one, or a copy of the user's."""

    def __init__(self, spec: MetricSpec, family: Family) -> None:
        self.spec = spec
        self.metric: Any = spec.given
        if isinstance(spec.given, UserMetric):
            self.signature = key_of(_behaviour(spec.given.given)).hex()[:12]
        else:
            self.metric = _wired(spec.given) if spec.is_object else _built(spec, family)
            self.signature = signature(self.metric, spec.reads)
        self.is_changed = False  # a standard metric with other prompts or parameters
        if spec.is_object and spec.name in NAMED:
            self.is_changed = self.signature != Scorer(specify(spec.name)[0], family).signature

    async def score(self, inputs: Mapping[str, Any]) -> tuple[float, list[Verdict]]:
        """A row's score, and the verdicts that it rests on."""
        job = CURRENT_JOB.get()
        if isinstance(self.metric, UserMetric):
            llm = _CurrentLLM(bare=True)
            score, label, reason = await self.metric.score(inputs, llm, job.limiter.worker)
            return score, [(label, score, reason)] if reason else []
        if is_legacy(self.metric):
            # Left to make its own manager, LangChain would send traces if the environment says so.
            sample, silent = SingleTurnSample(**inputs), CallbackManager([])
            value = await self.metric.single_turn_ascore(sample, silent)
        else:
            value = (await self.metric.ascore(**inputs)).value
        return float(value), verdicts_behind(self.spec.name, job.replies)


class _CurrentLLM(InstructorBaseRagasLLM):
    def __init__(self, samples: int = 1, bare: bool = False) -> None:
        self._samples, self._bare = samples, bare

    async def agenerate(self, prompt: str, response_model: Any) -> Any:
        request = ChatRequest(prompt, response_model, bare=self._bare)
        reply = await CURRENT_JOB.get().ask_ahead(request, self._samples)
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
        replies = await CURRENT_JOB.get().ask(ChatRequest(text, form, temperature), n)
        return LLMResult(generations=[[Generation(text=_for_parser(r)) for r in replies]])

    generate = agenerate_text  # the inherited one would add a second layer of retries

    def generate_text(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("a metric must await its judge")

    def is_finished(self, response: LLMResult) -> bool:
        return True


class _Embeddings(BaseRagasEmbedding):
    async def aembed_texts(self, texts: list[str], **_: Any) -> Any:
        return [vector.astype(float) for vector in await CURRENT_JOB.get().embed(texts)]

    async def aembed_text(self, text: str, **_: Any) -> Any:
        return (await self.aembed_texts([text]))[0]

    def embed_texts(self, texts: list[str], **_: Any) -> Any:
        return [vector.astype(float) for vector in CURRENT_JOB.get().embedded(texts)]

    def embed_text(self, text: str, **_: Any) -> Any:
        return self.embed_texts([text])[0]

    aembed_documents, aembed_query = aembed_texts, aembed_text
    embed_documents, embed_query = embed_texts, embed_text


def _built(spec: MetricSpec, family: Family) -> Any:
    rubric = spec.given
    if isinstance(rubric, Rubric):
        return current.DomainSpecificRubrics(_CurrentLLM(), dict(rubric.rubrics), name=rubric.name)
    kind, mode = NAMED[spec.name]
    options: dict[str, Any] = {"mode": mode} if mode else {}
    if family == "legacy":
        return _wired(getattr(legacy, f"_{kind}")(**options))
    if spec.chats:
        options["llm"] = _CurrentLLM()
    if spec.embeds:
        options["embeddings"] = _Embeddings()
    return _wired(getattr(current, kind)(**options))


def _wired(original: Any) -> Any:
    """A copy of a metric, with our stand-ins for its models."""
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
            quicker = copy.copy(prompt)
            quicker.output_model = _with_ready_schema(prompt.output_model)
            setattr(metric, name, quicker)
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


def signature(metric: Any, reads: Sequence[str]) -> str:
    """A hash of what makes a metric score as it does: its prompts, parameters and own code."""
    # RAGAS has several names for one judged metric, but keeps unjudged ones together in a module.
    kind = type(metric).__module__ if hasattr(metric, "llm") else type(metric).__qualname__
    return key_of(kind, sorted(reads), _plain(metric)).hex()[:12]


def _plain(part: Any) -> Any:
    if isinstance(part, Mapping):
        return {str(name): _plain(value) for name, value in part.items()}
    if isinstance(part, list | tuple):
        return list(map(_plain, part))
    if isinstance(part, set | frozenset):
        return sorted(map(repr, part))
    if hasattr(part, "output_model"):
        texts = [getattr(part, name, None) for name in ("instruction", "examples")]
        return [_plain(texts), part.output_model.model_json_schema(), _own_code(part)]
    if hasattr(part, "ascore") or is_legacy(part):
        settings = {name: value for name, value in vars(part).items() if name not in _NOT_ITS_OWN}
        return [_plain(settings), _own_code(part)]
    if inspect.isfunction(part):
        with suppress(OSError):
            return inspect.getsource(part)
        return [
            part.__code__.co_code.hex(),
            _plain(part.__code__.co_consts),
            part.__code__.co_names,
        ]
    return re.sub(r" at 0x\w+", "", repr(part))


def _behaviour(part: Any, depth: int = 3) -> Any:
    """A user's metric with the values and helpers that it uses, any of which may be edited."""
    if hasattr(part, "_func"):
        return [_behaviour(part._func), repr(part.allowed_values)]
    if not inspect.isfunction(part):
        return _plain(part)
    values = {}
    if depth:
        used = {name: part.__globals__.get(name) for name in _global_names(part.__code__)}
        used |= inspect.getclosurevars(part).nonlocals
        values = {name: _behaviour(value, depth - 1) for name, value in used.items()}
    return [_plain(part), _plain(part.__defaults__), _plain(part.__kwdefaults__), values]


def _global_names(code: CodeType) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return names + [name for part in inner for name in _global_names(part)]


def _own_code(part: object) -> list[Any]:
    """The methods of a user's subclass, so that editing one never brings back an old score."""
    kinds = [k for k in type(part).__mro__ if not k.__module__.startswith(("ragas.", "typing"))]
    return [_plain(f) for kind in kinds for f in vars(kind).values() if inspect.isfunction(f)]
