"""Temporary arrays, which a stage needs only during one fill.

The C library often gives a freed block back to the system, which clears its pages again for the next tile. That can
take five times as long as generating the values, so a few blocks are pooled.
"""

from collections import deque

import numpy as np
from numpy.typing import DTypeLike

from gaussstream.kernel.backends.cpu.memory import CACHE_LINE
from gaussstream_client.core.fields import Array

from .work_limit import thread_state

BLOCK_VALUES = 2**18
_MIN_POOLED_VALUES = 2**12  # Smaller arrays are cheap to allocate.
_free_blocks: deque[Array] = deque(maxlen=8)  # A block has one user at a time, since `pop` and `append` are atomic.


def _acquire_block() -> Array:
    try:
        return _free_blocks.pop()
    except IndexError:
        memory = np.empty(8 * BLOCK_VALUES + CACHE_LINE, np.uint8)
        return memory[-memory.ctypes.data % CACHE_LINE :]


class Scratch:
    """`with Scratch(count) as values`: a flat array that is not initialised, and must not be kept."""

    __slots__ = ("_block", "_limit", "_values")

    def __init__(self, count: int, dtype: DTypeLike = np.float64) -> None:
        self._limit = limit = thread_state.work_limit
        if limit:
            limit.free_scratch_bytes -= 8 * count
            limit.check()
        if _MIN_POOLED_VALUES <= count <= BLOCK_VALUES:
            self._block: Array | None = _acquire_block()
            self._values: Array = np.ndarray(count, dtype, self._block)
        else:
            self._block = None
            self._values = np.empty(count, dtype)

    def __enter__(self) -> Array:
        return self._values

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._limit:
            self._limit.free_scratch_bytes += 8 * self._values.size
        if self._block is not None:
            _free_blocks.append(self._block)
