"""Operations that Numba's public API lacks: addresses, atomics, allocating a reader, and indirect kernel calls."""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.unsafe.ndarray import to_fixed_tuple as to_fixed_tuple

from .layouts import READER, SLOT, STREAM
from .numba_types import ReaderType

Record = Any  # In compiled code, a pointer that is not reference-counted.

_WORD = ir.IntType(64)


def _define_record_cast(dtype: np.dtype[Any]) -> Any:
    record = numba.from_dtype(dtype)

    @intrinsic
    def as_record(_: Any, address: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(record))

        return record(types.int64), lower

    return as_record


as_stream = _define_record_cast(STREAM)
as_slot = _define_record_cast(SLOT)
as_reader = _define_record_cast(READER)


@intrinsic(prefer_literal=True)
def get_field_address(_: Any, record: Any, field: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.add(builder.ptrtoint(args[0], _WORD), _WORD(record.offset(field.literal_value)))

    return types.int64(record, field), lower


@intrinsic
def as_pointer(_: Any, address: Any, dtype: Any) -> Any:
    pointer = types.CPointer(dtype.dtype)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(pointer))

    return pointer(types.int64, dtype), lower


@intrinsic
def copy_bytes(_: Any, target: Any, source: Any, count: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2])
        cgutils.raw_memcpy(builder, target, source, args[2], 1)

    return types.void(types.int64, types.int64, types.int64), lower


@intrinsic
def try_store_if_zero(_: Any, address: Any, value: Any) -> Any:
    """Atomically store `value` if the word is 0, and return whether it was stored."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.inttoptr(args[0], _WORD.as_pointer())
        return builder.extract_value(builder.cmpxchg(word, _WORD(0), args[1], "acquire", "monotonic"), 1)

    return types.boolean(types.int64, types.int64), lower


@intrinsic
def release_lock(_: Any, address: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(_WORD(0), builder.inttoptr(args[0], _WORD.as_pointer()), "release", 8)

    return types.void(types.int64), lower


@intrinsic
def prevent_inlining(_: Any) -> Any:
    """Keep the calling function out of its callers, whose loops then stay small and compile quickly."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.discard("alwaysinline")  # Numba passes it down from the caller.
        builder.function.attributes.add("noinline")

    return types.void(), lower


@intrinsic
def call_kernel(_: Any, address: Any, key0: Any, key1: Any, parameters: Any, offset: Any, out: Any) -> Any:
    argument_types = _get_kernel_argument_types(out.dtype)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        function = builder.inttoptr(
            args[0], context.call_conv.get_function_type(types.none, argument_types).as_pointer()
        )
        context.call_conv.call_function(builder, function, types.none, argument_types, args[1:])  # Kernels never raise.

    return types.void(types.int64, *argument_types), lower


@intrinsic
def get_record_address(_: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_helper(builder, value, args[0]).address

    return types.int64(value), lower


@intrinsic
def allocate_reader(_: Any, generator: Any) -> Any:
    """A reader for the generator's type of row. Its record is not yet initialized."""
    reader_type = ReaderType(generator.value_type, generator.row_ndim)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        reader = context.make_helper(builder, reader_type)
        size = context.get_constant(types.uintp, READER.itemsize)
        reader.meminfo = context.nrt.meminfo_alloc(builder, size)
        reader.address = builder.ptrtoint(
            context.nrt.meminfo_data(builder, reader.meminfo), context.get_value_type(types.int64)
        )
        return reader._getvalue()

    return reader_type(generator), lower


@intrinsic
def keep_alive(_: Any, value: Any) -> Any:
    """Numba frees a value after its last use, and does not count the use of its address."""
    return types.void(value), lambda context, builder, signature, args: None


def _get_kernel_argument_types(value_type: Any) -> tuple[Any, ...]:
    return types.int64, types.int64, types.float64[::1], types.int64, value_type[::1]


@cache
def get_kernel_address(kernel: Any, dtype: np.dtype[Any]) -> int:
    """The address that `call_kernel` takes, for a fill kernel."""
    argument_types = _get_kernel_argument_types(numba.from_dtype(dtype))
    kernel.compile(argument_types)
    compiled = kernel.overloads[argument_types]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
