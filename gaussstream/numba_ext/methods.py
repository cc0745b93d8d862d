"""The methods of a Generator and of a reader in compiled code. Type errors are raised at compile time.

Numba compares the signature of each function here with that of the one it returns, so neither has annotations.
"""

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import overload_attribute, overload_method

from .intrinsics import allocate_reader, as_reader, as_stream, get_record_address, keep_alive, to_fixed_tuple
from .layouts import INVALID_COUNT, INVALID_SHAPE, NOT_CONTIGUOUS, PAST_END
from .numba_types import GeneratorType, ReaderType, StreamType
from .reading import check_condition, count_remaining_values, read_values, seek_row
from .single_values import check_reader


def _check_integer(name, value):
    if not isinstance(value, types.Integer):
        raise TypingError(f"{name} must be an integer, not {value}")


@overload_method(GeneratorType, "at")
def _overload_at(g, row):
    _check_integer("row", row)

    def at(g, row):
        r = allocate_reader(g)
        reader = as_reader(get_record_address(r))
        reader.stream = get_record_address(g)
        seek_row(reader, np.int64(row))
        return r

    return at


@overload_attribute(GeneratorType, "position")
def _overload_generator_position(g):
    return lambda g: as_stream(get_record_address(g)).position


@overload_attribute(ReaderType, "position")
def _overload_reader_position(r):
    def get_position(r):
        reader = as_reader(get_record_address(r))
        row = (reader.start + reader.consumed_count) // as_stream(reader.stream).row_size
        keep_alive(r)
        return row

    return get_position


@overload_method(StreamType, "seek")
def _overload_seek(r, position):
    check_reader(r)
    _check_integer("position", position)

    def seek(r, position):
        seek_row(as_reader(get_record_address(r)), np.int64(position))
        keep_alive(r)

    return seek


@overload_method(StreamType, "fill")
def _overload_fill(r, out):
    check_reader(r)
    if not isinstance(out, types.Array) or out.dtype != r.value_type:
        raise TypingError(f"out must be an array of {r.value_type}, the stream's dtype, not {out}")
    if not out.mutable:
        raise TypingError("out must be writable")
    if out.ndim < r.row_ndim:
        raise TypingError(f"the shape of out must end with the shape of a row, which has {r.row_ndim} axes")
    row_ndim = r.row_ndim
    leading_ndim = out.ndim - row_ndim

    def fill(r, out):
        reader = as_reader(get_record_address(r))
        stream = as_stream(reader.stream)
        if row_ndim > 0:
            for axis in range(row_ndim):
                check_condition(out.shape[leading_ndim + axis] == stream.shape[axis], stream, INVALID_SHAPE, 0)
        check_condition(out.flags.c_contiguous, stream, NOT_CONTIGUOUS, 0)
        read_values(reader, out.size, np.int64(out.ctypes.data))
        keep_alive(r)
        return out

    return fill


@overload_method(StreamType, "take")
def _overload_take(r, n):
    check_reader(r)
    _check_integer("n", n)
    row_ndim = r.row_ndim
    value_type = r.value_type

    def take(r, n):
        reader = as_reader(get_record_address(r))
        stream = as_stream(reader.stream)
        row_count = np.int64(n)
        check_condition(row_count >= 0, stream, INVALID_COUNT, row_count)
        check_condition(row_count <= count_remaining_values(reader) // stream.row_size, stream, PAST_END, 0)
        return r.fill(np.empty((row_count, *to_fixed_tuple(stream.shape, row_ndim)), value_type))

    return take


def _reject_python_only_method(r, first=None, second=None, third=None):
    """Without this, Numba would report an unknown attribute."""
    check_reader(r)
    raise TypingError("in compiled code a reader has only next, standard_normal, fill, take, seek and position")


for _name in "normal", "rows", "chunks":
    overload_method(StreamType, _name)(_reject_python_only_method)
