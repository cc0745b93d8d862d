"""Uniform numbers from the top bits of a word. Those of 52 bits are odd, so are symmetric and exclude both ends."""

from ..jit import inline
from ..vector import Floats, Words, as_floats, minimum


@inline
def to_signed_uniform(word: Words) -> Floats:
    """((word >> 12) | 1)·2^-51 - 1, in (-1, 1), by way of a mantissa in (2, 4)."""
    return as_floats((word >> 12) | 0x4000000000000001) - 3.0


@inline
def to_uniform(word: Words) -> Floats:
    """((word >> 12) | 1)·2^-52, in (0, 1), by way of a mantissa in (1, 2)."""
    return as_floats((word >> 12) | 0x3FF0000000000001) - 1.0


@inline
def to_uniform53(word: Words) -> Floats:
    """(word >> 11)·2^-53, in [0, 1), as in NumPy. Every step is exact; AVX2 cannot convert a 64-bit integer."""
    # The word's top bit selects the exponent: x is 2u in [1, 2) where it is set, and u + 0.5 in [0.5, 1) elsewhere.
    x = as_floats((word >> 11) | 0x3FE0000000000000)
    return minimum(x - 0.5, x * 0.5)
