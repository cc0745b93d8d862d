"""The kernel that writes runs of a stream's values: one range, or the rows at an array of indices.

Each run is divided at the multiples of a part size, and each part has a group of threads. A part is a whole tile of the
method, unless that would leave most of the GPU idle: a group can skip to its part faster than it can generate.
"""

import math

import numpy as np

from gaussstream.kernel.jit import inline
from gaussstream.kernel.lookup import define_lookup

from ..cpu.batches import METHOD_PARAMETERS
from ..cpu.memory import cast_pointer, offset_pointer
from ..cpu.output import OutputTransform
from .compiler import DeviceKernel
from .methods import DeviceMethod
from .output import Tile, build_writer
from .threads import (
    GROUP_SIZE,
    THREADS_PER_BLOCK,
    Pointer,
    divide,
    store_values,
    synchronize_block,
    to_scalar,
    to_vector,
)

# Indices into the arguments. A range has an index size of 0 and an offset; rows have the stream's row count instead.
_INDEX_SIZE, _OFFSET_OR_ROW_COUNT, _RUN_COUNT, _RUN_LENGTH, _PART_SIZE, _PARTS_PER_RUN = range(6)
_KEY0, _KEY1, _PARAMETERS = range(6, 9)
_MIN_PART_SIZE = 2 * GROUP_SIZE
_SATURATING_GROUP_COUNT = 2048

Launch = tuple[int, tuple[int, ...]]  # A thread count, and the arguments.


@inline
def _find_run_start(indices: Pointer, run: int, arguments: Pointer) -> int:
    """The offset of the run's first value, or -1 if its index is out of range."""
    start: int = arguments[_OFFSET_OR_ROW_COUNT]
    if arguments[_INDEX_SIZE]:
        is_wide = arguments[_INDEX_SIZE] == 8
        row = cast_pointer(indices, np.int64)[run] if is_wide else cast_pointer(indices, np.int32)[run]
        start = row * arguments[_RUN_LENGTH] if 0 <= row < start else -1
    return start


class GenerateKernel(DeviceKernel):
    """`stream_words` is the key, and then the bits of the output transform's parameters."""

    def __init__(self, name: str, method: DeviceMethod, transform: OutputTransform) -> None:
        self._tile_size = tile_size = method.tile_size
        table_size = len(method.table)
        look_up = define_lookup(method.table)
        generate = method.build_loop(build_writer(transform))

        def run_thread(
            thread: int, item_size: int, out: Pointer, indices: Pointer, arguments: Pointer, shared: Pointer
        ) -> None:
            if table_size:  # Unlike the cache, shared memory serves a warp's scattered reads together.
                for i in range(0, table_size, THREADS_PER_BLOCK):
                    index = i + thread % THREADS_PER_BLOCK
                    shared[index] = to_scalar(look_up(to_vector(index)))
                synchronize_block()
            group, lane = divide(thread, GROUP_SIZE)
            run, part = divide(group, arguments[_PARTS_PER_RUN])
            if run >= arguments[_RUN_COUNT]:
                return
            length, part_size = arguments[_RUN_LENGTH], arguments[_PART_SIZE]
            run_start = _find_run_start(indices, run, arguments)
            part_start = (run_start & -part_size) + part * part_size
            start = part_start & -tile_size
            first, last = max(run_start, part_start) - start, min(run_start + length, part_start + part_size) - start
            if run_start < 0:
                for i in range(part * part_size + lane, min((part + 1) * part_size, length), GROUP_SIZE):
                    store_values(offset_pointer(out, (run * length + i) * item_size), item_size, (to_vector(np.nan),))
            elif first < last:
                target = offset_pointer(out, (run * length + start - run_start) * item_size)
                words = cast_pointer(offset_pointer(arguments, _PARAMETERS), np.float64)
                parameters = words[0], words[1], words[2], words[3]
                tile = Tile(arguments[_KEY0], arguments[_KEY1], start, first, last, target, item_size, parameters)
                generate(tile, lane, shared)

        super().__init__(name, run_thread, 2 + _PARAMETERS + METHOD_PARAMETERS)

    def _choose_part_size(self, value_count: int) -> int:
        size = 1 << (value_count // _SATURATING_GROUP_COUNT | _MIN_PART_SIZE - 1).bit_length()
        return size if size < self._tile_size else self._tile_size

    def plan_range(self, stream_words: tuple[int, ...], offset: int, count: int, out: int) -> Launch:
        part_size = self._choose_part_size(count)
        part_count = (offset % part_size + count - 1) // part_size + 1
        return part_count * GROUP_SIZE, (out, 0, 0, offset, 1, count, part_size, part_count, *stream_words)

    def plan_rows(
        self,
        stream_words: tuple[int, ...],
        row_count: int,
        row_size: int,
        indices: int,
        index_size: int,
        index_count: int,
        out: int,
    ) -> Launch:
        part_size = self._choose_part_size(index_count * row_size)
        max_misalignment = part_size - math.gcd(row_size, part_size)
        parts_per_row = (max_misalignment + row_size - 1) // part_size + 1
        arguments = out, indices, index_size, row_count, index_count, row_size, part_size, parts_per_row, *stream_words
        return index_count * parts_per_row * GROUP_SIZE, arguments
