"""The adapter for the C APIs of CPython and NumPy, and for the addresses of Numba's compiled functions.

Compiled code refers to a Python object by its address, and must hold the GIL. Every address is linked as a symbol,
so a cached kernel is valid in any process.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic

from gaussstream.kernel.jit import subroutine

Address = int  # Of a Python object or a C structure. 0 is NULL.

_WORD = types.intp
_HEADER_SIZE = object.__basicsize__  # It depends on the build of Python, but the type is always its last word.
_TUPLE_ITEMS_OFFSET = tuple.__basicsize__
_METH_O = 8
_permanent_objects: list[object] = []  # Compiled code or CPython has their addresses.


def _call_python_api(name: str, result_type: Any, *args: Any) -> Any:
    """A new prototype leaves the attributes of `ctypes.pythonapi` unchanged for other libraries."""
    return ctypes.PYFUNCTYPE(result_type, *map(type, args))((name, ctypes.pythonapi))(*args)


def _declare_function(name: str, signature: Any, address: int | None = None) -> Any:
    address = address or ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value
    binding.add_symbol(f"gaussstream_{name}", address)
    return types.ExternalFunction(f"gaussstream_{name}", signature)


def _declare_numpy_function(name: str, signature: Any, index: int) -> Any:
    """`index` is its entry in NumPy's table of functions, which the ABI fixes."""
    capsule = ctypes.py_object(np._core.multiarray._ARRAY_API)  # type: ignore[attr-defined, unused-ignore]
    table = _call_python_api("PyCapsule_GetPointer", ctypes.POINTER(ctypes.c_void_p), capsule, ctypes.c_char_p())
    return _declare_function(name, signature, table[index])


_WORDS = types.CPointer(_WORD)
PyErr_Occurred = _declare_function("PyErr_Occurred", _WORD())
PyFloat_AsDouble = _declare_function("PyFloat_AsDouble", types.float64(_WORD))
PyFloat_FromDouble = _declare_function("PyFloat_FromDouble", _WORD(types.float64))
PyList_GetItem = _declare_function("PyList_GetItem", _WORD(_WORD, _WORD))
PyLong_AsLongLongAndOverflow = _declare_function(
    "PyLong_AsLongLongAndOverflow", types.int64(_WORD, types.CPointer(types.intc))
)
PyLong_AsSsize_t = _declare_function("PyLong_AsSsize_t", _WORD(_WORD))
PyLong_FromLongLong = _declare_function("PyLong_FromLongLong", _WORD(types.int64))
PyObject_CallOneArg = _declare_function("PyObject_CallOneArg", _WORD(_WORD, _WORD))
PySet_Contains = _declare_function("PySet_Contains", types.intc(_WORD, _WORD))
Py_DecRef = _declare_function("Py_DecRef", types.void(_WORD))
Py_IncRef = _declare_function("Py_IncRef", types.void(_WORD))
PyArray_DescrConverter = _declare_numpy_function("PyArray_DescrConverter", types.intc(_WORD, _WORDS), 174)
PyArray_New = _declare_numpy_function(
    "PyArray_New", _WORD(_WORD, types.intc, _WORD, types.intc, _WORD, _WORD, types.intc, types.intc, _WORD), 93
)


def define_object_getter(name: str, python_object: object) -> Any:
    """A compiled function that returns the address of `python_object`. `name` must be unique."""
    symbol = f"gaussstream_object_{name}"
    _permanent_objects.append(python_object)
    binding.add_symbol(symbol, id(python_object))

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        variable = b.module.globals.get(symbol) or ir.GlobalVariable(b.module, ir.IntType(8), symbol)
        return b.ptrtoint(variable, cgutils.intp_t)

    return intrinsic(lambda _: (_WORD(), lower))


def _define_cast(result_type: Any) -> Any:
    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        return b.inttoptr(args[0], context.get_value_type(result_type))

    return intrinsic(lambda _, address: (result_type(_WORD), lower))


def define_view(structure: Any) -> Any:
    """A compiled function from an address to the fields of `structure`, a ctypes.Structure or a structured dtype."""
    return _define_cast(from_dtype(np.dtype(structure)))


