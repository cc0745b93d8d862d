"""Normal and truncated normal values by inversion."""

import math
from typing import Any

import numpy as np

from gaussstream.kernel.formulas.quantile import (
    MIN_TAIL_W,
    compute_central_ratio,
    compute_tail_magnitude,
    reduce_probability,
    reduce_uniform,
)
from gaussstream.kernel.formulas.truncated import reduce_truncated_uniform
from gaussstream.kernel.jit import Array, kernel, subroutine
from gaussstream.kernel.vector import count_trailing_zeros, to_bitmask, where

from ..batches import BATCH, METHOD_PARAMETERS, PADDED_BATCH, prefetch_next_batch
from ..memory import Pointer, allocate_stack, load_wide, offset_pointer, store
from ..simd import ALL_WIDE_LANES, WIDE, splat_wide
from . import uniform


@subroutine
def _compute_quantiles(q: Pointer, w: Pointer, count: int, out: Pointer) -> None:
    """For up to a batch of values. `out` may be `q`."""
    tail_indices = allocate_stack(PADDED_BATCH, np.int64)
    tail_count = 0
    for i in range(0, count, WIDE):
        is_central = load_wide(w, i) < MIN_TAIL_W
        store(out, i, load_wide(q, i) * where(is_central, compute_central_ratio(load_wide(w, i)), 1.0))
        tail_mask = to_bitmask(is_central) ^ ALL_WIDE_LANES
        while tail_mask:
            tail_indices[tail_count] = i + count_trailing_zeros(tail_mask)
            tail_count += 1
            tail_mask &= tail_mask - 1
        prefetch_next_batch(out, i, WIDE)
    for k in range(tail_count):  # A separate loop, so that the one above has no call that would spill its registers.
        i = tail_indices[k]
        out[i] = math.copysign(compute_tail_magnitude(w[i]), out[i])


@subroutine
def invert_normal(u: Pointer, count: int, _: Any, w: Pointer, out: Pointer) -> None:
    """`u` is overwritten, and `w` is a workspace of `count` values."""
    for i in range(0, count, WIDE):
        q, log_term = reduce_uniform(load_wide(u, i))
        store(u, i, q)
        store(w, i, log_term)
    _compute_quantiles(u, w, count, out)


@subroutine
def _invert_truncated(u: Pointer, count: int, parameters: Pointer, w: Pointer, out: Pointer) -> None:
    own = offset_pointer(parameters, METHOD_PARAMETERS)
    below, between, above, first_q = own[0], own[1], own[2], own[3]
    for i in range(0, count, WIDE):
        q, log_term = reduce_truncated_uniform(load_wide(u, i), below, between, above, first_q)
        store(u, i, q)
        store(w, i, log_term)
    _compute_quantiles(u, w, count, out)


@kernel
def invert_probabilities(probabilities: Array, out: Array) -> bool:
    """For any doubles. It returns False, with `out` incomplete, if one is not inside (0, 1)."""
    q = allocate_stack(PADDED_BATCH, np.float64)
    w = allocate_stack(PADDED_BATCH, np.float64)
    for done in range(0, probabilities.size, BATCH):
        count = min(BATCH, probabilities.size - done)
        store(q, count, splat_wide(0.5))
        for i in range(count):
            q[i] = offset_pointer(probabilities, done)[i]
        for i in range(0, count, WIDE):
            p = load_wide(q, i)
            if to_bitmask(p > 0.0) & to_bitmask(p < 1.0) != ALL_WIDE_LANES:
                return False
            centred, log_term = reduce_probability(p)
            store(q, i, centred)
            store(w, i, log_term)
        _compute_quantiles(q, w, count, q)
        for i in range(count):
            offset_pointer(out, done)[i] = q[i]
    return True


NORMAL = uniform.build_inversion_method("normal inversion", uniform.PHILOX, invert_normal, BATCH)
TRUNCATED_NORMAL = uniform.build_inversion_method("truncated-normal", uniform.PHILOX, _invert_truncated, BATCH)
