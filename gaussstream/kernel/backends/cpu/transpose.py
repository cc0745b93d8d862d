"""Transposing a matrix, a square of registers at a time."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gaussstream.kernel.jit import subroutine
from gaussstream.kernel.vector import F64, I64, emit_shuffle

from .memory import Pointer, offset_pointer
from .simd import WIDTH


@intrinsic
def _transpose_square(_: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        def compute_addresses(start: Any, stride: Any) -> list[Any]:
            vectors = ir.VectorType(F64, WIDTH).as_pointer()
            return [b.bitcast(b.gep(start, [b.mul(stride, I64(i))]), vectors) for i in range(WIDTH)]

        rows = [b.load(address, align=8) for address in compute_addresses(*args[:2])]
        bit = 1
        while bit < WIDTH:  # Each round exchanges one bit between the numbers of the row and of the lane.
            low = [lane + WIDTH - bit if lane & bit else lane for lane in range(WIDTH)]
            high = [lane + bit for lane in low]
            rows = [emit_shuffle(b, rows[i & ~bit], rows[i | bit], high if i & bit else low) for i in range(WIDTH)]
            bit *= 2
        for row, address in zip(rows, compute_addresses(*args[2:]), strict=True):
            b.store(row, address, align=8)

    return types.void(source, types.int64, target, types.int64), lower


@subroutine
def transpose(source: Pointer, rows: int, columns: int, target: Pointer) -> None:
    """Both are in C order, and do not overlap."""
    if rows < WIDTH or columns < WIDTH:
        for i in range(rows):
            for j in range(columns):
                target[j * rows + i] = source[i * columns + j]
        return
    for first_row in range(0, rows, WIDTH):
        i = min(first_row, rows - WIDTH)  # The last squares overlap those before.
        for first_column in range(0, columns, WIDTH):
            j = min(first_column, columns - WIDTH)
            _transpose_square(
                offset_pointer(source, i * columns + j), columns, offset_pointer(target, j * rows + i), rows
            )
