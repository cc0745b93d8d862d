"""Marsaglia's polar method: a candidate (v1, v2) inside the unit circle gives v2·f and the spare v1·f."""

from ..jit import inline
from ..vector import Floats, fabs, fma, where
from .elementary import LogArgument, minus_two_log

_RESCALE_EXPONENT = 600


@inline
def compute_squared_radius(v1: Floats, v2: Floats) -> Floats:
    """s = v1² + v2². A candidate is accepted if s < 1."""
    return fma(v1, v1, v2 * v2)


@inline
def compute_squared_factor(s: LogArgument) -> Floats:
    """f² = -2 ln s / s. It takes the reduced s, so that a backend can do the range reduction in a separate pass."""
    return minus_two_log(s) * s.inverse


@inline
def rescale_tiny_pairs(v1: Floats, v2: Floats) -> tuple[Floats, Floats, Floats]:
    """Scale up pairs whose s would underflow, and return what that adds to the exponent of s.

    v·f depends on the scale only through ln s.
    """
    is_tiny = fabs(v1) + fabs(v2) < 2.0**-400
    scale = where(is_tiny, 2.0**_RESCALE_EXPONENT, 1.0)
    return v1 * scale, v2 * scale, where(is_tiny, 2.0 * _RESCALE_EXPONENT, 0.0)
