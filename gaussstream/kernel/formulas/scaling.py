"""From standard values to delivered ones. These formulas take scalars as well as vectors."""

from typing import Any

from ..jit import inline, inline_before_typing
from ..vector import Floats, fma, maximum, minimum


@inline_before_typing
def scale_value(z: Floats, shift: Any, scale: Any) -> Floats:
    return fma(scale, z, shift)


@inline
def clamp_value(x: Floats, low: Any, high: Any) -> Floats:
    return minimum(maximum(x, low), high)
