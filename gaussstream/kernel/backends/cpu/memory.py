"""Vector loads and stores. They take pointers, because arrays would be reference-counted."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gaussstream.kernel.formulas.elementary import LogArgument
from gaussstream.kernel.jit import Array, inline
from gaussstream.kernel.lookup import emit_loads, emit_table
from gaussstream.kernel.vector import BIT, F64, I32, I64, VectorType, count_trailing_zeros, emit_call, emit_shuffle

from .simd import WIDE, WIDTH, emit_unpack

Pointer = Any  # A type that exists only in compiled code.

CACHE_LINE = 64  # Bytes.
_FLOATS = VectorType(F64, WIDTH)
_MASK = ir.VectorType(BIT, WIDTH)


def _emit_interleave(builder: Any, x: Any, y: Any) -> Any:
    width = x.type.count
    return emit_shuffle(builder, x, y, [k // 2 + width * (k % 2) for k in range(2 * width)])


@intrinsic(prefer_literal=True)
def allocate_stack(_: Any, size: Any, dtype: Any) -> Any:
    """Uninitialised, cache-aligned space for `size` elements, valid until the calling function returns."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        # Numba's `alloca_once` would clear the space in every call, by a store that takes seconds to compile.
        with b.goto_entry_block():
            allocation = b.alloca(ir.ArrayType(context.get_data_type(dtype.dtype), size.literal_value))
        allocation.align = CACHE_LINE
        return b.gep(allocation, [I32(0), I32(0)])

    return types.CPointer(dtype.dtype)(size, dtype), lower


@intrinsic
def offset_pointer(_: Any, memory: Any, i: Any) -> Any:
    """A pointer to element i of a contiguous array, or of another pointer."""
    if isinstance(memory, types.Array) and not memory.is_c_contig:
        return None

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        start = context.make_array(memory)(context, b, args[0]).data if isinstance(memory, types.Array) else args[0]
        return b.gep(start, [args[1]])

    return types.CPointer(memory.dtype)(memory, types.int64), lower


@intrinsic
def cast_pointer(_: Any, pointer: Any, dtype: Any) -> Any:
    result = types.CPointer(dtype.dtype)
    return result(pointer, dtype), lambda context, b, signature, args: b.bitcast(
        args[0], context.get_value_type(result)
    )


def _emit_store(builder: Any, pointer: Any, i: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(builder.gep(pointer, [i]), value.type.as_pointer()), align=4)


def define_load(width: int) -> Any:
    @intrinsic
    def load(_: Any, pointer: Any, i: Any) -> Any:
        vector = VectorType(F64 if pointer.dtype == types.float64 else I64, width)

        def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
            return b.load(b.bitcast(b.gep(args[0], [args[1]]), vector.llvm.as_pointer()), align=8)

        return vector(pointer, types.int64), lower

    return load


load, load_wide = map(define_load, (WIDTH, WIDE))


def define_table_load(table: Array) -> Any:
    """`load_entries(words, i)`: the entries of a float64 table that the low bits of `words[i : i + WIDE]` select.

    The words are loaded as scalars, which is faster than extracting them from a register, or a gather instruction.
    """

    @intrinsic
    def load_entries(_: Any, words: Any, i: Any) -> Any:
        def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
            lanes = [b.load(b.gep(args[0], [b.add(args[1], I64(lane))])) for lane in range(WIDE)]
            return emit_loads(b, emit_table(b, table), [b.and_(word, I64(len(table) - 1)) for word in lanes])

        return VectorType(F64, WIDE)(words, types.int64), lower

    return load_entries


@intrinsic
def store(_: Any, pointer: Any, i: Any, x: Any) -> Any:
    """Rounds, if the pointer is to float32."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        _emit_store(b, args[0], args[1], _emit_narrowing(b, pointer, args[2]))

    return types.void(pointer, types.int64, x), lower


def _emit_narrowing(builder: Any, pointer: Any, x: Any) -> Any:
    return builder.fptrunc(x, ir.VectorType(ir.FloatType(), x.type.count)) if pointer.dtype == types.float32 else x


def _emit_prefix_mask(builder: Any, count: Any) -> Any:
    bits = builder.sub(builder.shl(I64(1), count), I64(1))
    return builder.bitcast(builder.trunc(bits, ir.IntType(WIDTH)), _MASK)


@intrinsic
def store_partial(_: Any, pointer: Any, i: Any, x: Any, count: Any) -> Any:
    """Store only the first `count` lanes, from 0 to WIDTH."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        value = _emit_narrowing(b, pointer, args[2])
        address = b.bitcast(b.gep(args[0], [args[1]]), value.type.as_pointer())
        name = f"llvm.masked.store.v{WIDTH}f{pointer.dtype.bitwidth}.p0"
        emit_call(b, name, ir.VoidType(), value, address, I32(4), _emit_prefix_mask(b, args[3]))

    return types.void(pointer, types.int64, x, types.int64), lower


@inline
def store_log_argument(buffer: Pointer, i: int, x: LogArgument) -> None:
    for field in range(4):
        store(buffer, 4 * i + field * WIDTH, x[field])


@inline
def load_log_argument(buffer: Pointer, i: int) -> LogArgument:
    i *= 4
    e, u = load(buffer, i), load(buffer, i + WIDTH)
    return LogArgument(e, u, load(buffer, i + 2 * WIDTH), load(buffer, i + 3 * WIDTH))


