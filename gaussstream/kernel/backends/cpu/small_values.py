"""The values of a small draw, and the records that describe its method and generator, which Python writes.

A record has the addresses of the method's own kernels, so this code is compiled only once for all methods.
"""

import ctypes
import math
from typing import Any

import numpy as np
from numba import types

from gaussstream.kernel.formulas.rejection import ATTEMPT_STRIDE
from gaussstream.kernel.jit import subroutine

from . import native_api as api
from .batches import METHOD_PARAMETERS, PARAMETER_COUNT, SCALE, SHIFT
from .first_attempts import CACHE_SIZE
from .in_place import convert_to_student_t
from .memory import Pointer, allocate_stack, offset_pointer
from .small_arguments import MAX_COUNT, Parameter

SEGMENT_SIZE = 2**53  # The number of offsets that one key has.
_MAX_SCALAR_COUNT = 4  # The vectorized sampler is faster for more values.
_MAX_REPEAT_COUNT = 32  # After this many draws with one parameter, filling the buffer is faster than sampling each.

_FLOATS = types.float64[::1]
VALIDATOR_SIGNATURE = types.boolean(types.float64, types.float64)
TRANSFORM_SIGNATURE = types.void(types.float64, types.float64, _FLOATS)
FILL_SIGNATURE = types.void(types.int64, types.int64, _FLOATS, types.int64, _FLOATS)
FIRST_ATTEMPT_SIGNATURE = types.float64(types.int64, types.int64, types.int64, types.float64, _FLOATS)
_call_validator = api.define_caller(VALIDATOR_SIGNATURE)
_call_transform = api.define_caller(TRANSFORM_SIGNATURE)
_call_fill = api.define_caller(FILL_SIGNATURE)
_call_first_attempt = api.define_caller(FIRST_ATTEMPT_SIGNATURE)


class MethodRecord(ctypes.Structure):
    """What a method does with its parameters, `a` and `b`. A kernel's address is 0 until it is loaded."""

    _fields_ = (
        ("validator", ctypes.c_ssize_t),  # `is_known_valid(a, b)`. Loading it enables the method.
        ("transform", ctypes.c_ssize_t),  # `transform(a, b, values)`, if any. After a sampler, `a` is 0.
        ("fill", ctypes.c_ssize_t),  # These three are the sampler's kernels.
        ("fill_varying", ctypes.c_ssize_t),
        ("first_attempt", ctypes.c_ssize_t),
        ("parameter_factor", ctypes.c_double),  # The sampler's parameter is this multiple of `a`.
        ("max_float32", ctypes.c_double),
        ("type_number", ctypes.c_int64),  # Of the result, unless the request has a dtype.
        ("has_sampler", ctypes.c_bool),  # Whether the standard values depend on `a`.
        ("accepts_zero_b", ctypes.c_bool),  # Whether +0.0 is as valid as 1.0.
    )


class PositionRecord(ctypes.Structure):
    _fields_ = (
        ("offset", ctypes.c_int64),  # From the start of the current segment.
        ("epoch", ctypes.c_int64),  # A buffer is valid only while it has the same epoch.
    )


class BufferRecord(ctypes.Structure):
    """Standard values that were read ahead, and the key of their segment."""

    _fields_ = (
        ("position", ctypes.c_ssize_t),
        ("normals", ctypes.c_ssize_t),  # For Student's t, the address of the numerators' buffer, and otherwise 0.
        ("epoch", ctypes.c_int64),
        ("key0", ctypes.c_int64),
        ("key1", ctypes.c_int64),
        ("start", ctypes.c_int64),
        ("end", ctypes.c_int64),
        ("values", ctypes.c_ssize_t),
        ("parameter", ctypes.c_double),
        ("last_parameter", ctypes.c_double),  # Of the last draw that missed the buffer.
        ("repeat_count", ctypes.c_int64),
        ("attempt_cache", ctypes.c_double * CACHE_SIZE),
    )


view_method = api.define_view(MethodRecord)
view_position = api.define_view(PositionRecord)
view_buffer = api.define_view(BufferRecord)


@subroutine
def _advance_index(index: int, parameter: Parameter) -> int:
    """A parameter repeats cyclically. This is far faster than a division."""
    return index + 1 if index + 1 < parameter.length else 0


