"""The ziggurat's tables describe the density exactly, and its kernels generate the specified bits."""

import runpy
from itertools import accumulate

import mpmath
import numpy as np
import pytest

from gaussstream import Generator
from gaussstream.kernel.formulas.ziggurat import SLOT_COUNT
from tests.support.helpers import ROOT, assert_bitwise_equal
from tests.support.regimes import build_fields, parametrize_regimes
from tests.support.specification import specification

# On x ≥ 0: the density f with f(0) = 1, and its integral from x to infinity.
DENSITIES = {
    "normal": (
        lambda x: mpmath.exp(-x * x / 2),
        lambda x: mpmath.sqrt(mpmath.pi / 2) * mpmath.erfc(x / mpmath.sqrt(2)),
    ),
    "exponential": (lambda x: mpmath.exp(-x), lambda x: mpmath.exp(-x)),
}
CASES = [
    build_fields("normal", method="ziggurat"),
    build_fields("exponential", 1, method="ziggurat"),
    *(build_fields("gamma", shape, 1, method="ziggurat") for shape in (0.4, 1)),
]


@pytest.mark.parametrize("name", DENSITIES)
def test_the_script_derives_the_stored_table(name):
    script = runpy.run_path(str(ROOT / "scripts/derive_ziggurats.py"))
    with mpmath.workprec(script["PRECISION_BITS"]):
        assert script["derive_table"](script["DENSITIES"][name]).tolist() == specification.ZIGGURAT_TABLES[name]


@mpmath.workprec(100)
def compute_max_density_error(name, table):
    """The largest relative error of the density that the stored numbers define, at four points of every cell."""
    density, integrate_tail = DENSITIES[name]
    layer_count = np.count_nonzero(table[0])
    widths, bottoms, bases, heights = ([mpmath.mpf(x) for x in row[: layer_count + 1]] for row in table[:4])
    thresholds, aliases = np.array(table[4]), np.array(table[5], int)
    slot_shares = thresholds + np.bincount(aliases, 1 - thresholds, SLOT_COUNT)  # Exact, in multiples of 2^-12.
    assert not slot_shares[layer_count + 1 :].any()
    # The density of an attempt's point in each envelope, and the area in which it is accepted.
    point_densities = [2 * share / (base * height) for share, base, height in zip(slot_shares, bases, heights)]  # noqa: B905
    point_densities[0] /= 2
    tails = [integrate_tail(x) for x in widths]
    areas = [tails[0]]
    areas += [tails[j] - tails[j - 1] - bottoms[j] * (widths[j - 1] - widths[j]) for j in range(1, layer_count + 1)]
    remainder_weight = (SLOT_COUNT - layer_count) / mpmath.fdot(point_densities, areas)

    errors = []
    for j, layer_density in enumerate(accumulate((1 / width for width in widths[:-1]), initial=0)):
        for fraction in 0, 0.3, 0.5, 0.95:
            distance = fraction * (widths[j - 1] - widths[j] if j else 8)
            envelope = heights[j] * (1 - distance / bases[j] if j else mpmath.exp(-distance / bases[j]))
            expected = density(widths[j] + distance)
            remainder_density = remainder_weight * point_densities[j] * min(envelope, expected - bottoms[j])
            errors.append(abs((layer_density + remainder_density) / SLOT_COUNT * tails[-1] / expected - 1))
    return max(errors)


@pytest.mark.parametrize("name", DENSITIES)
def test_the_layers_and_the_remainder_sum_to_the_density(name):
    assert compute_max_density_error(name, specification.ZIGGURAT_TABLES[name]) < 1e-14


def test_an_envelope_below_the_density_is_detected():
    """The cap's triangle keeps its area, and so its probability, but no longer reaches the curve."""
    table = np.array(specification.ZIGGURAT_TABLES["normal"])
    table[2:4, np.count_nonzero(table[0])] *= 1 / 1.5, 1.5
    assert compute_max_density_error("normal", table.tolist()) > 1e-6


@parametrize_regimes(CASES)
def test_every_slow_value_of_several_blocks_matches_the_specification(case):
    """The read is long enough to empty the list of deferred values, and ends at the last offset."""
    count = 5 * 8192 + 77
    start = 2**53 - 1 - count
    values = Generator(3, position=start, **case).take(count)
    source = specification.source_of(3, "", "ziggurat", case["distribution"])
    key = specification.key_of(*source)
    keys = [key, (key[0], key[1] ^ 2)] if case["distribution"] == "gamma" else [key]
    indices = [
        i for key in keys for i in range(count) if specification.get_lane_word(key, start + i) % SLOT_COUNT >= 2044
    ]
    assert len(indices) > 60
    indices += range(count - 300, count)  # For gamma, about ten of these are rejected at first.
    expected = [
        specification.value(source, start + i, case["distribution"], case["parameters"], 0.0, 1.0, np.float64)
        for i in indices
    ]
    assert_bitwise_equal(values[indices], np.array(expected))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@parametrize_regimes(CASES[::2])
def test_a_read_that_starts_or_ends_at_a_slow_value_writes_only_its_own_values(case, dtype):
    generator = Generator(3, dtype=dtype, **case)
    expected = Generator(3, **case).take(30_000).astype(dtype)
    key = specification.key_of(*specification.source_of(3, "", "ziggurat", case["distribution"]))
    slow_offsets = [i for i in range(1, 8192) if specification.get_lane_word(key, i) % SLOT_COUNT >= 2045]
    assert slow_offsets
    for offset in slow_offsets:
        for start, end in (offset, offset + 1), (offset + 1, offset + 20_000), (offset // 2, offset):
            padded = np.full(end - start + 128, 99, dtype)
            generator._sampler.fill(start, padded[64:-64])
            assert_bitwise_equal(padded, np.pad(expected[start:end], 64, constant_values=99))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_windows_and_gathers_select_the_values_of_whole_rows(dtype):
    fields = {"method": "ziggurat", "shape": 30_011, "dtype": dtype, "mean": 1, "std": 2}
    rows = Generator(3, **fields).take(9)
    columns = np.random.default_rng(1).integers(0, 30_011, 500)
    assert_bitwise_equal(Generator(3, **fields)[4, columns], rows[4, columns])
    assert_bitwise_equal(Generator(3, **fields)[np.array([8, 0, 8]), 5:99], rows[[8, 0, 8], 5:99])
    for select in np.s_[7:9], np.s_[::1001], np.s_[100:20_000]:
        assert_bitwise_equal(Generator(3, select=select, **fields).take(9), rows[:, select])


@pytest.mark.parametrize("shape", [0.001, 0.4, 1, 2.5, 1e6])
def test_a_perturbed_gamma_shape_changes_few_values_substantially(shape):
    x, y = (
        Generator(1, **build_fields("gamma", value, method="ziggurat")).take(200_000)
        for value in (shape, shape * 1.0001)
    )
    assert np.mean(x != y) > 0
    assert np.mean(abs(x - y) > 0.2 * x.std()) < 0.003


@pytest.mark.parametrize("shape", [1, 1.2, 2, 10, 1e6])
def test_no_accepted_gamma_proposal_exceeds_the_bound_of_the_overflow_check(shape):
    """The smallest uniform accepts the most. A smaller shape is clamped instead."""
    proposals = [specification.propose_gamma(x, 2.0**-52, shape) for x in np.linspace(0, 12, 121).tolist()]
    assert max(proposal for proposal, excess in proposals if excess > 0) < 60 * (shape + 1)
