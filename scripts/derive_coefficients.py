"""Print gaussstream/kernel/coefficients.py. The output determines the streams' bits, and must never change."""

from collections.abc import Callable
from functools import partial

import mpmath as mp

mp.mp.prec = 200


def evaluate_log_series(z: mp.mpf) -> mp.mpf:
    t = mp.sqrt(z)
    return 4 * (mp.atanh(t) / t - 1) / z


def evaluate_sine_series(z: mp.mpf) -> mp.mpf:
    x = mp.sqrt(z)
    return mp.sinpi(x) / x


def evaluate_exp_series(r: mp.mpf) -> mp.mpf:
    return (mp.exp(r) - 1 - r) / r**2


def compute_quantile(w: mp.mpf) -> mp.mpf:
    """|x| for the normal quantile x of a probability p with -2·ln(4·p·(1 - p)) = w."""
    product = mp.exp(-w / 2)
    p = product / (2 * (1 + mp.sqrt(1 - product)))
    return mp.findroot(lambda x: mp.log(mp.ncdf(-x) / p), mp.sqrt(w))


def evaluate_centre_series(t: mp.mpf) -> mp.mpf:
    return compute_quantile(t + 6) / mp.sqrt(-mp.expm1(-(t + 6) / 2))


def evaluate_tail_series(power: int, t: mp.mpf) -> mp.mpf:
    w = (t + 1.5) * 2**power
    return compute_quantile(w) / mp.sqrt(w)


def fit_polynomial(series: Callable[[mp.mpf], mp.mpf], low: mp.mpf, high: mp.mpf, term_count: int) -> list[float]:
    """Interpolate at Chebyshev nodes, which is within a bit of the minimax polynomial."""
    nodes = [low + (high - low) * (1 + mp.cospi(mp.mpf(2 * k + 1) / (2 * term_count))) / 2 for k in range(term_count)]
    powers = mp.matrix([[z**k for k in range(term_count)] for z in nodes])
    return [float(coefficient) for coefficient in mp.lu_solve(powers, mp.matrix([series(z) for z in nodes]))]


def print_coefficients(name: str, comment: str, coefficients: list[float]) -> None:
    print(f"\n# {comment}\n{name} = (")
    for coefficient in coefficients:
        print(f"    {coefficient!r},")
    print(")")


if __name__ == "__main__":
    print('"""Written by scripts/derive_coefficients.py. Lowest power first."""')
    print_coefficients(
        "LOG",
        "4·atanh(t) = 4t + t³·LOG(t²) for |t| ≤ 3 - 2√2",
        fit_polynomial(evaluate_log_series, 0, (3 - 2 * mp.sqrt(2)) ** 2, 7),
    )
    print_coefficients(
        "SIN", "sin(πx) = x·SIN(x²) for |x| ≤ 1/2", fit_polynomial(evaluate_sine_series, 0, mp.mpf(1) / 4, 9)
    )
    print_coefficients(
        "EXP",
        "exp(r) = 1 + r + r²·EXP(r) for |r| ≤ ln(2)/2",
        fit_polynomial(evaluate_exp_series, -mp.ln2 / 2, mp.ln2 / 2, 10),
    )
    centre_comment = "The normal quantile of p is (2p - 1)·CENTRE(w - 6) for w = -2·ln(4·p·(1 - p)) < 12"
    print_coefficients("CENTRE", centre_comment, fit_polynomial(evaluate_centre_series, mp.mpf(-6), 6, 24))
    tails = [
        c for power in range(3, 11) for c in fit_polynomial(partial(evaluate_tail_series, power), mp.mpf(-0.5), 0.5, 20)
    ]
    print_coefficients(
        "TAILS", "Beyond that its size is √w·TAIL(w/2^e - 1.5), with 20 terms for each e = ⌊log2 w⌋ from 3 to 10", tails
    )
