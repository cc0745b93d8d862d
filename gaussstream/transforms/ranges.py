"""The interval that a user's uniforms lie in, and the map from it to [-1, 1]."""

import math
from collections.abc import Sequence

import numpy as np

from gaussstream_client.core.fields import Array

DEFAULT_RANGE = (-1.0, 1.0)
_MIN_DETECTION_COUNT = 20  # This many uniforms on [-1, 1] are all non-negative with probability 1e-6.


def check_range(input_range: Sequence[float] | None) -> tuple[float, float]:
    if input_range is None:
        return DEFAULT_RANGE
    bounds = np.asarray(input_range)
    if bounds.shape != (2,) or bounds.dtype.kind not in "iuf":
        raise TypeError(f"range must be two numbers, (low, high), not {bounds.dtype.name} of shape {bounds.shape}")
    low, high = map(float, bounds)
    if not (low < high and math.isfinite(high - low)):
        raise ValueError(f"range is {(low, high)}; it must be finite, with low below high")
    return low, high


def check_within_range(name: str, values: Array, low: float, high: float) -> None:
    values = np.atleast_1d(values)
    invalid_indices = np.argwhere(~((values >= low) & (values <= high)))
    if len(invalid_indices):
        index = invalid_indices[0]
        raise ValueError(f"{name}{index.tolist()} is {values[tuple(index)]}, outside [{low:g}, {high:g}]")


def _is_on_unit_interval(values: Array) -> bool:
    if (values.ravel()[:_MIN_DETECTION_COUNT] < 0).any():  # This nearly always avoids a pass over the data.
        return False
    return bool(((values >= 0) & (values <= 1)).all())


def map_to_default_range(inputs: dict[str, Array], input_range: Sequence[float] | None) -> dict[str, Array]:
    """The named inputs, mapped from `input_range` to [-1, 1]. If that is None, data on [0, 1] is rejected."""
    low, high = check_range(input_range)
    count = sum(values.size for values in inputs.values())
    if input_range is None and count >= _MIN_DETECTION_COUNT and all(map(_is_on_unit_interval, inputs.values())):
        raise ValueError(
            f"none of the {count} values is negative, so they are almost surely on [0, 1] and not [-1, 1]: "
            "pass range=(0, 1), or --range 0 1 on the command line; an explicit range of -1 to 1 skips this check"
        )
    if (low, high) == DEFAULT_RANGE:
        return inputs
    for name, values in inputs.items():
        check_within_range(name, values, low, high)
    return {name: (values - low) / (high - low) * 2 - 1 for name, values in inputs.items()}
