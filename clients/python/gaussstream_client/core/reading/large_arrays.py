"""Array allocation that reuses the memory of the most recently released large array.

The C library unmaps a block of over 32 MiB as soon as it is freed, and the operating system then zeroes every page of
the next one. That takes nearly as long as generating the values.
"""

import ctypes
import mmap
import weakref
from collections import deque
from typing import Any

import numpy as np

from ..fields import Array

_MIN_REUSED_BYTES = 2**25
_MAX_REUSED_BYTES = 2**29
_MADV_FREE = getattr(mmap, "MADV_FREE", 8)  # The Linux value. Conda builds Python on headers that lack the name.
_free_list: deque[mmap.mmap] = deque(maxlen=1)


def _release_memory(memory: mmap.mmap) -> None:
    try:
        memory.madvise(_MADV_FREE)  # The operating system may reclaim the pages under memory pressure.
    except OSError:
        return
    _free_list.append(memory)


def _acquire_memory(byte_count: int) -> mmap.mmap:
    try:
        memory = _free_list.pop()
        if len(memory) == byte_count:
            return memory
    except IndexError:
        pass
    memory = mmap.mmap(-1, byte_count, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


def allocate_array(count: int, dtype: np.dtype[Any]) -> Array:
    """Return a flat, uninitialised array."""
    if not _MIN_REUSED_BYTES <= count * dtype.itemsize <= _MAX_REUSED_BYTES or not hasattr(mmap, "MADV_HUGEPAGE"):
        return np.empty(count, dtype)
    try:
        memory = _acquire_memory(count * dtype.itemsize)
    except OSError:
        return np.empty(count, dtype)
    # The finalizer is on the buffer's exporter, because `array.base` and views of that can outlive the array.
    exporter = (ctypes.c_ubyte * len(memory)).from_buffer(memory)
    weakref.finalize(exporter, _release_memory, memory).atexit = False
    return np.frombuffer(memoryview(exporter), dtype)
