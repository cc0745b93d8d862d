"""The record of one measurement, and the timing functions."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from timeit import Timer
from typing import NamedTuple, Self

import numpy as np

Job = Callable[[], object]

# Freeing a large block raises glibc's mmap and trim thresholds, so every library is timed with the same settings.
np.empty(24 * 2**20, np.uint8)


class Row(NamedTuple):
    label: str
    peer_label: str
    our_time: float  # Both times are in seconds, for the same work.
    peer_time: float | None  # None if there is no peer.
    value_count: int = 0  # The number of values in that work, or 0 to report a time instead of a rate.

    @classmethod
    def without_peer(cls, label: str, our_time: float, value_count: int = 0) -> Self:
        """A measurement with no peer."""
        return cls(label, "", our_time, None, value_count)

    @property
    def speedup(self) -> float:
        """The ratio of the peer's time to ours. With no peer, it is the number of runs per second."""
        return (1 if self.peer_time is None else self.peer_time) / self.our_time


def time_job(job: Job) -> float:
    start_time = time.perf_counter()
    job()
    return time.perf_counter() - start_time


def time_interleaved(*jobs: Job, round_count: int = 7) -> list[float]:
    """Return each job's median time after a warm-up round. Interleaving exposes all jobs to the same system noise."""
    times = [[time_job(job) for job in jobs] for _ in range(round_count + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def time_statements(*statements: str, namespace: dict[str, object]) -> list[float]:
    """Return each statement's time in a loop, with no function call wrapped around it."""
    timers = [Timer(statement, globals=namespace) for statement in statements]
    loop_counts = []
    for timer in timers:
        timer.timeit(3)  # The first calls may compile.
        count = 1
        while timer.timeit(count) < 0.01:
            count *= 3
        loop_counts.append(count)
    times = time_interleaved(*(partial(timer.timeit, count) for timer, count in zip(timers, loop_counts, strict=True)))
    return [total / count for total, count in zip(times, loop_counts, strict=True)]
