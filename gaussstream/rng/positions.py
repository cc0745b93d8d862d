"""Positions, and the buffers of standard values that are read ahead of them. Compiled code shares their records.

CPython runs signal handlers and switches threads only at calls and backward jumps. There is none between reading a
position and advancing it, or within an update of a record, so threads get different values without a lock. For the
same reason, a caller must return a draw's result directly: CPython also runs signal handlers after a call of a builtin,
and after a call that unpacks `*args`.
"""

import ctypes
import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gaussstream.kernel.backends.cpu.small_arguments import MAX_COUNT
from gaussstream.kernel.backends.cpu.small_values import SEGMENT_SIZE, BufferRecord, PositionRecord
from gaussstream.kernel.rounding import call_with_default_rounding, is_rounding_default
from gaussstream.pipeline.read_ahead import choose_read_ahead_size
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.reading.cursor import Cursor
from gaussstream_client.core.reading.reader import lock_if_free_threaded

from .arguments import UNUSED
from .keys import PERIOD, KeyedStream

T = TypeVar("T")

_INVALID_EPOCH = 0
_NO_VALUES = np.empty(0)


class ProcessGuard(Cursor):
    """Records which process may draw. Draws acquire the lock only in Python without the GIL."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.lock = threading.RLock()


class Position:
    """The number of values that one group of methods has drawn or skipped: `segment_start + record.offset`."""

    __slots__ = ("_cursor", "record", "segment_start")

    def __init__(self, guard: ProcessGuard) -> None:
        self._cursor = guard
        self.segment_start = 0
        self.record = PositionRecord(0, _INVALID_EPOCH + 1)

    def get_value(self) -> int:
        value: int = self.segment_start + self.record.offset
        return value % PERIOD

    def seek(self, value: int, is_relative: bool = False) -> int:
        """Atomically set the position, or add to it, and return its previous value."""
        record = self.record
        previous_value: int = self.segment_start + record.offset
        value = (previous_value + value if is_relative else value) % PERIOD
        record.offset = value % SEGMENT_SIZE
        if self.segment_start != value - record.offset:
            self.segment_start = value - record.offset
            record.epoch += 1
        return previous_value

    def invalidate_buffers(self) -> None:
        self.record.epoch += 1

    @lock_if_free_threaded
    def call_exclusively(self, function: Callable[[Any], T], argument: Any) -> T:
        return function(argument)

    @lock_if_free_threaded
    def generate_and_advance(self, generate: Callable[[int, int, Any], T], count: int, task: Any) -> T:
        """Return `generate(start, count, task)` and advance by `count`. If that raises, the position is unchanged."""
        self._cursor.check_usable()
        record = self.record
        if not is_rounding_default():
            generate = partial(call_with_default_rounding, generate)
        if count <= MAX_COUNT and record.offset < SEGMENT_SIZE - count:
            start = self.segment_start + record.offset
            result = generate(start, count, task)
            if self.segment_start + record.offset == start:  # Otherwise another thread has drawn since.
                record.offset += count
                return result
        start = self.seek(count, True)  # Reserving the offsets first lets threads generate in parallel.
        try:
            return generate(start, count, task)
        except BaseException:
            if self.segment_start + record.offset == (start + count) % PERIOD:
                # This repeats `seek`, because a second signal could interrupt a call.
                self.segment_start, record.offset = start - start % SEGMENT_SIZE, start % SEGMENT_SIZE
                record.epoch += 1
            raise


class ReadAheadBuffer:
    """The standard values of one stream, for one value of its parameter, if it has one."""

    __slots__ = ("_contents", "_record", "address", "normals", "position", "stream")

    def __init__(self, position: Position, stream: KeyedStream, normals: "ReadAheadBuffer | None" = None) -> None:
        self.position = position
        self.stream = stream
        self.normals: Any = normals  # For Student's t, the buffer of the numerators.
        self._record = BufferRecord(ctypes.addressof(position.record), normals.address if normals else 0)
        self.address: int = ctypes.addressof(self._record)
        # An epoch, a parameter, a start and an end position, and the values between them, which the record refers to.
        self._contents: tuple[int, float, int, int, Array] = (_INVALID_EPOCH, math.nan, 0, 0, _NO_VALUES)

    def peek_values(self, start: int, count: int, parameter: Any = UNUSED) -> Array:
        """A new array of the values from position `start` on. It advances no position."""
        epoch, buffered_parameter, buffer_start, buffer_end, values = self._contents
        is_current = epoch == self.position.record.epoch
        if type(parameter) is not float:
            if not is_current:  # Compiled code needs the key.
                self._store_values(start, math.nan, _NO_VALUES)
            return self.stream.generate_values(start, count, parameter, UNUSED)
        if not is_current or parameter != buffered_parameter:
            buffer_start = buffer_end = 0
        if not buffer_start <= start < start + count <= buffer_end:
            if count > MAX_COUNT:
                return self.stream.generate_values(start, count, parameter, UNUSED)
            size = choose_read_ahead_size(start, count or 1, buffer_start, buffer_end)
            values, buffer_start = self.stream.generate_values(start, size, parameter, UNUSED), start
            self._store_values(start, parameter, values)
        return values[start - buffer_start : start - buffer_start + count].copy()

    def _store_values(self, start: int, parameter: float, values: Array) -> None:
        position, record = self.position, self._record
        key, address = self.stream.get_key(start), values.ctypes.data
        offset = start - position.segment_start  # There must be no call from here on.
        epoch = position.record.epoch if 0 <= offset < SEGMENT_SIZE else _INVALID_EPOCH
        record.epoch, record.key0, record.key1 = epoch, key[0], key[1]
        record.start, record.end, record.values = offset, offset + values.size, address
        record.parameter, record.repeat_count, record.attempt_cache[0] = parameter, 0, 0.0
        self._contents = (epoch, parameter, start, start + values.size, values)
