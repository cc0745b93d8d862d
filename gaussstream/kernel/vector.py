"""Vector types for Numba, of any width from 1 up, so that formulas read as scalar code.

Every operation here is an integer operation or is rounded exactly by IEEE 754, so the width and the instruction set
change the speed and never the result. A scalar operand is broadcast to every lane.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .jit import inline

I32 = ir.IntType(32)
I64 = ir.IntType(64)
F64 = ir.DoubleType()
BIT = ir.IntType(1)

# Types that exist only in compiled code.
Floats = Any
Words = Any


class VectorType(types.Type):
    def __init__(self, element: ir.Type, width: int) -> None:
        self.element = element
        self.width = width
        self.llvm = ir.VectorType(element, width)
        super().__init__(f"Vector({self.llvm})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def emit_shuffle(builder: Any, x: Any, y: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(x, y, ir.Constant(ir.VectorType(I32, len(order)), list(order)))


def emit_call(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    function_type = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def define_lanewise(
    result: ir.Type, operands: ir.Type, emit: Callable[..., Any], *argument_types: Any, width: int = 0
) -> Any:
    """Type and lower `emit(builder, *vectors)`. Scalar arguments are broadcast; if all are, `width` is required."""
    widths = {numba_type.width for numba_type in argument_types if isinstance(numba_type, VectorType)} or {width}
    if len(widths) > 1 or 0 in widths:
        return None
    width = widths.pop()

    def broadcast(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
        if isinstance(numba_type, VectorType):
            return value
        value = context.cast(builder, value, numba_type, types.float64 if operands == F64 else types.uint64)
        first = builder.insert_element(ir.Constant(ir.VectorType(operands, width), None), value, I32(0))
        return emit_shuffle(builder, first, first, [0] * width)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *(broadcast(context, builder, *arg) for arg in zip(args, signature.args, strict=True)))

    return VectorType(result, width)(*argument_types), lower


def define_broadcast(x: Any, *other_types: Any, width: int = 0) -> Any:
    element = F64 if x == types.float64 else I64
    return define_lanewise(element, element, lambda b, x, *_: x, x, *other_types, width=width)


def _define_operator(op: Any, on_floats: str = "", on_words: str = "", comparison: str = "") -> None:
    """It is lowered directly: an overload would compile a function for each combination of operand types."""

    def define_operation(x: Any, y: Any) -> Any:
        element = x.element if isinstance(x, VectorType) else y.element
        if comparison:
            return define_lanewise(BIT, element, lambda b, *args: b.fcmp_ordered(comparison, *args), x, y)
        name = on_floats if element == F64 else on_words
        return define_lanewise(element, element, lambda b, *args: getattr(b, name)(*args), x, y)

    @type_callable(op)
    def type_operation(context: Any) -> Any:
        def get_result_type(x: Any, y: Any) -> Any:
            definition = define_operation(x, y) if VectorType in (type(x), type(y)) else None
            return definition and definition[0].return_type

        return get_result_type

    @lower_builtin(op, VectorType, VectorType)
    @lower_builtin(op, VectorType, types.Number)
    @lower_builtin(op, types.Number, VectorType)
    def lower_operation(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return define_operation(*signature.args)[1](context, builder, signature, args)


_define_operator(operator.add, "fadd", "add")
_define_operator(operator.sub, "fsub", "sub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
_define_operator(operator.and_, on_words="and_")
_define_operator(operator.or_, on_words="or_")
_define_operator(operator.xor, on_words="xor")
_define_operator(operator.lshift, on_words="shl")
_define_operator(operator.rshift, on_words="lshr")
_define_operator(operator.lt, comparison="<")
_define_operator(operator.le, comparison="<=")
_define_operator(operator.gt, comparison=">")
_define_operator(operator.ge, comparison=">=")


def _define_math(name: str, *argument_types: Any) -> Any:
    def emit(builder: Any, *args: Any) -> Any:
        return emit_call(builder, f"llvm.{name}.v{args[0].type.count}f64", args[0].type, *args)

    return define_lanewise(F64, F64, emit, *argument_types)


@intrinsic
def fma(_: Any, x: Any, y: Any, z: Any) -> Any:
    """x·y + z, rounded once. Three scalars give a scalar."""
    if VectorType in (type(x), type(y), type(z)):
        return _define_math("fma", x, y, z)
    return types.float64(*[types.float64] * 3), lambda context, b, signature, args: b.fma(*args)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return _define_math("sqrt", x)


@intrinsic
def fabs(_: Any, x: Any) -> Any:
    return _define_math("fabs", x)


@intrinsic
def floor(_: Any, x: Any) -> Any:
    return _define_math("floor", x)


@intrinsic
def copysign(_: Any, x: Any, y: Any) -> Any:
    return _define_math("copysign", x, y)


@inline
def maximum(x: Floats, low: Any) -> Floats:
    return where(x < low, low, x)


@inline
def minimum(x: Floats, high: Any) -> Floats:
    return where(x > high, high, x)


@intrinsic
def where(_: Any, mask: Any, x: Any, y: Any) -> Any:
    """x where `mask` is true, and y elsewhere. A scalar mask gives a scalar."""
    if isinstance(mask, types.Boolean):
        return types.float64(mask, types.float64, types.float64), lambda context, b, signature, args: b.select(*args)
    return define_lanewise(F64, F64, lambda b, *args: b.select(*args), mask, x, y)


@intrinsic
def as_floats(_: Any, words: Any) -> Any:
    return define_lanewise(F64, I64, lambda b, x: b.bitcast(x, ir.VectorType(F64, words.width)), words)


@intrinsic
def as_words(_: Any, floats: Any) -> Any:
    return define_lanewise(I64, F64, lambda b, x: b.bitcast(x, ir.VectorType(I64, floats.width)), floats)


@intrinsic
def broadcast_like(_: Any, x: Any, vector: Any) -> Any:
    """The scalar x, in as many lanes as `vector` has."""
    return define_broadcast(x, vector)


@intrinsic
def is_odd(_: Any, words: Any) -> Any:
    return define_lanewise(BIT, I64, lambda b, x: b.trunc(x, ir.VectorType(BIT, words.width)), words)


@intrinsic
def to_bitmask(_: Any, mask: Any) -> Any:
    """A comparison's result as an integer: bit j is lane j."""
    bits = ir.IntType(mask.width)
    return types.int64(mask), lambda context, b, signature, args: b.zext(b.bitcast(args[0], bits), I64)


@intrinsic
def count_trailing_zeros(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, b, signature, args: b.cttz(args[0], BIT(0))


@intrinsic
def multiply_low_halves(_: Any, x: Any, y: Any) -> Any:
    """The 64-bit product of the lower 32 bits of each, which is one instruction."""
    low = ir.Constant(x.llvm, [0xFFFFFFFF] * x.width)
    return define_lanewise(I64, I64, lambda b, x, y: b.mul(b.and_(x, low), b.and_(y, low)), x, y)


@intrinsic
def multiply_high(_: Any, x: Any, y: Any) -> Any:
    """The upper half of the 128-bit product of two scalar words."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        high = b.trunc(b.lshr(b.mul(b.zext(args[0], wide), b.zext(args[1], wide)), wide(64)), I64)
        # No SIMD instruction does this, yet the compiler would vectorise the loop. An empty asm stops it.
        return b.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [high], side_effect=False)

    return types.uint64(types.uint64, types.uint64), lower
