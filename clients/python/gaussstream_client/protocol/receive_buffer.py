"""A client's buffering and credit-based flow control, with no I/O. All offsets and counts are in flat values.

The reader and the connection may be in different threads, and the reader may be interrupted anywhere. So there is no
lock: each field has one writer, and each chunk stores its offset. Lost values are requested again.
"""

from collections import deque

import numpy as np

from ..core.fields import Array, Spec
from ..core.fields.index import Index
from ..core.fields.text import format_value
from ..errors import ProtocolError
from .messages import Message, encode_message, encode_subscription_fields

_INITIAL_PREFETCH_COUNT = 1024
_INITIAL_IN_FLIGHT_COUNT = 32_768


class _Segment:
    """The consecutive values that follow one seek: those of the stream, or those at an index, with offsets from 0."""

    def __init__(self, offset: int, limit: int, index: str | None = None) -> None:
        self.origin = offset
        self.limit = limit
        self.index_fields = {"index": index} if index else {}  # The fields that it adds to a message.
        self.chunks: deque[tuple[int, Array]] = deque()
        # Written by the reader: it waits for the values from `read_start` to `read_end`.
        self.read_start = offset
        self.read_end = offset
        # Written by the connection: values have arrived up to `received_end`, and have credit up to `granted_end`.
        self.received_end = offset
        self.granted_end = offset


