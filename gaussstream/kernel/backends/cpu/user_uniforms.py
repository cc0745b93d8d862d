"""The stream's transforms on a caller's own uniforms, which may be tiny, zero or exactly ±1."""

from typing import Any

import numpy as np

from gaussstream.kernel.formulas.box_muller import to_cartesian, to_complement
from gaussstream.kernel.formulas.elementary import LogArgument, minus_two_log, reduce_log_argument
from gaussstream.kernel.formulas.polar import compute_squared_factor, compute_squared_radius, rescale_tiny_pairs
from gaussstream.kernel.jit import Array, inline, kernel
from gaussstream.kernel.vector import Floats, fabs, fma, sqrt, to_bitmask, where

from .memory import (
    Pointer,
    allocate_stack,
    compress_store_pairs,
    load,
    load_log_argument,
    load_pairs,
    offset_pointer,
    prefetch,
    store,
    store_log_argument,
    store_pairs,
)
from .simd import ALL_LANES, WIDTH, splat

_BATCH = 256
_BUFFER_SIZE = _BATCH + WIDTH
_PAIR_BUFFER_SIZE = 2 * _BUFFER_SIZE
_LOG_BUFFER_SIZE = 4 * _BATCH


@inline
def _load_batch(v: Array, start: int, buffer: Pointer) -> Pointer:
    """A batch of `v` in whole registers. The last is copied, and padded with ones, which the polar method rejects."""
    size = v.size - start
    if size >= _BATCH:
        return offset_pointer(v, start)
    store(buffer, size & -WIDTH, splat(1.0))
    for i in range(size):
        buffer[i] = v[start + i]
    return buffer


@inline
def _mask_in_range(v1: Floats, v2: Floats) -> Any:
    return to_bitmask(fabs(v1) <= 1.0) & to_bitmask(fabs(v2) <= 1.0)


@kernel
def transform_polar(v1: Array, v2: Array, first: Array, second: Array) -> int:
    """The number of accepted pairs, or -1 for input out of range. The outputs need WIDTH spare values."""
    xs = allocate_stack(_BUFFER_SIZE, np.float64)
    ys = allocate_stack(_BUFFER_SIZE, np.float64)
    reduced = allocate_stack(_LOG_BUFFER_SIZE, np.float64)
    pairs = allocate_stack(_PAIR_BUFFER_SIZE, np.float64)
    done = 0
    for start in range(0, v1.size, _BATCH):
        a = _load_batch(v1, start, xs)
        b = _load_batch(v2, start, ys)
        end = 0
        valid_mask = ALL_LANES
        for i in range(0, min(_BATCH, v1.size - start), WIDTH):
            x, y = load(a, i), load(b, i)
            accepted_mask = to_bitmask(compute_squared_radius(x, y) < 1.0)
            zero_mask = to_bitmask(fabs(x) + fabs(y) <= 0.0)
            end = compress_store_pairs(pairs, end, x, y, accepted_mask & ~zero_mask)
            valid_mask &= _mask_in_range(x, y)
            prefetch(a, i + 2 * _BATCH)
            prefetch(b, i + 2 * _BATCH)
        if valid_mask != ALL_LANES:
            return -1
        accepted_count = end // 2
        store_pairs(pairs, end, splat(0.5), splat(0.5))
        for i in range(0, accepted_count, WIDTH):
            x, y, exponent_offset = rescale_tiny_pairs(*load_pairs(pairs, 2 * i))
            s = reduce_log_argument(compute_squared_radius(x, y))
            store_log_argument(reduced, i, LogArgument(s.e - exponent_offset, s.u, s.t, s.inverse))
            store(xs, i, x)
            store(ys, i, y)
            prefetch(offset_pointer(first, done), i + _BATCH)
            prefetch(offset_pointer(second, done), i + _BATCH)
        for i in range(0, accepted_count, WIDTH):
            f = sqrt(compute_squared_factor(load_log_argument(reduced, i)))
            store(offset_pointer(first, done), i, load(ys, i) * f)
            store(offset_pointer(second, done), i, load(xs, i) * f)
        done += accepted_count
    return done


@kernel
def transform_box_muller(v1: Array, v2: Array, x_out: Array, y_out: Array) -> int:
    """The number of pairs, or -1 for input out of range. The outputs need WIDTH spare values."""
    radii = allocate_stack(_BUFFER_SIZE, np.float64)
    angles = allocate_stack(_BUFFER_SIZE, np.float64)
    reduced = allocate_stack(_LOG_BUFFER_SIZE, np.float64)
    for start in range(0, v1.size, _BATCH):
        size = min(_BATCH, v1.size - start)
        a = _load_batch(v1, start, radii)
        b = _load_batch(v2, start, angles)
        valid_mask = ALL_LANES
        for i in range(0, size, WIDTH):
            v = load(a, i)
            valid_mask &= _mask_in_range(v, load(b, i))
            v = where(v < 1.0, v, -1.0)
            rounded = to_complement(v)
            store_log_argument(reduced, i, reduce_log_argument(rounded))
            store(radii, i, fma(v, -0.5, 0.5 - rounded))  # The rounding error of 1 - U1, which dominates r near v = -1.
        if valid_mask != ALL_LANES:
            return -1
        for i in range(0, size, WIDTH):
            x = load_log_argument(reduced, i)
            store(radii, i, sqrt(fma(load(radii, i) * x.inverse, -2.0, minus_two_log(x))))
        for i in range(0, size, WIDTH):
            x, y = to_cartesian(load(radii, i), load(b, i))
            store(offset_pointer(x_out, start), i, x)
            store(offset_pointer(y_out, start), i, y)
    return int(v1.size)
