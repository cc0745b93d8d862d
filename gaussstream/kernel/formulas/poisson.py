"""The Poisson distribution: by inversion for small rates, and by Hörmann's transformed rejection (1993) for large."""

import math

import numpy as np

from ..jit import inline
from ..vector import Floats, broadcast_like, fabs, floor, fma, maximum, sqrt, to_bitmask, where
from .elementary import exp, log
from .rejection import REJECTED

_MIN_REJECTION_RATE = 24.0
_RECIPROCALS = 1 / np.arange(1, 97)  # At rates that use inversion, a larger count has a probability under 1e-28.
_STEPS_PER_TEST = 3


@inline
def _propose_by_inversion(u: Floats, rate: Floats, probability: Floats) -> Floats:
    """The number of counts k at which the CDF is below u. `probability` is that of 0."""
    count = broadcast_like(0.0, u)
    remainder = u - probability
    for first in range(0, len(_RECIPROCALS), _STEPS_PER_TEST):
        for k in range(first, first + _STEPS_PER_TEST):
            count = where(remainder > 0.0, count + 1.0, count)
            probability = probability * (rate * _RECIPROCALS[k])
            remainder = remainder - probability
        if not to_bitmask(remainder > 0.0):
            return count
    return where(remainder > 0.0, REJECTED, count)  # Rounding has left the CDF below u.


@inline
def _compute_log_probability(k: Floats, rate: Floats) -> Floats:
    """ln P(k) + ln √(2π·n), with n = k + 1, by Stirling's series. No large terms cancel, whatever the rate."""
    n = k + 1.0
    ratio = n / rate
    t = 1.0 / n
    t2 = t * t
    series = t * fma(t2, fma(t2, fma(t2, fma(t2, 1 / 1188, -1 / 1680), 1 / 1260), -1 / 360), 1 / 12)
    rounding = fma(0.0 - ratio, rate, n)  # The effect of the ratio's rounding error on n·ln(ratio).
    return fma(0.0 - k, log(ratio), n - rate) - (rounding + series)


@inline
def _propose_by_rejection(u: Floats, v: Floats, rate: Floats) -> Floats:
    b = fma(2.53, sqrt(rate), 0.931)
    a = fma(0.02483, b, -0.059)
    # The usual 1.1328 in place of 1.21 leaves the hat up to 0.5% below the probabilities, at rates under about 2,000.
    inverse_alpha = 1.1239 + 1.21 / (b - 3.4)
    centred = u - 0.5
    inverse_margin = 1.0 / (0.5 - fabs(centred))
    k = floor(fma(fma(a + a, inverse_margin, b), centred, rate + 0.43))
    count = maximum(k, 0.0)
    hat = fma(a * inverse_margin, inverse_margin, b)
    height = v * inverse_alpha * sqrt(2 * math.pi * (count + 1.0))
    return where(height <= hat * exp(_compute_log_probability(count, rate)), k, REJECTED)


@inline
def propose_count(u: Floats, v: Floats, rate: Floats, _: float) -> Floats:
    """A negative count is a rejection too."""
    is_small = rate < _MIN_REJECTION_RATE
    count = broadcast_like(0.0, u)
    if to_bitmask(is_small):
        small_rate = where(is_small, rate, 0.0)
        count = _propose_by_inversion(u, small_rate, exp(0.0 - small_rate))
    if to_bitmask(rate >= _MIN_REJECTION_RATE):
        count = where(is_small, count, _propose_by_rejection(u, v, maximum(rate, _MIN_REJECTION_RATE)))
    return count
