"""Generates the values of the native methods as new, flat arrays, for draws of any size.

A `sample` function takes a key and an offset. A `generate` function is an ArrayFactory.
"""

import math
from typing import Any

import numpy as np

from gaussstream.distributions.record import KernelConfig
from gaussstream.kernel.backends.cpu import in_place
from gaussstream.kernel.backends.cpu.batches import METHOD_PARAMETERS, SCALE
from gaussstream.kernel.backends.cpu.small_arguments import MAX_COUNT
from gaussstream.pipeline.keys import Key
from gaussstream.pipeline.stages.source import get_kernel_config
from gaussstream_client.core.fields import Array

from .arguments import UNUSED
from .positions import ReadAheadBuffer

GAMMA = get_kernel_config("gamma", "philox", (1.0, 1.0))
_INT64 = np.dtype(np.int64)
_MAX_COPIED_COUNT = 2**14  # Converting more counts in place saves page faults, but needs another kernel.


def sample_standard(config: KernelConfig, key: Key, start: int, count: int, a: Any, b: Any) -> Array:
    values = np.empty(count)
    config.kernels.fill(key[0], key[1], config.parameters, start, values)
    return values


def sample_parametric(config: KernelConfig, key: Key, start: int, count: int, parameter: Any, scale: float) -> Array:
    """`scale` applies only if `parameter` is a float."""
    values = np.empty(count)
    if type(parameter) is float:
        parameters = config.parameters.copy()
        parameters[METHOD_PARAMETERS], parameters[SCALE] = parameter, scale
        config.kernels.fill(key[0], key[1], parameters, start, values)
    else:
        config.kernels.fill_varying(key[0], key[1], parameter, start, values)
    return values


def sample_gamma(key: Key, start: int, count: int, shape: Any, scale: float) -> Array:
    """As in NumPy, a shape of 0, inf or NaN is its own standard value. The sampler would never terminate on it."""
    if 0 < shape < math.inf if type(shape) is float else in_place.is_positive_and_finite(shape):
        return sample_parametric(GAMMA, key, start, count, shape, scale)
    if type(shape) is float:
        return np.full(count, shape * scale)
    is_regular = (shape > 0) & (shape < math.inf)
    values = sample_parametric(GAMMA, key, start, count, np.where(is_regular, shape, 1.0), scale)
    return np.where(is_regular, values, shape)


def generate_standard(buffer: ReadAheadBuffer, start: int, count: int, a: Any, b: Any) -> Array:
    return buffer.peek_values(start, count)


def generate_transformed(
    transform: in_place.InPlaceTransform, buffer: ReadAheadBuffer, start: int, count: int, a: Any, b: Any
) -> Array:
    values = buffer.peek_values(start, count)
    transform(a, b, values)
    return values


def generate_gamma(buffer: ReadAheadBuffer, start: int, count: int, shape: Any, scale: Any) -> Array:
    if count > MAX_COUNT and type(shape) is type(scale) is float:  # The sampler scales them, which saves a pass.
        return buffer.stream.generate_values(start, count, shape, scale)
    values = buffer.peek_values(start, count, shape)
    if type(scale) is not float or scale != UNUSED:
        in_place.shift_and_scale(0.0, scale, values)
    return values


def generate_chisquare(buffer: ReadAheadBuffer, start: int, count: int, df: Any, scale: float) -> Array:
    return generate_gamma(buffer, start, count, 0.5 * df, scale)


def generate_student_t(
    has_normal_limit: bool, buffer: ReadAheadBuffer, start: int, count: int, df: Any, _: Any
) -> Array:
    half_df = 0.5 * df
    values: Array = buffer.normals.peek_values(start, count)
    in_place.convert_to_student_t(half_df, buffer.peek_values(start, count, half_df), has_normal_limit, values)
    return values


def generate_poisson(buffer: ReadAheadBuffer, start: int, count: int, lam: Any, _: Any) -> Array:
    values = buffer.peek_values(start, count, lam)
    if count <= _MAX_COPIED_COUNT:
        return values.astype(_INT64)
    values = values.view(_INT64)
    in_place.convert_to_integers(values)
    return values
