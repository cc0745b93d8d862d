"""Marsaglia and Tsang's method (2000). For a normal x it proposes d·(1 + x/√(9d))³.

The proposal is accepted if an exponential variate, -ln v, exceeds a threshold.
"""

from typing import Any

from ..jit import inline
from ..vector import Floats, fma, maximum, minimum, sqrt, where
from .elementary import exp
from .rejection import REJECTED

_MARGIN = 1e-12  # Times d, it is far more than the rounding error of the full test.
_MAX_SMALL_SHAPE_VALUE = 60.0  # The checks for overflow rely on it. A larger value has a probability below 1e-24.
# For method="ziggurat". The second key word, XOR each of these, gives a stream that is independent of the normals.
UNIFORM_KEY_MASK, EXPONENTIAL_KEY_MASK, RETRY_KEY_MASK = 1, 2, 3


@inline
def _compute_d(shape: Floats) -> Floats:
    """A shape below 1 is sampled as shape + 1, and then corrected by `correct_small_shape`."""
    return where(shape < 1.0, shape + 2 / 3, shape - 1 / 3)


@inline
def _compute_root(x: Floats, d: Floats) -> Floats:
    return fma(x, 1.0 / sqrt(9.0 * d), 1.0)


@inline
def compute_cube(x: Floats, shape: Floats) -> Floats:
    """At the lower limit of the root the threshold is over 130, so a root that is not positive is rejected."""
    root = maximum(_compute_root(x, _compute_d(shape)), 2.0**-200)
    return root * root * root


@inline
def apply_full_test(x: Floats, log_v: Floats, cube: Floats, log_cube: Floats, shape: Floats) -> tuple[Floats, Floats]:
    """The proposal or REJECTED, and the amount by which the exponential variate exceeds the threshold."""
    d = _compute_d(shape)
    excess = fma(d, (1.0 - cube) + log_cube, fma(0.5 * x, x, 0.0 - log_v))
    return where(excess > 0.0, d * cube, REJECTED), excess


@inline
def correct_small_shape(value: Floats, excess: Floats, shape: Floats) -> Floats:
    """The excess is again exponential, and independent of the value, so exp(-excess) is a new uniform."""
    corrected = value * exp(excess * (-1.0 / shape))
    return where(value < 0.0, REJECTED, where(shape < 1.0, corrected, value))


@inline
def lower_shape(value: Floats, exponential: Floats, shape: Any) -> Floats:
    """A gamma value of a `shape` below 1, from one of `shape + 1` and an independent exponential variate."""
    return minimum(value, _MAX_SMALL_SHAPE_VALUE) * exp(exponential * (-1.0 / shape))


@inline
def apply_squeeze_test(x: Floats, v: Floats, shape: Floats) -> tuple[Floats, Any]:
    """The proposal, and a mask of those that need the full test. It accepts only what that would, for shapes from 1.

    The exponential variate is at least 1 - v, and with y = root - 1 the threshold is at most (3/4)·d·y⁴/min(root, 1).
    """
    d = _compute_d(shape)
    root = _compute_root(x, d)
    y2 = (root - 1.0) * (root - 1.0)
    return d * (root * root * root), (1.0 - v) * minimum(root, 1.0) <= fma(y2 * y2, 0.751 * d, _MARGIN * d)
