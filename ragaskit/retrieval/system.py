"""Calling the user's retriever and answering function, and reading what they return."""

import inspect
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd

from ragaskit.background import wait_for
from ragaskit.errors import InputError, require_count
from ragaskit.privacy import cause_of
from ragaskit.readers.cells import text_of
from ragaskit.retrieval.chunks import CONTENT, Chunk, read_chunk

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
    """What the system gave for one question."""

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
        self.retrieve = None if retriever is None else _as_callable(retriever, "retriever")
        self.respond = None if answer is None else _as_callable(answer, "answer")
        self._parameters = _parameters_of(self.respond) if self.respond else {}
        self.wants_contexts = _takes_contexts(self._parameters.values())
        self._top_k = top_k
        self._own_settings = getattr(answer if retriever is None else retriever, "settings", None)

    def settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Merge the system's own settings with the user's, for the record."""
        settings = dict(given)
        if isinstance(self._own_settings, Mapping):
            settings = {**self._own_settings, **given}
        if self._top_k is not None:
            settings["kept" if "top_k" in settings else "top_k"] = self._top_k
        return settings

    def ask(self, question: str, contexts: list[str], situation: str | None = None) -> Outcome:
        """Ask one question. An exception is recorded in the outcome, and not raised.

        `contexts` are used where there is no retriever. `situation` goes to an answering function
        that has a parameter of that name.
        """
        outcome, started = Outcome(), time.perf_counter()
        try:
            if self.retrieve:
                reply = _call(self.retrieve, question)
                answer, found = _split_reply(reply)
                if found is None:  # the whole reply is the results
                    answer, found = None, reply
                outcome.answer, outcome.chunks = answer, self._read_chunks(found)
                contexts = [chunk[CONTENT] for chunk in outcome.chunks]
            if self.respond:
                arguments = [question, contexts] if self.wants_contexts else [question]
                is_told = situation is not None and "situation" in self._parameters
                options = {"situation": situation} if is_told else {}
                reply = _call(self.respond, *arguments, **options)
                answer, found = _split_reply(reply)
                if answer is None:
                    raise InputError(f"an answer must be text, not {type(reply).__name__}")
                outcome.answer = answer
                if found is not None:  # these are what the answer was made from
                    outcome.chunks = self._read_chunks(found)
            outcome.latency = time.perf_counter() - started
        except Exception as error:
            outcome.error = cause_of(error)
        return outcome

    def _read_chunks(self, results: Any) -> list[Chunk]:
        if isinstance(results, pd.DataFrame):
            results = results.to_dict("records")
        elif isinstance(results, str):
            results = [results] if results.strip() else []
        elif isinstance(results, Mapping):
            results = [results]
        elif not isinstance(results, Iterable):
            raise InputError(f"a retriever must return a list, not {type(results).__name__}")
        return [read_chunk(item) for item in results][: self._top_k]


def value_at(data: Any, path: str) -> Any:
    """Follow a path such as `choices.0.text` through dicts, lists and objects; None if it ends."""
    for step in path.split("."):
        if isinstance(data, Mapping):
            data = data.get(step)
        elif isinstance(data, list) and step.isdecimal():
            data = data[int(step)] if int(step) < len(data) else None
        else:
            data = getattr(data, step, None)
    return data


def _as_callable(system: Any, parameter: str) -> Callable[..., Any]:
    """Return a function as it is, or the method that runs a LangChain or LlamaIndex object."""
    methods = [getattr(system, name, None) for name in ("query", "retrieve")]
    for function in (getattr(system, "invoke", None), system, *methods):
        if callable(function):
            return function  # type: ignore[no-any-return]
    raise InputError(f"{parameter} must be a function of the question, not {type(system).__name__}")


def _parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        return {}


def _takes_contexts(parameters: Iterable[inspect.Parameter]) -> bool:
    """Whether a function's second parameter is for the contexts."""
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(positional) < 2 or positional[1].name == "situation":
        return False
    return positional[1].default is inspect.Parameter.empty or "context" in positional[1].name


def _call(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a function, and wait for its result if it is async."""
    result = function(*arguments, **options)
    return wait_for(result) if inspect.isawaitable(result) else result


def _split_reply(reply: Any) -> tuple[str | None, Any]:
    """Find the answer and the list of chunks in a reply. Either is None if it is not there."""
    match reply:
        case (str(answer), [*found]) | ([*found], str(answer)):
            return text_of(answer), found
        case str():
            return text_of(reply), None
        case list() | pd.DataFrame():
            return None, None
    answers = [value_at(reply, field) for field in _ANSWER_FIELDS.split()]
    lists = [value_at(reply, field) for field in _CHUNK_FIELDS.split()]
    text = next((text_of(each) for each in answers if isinstance(each, str)), None)
    return text, next(filter(_are_chunks, lists), None)


def _are_chunks(value: Any) -> bool:
    # Ollama's `context` is a list of tokens.
    return isinstance(value, list | tuple) and not any(isinstance(item, int) for item in value[:1])
