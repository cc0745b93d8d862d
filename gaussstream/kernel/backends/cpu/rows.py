"""Passes over rows of values: negating, scaling, clamping and exponentiating."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gaussstream.kernel.formulas.elementary import exp
from gaussstream.kernel.formulas.scaling import clamp_value, scale_value
from gaussstream.kernel.jit import Array, kernel, kernel_with_gil, set_name

from .batches import prefetch_next_batch
from .memory import allocate_stack, load, offset_pointer, store, store_partial
from .simd import WIDTH, splat


@kernel
def append_negated_rows(rows: Array, row_size: int, skip: int, out: Array) -> None:
    """Each row of `rows` followed by its negation, less the first `skip` values (under two rows)."""
    if row_size == 1:
        z, target = offset_pointer(rows, 0), offset_pointer(out, -skip)
        for i in range(skip, (skip + out.size) // 2):
            target[2 * i] = z[i]
            target[2 * i + 1] = -z[i]
        if skip:
            out[0] = -z[0]
        if (skip + out.size) % 2:
            out[-1] = rows[-1]
        return
    source = 0
    sign = 1.0 if skip < row_size else -1.0
    column = skip % row_size
    done = 0
    while done < out.size:
        run_length = min(row_size - column, out.size - done)
        z, target = offset_pointer(rows, source + column), offset_pointer(out, done)
        if run_length >= WIDTH:
            prefetch_next_batch(target, 0, run_length)
        for i in range(run_length):
            target[i] = sign * z[i]
        source += row_size if sign < 0 else 0
        done += run_length
        sign = -sign
        column = 0


def _build_column_kernel(
    name: str, apply: Callable[[float, float, float], Any]
) -> Callable[[Array, Array, int, Array], None]:
    """A kernel that replaces each value z by `apply(z, a, b)`, cycling through `a` and `b` from index `column`."""

    @kernel
    @set_name(name)
    def apply_to_columns(a: Array, b: Array, column: int, values: Array) -> None:
        for start in range(-column, values.size, a.size):
            z = offset_pointer(values, start)
            for i in range(max(-start, 0), min(a.size, values.size - start)):
                z[i] = apply(z[i], offset_pointer(a, 0)[i], offset_pointer(b, 0)[i])

    return apply_to_columns


scale_columns = _build_column_kernel("scale_columns", scale_value)
clamp_columns = _build_column_kernel("clamp_columns", clamp_value)


@kernel
def exponentiate(values: Array) -> None:
    z = offset_pointer(values, 0)
    tail_start = values.size - values.size % WIDTH
    for i in range(0, tail_start, WIDTH):
        store(z, i, exp(load(z, i)))
    tail = allocate_stack(WIDTH, np.float64)
    store(tail, 0, splat(0.0))
    for i in range(tail_start, values.size):
        tail[i - tail_start] = z[i]
    store_partial(z, tail_start, exp(load(tail, 0)), values.size - tail_start)


@kernel_with_gil
def multiply_and_add(values: Array, first: int, shift: float, scale: float, out: Array) -> None:
    """Rounded twice, as NumPy would, whose two calls take far longer on a few values."""
    z = offset_pointer(values, first)
    for i in range(out.size):
        out[i] = z[i] * scale + shift
