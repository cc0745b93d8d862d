"""The ziggurat's loops: draw a batch of words, convert them all by the fast path, then replace the slow values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gaussstream.kernel.formulas.rejection import ATTEMPT_STRIDE
from gaussstream.kernel.formulas.ziggurat import EXPONENTIAL_ZIGGURAT, NORMAL_ZIGGURAT, Ziggurat, is_slow
from gaussstream.kernel.jit import Array, inline, kernel, set_name, subroutine
from gaussstream.kernel.vector import Floats, count_trailing_zeros, minimum, to_bitmask

from ..batches import BATCH, PADDED_BATCH, PARAMETER_COUNT, STATE_WORDS, SamplingMethod
from ..fill import FillKernel
from ..memory import (
    Pointer,
    allocate_stack,
    cast_pointer,
    copy_values,
    define_table_load,
    load_wide,
    offset_pointer,
    store,
)
from ..output import OutputTransform
from ..simd import WIDE, splat_wide
from .lanes import BLOCK, draw_batch_words

_MAX_DEFERRED_COUNT = 24  # Slow values are computed together, because one attempt is a long dependency chain.
_SLOW_BUFFER_SIZE = BATCH + _MAX_DEFERRED_COUNT + WIDE
GROUP_SIZE = 32  # Values that share one test for slow slots.

ApplyTransform = Callable[[Floats, Pointer], Floats]


def _build_fast_loop(ziggurat: Ziggurat, apply: ApplyTransform) -> Callable[..., int]:
    load_widths = define_table_load(ziggurat.widths)
    compute_fast_value = ziggurat.compute_fast_value

    @subroutine
    def convert_words(
        words: Pointer, start: int, first: int, last: int, parameters: Pointer, out: Pointer, slow_offsets: Pointer
    ) -> int:
        """Write the groups that overlap `out[first:last]`. List that range's slow values, and return their count."""
        local_parameters = allocate_stack(PARAMETER_COUNT, np.float64)  # No store can alias it, so it is loaded once.
        for i in range(PARAMETER_COUNT):
            local_parameters[i] = parameters[i]
        slow_groups = 0
        for group in range(first // GROUP_SIZE, (last + GROUP_SIZE - 1) // GROUP_SIZE):
            min_width = splat_wide(1.0)
            for lane in range(0, GROUP_SIZE, WIDE):
                i = group * GROUP_SIZE + lane
                width = load_widths(words, i)
                store(out, i, apply(compute_fast_value(load_wide(words, i), width), local_parameters))
                min_width = minimum(min_width, width)
            slow_groups |= (to_bitmask(is_slow(min_width)) != 0) << group
        slow_count = 0
        while slow_groups:
            group_start = count_trailing_zeros(slow_groups) * GROUP_SIZE
            slow_groups &= slow_groups - 1
            slow_lanes = 0
            for lane in range(0, GROUP_SIZE, WIDE):
                slow_lanes |= to_bitmask(is_slow(load_widths(words, group_start + lane))) << lane
            while slow_lanes:
                i = group_start + count_trailing_zeros(slow_lanes)
                slow_lanes &= slow_lanes - 1
                slow_offsets[slow_count] = start + i
                slow_count += (first <= i) & (i < last)
        return slow_count

    return convert_words


def _build_slow_loop(ziggurat: Ziggurat, apply: ApplyTransform) -> Callable[..., None]:
    attempt_slow_value = ziggurat.attempt_slow_value

    @subroutine
    def write_slow_values(
        key0: int, key1: int, counters: Pointer, count: int, parameters: Pointer, start: int, out: Pointer
    ) -> None:
        """`counters` starts as the values' offsets, and `out` points to the value at offset `start`."""
        values = allocate_stack(WIDE, np.float64)
        while count:
            retry_count = 0
            for i in range(0, count, WIDE):
                value, is_accepted = attempt_slow_value(key0, key1, load_wide(counters, i))
                store(values, 0, apply(value, parameters))
                rejected_mask = ~to_bitmask(is_accepted)
                for lane in range(min(WIDE, count - i)):
                    counter = counters[i + lane]
                    out[counter % ATTEMPT_STRIDE - start] = values[lane]
                    counters[retry_count] = counter + ATTEMPT_STRIDE
                    retry_count += (rejected_mask >> lane) & 1
            count = retry_count

    return write_slow_values


def _build_fused_fill(ziggurat: Ziggurat, name: str, transform: OutputTransform) -> FillKernel:
    """Unlike the kernel of fill.py, it transforms values in the fast loop, and defers slow ones across batches."""
    convert_words = _build_fast_loop(ziggurat, transform.apply)
    write_slow_values = _build_slow_loop(ziggurat, transform.apply)

    @kernel
    @set_name(name)
    def fill(key0: int, key1: int, parameter_array: Array, offset: int, out: Array) -> None:
        state = allocate_stack(STATE_WORDS, np.int64)
        words = allocate_stack(BATCH, np.int64)
        slow_offsets = allocate_stack(_SLOW_BUFFER_SIZE, np.int64)
        partial_batch = allocate_stack(BATCH, out.dtype)
        parameters = offset_pointer(parameter_array, 0)
        end = offset + out.size
        slow_count = 0
        for start in range(offset - offset % BLOCK, end, BATCH):
            first = max(offset - start, 0)
            last = min(end - start, BATCH)
            draw_batch_words(state, key0, key1, start, last, words)
            if first >= last:
                continue
            target = offset_pointer(out, start - offset)
            z = target if last - first == BATCH else partial_batch
            slow_count += convert_words(
                words, start, first, last, parameters, z, offset_pointer(slow_offsets, slow_count)
            )
            if last - first < BATCH:
                copy_values(offset_pointer(target, first), offset_pointer(z, first), last - first)
            if slow_count >= _MAX_DEFERRED_COUNT or start + last == end:
                write_slow_values(key0, key1, slow_offsets, slow_count, parameters, start, target)
                slow_count = 0

    return fill


@inline
def _keep_value(z: Floats, parameters: Any) -> Floats:
    return z


def _build_method(name: str, ziggurat: Ziggurat) -> SamplingMethod:
    convert_words = _build_fast_loop(ziggurat, _keep_value)
    write_slow_values = _build_slow_loop(ziggurat, _keep_value)

    @inline
    def generate(
        state: Pointer,
        scratch: Pointer,
        key0: int,
        key1: int,
        parameters: Any,
        start: int,
        first: int,
        last: int,
        z: Any,
    ) -> None:
        words = cast_pointer(offset_pointer(scratch, PADDED_BATCH), np.int64)
        slow_offsets = offset_pointer(words, BATCH)
        draw_batch_words(state, key0, key1, start, last, words)
        if first < last:
            slow_count = convert_words(words, start, first, last, parameters, z, slow_offsets)
            write_slow_values(key0, key1, slow_offsets, slow_count, parameters, start, z)

    scratch_size = PADDED_BATCH + BATCH + _SLOW_BUFFER_SIZE
    return SamplingMethod(name, generate, BLOCK, scratch_size, build_fill=partial(_build_fused_fill, ziggurat))


NORMAL = _build_method("ziggurat", NORMAL_ZIGGURAT)
EXPONENTIAL = _build_method("exponential ziggurat", EXPONENTIAL_ZIGGURAT)
