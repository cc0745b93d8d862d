"""Constant tables for formulas. A lookup is one plain load for each lane, so it compiles for any target and width."""

import hashlib
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from .jit import Array
from .vector import F64, I32, I64, define_lanewise


def emit_table(builder: Any, table: Array) -> Any:
    """A pointer to a constant copy of a float64 or int64 array, which is stored once in each module."""
    data = bytearray(table.tobytes())
    name = "table_" + hashlib.sha256(data).hexdigest()[:16]
    if name not in builder.module.globals:
        array_type = ir.ArrayType(ir.IntType(8), len(data))
        variable = ir.GlobalVariable(builder.module, array_type, name)
        variable.initializer = ir.Constant(array_type, data)
        variable.linkage, variable.global_constant, variable.unnamed_addr, variable.align = "internal", True, True, 64
    return builder.bitcast(builder.module.globals[name], _get_element_type(table).as_pointer())


def emit_loads(builder: Any, pointer: Any, indices: list[Any]) -> Any:
    """A vector of the elements at these scalar indices."""
    entries = [builder.load(builder.gep(pointer, [index])) for index in indices]
    result = ir.Constant(ir.VectorType(entries[0].type, len(entries)), None)
    for lane, entry in enumerate(entries):
        result = builder.insert_element(result, entry, I32(lane))
    return result


def _get_element_type(table: Array) -> ir.Type:
    return F64 if table.dtype.kind == "f" else I64


def define_lookup(table: Array) -> Any:
    """`look_up(indices)`, which gives `table[index]` in each lane. The indices must be in range."""

    def emit(builder: Any, indices: Any) -> Any:
        lanes = [builder.extract_element(indices, I32(lane)) for lane in range(indices.type.count)]
        return emit_loads(builder, emit_table(builder, table), lanes)

    def look_up(_: Any, indices: Any) -> Any:
        return define_lanewise(_get_element_type(table), I64, emit, indices)

    return intrinsic(look_up)
