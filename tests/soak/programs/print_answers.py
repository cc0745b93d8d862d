"""Print the machine type and the recomputed answers as JSON. Standard input has the arguments of compute_answers.

With --poison-stack, every kernel's stack arrays start as NaN, so a read of uninitialised memory changes a digest.
"""

import json
import platform
import sys

from llvmlite import ir
from numba.core import cgutils

original_alloca = ir.IRBuilder.alloca


def allocate_poisoned(builder, allocated_type, *args, **options):
    pointer = original_alloca(builder, allocated_type, *args, **options)
    if isinstance(allocated_type, ir.ArrayType) and allocated_type.element in (ir.DoubleType(), ir.IntType(64)):
        cgutils.memset(builder, pointer, ir.IntType(64)(8 * allocated_type.count), 0xFF)
    return pointer


if __name__ == "__main__":
    if "--poison-stack" in sys.argv:
        ir.IRBuilder.alloca = allocate_poisoned
    from tests.compatibility.vectors import compute_answers  # Imported after the patch, which must precede compilation.

    print(json.dumps([platform.machine(), compute_answers(*json.load(sys.stdin))]))
