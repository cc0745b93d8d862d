"""Box-Muller's loops, on the SFC64 lanes and on Philox."""

from typing import Any

import numpy as np

from gaussstream.kernel.formulas.box_muller import to_cartesian, to_complement
from gaussstream.kernel.formulas.elementary import minus_two_log, reduce_log_argument
from gaussstream.kernel.formulas.philox import compute_philox4x32
from gaussstream.kernel.formulas.uniforms import to_signed_uniform
from gaussstream.kernel.jit import inline, subroutine
from gaussstream.kernel.vector import Floats, Words, is_odd, sqrt, where

from ..batches import BATCH, PairGather, SamplingMethod, prefetch_next_batch
from ..memory import Pointer, cast_pointer, define_load, load_wide, offset_pointer, store, store_pairs
from ..simd import WIDE, WIDTH, define_iota, iota
from .lanes import BLOCK, build_lane_loop

# Offsets into the scratch space. v2 is beyond the first batch, which may receive the output.
_V1 = 0
_V2 = BATCH
_RADII = _V2 + BATCH // 2
_SCRATCH_SIZE = _RADII + BATCH // 2
# Pairs in one iteration. With AVX2, Philox and the logarithm need four registers to hide their latency, and sines two.
_LOG_WIDTH = max(WIDE, 16)
_SINE_WIDTH = 8
_load_for_log, _load_for_sine = map(define_load, (_LOG_WIDTH, _SINE_WIDTH))
_iota_for_log = define_iota(_LOG_WIDTH)


@subroutine
def _transform_pairs(scratch: Pointer, count: int, out: Pointer) -> None:
    radii = offset_pointer(scratch, _RADII)
    for i in range(0, count, _LOG_WIDTH):
        store(radii, i, minus_two_log(reduce_log_argument(to_complement(_load_for_log(scratch, _V1 + i)))))
        prefetch_next_batch(out, i, _LOG_WIDTH)
    for i in range(0, count, _SINE_WIDTH):
        x, y = to_cartesian(sqrt(_load_for_sine(radii, i)), _load_for_sine(scratch, _V2 + i))
        store_pairs(out, 2 * i, x, y)
        prefetch_next_batch(out, count + i, _SINE_WIDTH)


@inline
def _store_candidates(scratch: Pointer, first_pair: int, lane: int, v1: Floats, v2: Floats) -> None:
    store(scratch, _V1 + first_pair + lane, v1)
    store(scratch, _V2 + first_pair + lane, v2)


_draw_from_lanes = build_lane_loop(_store_candidates, to_signed_uniform)


@inline
def _generate_from_lanes(
    state: Pointer, scratch: Pointer, key0: int, key1: int, _: Any, start: int, first: int, last: int, z: Pointer
) -> None:
    count = ((last + 1) // 2 + _LOG_WIDTH - 1) & -_LOG_WIDTH
    _draw_from_lanes(state, key0, key1, start, count, scratch)
    if first < last:
        _transform_pairs(scratch, count, z)


@inline
def _draw_from_philox(scratch: Pointer, key0: int, key1: int, counters: Words, index: int) -> None:
    word1, word2 = compute_philox4x32(key0, key1, counters)
    store(scratch, _V1 + index, to_signed_uniform(word1))
    store(scratch, _V2 + index, to_signed_uniform(word2))


@inline
def _generate_from_philox(
    state: Pointer, scratch: Pointer, key0: int, key1: int, _: Any, start: int, first: int, last: int, z: Pointer
) -> None:
    count = (last + 1) >> 1
    for i in range(0, count, _LOG_WIDTH):
        _draw_from_philox(scratch, key0, key1, _iota_for_log(start // 2 + i), i)
    _transform_pairs(scratch, count, z)


@subroutine
def _gather_values(scratch: Pointer, key0: int, key1: int, _: Any, offsets: Pointer, count: int, z: Pointer) -> None:
    for i in range(0, count, WIDE):
        _draw_from_philox(scratch, key0, key1, load_wide(offsets, i) >> 1, i)
    for i in range(0, count, WIDE):
        store(scratch, _V1 + i, minus_two_log(reduce_log_argument(to_complement(load_wide(scratch, _V1 + i)))))
    for i in range(0, count, WIDE):
        x, y = to_cartesian(sqrt(load_wide(scratch, _V1 + i)), load_wide(scratch, _V2 + i))
        store(z, i, where(is_odd(load_wide(offsets, i)), y, x))


@inline
def _collect_counters(
    state: Pointer, scratch: Pointer, key0: int, key1: int, offset: int, count: int, collected: Pointer, index: int
) -> None:
    for i in range(0, count >> 1, WIDTH):
        store(cast_pointer(collected, np.int64), _V1 + (index >> 1) + i, iota((offset >> 1) + i))


@inline
def _transform_counters(collected: Pointer, key0: int, key1: int, count: int, z: Pointer) -> None:
    for i in range(0, count >> 1, _LOG_WIDTH):
        _draw_from_philox(collected, key0, key1, _load_for_log(cast_pointer(collected, np.int64), _V1 + i), i)
    _transform_pairs(collected, count >> 1, z)


BOX_MULLER = SamplingMethod("box-muller", _generate_from_lanes, BLOCK, _SCRATCH_SIZE)
PHILOX = SamplingMethod(
    "philox",
    _generate_from_philox,
    2,
    _SCRATCH_SIZE,
    gather_values=_gather_values,
    pair_gather=PairGather(_collect_counters, _transform_counters),
)
