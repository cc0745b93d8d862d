"""A server as a source of values."""

import asyncio
import contextlib
import os
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from .core.fields import Array, Spec, check_integer
from .core.fields.index import Index
from .core.fields.text import format_value
from .options import split_keywords
from .protocol.receive_buffer import ReceiveBuffer
from .transport import ConnectionManager, Endpoint
from .transport.loop_thread import get_background_loop, run_on_loop

FORK_ERROR_MESSAGE = "a connection cannot be used after a fork: call connect in the child process, with its own stream="
COPY_ERROR_MESSAGE = "a connection cannot be copied or pickled: open another with connect(url, **stream.checkpoint())"

_MAX_COPY_COUNT = 2**18  # The values that an async read copies between yields, regardless of `window`.

_live_sources: "weakref.WeakSet[RemoteSource]" = weakref.WeakSet()
_inherited_sources: list["RemoteSource"] = []

if hasattr(os, "register_at_fork"):
    # Garbage-collecting a connection in the child would unregister its socket from the selector that the parent shares.
    os.register_at_fork(after_in_child=lambda: _inherited_sources.extend(_live_sources))


def _check_duration(name: str, value: float) -> float:
    if not isinstance(value, int | float):
        raise TypeError(f"{name} must be a number of seconds, not {type(value).__name__}")
    if not value > 0:
        raise ValueError(f"{name} must be positive, not {format_value(value)}")
    return min(value, 1e9)


class RemoteSource:
    """The validated arguments of `connect`, and the connection that they describe."""

    def __init__(self, url: str, keywords: Mapping[str, Any]) -> None:
        fields, options = split_keywords(keywords)
        self.spec = Spec(fields, options["count"])
        self.chunk_size = self.spec.resolve_chunk_size(options["chunk_size"], "chunk_size")
        self.buffer = ReceiveBuffer(self.spec, check_integer("window", options["window"], 8))
        endpoint = Endpoint(url, options["token"], options["ca"], options["allow_plaintext"])
        timeout = _check_duration("timeout", options["timeout"])
        retry_for = _check_duration("retry_for", options["retry_for"])
        self.connection = ConnectionManager(endpoint, self.buffer, timeout, retry_for)
        self.pid = os.getpid()
        _live_sources.add(self)

    def __del__(self) -> None:
        # A stream that is garbage-collected without `close` must not leak its connection.
        connection = getattr(self, "connection", None)
        if connection and (task := connection.task):
            with contextlib.suppress(RuntimeError):
                task.get_loop().call_soon_threadsafe(task.cancel)


class AsyncSource(RemoteSource):
    async def fill(self, offset: int, out: Array, index: Index | None = None) -> None:
        await asyncio.sleep(0)  # The connection and other tasks run even when the values are buffered.
        copied_count = self._copy_buffered(offset, out, index)
        try:
            while copied_count < len(out):
                if self.buffer.is_read_satisfied:  # `wait_for_data` would not yield.
                    await asyncio.sleep(0)
                await self.connection.wait_for_data()
                copied_count += self._copy_buffered(offset + copied_count, out[copied_count:], index)
        except BaseException:
            self.buffer.unread(offset, out[:copied_count], index)
            raise
        if self.buffer.has_outgoing:
            self.connection.notify_sender()

    def _copy_buffered(self, offset: int, out: Array, index: Index | None) -> int:
        """Copy a bounded number of values into `out`, and return that number."""
        if len(out) <= _MAX_COPY_COUNT:
            return self.buffer.read(offset, out, index)
        # The first chunk may be everything that a cancelled read restored. A retry must exceed it to make progress.
        max_count = len(self.buffer.peek(offset, len(out), index)) + _MAX_COPY_COUNT
        count = self.buffer.read(offset, out[:max_count], index)
        self.buffer.peek(offset + count, len(out) - count, index)  # Credit is granted for all of `out`.
        self.connection.notify_sender()
        return count


class BlockingSource(RemoteSource):
    """Its connection runs on a background thread, and so reads ahead while the caller computes."""

    fill_on_device = None

    def __init__(self, url: str, keywords: Mapping[str, Any]) -> None:
        super().__init__(url, keywords)
        self._loop = get_background_loop(self.pid)
        run_on_loop(self._loop, self.connection.open)

    def fill(self, offset: int, out: Array, index: Index | None = None) -> None:
        copied_count = self.buffer.read(offset, out, index)
        try:
            while copied_count < len(out):
                run_on_loop(self._loop, self.connection.wait_for_data)
                copied_count += self.buffer.read(offset + copied_count, out[copied_count:], index)
        except BaseException:
            self.buffer.unread(offset, out[:copied_count], index)
            raise
        self._grant_credit()

    def read_ahead(self, offset: int, count: int) -> Array:
        values = self.buffer.peek(offset, count)
        if len(values) >= count:
            self._grant_credit()
        return values

    def read_index(self, index: Index) -> Array:
        out = np.empty(index.size, self.spec.dtype)
        self.fill(0, out, index)
        return out

    def multiply_and_add(self, values: Array, start: int, shift: float, factor: float, out: Array) -> None:
        np.multiply(values[start : start + len(out)], factor, out)
        out += shift

    def close(self) -> None:
        if self.pid == os.getpid():
            run_on_loop(self._loop, self.connection.close)  # This wakes any blocked read.

    def _grant_credit(self) -> None:
        if self.buffer.has_outgoing:
            self._loop.call_soon_threadsafe(self.connection.notify_sender)
