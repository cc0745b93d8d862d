"""Defaults among 2,000 obligors under a t copula, by Monte Carlo and by quadrature. It needs SciPy.

    python examples/t_copula.py [SCENARIOS]

An obligor defaults when its normal variable, divided by a common scale, falls below a threshold. The variable is the
sum of three independent terms: market, sector and idiosyncratic.
"""

import sys

import numpy as np
from scipy import stats

from gaussstream import Generator

SECTOR_COUNT = 10
SECTOR_SIZE = 200
OBLIGOR_COUNT = SECTOR_COUNT * SECTOR_SIZE
MARKET_WEIGHT = 0.4
SECTOR_WEIGHT = 0.3
IDIOSYNCRATIC_WEIGHT = (1 - MARKET_WEIGHT**2 - SECTOR_WEIGHT**2) ** 0.5
DEGREES_OF_FREEDOM = 5
THRESHOLD = stats.t.ppf(0.01, DEGREES_OF_FREEDOM)  # Each obligor defaults with probability 1%.
MIN_DEFAULTS = 100


def estimate_by_simulation(scenario_count: int) -> float:
    """Return the fraction of scenarios with at least MIN_DEFAULTS defaults. Scenario i is row i of three streams."""
    membership = np.repeat(np.eye(SECTOR_COUNT), SECTOR_SIZE, axis=0)
    loadings = np.column_stack([np.full(OBLIGOR_COUNT, MARKET_WEIGHT), SECTOR_WEIGHT * membership])
    common = Generator(seed=1, stream="common", factor=loadings, count=scenario_count)
    idiosyncratic = Generator(seed=1, stream="own", shape=OBLIGOR_COUNT, std=IDIOSYNCRATIC_WEIGHT)
    # Chi-square over its degrees of freedom.
    squared_scale = Generator(
        seed=1, stream="scale", distribution="gamma", parameters=(DEGREES_OF_FREEDOM / 2, 2 / DEGREES_OF_FREEDOM)
    )
    tail_count = 0
    for chunk in common.chunks():
        thresholds = THRESHOLD * np.sqrt(squared_scale.take(len(chunk)))
        defaults = (chunk + idiosyncratic.take(len(chunk)) < thresholds[:, None]).sum(axis=1)
        tail_count += int((defaults >= MIN_DEFAULTS).sum())
    return tail_count / scenario_count


def estimate_by_quadrature() -> float:
    """Given the scale and the market, sectors are independent. Given its term too, a sector's count is binomial."""
    z = np.linspace(-5, 5, 41)
    weights = stats.norm.pdf(z) / stats.norm.pdf(z).sum()
    cumulative_probability = 0.0
    scales = np.sqrt(stats.chi2.ppf(stats.norm.cdf(z), DEGREES_OF_FREEDOM) / DEGREES_OF_FREEDOM)
    for scale, weight in zip(scales, weights, strict=True):
        systematic = MARKET_WEIGHT * z[:, None] + SECTOR_WEIGHT * z  # Indexed by market and sector.
        default_probability = stats.norm.cdf((THRESHOLD * scale - systematic) / IDIOSYNCRATIC_WEIGHT)
        one_sector = weights @ stats.binom.pmf(np.arange(MIN_DEFAULTS), SECTOR_SIZE, default_probability[..., None])
        all_sectors = np.fft.irfft(np.fft.rfft(one_sector, SECTOR_COUNT * MIN_DEFAULTS) ** SECTOR_COUNT)
        cumulative_probability += weight * (weights @ all_sectors[:, :MIN_DEFAULTS].sum(axis=1))
    return 1 - cumulative_probability


if __name__ == "__main__":
    scenario_count = int(sys.argv[1]) if sys.argv[1:] else 200_000
    tail_probability = estimate_by_simulation(scenario_count)
    error = (tail_probability * (1 - tail_probability) / scenario_count) ** 0.5
    exact = estimate_by_quadrature()
    print(f"{MIN_DEFAULTS} or more defaults: simulated {tail_probability:.5f} s.e. {error:.5f} quadrature {exact:.5f}")
