"""Blocking reads from a source, made thread-safe and interrupt-safe by optimistic concurrency control.

Every read first *peeks*: it computes its result from `position` and modifies only caches. Then, if `position` is
unchanged, it *commits*: it advances `position` and returns. CPython runs signal handlers and switches threads only at
calls and backward jumps, and there is none between that comparison and the return. So an exception at any point
leaves `position` unchanged, each row is returned to exactly one thread, and a small read needs no lock.

Each public method therefore repeats the commit code: a shared helper could be interrupted as it returns, after
advancing `position`. For the same reason, a batched read takes its result with `for`, which is not a call like `next`.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, TypeVar, cast, overload

import numpy as np
from numpy import empty
from numpy.typing import ArrayLike, DTypeLike

from ..fields import Array, Spec
from . import tracing
from .cursor import StreamAttributes
from .numpy_methods import (
    DEFAULT_LOC,
    DEFAULT_SCALE,
    FLOAT64,
    ROUNDING_PROBE,
    SCALAR_TYPES,
    peek_normal,
    peek_standard_normal,
)
from .source_cursor import SourceCursor, ValueSource

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
Size = int | np.integer[Any] | tuple[int, ...] | list[int] | Array


def lock_if_free_threaded(method: F) -> F:
    """Without the GIL, threads can interleave at any instruction, so the method must run under the cursor's lock."""
    if getattr(sys, "_is_gil_enabled", lambda: True)():
        return method

    @functools.wraps(method)
    def call_with_lock(self: "Reader", *args: Any, **options: Any) -> Any:
        self._cursor.check_usable()
        with self._cursor.lock:
            return method(self, *args, **options)

    return cast(F, call_with_lock)


