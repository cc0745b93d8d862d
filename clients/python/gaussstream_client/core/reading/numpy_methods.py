"""NumPy's `standard_normal` and `normal` on a stream, with their arguments checked as NumPy checks them."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..fields import Array, check_integer
from ..fields.checks import check_dtype
from .source_cursor import PeekResult, SourceCursor

FLOAT64 = np.float64
DEFAULT_LOC = 0.0
DEFAULT_SCALE = 1.0
SCALAR_TYPES = (float, int)
ROUNDING_PROBE = sys.float_info.epsilon / 8


def _normalize_size(size: Any) -> tuple[int, ...]:
    if type(size) is tuple:
        for length in size:
            if type(length) is not int or length < 0:
                break
        else:
            return size
    if isinstance(size, np.ndarray):
        size = size.tolist()
    return tuple(check_integer("size", length) for length in (size if np.iterable(size) else (size,)))


def _check_out(out: Any, size: Any, dtype: np.dtype[Any]) -> None:
    if not isinstance(out, np.ndarray) or out.dtype != dtype:
        actual = out.dtype if isinstance(out, np.ndarray) else type(out).__name__
        raise TypeError(f"out must be an array of {dtype.name}, not {actual}")
    if not (out.flags.forc and out.flags.behaved):
        raise ValueError("out must be contiguous, aligned and writable")
    if size is not None and _normalize_size(size) != out.shape:
        raise ValueError(f"size must match out.shape, but size is {_normalize_size(size)} and out.shape is {out.shape}")


def _broadcast_parameters(size: Any, *parameters: ArrayLike) -> tuple[tuple[int, ...] | None, list[Array]]:
    """Return the result's shape, or None for a scalar, and the parameters as float64 arrays."""
    arrays = [np.asarray(value).astype(np.float64, casting="same_kind", copy=False) for value in parameters]
    shape = np.broadcast(*arrays).shape
    if size is None:
        return shape or None, arrays
    size = _normalize_size(size)
    if np.broadcast_shapes(shape, size) != size:
        raise ValueError(f"parameters of shape {shape} do not broadcast to size {size}")
    return size, arrays


def _check_rounding_mode() -> None:
    """The kernel sets the rounding mode for itself, but arithmetic in Python and NumPy follows the caller's."""
    if 1.0 + ROUNDING_PROBE != 1.0 - ROUNDING_PROBE:
        raise FloatingPointError("the floating-point rounding mode is not to-nearest, which would change these values")


def peek_standard_normal(cursor: SourceCursor, size: Any, dtype: DTypeLike, out: Array | None) -> PeekResult[Any]:
    if dtype is cursor.spec.fast_path_dtype and out is None:
        if type(size) is int:
            return cursor.peek(size)
        if size is None:
            return cursor.peek_float()
        shape = _normalize_size(size)
        start, end, z = cursor.peek(math.prod(shape))
        return start, end, z.reshape(shape)

    spec = cursor.spec
    if not spec.is_standard_normal:
        raise ValueError(
            "standard_normal and normal require a stream of single N(0, 1) values: use take for other streams"
        )
    dtype = check_dtype("dtype", np.dtype(dtype))
    if dtype.itemsize > spec.dtype.itemsize:
        raise ValueError("a float32 stream cannot return float64 values: pass dtype=np.float32")
    if dtype != spec.dtype:
        _check_rounding_mode()
    if out is None:
        start, end, z = peek_standard_normal(cursor, size, spec.dtype.type, None)
        return start, end, float(dtype.type(z)) if size is None else z.astype(dtype, copy=False)
    _check_out(out, size, dtype)
    flat_out = out.reshape(-1, order="A")  # NumPy fills in memory order.
    if dtype == spec.dtype:
        start, end, _ = cursor.peek_into(flat_out, cursor.source.fill)
    else:
        start, end, flat_out[:] = cursor.peek(flat_out.size)
    return start, end, out


def peek_normal(cursor: SourceCursor, loc: Any, scale: Any, size: Any) -> PeekResult[Any]:
    if loc is DEFAULT_LOC and scale is DEFAULT_SCALE:
        return peek_standard_normal(cursor, size, FLOAT64, None)
    if isinstance(loc, SCALAR_TYPES) and isinstance(scale, SCALAR_TYPES):
        is_negative = scale < 0
    else:
        size, (loc, scale) = _broadcast_parameters(size, loc, scale)
        is_negative = bool((scale < 0).any())
    if is_negative:
        raise ValueError(f"scale must not be negative, but contains {np.min(scale)}")
    _check_rounding_mode()
    start, end, z = peek_standard_normal(cursor, size, FLOAT64, None)
    if size is None:
        return start, end, float(z * scale + loc)
    z *= scale
    z += loc
    return start, end, z
