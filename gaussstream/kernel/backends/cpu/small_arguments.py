"""Reads the arguments of a small draw in compiled code.

Only exact types are supported, because a subclass could run Python code. An unsupported argument is not an error: the
caller passes it to Python.
"""

import math
from typing import NamedTuple

import numpy as np

from gaussstream.kernel.jit import inline_before_typing, subroutine

from . import native_api as api
from .memory import Pointer, allocate_stack
from .native_api import Address

MAX_COUNT = 2048  # Of the values in a small draw.
MAX_PARAMETER_LENGTH = 512  # Beyond it, Python and the vectorized transforms are faster.
MAX_NDIM = 8
NO_SHAPE = -1
FLOAT64, FLOAT32, INT64 = (np.dtype(name).num for name in ("float64", "float32", "int64"))
_NATIVE_BYTE_ORDER = ord("=")

_NUMPY_INTEGER_TYPES = frozenset(np.dtype(code).type for code in np.typecodes["AllInteger"])
get_none = api.define_object_getter("none", None)
get_array_type = api.define_object_getter("ndarray", np.ndarray)
_get_float64_type = api.define_object_getter("float64", np.float64)
_get_float_type = api.define_object_getter("float", float)
_get_int_type = api.define_object_getter("int", int)
_get_list_type = api.define_object_getter("list", list)
_get_tuple_type = api.define_object_getter("tuple", tuple)
_get_integer_types = api.define_object_getter("integer_types", _NUMPY_INTEGER_TYPES)
_get_real_types = api.define_object_getter("real_types", _NUMPY_INTEGER_TYPES | {np.float32, np.float16})


class Shape(NamedTuple):
    dimensions: Address
    ndim: int  # NO_SHAPE if the argument is unsupported.


class Parameter(NamedTuple):
    """An unsupported one has the length 0, or an element that is NaN."""

    values: Pointer
    length: int
    shape: Shape


@subroutine
def _read_number(number: Address, must_be_integer: bool) -> float:
    """NaN if the number is unsupported."""
    number_type = api.view_object(number).type
    if number_type == _get_float_type() or number_type == _get_float64_type():
        return math.nan if must_be_integer else api.PyFloat_AsDouble(number)
    if number_type == _get_int_type():
        has_overflow = allocate_stack(1, np.intc)
        value = api.PyLong_AsLongLongAndOverflow(number, has_overflow)
        return math.nan if has_overflow[0] else float(value)
    is_supported = api.PySet_Contains(_get_integer_types() if must_be_integer else _get_real_types(), number_type) == 1
    return api.PyFloat_AsDouble(number) if is_supported else math.nan


@subroutine
def _read_numbers(numbers: Address, must_be_integer: bool, capacity: int, out: Pointer) -> tuple[int, int]:
    """Read a number, or a flat tuple or list. Return the count and the ndim, which is NO_SHAPE if it is too long."""
    is_tuple = api.view_object(numbers).type == _get_tuple_type()
    if not is_tuple and api.view_object(numbers).type != _get_list_type():
        out[0] = _read_number(numbers, must_be_integer)
        return 1, 0
    count = api.view_sequence(numbers).length
    if count > capacity:
        return 0, NO_SHAPE
    for i in range(count):
        item = api.get_tuple_item(numbers, i) if is_tuple else api.PyList_GetItem(numbers, i)
        out[i] = _read_number(item, must_be_integer)
    return count, 1


@inline_before_typing
def _get_type_number(dtype: Address) -> int:
    return api.view_dtype(dtype).num if api.view_dtype(dtype).byteorder == _NATIVE_BYTE_ORDER else -1


@subroutine
def count_values(shape: Shape) -> int:
    """The product of the dimensions, or MAX_COUNT + 1 if it or any dimension is larger."""
    count = 1
    for i in range(shape.ndim):
        dimension = api.view_int64s(shape.dimensions)[i]
        count *= dimension
        if dimension > MAX_COUNT or count > MAX_COUNT:
            return MAX_COUNT + 1
    return count


@subroutine
def ends_with(shape: Shape, suffix: Shape) -> bool:
    """Whether the last dimensions of `shape` are `suffix`. Broadcasting then repeats a parameter cyclically."""
    if not 0 <= suffix.ndim <= shape.ndim:
        return False
    is_equal = True
    for i in range(suffix.ndim):
        dimension = api.view_int64s(shape.dimensions)[shape.ndim - suffix.ndim + i]
        is_equal &= dimension == api.view_int64s(suffix.dimensions)[i]
    return is_equal


@subroutine
def read_parameter(parameter: Address, values: Pointer, dimensions: Pointer) -> Parameter:
    """Copy the elements to `values`. The shape may refer to `dimensions`, which has the capacity 1."""
    if api.view_object(parameter).type != get_array_type():
        dimensions[0], ndim = _read_numbers(parameter, False, MAX_PARAMETER_LENGTH, values)
        return Parameter(values, dimensions[0], Shape(api.get_address(dimensions), ndim))
    array = api.view_array(parameter)
    shape = Shape(array.shape, np.int64(array.ndim))  # type: ignore[arg-type]
    length, type_number = count_values(shape), _get_type_number(array.dtype)
    if length > MAX_PARAMETER_LENGTH or not (array.flags & api.ALIGNED and array.flags & api.C_CONTIGUOUS):
        length = 0
    for i in range(length):
        if type_number == FLOAT64:
            values[i] = api.view_float64s(array.data)[i]
        elif type_number == FLOAT32:
            values[i] = api.view_float32s(array.data)[i]
        elif type_number == INT64:
            values[i] = api.view_int64s(array.data)[i]
        else:
            values[i] = math.nan
    return Parameter(values, length, shape)


@subroutine
def read_size(size: Address, dimensions: Pointer) -> Shape:
    """Store the shape in `dimensions`, which has the capacity MAX_NDIM."""
    numbers = allocate_stack(MAX_NDIM, np.float64)
    ndim, size_ndim = _read_numbers(size, True, MAX_NDIM, numbers)
    is_supported = size_ndim != NO_SHAPE
    for i in range(ndim):
        is_supported &= 0 <= numbers[i] <= MAX_COUNT
        dimensions[i] = numbers[i] if is_supported else 0.0
    return Shape(api.get_address(dimensions), ndim if is_supported else NO_SHAPE)


@subroutine
def read_out_shape(out: Address, type_number: int, accepts_fortran_order: bool) -> Shape:
    dimensions, ndim = 0, NO_SHAPE
    if api.view_object(out).type == get_array_type():
        array = api.view_array(out)
        is_contiguous = array.flags & (api.C_CONTIGUOUS | (api.F_CONTIGUOUS if accepts_fortran_order else 0))
        is_writable = array.flags & api.ALIGNED and array.flags & api.WRITEABLE
        if is_contiguous and is_writable and _get_type_number(array.dtype) == type_number:
            dimensions, ndim = array.shape, array.ndim
    return Shape(dimensions, ndim)


@subroutine
def read_dtype(dtype: Address) -> int:
    """The type number of `np.dtype(dtype)`. It is -1 for another byte order, or with an exception set."""
    if dtype == _get_float64_type():
        return FLOAT64
    converted = allocate_stack(1, np.intp)
    if not api.PyArray_DescrConverter(dtype, converted):
        return -1
    type_number = _get_type_number(converted[0])
    api.Py_DecRef(converted[0])
    return type_number