def _define_object_view(**fields: Any) -> Any:
    header = [("reference_count", np.uint8, _HEADER_SIZE - np.intp().itemsize), ("type", np.intp)]
    return define_view(np.dtype([*header, *fields.items()], align=True))


view_object = _define_object_view()
view_sequence = _define_object_view(length=np.intp)  # A tuple or a list.
view_array = _define_object_view(
    data=np.intp, ndim=np.intc, shape=np.intp, strides=np.intp, base=np.intp, dtype=np.intp, flags=np.intc
)
view_dtype = _define_object_view(
    scalar_type=np.intp, kind=np.uint8, char=np.uint8, byteorder=np.uint8, unused=np.uint8, num=np.intc
)
C_CONTIGUOUS, F_CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x2, 0x100, 0x400  # An array's flags.

view_float64s, view_float32s, view_int64s, _view_addresses = (
    _define_cast(types.CPointer(element)) for element in (types.float64, types.float32, types.int64, _WORD)
)


@subroutine
def get_tuple_item(address: Address, index: int) -> Any:
    """A borrowed reference, with no check of the type or the index."""
    return _view_addresses(address + _TUPLE_ITEMS_OFFSET)[index]


@intrinsic  # type: ignore[untyped-decorator]
def get_address(_: Any, pointer: Any) -> Any:
    return _WORD(pointer), lambda context, b, signature, args: b.ptrtoint(args[0], cgutils.intp_t)


@intrinsic  # type: ignore[untyped-decorator]
def wrap_as_array(_: Any, pointer: Any, count: Any) -> Any:
    """A flat array over the memory. Loading a cached kernel that uses `carray` would import much of Numba."""
    array_type = pointer.dtype[::1]

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(array_type)(context, b)
        item_size = cgutils.intp_t(pointer.dtype.bitwidth // 8)
        context.populate_array(
            array, data=args[0], shape=[args[1]], strides=[item_size], itemsize=item_size, meminfo=None
        )
        return array._getvalue()

    return array_type(pointer, _WORD), lower


def _compile_kernel(kernel: Any, signature: Any) -> Any:
    kernel.compile(signature.args)
    result = kernel.overloads[signature.args]
    _permanent_objects.append(result)
    if result.signature != signature:
        raise TypeError(f"{kernel.__name__} has the signature {result.signature}; expected {signature}")
    return result


def load_kernel_address(kernel: Any, signature: Any) -> Address:
    """Compile a kernel, or load it from the cache, for a caller from `define_caller(signature)`."""
    result = _compile_kernel(kernel, signature)
    address: Address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return address


def define_caller(signature: Any) -> Any:
    """A compiled `call(address, args)` for kernels that never raise. A direct call would compile the kernel again."""
    result_type, argument_types = signature.return_type, signature.args

    def lower(context: Any, b: Any, _: Any, args: Any) -> Any:
        function_type = context.call_conv.get_function_type(result_type, argument_types)
        function = b.inttoptr(args[0], function_type.as_pointer())
        arguments = cgutils.unpack_tuple(b, args[1])
        return context.call_conv.call_function(b, function, result_type, argument_types, arguments)[1]

    return intrinsic(lambda _, address, args: (result_type(_WORD, types.Tuple(argument_types)), lower))


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("docstring", ctypes.c_char_p),
    )


def create_builtin(kernel: Any, bound_object: object) -> Callable[[Any], Any]:
    """A function of one argument that calls `kernel(bound_object, argument)` with their addresses.

    The kernel returns a new reference, or 0 with an exception set. The call avoids Numba's dispatcher.
    """
    kernel.targetoptions["no_cfunc_wrapper"] = False
    result = _compile_kernel(kernel, _WORD(_WORD, _WORD))
    address = result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name)
    definition = _MethodDefinition(kernel.__name__.encode(), address, _METH_O, None)
    _permanent_objects.append(definition)
    arguments = ctypes.pointer(definition), ctypes.py_object(bound_object), ctypes.c_void_p()
    builtin: Callable[[Any], Any] = _call_python_api("PyCFunction_NewEx", ctypes.py_object, *arguments)
    return builtin
