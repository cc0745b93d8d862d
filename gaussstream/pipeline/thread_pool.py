"""Daemon threads that run calls from a queue.

Numba's own pool survives neither forks nor concurrent callers, and an interrupt can leave a lock of
`concurrent.futures` held permanently.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue


class ThreadPool:
    """It has no threads until `ensure_threads` is called. A submitted call must not raise."""

    def __init__(self, name: str, niceness: int = 0) -> None:
        self._name = name
        self._niceness = niceness
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread_count = 0

    def ensure_threads(self, thread_count: int) -> None:
        while self._thread_count < thread_count:
            threading.Thread(target=self._run_calls, name=f"gaussstream-{self._name}", daemon=True).start()
            self._thread_count += 1

    def submit(self, call: Callable[[], None]) -> None:
        self._calls.put(call)

    def close(self) -> None:
        """The threads exit after the calls that are queued."""
        for _ in range(self._thread_count):
            self._calls.put(None)

    def _run_calls(self) -> None:
        if self._niceness and sys.platform == "linux":  # There a thread has a priority of its own.
            with contextlib.suppress(OSError):
                os.nice(self._niceness)
        while call := self._calls.get():
            call()
            del call  # Its arrays must not stay in memory while this thread waits.
