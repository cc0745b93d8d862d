"""Computes a blocking read's result without advancing the position. `reader.py` explains why."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from numpy import ndarray

from ..cuda.view import DeviceView
from ..fields import Array, Spec
from ..fields.index import Index
from . import tracing
from .batch import MIN_REPEAT_COUNT, Batch, compute_batch_length
from .cursor import EMPTY_CACHE, SMALL_READ_LIMIT, Cursor
from .large_arrays import allocate_array
from .outputs import create_output_view, iterate_flat_chunks

T = TypeVar("T")
PeekResult = tuple[int, int, T]  # The start row, the end row (exclusive) and the result.
DeviceFill = Callable[[int, DeviceView], None]  # Queues the values from an offset on.

_Lock = type(threading.RLock())  # The factory function costs more than the constructor.
_IN_BATCH = -1  # The value of `row` while a batch tracks the position, so that no other read can commit.


class ValueSource(Protocol):
    """A stream's values, as a pure function of their offset."""

    def fill(self, offset: int, out: Array) -> None:
        """Write the values that start at `offset` into a flat array."""

    @property
    def fill_on_device(self) -> DeviceFill | None:
        """None if a CUDA array must receive a copy of the values that `fill` writes."""

    def read_ahead(self, offset: int, count: int) -> Array:
        """Return values from `offset` that are cheap to prefetch for reads of `count`. There may be fewer, or none."""

    def read_index(self, index: Index) -> Array:
        """Return the values at an index, as a flat array."""

    def multiply_and_add(self, values: Array, start: int, shift: float, factor: float, out: Array) -> None:
        """Fill `out` with `values[start:] * factor + shift`, using the fastest available implementation."""


