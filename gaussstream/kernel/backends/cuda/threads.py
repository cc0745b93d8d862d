"""What a GPU thread can do besides arithmetic. `compiler.py` defines the operations that involve other threads."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gaussstream.kernel.vector import BIT, F64, I32, I64, define_broadcast

THREADS_PER_BLOCK = 128
GROUP_SIZE = 16  # Consecutive threads that work on the same values, and vote together.
MAX_SHARED_VALUES = 2048  # The float64 values of a block's shared memory.

Pointer = Any  # A type that exists only in compiled code.


def _emit_collective_call(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    """Numba needs a definition for this CPU. A weak one is opaque to the optimiser, and the linker replaces it."""
    function = builder.module.globals.get(name)
    if function is None:
        function = ir.Function(builder.module, ir.FunctionType(result, [arg.type for arg in args]), name)
        function.linkage = "weak"
        function.attributes.add("convergent")
        ir.IRBuilder(function.append_basic_block()).unreachable()
    return builder.call(function, args)


@intrinsic
def collect_votes(_: Any, vote: Any) -> Any:
    """Bit j of the result is the vote of the group's thread j. Every thread of the group must call it."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        return b.zext(_emit_collective_call(b, "gaussstream_collect_votes", I32, args[0]), I64)

    return types.int64(types.boolean), lower


@intrinsic
def synchronize_block(_: Any) -> Any:
    """Wait for every thread of the block."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        _emit_collective_call(b, "gaussstream_synchronize_block", ir.VoidType())

    return types.void(), lower


@intrinsic
def count_votes(_: Any, votes: Any) -> Any:
    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        return b.zext(b.ctpop(b.trunc(args[0], I32)), I64)

    return types.int64(types.int64), lower


@intrinsic
def to_vector(_: Any, x: Any) -> Any:
    return define_broadcast(x, width=1)


@intrinsic
def to_scalar(_: Any, vector: Any) -> Any:
    result = {F64: types.float64, I64: types.int64, BIT: types.boolean}[vector.element]
    return result(vector), lambda context, b, signature, args: b.extract_element(args[0], I32(0))


@intrinsic
def is_aligned(_: Any, pointer: Any, byte_count: Any) -> Any:
    """`byte_count` is a power of two."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        return b.icmp_unsigned("==", b.and_(b.ptrtoint(args[0], I64), b.sub(args[1], I64(1))), I64(0))

    return types.boolean(pointer, types.int64), lower


@intrinsic
def divide(_: Any, x: Any, y: Any) -> Any:
    """The quotient and the remainder of non-negative integers, without Python's corrections for signs."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        return context.make_tuple(b, signature.return_type, [b.udiv(*args), b.urem(*args)])

    return types.UniTuple(types.int64, 2)(types.int64, types.int64), lower


@intrinsic
def store_values(_: Any, address: Any, item_size: Any, values: Any) -> Any:
    """Store a tuple of width-1 vectors as float32 or float64, in one instruction. The address must be aligned."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        vector = ir.Constant(ir.VectorType(F64, values.count), None)
        for i in range(values.count):
            vector = b.insert_element(vector, b.extract_element(b.extract_value(args[2], i), I32(0)), I32(i))
        with b.if_else(b.icmp_signed("==", args[1], I64(4))) as (if_narrow, otherwise):
            with if_narrow:
                narrowed = b.fptrunc(vector, ir.VectorType(ir.FloatType(), values.count))
                b.store(narrowed, b.bitcast(args[0], narrowed.type.as_pointer()), align=4 * values.count)
            with otherwise:
                b.store(vector, b.bitcast(args[0], vector.type.as_pointer()), align=8 * values.count)

    return types.void(address, types.int64, values), lower
