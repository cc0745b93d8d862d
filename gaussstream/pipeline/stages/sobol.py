"""The source for method="sobol": each row is a point."""

from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from gaussstream.distributions import get_distribution
from gaussstream.kernel.backends.cpu import sobol
from gaussstream.kernel.backends.cpu.simd import WIDTH
from gaussstream.kernel.formulas.sobol import BITS
from gaussstream_client.core.fields import Array, Spec

from ..keys import derive_key
from .source import get_kernel_config
from .stage import Stage, Step

DIMENSIONS = 4096  # Later ones are pseudo-random.
_JOE_KUO_PATH = Path(__file__).parents[2] / "stages/joe-kuo.txt"  # The algorithm pages publish this path.


@cache
def _load_direction_numbers(count: int) -> Array:
    """A column for each of the first `count` dimensions."""
    polynomials = np.ones(count, np.int64)  # The first dimension is not in the file: all its numbers m are 1.
    numbers = np.zeros((BITS, count), np.uint64)
    with _JOE_KUO_PATH.open() as file:
        lines = (line for line in file if not line.startswith("#"))
        for column, line in enumerate(islice(lines, count - 1), 1):
            _, degree, middle, *initial = map(int, line.split())
            polynomials[column] = 1 << degree | middle << 1 | 1
            numbers[:degree, column] = initial
    sobol.extend_direction_numbers(polynomials, numbers)
    return numbers


def get_direction_numbers(first: int, stop: int) -> Array:
    return _load_direction_numbers(512 if stop <= 512 else DIMENSIONS)[:, first:stop].copy()


class Sobol(Stage):
    """Rows of `size` values, from dimension `first` on. Each level of a bridge has one of these."""

    tile = Step.tile

    def __init__(self, spec: Spec, level: int, first: int, size: int) -> None:
        tag = get_distribution(spec.distribution).key_tag
        self._key = derive_key("sobol", tag, spec.seed, spec.stream)
        self._padding_key = derive_key("sobol", f"{tag}/later/{level}", spec.seed, spec.stream)
        self._size = size
        self._dimensions = min(max(DIMENSIONS - first, 0), size)
        self._first = first
        self._table: Array | None = None
        self.table_bytes = 8 * sobol.TABLE_ROWS * (self._dimensions + WIDTH)
        self._config = get_kernel_config(spec.distribution, "sobol", spec.parameters, spec.dtype, 0.0, 1.0, False)
        self._padding = get_kernel_config("uniform", "philox", (0.0, 1.0))  # For the dimensions past the table.
        self.kernel_names = (f"{self._padding.kernels.name} float64", f"{self._config.kernels.name} sobol")
        self.nanoseconds = 5.0

    def drop_table(self) -> None:
        """The next `fill` builds it again. One in progress keeps its own reference."""
        self._table = None

    def _build_table(self) -> Array:
        table = np.zeros((sobol.TABLE_ROWS, self._dimensions + WIDTH), np.uint64)
        if self._dimensions:
            sobol.scramble_directions(
                *self._key, self._first, get_direction_numbers(self._first, self._first + self._dimensions), table
            )
        return table

    def fill(self, offset: int, out: Array) -> None:
        table = self._table
        if table is None:
            table = self._table = self._build_table()
        if self._dimensions < self._size:
            self._padding.kernels.fill(*self._padding_key, self._padding.parameters, offset, out)
        fill_points, parameters = self._config.kernels.fill_sobol, self._config.parameters
        done = 0
        while done < out.size:
            row, column = divmod(offset + done, self._size)
            remaining = out.size - done
            stride = min(self._size - column, remaining)
            length = stride if stride < self._size else remaining - remaining % self._size
            column = min(column, self._dimensions)
            count = min(stride, self._dimensions - column)
            fill_points(*self._key, table, parameters, row, column, count, stride, out[done : done + length])
            done += length
