"""The hashes that scramble Sobol points and their order. They work on scalar words."""

from typing import Any

import numpy as np

from ..jit import inline, subroutine

BITS = 53  # Of a point's index.
ONE = np.uint64(1)


@inline
def _mix_bits(x: np.uint64) -> np.uint64:
    """The finalizer of SplitMix64."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inline
def hash_counter(key0: int, key1: int, counter: int) -> np.uint64:
    """Even counters scramble the dimensions, and odd ones the order."""
    return _mix_bits(_mix_bits(np.uint64(counter) + np.uint64(key0)) ^ np.uint64(key1))


@inline
def hash_flip_tree(key0: int, key1: int, row: int, group: int) -> np.uint64:
    """A binary tree of 63 random bits, for one group of six index bits, given all the index bits above them."""
    return hash_counter(key0, key1, 2 * (16 * (row >> (6 * group + 6)) + group) + 1)


@inline
def compute_flips(tree: np.uint64, six_bits: int) -> Any:
    """Each bit is flipped by the node of `tree` that the bits above it select."""
    flips = np.int64(0)
    for bit in range(6):
        flips |= np.int64((tree >> np.uint64((64 + six_bits) >> (bit + 1))) & ONE) << bit
    return flips


@subroutine
def compute_upper_flips(key0: int, key1: int, row: int) -> Any:
    """The flips of all index bits except the lowest six."""
    flips = 0
    for group in range(1, 9):
        flips |= compute_flips(hash_flip_tree(key0, key1, row, group), (row >> (6 * group)) & 63) << (6 * group)
    return flips & (2**BITS - 1)
