"""The Brownian bridge, on increments: the sum over an interval is divided between its two parts."""

import math

from ..jit import inline
from ..vector import Floats, fma

SQRT_HALF = math.sqrt(0.5)


@inline
def halve_increment(x: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Two equal parts, each rescaled to unit variance."""
    return (x + noise) * SQRT_HALF, (x - noise) * SQRT_HALF


@inline
def split_increment(total: Floats, noise: Floats, fraction: float, deviation: float) -> tuple[Floats, Floats]:
    """The left part has this `fraction` of the length, and this conditional standard `deviation`."""
    left = fma(total, fraction, deviation * noise)
    return left, total - left
