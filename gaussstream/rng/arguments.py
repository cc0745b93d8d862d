"""Validation of NumPy's arguments. Unusual ones are passed to NumPy, so the errors are the installed version's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]

UNUSED = 1.0  # The value of a parameter that a method lacks.
NUMPY_RNG = np.random.default_rng(0)  # Only for validation: its values are discarded.
_ZERO_SIZE_DTYPE = np.dtype([])


class Validator(NamedTuple):
    """The checks of a method's parameters, `a` and `b`. A method may ignore `b`, or both."""

    is_known_valid: Callable[[Any, Any], Any]  # True where NumPy certainly accepts them, for numbers or arrays.
    call_numpy: Callable[..., Any]  # NumPy's method, as a function of a, b, size and any `dtype` and `out`.


def to_shape(size: Any) -> Shape:
    shape: Shape = np.empty(size, _ZERO_SIZE_DTYPE).shape
    return shape


def broadcast_parameters(validator: Validator, a: Any, b: Any, size: Any) -> tuple[Any, Any, Shape | None]:
    """Each parameter as a float or a flat array of the result's size, and the result's shape: None for a scalar."""
    try:
        return _broadcast_floats(validator, _to_floats(a), _to_floats(b), size)
    except (TypeError, ValueError, OverflowError):
        pass
    result = validator.call_numpy(a, b, size)  # This nearly always raises.
    shape = result.shape if isinstance(result, np.ndarray) else None
    return _flatten_parameter(np.asarray(a, float), shape), _flatten_parameter(np.asarray(b, float), shape), shape


def _to_floats(parameter: Any) -> Any:
    if type(parameter) is float:
        return parameter
    if type(parameter) is int:
        return float(parameter)
    array = np.asarray(parameter)
    if array.dtype.char != "d":
        array = array.astype(float, casting="safe")
    return array if array.ndim else float(array)


def _broadcast_floats(validator: Validator, a: Any, b: Any, size: Any) -> tuple[Any, Any, Shape | None]:
    shape = None if size is None else to_shape(size)
    is_valid = validator.is_known_valid(a, b)
    if type(a) is float and type(b) is float:
        if not is_valid:
            validator.call_numpy(a, b, None)
        return a, b, shape
    if shape is None:
        shape = a.shape if type(b) is float else b.shape if type(a) is float else np.broadcast(a, b).shape
    elif np.broadcast(a, b, np.empty(shape, _ZERO_SIZE_DTYPE)).shape != shape:
        raise ValueError(f"size is {shape}; the parameters must broadcast to that shape")
    if np.count_nonzero(is_valid) < np.asarray(is_valid).size:
        broadcast_a, broadcast_b, needs_check = np.broadcast_arrays(a, b, np.logical_not(is_valid))
        validator.call_numpy(broadcast_a[needs_check], broadcast_b[needs_check], None)
    if 0 in shape:  # NumPy checks a parameter even if the result is empty.
        validator.call_numpy(a, b, size)
    return _flatten_parameter(a, shape), _flatten_parameter(b, shape), shape


def _flatten_parameter(parameter: Any, shape: Shape | None) -> Any:
    """Contiguous and writable, so that each kernel is compiled for one array type. It may alias the caller's array."""
    if type(parameter) is float or shape is None or not parameter.ndim:
        return float(parameter)
    if parameter.shape == shape and parameter.flags.carray and parameter.dtype.isnative:
        return parameter.ravel()
    expanded = np.empty(shape)
    expanded[...] = parameter
    return expanded.ravel()


def is_known_valid_out(out: Any, dtype: np.dtype[Any], size: Any) -> bool:
    """Whether NumPy certainly accepts `out`."""
    if type(out) is not np.ndarray or out.dtype != dtype or not out.flags.carray:
        return False
    if type(size) is int:
        size = (size,)
    return size is None or (type(size) is tuple and size == out.shape)
