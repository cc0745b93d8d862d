"""A geometric Asian call by Sobol points with a Brownian bridge, against plain Monte Carlo and the closed form.

    python examples/asian_sobol.py [PLOT.png]

Sobol rows are not independent, so the error bar comes from replicates, each on a separate stream.
Given a file name, it also plots error against paths, which needs Matplotlib.
"""

import math
import sys
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from gaussstream import Generator

SPOT, STRIKE, RATE, SIGMA, STEP_COUNT = 100.0, 100.0, 0.05, 0.2, 252
REPLICATE_COUNT = 16
PATH_COUNTS = 2 ** np.arange(6, 15)  # Sobol points are most uniform at powers of two.
DRIFT = RATE - SIGMA**2 / 2
Floats = NDArray[np.float64]


def estimate_prices(noise: Generator) -> Floats:
    """Return the price from the first n paths, for each n in PATH_COUNTS."""
    payoffs = []
    for z in noise.chunks():
        log_returns = DRIFT / STEP_COUNT + SIGMA / math.sqrt(STEP_COUNT) * z
        average = SPOT * np.exp(log_returns.cumsum(axis=1).mean(axis=1))
        payoffs.append(math.exp(-RATE) * np.maximum(average - STRIKE, 0))
    all_payoffs = np.concatenate(payoffs)
    return np.array([all_payoffs[:n].mean() for n in PATH_COUNTS])


def run_replicates(method: str, bridge: bool) -> Floats:
    """Return a row of estimates for each replicate."""
    streams = [
        Generator(seed=42, stream=i, shape=STEP_COUNT, method=method, bridge=bridge, count=PATH_COUNTS[-1])
        for i in range(REPLICATE_COUNT)
    ]
    return np.array([estimate_prices(noise) for noise in streams])


def compute_exact_price() -> float:
    """The logarithm of a geometric average is normal."""
    times = np.arange(1, STEP_COUNT + 1) / STEP_COUNT
    mean = math.log(SPOT) + DRIFT * float(times.mean())
    std = SIGMA * math.sqrt(np.minimum.outer(times, times).mean())
    d = (mean - math.log(STRIKE)) / std
    cdf = NormalDist().cdf
    return math.exp(-RATE) * (math.exp(mean + std**2 / 2) * cdf(d + std) - STRIKE * cdf(d))


def plot_errors(runs: dict[str, Floats], output_path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for (name, prices), marker in zip(runs.items(), "os^", strict=True):
        errors = np.sqrt(np.mean((prices - compute_exact_price()) ** 2, axis=0))
        axes.loglog(PATH_COUNTS, errors, marker=marker, label=name)
    axes.set_xticks(PATH_COUNTS[::2], [f"{n:,}" for n in PATH_COUNTS[::2]])
    axes.tick_params(axis="x", which="minor", bottom=False)
    axes.set_xlabel("paths")
    axes.set_ylabel(f"r.m.s. error of {REPLICATE_COUNT} replicates")
    axes.set_title(f"A geometric Asian call on {STEP_COUNT} steps, worth {compute_exact_price():.2f}")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(output_path, dpi=110)


if __name__ == "__main__":
    runs = {
        "Plain Monte Carlo": run_replicates("polar", bridge=False),
        "Sobol": run_replicates("sobol", bridge=False),
        "Sobol with bridge": run_replicates("sobol", bridge=True),
    }
    for name, prices in runs.items():
        error = prices[:, -1].std(ddof=1) / math.sqrt(REPLICATE_COUNT)
        print(f"{name}: price {prices[:, -1].mean():.5f} s.e. {error:.5f}")
    print(f"Closed form: {compute_exact_price():.5f}")
    if sys.argv[1:]:
        plot_errors(runs, sys.argv[1])