class SourceCursor(Cursor):
    """A cursor that reads its rows from a source, and blocks if necessary."""

    __slots__ = (
        "_batch",
        "_is_cache_enabled",
        "_repeat_count",
        "batched_arrays",
        "batched_floats",
        "last_read_size",
        "lock",
        "source",
    )

    def __init__(self, spec: Spec, source: ValueSource) -> None:
        Cursor.__init__(self, spec)
        self.source = source
        self.lock = _Lock()  # Serialises access to the source. It is reentrant for signal handlers.
        self._is_cache_enabled = True
        self.last_read_size: int | None = 0  # A row count, or None for a float.
        self._repeat_count = 0
        self._batch: Batch | None = None
        # One of these iterates over the batch's results. Taking an item from it is a complete, atomic read.
        self.batched_floats: Iterable[Any] = ()
        self.batched_arrays: Iterable[Array] = ()

    @property
    def position(self) -> int:
        batch = self._batch
        return self.row if batch is None else batch.position

    def seek(self, position: int) -> None:
        position = self.check_position(position)
        self.batched_floats = self.batched_arrays = ()
        self._batch = None
        self._repeat_count = 0
        self.row = position

    def clear_cache(self) -> None:
        self.cache = EMPTY_CACHE
        if self._batch is not None:
            self._end_batch()

    def adopt_current_process(self) -> None:
        self.lock = _Lock()  # The thread that owned it, if any, does not exist in this process.
        self._is_cache_enabled = True
        Cursor.adopt_current_process(self)

    def begin_batch(self, size: int | None) -> bool:
        """Count a repeat of the last read, and return whether a batch of its next results now exists."""
        self._end_batch()
        self._repeat_count += 1
        if self._repeat_count < MIN_REPEAT_COUNT or tracing.is_jax_tracing():
            return False
        cache = cache_start, cache_end, rows = self.cache
        start = self.row
        count = (
            compute_batch_length(size, self.spec.row_size, self._repeat_count, cache_end - start)
            if cache_start <= start
            else 0
        )
        if count <= 0:
            return False
        batch = Batch(start, rows[start - cache_start :], size, count)
        results = tracing.guard_batch(self, batch.results)
        if self.row != start or self.last_read_size != size or self.cache is not cache:
            return False
        self.row = _IN_BATCH
        self._batch = batch
        self._repeat_count += count
        if size is None:
            self.batched_floats = results
        else:
            self.batched_arrays = results
        return True

    def _end_batch(self) -> None:
        while (batch := self._batch) is not None:
            self.batched_floats = self.batched_arrays = ()
            position = batch.position
            if self._batch is batch:
                self._batch = None
                self.row = position

    def peek_exclusively(self, peek: Callable[..., PeekResult[T]], *args: Any) -> PeekResult[T]:
        """Retry after a race. An empty cache makes other threads block on the lock, so a slow read cannot starve."""
        with self.lock:
            try:
                self._is_cache_enabled = False
                self.clear_cache()
                return peek(*args)
            finally:
                self._is_cache_enabled = True

    def peek(self, n: int, is_iterating: bool = False) -> PeekResult[Array]:
        """Peek at n rows. With `is_iterating`, truncate the result at `stop`, and raise StopIteration there."""
        if tracing.is_jax_imported:
            tracing.reject_jax_trace()
        if type(n) is not int:
            return self._fetch_rows(n, is_iterating)
        if self._batch:
            self._end_batch()
        if n != self.last_read_size:
            self.last_read_size = n
            self._repeat_count = 0
        cache_start, cache_end, rows = self.cache
        start = self.row
        end = start + n
        if cache_start <= start and start < end and end <= cache_end:  # Chained comparisons are slower.
            return start, end, rows[start - cache_start : end - cache_start].copy()
        return self._fetch_rows(n, is_iterating)

    def peek_float(self, is_iterating: bool = False) -> PeekResult[float]:
        if tracing.is_jax_imported:
            tracing.reject_jax_trace()
        if self._batch:
            self._end_batch()
        if self.last_read_size is not None:
            self.last_read_size = None
            self._repeat_count = 0
        cache_start, cache_end, rows = self.cache
        start = self.row
        if cache_start <= start and start < cache_end:
            return start, start + 1, rows.item(start - cache_start)
        start, end, rows = self._fetch_rows(1, is_iterating)
        return start, end, rows.item()

    def peek_row(self) -> PeekResult[Any]:
        if not self.spec.row_shape:
            return self.peek_float(True)
        start, end, rows = self.peek(1, True)
        return start, end, rows[0]

    def peek_into(self, out: Any, fill: Callable[[int, Array], None]) -> PeekResult[None]:
        if tracing.is_jax_imported:
            tracing.reject_jax_trace()
        spec = self.spec
        # The usual large fill, with few calls: they take a tenth of the time of 30,000 values.
        is_plain = type(out) is ndarray and out.dtype is spec.dtype and out.size >= SMALL_READ_LIMIT
        if is_plain and out.shape[1:] == spec.row_shape and out.flags.carray:
            self.check_usable()
            with self.lock:
                self.clear_cache()
                start = self.position
                if (end := start + len(out)) <= spec.end:
                    fill(start * spec.row_size, out.ravel())
                    return start, end, None
        view = create_output_view(out, spec)
        n = view.size // spec.row_size
        fill_on_device = self.source.fill_on_device if type(view) is DeviceView else None
        if view.size < SMALL_READ_LIMIT and not fill_on_device:
            start, end, rows = self.peek(n)
            view[...] = rows.reshape(view.shape)
            return start, end, None
        self.check_usable()
        with self.lock:
            self.clear_cache()
            start = self.position
            self.check_row_count(start, n)
            if fill_on_device and isinstance(view, DeviceView):
                fill_on_device(start * spec.row_size, view)
            else:
                for index, chunk in iterate_flat_chunks(view):
                    fill(start * spec.row_size + index, chunk)
            return start, start + n, None

    def _fetch_rows(self, n: int, is_iterating: bool) -> PeekResult[Array]:
        self.check_usable()
        spec = self.spec
        with self.lock:
            self.clear_cache()
            start = self.position
            if is_iterating and not (n := self.clamp_chunk_size(start, n)):
                raise StopIteration
            n = self.check_row_count(start, n)
            offset = start * spec.row_size
            count = n * spec.row_size
            if 0 < count < SMALL_READ_LIMIT and self._is_cache_enabled:
                values = self.source.read_ahead(offset, count)
                if len(values) >= count:
                    return start, start + n, self.cache_rows(start, values)[:n].copy()
            values = allocate_array(count, spec.dtype)
            self.source.fill(offset, values)
            return start, start + n, values.reshape(n, *spec.row_shape) if spec.row_shape else values
