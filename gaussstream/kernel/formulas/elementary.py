"""Logarithm, exponential, sine and cosine from exactly rounded operations: a platform's own differ in the last bit."""

from typing import NamedTuple

from ..coefficients import EXP, LOG, SIN
from ..jit import inline
from ..vector import Floats, as_floats, as_words, fabs, fma, maximum, minimum, where

_ONE = 0x3FF0000000000000
_SQRT_HALF = 0x3FE6A09E667F3BCD
_MANTISSA = 0x000FFFFFFFFFFFFF
_SIGN = -(2**63)
_MINUS_TWO_LN2 = -1.3862943611198906
_LOG2_E = 1.4426950408889634
_LN2_HIGH = 0.6931471805599453
_LN2_LOW = 2.3190468138462996e-17
_ROUNDING_SHIFT = 1.5 * 2.0**52 + 2046  # Adding it rounds to an integer n, and leaves n + 2·bias in the low bits.


class LogArgument(NamedTuple):
    """A positive x = 2^e·m with m in [√½, √2), after range reduction."""

    e: Floats
    u: Floats  # 1 - m, exact
    t: Floats  # (1 - m)/(1 + m)
    inverse: Floats  # 1/x


@inline
def reduce_log_argument(x: Floats) -> LogArgument:
    """Division is the slowest step, so one division gives both t and 1/x. Requires 2^-1000 < x < 2^1000."""
    bits = as_words(x) + (_ONE - _SQRT_HALF)
    e = as_floats((bits >> 52) | 0x4330000000000000) - (2.0**52 + 1023)
    m = as_floats((bits & _MANTISSA) + _SQRT_HALF)
    u = 1.0 - m
    d = 1.0 / fma(m, x, x)
    return LogArgument(e, u, (u * x) * d, fma(m, d, d))


@inline
def minus_two_log(x: LogArgument) -> Floats:
    """-2·ln m = 4·atanh t = 2u + t·(2u + t²·LOG(t²)). The first term is exact, so errors in t have little effect."""
    w, z = x.u + x.u, x.t * x.t
    z2 = z * z
    low = fma(z2, fma(z, LOG[2], LOG[1]), fma(z, LOG[0], w))
    high = fma(z2, fma(z, LOG[6], LOG[5]), fma(z, LOG[4], LOG[3]))
    return fma(x.e, _MINUS_TWO_LN2, fma(x.t, fma(z2 * z2, high, low), w))


@inline
def log(x: Floats) -> Floats:
    return -0.5 * minus_two_log(reduce_log_argument(x))


@inline
def exp(x: Floats) -> Floats:
    """2^n·exp(r), for x = n·ln 2 + r."""
    x = minimum(maximum(x, -746.0), 710.0)
    rounded = fma(x, _LOG2_E, _ROUNDING_SHIFT)
    n = rounded - _ROUNDING_SHIFT
    r = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    r2 = r * r
    high = fma(r2, fma(r2, fma(r, EXP[9], EXP[8]), fma(r, EXP[7], EXP[6])), fma(r, EXP[5], EXP[4]))
    low = fma(r2, fma(r, EXP[3], EXP[2]), fma(r, EXP[1], EXP[0]))
    value = 1.0 + fma(r2, fma(r2 * r2, high, low), r)
    # 2^n in two factors, each a normal number, so that a subnormal result is rounded once.
    half = (as_words(rounded) >> 1) << 52
    return value * as_floats(half) * as_floats((as_words(rounded) << 52) - half)


@inline
def _sin_pi(x: Floats) -> Floats:
    """sin(πx) for |x| ≤ 1/2."""
    z = x * x
    z2 = z * z
    high = fma(z2, fma(z, SIN[8], SIN[7]), fma(z, SIN[6], SIN[5]))
    return x * fma(z, fma(z, fma(z2, fma(z, high, SIN[4]), fma(z, SIN[3], SIN[2])), SIN[1]), SIN[0])


@inline
def cos_sin(v: Floats) -> tuple[Floats, Floats]:
    """Cosine and sine of θ = π(v + 1), for |v| ≤ 1."""
    a = fabs(v)
    folded = where(1.0 - a < a, 1.0 - a, a)
    opposite_sign = (as_words(v) & _SIGN) ^ _SIGN
    return _sin_pi(a - 0.5), _sin_pi(as_floats(as_words(folded) ^ opposite_sign))
