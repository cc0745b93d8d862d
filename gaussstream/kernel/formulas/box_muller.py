"""Box-Muller: uniforms v1, v2 in [-1, 1] give r·cos θ and r·sin θ, with r² = -2 ln(1 - U1) and θ = 2π·U2."""

from ..jit import inline
from ..vector import Floats, fma
from .elementary import cos_sin


@inline
def to_complement(v: Floats) -> Floats:
    """1 - U, where U = (v + 1)/2."""
    return fma(v, -0.5, 0.5)


@inline
def to_cartesian(r: Floats, v2: Floats) -> tuple[Floats, Floats]:
    cos, sin = cos_sin(v2)
    return r * cos, r * sin
