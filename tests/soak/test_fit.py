"""Each distribution fits SciPy's, in the body and in both tails: on 10⁶ values, or more with `--long`."""

import numba
import numpy as np
import pytest
from scipy import stats

from gaussstream import Generator
from gaussstream_client.core.fields.distributions import fill_infinite_bounds
from tests.support.regimes import REGIMES, ZIGGURAT_REGIMES, build_fields, parametrize_regimes

BIN_COUNT = 512  # A power of two for the binary search. It includes the tail bins.
TAIL_PROBABILITIES = 10.0 ** -np.arange(3, 10)
EDGE_PROBABILITIES = np.concatenate(
    [TAIL_PROBABILITIES, np.linspace(0, 1, BIN_COUNT - 2 * len(TAIL_PROBABILITIES) + 1)[1:-1], 1 - TAIL_PROBABILITIES]
)
MIN_P_VALUE = 1e-5
FLOAT32_CASES = [
    build_fields("uniform", 0, 1, dtype="float32"),
    build_fields("truncated-normal", 1, 1.0001, dtype="float32"),
    build_fields("gamma", 0.4, 1, dtype="float32"),
    build_fields("poisson", 1.6e7, dtype="float32"),
]


@numba.njit
def update_histogram(values, edges, counts):
    """Bin j counts the values in (edges[j - 1], edges[j]]. The search has a fixed length and no branches."""
    for x in values:
        j = np.uint64(0)
        for step in (256, 128, 64, 32, 16, 8, 4, 2, 1):
            j += np.uint64(step) * np.uint64(x > edges[j + np.uint64(step - 1)])
        counts[j] += 1


def build_scipy_distribution(case):
    parameters = case["parameters"]
    scaling = {"loc": case.get("mean", 0), "scale": case.get("std", 1)}
    match case["distribution"]:
        case "normal":
            return stats.norm(**scaling)
        case "lognormal":
            return stats.lognorm(scaling["scale"], scale=np.exp(scaling["loc"]))
        case "truncated-normal":
            return stats.truncnorm(*fill_infinite_bounds(*parameters), **scaling)
        case "uniform":
            return stats.uniform(parameters[0], parameters[1] - parameters[0])
        case "exponential":
            return stats.expon(scale=parameters[0])
        case "gamma":
            return stats.gamma(parameters[0], scale=parameters[1])


def compute_edges_and_cdf(case):
    if case["distribution"] == "poisson":
        # SciPy's CDF is inaccurate in the upper tail at large rates, so the pmf is summed instead.
        (rate,) = case["parameters"]
        counts = np.arange(max(int(rate - 9 * rate**0.5), 0), rate + 9 * rate**0.5 + 30)
        cdf = np.cumsum(stats.poisson.pmf(counts, rate))
        indices = np.unique(np.searchsorted(cdf / cdf[-1], EDGE_PROBABILITIES))
        return counts[indices], cdf[indices] / cdf[-1]
    distribution = build_scipy_distribution(case)
    edges = distribution.ppf(EDGE_PROBABILITIES)
    # Values that underflow share the first bin.
    edges = edges[(edges == 0) & (distribution.support()[0] < 0) | (abs(edges) > 1e-300)]
    if case.get("dtype") == "float32":
        # Each edge is halfway between two floats, and not adjacent to a bound, where values are clamped.
        rounded = edges.astype(np.float32)
        step = np.spacing(rounded).astype(float)
        edges = rounded + step / 2
        edges = edges[(distribution.support()[0] < edges - step) & (edges + step < distribution.support()[1])]
    edges = np.unique(edges)
    return edges, distribution.cdf(edges)


def compute_p_values(case, chunks):
    """Return the p-values of the chi-square test, and of the least probable count beyond an edge in either tail."""
    edges, cdf = compute_edges_and_cdf(case)
    counts = np.zeros(BIN_COUNT, np.int64)
    padded_edges = np.pad(edges, (0, BIN_COUNT - len(edges)), constant_values=np.inf)
    for chunk in chunks:
        assert np.isfinite(chunk.sum(dtype=float))
        update_histogram(chunk, padded_edges, counts)
    sample_count = counts.sum()
    cumulative_counts = np.cumsum(counts)[: len(edges)]

    has_enough_samples = (sample_count * cdf > 20) & (sample_count * (1 - cdf) > 20)
    observed_counts = np.diff(cumulative_counts[has_enough_samples], prepend=0, append=sample_count)
    chi_square_p_value = stats.chisquare(
        observed_counts, sample_count * np.diff(cdf[has_enough_samples], prepend=0, append=1)
    ).pvalue

    tail_counts = np.where(cdf < 0.5, cumulative_counts, sample_count - cumulative_counts)
    tail_probabilities = np.minimum(cdf, 1 - cdf)
    is_in_tail = tail_probabilities <= max(0.01, tail_probabilities.min())
    distribution = stats.binom(sample_count, tail_probabilities[is_in_tail])
    min_tail_p_value = (
        2 * np.minimum(distribution.cdf(tail_counts[is_in_tail]), distribution.sf(tail_counts[is_in_tail] - 1)).min()
    )
    return chi_square_p_value, min(min_tail_p_value * is_in_tail.sum(), 1)


@parametrize_regimes(REGIMES + FLOAT32_CASES)
def test_the_distribution_fits_scipy(case, select_size):
    sample_count = select_size(10**6, 10**10 if case in ZIGGURAT_REGIMES else 10**9)
    chi_square_p_value, tail_p_value = compute_p_values(case, Generator(11, stop=sample_count, **case).chunks(2**16))
    print(f"chi-square p = {chi_square_p_value:.3g}, tails p = {tail_p_value:.3g}")
    assert min(chi_square_p_value, tail_p_value) > MIN_P_VALUE


@pytest.mark.parametrize(
    "case", [build_fields("gamma", 0.001, 1), build_fields("poisson", 24), build_fields("exponential", 1)]
)
def test_a_parameter_that_is_off_by_two_percent_does_not_fit(case):
    perturbed_case = case | {"parameters": [1.02 * x for x in case["parameters"]]}
    assert compute_p_values(case, [Generator(1, **perturbed_case).take(4 * 10**6)])[0] < MIN_P_VALUE


@pytest.mark.parametrize("bounds", [(-4, np.inf), (-np.inf, 4)])
def test_a_clipped_tail_does_not_fit(bounds):
    assert compute_p_values(build_fields("normal"), [Generator(1).take(4 * 10**6).clip(*bounds)])[1] < MIN_P_VALUE
