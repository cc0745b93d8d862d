"""Statistics that a fit of a whole ziggurat stream would miss: the slow path alone, and dependence between lanes."""

import numba
import numpy as np
import pytest
from scipy import stats

from gaussstream import Generator
from gaussstream.kernel.backends.cpu.memory import offset_pointer, store
from gaussstream.kernel.backends.cpu.methods.lanes import LANES
from gaussstream.kernel.backends.cpu.simd import WIDTH, iota
from gaussstream.kernel.formulas.ziggurat import EXPONENTIAL_ZIGGURAT, NORMAL_ZIGGURAT, SLOT_COUNT
from gaussstream.kernel.vector import where
from tests.support.regimes import build_fields, parametrize_regimes

MIN_P_VALUE = 1e-5
CHUNK_SIZE = 2**20
ZIGGURATS = {"normal": (NORMAL_ZIGGURAT, stats.halfnorm), "exponential": (EXPONENTIAL_ZIGGURAT, stats.expon)}


def generate_slow_values(ziggurat, chunk_count):
    """Chunks of accepted attempts."""
    attempt_slow_value = ziggurat.attempt_slow_value

    @numba.njit
    def fill_attempts(start, out):
        for i in range(0, out.size, WIDTH):
            value, is_accepted = attempt_slow_value(11, 12, iota(start + i))
            store(offset_pointer(out, 0), i, where(is_accepted, value, np.nan))

    out = np.empty(CHUNK_SIZE)
    for chunk in range(chunk_count):
        fill_attempts(chunk * CHUNK_SIZE, out)
        yield out[~np.isnan(out)]


def compute_remainder_mass(x, layer_widths, distribution):
    """The probability of a slow value above x: that of the distribution, less the layers'. `layer_widths` decreases."""
    wider_count = np.searchsorted(-layer_widths, -x)
    inverse_sums = np.append(0, np.cumsum(1 / layer_widths))
    return distribution.sf(x) - (wider_count - x * inverse_sums[wider_count]) / SLOT_COUNT


@pytest.mark.parametrize("name", ZIGGURATS)
def test_the_slow_path_fits_the_remainder(name, select_size):
    """Each sign is counted separately: in the cells, in quantiles within a cell, and in octaves of the tail."""
    ziggurat, distribution = ZIGGURATS[name]
    widths = ziggurat.widths[ziggurat.widths > 0]
    edge_masses = np.append(0, compute_remainder_mass(np.append(widths, 0), widths, distribution))
    octave_count = select_size(8, 15)
    probabilities = {
        "cells": np.diff(edge_masses) / edge_masses[-1],
        "quantiles": np.full(64, 1 / 64),
        "tail": 0.5 ** np.arange(1, octave_count + 1).clip(max=octave_count - 1),
    }
    sign_count = 2 if name == "normal" else 1
    counts = dict.fromkeys(probabilities, 0)
    for values in generate_slow_values(ziggurat, select_size(1, 200)):
        cells = np.searchsorted(-widths, -abs(values))
        masses = compute_remainder_mass(abs(values), widths, distribution)
        quantiles = (masses - edge_masses[cells]) / np.diff(edge_masses)[cells]
        bins = {"cells": cells, "quantiles": (64 * quantiles).clip(0, 63)}
        bins["tail"] = -np.log2(quantiles.clip(0.5 ** (octave_count - 1), 1))
        for kind, indices in bins.items():
            signed_indices = (sign_count * indices.astype(int) + (values < 0))[cells == 0 if kind == "tail" else ...]
            counts[kind] += np.bincount(signed_indices, minlength=sign_count * len(probabilities[kind]))
    for kind, observed in counts.items():
        expected = np.repeat(probabilities[kind], sign_count) * observed.sum() / sign_count
        p_value = stats.chisquare(observed, expected).pvalue
        print(f"{kind}: p = {p_value:.3g} for {observed.sum()} values")
        assert p_value > MIN_P_VALUE, kind


def compute_correlation_p_values(chunks):
    """For the correlations between all values of two successive steps: the largest, and their sum of squares."""
    products = sums = row_count = 0
    for chunk in chunks:
        rows = chunk.reshape(-1, 2 * LANES)
        products, sums, row_count = products + rows.T @ rows, sums + rows.sum(axis=0), row_count + len(rows)
    covariance = products - np.outer(sums, sums) / row_count
    deviations = np.sqrt(np.diag(covariance))
    scores = (covariance / np.outer(deviations, deviations))[np.triu_indices(2 * LANES, 1)] * np.sqrt(row_count)
    return 2 * stats.norm.sf(abs(scores).max()) * len(scores), stats.chi2.sf(scores @ scores, len(scores))


@pytest.mark.parametrize("transform", [np.positive, lambda x: abs(x - 0.5)], ids=["values", "deviations"])
@parametrize_regimes(
    [build_fields(*arguments, method="ziggurat") for arguments in [("normal",), ("exponential",), ("gamma", 0.9)]]
)
def test_lanes_and_neighbours_are_uncorrelated(case, transform, select_size):
    chunks = Generator(11, stop=select_size(1, 1000) * CHUNK_SIZE, **case).chunks(2**15)
    assert min(compute_correlation_p_values(map(transform, chunks))) > MIN_P_VALUE


def test_one_correlated_pair_of_lanes_is_detected():
    rows = Generator(11, method="ziggurat", shape=LANES).take(CHUNK_SIZE // LANES)
    rows[:, 3] += 0.05 * rows[:, 12]
    assert min(compute_correlation_p_values([rows])) < MIN_P_VALUE
