"""The user's retriever and answering function: calling them, and reading what they return."""

import inspect
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import pandas as pd
from tqdm import tqdm

from ragaskit.calls.background import wait_for
from ragaskit.errors import InputError, require_count
from ragaskit.privacy import cause_of
from ragaskit.readers.cells import text_of
from ragaskit.retrieval.chunks import CONTENT, Chunk, read_chunk

if TYPE_CHECKING:
    from typing_extensions import TypeIs

Result = TypeVar("Result")

_QUIET_SECONDS = 1  # a run that is over by then shows no bar
_CHUNK_FIELDS = ("result", "results", "records", "documents", "chunks", "contexts")
_ANSWER_FIELDS = ("answer", "response", "content", "output", "result", "text")


class Runnable(Protocol):
    """A LangChain object."""

    def invoke(self, question: Any, /) -> Any: ...


Function = Callable[..., Any] | Runnable


@dataclass
class Outcome:
    """What came of one question."""

    chunks: list[Chunk] | None = None
    answer: str | None = None
    latency: float | None = None
    error: str | None = None


class System:
    """A retriever, an answering function, or both."""

    def __init__(
        self, retriever: Function | None, answer: Function | None, top_k: int | None = None
    ) -> None:
        if retriever is None and answer is None:
            raise InputError("collect needs a retriever, an answering function, or both")
        if top_k is not None:
            require_count("top_k", top_k)
        self.retrieve = _function_of(retriever, "retriever")
        self.respond = _function_of(answer, "answer")
        self.wants_contexts = self.respond is not None and _takes_contexts(self.respond)
        self._top_k = top_k
        self._own_settings = getattr(retriever, "settings", None)

    def settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What to record: the retriever's own settings, then the user's."""
        settings = dict(given)
        if isinstance(self._own_settings, Mapping):
            settings = {**self._own_settings, **given}
        if self._top_k is not None:
            settings["kept" if "top_k" in settings else "top_k"] = self._top_k
        return settings

    def ask(self, question: str, contexts: list[str]) -> Outcome:
        """Put one question. `contexts` stand in where there is no retriever."""
        outcome, started = Outcome(), time.perf_counter()
        try:
            if self.retrieve:
                outcome.chunks = _chunks_in(_call(self.retrieve, question))[: self._top_k]
                contexts = [chunk[CONTENT] for chunk in outcome.chunks]
            if self.respond:
                arguments = (question, contexts) if self.wants_contexts else (question,)
                outcome.answer = text_of(_answer_in(_call(self.respond, *arguments)))
        except Exception as error:
            outcome.error = cause_of(error)
        else:
            outcome.latency = time.perf_counter() - started
        return outcome


def is_function(value: Any) -> "TypeIs[Function]":
    """Whether this is something to ask, and not recorded rows."""
    return callable(value) or hasattr(value, "invoke")


def for_each(
    ask: Callable[..., Result], cases: Sequence[tuple[Any, ...]], workers: int, label: str | None
) -> list[Result]:
    """The result of `ask(*case)` for each case, in their order. With no `label` there is no bar."""
    bar: dict[str, Any] = {"desc": label, "disable": not label, "delay": _QUIET_SECONDS}
    if workers == 1:  # in this thread, for systems that cannot be used from another
        return [ask(*case) for case in tqdm(cases, **bar)]
    pool = ThreadPoolExecutor(workers)
    try:
        futures = [pool.submit(ask, *case) for case in cases]
        return [future.result() for future in tqdm(futures, **bar)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _function_of(system: Any, parameter: str) -> Callable[..., Any] | None:
    """A callable as it is, or the method by which LangChain or LlamaIndex calls an object."""
    if system is None:
        return None
    for function in (getattr(system, "invoke", None), system, getattr(system, "retrieve", None)):
        if callable(function):
            return function  # type: ignore[no-any-return]
    raise InputError(f"{parameter} must be a function of the question, not {type(system).__name__}")


def _takes_contexts(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions have no signature
        return False
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(positional) < 2:
        return False
    second = positional[1]
    return second.default is second.empty or "context" in second.name


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    result = function(*arguments)
    return wait_for(result) if inspect.isawaitable(result) else result


def _chunks_in(results: Any) -> list[Chunk]:
    if isinstance(results, Mapping):
        inner = [results[key] for key in _CHUNK_FIELDS if isinstance(results.get(key), list)]
        results = inner[0] if inner else [results]
    elif isinstance(results, pd.DataFrame):
        results = results.to_dict("records")
    elif isinstance(results, str):
        results = [results] if results.strip() else []
    if not isinstance(results, Iterable):
        raise InputError(f"a retriever must return a list, not {type(results).__name__}")
    return [read_chunk(item) for item in results]


def _answer_in(reply: Any) -> str:
    if isinstance(reply, str):
        return reply
    for field in _ANSWER_FIELDS:
        text = reply.get(field) if isinstance(reply, Mapping) else getattr(reply, field, None)
        if isinstance(text, str):
            return text
    raise InputError(f"an answer must be text, not {type(reply).__name__}")
