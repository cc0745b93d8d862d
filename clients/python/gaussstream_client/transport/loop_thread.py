"""The background event loop on which blocking clients' connections run.

The calling thread may be interrupted anywhere, so it takes no lock that the loop needs. That rules out
`run_coroutine_threadsafe`, whose future has one.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from functools import cache
from queue import SimpleQueue
from typing import Any


@cache
def get_background_loop(pid: int) -> asyncio.AbstractEventLoop:
    """The cache is keyed by `pid`, because a forked child does not inherit the thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="gaussstream", daemon=True).start()
    return loop


def run_on_loop(loop: asyncio.AbstractEventLoop, coroutine_function: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Wait for `coroutine_function()` to finish on the loop, and propagate its exception. An interrupt cancels it."""
    started_tasks: list[asyncio.Task[None]] = []
    finished_tasks: SimpleQueue[asyncio.Task[None]] = SimpleQueue()

    def start_task() -> None:
        task = loop.create_task(coroutine_function())
        task.add_done_callback(finished_tasks.put)
        started_tasks.append(task)

    def cancel_task() -> None:
        for task in started_tasks:
            task.cancel()

    try:
        loop.call_soon_threadsafe(start_task)
        finished_tasks.get().result()
    except BaseException:
        loop.call_soon_threadsafe(cancel_task)
        raise
