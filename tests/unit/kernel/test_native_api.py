"""What `native_api` relies on in CPython, NumPy and Numba."""

import numpy as np
import pytest
from numba import njit, types

from gaussstream.kernel.backends.cpu import native_api as api
from gaussstream.kernel.dispatchers import KernelDispatcher


def create_uncached_kernel(function):
    return KernelDispatcher(function, {}, {})


def test_the_layouts_of_objects_arrays_dtypes_tuples_and_lists():
    @njit
    def read_fields(items):
        array = api.view_array(api.get_tuple_item(items, 1))
        dtype, dimensions = api.view_dtype(array.dtype), api.view_int64s(array.shape)
        lengths = api.view_sequence(items).length, api.view_sequence(api.get_tuple_item(items, 0)).length
        return array.type, array.data, array.ndim, dimensions[1], array.flags, dtype.num, dtype.byteorder, lengths

    array = np.empty((2, 5), np.float32)
    items = ([1, 2, 3], array)
    expected = id(np.ndarray), array.ctypes.data, 2, 5, array.flags.num, array.dtype.num, ord("="), (2, 3)
    assert read_fields(id(items)) == expected


def test_the_array_flags():
    flags = api.C_CONTIGUOUS | api.F_CONTIGUOUS | api.ALIGNED | api.WRITEABLE
    assert np.empty((2, 2)).flags.num & flags == flags - api.F_CONTIGUOUS
    assert np.empty((2, 2)).T.flags.num & flags == flags - api.C_CONTIGUOUS
    assert np.frombuffer(bytes(8)).flags.num & flags == flags - api.WRITEABLE


def test_a_builtin_calls_a_c_wrapper_that_calls_a_kernel_by_address():
    """It uses `targetoptions`, `overloads`, the symbol names of `fndesc`, and `call_conv`."""
    signature = types.float64(types.float64, types.float64)
    call_kernel = api.define_caller(signature)
    address = api.load_kernel_address(create_uncached_kernel(lambda x, y: x - y), signature)

    def subtract(first, second):
        difference = call_kernel(address, (api.PyFloat_AsDouble(first), api.PyFloat_AsDouble(second)))
        return 0 if api.PyErr_Occurred() else api.PyFloat_FromDouble(difference)

    builtin = api.create_builtin(create_uncached_kernel(subtract), 5.0)
    assert builtin(1.5) == 3.5
    with pytest.raises(TypeError, match="real number"):
        builtin("text")


def test_a_kernel_with_another_result_type_is_rejected():
    with pytest.raises(TypeError, match="has the signature"):
        api.load_kernel_address(create_uncached_kernel(lambda x: x > 0), types.float64(types.float64))
