"""A European call by multilevel Monte Carlo with Milstein's scheme, compared with the Black-Scholes price.

    python examples/multilevel.py

Level 0 prices the call with one step. Level k estimates what changes from 2ᵏ⁻¹ steps to 2ᵏ, on the same paths.
That change varies little, so the costly levels need few paths.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from gaussstream import Generator

SPOT, STRIKE, RATE, SIGMA = 100.0, 100.0, 0.05, 0.2
LEVEL_COUNT = 8
TARGET_ERROR = 0.01
PILOT_PATH_COUNT = 2000
Floats = NDArray[np.float64]


def simulate_payoffs(level: int, step_count: int, path_count: int) -> Floats:
    """`bridge` gives a level the same paths at both of its step counts. `child` makes the levels independent."""
    z = Generator(seed=42, shape=step_count, bridge=True).child("level", level).take(path_count)
    dt = 1 / step_count
    dw = math.sqrt(dt) * z
    growth = 1 + RATE * dt + SIGMA * dw + SIGMA**2 / 2 * (dw**2 - dt)
    final_prices: Floats = SPOT * growth.prod(axis=1)
    return math.exp(-RATE) * np.maximum(final_prices - STRIKE, 0)


def simulate_corrections(level: int, path_count: int) -> Floats:
    fine = simulate_payoffs(level, 2**level, path_count)
    if level == 0:
        return fine
    return fine - simulate_payoffs(level, 2 ** (level - 1), path_count)


def choose_path_counts() -> list[int]:
    """The cheapest way to reach TARGET_ERROR gives each level paths in proportion to √(variance / cost)."""
    variances = np.array([simulate_corrections(level, PILOT_PATH_COUNT).var() for level in range(LEVEL_COUNT)])
    costs = 2.0 ** np.arange(LEVEL_COUNT)
    scale = np.sqrt(variances * costs).sum() / TARGET_ERROR**2
    return [math.ceil(path_count) for path_count in scale * np.sqrt(variances / costs)]


def compute_exact_price() -> float:
    d = (math.log(SPOT / STRIKE) + RATE - SIGMA**2 / 2) / SIGMA
    cdf = NormalDist().cdf
    return SPOT * cdf(d + SIGMA) - STRIKE * math.exp(-RATE) * cdf(d)


if __name__ == "__main__":
    price = 0.0
    variance = 0.0
    for level, path_count in enumerate(choose_path_counts()):
        samples = simulate_corrections(level, path_count)
        price += samples.mean()
        variance += samples.var(ddof=1) / path_count
        print(f"level {level} paths {path_count:7} mean {samples.mean():8.5f} variance {samples.var(ddof=1):.2e}")
    print(f"price {price:.4f} s.e. {math.sqrt(variance):.4f} Black-Scholes {compute_exact_price():.4f}")
