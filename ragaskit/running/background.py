"""Running a coroutine from plain code, the same in a script and in a notebook's running loop."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any

_TICK = 0.1
_MOST_THREADS = 256  # a blocking client takes one for each worker


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One loop for all runs, since a user's client keeps connections that belong to it."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
    threading.Thread(target=loop.run_forever, name="ragaskit", daemon=True).start()
    return loop


def run(work: Callable[[], Coroutine[Any, Any, None]], tick: Callable[[], None]) -> None:
    """Wait for `work`, calling `tick` meanwhile. An interrupt stops it before it is passed on."""
    loop = _loop(os.getpid())
    ended: Future[asyncio.Task[None]] = Future()
    started: list[asyncio.Task[None]] = []

    def start() -> None:
        started.append(loop.create_task(work()))
        started[0].add_done_callback(ended.set_result)

    loop.call_soon_threadsafe(start)
    try:
        while not wait([ended], _TICK).done:
            tick()
    except BaseException:
        loop.call_soon_threadsafe(lambda: started[0].cancel())
        wait([ended])
        raise
    ended.result().result()
