"""Runs jobs off the event loop, and divides the threads' CPU time fairly between connections."""

import asyncio
import contextlib
import heapq
import itertools
import math
import os
import threading
from collections.abc import Callable, Sized
from typing import Any, Generic, TypeVar

from gaussstream.pipeline.thread_pool import ThreadPool
from gaussstream.pipeline.work_limit import WorkLimit

from .admission import Connection

T = TypeVar("T")

MAX_INLINE_SECONDS = 0.001  # An inline job is one that may run on the event loop.
_MIN_PREFETCH_SECONDS = MAX_INLINE_SECONDS / 8  # A shorter job does not justify waking a thread.
_MAX_INLINE_SETUP_BYTES = 4096
_MAX_SMALL_SETUP_BYTES = 2**19  # Up to this size, set-up takes about as long as one slice of a stream.
_SETUP_SECONDS_PER_BYTE = 1e-8


class Job(Generic[T]):
    """One function call for a connection. It is skipped or aborted if it is cancelled or the connection closes.

    If `is_inline` and no thread has started it by the time its result is needed, the event loop runs it.
    """

    _result: T

    def __init__(
        self,
        connection: Connection,
        function: Callable[[], T],
        is_inline: bool = False,
        max_seconds: float = math.inf,
        max_scratch_bytes: float = math.inf,
    ) -> None:
        self.connection = connection
        self.is_inline = is_inline
        self.cpu_seconds = 0.0
        self._function: Callable[[], T] | None = function
        self._max_seconds = max_seconds
        self._max_scratch_bytes = max_scratch_bytes
        self._start_lock = threading.Lock()  # The thread that acquires it runs the job. It is never released.
        self._is_done = False
        self._error: Exception | None = None
        self._waiter: asyncio.Future[None] | None = None

    def cancel(self) -> None:
        self._function = None  # This frees its buffer even while it is queued.

    def _check_cancelled(self) -> None:
        if self._function is None or self.connection.is_closed:
            raise ConnectionResetError

    def run(self) -> None:
        function = self._function
        if not self._start_lock.acquire(False) or function is None:
            return
        limit = WorkLimit(self._check_cancelled, self._max_seconds, self._max_scratch_bytes)
        try:
            self._check_cancelled()
            with limit:
                self._result = function()
        except Exception as error:
            self._error = error
        self.cpu_seconds = limit.cpu_seconds
        self._is_done = True
        waiter = self._waiter  # Usually there is none, which avoids waking the event loop.
        if waiter:
            with contextlib.suppress(RuntimeError):  # The event loop has closed.
                waiter.get_loop().call_soon_threadsafe(_wake_waiter, waiter)

    async def wait_for_result(self) -> T:
        if self.is_inline and not self._is_done:
            self.run()
        if not self._is_done:
            self._waiter = asyncio.get_running_loop().create_future()
            if not self._is_done:  # The job may have finished before `_waiter` was set.
                await self._waiter
        if self._error:
            try:
                raise self._error
            finally:
                self._error = None  # Its traceback refers to this job, and that cycle would retain the scratch arrays.
        return self._result


def _wake_waiter(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class WorkerPool:
    """Runs jobs in order of virtual finish time (self-clocked fair queueing). Its threads start with its first job.

    A connection is charged its jobs' measured CPU time, so an underestimate does not increase its share.
    """

    def __init__(self, name: str, thread_count: int, niceness: int = 0) -> None:
        self._name = name
        self._thread_count = thread_count
        self._thread_pool = ThreadPool(name, niceness)
        self._lock = threading.Lock()
        self._heap: list[tuple[float, int, float, Job[Any]]] = []
        self._sequence_numbers = itertools.count()
        self._virtual_time = 0.0

    def submit(self, job: Job[Any], estimated_seconds: float) -> None:
        self._thread_pool.ensure_threads(self._thread_count)
        with self._lock:
            start_time = max(self._virtual_time, job.connection.virtual_times.get(self._name, 0.0))
            heapq.heappush(self._heap, (start_time + estimated_seconds, next(self._sequence_numbers), start_time, job))
        self._thread_pool.submit(self._run_next_job)

    def close(self) -> None:
        self._thread_pool.close()

    def _run_next_job(self) -> None:
        with self._lock:
            finish_time, _, start_time, job = heapq.heappop(self._heap)
            self._virtual_time = max(self._virtual_time, finish_time)
        job.run()
        job.connection.virtual_times[self._name] = start_time + job.cpu_seconds


class Scheduler:
    """Selects where each job runs. Jobs that cannot be sliced have their own threads, and delay only each other."""

    def __init__(self, open_sockets: Sized) -> None:
        self._open_sockets = open_sockets
        self._prefetch_pool = ThreadPool("prefetch")  # It serves a single connection, so it needs no fair queue.
        # A low priority lets the event loop preempt these threads.
        self._slice_pool = WorkerPool("slice", min(max(os.cpu_count() or 1, 2), 8), niceness=10)
        self._matrix_pool = WorkerPool("matrix", 1)  # One thread, because factoring needs several copies of a matrix.
        self._compile_pool = WorkerPool("compile", 1)

    def start_slice(self, job: Job[Any], estimated_seconds: float, is_prefetch: bool) -> None:
        """`is_prefetch` means that the caller has other work before it needs the result."""
        if not job.is_inline:
            self._slice_pool.submit(job, estimated_seconds)
        # With more than one client, a busy prefetch thread would delay the others.
        elif is_prefetch and estimated_seconds > _MIN_PREFETCH_SECONDS and len(self._open_sockets) == 1:
            self._prefetch_pool.ensure_threads(1)  # One thread generates faster than the event loop can send.
            self._prefetch_pool.submit(job.run)

    async def run_setup(self, connection: Connection, byte_count: int, function: Callable[[], T]) -> T:
        """Run a `function` that decodes, validates or factors a request or a matrix of `byte_count` bytes."""
        if byte_count <= _MAX_INLINE_SETUP_BYTES:
            return function()
        job = Job(connection, function)
        pool = self._slice_pool if byte_count <= _MAX_SMALL_SETUP_BYTES else self._matrix_pool
        pool.submit(job, byte_count * _SETUP_SECONDS_PER_BYTE)
        return await job.wait_for_result()

    async def run_compilation(self, connection: Connection, function: Callable[[], None]) -> None:
        job = Job(connection, function)
        self._compile_pool.submit(job, 0.0)
        await job.wait_for_result()

    def close(self) -> None:
        for pool in self._prefetch_pool, self._slice_pool, self._matrix_pool, self._compile_pool:
            pool.close()
