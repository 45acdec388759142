"""The user's retriever and answering function: calling them, and reading what they return."""

import inspect
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Future, as_completed
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import pandas as pd
from tqdm import tqdm

from ragaskit.background import wait_for
from ragaskit.errors import InputError, require_count
from ragaskit.privacy import cause_of
from ragaskit.readers.cells import text_of
from ragaskit.retrieval.chunks import CONTENT, Chunk, read_chunk

if TYPE_CHECKING:
    from typing_extensions import TypeIs

Result = TypeVar("Result")

_QUIET_SECONDS = 1  # a run that is over by then shows no bar
# Where a reply has its answer and its chunks: the usual names, LangChain's, LlamaIndex's, Dify's.
_ANSWER_FIELDS = "answer response content output result text data.answer"
_CHUNK_FIELDS = (
    "contexts retrieved_contexts context chunks documents source_documents source_nodes "
    "result results records metadata.retriever_resources data.contexts"
)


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
    """A retriever, an answering function, or both. Either may return both answer and chunks."""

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
        self._own_settings = getattr(answer if retriever is None else retriever, "settings", None)

    def settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What to record: the system's own settings, then the user's."""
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
                answer, found = _parts(_call(self.retrieve, question), is_retriever=True)
                outcome.answer, outcome.chunks = answer, _read_chunks(found)[: self._top_k]
                contexts = [chunk[CONTENT] for chunk in outcome.chunks]
            if self.respond:
                arguments = (question, contexts) if self.wants_contexts else (question,)
                outcome.answer, found = _parts(_call(self.respond, *arguments), is_retriever=False)
                if found is not None:  # these are what the answer was made from
                    outcome.chunks = _read_chunks(found)[: self._top_k]
        except Exception as error:
            outcome.error = cause_of(error)
        else:
            outcome.latency = time.perf_counter() - started
        return outcome


def as_they_finish(
    jobs: Mapping[int, Callable[[], Result]], workers: int, label: str | None
) -> Generator[tuple[int, Result], None, None]:
    """Each job's number and result. With no `label` there is no progress bar."""
    bar: dict[str, Any] = {"desc": label, "disable": not label, "delay": _QUIET_SECONDS}
    if workers == 1:  # in this thread, for systems that cannot be used from another
        for number, job in tqdm(jobs.items(), **bar):
            yield number, job()
        return
    numbers: dict[Future[Result], int] = {Future(): number for number in jobs}
    waiting = deque(numbers)

    def work() -> None:
        with suppress(IndexError):
            while True:
                future = waiting.popleft()
                try:
                    future.set_result(jobs[numbers[future]]())
                except BaseException as error:
                    future.set_exception(error)

    try:
        # Unlike a ThreadPoolExecutor's, these do not hold up the exit after Ctrl-C.
        for _ in range(min(workers, len(jobs))):
            threading.Thread(target=work, daemon=True).start()
        for future in tqdm(as_completed(numbers), total=len(jobs), **bar):
            yield numbers[future], future.result()
    finally:
        waiting.clear()


def is_function(value: Any) -> "TypeIs[Function]":
    """Whether this is something to ask, and not recorded rows."""
    return callable(value) or hasattr(value, "invoke")


def told(function: Function, situation: str) -> Function:
    """The function, given the situation if it has a parameter of that name."""
    with suppress(ValueError):  # some built-in functions have no signature
        if callable(function) and "situation" in inspect.signature(function).parameters:
            return partial(function, situation=situation)
    return function


def _takes_contexts(function: Callable[..., Any]) -> bool:
    """Whether a function wants the contexts as well as the question."""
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
    """A function's result, waited for if the function is async."""
    result = function(*arguments)
    return wait_for(result) if inspect.isawaitable(result) else result


def value_at(data: Any, path: str) -> Any:
    """What a path such as `choices.0.text` leads to in dicts, lists and objects; else None."""
    for step in path.split("."):
        if isinstance(data, Mapping):
            data = data.get(step)
        elif isinstance(data, list) and step.isdecimal():
            data = data[int(step)] if int(step) < len(data) else None
        else:
            data = getattr(data, step, None)
    return data


def _function_of(system: Any, parameter: str) -> Callable[..., Any] | None:
    """A callable as it is, or the method by which LangChain or LlamaIndex calls an object."""
    if system is None:
        return None
    methods = [getattr(system, name, None) for name in ("query", "retrieve")]
    for function in (getattr(system, "invoke", None), system, *methods):
        if callable(function):
            return function  # type: ignore[no-any-return]
    raise InputError(f"{parameter} must be a function of the question, not {type(system).__name__}")


def _parts(reply: Any, is_retriever: bool) -> tuple[str | None, Any]:
    """A reply's answer and its chunks. One that has only one of them has what was asked for."""
    match reply:
        case (str(answer), [*found]) | ([*found], str(answer)):
            return text_of(answer), found
        case str() | list() | pd.DataFrame():
            answers, lists = [reply], []
        case _:
            answers = [value_at(reply, field) for field in _ANSWER_FIELDS.split()]
            lists = [value_at(reply, field) for field in _CHUNK_FIELDS.split()]
    text = next((text_of(each) for each in answers if isinstance(each, str)), None)
    chunks = next((each for each in lists if _are_chunks(each)), None)
    if is_retriever and chunks is None:
        return None, reply
    if text is None and not is_retriever:
        raise InputError(f"an answer must be text, not {type(reply).__name__}")
    return text, chunks


def _are_chunks(value: Any) -> bool:
    # Ollama's `context` is a list of tokens.
    return isinstance(value, list | tuple) and not any(isinstance(item, int) for item in value[:1])


def _read_chunks(results: Any) -> list[Chunk]:
    if isinstance(results, pd.DataFrame):
        results = results.to_dict("records")
    elif isinstance(results, str) and not results.strip():
        results = []
    elif isinstance(results, str | Mapping):
        results = [results]
    if not isinstance(results, Iterable):
        raise InputError(f"a retriever must return a list, not {type(results).__name__}")
    return [read_chunk(item) for item in results]
