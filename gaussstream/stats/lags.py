"""Computes the sum of values[i]·values[i - lag] for every short lag in one pass."""

import numpy as np

from gaussstream.kernel.backends.cpu.memory import load, offset_pointer, store
from gaussstream.kernel.backends.cpu.simd import WIDTH, splat
from gaussstream.kernel.jit import kernel
from gaussstream.kernel.vector import fma
from gaussstream_client.core.fields import Array

MAX_SHORT_LAG = 64  # This is twice the stride of one lane's values, and a multiple of 4·WIDTH.
_TILE_SIZE = 2048  # A tile of values stays in the CPU cache while all lags are processed.


@kernel
def _accumulate_lag_products(values: Array, partial_sums: Array) -> None:
    """Add each lag's products to its WIDTH partial sums. Lags that are WIDTH apart share their loads."""
    data = offset_pointer(values, 0)
    for start in range(MAX_SHORT_LAG, values.size, _TILE_SIZE):
        for group in range(0, MAX_SHORT_LAG, 4 * WIDTH):
            for lag in range(group + 1, group + WIDTH + 1):
                sum0 = sum1 = sum2 = sum3 = splat(0.0)
                lagged1 = load(data, start - lag - WIDTH)
                lagged2 = load(data, start - lag - 2 * WIDTH)
                lagged3 = load(data, start - lag - 3 * WIDTH)
                for i in range(start, min(start + _TILE_SIZE, values.size), WIDTH):
                    current = load(data, i)
                    lagged0 = load(data, i - lag)
                    sum0 = fma(current, lagged0, sum0)
                    sum1 = fma(current, lagged1, sum1)
                    sum2 = fma(current, lagged2, sum2)
                    sum3 = fma(current, lagged3, sum3)
                    lagged1, lagged2, lagged3 = lagged0, lagged1, lagged2
                for k, total in enumerate((sum0, sum1, sum2, sum3)):
                    sums = offset_pointer(partial_sums, (lag - 1 + k * WIDTH) * WIDTH)
                    store(sums, 0, load(sums, 0) + total)


def sum_lag_products(values: Array) -> Array:
    """Return one sum for each lag from 1 to MAX_SHORT_LAG. The first MAX_SHORT_LAG values are only lagged factors."""
    if values.size % WIDTH:
        values = np.pad(values, (0, -values.size % WIDTH))
    partial_sums = np.zeros((MAX_SHORT_LAG, WIDTH))
    _accumulate_lag_products(values, partial_sums.ravel())
    return np.asarray(partial_sums.sum(axis=1))
