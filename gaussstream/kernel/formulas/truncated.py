"""The normal distribution between two bounds: by inversion, or far in a tail by Marsaglia's method (1964)."""

from typing import Any

from ..jit import inline
from ..vector import Floats, fma, sqrt, where
from .elementary import minus_two_log, reduce_log_argument
from .rejection import REJECTED


@inline
def reduce_truncated_uniform(
    u: Floats, below: float, between: float, above: float, first_q: float
) -> tuple[Floats, Floats]:
    """The quantile's q and w, from the probabilities below, between and above the bounds, and 2·below - 1.

    p, 1 - p and 2p - 1 are each computed from u, so each is accurate where it is small.
    """
    p = fma(u, between, below)
    complement = fma(1.0 - u, between, above)
    return fma(u, between + between, first_q), minus_two_log(reduce_log_argument(4.0 * p * complement))


@inline
def propose_in_tail(u: Floats, v: Floats, bound: Any, mass: float) -> Floats:
    """A Rayleigh variate x between the bounds is accepted with probability bound/x.

    `bound` is the bound a that is nearer to 0, and `mass` is 1 - exp((a² - b²)/2) for the other bound b.
    """
    x = sqrt(fma(bound, bound, minus_two_log(reduce_log_argument(fma(u, -mass, 1.0)))))
    return where(v * x < bound, x, REJECTED)
