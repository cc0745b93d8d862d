"""Sobol points, each dimension with a random linear scramble and shift, in an order that is scrambled too."""

from collections.abc import Callable

import numpy as np

from gaussstream.kernel.formulas.sobol import (
    BITS,
    ONE,
    compute_flips,
    compute_upper_flips,
    hash_counter,
    hash_flip_tree,
)
from gaussstream.kernel.formulas.uniforms import to_uniform
from gaussstream.kernel.jit import Array, inline, kernel, set_name, subroutine

from .batches import BATCH, PADDED_BATCH, SamplingMethod
from .memory import Pointer, allocate_stack, load, offset_pointer, store, store_partial
from .output import OutputTransform, build_output_loop
from .simd import WIDTH, splat_wide

SobolKernel = Callable[..., None]

_LOW_BITS = 4  # All combinations of these are tabulated, so most points cost one exclusive or.
# Rows of a table, whose columns are dimensions. The direction numbers come first.
_COMBINATIONS = BITS
_SHIFT = _COMBINATIONS + 2**_LOW_BITS
TABLE_ROWS = _SHIFT + 1


@kernel
def extend_direction_numbers(polynomials: Array, numbers: Array) -> None:
    """Complete each column's initial numbers m by its polynomial's recurrence, and align them as binary fractions."""
    for column in range(polynomials.size):
        polynomial = polynomials[column]
        degree = 0
        while polynomial >> (degree + 1):
            degree += 1
        for j in range(degree, BITS):
            m = numbers[j - degree, column] if degree else ONE
            for lag in range(1, degree + 1):
                if (polynomial >> (degree - lag)) & 1:
                    m ^= numbers[j - lag, column] << np.uint64(lag)
            numbers[j, column] = m
        for j in range(BITS):
            numbers[j, column] <<= np.uint64(63 - j)


@kernel
def scramble_directions(key0: int, key1: int, first_dimension: int, directions: Array, table: Array) -> None:
    """Fill a zeroed table. Each bit of a direction number flips that bit, and random ones below it."""
    dimension_count = directions.shape[1]
    flips = offset_pointer(table, _SHIFT * table.shape[1])  # Free until the end.
    for digit in range(BITS):
        shift = np.uint64(63 - digit)
        for i in range(dimension_count):
            noise = hash_counter(key0, key1, 2 * (64 * (first_dimension + i) + digit))
            flips[i] = (ONE << shift) | (noise & ((ONE << shift) - ONE))
        for j in range(digit, BITS):
            for i in range(dimension_count):
                table[j, i] ^= flips[i] * ((directions[j, i] >> shift) & ONE)
    for bit in range(_LOW_BITS):
        for combination in range(_COMBINATIONS, _COMBINATIONS + 2**bit):
            for i in range(dimension_count):
                table[combination + 2**bit, i] = table[combination, i] ^ table[bit, i]
    for i in range(dimension_count):
        table[_SHIFT, i] = hash_counter(key0, key1, 2 * (64 * (first_dimension + i) + 63))


@inline
def _xor_row(base: Pointer, row: Pointer, count: int) -> None:
    for i in range(0, count, WIDTH):
        store(base, i, load(base, i) ^ load(row, i))


def _build_batch_transform(method: SamplingMethod, transform: OutputTransform) -> Callable[..., None]:
    invert = method.invert
    is_identity = transform.is_identity
    write_output = build_output_loop(transform)

    @subroutine
    def transform_batch(parameters: Pointer, values: Pointer, count: int) -> None:
        """Replace up to a batch of uniforms by values of the distribution."""
        u = values
        if count < BATCH:
            u = allocate_stack(PADDED_BATCH, np.float64)
            store(u, count, splat_wide(0.5))
            for i in range(count):
                u[i] = values[i]
        invert(u, count, parameters, allocate_stack(BATCH, np.float64), u)
        if count < BATCH or not is_identity(parameters):
            write_output(u, 0, count, parameters, values)

    return transform_batch


def build_sobol_kernel(name: str, method: SamplingMethod, transform: OutputTransform) -> SobolKernel:
    """Each batch of uniforms is transformed while it is in the cache."""
    transform_batch = _build_batch_transform(method, transform)

    @kernel
    @set_name(name)
    def fill_points(
        key0: int,
        key1: int,
        table: Array,
        parameters: Array,
        first_row: int,
        column: int,
        count: int,
        stride: int,
        out: Array,
    ) -> None:
        """`count` columns of the table, in as many rows of `stride` values as `out` has or begins.

        The rest of each row already contains uniforms. The table has WIDTH spare columns.
        """
        width = table.shape[1]
        base = np.zeros(
            count + WIDTH, np.uint64
        )  # The shift, and the direction numbers of the last Gray code's upper bits.
        _xor_row(offset_pointer(base, 0), offset_pointer(table, _SHIFT * width + column), count)
        last_gray = upper_flips = 0
        tree = ONE
        tail_start = count - count % WIDTH
        done = 0
        for row in range(first_row, first_row + (out.size + stride - 1) // stride):
            if row == first_row or row % 64 == 0:
                upper_flips = compute_upper_flips(key0, key1, row)
                tree = hash_flip_tree(key0, key1, row, 0)
            index = row ^ upper_flips ^ compute_flips(tree, row & 63)
            gray = index ^ (index >> 1)
            changed_bits = (gray ^ last_gray) >> _LOW_BITS
            last_gray = gray
            bit = _LOW_BITS
            while changed_bits:
                if changed_bits & 1:
                    _xor_row(offset_pointer(base, 0), offset_pointer(table, bit * width + column), count)
                changed_bits >>= 1
                bit += 1
            low = offset_pointer(table, (_COMBINATIONS + gray % 2**_LOW_BITS) * width + column)
            target = offset_pointer(out, (row - first_row) * stride)
            for i in range(0, tail_start, WIDTH):
                store(target, i, to_uniform(load(offset_pointer(base, 0), i) ^ load(low, i)))
            store_partial(
                target,
                tail_start,
                to_uniform(load(offset_pointer(base, 0), tail_start) ^ load(low, tail_start)),
                count - tail_start,
            )
            while min((row + 1 - first_row) * stride, out.size) - done >= BATCH:
                transform_batch(offset_pointer(parameters, 0), offset_pointer(out, done), BATCH)
                done += BATCH
        transform_batch(offset_pointer(parameters, 0), offset_pointer(out, done), out.size - done)

    return fill_points
