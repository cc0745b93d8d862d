"""A call under Heston's model with lognormal jumps, by Andersen's QE scheme in a parallel Numba loop.

python examples/heston.py

The price is the same, bit for bit, on any number of threads. The closed form is printed for comparison.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np

from gaussstream import Generator

SPOT, STRIKE, RATE, YEARS = 100.0, 100.0, 0.03, 1.0
V0, KAPPA, THETA, SIGMA, RHO = 0.04, 1.5, 0.04, 0.6, -0.7
JUMP_RATE, JUMP_MEAN, JUMP_STD = 0.5, -0.1, 0.15
PATH_COUNT, BATCH_SIZE, STEP_COUNT = 2**18, 256, 64

DT = YEARS / STEP_COUNT
DECAY = math.exp(-KAPPA * DT)
DRIFT = RATE - JUMP_RATE * math.expm1(JUMP_MEAN + JUMP_STD**2 / 2)

njit = cast(Callable[..., Callable[[Any], Callable[..., Any]]], numba.njit)


@njit()
def advance_variance(v: float, z: float, u: float) -> float:
    """Match the mean and variance of the exact step, with a squared normal or with an exponential and a mass at 0."""
    mean = THETA + (v - THETA) * DECAY
    variance = SIGMA**2 * (1 - DECAY) / KAPPA * (v * DECAY + THETA * (1 - DECAY) / 2)
    psi = variance / mean**2
    if psi <= 1.5:
        b_squared = 2 / psi - 1 + math.sqrt(2 / psi * (2 / psi - 1))
        return mean / (1 + b_squared) * (math.sqrt(b_squared) + z) ** 2
    p = (psi - 1) / (psi + 1)
    return 0.0 if u <= p else mean / (1 - p) * math.log((1 - p) / (1 - u))


@njit()
def simulate_payoff(normals: Any, uniforms: Any, counts: Any) -> float:
    """Each step reads three normals, one uniform and one count, so a path's index determines its rows."""
    x = math.log(SPOT)
    v = V0
    for _ in range(STEP_COUNT):
        next_v = advance_variance(v, next(normals), next(uniforms))
        integral = (v + next_v) / 2 * DT
        x += DRIFT * DT - integral / 2 + RHO / SIGMA * (next_v - v - KAPPA * (THETA * DT - integral))
        x += math.sqrt((1 - RHO**2) * integral) * next(normals)
        jumps = next(counts)
        x += jumps * JUMP_MEAN + math.sqrt(jumps) * JUMP_STD * next(normals)
        v = next_v
    return math.exp(-RATE * YEARS) * max(math.exp(x) - STRIKE, 0.0)


@njit(parallel=True)
def simulate_payoffs(normal: Generator, uniform: Generator, poisson: Generator) -> Any:
    out = np.empty(PATH_COUNT)
    for batch in numba.prange(PATH_COUNT // BATCH_SIZE):
        first_path = batch * BATCH_SIZE
        normals = normal.at(first_path * STEP_COUNT * 3)
        uniforms = uniform.at(first_path * STEP_COUNT)
        counts = poisson.at(first_path * STEP_COUNT)
        for path in range(first_path, first_path + BATCH_SIZE):
            out[path] = simulate_payoff(normals, uniforms, counts)
    return out


def compute_exact_price() -> float:
    """Lewis's integral over the characteristic function of the log return."""
    step = 0.01
    u = np.arange(step / 2, 300, step)
    s = 0.5 + 1j * u
    b = KAPPA - RHO * SIGMA * s
    d = np.sqrt(b**2 + SIGMA**2 * (s - s**2))
    g = (b - d) / (b + d)
    decay = np.exp(-d * YEARS)
    exponent = KAPPA * THETA / SIGMA**2 * ((b - d) * YEARS - 2 * np.log((1 - g * decay) / (1 - g)))
    exponent += V0 / SIGMA**2 * (b - d) * (1 - decay) / (1 - g * decay)
    exponent += YEARS * (DRIFT * s + JUMP_RATE * np.expm1(JUMP_MEAN * s + (JUMP_STD * s) ** 2 / 2))
    integral = step * np.sum(np.exp(exponent + 1j * u * math.log(SPOT / STRIKE)).real / (u**2 + 0.25))
    return SPOT - math.sqrt(SPOT * STRIKE) * math.exp(-RATE * YEARS) / math.pi * float(integral)


payoffs = simulate_payoffs(
    Generator(7),
    Generator(7, distribution="uniform"),
    Generator(7, distribution="poisson", parameters=[JUMP_RATE * DT]),
)
print(f"price {payoffs.mean()} ± {payoffs.std() / math.sqrt(PATH_COUNT):.4f} closed form {compute_exact_price():.4f}")
