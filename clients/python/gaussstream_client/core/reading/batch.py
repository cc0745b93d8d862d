"""Precomputed results for a small read that is repeated.

Creating them in bulk costs half as much, and taking one from an iterator needs no arithmetic on the position.
"""

from collections.abc import Iterator
from operator import length_hint
from typing import Any

import numpy as np

from ..fields import Array

MIN_REPEAT_COUNT = 16
_MAX_BATCH_LENGTH = 512
_MAX_VALUES_PER_RESULT = 4096


class Batch:
    """Results of `size` rows each, or floats if `size` is None, starting at row `start`."""

    __slots__ = ("_end", "_step", "results")

    def __init__(self, start: int, rows: Array, size: int | None, result_count: int) -> None:
        self._step = size or 1
        self._end = start + result_count * self._step
        rows = rows[: result_count * self._step]
        if size is None:
            results = rows.tolist()
        else:
            results = list(map(np.ndarray.copy, rows.reshape(result_count, size, *rows.shape[1:])))
        self.results: Iterator[Any] = iter(results)

    @property
    def position(self) -> int:
        return self._end - self._step * length_hint(self.results)


def compute_batch_length(size: int | None, row_size: int, repeat_count: int, cached_row_count: int) -> int:
    """Return the number of results to precompute: no more than have been read already, so at most half are wasted."""
    if size is None:
        return min(repeat_count, _MAX_BATCH_LENGTH, cached_row_count)
    if 0 < size * row_size <= _MAX_VALUES_PER_RESULT:
        return min(repeat_count, _MAX_BATCH_LENGTH, cached_row_count // size)
    return 0
