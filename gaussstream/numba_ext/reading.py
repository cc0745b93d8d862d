"""A reader's position and buffer. One thread owns a reader."""

from typing import Any

import numpy as np

from gaussstream.kernel.jit import inline, subroutine

from .blocks import write_values
from .intrinsics import (
    Record,
    as_pointer,
    as_reader,
    as_stream,
    copy_bytes,
    get_field_address,
    prevent_inlining,
    try_store_if_zero,
)
from .layouts import INVALID_ROW, NOT_STANDARD, PAST_END, READER_CAPACITY

READ_FAILED_MESSAGE = "a Generator could not be read"  # The call wrapper replaces it with the cause.
_MIN_REFILL_COUNT = 128  # A read of at least this many values bypasses the buffer.
_FLOAT32_EXPONENT_MASK = 0x7F800000
_FLOAT32_FRACTION_MASK = 0x007FFFFF
_MIN_FLOAT32 = 2.0**-149


@subroutine
def record_error(stream: Record, error_code: int, error_value: int) -> None:
    """Store the first error for the call wrapper: `prange` discards an exception and skips the remaining work."""
    if try_store_if_zero(get_field_address(stream, "error_code"), error_code):
        stream.error_value = error_value


@inline
def check_condition(condition: Any, stream: Record, error_code: int, error_value: Any) -> None:
    if not condition:
        record_error(stream, error_code, error_value)
        raise ValueError(READ_FAILED_MESSAGE)


@inline
def _reset_buffer(reader: Record, offset: int) -> None:
    reader.start = offset
    reader.buffered_count = 0
    reader.standard_count = 0
    reader.consumed_count = 0


@inline
def seek_row(reader: Record, row: Any) -> None:
    stream = as_stream(reader.stream)
    check_condition(0 <= row <= stream.end, stream, INVALID_ROW, row)
    _reset_buffer(reader, row * stream.row_size)
    reader.generated_count = 0


@inline
def count_remaining_values(reader: Record) -> Any:
    stream = as_stream(reader.stream)
    return stream.end * stream.row_size - reader.start - reader.consumed_count


@subroutine
def _refill_buffer(reader: Record) -> None:
    """Double the number of values generated since the last seek, so that a short path wastes few of them."""
    prevent_inlining()
    _reset_buffer(reader, reader.start + reader.consumed_count)
    max_count = READER_CAPACITY - reader.start % READER_CAPACITY  # This aligns later refills to whole blocks.
    reader.buffered_count = min(
        max(reader.generated_count, _MIN_REFILL_COUNT), max_count, count_remaining_values(reader)
    )
    reader.standard_count = reader.buffered_count if as_stream(reader.stream).is_standard else 0
    reader.generated_count += reader.buffered_count
    write_values(as_stream(reader.stream), reader.start, reader.buffered_count, get_field_address(reader, "values"))


@inline
def _consume_value(reader: Record, requires_standard: bool) -> Any:
    """Advance by one value, and return its index in `values`. One comparison guards the caller's loop."""
    i = reader.consumed_count
    if i >= (reader.standard_count if requires_standard else reader.buffered_count):
        stream = as_stream(reader.stream)
        check_condition(stream.is_standard or not requires_standard, stream, NOT_STANDARD, 0)
        _refill_buffer(reader)
        check_condition(reader.buffered_count > 0, stream, PAST_END, 0)
        i = 0
    reader.consumed_count = i + 1
    return i


@inline
def read_next_float64(address: int) -> Any:
    reader = as_reader(address)
    return as_pointer(get_field_address(reader, "values"), np.float64)[_consume_value(reader, False)]


@inline
def read_next_standard_normal(address: int) -> Any:
    reader = as_reader(address)
    return as_pointer(get_field_address(reader, "values"), np.float64)[_consume_value(reader, True)]


@inline
def read_next_float32(address: int) -> Any:
    """The result is a float64, as in Python."""
    reader = as_reader(address)
    i = _consume_value(reader, False)
    bits = as_pointer(get_field_address(reader, "values"), np.int32)[i]
    if bits & _FLOAT32_EXPONENT_MASK == 0:  # Widening would lose a subnormal, in a mode that flushes them to zero.
        magnitude = (bits & _FLOAT32_FRACTION_MASK) * _MIN_FLOAT32
        return -magnitude if bits < 0 else magnitude
    return np.float64(as_pointer(get_field_address(reader, "values"), np.float32)[i])


@subroutine
def read_values(reader: Record, count: int, target: Any) -> None:
    """Write the next `count` values to the address `target`."""
    stream = as_stream(reader.stream)
    check_condition(count <= count_remaining_values(reader), stream, PAST_END, 0)
    while count > 0:
        if reader.consumed_count == reader.buffered_count:
            if count >= _MIN_REFILL_COUNT:
                offset = reader.start + reader.consumed_count
                write_values(stream, offset, count, target)
                _reset_buffer(reader, offset + count)
                return
            _refill_buffer(reader)
        size = min(count, reader.buffered_count - reader.consumed_count)
        source = get_field_address(reader, "values") + reader.consumed_count * stream.itemsize
        copy_bytes(target, source, size * stream.itemsize)
        reader.consumed_count += size
        count -= size
        target += size * stream.itemsize
