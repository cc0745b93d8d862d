"""In-place transforms of standard values. A `Parameter` is a float, or an array with one element for each value."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from gaussstream.kernel.formulas.scaling import clamp_value, scale_value
from gaussstream.kernel.jit import Array, kernel

from .rows import exponentiate

Parameter = Any
InPlaceTransform = Callable[[Parameter, Parameter, Array], None]


def _get_element(parameter: Parameter, i: int) -> Any:
    """The parameter of value i. It exists only in compiled code."""


@overload(_get_element, inline="always")
def _overload_get_element(parameter, i):  # type: ignore[no-untyped-def]  # Numba compares annotations too.
    if parameter == types.float64:
        return lambda parameter, i: parameter
    return lambda parameter, i: parameter[i]


@kernel
def shift_and_scale(shift: Parameter, scale: Parameter, values: Array) -> None:
    for i in range(values.size):
        values[i] = scale_value(values[i], _get_element(shift, i), _get_element(scale, i))


@kernel
def scale_and_exponentiate(shift: Parameter, scale: Parameter, values: Array) -> None:
    shift_and_scale(shift, scale, values)
    exponentiate(values)


@kernel
def map_to_interval(lows: Parameter, highs: Parameter, values: Array) -> None:
    """From the unit interval to (low, high). Where no number lies between the two, the value is `low`."""
    endpoint_count = 0
    for i in range(values.size):
        low, high = _get_element(lows, i), _get_element(highs, i)
        value = scale_value(values[i], low, high - low)
        values[i] = value
        endpoint_count += (value <= low) | (value >= high)
    if endpoint_count:  # `nextafter` is slow, and rarely needed.
        for i in range(values.size):
            low, high = _get_element(lows, i), _get_element(highs, i)
            values[i] = clamp_value(values[i], np.nextafter(low, high), np.nextafter(high, low))


@kernel
def convert_to_student_t(half_df: Parameter, gammas: Array, has_normal_limit: bool, normals: Array) -> None:
    """An infinite df leaves its normal unchanged if `has_normal_limit`, and otherwise results in NaN."""
    for i in range(normals.size):
        ratio = _get_element(half_df, i) / gammas[i]
        normals[i] *= 1.0 if has_normal_limit & (_get_element(half_df, i) == math.inf) else math.sqrt(ratio)


@kernel
def round_to_float32(values: Array, max_value: float, out: Array) -> None:
    """NumPy's cast would warn of underflow under the caller's `errstate`."""
    for i in range(values.size):
        out[i] = clamp_value(values[i], -math.inf, max_value)


@kernel
def convert_to_integers(values: Array) -> None:
    """Each int64 element initially has the bits of a whole float."""
    for i in range(values.size):
        values[i] = np.int64(values[i]).view(np.float64)


@kernel
def is_positive_and_finite(parameters: Array) -> bool:
    """Whether every element is, in a single pass."""
    valid_count = 0
    for i in range(parameters.size):
        valid_count += (parameters[i] > 0.0) & (parameters[i] < math.inf)
    return valid_count == parameters.size
