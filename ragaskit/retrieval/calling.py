"""Calling the user's functions for many questions at once, with a progress bar."""

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any, TypeVar

from tqdm import tqdm

from ragaskit.calls.background import wait_for
from ragaskit.errors import InputError

Question = TypeVar("Question")
Result = TypeVar("Result")

_QUIET_SECONDS = 1  # a run that is over by then shows no bar


def function_of(system: Any, parameter: str) -> Callable[..., Any]:
    """A callable as it is, or the method by which LangChain or LlamaIndex calls an object."""
    for function in (getattr(system, "invoke", None), system, getattr(system, "retrieve", None)):
        if callable(function):
            return function  # type: ignore[no-any-return]
    raise InputError(f"{parameter} must be a function of the question, not {type(system).__name__}")


def takes_two(function: Callable[..., Any]) -> bool:
    """Whether a function wants the contexts as well as the question."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return False
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return any(p.default is p.empty or "context" in p.name for p in positional[1:2])


def settled(value: Any) -> Any:
    """A function's result, waited for if the function is async."""
    return wait_for(value) if inspect.isawaitable(value) else value


def for_each(
    ask: Callable[[Question], Result],
    questions: Sequence[Question],
    workers: int,
    label: str | None,
) -> list[Result]:
    """The results in the questions' order. With no `label` there is no bar."""
    bar = partial(tqdm, total=len(questions), desc=label, disable=not label, delay=_QUIET_SECONDS)
    if workers == 1:  # in this thread, for systems that cannot be used from another
        return [ask(question) for question in bar(questions)]
    pool = ThreadPoolExecutor(workers)
    try:
        futures = [pool.submit(ask, question) for question in questions]
        for _ in bar(as_completed(futures)):
            pass
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
