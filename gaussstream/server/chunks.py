"""Generates a connection's consecutive chunks, one slice each. The next chunks are prefetched while one is sent."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gaussstream.pipeline.work_limit import WorkLimitExceeded
from gaussstream_client.protocol.messages import CHUNK_HEADER_BYTES, MAX_SERVER_MESSAGE_BYTES

from .admission import Connection
from .context import ServerContext
from .slices import SlicePlan
from .stream_view import StreamView
from .workers import Job

ChunkData = bytes | memoryview

_MAX_PREFETCH_COUNT = 2  # With two inline slices queued, the prefetch thread never waits for the event loop.
_BUFFERED_CHUNK_COUNT = 2 + _MAX_PREFETCH_COUNT  # It includes the chunk being sent and the transport's copy of it.
_MAX_CHUNK_BYTES = MAX_SERVER_MESSAGE_BYTES - CHUNK_HEADER_BYTES
_MAX_TLS_CHUNK_BYTES = 2**18  # Encryption blocks the event loop, and uses buffers that are not charged to the budget.
_INDEX_CHUNK_COUNT = 4
_MIN_INDEX_CHUNK_VALUES = 2**16


class ChunkEncoding(NamedTuple):
    """`prepare_chunk(offset, count)` runs on the event loop, and returns a function that generates the chunk."""

    prepare_chunk: Callable[[int, int], Callable[[], ChunkData]]
    value_bytes: int  # An upper bound.
    value_seconds: float = 0.0
    max_count: int = _MAX_CHUNK_BYTES


class ChunkProducer:
    """Its chunks are charged to the connection's outbound reservation until they are sent or cancelled.

    Each chunk evicts the interpreter's data from the CPU caches, so Python calls are costly in `read_chunk` and
    `_start_slice`. Whatever is the same for every chunk is computed in the constructor.
    """

    def __init__(
        self, context: ServerContext, connection: Connection, view: StreamView, encoding: ChunkEncoding
    ) -> None:
        self._scheduler = context.scheduler
        self._connection = connection
        self._reservation = connection.outbound_reservation
        self._slice_controller = view.slice_controller
        self._sobol_tables = view.sobol_tables
        self._prepare_chunk = encoding.prepare_chunk
        self._value_bytes = encoding.value_bytes
        self._pending_slices: deque[tuple[SlicePlan, Job[ChunkData]]] = deque()
        self._pending_value_count = 0
        self._start_seconds = 1e-9 * view.sampler.stage.start_nanoseconds
        self._value_seconds = 1e-9 * view.sampler.stage.nanoseconds + encoding.value_seconds
        max_bytes = _MAX_TLS_CHUNK_BYTES if context.config.tls_cert else _MAX_CHUNK_BYTES
        self._max_count = min(encoding.max_count, max_bytes // encoding.value_bytes)
        self._inline_prefetch_count = _MAX_PREFETCH_COUNT
        if view.index and view.index.size <= _INDEX_CHUNK_COUNT * self._max_count:
            # With several chunks, receiving overlaps generation. They are too few to justify waking a thread.
            chunk_values = max(-(-view.index.size // _INDEX_CHUNK_COUNT), _MIN_INDEX_CHUNK_VALUES)
            self._max_count = min(self._max_count, chunk_values)
            self._inline_prefetch_count = 0

    async def read_chunk(self, offset: int, stop: int) -> tuple[ChunkData, int]:
        """Return the values from `offset` up to `stop` at most, and their count, which is 0 if the slice was aborted.

        `offset` must follow the last chunk, and `stop` must not decrease, unless `cancel` was called in between.
        """
        pending_slices = self._pending_slices
        if not pending_slices:
            self._start_slice(offset, stop, is_prefetch=False)
            self.update_reservation()
        plan, job = pending_slices[0]
        try:
            data = await job.wait_for_result()
        except WorkLimitExceeded:
            self._slice_controller.record_abort(plan)
            self.cancel()
            return b"", 0
        count = plan.value_count
        self._slice_controller.record_completion(count, job.cpu_seconds)
        pending_slices.popleft()
        self._pending_value_count -= count
        offset += count
        prefetch_count = self._inline_prefetch_count if job.is_inline else 1
        while len(pending_slices) < prefetch_count and (next_offset := offset + self._pending_value_count) < stop:
            if not self._start_slice(next_offset, stop, is_prefetch=self._inline_prefetch_count > 0).is_inline:
                break  # A connection has one job at a time in the slice pool.
        self.update_reservation(count)
        return data, count

    def update_reservation(self, sending_count: int = 0) -> None:
        """The `sending_count` values that are being sent are charged twice, because the transport may copy them."""
        self._reservation.resize((2 * sending_count + self._pending_value_count) * self._value_bytes)

    def cancel(self) -> None:
        for _, job in self._pending_slices:
            job.cancel()
        self._pending_slices.clear()
        self._pending_value_count = 0
        self.update_reservation()

    def _start_slice(self, offset: int, stop: int, is_prefetch: bool) -> Job[ChunkData]:
        tables = self._sobol_tables
        quota_count = self._reservation.get_quota() // (_BUFFERED_CHUNK_COUNT * self._value_bytes)
        plan = self._slice_controller.plan_slice(
            min(stop - offset, self._max_count, quota_count),
            self._start_seconds + tables.estimate_build_seconds() if tables else self._start_seconds,
            self._value_seconds,
        )
        count, estimated_seconds, is_inline, max_seconds, max_scratch_bytes = plan
        generate_chunk = self._prepare_chunk(offset, count)
        if tables:
            tables.retain()
            generate_chunk = partial(tables.call_with_tables, generate_chunk)
        job = Job(self._connection, generate_chunk, is_inline, max_seconds, max_scratch_bytes)
        self._scheduler.start_slice(job, estimated_seconds, is_prefetch)
        self._pending_slices.append((plan, job))
        self._pending_value_count += count
        return job
