"""The inverse of the normal CDF. For a probability p it works from q = 2p - 1 and w = -2·ln(4·p·(1 - p))."""

import math
from typing import Any

import numpy as np

from ..coefficients import CENTRE, TAILS
from ..jit import inline, subroutine
from ..vector import Floats, fma
from .elementary import LogArgument, minus_two_log, reduce_log_argument

MIN_TAIL_W = 12.0  # One value in 800 is beyond it.
_TAIL_POLYNOMIALS = np.reshape(TAILS, (8, -1))
_RESCALE_EXPONENT = 200


@inline
def reduce_uniform(u: Floats) -> tuple[Floats, Floats]:
    """q and w, for a uniform that is a multiple of 2^-53."""
    q = fma(u, 2.0, -1.0)
    return q, minus_two_log(reduce_log_argument(fma(q, 0.0 - q, 1.0)))


@inline
def reduce_probability(p: Floats) -> tuple[Floats, Floats]:
    """q and w, for any double in (0, 1). It is scaled up, because it may be subnormal."""
    x = reduce_log_argument(p * 2.0**_RESCALE_EXPONENT * (4.0 * (1.0 - p)))
    return fma(p, 2.0, -1.0), minus_two_log(LogArgument(x.e - _RESCALE_EXPONENT, x.u, x.t, x.inverse))


@inline
def compute_central_ratio(w: Floats) -> Floats:
    """The quantile divided by q, for w < MIN_TAIL_W.

    Four independent chains hide the latency of fma. The largest terms are added last, where rounding matters most.
    """
    t = w - 6.0
    t2 = t * t
    t4 = t2 * t2
    c = CENTRE
    a = fma(t4, fma(t4, fma(t4, fma(t4, c[20], c[16]), c[12]), c[8]), c[4])
    b = fma(t4, fma(t4, fma(t4, fma(t4, c[21], c[17]), c[13]), c[9]), c[5])
    d = fma(t4, fma(t4, fma(t4, fma(t4, c[22], c[18]), c[14]), c[10]), c[6])
    e = fma(t4, fma(t4, fma(t4, fma(t4, c[23], c[19]), c[15]), c[11]), c[7])
    high = fma(t2, fma(t, e, d), fma(t, b, a))
    return fma(t, fma(t, fma(t2, high, fma(t, c[3], c[2])), c[1]), c[0])


@subroutine
def compute_tail_magnitude(w: float) -> Any:
    """The quantile's absolute value, for a scalar w ≥ MIN_TAIL_W."""
    segment = 0
    t = 0.125 * w
    while t >= 2.0 and segment < len(_TAIL_POLYNOMIALS) - 1:
        segment += 1
        t *= 0.5
    total = 0.0
    for k in range(_TAIL_POLYNOMIALS.shape[1] - 1, -1, -1):
        total = fma(total, t - 1.5, _TAIL_POLYNOMIALS[segment, k])
    return math.sqrt(w) * total
