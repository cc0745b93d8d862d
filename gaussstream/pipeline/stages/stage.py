"""The base classes of stages."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from gaussstream.kernel.backends.cpu import runs
from gaussstream_client.core.fields import MAX_OFFSET, Array, Spec

from ..scratch import Scratch
from ..work_limit import check_work_limit

T = TypeVar("T")

_MAX_SPAN_VALUES = 2**16
CALL_NANOSECONDS = 12_000  # The Python overhead of one call to a stage.


def get_cached_table(spec: Spec, name: str, build_table: Callable[[], T]) -> T:
    """Built once for a spec and its copies, since every child and every cropped window has stages of its own."""
    if name not in spec.tables:
        spec.tables[name] = build_table()
    table: T = spec.tables[name]
    return table


class Stage:
    """Immutable, so any number of threads may use it. A new stage needs only `fill`."""

    # Each of these covers the upstream stages too.
    kernel_names: tuple[str, ...] = ()  # Of the kernels that `fill` calls. Each has a known answer.
    gather_kernel_names: tuple[str, ...] = ()  # The same for `gather`.
    nbytes = 0  # Memory that is kept, or that one value needs beyond a fixed amount of scratch space.
    nanoseconds = 3.0  # The approximate time for a value on a slow machine.
    start_cost = 6000  # The number of values that take as long as starting at a new offset.
    tile = MAX_OFFSET  # The maximum length of one `fill`.

    @property
    def start_nanoseconds(self) -> float:
        return self.start_cost * self.nanoseconds

    def fill(self, offset: int, out: Array) -> None:
        """Write the values from `offset` on into a flat, contiguous array. Only the last stages are given float32."""
        raise NotImplementedError

    def fill_in_tiles(self, offset: int, out: Array) -> None:
        """`fill`, for any length."""
        if len(out) <= self.tile:
            self.fill(offset, out)
            return
        for start in range(0, len(out), self.tile):
            check_work_limit()
            self.fill(offset + start, out[start : start + self.tile])

    def estimate_gather_cost(self, length: int, overhead: float) -> float:
        """For a gathered value, relative to one in a long run, if spans would generate `overhead` values for each."""
        return overhead

    def gather(self, starts: Array, length: int, out: Array) -> None:
        """Runs of `length` values from these offsets, which are sorted. Runs that are close are generated together."""
        first = 0
        while first < len(starts):
            check_work_limit()
            end = runs.find_span_end(starts, first, length, self.start_cost, _MAX_SPAN_VALUES)
            target = out[first * length : end * length]
            origin = starts.item(first)
            if end == first + 1:
                self.fill_in_tiles(origin, target)
            else:
                with Scratch(starts.item(end - 1) + length - origin, out.dtype) as span:
                    self.fill_in_tiles(origin, span)
                    runs.copy_runs(span, starts[first:end], length, target)
            first = end

    def gather_unsorted(self, starts: Array, length: int, out: Array) -> None:
        order = np.argsort(starts)
        with Scratch(out.size, out.dtype) as values:
            self.gather(starts[order], length, values)
            out.reshape(-1, length)[order] = values.reshape(-1, length)


class Step(Stage):
    """A stage that changes the values of another."""

    tile = 49_152  # So that values stay in the cache through all steps.
    # Whether its result is independent of the index in a row, apart from the columns of a vector or a matrix.
    supports_cropping = False

    def __init__(self, spec: Spec, upstream: Stage) -> None:
        self._upstream = upstream
        self.kernel_names = (*upstream.kernel_names, type(self).__name__.lower())
        self.nbytes = upstream.nbytes
        self.start_cost = upstream.start_cost + int(CALL_NANOSECONDS / upstream.nanoseconds)
        if upstream.tile != MAX_OFFSET:
            self.tile = upstream.tile
        self.nanoseconds = upstream.nanoseconds

    @staticmethod
    def applies_to(spec: Spec) -> bool:
        raise NotImplementedError
