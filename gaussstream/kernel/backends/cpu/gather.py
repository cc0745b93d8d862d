"""Kernels that write runs of values from many offsets: `gather(key0, key1, parameters, starts, length, out)`."""

from collections.abc import Callable

import numpy as np

from gaussstream.kernel.jit import Array, kernel, set_name

from .batches import BATCH, STATE_WORDS, SamplingMethod
from .memory import allocate_stack, offset_pointer
from .output import OutputTransform, build_output_loop
from .simd import WIDE

GatherKernel = Callable[[int, int, Array, Array, int, Array], None]

_BUFFER_SIZE = BATCH + 2 * WIDE
_MAX_SEGMENTS = BATCH // 2


def build_value_gather(name: str, method: SamplingMethod, transform: OutputTransform) -> GatherKernel:
    """It generates each value independently, so `starts` may be in any order."""
    gather_values = method.gather_values
    scratch_size = method.scratch_size
    write_output = build_output_loop(transform)

    @kernel
    @set_name(name)
    def gather(key0: int, key1: int, parameter_array: Array, starts: Array, length: int, out: Array) -> None:
        offsets = allocate_stack(BATCH, np.int64)
        scratch = allocate_stack(scratch_size, np.float64)
        parameters = offset_pointer(parameter_array, 0)
        for done in range(0, out.size, BATCH):
            count = min(BATCH, out.size - done)
            run = done // length
            if length == 1:
                for i in range(count):
                    offsets[i] = offset_pointer(starts, run)[i]
            else:
                for first in range(run * length - done, count, length):
                    for i in range(max(first, 0), min(first + length, count)):
                        offsets[i] = starts[run] - first + i
                    run += 1
            gather_values(scratch, key0, key1, parameters, offsets, count, scratch)
            write_output(scratch, 0, count, parameters, offset_pointer(out, done))

    return gather


def build_pair_gather(name: str, method: SamplingMethod, transform: OutputTransform) -> GatherKernel:
    """It transforms only the pairs that the runs overlap, a batch at a time. Sorted `starts` share their draws."""
    assert method.pair_gather
    collect_pairs, transform_pairs = method.pair_gather
    scratch_size = method.scratch_size
    write_output = build_output_loop(transform)

    @kernel
    @set_name(name)
    def gather(key0: int, key1: int, parameter_array: Array, starts: Array, length: int, out: Array) -> None:
        state = allocate_stack(STATE_WORDS, np.int64)
        scratch = allocate_stack(scratch_size, np.float64)
        collected = allocate_stack(scratch_size, np.float64)
        z = allocate_stack(_BUFFER_SIZE, np.float64)
        firsts = allocate_stack(_MAX_SEGMENTS, np.int64)  # The indices in z at which each segment starts and ends.
        lasts = allocate_stack(_MAX_SEGMENTS, np.int64)
        parameters = offset_pointer(parameter_array, 0)
        for i in range(STATE_WORDS):
            state[i] = -1
        run = run_offset = done = 0
        while run < starts.size:
            segment_count = filled = 0
            while run < starts.size and filled < BATCH:
                offset = starts[run] + run_offset
                odd = offset & 1
                count = min(length - run_offset, BATCH - filled - odd, BATCH - offset % BATCH)
                even_count = (odd + count + 1) & -2
                collect_pairs(state, scratch, key0, key1, offset - odd, even_count, collected, filled)
                firsts[segment_count] = filled + odd
                lasts[segment_count] = filled + odd + count
                segment_count += 1
                filled += even_count
                run_offset += count
                if run_offset == length:
                    run += 1
                    run_offset = 0
            transform_pairs(collected, key0, key1, filled, z)
            for segment in range(segment_count):
                first, last = firsts[segment], lasts[segment]
                write_output(z, first, last, parameters, offset_pointer(out, done - first))
                done += last - first

    return gather
