"""Tests that values are independent and N(0, 1), in constant memory for any sample size."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gaussstream.io.extras import require_extra
from gaussstream.kernel.backends.cpu.methods.lanes import BLOCK
from gaussstream.kernel.jit import kernel
from gaussstream_client.core.fields import Array

from .lags import MAX_SHORT_LAG, sum_lag_products

with require_extra("lab"):
    from scipy import special, stats

MIN_SAMPLE_SIZE = 1000
MIN_P_VALUE = 1e-5  # With 15 tests, the false-positive rate for a large sample is below 1 in 5,000.

_TAIL_SIGMAS = (3, 4, 5, 6)
_BIN_COUNT = 256
_PAIR_BIN_COUNT = 16
_BIN_EDGES = np.append(special.ndtri(np.arange(1, _BIN_COUNT) / _BIN_COUNT), np.inf)
# The lookup grid is finer than any bin, so the bin of a cell's left edge and one comparison determine a value's bin.
_CELLS_PER_UNIT = 128
_GRID_LIMIT = 3
_CELL_EDGES = np.arange(2 * _GRID_LIMIT * _CELLS_PER_UNIT + 1) / _CELLS_PER_UNIT - _GRID_LIMIT
_BINS_BY_CELL = np.searchsorted(_BIN_EDGES, _CELL_EDGES, "right")


class Result(NamedTuple):
    name: str
    statistic: str
    p_value: float

    @property
    def has_passed(self) -> bool:
        return self.p_value >= MIN_P_VALUE


@kernel
def _accumulate_statistics(
    values: Array, sums: Array, bin_counts: Array, pair_counts: Array, tail_counts: Array
) -> None:
    """Add an even number of values to the sums of powers 1 to 4 and of (x² - 1)(y² - 1), and to the counts."""
    sum1 = sum2 = sum3 = sum4 = square_product_sum = previous_square = 0.0
    previous_bin = 0
    for i in range(values.size):
        x = values[i]
        square = x * x
        sum1, sum2, sum3, sum4 = sum1 + x, sum2 + square, sum3 + square * x, sum4 + square * square
        clamped = x
        if not square <= _GRID_LIMIT**2:
            clamped = _GRID_LIMIT if x > 0 else -_GRID_LIMIT
            for k in range(len(_TAIL_SIGMAS)):
                tail_counts[k] += abs(x) > _TAIL_SIGMAS[k]
        bin_index = _BINS_BY_CELL[int((clamped + _GRID_LIMIT) * _CELLS_PER_UNIT)]
        bin_index += clamped >= _BIN_EDGES[bin_index]
        bin_counts[bin_index] += 1
        bin_index //= _BIN_COUNT // _PAIR_BIN_COUNT
        if i & 1:
            pair_counts[previous_bin * _PAIR_BIN_COUNT + bin_index] += 1
            square_product_sum += (square - 1) * (previous_square - 1)
        previous_bin, previous_square = bin_index, square
    sums += np.array([sum1, sum2, sum3, sum4, square_product_sum])


def _run_z_test(name: str, total: float, count: int, variance: float = 1.0, expected_value: float = 0.0) -> Result:
    """`total` is the sum of `count` terms that have mean 0 and this `variance` under the null hypothesis."""
    p_value = 2 * stats.norm.sf(abs(total) / math.sqrt(count * variance))
    return Result(name, f"{expected_value + total / count:.6g}", float(p_value))


def _run_chi_square_test(name: str, counts: Array) -> Result:
    """The test is two-sided, because an improbably close fit is also evidence against randomness."""
    statistic = float(stats.chisquare(counts.ravel()).statistic)
    degrees_of_freedom = counts.size - 1
    p_value = 2 * min(stats.chi2.sf(statistic, degrees_of_freedom), stats.chi2.cdf(statistic, degrees_of_freedom))
    return Result(name, f"{statistic:.1f} on {degrees_of_freedom} df", float(p_value))


def _run_tail_test(sigma: int, tail_count: int, sample_size: int) -> Result:
    probability = 2 * special.ndtr(-sigma)
    lower_tail = stats.binom.cdf(tail_count, sample_size, probability)
    upper_tail = stats.binom.sf(tail_count - 1, sample_size, probability)
    p_value = min(2 * min(lower_tail, upper_tail), 1.0)
    return Result(f"beyond {sigma} sigma", f"{tail_count} for {sample_size * probability:.1f}", float(p_value))


def _run_short_lag_test(product_sums: Array, sample_size: int) -> Result:
    """Test the most extreme short lag. The sums are uncorrelated, so the p-value has the Šidák correction."""
    term_counts = sample_size - np.arange(1, MAX_SHORT_LAG + 1)
    i = int(np.argmax(np.abs(product_sums) / np.sqrt(term_counts)))
    result = _run_z_test(f"correlation at lags 1 to {MAX_SHORT_LAG}", float(product_sums[i]), int(term_counts[i]))
    p_value = -special.expm1(special.xlog1py(MAX_SHORT_LAG, -result.p_value))
    return Result(result.name, f"{result.statistic} at lag {i + 1}", abs(float(p_value)))


def _compute_dot_product(x: Array, y: Array) -> float:
    return float(np.einsum("i,i", x, y))  # BLAS threads busy-wait, and would take CPU time from a local server.


def run_correlation_test(name: str, chunk_pairs: Iterable[tuple[Array, Array]]) -> Result:
    total = 0.0
    count = 0
    for x, y in chunk_pairs:
        total += _compute_dot_product(x, y)
        count += x.size
    return _run_z_test(name, total, count)


class Battery:
    def __init__(self) -> None:
        self.sample_size = 0
        self._sums = np.zeros(5)
        self._short_lag_sums = np.zeros(MAX_SHORT_LAG)
        self._block_lag_sum = 0.0
        self._bin_counts = np.zeros(_BIN_COUNT, np.int64)
        self._pair_counts = np.zeros(_PAIR_BIN_COUNT**2, np.int64)
        self._tail_counts = np.zeros(len(_TAIL_SIGMAS), np.int64)
        self._history = np.zeros(BLOCK)  # The initial zeros do not contribute to the lag sums.

    def add_values(self, values: Array) -> None:
        window = np.concatenate([self._history, values])
        self._short_lag_sums += sum_lag_products(window[BLOCK - MAX_SHORT_LAG :])
        self._block_lag_sum += _compute_dot_product(window[BLOCK:], window[:-BLOCK])
        start = BLOCK - self.sample_size % 2  # An unpaired last value is deferred to the next call.
        self.sample_size += values.size
        paired_values = window[start : window.size - self.sample_size % 2]
        _accumulate_statistics(paired_values, self._sums, self._bin_counts, self._pair_counts, self._tail_counts)
        self._history = window[-BLOCK:].copy()

    def compute_results(self) -> list[Result]:
        if self.sample_size < MIN_SAMPLE_SIZE:
            raise ValueError(f"the sample size is {self.sample_size}; the tests require at least {MIN_SAMPLE_SIZE}")
        n = self.sample_size - self.sample_size % 2
        sum1, sum2, sum3, sum4, square_product_sum = self._sums.tolist()
        # The terms are Hermite polynomials, which are uncorrelated. The one of degree k has variance k!.
        results = [
            _run_z_test("mean", sum1, n),
            _run_z_test("variance", sum2 - n, n, 2, expected_value=1),
            _run_z_test("skewness", sum3 - 3 * sum1, n, 6),
            _run_z_test("excess kurtosis", sum4 - 6 * sum2 + 3 * n, n, 24),
        ]
        merge_factor = 1 if n >= 20_000 else 4  # The chi-square approximation needs a large expected count per bin.
        bin_counts = self._bin_counts.reshape(-1, merge_factor).sum(1)
        results.append(_run_chi_square_test("equal-probability bins", bin_counts))
        for sigma, tail_count in zip(_TAIL_SIGMAS, self._tail_counts.tolist(), strict=True):
            results.append(_run_tail_test(sigma, tail_count, n))
        results.append(_run_short_lag_test(self._short_lag_sums, self.sample_size))
        if self.sample_size - BLOCK >= MIN_SAMPLE_SIZE // 2:
            results.append(_run_z_test(f"correlation at lag {BLOCK}", self._block_lag_sum, self.sample_size - BLOCK))
        grid_size = _PAIR_BIN_COUNT // merge_factor
        pair_counts = self._pair_counts.reshape(grid_size, merge_factor, grid_size, merge_factor).sum((1, 3))
        results.append(_run_chi_square_test("pairs: grid", pair_counts))
        results.append(_run_z_test("pairs: correlation of squares", square_product_sum / 2, n // 2))
        return results
