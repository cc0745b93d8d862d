"""Validators for single fields. Each takes a field's name and a caller's value, and returns the canonical value.

A value may be huge or untrusted, so error messages quote it only through `format_value`.
"""

import math
import operator
import re
from collections.abc import Callable, Collection
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .text import format_value, parse_integer

Array = NDArray[Any]

MAX_OFFSET = 2**53 - 1  # JavaScript represents every offset exactly.
MAX_AXES = 16
MAX_VECTOR_LENGTH = 65_536
MAX_COV_DIMENSION = 4096
MAX_FACTOR_ENTRIES = 2**24  # The number of entries.
MAX_FACTOR_COLUMNS = 2**20

FLOAT64 = np.dtype("<f8")
FLOAT32 = np.dtype("<f4")
_DTYPES: dict[str, np.dtype[Any]] = {
    **dict.fromkeys(["float64", "f8", "d"], FLOAT64),
    **dict.fromkeys(["float32", "f4", "f"], FLOAT32),
}
_MAX_SEED = 2**128 - 1
_MAX_STREAM_NAME_BYTES = 256
_SEED_PATTERN = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+ ]?\d+)?", re.ASCII)
_NEGATIVE_ZERO_BITS = -(2**63)


def check_integer(name: str, value: Any, low: int = 0, high: int = MAX_OFFSET) -> int:
    if type(value) is not int:
        if not isinstance(value, np.integer | int) or isinstance(value, bool):
            raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
        value = operator.index(value)
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {format_value(value)}")
    return int(value)


def reject_unknown_fields(names: Any, known: Collection[str]) -> None:
    if not all(map(known.__contains__, names)):
        if "incomplete" in names:
            raise TypeError("this checkpoint is incomplete: pass its seed and position with the request's other fields")
        name = next(name for name in names if name not in known)
        raise TypeError(f"unknown field {format_value(name)}; the fields are {', '.join(sorted(known))}")


def check_dtype(name: str, value: Any) -> np.dtype[Any]:
    dtype_name = np.dtype(value).name if isinstance(value, type | np.dtype) else value
    if not isinstance(dtype_name, str) or dtype_name not in _DTYPES:
        raise ValueError(f"{name} must be float64 or float32, not {format_value(dtype_name)}")
    return _DTYPES[dtype_name]


def check_seed(name: str, value: Any) -> int:
    if isinstance(value, str):
        if len(value) >= 64 or not _SEED_PATTERN.fullmatch(value):
            raise ValueError(
                f"{name} must be an integer from 0 to 2**128 - 1, in decimal notation such as 42 or 1e+05, "
                f"not {format_value(value)}"
            )
        value = int(value) if value.isdigit() else parse_integer(name, value)
    return check_integer(name, value, 0, _MAX_SEED)


def check_stream_name(name: str, value: Any) -> str:
    if not isinstance(value, str):
        if not isinstance(value, np.integer | int) or isinstance(value, bool):
            raise TypeError(f"{name} must be a string or an integer, not {type(value).__name__}")
        return str(check_integer(name, value, -(2**128), 2**128))
    try:
        byte_count = len(value.encode())
    except UnicodeEncodeError as error:
        raise ValueError(f"{name} must be valid Unicode, but has a surrogate at index {error.start}") from None
    if byte_count > _MAX_STREAM_NAME_BYTES:
        raise ValueError(f"{name} must be at most {_MAX_STREAM_NAME_BYTES} bytes of UTF-8, not {byte_count}")
    return str(value)


def _copy_as_float64(name: str, value: Any, max_size: int, requirement: str, *valid_ndims: int) -> Array:
    """Return a finite float64 copy, in which -0 is 0, as it would be in JavaScript's JSON.

    `requirement` describes the valid shapes for the error message.
    """
    try:
        array = np.asarray(float(value) if type(value) is int else value)
    except (ValueError, OverflowError):
        raise ValueError(f"{name} must contain finite numbers, in rows of equal length") from None
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must contain real numbers, not dtype {array.dtype.name}")
    if array.size <= max_size and not (is_finite := np.isfinite(array)).all():
        raise ValueError(f"{name} must be finite, but contains {array[~is_finite][0]}")
    if not 0 < array.size <= max_size or array.ndim not in valid_ndims:
        raise _create_shape_error(name, requirement, array)
    array = np.array(array, FLOAT64, order="C")
    array[array.view(np.int64) == _NEGATIVE_ZERO_BITS] = 0.0  # Adding 0 would depend on the caller's rounding mode.
    return array


def _create_shape_error(name: str, requirement: str, array: Array) -> ValueError:
    return ValueError(f"{name} must be {requirement}, but has shape {array.shape}")


def check_scalar_or_vector(name: str, value: Any) -> float | Array:
    if type(value) in (float, int) and abs(value) < 1e308 and (value < 0 or math.copysign(1, value) > 0):  # Not -0.
        return float(value)
    array = _copy_as_float64(
        name, value, MAX_VECTOR_LENGTH, f"a number or a vector of 1 to {MAX_VECTOR_LENGTH} numbers", 0, 1
    )
    return array if array.ndim else float(array)


def check_covariance(name: str, value: Any) -> Array:
    """Symmetry is checked separately, because its tolerance depends on `algorithm`."""
    requirement = f"a square matrix of dimension 1 to {MAX_COV_DIMENSION}"
    cov = _copy_as_float64(name, value, MAX_COV_DIMENSION**2, requirement, 2)
    if cov.shape[0] != cov.shape[1]:
        raise _create_shape_error(name, requirement, cov)
    if (max_magnitude := np.abs(cov).max()) > 1e300:
        raise ValueError(f"{name} has an entry of magnitude {max_magnitude:g}; the limit is 1e300")
    return cov


def check_factor(name: str, value: Any) -> Array:
    requirement = "a matrix of 1 to 2**24 entries, in at most 2**20 columns"
    matrix = _copy_as_float64(name, value, MAX_FACTOR_ENTRIES, requirement, 2)
    if matrix.shape[1] > MAX_FACTOR_COLUMNS:
        raise _create_shape_error(name, requirement, matrix)
    return matrix


def _convert_to_sequence(value: Any) -> tuple[Any, ...] | list[Any]:
    """A scalar becomes a sequence of one item."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return value if isinstance(value, tuple | list) else (value,)


def check_parameter_list(name: str, value: Any) -> tuple[float | None, ...]:
    items = _convert_to_sequence(value)
    for item in items:
        if isinstance(item, bool) or not isinstance(item, Real | None):
            raise TypeError(f"{name} must be a flat list of numbers, but has an item of type {type(item).__name__}")
    try:
        return tuple(None if item is None else float(item) or 0.0 for item in items)
    except OverflowError:
        raise ValueError(f"{name} must be finite, but has an item that overflows float64") from None


def check_shape(name: str, value: Any) -> tuple[int, ...]:
    items = _convert_to_sequence(value)
    if len(items) > MAX_AXES:
        raise ValueError(f"{name} must have at most {MAX_AXES} axes, not {len(items)}")
    shape = tuple(check_integer("each axis of shape", length, 1) for length in items)
    if math.prod(shape) > MAX_OFFSET:
        raise ValueError(f"{name} must have fewer than 2**53 elements, not {math.prod(shape):.3g}")
    return shape


def check_boolean(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be true or false, not {format_value(value)}")
    return bool(value)


def create_choice_check(choices: Collection[str]) -> Callable[[str, Any], str]:
    def check_choice(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {format_value(value)}")
        return str(value)

    return check_choice
