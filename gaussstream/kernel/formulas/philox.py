"""The counter-based generators Philox4x32-10 and Philox4x64-10 (Salmon, Moraes, Dror and Shaw, 2011)."""

from typing import Any

import numpy as np

from ..jit import inline
from ..vector import Words, broadcast_like, multiply_high, multiply_low_halves

_LOW_HALF = 0xFFFFFFFF
_M0, _M1 = np.uint64(0xD2E7470EE14C6C93), np.uint64(0xCA5A826395121157)
_W0, _W1 = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBB67AE8584CAA73B)

# The words a, b, c and d, and the two halves of the round's key. Each 32-bit word is in the lower half of its lane,
# and no round reads the upper half.
_State = tuple[Words, Words, Words, Words, int, int]


@inline
def _apply_round(state: _State) -> _State:
    a, b, c, d, k0, k1 = state
    p = multiply_low_halves(a, 0xD2511F53)
    q = multiply_low_halves(c, 0xCD9E8D57)
    return (q >> 32) ^ b ^ k0, q, (p >> 32) ^ d ^ k1, p, k0 + 0x9E3779B9, k1 + 0xBB67AE85


@inline
def _apply_five_rounds(state: _State) -> _State:
    """Unrolled by hand: the compiler would keep a loop, and recompute the round keys for every counter."""
    return _apply_round(_apply_round(_apply_round(_apply_round(_apply_round(state)))))


@inline
def compute_philox4x32(key0: int, key1: int, counters: Words) -> tuple[Words, Words]:
    """Two words for each counter. Its key has only 64 bits, so `key1` is the upper half of its counter."""
    upper = broadcast_like(key1, counters), broadcast_like(key1 >> 32, counters)
    state = counters, counters >> 32, upper[0], upper[1], key0, key0 >> 32
    a, b, c, d, _, _ = _apply_five_rounds(_apply_five_rounds(state))
    return (a & _LOW_HALF) | (b << 32), (c & _LOW_HALF) | (d << 32)


@inline
def compute_philox4x64(key0: int, key1: int, counter0: int, counter1: int) -> tuple[Any, Any, Any, Any]:
    """Four scalar words. The upper two words of the counter are 0."""
    # All uint64: Numba would make them signed if they were mixed with a plain int.
    a, b, c, d = np.uint64(counter0), np.uint64(counter1), np.uint64(0), np.uint64(0)
    k0, k1 = np.uint64(key0), np.uint64(key1)
    for _ in range(10):
        a, b, c, d = multiply_high(_M1, c) ^ b ^ k0, _M1 * c, multiply_high(_M0, a) ^ d ^ k1, _M0 * a
        k0, k1 = k0 + _W0, k1 + _W1
    return a, b, c, d
