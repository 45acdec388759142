"""Waiting for a coroutine from plain code, the same in a script and in a notebook."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent import futures
from functools import cache
from typing import TypeVar

Result = TypeVar("Result")

_TICK = 0.1
_MOST_THREADS = 256  # a blocking client takes one for each worker
_THREAD = "ragaskit loop "
_STARTING = threading.Lock()


def wait_for(work: Awaitable[Result], tick: Callable[[], None] = lambda: None) -> Result:
    """Wait for `work`, calling `tick` meanwhile. An interrupt stops it before it is passed on."""
    caller = threading.current_thread().name
    with _STARTING:
        # A loop cannot wait for itself, as when an async function of the user's calls Dify.
        loop = _loop(os.getpid(), _THREAD + caller if caller.startswith(_THREAD) else _THREAD)
    ended: futures.Future[asyncio.Future[Result]] = futures.Future()
    started: list[asyncio.Future[Result]] = []

    def start() -> None:
        started.append(asyncio.ensure_future(work))
        started[0].add_done_callback(ended.set_result)

    loop.call_soon_threadsafe(start)
    try:
        while not futures.wait([ended], _TICK).done:
            tick()
    except BaseException:
        loop.call_soon_threadsafe(lambda: started[0].cancel())
        futures.wait([ended])
        raise
    return ended.result().result()


@cache
def _loop(process: int, name: str) -> asyncio.AbstractEventLoop:
    """Start a loop in a thread. All calls share it, as a user's client keeps connections on it."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(futures.ThreadPoolExecutor(_MOST_THREADS))
    threading.Thread(target=loop.run_forever, name=name, daemon=True).start()
    return loop
