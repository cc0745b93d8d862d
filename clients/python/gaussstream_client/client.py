"""The asyncio client."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Coroutine, Generator
from functools import partial
from time import monotonic
from typing import Any, Generic, NoReturn, Self, TypeVar, Unpack

import numpy as np

from .core.fields import Array
from .core.fields.index import Index
from .core.fields.signatures import declare_keywords
from .core.reading.cursor import SMALL_READ_LIMIT, Cursor, StreamAttributes
from .core.reading.outputs import OutputView, create_output_view, iterate_flat_chunks, mark_modified
from .errors import GaussStreamError
from .options import Options
from .remote import COPY_ERROR_MESSAGE, FORK_ERROR_MESSAGE, AsyncSource

T = TypeVar("T")

_YIELD_INTERVAL = 0.002  # The maximum seconds between yields to the event loop, while reads hit the cache.


async def _raise_stop_iteration() -> NoReturn:
    raise StopAsyncIteration


class StreamIterator(Generic[T]):
    """The result of `rows` or `chunks`. An async generator would be exhausted permanently by a cancellation."""

    def __init__(self, read: Callable[[], Awaitable[T]]) -> None:
        self._read = read

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Awaitable[T]:
        return self._read()

    async def aclose(self) -> None:
        """Finish this iterator. The stream stays open, at the same position."""
        self._read = _raise_stop_iteration


class Stream(StreamAttributes):
    """A stream from a server, for asyncio. Cancelling a read, or timing it out, loses no value.

    Tasks may share it: their reads are serialised. Bare iteration is `chunks(chunk_size)`.
    """

    def __init__(self, url: str, **options: Unpack[Options]) -> None:
        self._remote = AsyncSource(url, options)
        self._cursor = Cursor(self._remote.spec)
        self._lock = asyncio.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._yield_deadline = 0.0
        self._cursor.bind_to_process(FORK_ERROR_MESSAGE)

    async def take(self, n: int) -> Array:
        """The next n rows, as a new array of shape (n, *shape). Taking past `stop` raises ValueError."""
        # This repeats `_take_cached`, because the call would add a tenth to the time of a small read.
        cursor = self._cursor
        cache_start, cache_end, rows = cursor.cache
        start = cursor.row
        if (
            type(n) is int
            and cache_start <= start < (end := start + n) <= cache_end
            and monotonic() < self._yield_deadline
        ):
            result = rows[start - cache_start : end - cache_start].copy()
            cursor.row = end
            return result
        async with self._get_lock():
            return await self._fetch_rows(n)

    async def fill(self, out: T) -> T:
        """Write the next rows into `out`, in the order of its indices, and return it.

        `out` is a CPU or CUDA array with any strides. It has the stream's dtype, and its shape ends with a row's.
        """
        view = create_output_view(out, self._cursor.spec)
        n = view.size // self._cursor.spec.row_size
        try:
            if view.size < SMALL_READ_LIMIT:
                view[...] = (await self.take(n)).reshape(view.shape)
            else:
                async with self._get_lock():
                    await self._fetch_into(view, self._cursor.check_row_count(self._cursor.row, n))
        finally:
            if view is not out:
                mark_modified(out)  # A second time, since another task may have used the tensor while this one waited.
        return out

    def rows(self) -> StreamIterator[Any]:
        """An async iterator of single rows, until `stop`: floats, unless rows have a shape."""
        return StreamIterator(self._read_next_row)

    def chunks(self, size: int | None = None) -> StreamIterator[Array]:
        """An async iterator of arrays of `size` rows (default: about 1 MiB), until `stop`. The last may be shorter."""
        return StreamIterator(partial(self._read_next_chunk, self._cursor.spec.resolve_chunk_size(size)))

    async def seek(self, position: int) -> None:
        """Move to any row. The next read takes one round trip."""
        async with self._get_lock():
            self._cursor.row = self._cursor.check_position(position)

    def __getitem__(self, index: Any) -> Coroutine[Any, Any, Any]:
        """Any selection, in one round trip and without changing `position`: `await stream[10, 64:128, :64]`.

        It follows NumPy for integers, slices with positive steps and `...`. Rows come first. They count from the start
        of the stream, and a slice of them needs an end.
        """
        return self._read_index(self._cursor.spec.index(index))

    async def close(self) -> None:
        """Disconnect. `position` and `checkpoint` still work."""
        self._cursor.close()
        if self._remote.pid == os.getpid() and self._loop and not self._loop.is_closed():
            self._check_loop()
            await self._remote.connection.close()

    async def aclose(self) -> None:
        """The same as `close`, for `contextlib.aclosing` and other code that finalizes an async iterator."""
        await self.close()

    def __iter__(self) -> NoReturn:
        raise TypeError("this stream is asynchronous: use `async for`, or gaussstream_client.sync.connect")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Array:
        return await self._read_next_chunk(self._remote.chunk_size)

    async def __aenter__(self) -> Self:
        self._cursor.check_usable()
        self._check_loop()
        await self._remote.connection.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    def __reduce__(self) -> NoReturn:
        raise TypeError(COPY_ERROR_MESSAGE)

    def _check_loop(self) -> None:
        loop = asyncio.get_running_loop()
        if self._loop is None:
            self._loop = loop
        if loop is not self._loop:
            raise GaussStreamError(
                "this stream belongs to another event loop: use connect(url, **stream.checkpoint()) in this one"
            )

    def _get_lock(self) -> asyncio.Lock:
        self._cursor.check_usable()
        self._check_loop()
        return self._lock

    def _take_cached(self, n: int) -> Array | None:
        """Return the next n rows, or None if they are not cached or a yield to the event loop is due."""
        cursor = self._cursor
        cache_start, cache_end, rows = cursor.cache
        start = cursor.row
        end = start + n
        if cache_start <= start and start < end and end <= cache_end and monotonic() < self._yield_deadline:
            result = rows[start - cache_start : end - cache_start].copy()
            cursor.row = end
            return result
        return None

    async def _read_index(self, index: Index) -> Any:
        out = np.empty(index.size, self._cursor.spec.dtype)
        async with self._get_lock():
            await self._remote.fill(0, out, index)
        return index.reshape_result(out)

    async def _read_next_row(self) -> Any:
        rows = await self._read_next_chunk(1)
        return rows[0] if self._cursor.spec.row_shape else rows.item()

    async def _read_next_chunk(self, size: int) -> Array:
        if (rows := self._take_cached(size)) is not None:
            return rows
        async with self._get_lock():
            n = self._cursor.clamp_chunk_size(self._cursor.row, size)
            if not n:
                raise StopAsyncIteration
            return await self._fetch_rows(n)

    async def _fetch_rows(self, n: int) -> Array:
        """Yield to the event loop, then read n rows. The caller holds the lock, so concurrent reads stay in order."""
        n = self._cursor.check_row_count(self._cursor.row, n)
        cache_start, cache_end, _ = self._cursor.cache
        if cache_start <= self._cursor.row <= cache_end - n:
            self._yield_deadline = 0.0  # Other tasks now queue behind this one.
            await asyncio.sleep(0)
            self._yield_deadline = monotonic() + _YIELD_INTERVAL
            if (rows := self._take_cached(n)) is not None:
                return rows
        result = np.empty((n, *self._cursor.spec.row_shape), self._cursor.spec.dtype)
        await self._fetch_into(result, n)
        return result

    async def _fetch_into(self, view: OutputView, n: int) -> None:
        """Read n rows. The caller holds the lock, and awaits nothing else before it returns them."""
        cursor = self._cursor
        cursor.check_usable()
        cursor.clear_cache()  # Other tasks now queue behind this one.
        row_size = cursor.spec.row_size
        end = cursor.row + n
        for index, chunk in iterate_flat_chunks(view):
            await self._remote.fill(cursor.row * row_size + index, chunk)
        if 0 < view.size < SMALL_READ_LIMIT:
            cursor.cache_rows(end, self._remote.buffer.peek(end * row_size, 0))
            self._yield_deadline = monotonic() + _YIELD_INTERVAL
        cursor.row = end


@declare_keywords(Options)
def connect(url: str, **options: Unpack[Options]) -> Stream:
    """Subscribe to a stream on the server at `url`, such as `ws://127.0.0.1:8765`.

    Use it in `async with`, or await it and call `close`.

    Raises ValueError or TypeError for an invalid argument, ConnectionFailed if the server is unreachable, and
    AccessDenied if it rejects the token. If the connection drops later, a read reconnects at the next value.
    """
    return Stream(url, **options)
