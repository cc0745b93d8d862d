"""A stream's values at any offset, for many threads at once.

A block method generates its block from the start, even for one value. So a partial block is copied from a slot,
which caches the whole block for later reads. The other methods cost less for each call, so they use a slot only
when reads are close together. A thread never waits for a slot.
"""

from typing import Any

import numpy as np
from numba import carray

from gaussstream.kernel.backends.cpu.memory import CACHE_LINE
from gaussstream.kernel.backends.cpu.methods.lanes import BLOCK
from gaussstream.kernel.jit import inline, subroutine
from gaussstream.kernel.rounding import ARM, DEFAULT_MODE, X86, exchange_mode

from .intrinsics import (
    Record,
    as_pointer,
    as_slot,
    call_kernel,
    copy_bytes,
    get_field_address,
    prevent_inlining,
    release_lock,
    try_store_if_zero,
)
from .layouts import MAX_PARAMETERS, SLOT, STREAM

_FIRST_SLOT_OFFSET = STREAM.itemsize
_SLOT_SIZE = SLOT.itemsize
_CACHING_THRESHOLD = 12  # Accesses to one block. A single sequential reader has fewer.
_CAN_SET_MODE = X86 or ARM


@subroutine
def _generate_values(stream: Record, offset: int, count: int, target: int) -> None:
    """Run the kernel in the default floating-point mode. The mode is per thread."""
    prevent_inlining()
    parameters = carray(as_pointer(get_field_address(stream, "parameters"), np.float64), MAX_PARAMETERS)
    if _CAN_SET_MODE:
        mode = exchange_mode(DEFAULT_MODE)
    if stream.itemsize == 4:
        float32_out = carray(as_pointer(target, np.float32), count)
        call_kernel(stream.kernel, stream.key0, stream.key1, parameters, offset, float32_out)
    else:
        float64_out = carray(as_pointer(target, np.float64), count)
        call_kernel(stream.kernel, stream.key0, stream.key1, parameters, offset, float64_out)
    if _CAN_SET_MODE:
        exchange_mode(mode)


@inline
def _get_slot(stream: Record, i: int) -> Record:
    return as_slot(get_field_address(stream, "kernel") + _FIRST_SLOT_OFFSET + i * _SLOT_SIZE)


@inline
def _record_access(stream: Record, block: int) -> Any:
    """Count an access to this block, and return whether it is frequent enough to cache the block."""
    slot = _get_slot(stream, block % stream.slot_count)
    slot.access_count = slot.access_count + 1 if slot.accessed_block == block else 1
    slot.accessed_block = block
    return slot.access_count % _CACHING_THRESHOLD == 0


@inline
def _choose_slot(stream: Record, offset: int) -> Any:
    """The slot with this block, else with its predecessor, else the next by round-robin; -1 to bypass the cache.

    A race here costs only time.
    """
    block = offset // BLOCK
    cached_blocks = as_pointer(get_field_address(stream, "cached_blocks"), np.int64)
    chosen_index = -1
    for i in range(stream.slot_count):
        if cached_blocks[i] == block:
            return i
        if cached_blocks[i] == block - 1:
            chosen_index = i
    is_sequential = chosen_index >= 0 and offset % BLOCK == 0
    if not (stream.is_block_method or is_sequential or _record_access(stream, block)):
        return -1
    if chosen_index < 0:
        chosen_index = stream.next_evicted_slot
        stream.next_evicted_slot = (chosen_index + 1) % stream.slot_count
    return chosen_index


@inline
def _copy_from_slot(stream: Record, offset: int, count: int, target: int) -> bool:
    """Copy a part of one block, unless it has no slot or another thread has locked the slot."""
    block = offset // BLOCK
    i = _choose_slot(stream, offset)
    if i < 0:
        return False
    slot = _get_slot(stream, i)
    lock = get_field_address(slot, "lock")
    if not try_store_if_zero(lock, 1):
        return False
    cached_blocks = as_pointer(get_field_address(stream, "cached_blocks"), np.int64)
    values = (get_field_address(slot, "values") + CACHE_LINE) & -CACHE_LINE  # Aligned, for the kernel's speed.
    if cached_blocks[i] != block:
        cached_blocks[i] = block
        _generate_values(stream, block * BLOCK, BLOCK, values)
    copy_bytes(target, values + offset % BLOCK * stream.itemsize, count * stream.itemsize)
    release_lock(lock)
    return True


@subroutine
def write_values(stream: Record, offset: int, count: int, target: int) -> None:
    """Write `count` values, from `offset` on, to the address `target`."""
    prevent_inlining()
    while count > 0:
        size = min(count, BLOCK - offset % BLOCK)
        if size == BLOCK or not _copy_from_slot(stream, offset, size, target):
            _generate_values(stream, offset, size, target)
        offset += size
        count -= size
        target += size * stream.itemsize