@inline
def round_up_to_width(count: int) -> int:
    """`count`, rounded up to a multiple of WIDTH."""
    return (count + WIDTH - 1) & -WIDTH


@intrinsic
def count_to_cache_line(_: Any, pointer: Any) -> Any:
    """The number of 8-byte elements before the next cache line begins."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        return b.lshr(b.and_(b.neg(b.ptrtoint(args[0], I64)), I64(CACHE_LINE - 1)), I64(3))

    return types.int64(pointer), lower


@intrinsic
def prefetch(_: Any, pointer: Any, i: Any) -> Any:
    """Prefetch element i. Any address is harmless."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        address = b.bitcast(b.gep(args[0], [args[1]]), ir.IntType(8).as_pointer())
        emit_call(b, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))

    return types.void(pointer, types.int64), lower


@intrinsic
def store_pairs(_: Any, pointer: Any, i: Any, x: Any, y: Any) -> Any:
    """Store x0, y0, x1, y1, ..."""
    return types.void(pointer, types.int64, x, y), lambda context, b, signature, args: _emit_store(
        b, args[0], args[1], _emit_interleave(b, args[2], args[3])
    )


@intrinsic
def load_pairs(_: Any, pointer: Any, i: Any) -> Any:
    """The x and y that `store_pairs` would have stored."""
    pair_vector = ir.VectorType(F64, 2 * WIDTH)

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        pairs = b.load(b.bitcast(b.gep(args[0], [args[1]]), pair_vector.as_pointer()), align=8)
        parts = [emit_shuffle(b, pairs, pairs, range(odd, 2 * WIDTH, 2)) for odd in (0, 1)]
        return context.make_tuple(b, signature.return_type, parts)

    return types.UniTuple(_FLOATS, 2)(pointer, types.int64), lower


@intrinsic
def copy_values(_: Any, target: Any, source: Any, count: Any) -> Any:
    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memcpy(b, *args, itemsize=target.dtype.bitwidth // 8)

    return types.void(target, target, types.int64), lower


@inline
def append_set_bits(indices: Pointer, count: int, first_index: int, mask: int) -> int:
    """Append `first_index + j` for each bit j of a sparse mask, and return the new count. It writes past the end."""
    while True:
        for _ in range(4):  # A test after each bit would be mispredicted.
            indices[count] = first_index + count_trailing_zeros(mask)
            count += mask != 0
            mask &= mask - 1
        if not mask:
            return count


@intrinsic
def compress_store(_: Any, pointer: Any, i: Any, words: Any, keep: Any) -> Any:
    """Store word j from index i on, for each bit j set in `keep`, and return the next index.

    Up to WIDTH words past the end are overwritten.
    """

    def lower_with_compress(context: Any, b: Any, signature: Any, args: Any) -> Any:
        pointer, i, words, keep = args
        mask = b.bitcast(b.trunc(keep, ir.IntType(WIDTH)), _MASK)
        _emit_store(b, pointer, i, emit_call(b, "llvm.x86.avx512.mask.compress.v8i64", words.type, words, words, mask))
        return b.add(i, b.ctpop(keep))

    def lower_with_overwrite(context: Any, b: Any, signature: Any, args: Any) -> Any:
        pointer, i, words, keep = args
        for j in range(WIDTH):
            b.store(b.extract_element(words, I32(j)), b.gep(pointer, [i]))
            i = b.add(i, b.and_(b.lshr(keep, I64(j)), I64(1)))
        return i

    return types.int64(
        pointer, types.int64, words, types.int64
    ), lower_with_compress if WIDTH == 8 else lower_with_overwrite


@intrinsic
def compress_store_pairs(_: Any, pointer: Any, i: Any, x: Any, y: Any, keep: Any) -> Any:
    """Store (xj, yj) from index i on, for each bit j set in `keep`, and return the next index.

    Up to WIDTH pairs past the end are overwritten.
    """

    def lower_with_compress(context: Any, b: Any, signature: Any, args: Any) -> Any:
        pointer, i, x, y, keep = args
        mask = b.bitcast(b.trunc(keep, ir.IntType(WIDTH)), _MASK)
        x, y = (emit_call(b, "llvm.x86.avx512.mask.compress.v8f64", _FLOATS.llvm, v, v, mask) for v in (x, y))
        _emit_store(b, pointer, i, _emit_interleave(b, x, y))
        return b.add(i, b.shl(b.ctpop(keep), I64(1)))

    def lower_with_overwrite(context: Any, b: Any, signature: Any, args: Any) -> Any:
        """Without AVX-512: store every pair, and advance only after a kept one."""
        pointer, i, x, y, keep = args
        halves = [emit_unpack(b, x, y, odd) for odd in (0, 1)]
        byte_pointer, byte_offset = b.bitcast(pointer, ir.IntType(8).as_pointer()), b.shl(i, I64(3))
        for j in range(WIDTH):
            _emit_store(
                b,
                byte_pointer,
                byte_offset,
                emit_shuffle(b, halves[j % 2], halves[j % 2], [j // 2 * 2, j // 2 * 2 + 1]),
            )
            byte_offset = b.add(byte_offset, b.and_(b.lshr(b.shl(keep, I64(4)), I64(j)), I64(16)))
        return b.lshr(byte_offset, I64(3))

    return types.int64(
        pointer, types.int64, x, y, types.int64
    ), lower_with_compress if WIDTH == 8 else lower_with_overwrite
