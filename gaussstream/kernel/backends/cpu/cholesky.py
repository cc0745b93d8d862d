"""Cholesky elimination, with the same bits everywhere, which LAPACK does not guarantee."""

import numpy as np

from gaussstream.kernel.jit import Array, kernel, subroutine
from gaussstream.kernel.vector import fma

from .matrix import PANEL, split_into_panels
from .memory import Pointer, allocate_stack, load, offset_pointer, store
from .simd import WIDTH


@subroutine
def _subtract_earlier_panels(panel: Pointer, pivots: Pointer, first_column: int) -> None:
    """Apply all earlier columns to the PANEL from `first_column`, four at a time. `pivots` is those rows' panel."""
    for j in range(0, PANEL, 4):
        target = offset_pointer(panel, (first_column + j) * PANEL)
        a0, a1 = load(target, 0), load(target, WIDTH)
        b0, b1 = load(target, PANEL), load(target, PANEL + WIDTH)
        c0, c1 = load(target, 2 * PANEL), load(target, 2 * PANEL + WIDTH)
        d0, d1 = load(target, 3 * PANEL), load(target, 3 * PANEL + WIDTH)
        for q in range(0, first_column * PANEL, PANEL):
            l0, l1 = load(panel, q), load(panel, q + WIDTH)
            weights = offset_pointer(pivots, q + j)
            a0, a1 = fma(l0, -weights[0], a0), fma(l1, -weights[0], a1)
            b0, b1 = fma(l0, -weights[1], b0), fma(l1, -weights[1], b1)
            c0, c1 = fma(l0, -weights[2], c0), fma(l1, -weights[2], c1)
            d0, d1 = fma(l0, -weights[3], d0), fma(l1, -weights[3], d1)
        sums = (a0, a1, b0, b1, c0, c1, d0, d1)
        for i in range(len(sums)):
            store(target, i * WIDTH, sums[i])


@kernel
def _eliminate_in_order(panels: Array, variance: Array, min_pivot: float) -> bool:
    """Turn the matrix into L, a panel of columns at a time. Each entry still gets its terms in index order."""
    dimension = panels.shape[1]
    roots = allocate_stack(PANEL, np.float64)
    for first_column in range(0, dimension, PANEL):
        pivots = offset_pointer(panels, first_column * dimension)
        for row in range(first_column, dimension, PANEL):
            panel = offset_pointer(panels, row * dimension)
            _subtract_earlier_panels(panel, pivots, first_column)
            for j in range(min(PANEL, variance.size - first_column)):
                column = offset_pointer(panel, (first_column + j) * PANEL)
                for q in range(first_column * PANEL, (first_column + j) * PANEL, PANEL):
                    for i in range(0, PANEL, WIDTH):
                        store(column, i, fma(load(panel, q + i), -pivots[q + j], load(column, i)))
                if row == first_column:
                    if not (variance[first_column + j] > 0 and column[j] / variance[first_column + j] > min_pivot):
                        return False
                    roots[j] = np.sqrt(column[j])
                for i in range(0, PANEL, WIDTH):
                    store(column, i, load(column, i) / roots[j])
    return True


def factor_in_order(cov: Array, min_pivot: float) -> Array | None:
    """Plain Cholesky's L, if every pivot exceeds `min_pivot` times its variance."""
    d = len(cov)
    if not d:
        return cov
    panels = split_into_panels(np.pad(np.tril(cov), ((0, 0), (0, -d % PANEL))))
    if not _eliminate_in_order(panels, cov.diagonal().copy(), min_pivot):
        return None
    return np.tril(panels.transpose(0, 2, 1).reshape(-1, panels.shape[1])[:d, :d])


@kernel
def eliminate_largest_pivots(
    schur: Array, variance: Array, min_pivot: float, max_residual: float, columns: Array
) -> None:
    """Move the largest pivot from the lower triangle of `schur` into `columns` (Lᵀ), while it exceeds `min_pivot`.

    The residual stays in `schur`. It stops once a variance is well below `-max_residual`, since none can increase.
    """
    d = len(schur)
    for _ in range(d):
        q = -1
        largest = min_pivot
        for i in range(d):
            if variance[i] > 0:
                size = schur[i, i] / variance[i]
                if size < -2 * max_residual:
                    return
                if size > largest:
                    q = i
                    largest = size
        if q < 0:
            return
        root = np.sqrt(schur[q, q])
        column = offset_pointer(columns, q * d)
        for i in range(d):
            column[i] = schur[max(i, q), min(i, q)] / root
        for i in range(d):
            row = offset_pointer(schur, i * d)
            weight = -column[i]
            if weight != 0:
                for j in range(i + 1):
                    row[j] = fma(weight, column[j], row[j])
        for i in range(d):
            schur[max(i, q), min(i, q)] = 0.0
