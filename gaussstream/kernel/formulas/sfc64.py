"""Doty-Humphrey's SFC64 generator."""

from ..jit import inline
from ..vector import Words


@inline
def step_sfc64(a: Words, b: Words, c: Words, counter: Words) -> tuple[Words, Words, Words, Words]:
    """The output word, and the next a, b and c. The caller increments the counter."""
    word = a + b + counter
    return word, b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + word