class Reader(StreamAttributes):
    """Safe to share between threads, and to interrupt."""

    _cursor: SourceCursor
    _accepts_index_arrays = False  # Whether an index may contain an array.

    def __init__(self, spec: Spec, source: ValueSource) -> None:
        self._cursor = SourceCursor(spec, source)
        self._fast_path_dtype = spec.fast_path_dtype

    @lock_if_free_threaded
    def take(self, n: int) -> Array:
        """The next n rows, as a new array of shape (n, *shape). Taking past `stop` raises ValueError."""
        cursor = self._cursor
        while type(n) is int and n == cursor.last_read_size:
            for rows in cursor.batched_arrays:
                return rows
            if not cursor.begin_batch(n):
                break
        start, end, rows = cursor.peek(n)
        while cursor.row != start:
            start, end, rows = cursor.peek_exclusively(cursor.peek, n)
        cursor.row = end
        return rows

    @lock_if_free_threaded
    def fill(self, out: T) -> T:
        """Write the next rows into `out`, in the order of its indices, and return it.

        `out` is a CPU or CUDA array with any strides. It has the stream's dtype, and its shape ends with a row's.
        """
        cursor = self._cursor
        start, end, _ = cursor.peek_into(out, cursor.source.fill)
        while cursor.row != start:
            start, end, _ = cursor.peek_exclusively(cursor.peek_into, out, cursor.source.fill)
        cursor.row = end
        return out

    def rows(self) -> Iterator[Any]:
        """An iterator of single rows, until `stop`: floats, unless rows have a shape."""
        return map(Reader._read_next_row, repeat(self))  # An interrupt would exhaust a generator permanently.

    def chunks(self, size: int | None = None) -> Iterator[Array]:
        """An iterator of arrays of `size` rows (default: about 1 MiB), until `stop`. The last may be shorter."""
        return map(self._read_next_chunk, repeat(self._cursor.spec.resolve_chunk_size(size)))

    @lock_if_free_threaded
    def seek(self, position: int) -> None:
        """Move to any row, in constant time."""
        self._cursor.seek(position)

    def __getitem__(self, index: Any) -> Any:
        """Any selection from the stream, without changing `position`: `source[10, 64:128, :64]`, with rows first.

        It follows NumPy for integers, slices with positive steps and `...`. Rows count from the start of the stream,
        and a slice of them needs an end. A Generator also accepts one array of integers, on any axis.
        """
        cursor = self._cursor
        cursor.check_usable()
        parsed_index = cursor.spec.index(index, self._accepts_index_arrays)
        return parsed_index.reshape_result(cursor.source.read_index(parsed_index))

    @overload
    def standard_normal(self, size: None = None, dtype: DTypeLike = ..., out: None = None) -> float: ...
    @overload
    def standard_normal(self, size: Size, dtype: DTypeLike = ..., out: Array | None = None) -> Array: ...
    @overload
    def standard_normal(self, size: Size | None = None, dtype: DTypeLike = ..., *, out: Array) -> Array: ...
    @lock_if_free_threaded
    def standard_normal(self, size: Any = None, dtype: DTypeLike = np.float64, out: Array | None = None) -> Any:
        """The stream's next values, with the arguments of `numpy.random.Generator.standard_normal`.

        The stream must be of single N(0, 1) values, with no field such as `shape` or `std`.
        """
        cursor = self._cursor
        if dtype is self._fast_path_dtype and out is None:
            while size is None:
                for value in cursor.batched_floats:
                    return value
                if cursor.last_read_size is not None or not cursor.begin_batch(None):
                    break
            while type(size) is int and size == cursor.last_read_size:
                for values in cursor.batched_arrays:
                    return values
                if not cursor.begin_batch(size):
                    break
        start, end, result = peek_standard_normal(cursor, size, dtype, out)
        while cursor.row != start:
            start, end, result = cursor.peek_exclusively(peek_standard_normal, cursor, size, dtype, out)
        cursor.row = end
        return result

    @overload
    def normal(self, loc: float = ..., scale: float = ..., size: None = None) -> float: ...
    @overload
    def normal(self, loc: ArrayLike = ..., scale: ArrayLike = ..., size: Size | None = None) -> Array: ...
    @lock_if_free_threaded
    def normal(self, loc: Any = DEFAULT_LOC, scale: Any = DEFAULT_SCALE, size: Any = None) -> Any:
        """loc + scale·z for the stream's next values z, with the arguments of `numpy.random.Generator.normal`."""
        cursor = self._cursor
        is_fast_path = type(loc) in SCALAR_TYPES and type(scale) in SCALAR_TYPES and self._fast_path_dtype is FLOAT64
        # The last condition is `_check_rounding_mode`, inlined.
        if is_fast_path and scale >= 0.0 and 1.0 + ROUNDING_PROBE == 1.0 - ROUNDING_PROBE:
            while size is None:
                for z in cursor.batched_floats:
                    return z * scale + loc
                if cursor.last_read_size is not None or not cursor.begin_batch(None):
                    break
            if tracing.is_jax_imported:
                tracing.reject_jax_trace()
            cache_start, cache_end, rows = cursor.cache
            start = cursor.row
            if type(size) is int and cache_start <= start < (end := start + size) <= cache_end:
                result = empty(size)
                cursor.source.multiply_and_add(rows, start - cache_start, loc * 1.0, scale * 1.0, result)
                if cursor.row == start:
                    cursor.row = end
                    return result
        start, end, result = peek_normal(cursor, loc, scale, size)
        while cursor.row != start:
            start, end, result = cursor.peek_exclusively(peek_normal, cursor, loc, scale, size)
        cursor.row = end
        return result

    @lock_if_free_threaded
    def _read_next_row(self) -> Any:
        """The next row: a float, unless rows have a shape."""
        for value in self._cursor.batched_floats:
            return value
        cursor = self._cursor
        if cursor.last_read_size is None and cursor.begin_batch(None):
            for value in cursor.batched_floats:
                return value
        start, end, row = cursor.peek_row() if cursor.spec.row_shape else cursor.peek_float(True)
        while cursor.row != start:
            start, end, row = cursor.peek_exclusively(cursor.peek_row)
        cursor.row = end
        return row

    @lock_if_free_threaded
    def _read_next_chunk(self, size: int) -> Array:
        cursor = self._cursor
        start, end, rows = cursor.peek(size, True)
        while cursor.row != start:
            start, end, rows = cursor.peek_exclusively(cursor.peek, size, True)
        cursor.row = end
        return rows
