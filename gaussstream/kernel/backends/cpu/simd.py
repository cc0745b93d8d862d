"""The vector widths of this CPU, and the operations that fix a width."""

from typing import Any

from llvmlite import ir
from numba.core import config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from gaussstream.kernel.vector import F64, I64, define_broadcast, define_lanewise, emit_shuffle

# Values in one register. Results do not depend on it.
WIDTH = 8 if "+avx512f" in (config.CPU_FEATURES or ("" if config.CPU_NAME else get_host_cpu_features())) else 4
# Values in several registers. Independent dependency chains hide the latency of a long formula.
WIDE = 32 if WIDTH == 8 else 8
ALL_LANES = 2**WIDTH - 1  # As `to_bitmask` returns it.
ALL_WIDE_LANES = 2**WIDE - 1


def _define_splat(width: int) -> Any:
    @intrinsic
    def splat(_: Any, x: Any) -> Any:
        return define_broadcast(x, width=width)

    return splat


def define_iota(width: int) -> Any:
    @intrinsic
    def iota(_: Any, first: Any) -> Any:
        """first, first + 1, first + 2, ..."""
        steps = ir.Constant(ir.VectorType(I64, width), list(range(width)))
        return define_lanewise(I64, I64, lambda b, x: b.add(x, steps), first, width=width)

    return iota


splat, splat_wide = map(_define_splat, (WIDTH, WIDE))
iota, iota_wide = map(define_iota, (WIDTH, WIDE))


def emit_unpack(builder: Any, x: Any, y: Any, odd: int) -> Any:
    return emit_shuffle(builder, x, y, [k // 2 * 2 + odd + WIDTH * (k % 2) for k in range(WIDTH)])


@intrinsic
def unpack_even(_: Any, x: Any, y: Any) -> Any:
    """x0, y0, x2, y2, ...: with `unpack_odd`, the cheapest shuffle that separates pairs and joins them again."""
    return define_lanewise(F64, F64, lambda b, x, y: emit_unpack(b, x, y, 0), x, y)


@intrinsic
def unpack_odd(_: Any, x: Any, y: Any) -> Any:
    """x1, y1, x3, y3, ..."""
    return define_lanewise(F64, F64, lambda b, x, y: emit_unpack(b, x, y, 1), x, y)
