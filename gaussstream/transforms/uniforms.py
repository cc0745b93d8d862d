"""Normals from the caller's uniforms, which lie in [-1, 1] unless `range=(low, high)` is passed."""

import hashlib
from collections.abc import Callable, Sequence
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from gaussstream.kernel.backends.cpu import user_uniforms
from gaussstream.kernel.backends.cpu.methods import quantile
from gaussstream.kernel.backends.cpu.simd import WIDTH
from gaussstream.kernel.rounding import with_default_rounding
from gaussstream_client.core.fields import Array, Spec

from . import ranges


def _to_float64(name: str, values: ArrayLike) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must contain real numbers, not {array.dtype.name}")
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; remove or fill them")
    return np.require(array, np.float64, ["C", "A"])


def _convert_uniforms(range: Sequence[float] | None, **inputs: ArrayLike) -> dict[str, Array]:
    return ranges.map_to_default_range({name: _to_float64(name, values) for name, values in inputs.items()}, range)


def _apply_transform(transform: Callable[..., int], **inputs: Array) -> Array:
    """The two outputs as rows of one array."""
    v1, v2 = inputs.values()
    if v1.shape != v2.shape:
        raise ValueError(f"v1 and v2 must have the same shape, not {v1.shape} and {v2.shape}")
    out = np.empty((2, v1.size + WIDTH))
    count = transform(v1.ravel(), v2.ravel(), out[0], out[1])
    if count < 0:
        for name, values in inputs.items():
            ranges.check_within_range(name, values, *ranges.DEFAULT_RANGE)
    return out[:, :count]


@with_default_rounding
def polar(v1: ArrayLike, v2: ArrayLike, *, range: Sequence[float] | None = None) -> tuple[Array, Array]:
    """Independent standard normals from pairs of uniforms, by Marsaglia's polar method.

    With s = v1² + v2² and f = √(-2 ln s / s), each pair with 0 < s < 1 gives two values. About π/4 of pairs qualify.

    Args:
        v1: Independent uniforms, in an array of any shape.
        v2: As many more, in the same shape.
        range: The closed interval (low, high) that both lie in. By default it is (-1, 1).

    Returns:
        Two flat float64 arrays, v2·f and v1·f, for the pairs that qualify, in order.

    Raises:
        TypeError: An input does not contain real numbers, or `range` is not two numbers.
        ValueError: The shapes differ, or a value is masked, NaN or outside the interval. Without `range`, also if
            there are 20 or more values and none is negative, because they are then almost surely on [0, 1].
    """
    out = _apply_transform(user_uniforms.transform_polar, **_convert_uniforms(range, v1=v1, v2=v2))
    return out[0], out[1]


@with_default_rounding
def box_muller(v1: ArrayLike, v2: ArrayLike, *, range: Sequence[float] | None = None) -> tuple[Array, Array]:
    """Independent standard normals from pairs of uniforms, by the Box-Muller transform.

    On [-1, 1], r = √(-2 ln((1 - v1) / 2)) and θ = π·(v2 + 1). v1 = 1 counts as -1, so that every value is finite.

    Args:
        v1: Independent uniforms for the radii, in an array of any shape.
        v2: As many more for the angles, in the same shape.
        range: The closed interval (low, high) that both lie in. By default it is (-1, 1).

    Returns:
        Two float64 arrays in the inputs' shape: r·cos θ and r·sin θ.

    Raises:
        TypeError: An input does not contain real numbers, or `range` is not two numbers.
        ValueError: The shapes differ, or a value is masked, NaN or outside the interval. Without `range`, also if
            there are 20 or more values and none is negative, because they are then almost surely on [0, 1].
    """
    inputs = _convert_uniforms(range, v1=v1, v2=v2)
    out = _apply_transform(user_uniforms.transform_box_muller, **inputs)
    shape = inputs["v1"].shape
    return out[0].reshape(shape), out[1].reshape(shape)


@with_default_rounding
def inverse_cdf(u: ArrayLike) -> Array:
    """The standard normal quantile of each of your own points in (0, 1), in their shape.

    It is the function that `method="sobol"` uses: within 5 ulp down to the smallest doubles, with the same bits on
    every machine. 0, 1, NaN or anything outside raises ValueError, naming the index.
    """
    points = _to_float64("u", u)
    out = np.empty(points.shape)
    if not quantile.invert_probabilities(points.ravel(), out.reshape(-1)):
        indexable = np.atleast_1d(points)
        index = np.argwhere(~((indexable > 0) & (indexable < 1)))[0]
        raise ValueError(f"u{index.tolist()} is {indexable[tuple(index)]}, not inside (0, 1)")
    return out[()]


@with_default_rounding
def uniform_to_normal(
    u: ArrayLike, seed: SupportsIndex | str | None = None, *, range: Sequence[float] | None = None
) -> Array:
    """2n standard normals from n uniforms, by `box_muller` with `u` for the radii and seeded angles.

    Args:
        u: Independent uniforms, in an array of any shape.
        seed: For the angles: an integer below 2**128, or its decimal string. By default it is random.
        range: The closed interval (low, high) that `u` lies in, such as (0, 1). By default it is (-1, 1).

    Returns:
        One flat float64 array: every r·cos θ, then every r·sin θ.

    Raises:
        TypeError: `u` does not contain real numbers, or `range` or `seed` has the wrong type.
        ValueError: The seed is out of range, or a value is masked, NaN or outside the interval. Without `range`, also
            if there are 20 or more values and none is negative, because they are then almost surely on [0, 1].
    """
    u = _convert_uniforms(range, u=u)["u"]
    # Hashed, so that v2 is independent of a `u` that NumPy generated from the same seed.
    key_message = b"gaussstream/1\0uniform_to_normal\0" + Spec({"seed": seed}).seed.to_bytes(16, "little")
    words = np.random.Philox(key=np.frombuffer(hashlib.sha256(key_message).digest()[:16], "<u8")).random_raw(u.size)
    v2 = ((words >> np.uint64(12)) | np.uint64(1)) * 2.0**-51 - 1
    return _apply_transform(user_uniforms.transform_box_muller, u=u, v2=v2.reshape(u.shape)).ravel()
