"""A matrix times many vectors, with the same bits everywhere, which BLAS does not guarantee."""

import numpy as np

from gaussstream.kernel.jit import Array, kernel, subroutine
from gaussstream.kernel.vector import fma

from .batches import prefetch_next_batch
from .memory import Pointer, allocate_stack, load, offset_pointer, store, store_partial
from .simd import WIDTH, splat

PANEL = 2 * WIDTH  # Components of A·z computed together, for each of `GROUP` vectors z.
GROUP = 6


def split_into_panels(matrix: Array) -> Array:
    """PANEL rows at a time, transposed. The last panel is padded with zeros."""
    row_count, column_count = matrix.shape
    full_count, remainder = divmod(row_count, PANEL)
    panels = np.zeros((full_count + bool(remainder), column_count, PANEL))
    panels[:full_count] = matrix[: full_count * PANEL].reshape(full_count, PANEL, column_count).transpose(0, 2, 1)
    panels[full_count:, :, :remainder] = matrix[full_count * PANEL :].T
    return panels


def pack_panels(matrix: Array) -> tuple[Array, Array]:
    """The matrix as `multiply_vectors` reads it: its panels, and the column at which each one's zeros begin."""
    panels = split_into_panels(matrix)
    depths = (panels.any(axis=2) * np.arange(1, matrix.shape[1] + 1)).max(axis=1)
    return panels.reshape(-1), depths.astype(np.int64)


@subroutine
def _multiply_groups(
    panel: Pointer, depth: int, mean: Pointer, z: Pointer, k: int, count: int, out: Pointer, d: int, capacity: int
) -> None:
    """A partial panel spills into the following vectors, but not past `capacity` values."""
    mean0 = load(mean, 0)
    mean1 = load(mean, WIDTH)
    for vector in range(0, count, GROUP):
        source = offset_pointer(z, vector * k)
        # Twelve named sums, because Numba keeps only variables in registers.
        a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = e0 = e1 = f0 = f1 = splat(0.0)
        for j in range(depth):
            l0, l1 = load(panel, j * PANEL), load(panel, j * PANEL + WIDTH)
            a0, a1 = fma(l0, source[j], a0), fma(l1, source[j], a1)
            b0, b1 = fma(l0, source[j + k], b0), fma(l1, source[j + k], b1)
            c0, c1 = fma(l0, source[j + 2 * k], c0), fma(l1, source[j + 2 * k], c1)
            d0, d1 = fma(l0, source[j + 3 * k], d0), fma(l1, source[j + 3 * k], d1)
            e0, e1 = fma(l0, source[j + 4 * k], e0), fma(l1, source[j + 4 * k], e1)
            f0, f1 = fma(l0, source[j + 5 * k], f0), fma(l1, source[j + 5 * k], f1)
        sums = (a0, a1, b0, b1, c0, c1, d0, d1, e0, e1, f0, f1)
        if (vector + GROUP - 1) * d + PANEL <= capacity:
            for i in range(GROUP):
                store(out, (vector + i) * d, sums[2 * i] + mean0)
                store(out, (vector + i) * d + WIDTH, sums[2 * i + 1] + mean1)
                prefetch_next_batch(out, (vector + i) * d, PANEL)
        else:
            for i in range(GROUP):
                start = (vector + i) * d
                store_partial(out, start, sums[2 * i] + mean0, min(capacity - start, WIDTH))
                store_partial(out, start + WIDTH, sums[2 * i + 1] + mean1, min(max(capacity - start - WIDTH, 0), WIDTH))


@subroutine
def _multiply_single(panel: Pointer, depth: int, mean: Pointer, z: Pointer, out: Pointer) -> None:
    sum0 = sum1 = splat(0.0)
    for j in range(depth):
        sum0 = fma(load(panel, j * PANEL), z[j], sum0)
        sum1 = fma(load(panel, j * PANEL + WIDTH), z[j], sum1)
    store(out, 0, sum0 + load(mean, 0))
    store(out, WIDTH, sum1 + load(mean, WIDTH))


@kernel
def multiply_vectors(panels: Array, depths: Array, mean: Array, k: int, z: Array, first: int, out: Array) -> None:
    """out = A·z + mean for each vector of k values in z, every sum taken from zero in index order.

    For a single vector, `out` may receive only some components, from `first` on.
    """
    count = z.size // k
    d = out.size // count
    grouped_count = count - count % GROUP
    single_product = allocate_stack(PANEL, np.float64)
    panel_range = range((first + d - 1) // PANEL, first // PANEL - 1, -1)  # The one that spills goes first.
    for panel in panel_range:
        first_row = panel * PANEL
        columns = offset_pointer(panels, first_row * k)
        _multiply_groups(
            columns,
            depths[panel],
            offset_pointer(mean, first_row),
            offset_pointer(z, 0),
            k,
            grouped_count,
            offset_pointer(out, first_row),
            d,
            out.size - first_row,
        )
    for panel in panel_range:
        first_row = panel * PANEL
        for vector in range(grouped_count, count):
            _multiply_single(
                offset_pointer(panels, first_row * k),
                depths[panel],
                offset_pointer(mean, first_row),
                offset_pointer(z, vector * k),
                single_product,
            )
            for i in range(max(first_row, first), min(first_row + PANEL, first + d)):
                out[vector * d + i - first] = single_product[i - first_row]
