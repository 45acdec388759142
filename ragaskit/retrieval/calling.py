"""Calling the user's functions for many questions at once, with a progress bar."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from tqdm import tqdm

from ragaskit.errors import InputError

Result = TypeVar("Result")

_QUIET_SECONDS = 1  # a run that is over by then shows no bar


def function_of(system: Any, parameter: str) -> Callable[..., Any]:
    """A callable as it is, or the method by which LangChain or LlamaIndex calls an object."""
    for function in (getattr(system, "invoke", None), getattr(system, "retrieve", None), system):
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


@contextmanager
def awaiting() -> Iterator[Callable[[Any], Any]]:
    """Yield a function that waits for a result if it is awaitable.

    All share one loop, as an async client needs, in a thread apart from a notebook's own loop.
    """
    loop, over = asyncio.new_event_loop(), asyncio.Event()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:  # cancels what is left
            runner.run(over.wait())

    threading.Thread(target=serve, daemon=True).start()

    async def result_of(pending: Awaitable[Any]) -> Any:
        return await pending

    def settled(value: Any) -> Any:
        if inspect.isawaitable(value):
            return asyncio.run_coroutine_threadsafe(result_of(value), loop).result()
        return value

    try:
        yield settled
    finally:
        loop.call_soon_threadsafe(over.set)


def for_each(
    ask: Callable[[str], Result], questions: Sequence[str], workers: int, label: str | None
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
