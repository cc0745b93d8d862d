"""The memory layouts of a stream and a reader in compiled code, and the error codes that it records.

A stream's record contains the address of its kernel, so one compiled function serves every distribution.
"""

from typing import Any

import numpy as np

from gaussstream.kernel.backends.cpu.memory import CACHE_LINE
from gaussstream.kernel.backends.cpu.methods.lanes import BLOCK

READER_CAPACITY = BLOCK  # A read of a whole block needs no slot, which saves a copy.
MAX_PARAMETERS = 16
MAX_AXES = 64
MAX_SLOTS = 256
NO_BLOCK = -2  # Not -1, which is the predecessor of block 0.
INVALID_ROW, INVALID_COUNT, PAST_END, INVALID_SHAPE, NOT_CONTIGUOUS, NOT_STANDARD = range(1, 7)


def _declare_int64_fields(names: str) -> list[Any]:
    return [(name, np.int64) for name in names.split()]


# Each call from Python has its own record. Its slots follow it in memory: see blocks.py.
STREAM = np.dtype(
    [
        *_declare_int64_fields("kernel key0 key1 itemsize row_size position end is_standard is_block_method"),
        *_declare_int64_fields("slot_count error_code error_value"),
        ("parameters", np.float64, MAX_PARAMETERS),
        ("shape", np.int64, MAX_AXES),
        ("cached_blocks", np.int64, MAX_SLOTS),  # The number of the block in each slot.
        *_declare_int64_fields("next_evicted_slot"),
    ],
    align=True,
)
# The padding puts each lock in its own cache line. `values` has spare capacity for alignment.
SLOT = np.dtype(
    [
        ("padding", np.uint8, CACHE_LINE),
        *_declare_int64_fields("lock accessed_block access_count"),
        ("values", np.float64, BLOCK + CACHE_LINE),
    ]
)
# `values` has `buffered_count` values from offset `start` on. `standard_count` equals that if they are N(0, 1), and is
# otherwise 0. `generated_count` restarts at each seek.
READER = np.dtype(
    [
        *_declare_int64_fields("stream start buffered_count standard_count consumed_count generated_count"),
        ("values", np.float64, READER_CAPACITY),
    ]
)