@subroutine
def are_valid(method: Any, a: Parameter, b: Parameter) -> bool:
    """The smaller length must divide the larger."""
    i = j = 0
    for _ in range(a.length if a.length > b.length else b.length):
        a_value, b_value = a.values[i], b.values[j]
        if b_value == 0.0 and method.accepts_zero_b and math.copysign(1.0, b_value) > 0.0:
            b_value = 1.0
        # This excludes NaN, and an infinite `a`, on which a sampler would never terminate.
        if not (a_value < math.inf and b_value == b_value and _call_validator(method.validator, (a_value, b_value))):
            return False
        i, j = _advance_index(i, a), _advance_index(j, b)
    return True


@subroutine
def _copy_buffered(buffer: Any, count: int, out: Pointer) -> bool:
    position = view_position(buffer.position)
    if buffer.epoch != position.epoch or not buffer.start <= position.offset <= buffer.end - count:
        return False
    values = offset_pointer(api.view_float64s(buffer.values), position.offset - buffer.start)
    for i in range(count):
        out[i] = values[i]
    return True


@subroutine
def _fill_values(fill: api.Address, buffer: Any, parameters: Any, offset: int, count: int, out: Pointer) -> None:
    _call_fill(fill, (buffer.key0, buffer.key1, parameters, offset, api.wrap_as_array(out, count)))


@subroutine
def _sample_with_scalar(method: Any, buffer: Any, parameter: float, offset: int, count: int, out: Pointer) -> bool:
    if parameter == buffer.parameter and buffer.start <= offset <= buffer.end:
        return _copy_buffered(buffer, count, out)
    buffer.repeat_count = buffer.repeat_count + 1 if parameter == buffer.last_parameter else 0
    buffer.last_parameter = parameter
    if buffer.repeat_count >= _MAX_REPEAT_COUNT or not method.fill:
        return False
    parameters = api.wrap_as_array(allocate_stack(PARAMETER_COUNT, np.float64), PARAMETER_COUNT)
    parameters[SHIFT], parameters[SCALE], parameters[METHOD_PARAMETERS] = 0.0, 1.0, parameter
    if count > _MAX_SCALAR_COUNT:
        _fill_values(method.fill, buffer, parameters, offset, count, out)
        return True
    cache = api.wrap_as_array(offset_pointer(buffer.attempt_cache, 0), CACHE_SIZE)
    for i in range(count):
        out[i] = _call_first_attempt(method.first_attempt, (buffer.key0, buffer.key1, offset + i, parameter, cache))
        if out[i] < 0.0:  # The sampler continues from the second attempt.
            _fill_values(method.fill, buffer, parameters, offset + i + ATTEMPT_STRIDE, 1, offset_pointer(out, i))
    return True


@subroutine
def _sample_values(method: Any, buffer: Any, a: Parameter, count: int, out: Pointer) -> bool:
    position = view_position(buffer.position)
    if buffer.epoch != position.epoch or position.offset + count > SEGMENT_SIZE:
        return False
    if a.shape.ndim == 0:
        return _sample_with_scalar(method, buffer, method.parameter_factor * a.values[0], position.offset, count, out)
    if not method.fill_varying:
        return False
    parameters = allocate_stack(MAX_COUNT, np.float64)
    j = 0
    for i in range(count):
        parameters[i] = method.parameter_factor * a.values[j]
        j = _advance_index(j, a)
    _fill_values(method.fill_varying, buffer, api.wrap_as_array(parameters, count), position.offset, count, out)
    return True


@subroutine
def generate_values(method: Any, buffer: Any, a: Parameter, b: Parameter, count: int, out: Pointer) -> bool:
    """The values at the buffer's position. It returns False if Python must first fill a buffer or load a kernel."""
    gammas = allocate_stack(MAX_COUNT, np.float64)
    if method.has_sampler and not _sample_values(method, buffer, a, count, gammas if buffer.normals else out):
        return False
    if buffer.normals or not method.has_sampler:
        source = view_buffer(buffer.normals) if buffer.normals else buffer
        if not _copy_buffered(source, count, out):
            return False
    if not (buffer.normals or method.transform):
        return True
    run_count, run_length = (1, count) if a.length == b.length == 1 else (count, 1)
    j = k = 0
    for i in range(run_count):
        run = api.wrap_as_array(offset_pointer(out, i), run_length)
        if buffer.normals:
            half_df = method.parameter_factor * a.values[j]
            convert_to_student_t(half_df, api.wrap_as_array(offset_pointer(gammas, i), run_length), False, run)
        else:
            _call_transform(method.transform, (0.0 if method.has_sampler else a.values[j], b.values[k], run))
        j, k = _advance_index(j, a), _advance_index(k, b)
    return True
