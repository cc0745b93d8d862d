"""A WebSocket connection's offset in its stream, and its flow-control credit. It does no I/O."""

from collections.abc import Callable

from gaussstream_client.core.fields import MAX_OFFSET, check_integer
from gaussstream_client.protocol.messages import Message, allocate_chunk, describe_stream, encode_message

from .stream_view import StreamView


class Subscription:
    """`view` is what is being sent: `base_view`, which is the entire stream, or an index into it."""

    def __init__(self, message: Message, base_view: StreamView, view: StreamView) -> None:
        if "offset" in message and message.get("position") is not None:
            raise ValueError("a subscribe message may have offset or position, not both")
        self.base_view = base_view
        default_offset = 0 if view.index else base_view.spec.position * base_view.spec.row_size
        self._set_cursor(view, message.get("offset", default_offset), message.get("request", 0))

    @property
    def credit(self) -> int:
        """How many values may be sent. Credit past the end is valid, because a client may not know the row size."""
        end_offset = self.view.end_offset
        return self._credit if end_offset is None else min(self._credit, end_offset - self.offset)

    def _set_cursor(self, view: StreamView, offset: object, credit: object) -> None:
        max_offset = MAX_OFFSET if view.end_offset is None else view.end_offset
        self.offset: int = check_integer("offset", offset, 0, max_offset)
        self._credit: int = check_integer("request", credit)
        self.view = view

    def _encode_ready(self, seek_id: int, **fields: object) -> bytes:
        if self.view.index:
            fields["index_shape"] = self.view.index.shape
        return encode_message(
            "ready", id=seek_id, offset=self.offset, algorithm=self.base_view.spec.algorithm, **fields
        )

    def encode_first_ready(self) -> bytes:
        return self._encode_ready(0, **describe_stream(self.base_view.spec))

    def add_credit(self, message: Message) -> None:
        self._credit += check_integer("n", message.get("n"))

    def seek(self, message: Message, view: StreamView) -> bytes:
        seek_id = check_integer("id", message.get("id"))
        self._set_cursor(view, message.get("offset"), message.get("request", 0))
        return self._encode_ready(seek_id)

    def get_stop_offset(self) -> int:
        """The offset up to which values may be sent now."""
        max_offset = self.view.max_offset
        if self.offset >= max_offset:
            raise ValueError(f"cannot send offset {self.offset}: the stream ends at offset {max_offset}")
        return min(self.offset + self.credit, max_offset)

    def consume_credit(self, value_count: int) -> None:
        self.offset += value_count
        self._credit -= value_count


def prepare_chunk_message(view: StreamView, offset: int, count: int) -> Callable[[], memoryview]:
    """The message is allocated now, so that the allocator creates no arena for each worker thread."""
    message, values = allocate_chunk(offset, count, view.dtype)

    def fill_message() -> memoryview:
        view.sampler.fill(offset, values)
        return message

    return fill_message