class ReceiveBuffer:
    def __init__(self, spec: Spec, window_bytes: int) -> None:
        self._spec = spec
        self._limit = spec.end * spec.row_size
        self._window = window_bytes // spec.dtype.itemsize
        self._empty_values = np.empty(0, spec.dtype)
        self._read_segment = _Segment(spec.position * spec.row_size, self._limit)
        self._receive_segment = self._read_segment  # They differ until the reader's seek has been sent.
        self._seek_id = 0
        self._is_ready = False
        self.received_count = 0  # The number of values received on the current connection.

    # Called by the reader.

    def _start_segment(self, offset: int, count: int, index: Index | None) -> None:
        segment = _Segment(offset, index.size, index.text) if index else _Segment(offset, self._limit)
        segment.read_end = offset + count
        self._read_segment = segment

    def _is_current_index(self, index: Index | None) -> bool:
        return self._read_segment.index_fields.get("index") == (index.text if index else None)

    def peek(self, offset: int, count: int, index: Index | None = None) -> Array:
        """Request `count` values from `offset`, and return the first buffered chunk of them, which may be empty."""
        segment = self._read_segment
        if (index or segment.index_fields) and not self._is_current_index(index):
            self._start_segment(offset, count, index)
            return self._empty_values
        segment.read_start = offset
        segment.read_end = offset + count
        # This precedes the scan, because the connection appends a chunk before it advances `received_end`.
        is_in_flight = segment.received_end <= offset <= segment.granted_end
        while segment.chunks:
            chunk_offset, values = segment.chunks[0]
            if offset < chunk_offset:
                is_in_flight = False
                break
            if offset < chunk_offset + len(values):
                return values[offset - chunk_offset :]
            segment.chunks.popleft()
        if not is_in_flight:
            self._start_segment(offset, count, index)
        return self._empty_values

    def read(self, offset: int, out: Array, index: Index | None = None) -> int:
        """Copy as many values from `offset` as are buffered into `out`, and return their number."""
        copied_count = 0
        while copied_count < len(out):
            values = self.peek(offset + copied_count, len(out) - copied_count, index)[: len(out) - copied_count]
            if not len(values):
                return copied_count
            out[copied_count : copied_count + len(values)] = values
            copied_count += len(values)
        if copied_count:
            self._read_segment.read_start = offset + copied_count
        return copied_count

    def unread(self, offset: int, values: Array, index: Index | None = None) -> None:
        """Restore the values that a cancelled read had copied, so that repeated timeouts still make progress."""
        if len(values) and self._is_current_index(index):
            self._read_segment.chunks.appendleft((offset, values.copy()))
        self._read_segment.read_end = self._read_segment.read_start

    @property
    def is_read_satisfied(self) -> bool:
        """Whether the pending read, if any, can make progress."""
        segment = self._read_segment
        return segment.read_start < segment.received_end or segment.read_end <= segment.read_start

    # Called by the connection.

    @property
    def is_expecting_data(self) -> bool:
        """Whether a message from the server is outstanding."""
        return not self._is_ready or self._receive_segment.granted_end > self._receive_segment.received_end

    @property
    def has_outgoing(self) -> bool:
        return self._read_segment is not self._receive_segment or self._compute_credit() > 0

    def _compute_credit(self) -> int:
        # Prefetch in proportion to the values consumed, and limit the values in flight on a new connection.
        segment = self._receive_segment
        prefetch_count = min(self._window, _INITIAL_PREFETCH_COUNT + 2 * max(segment.read_start - segment.origin, 0))
        max_in_flight = min(self._window, _INITIAL_IN_FLIGHT_COUNT + 4 * self.received_count)
        if segment.index_fields:  # The entire selection is requested in one round trip.
            prefetch_count = max_in_flight = self._window
        credit_end = min(
            segment.read_end + prefetch_count,
            segment.read_start + self._window,
            segment.received_end + max_in_flight,
            segment.limit,
        )
        credit = credit_end - segment.granted_end
        if credit > 0 and (4 * credit >= min(prefetch_count, max_in_flight) or credit_end == segment.limit):
            return credit
        return 0

    def _grant_credit(self) -> int:
        credit = self._compute_credit()
        self._receive_segment.granted_end += credit
        return credit

    def subscribe(self, token: str | None) -> bytes:
        """Return the first message of a connection, which resumes after the last value received."""
        fields = encode_subscription_fields(self._spec) | ({"token": token} if token else {})
        segment = self._receive_segment = self._read_segment
        segment.granted_end = segment.received_end
        self._seek_id = 0
        self.received_count = 0
        self._is_ready = False
        return encode_message(
            "subscribe", offset=segment.received_end, request=self._grant_credit(), **segment.index_fields, **fields
        )

    def pop_outgoing_message(self) -> bytes | None:
        segment = self._read_segment
        if segment is not self._receive_segment:
            self._receive_segment = segment
            self._seek_id += 1
            self._is_ready = False
            return encode_message(
                "seek",
                offset=segment.received_end,
                id=self._seek_id,
                request=self._grant_credit(),
                **segment.index_fields,
            )
        credit = self._grant_credit()
        return encode_message("request", n=credit) if credit else None

    def receive(self, message: Message) -> None:
        message_type = message.get("type")
        offset = message.get("offset")
        if message_type not in ("ready", "chunk") or type(offset) is not int:
            raise ProtocolError(
                f"the server sent an unknown message type or an invalid offset: type is {format_value(message_type)} "
                f"and offset is {format_value(offset)}"
            )
        if self._seek_id and not self._is_ready and message.get("id") != self._seek_id:
            return  # The server sent it before receiving the latest seek.
        if offset != (expected_offset := self._receive_segment.received_end):
            raise ProtocolError(f"the server sent offset {offset} where {expected_offset} was expected")
        if self._is_ready != (message_type == "chunk"):
            raise ProtocolError(f"the server sent a {message_type} message out of order, at offset {offset}")
        if self._is_ready:
            self._append_chunk(message.get("data"))
        elif message.get("algorithm") != self._spec.algorithm:
            actual = format_value(message.get("algorithm"))
            raise ProtocolError(f"the server does not run {self._spec.algorithm}: its algorithm is {actual}")
        self._is_ready = True

    def _append_chunk(self, data: object) -> None:
        segment = self._receive_segment
        dtype = self._spec.dtype
        if not isinstance(data, bytes | memoryview) or not data or len(data) % dtype.itemsize:
            raise ProtocolError(f"the server sent a chunk whose data is not a non-empty array of {dtype.name} values")
        values = np.frombuffer(data, dtype)
        if len(values) > (credit := segment.granted_end - segment.received_end):
            raise ProtocolError(f"the server sent more than was requested: {len(values)} values for credit of {credit}")
        segment.chunks.append((segment.received_end, values if values.flags.aligned else values.copy()))
        segment.received_end += len(values)
        self.received_count += len(values)
