"""One Brownian path at a point of a binary grid: a sum of tent functions, one for each level of the tree.

Times here are fractions of the whole interval.
"""

import math

import numpy as np

from gaussstream.kernel.jit import Array, inline, kernel, kernel_with_gil, subroutine
from gaussstream.kernel.vector import Floats, fma

from .batches import BATCH
from .memory import Pointer, allocate_stack, load, offset_pointer, store, store_partial
from .methods.box_muller import PHILOX
from .simd import WIDTH, iota, splat

_generate_normals = PHILOX.generate
_gather_normals = PHILOX.gather_values
_SCRATCH_SIZE = PHILOX.scratch_size
_MAX_NODES = 64  # For one point.
_MAX_INCREMENT_NODES = 2 * _MAX_NODES
_MAX_OFFSETS = BATCH + WIDTH
_HEIGHTS = np.array([math.sqrt(0.5**level) for level in range(_MAX_NODES)])


@subroutine
def _list_terms(depth: int, time: float, nodes: Pointer, weights: Pointer) -> int:
    """List the nodes of the grid point nearest to `time`, and their weights, coarsest first. Return their count."""
    point = np.int64(np.rint(time * (1 << depth)))
    if point == 0:
        return 0
    nodes[0] = 0
    weights[0] = point / (1 << depth)
    count = 1
    inverse_span = 1.0 / (1 << depth)  # 1/span
    for level in range(depth):
        span = 1 << (depth - level)
        span_offset = point & (span - 1)
        if span_offset == 0:
            break
        nodes[count] = (1 << level) + (point >> (depth - level))
        weights[count] = min(span_offset, span - span_offset) * inverse_span * _HEIGHTS[level]
        inverse_span *= 2.0
        count += 1
    return count


def fits_one_batch(depth: int, size: int) -> bool:
    """Whether `compute_increment` can take `size` components. Component c of a node has the offset node·size + c."""
    return 2 * (depth + 1) * size <= BATCH


@inline
def _compute_weighted_sum(weights: Pointer, z: Pointer, size: int, count: int) -> Floats:
    total = splat(0.0)
    for k in range(count):
        total = fma(weights[k], load(z, k * size), total)
    return total


@kernel_with_gil
def compute_increment(key0: int, key1: int, depth: int, start: float, end: float, scale: float, out: Array) -> None:
    """W(end) - W(start), each rounded first. With few components, the latency of one batch is most of the cost."""
    nodes = allocate_stack(_MAX_INCREMENT_NODES, np.int64)
    weights = allocate_stack(_MAX_INCREMENT_NODES, np.float64)
    offsets = allocate_stack(_MAX_OFFSETS, np.int64)
    z = allocate_stack(_SCRATCH_SIZE, np.float64)
    size = out.size
    start_count = _list_terms(depth, start, nodes, weights)
    end_count = _list_terms(depth, end, offset_pointer(nodes, start_count), offset_pointer(weights, start_count))
    for k in range(start_count + end_count):
        for i in range(0, size, WIDTH):  # The next node overwrites what spills.
            store(offsets, k * size + i, iota(nodes[k] * size + i))
    _gather_normals(z, key0, key1, weights, offsets, (start_count + end_count) * size, z)
    for i in range(0, size, WIDTH):
        start_value = _compute_weighted_sum(weights, offset_pointer(z, i), size, start_count)
        end_value = _compute_weighted_sum(
            offset_pointer(weights, start_count), offset_pointer(z, start_count * size + i), size, end_count
        )
        store_partial(offset_pointer(out, 0), i, end_value * scale - start_value * scale, min(size - i, WIDTH))


@kernel
def compute_value(key0: int, key1: int, depth: int, time: float, scale: float, out: Array) -> None:
    """W(time), for any number of components."""
    nodes = allocate_stack(_MAX_NODES, np.int64)
    weights = allocate_stack(_MAX_NODES, np.float64)
    z = allocate_stack(_SCRATCH_SIZE, np.float64)
    sums = allocate_stack(BATCH, np.float64)
    count = _list_terms(depth, time, nodes, weights)
    for first in range(0, out.size, BATCH - 2):
        length = min(BATCH - 2, out.size - first)
        for i in range(length):
            sums[i] = 0.0
        for k in range(count):
            start = nodes[k] * out.size + first
            odd = start & 1
            _generate_normals(nodes, z, key0, key1, weights, start - odd, odd, odd + length, z)
            weight = weights[k]
            for i in range(length):
                sums[i] = fma(weight, z[odd + i], sums[i])
        target = offset_pointer(out, first)
        for i in range(length):
            target[i] = scale * sums[i]
