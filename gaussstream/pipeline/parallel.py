"""One fill, divided among threads. The kernels run without the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable
from functools import cache

from gaussstream_client.core.fields import Array

from .thread_pool import ThreadPool

MAX_THREADS = 1024
_MIN_CHUNK_VALUES = 2**15


@cache
def _get_pool(pid: int) -> ThreadPool:
    """It is reused because a new thread is slow to reach an idle core, but a forked process has no threads."""
    return ThreadPool("fill")


class _ParallelFill:
    def __init__(self, fill: Callable[[int, Array], None], offset: int, out: Array, thread_count: int) -> None:
        self._fill = fill
        self._chunks: deque[tuple[int, Array]] = deque()
        start = 0
        while start < out.size:  # Decreasing sizes, so that the threads finish together.
            end = start + max((out.size - start) // (3 * thread_count), _MIN_CHUNK_VALUES)
            self._chunks.append((offset + start, out[start:end]))
            start = end
        self.worker_count = min(thread_count, len(self._chunks)) - 1
        self.errors: list[Exception] = []
        self._worker_locks: list[threading.RLock] = []

    def fill_chunks(self) -> None:
        while True:
            try:
                offset, chunk = self._chunks.popleft()
            except IndexError:
                return
            self._fill(offset, chunk)

    def run_worker(self) -> None:
        lock = threading.RLock()
        with lock:
            self._worker_locks.append(lock)
            try:
                self.fill_chunks()
            except Exception as error:
                self.errors.append(error)

    def join_workers(self) -> None:
        """Wait for the workers that have started. One that starts later finds no chunks."""
        self._chunks.clear()
        for lock in self._worker_locks:
            with lock:
                pass


def fill_in_parallel(fill: Callable[[int, Array], None], thread_count: int, offset: int, out: Array) -> None:
    """`fill(offset, out)`, on up to `thread_count` threads."""
    if out.size < 16 * _MIN_CHUNK_VALUES:
        fill(offset, out)
        return
    job = _ParallelFill(fill, offset, out, thread_count)
    pool = _get_pool(os.getpid())
    pool.ensure_threads(job.worker_count)
    try:
        for _ in range(job.worker_count):
            pool.submit(job.run_worker)
        job.fill_chunks()
        job.join_workers()
    except BaseException:  # Even after Ctrl-C, nothing may write to the caller's array later.
        job.join_workers()
        raise
    if job.errors:
        raise job.errors[0]
