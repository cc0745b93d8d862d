"""The Brownian bridge's loops: halving an even number of steps, and bisecting an odd number."""

import math

import numpy as np

from gaussstream.kernel.formulas.bridge import SQRT_HALF, halve_increment, split_increment
from gaussstream.kernel.jit import Array, kernel, subroutine

from .batches import BATCH, prefetch_next_batch
from .memory import Pointer, allocate_stack, count_to_cache_line, load, offset_pointer, store, store_pairs
from .simd import WIDTH
from .transpose import transpose

_DEPTH_TABLE_SIZE = 4 * 64  # Space for four numbers at each depth.
_TRANSPOSED_WIDTH = 32  # Values that are split together, from as many rows as it takes.


@subroutine
def _halve_once(x: Pointer, e: Pointer, count: int, width: int, out: Pointer) -> None:
    """Each step x of `width` values becomes (x + e)/√2 and then (x - e)/√2. `e` may lie in `out`, from `count` on."""
    remainder = 0
    if width == 1:
        head = min(count_to_cache_line(out) // 2, count)  # A store across two cache lines is slow.
        for i in range(head):
            out[2 * i], out[2 * i + 1] = halve_increment(x[i], e[i])
        remainder = count - (count - head) % WIDTH
        for i in range(head, remainder, WIDTH):
            first_half, second_half = halve_increment(load(x, i), load(e, i))
            store_pairs(out, 2 * i, first_half, second_half)
            prefetch_next_batch(out, 2 * i, 2 * WIDTH)
    elif width < WIDTH:  # Each store spills past its step, and the next overwrites that.
        remainder = max(count - WIDTH, 0) // width * width
        for step in range(0, remainder, width):
            first_half, second_half = halve_increment(load(x, step), load(e, step))
            store(out, 2 * step, first_half)
            store(out, 2 * step + width, second_half)
            prefetch_next_batch(out, 2 * step, WIDTH)
    for step in range(remainder, count, width):
        vector_end = step + width - width % WIDTH
        for i in range(step, vector_end, WIDTH):
            first_half, second_half = halve_increment(load(x, i), load(e, i))
            store(out, step + i, first_half)
            store(out, step + width + i, second_half)
            prefetch_next_batch(out, step + i, WIDTH)
            prefetch_next_batch(out, step + width + i, WIDTH)
        for i in range(vector_end, step + width):
            out[step + i], out[step + width + i] = halve_increment(x[i], e[i])


@kernel
def halve_steps(coarse: Array, levels: int, width: int, values: Array) -> None:
    """Halve steps of `width` values `levels` times. With several levels, a step may expand to BATCH values at most.

    `coarse` contains the steps, and then the noise of each level but the last, which is the upper half of `values`.
    A batch goes through all levels while it is in the L1 cache.
    """
    intermediate = allocate_stack(BATCH, np.float64)
    size = values.size >> levels
    group_size = size if levels == 1 else (BATCH >> levels) // width * width
    last = levels - 1
    for start in range(0, size, group_size):
        count = min(group_size, size - start)
        x = offset_pointer(coarse, start)
        for level in range(last):
            halved = offset_pointer(intermediate, 2 * count << level)
            _halve_once(x, offset_pointer(coarse, (size + start) << level), count << level, width, halved)
            x = halved
        _halve_once(
            x,
            offset_pointer(values, (size + start) << last),
            count << last,
            width,
            offset_pointer(values, start << levels),
        )


@kernel
def select_half(noise: Array, sign: float, values: Array) -> None:
    """Just one of the two steps that `halve_steps` gives."""
    for i in range(values.size):
        values[i] = (values[i] + sign * noise[i]) * SQRT_HALF


@subroutine
def _compute_weights(steps: int, weights: Pointer) -> None:
    """The intervals at one depth have two lengths at most. For each, the left part's fraction and its deviation."""
    depth = 0
    while steps >> depth:
        for extra_step in range(2):
            length = (steps >> depth) + extra_step
            fraction = length // 2 / length
            weights[4 * depth + 2 * extra_step] = fraction
            weights[4 * depth + 2 * extra_step + 1] = math.sqrt(fraction * (length - length // 2))
        depth += 1


@subroutine
def _bisect_row(
    z: Pointer, shifts: Pointer, weights: Pointer, steps: int, first: int, last: int, width: int, x: Pointer
) -> None:
    """The sum over an interval is kept at its first requested step. Right parts are stacked until later."""
    pending = allocate_stack(_DEPTH_TABLE_SIZE, np.int64)
    for i in range(width):
        x[i] = math.sqrt(steps) * z[i]
    vector_end = width - width % WIDTH
    a, b, depth, index = 0, steps, 0, 0
    top = 0
    while True:
        c = (a + b) >> 1
        # At the last depth only intervals of two steps have a rank, and a - index of those lie to the left.
        rank = (1 << depth) + (index if steps >> depth > 1 else a - index)
        e = offset_pointer(z, (rank + shifts[depth]) * width)
        weight_index = 4 * depth + 2 * (b - a - (steps >> depth))
        fraction, deviation = weights[weight_index], weights[weight_index + 1]
        left = offset_pointer(x, (max(a, first) - first) * width)
        right = offset_pointer(x, (max(c, first) - first) * width)  # It replaces an unrequested left part.
        for i in range(0, vector_end, WIDTH):
            first_half, second_half = split_increment(load(left, i), load(e, i), fraction, deviation)
            store(left, i, first_half)
            if c < last:
                store(right, i, second_half)
        for i in range(vector_end, width):
            left[i], remainder = split_increment(left[i], e[i], fraction, deviation)
            if c < last:
                right[i] = remainder
        if b - c > 1 and c < last:
            pending[top], pending[top + 1], pending[top + 2], pending[top + 3] = c, b, depth + 1, 2 * index + 1
            top += 4
        if c - a > 1 and c > first:
            b, depth, index = c, depth + 1, 2 * index
        elif top:
            top -= 4
            a, b, depth, index = pending[top], pending[top + 1], pending[top + 2], pending[top + 3]
        else:
            return


@kernel
def bisect_steps(noise: Array, shifts: Array, steps: int, first: int, last: int, width: int, out: Array) -> None:
    """Steps `first` to `last` of each row in `out`, whose steps have `width` values.

    A row's noise for the interval of rank r at depth d is at step r + shifts[d], and for the whole path at step 0.
    Several narrow rows are transposed, which makes them one row of wider steps.
    """
    row_size = (last - first) * width
    rows = out.size // row_size
    noise_size = noise.size // rows
    weights = allocate_stack(_DEPTH_TABLE_SIZE, np.float64)
    _compute_weights(steps, weights)
    group_size = 1 if width >= _TRANSPOSED_WIDTH else min(rows, _TRANSPOSED_WIDTH if width < 4 else WIDTH)
    if group_size == 1:
        for row in range(rows):
            z = offset_pointer(noise, row * noise_size)
            _bisect_row(
                z, offset_pointer(shifts, 0), weights, steps, first, last, width, offset_pointer(out, row * row_size)
            )
        return
    buffer = np.empty(group_size * (noise_size + row_size))
    for top in range(0, rows, group_size):
        z = offset_pointer(buffer, 0)
        x = offset_pointer(buffer, group_size * noise_size)
        row = min(top, rows - group_size)  # The last rows overlap those before.
        transpose(offset_pointer(noise, row * noise_size), group_size, noise_size, z)
        _bisect_row(z, offset_pointer(shifts, 0), weights, steps, first, last, group_size * width, x)
        transpose(x, row_size, group_size, offset_pointer(out, row * row_size))
