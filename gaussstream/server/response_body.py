"""The body of a download, generated in chunks."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial

import numpy as np

from gaussstream.io import formats
from gaussstream_client.core.fields import Array

from .admission import Connection
from .chunks import ChunkData, ChunkEncoding, ChunkProducer
from .context import ServerContext
from .query import DownloadQuery
from .stream_view import StreamView

Chunk = tuple[ChunkData, int]  # Bytes, and the number of values in them.

_MAX_TEXT_VALUE_BYTES = 26  # The longest float64, with its separator.
_MAX_TEXT_CHUNK_VALUES = 8192  # Formatting holds the GIL, so it blocks the event loop even from a thread.
_FORMAT_SECONDS_PER_VALUE = 4e-8


class ResponseBody:
    """`byte_range` selects part of a binary body. It is None for the entire body."""

    def __init__(
        self,
        context: ServerContext,
        connection: Connection,
        query: DownloadQuery,
        view: StreamView,
        byte_range: range | None,
    ) -> None:
        self._context = context
        self._connection = connection
        self._view = view
        self._format_name = query.format_name
        self._is_text = query.is_text
        self._preamble = query.preamble
        self._value_count = query.value_count
        self._byte_range = byte_range or range(query.binary_length)
        self._trailer = {"checkpoint": query.checkpoint} if query.format_name == "json" else {}
        self._cached_chunks: list[Chunk] = []
        text_value_bytes = _MAX_TEXT_VALUE_BYTES + 2 * len(query.spec.row_shape)
        self._value_bytes = text_value_bytes if query.is_text else view.dtype.itemsize
        checkpoint_bytes = query.array_bytes if self._trailer else 0
        trailer_bytes = checkpoint_bytes // 8 * (_MAX_TEXT_VALUE_BYTES + 2)
        self._max_text_bytes = query.value_count * text_value_bytes + trailer_bytes
        view.charge_tables(connection, checkpoint_bytes)

    async def measure_length(self) -> int:
        """Return the length in bytes. Without it, truncation is undetectable behind a proxy that uses HTTP/1.0.

        Text has to be generated to be measured. It is cached if the budget allows, and otherwise generated again.
        """
        if not self._is_text:
            return len(self._byte_range)
        budget = self._context.admission.outbound_budget
        quota = self._connection.outbound_reservation.get_quota()
        is_cached = self._max_text_bytes <= quota and budget.charge_bytes(self._max_text_bytes)
        if is_cached:
            self._connection.release_callbacks.append(partial(budget.charge_bytes, -self._max_text_bytes))
        length = 0
        async with aclosing(self._iterate_text()) as chunks:
            async for chunk in chunks:
                length += len(chunk[0])
                if is_cached:
                    self._cached_chunks.append(chunk)
                await asyncio.sleep(0)
                if self._connection.is_closed:
                    raise ConnectionResetError
        return length

    def iterate_chunks(self) -> AsyncGenerator[Chunk, None]:
        if self._cached_chunks:
            return self._iterate_cached()
        return self._iterate_text() if self._is_text else self._iterate_binary()

    async def _iterate_cached(self) -> AsyncGenerator[Chunk, None]:
        for chunk in self._cached_chunks:
            yield chunk

    async def _iterate_text(self) -> AsyncGenerator[Chunk, None]:
        yield self._preamble, 0
        encoding = ChunkEncoding(
            partial(_bind_arguments, self._generate_text),
            self._value_bytes,
            _FORMAT_SECONDS_PER_VALUE,
            _MAX_TEXT_CHUNK_VALUES,
        )
        async with aclosing(self._iterate_values(encoding, 0, self._value_count)) as chunks:
            async for chunk in chunks:
                yield chunk
        for data in formats.encode_trailer(self._format_name, self._trailer):
            yield data, 0

    async def _iterate_binary(self) -> AsyncGenerator[Chunk, None]:
        if preamble := self._preamble[self._byte_range.start : self._byte_range.stop]:
            yield preamble, 0
        start = max(self._byte_range.start - len(self._preamble), 0)
        stop = self._byte_range.stop - len(self._preamble)
        value_bytes = self._value_bytes
        encoding = ChunkEncoding(partial(_bind_arguments, partial(self._generate_bytes, start, stop)), value_bytes)
        async with aclosing(self._iterate_values(encoding, start // value_bytes, -(-stop // value_bytes))) as chunks:
            async for chunk in chunks:
                yield chunk

    async def _iterate_values(self, encoding: ChunkEncoding, offset: int, stop: int) -> AsyncGenerator[Chunk, None]:
        producer = ChunkProducer(self._context, self._connection, self._view, encoding)
        try:
            while offset < stop:
                data, count = await producer.read_chunk(offset, stop)
                if count:
                    yield data, count
                offset += count
        finally:
            producer.cancel()

    def _generate_values(self, offset: int, count: int) -> Array:
        spec = self._view.spec
        values = np.empty(count, spec.dtype)
        self._view.sampler.fill(spec.position * spec.row_size + offset, values)
        return values

    def _generate_text(self, offset: int, count: int) -> ChunkData:
        return formats.encode_text(
            self._format_name, self._generate_values(offset, count), offset, self._view.spec.row_shape
        )

    def _generate_bytes(self, start: int, stop: int, offset: int, count: int) -> ChunkData:
        """`start` and `stop` are byte offsets from the first value, and need not be aligned to a value."""
        byte_offset = offset * self._value_bytes
        return self._generate_values(offset, count).data.cast("B")[max(start - byte_offset, 0) : stop - byte_offset]


def _bind_arguments(generate: Callable[[int, int], ChunkData], offset: int, count: int) -> Callable[[], ChunkData]:
    return partial(generate, offset, count)
