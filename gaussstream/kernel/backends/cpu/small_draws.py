"""A small draw of `default_rng` as one compiled call, from reading its arguments to advancing its position.

It holds the GIL and runs no Python code between reading a position and advancing it, so a draw is atomic. It passes
every request that it cannot complete, including each invalid one, to Python.
"""

from typing import Any

import numpy as np

from gaussstream.kernel.jit import kernel_with_gil, subroutine
from gaussstream.kernel.rounding import DEFAULT_MODE, exchange_mode, is_mode_default

from . import native_api as api
from . import small_arguments as arguments
from .in_place import round_to_float32
from .memory import Pointer, allocate_stack
from .native_api import Address
from .small_arguments import FLOAT32, FLOAT64, INT64, MAX_COUNT, MAX_NDIM, MAX_PARAMETER_LENGTH, Shape
from .small_values import are_valid, generate_values, view_buffer, view_method, view_position

_METHOD, _A, _B, _SIZE, _DTYPE, _OUT = range(6)  # The items of a request.


@subroutine
def _store_values(method: Any, values: Pointer, count: int, type_number: int, data: Address) -> None:
    """Convert `values` to the result's type. Those of float64 are already in `data`."""
    if type_number == INT64:
        for i in range(count):
            api.view_int64s(data)[i] = values[i]
    elif type_number == FLOAT32:
        out = api.wrap_as_array(api.view_float32s(data), count)
        round_to_float32(api.wrap_as_array(values, count), method.max_float32, out)


@subroutine
def _reorder_for_fortran(values: Pointer, shape: Shape, count: int) -> None:
    """Permute values in C order, so that they have the same indices in Fortran order."""
    original = allocate_stack(MAX_COUNT, np.float64)
    for i in range(count):
        original[i] = values[i]
    for i in range(count):
        remainder, target = i, 0
        for axis in range(shape.ndim - 1, -1, -1):
            dimension = api.view_int64s(shape.dimensions)[axis]
            remainder, target = remainder // dimension, target * dimension + remainder % dimension
        values[target] = original[i]


@subroutine
def _try_draw(request: Address, method: Any, buffer: Any, type_number: int, out: Address) -> Address:
    """A new reference to the result, or 0."""
    a_values = allocate_stack(MAX_PARAMETER_LENGTH, np.float64)
    b_values = allocate_stack(MAX_PARAMETER_LENGTH, np.float64)
    a = arguments.read_parameter(api.get_tuple_item(request, _A), a_values, allocate_stack(1, np.int64))
    b = arguments.read_parameter(api.get_tuple_item(request, _B), b_values, allocate_stack(1, np.int64))
    size = api.get_tuple_item(request, _SIZE)
    has_size, has_out = size != arguments.get_none(), out != arguments.get_none()
    shape = a.shape if a.shape.ndim > b.shape.ndim else b.shape
    if has_size:
        shape = arguments.read_size(size, allocate_stack(MAX_NDIM, np.int64))
    if has_out:
        size_shape = shape
        shape = arguments.read_out_shape(out, type_number, not method.has_sampler)  # As in NumPy.
        if has_size and not (size_shape.ndim == shape.ndim and arguments.ends_with(shape, size_shape)):
            return 0
    count = arguments.count_values(shape)
    if not (a.length and b.length and arguments.ends_with(shape, a.shape) and arguments.ends_with(shape, b.shape)):
        return 0
    if count > (MAX_COUNT if a.length == b.length == 1 else MAX_PARAMETER_LENGTH) or not are_valid(method, a, b):
        return 0

    is_scalar = not (has_size or has_out or shape.ndim)
    result, data = 0, api.get_address(allocate_stack(1, np.float64))
    if not is_scalar:
        if has_out:
            result = out
            api.Py_IncRef(result)
        else:
            array_type = arguments.get_array_type()
            result = api.PyArray_New(array_type, shape.ndim, shape.dimensions, type_number, 0, 0, 0, 0, 0)
        if not result:
            return 0
        data = api.view_array(result).data
    values = api.view_float64s(data) if type_number == FLOAT64 else allocate_stack(MAX_COUNT, np.float64)
    if not generate_values(method, buffer, a, b, count, values):
        api.Py_DecRef(result)
        return 0
    if has_out and not api.view_array(out).flags & api.C_CONTIGUOUS:
        _reorder_for_fortran(values, shape, count)
    _store_values(method, values, count, type_number, data)

    if is_scalar and type_number == INT64:
        result = api.PyLong_FromLongLong(api.view_int64s(data)[0])
    elif is_scalar:
        result = api.PyFloat_FromDouble(values[0] if type_number == FLOAT64 else api.view_float32s(data)[0])
    if result:
        view_position(buffer.position).offset += count
    return result


@kernel_with_gil
def draw_small(fallback: Address, request: Address) -> Address:
    """For `create_builtin`. `request` is the tuple (method, a, b, size), optionally followed by `dtype` and `out`.

    `method` is a tuple that starts with the addresses of a MethodRecord and a BufferRecord.
    """
    addresses = api.get_tuple_item(request, _METHOD)
    method = view_method(api.PyLong_AsSsize_t(api.get_tuple_item(addresses, 0)))
    buffer = view_buffer(api.PyLong_AsSsize_t(api.get_tuple_item(addresses, 1)))
    type_number, out, result = method.type_number, arguments.get_none(), 0
    is_supported = method.validator != 0
    if is_supported and api.view_sequence(request).length > _DTYPE:
        type_number, out = arguments.read_dtype(api.get_tuple_item(request, _DTYPE)), api.get_tuple_item(request, _OUT)
        is_supported = (type_number == FLOAT64) | (type_number == FLOAT32)
    if is_supported:
        must_set_mode = not is_mode_default()
        previous_mode = exchange_mode(DEFAULT_MODE) if must_set_mode else 0
        result = _try_draw(request, method, buffer, type_number, out)
        if must_set_mode:
            exchange_mode(previous_mode)
    if not (result or api.PyErr_Occurred()):
        result = api.PyObject_CallOneArg(fallback, request)
    return result
