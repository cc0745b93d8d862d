"""Limits on the CPU time and scratch space of one call, which the stages check as they run.

The cost of a `fill` is hard to predict from a stream's fields, so the server measures it and aborts a call that
exceeds its limits. A stage calls `check_work_limit` between kernel calls; `Scratch` does so for it.
"""

import math
import threading
from collections.abc import Callable
from time import perf_counter, thread_time


class WorkLimitExceeded(Exception):
    """The call was aborted, and its output is incomplete."""


class WorkLimit:
    """Applies to the current thread inside a `with` block. `check_cancelled` raises if the result is not needed.

    After the block, `cpu_seconds` is the CPU time that it took.
    """

    def __init__(
        self, check_cancelled: Callable[[], None], max_seconds: float = math.inf, max_scratch_bytes: float = math.inf
    ) -> None:
        self._check_cancelled = check_cancelled
        self._max_seconds = max_seconds
        self.free_scratch_bytes = max_scratch_bytes
        self.cpu_seconds = 0.0

    def __enter__(self) -> None:
        self._wall_deadline = perf_counter() + self._max_seconds
        self._cpu_start = thread_time()
        thread_state.work_limit = self

    def __exit__(self, *_: object) -> None:
        thread_state.work_limit = None
        self.cpu_seconds = thread_time() - self._cpu_start

    def check(self) -> None:
        self._check_cancelled()
        # CPU time does not depend on the machine's load. It costs a system call, so the wall clock is read first.
        is_overdue = perf_counter() > self._wall_deadline and thread_time() - self._cpu_start > self._max_seconds
        if is_overdue or self.free_scratch_bytes < 0:
            raise WorkLimitExceeded


class _ThreadState(threading.local):
    work_limit: WorkLimit | None = None


thread_state = _ThreadState()


def check_work_limit() -> None:
    if limit := thread_state.work_limit:
        limit.check()
