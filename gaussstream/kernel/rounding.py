"""The processor's floating-point mode. Other libraries change its rounding, or make it flush tiny numbers to zero."""

import functools
import platform
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import kernel
from .vector import I32, I64, emit_call

P = ParamSpec("P")
T = TypeVar("T")

X86 = platform.machine().lower() in ("x86_64", "amd64")
ARM = platform.machine().lower() in ("aarch64", "arm64")
DEFAULT_MODE = 0x1F80 if X86 else 0  # The control register: round to nearest, keep subnormals, trap nothing.
_STATUS_FLAGS = 0x3F if X86 else 0  # These bits of it record past exceptions, and change no result.
_TINY = sys.float_info.epsilon / 8
_SMALLEST_NORMAL = sys.float_info.min


def is_rounding_default() -> bool:
    return 1.0 + _TINY == 1.0 - _TINY and _SMALLEST_NORMAL * 0.5 > 0.0


def _emit_get_mode(builder: Any) -> Any:
    if not X86:
        return emit_call(builder, "llvm.aarch64.get.fpcr", I64)
    slot = cgutils.alloca_once(builder, I32)
    emit_call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), builder.bitcast(slot, ir.IntType(8).as_pointer()))
    return builder.zext(builder.load(slot), I64)


@intrinsic
def is_mode_default(_: Any) -> Any:
    """Reading the control register is far faster than writing it."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        return b.icmp_unsigned("==", b.and_(_emit_get_mode(b), I64(~_STATUS_FLAGS)), I64(DEFAULT_MODE))

    return types.boolean(), lower


@intrinsic
def exchange_mode(_: Any, mode: Any) -> Any:
    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        previous_mode = _emit_get_mode(b)
        if X86:
            slot = cgutils.alloca_once_value(b, b.trunc(args[0], I32))
            emit_call(b, "llvm.x86.sse.ldmxcsr", ir.VoidType(), b.bitcast(slot, ir.IntType(8).as_pointer()))
        else:
            emit_call(b, "llvm.aarch64.set.fpcr", ir.VoidType(), args[0])
        return previous_mode

    return types.int64(types.int64), lower


@kernel
def _set_mode(mode: int) -> Any:
    """Set this thread's control register, and return its previous value."""
    return exchange_mode(mode)


def call_with_default_rounding(function: Callable[..., T], *args: Any) -> T:
    """Call `function` in the default mode, then restore the caller's mode."""
    if is_rounding_default():
        return function(*args)
    if not (X86 or ARM):
        raise FloatingPointError("the floating-point mode was changed, which would change the values")
    previous_mode = _set_mode(DEFAULT_MODE)
    try:
        return function(*args)
    finally:
        _set_mode(previous_mode)


def with_default_rounding(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def wrapper(*args: P.args, **options: P.kwargs) -> T:
        return call_with_default_rounding(functools.partial(function, *args, **options))

    return wrapper
