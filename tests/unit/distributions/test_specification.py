"""Philox and the distributions generate the bits that the algorithm pages define."""

import mpmath
import numba
import numpy as np
import pytest
from scipy import stats

from gaussstream import Generator
from gaussstream.kernel.backends.cpu import rows
from gaussstream.kernel.backends.cpu.memory import offset_pointer, store
from gaussstream.kernel.backends.cpu.methods import quantile
from gaussstream.kernel.backends.cpu.simd import WIDE, iota_wide
from gaussstream.kernel.formulas import philox
from gaussstream_client.core.fields import Spec
from gaussstream_client.core.fields.distributions import fill_infinite_bounds
from tests.support.helpers import assert_bitwise_equal
from tests.support.reference import count_ulps
from tests.support.regimes import REGIMES, TYPICAL_CASES, build_fields, parametrize_regimes
from tests.support.specification import documented_fma, specification

# From Random123's kat_vectors: the counter, the key and the result.
PHILOX_KNOWN_ANSWERS = [
    "00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
]
EXTREME_CASES = [
    build_fields("poisson", 0),
    build_fields("poisson", 1e15),
    build_fields("gamma", 5e-324, 1),
    build_fields("gamma", 1e100, 1),
    *(build_fields("gamma", shape, 1, method="ziggurat") for shape in (5e-324, 1e100)),
    build_fields("lognormal", mean=-735, std=5),
    build_fields("uniform", 1, 1 + 2**-50),
    build_fields("uniform", 1, 1 + 2**-21, dtype="float32"),
    build_fields("truncated-normal", 0, 1e-300),
    build_fields("truncated-normal", 1e6, None),
    build_fields("truncated-normal", 1, 1 + 2**-50),
    build_fields("truncated-normal", 1, 1 + 2**-21, dtype="float32"),
    build_fields("truncated-normal", None, 1, mean=2, std=0),
    build_fields("truncated-normal", -9, -8, mean=[1, 2, 3], std=[3, 0, 1e-6], dtype="float32"),
    build_fields("lognormal", mean=[1, 2, 3], std=[3, 2, 1]),
]


@numba.njit
def compute_philox_words(key0, key1, counter, out):
    first, second = philox.compute_philox4x32(key0, key1, iota_wide(counter))
    store(offset_pointer(out, 0), 0, first)
    store(offset_pointer(out, 0), WIDE, second)


@numba.njit
def invert_in_place(u, workspace):
    quantile.invert_normal(offset_pointer(u, 0), u.size, 0, offset_pointer(workspace, 0), offset_pointer(u, 0))


@pytest.mark.parametrize("line", PHILOX_KNOWN_ANSWERS, ids=["zeros", "ones", "pi"])
def test_philox_matches_its_published_answers(line):
    words = [int(word, 16) for word in line.split()]
    assert list(specification.philox(words[:4], words[4:6])) == words[6:]
    counter, key1, key0, *expected = np.array(words, "<u4").view("<i8").tolist()
    out = np.empty(2 * WIDE, np.int64)
    compute_philox_words(key0, key1, counter, out)
    assert out[::WIDE].tolist() == expected


def compute_specified_values(spec, offsets):
    source = specification.source_of(spec.seed, spec.stream, spec.method, spec.distribution)
    parameters = fill_infinite_bounds(*spec.parameters) if spec.distribution == "truncated-normal" else spec.parameters
    values = []
    for i in offsets:
        mean, std = (float(np.take(x, i % np.size(x))) for x in (spec.mean, spec.std))
        values.append(specification.value(source, i, spec.distribution, parameters, mean, std, spec.dtype.type))
    return np.array(values, spec.dtype)


@parametrize_regimes([*REGIMES, *EXTREME_CASES, *(case | {"dtype": "float32"} for case in TYPICAL_CASES)])
def test_bits_match_the_specification(case):
    """The first 150 values are compared, and the 25 most extreme in each tail."""
    case = case | {"seed": 2**127 + 5, "stream": "é/7", "position": 2**51 - 51}
    spec = Spec(case)
    values = Generator(**case).take(8000).ravel()
    order = np.argsort(values[:8000])
    indices = [*range(150), *order[:25].tolist(), *order[-25:].tolist()]
    assert_bitwise_equal(
        values[indices], compute_specified_values(spec, [spec.position * spec.row_size + i for i in indices])
    )


@pytest.mark.parametrize("shape", [(1, 5), (19, 2), (3, 3)])
@pytest.mark.parametrize("distribution", ["normal", "lognormal"])
def test_factor_matches_the_specification(shape, distribution):
    factor = np.random.default_rng(1).standard_normal(shape).tolist()
    means = list(range(shape[0]))
    actual = Generator(1, method="philox", distribution=distribution, factor=factor, mean=means, position=7).take(20)
    expected = np.array([list(specification.vector((1, "", "philox"), n, factor, means)) for n in range(7, 27)])
    assert_bitwise_equal(actual, expected if distribution == "normal" else np.vectorize(specification.exp)(expected))


@mpmath.workprec(120)
def test_exp_is_within_one_ulp():
    rng = np.random.default_rng(1)
    x = np.concatenate(
        [rng.uniform(-746, 709.7, 1500), rng.uniform(-1, 1, 500), (np.arange(-500, 500) + 0.5) * np.log(2)]
    )
    actual = x.copy()
    rows.exponentiate(actual)
    assert_bitwise_equal(actual, np.array([specification.exp(value) for value in x.tolist()]))
    assert max(count_ulps(y, mpmath.exp(value), y) for value, y in zip(x, actual, strict=True)) <= 1
    extremes = np.array([-np.inf, -746, 0, 710, np.inf])
    rows.exponentiate(extremes)
    assert extremes.tolist() == [0, 0, 1, np.inf, np.inf]


@mpmath.workprec(120)
def compute_quantile_error(z, p):
    """Return the error in ulp, estimated by one step of Newton's method."""
    z = mpmath.mpf(z)
    return count_ulps(z, z - (mpmath.ncdf(z) - p) / mpmath.npdf(z), z)


def test_the_quantile_is_within_four_ulp():
    rng = np.random.default_rng(1)
    u = np.concatenate([rng.random(1024), 2.0 ** rng.uniform(-52, -1, 1024)])
    u = (2 * np.floor(u * 2**51) + 1) / 2**52
    actual = u.copy()
    invert_in_place(actual, np.empty_like(u))
    assert_bitwise_equal(
        actual, np.array([specification.quantile(q, specification.fma(q, -q, 1)) for q in (2 * u - 1).tolist()])
    )
    assert max(map(compute_quantile_error, actual, u)) <= 4
    for p in (2.0 ** rng.uniform(-160, -53, 300)).tolist():  # Only truncated normals use such small probabilities.
        assert compute_quantile_error(specification.quantile(-1, 4 * p), p) <= 4


def compute_max_ratio_to_hat(rate):
    """Within one count's interval of u, the hat function is lowest at the endpoint further from the centre."""
    a, b, inverse_alpha = specification.hat_constants(rate)
    counts = np.unique(np.floor(rate + np.sqrt(rate) * np.linspace(-10, 10, 601)).clip(0))
    distance = np.maximum(abs(counts - rate - 0.43), abs(counts + 1 - rate - 0.43))
    linear = distance + 2 * a - b / 2  # The margin m solves (2a/m + b)·(1/2 - m) = distance.
    margin = (np.sqrt(linear**2 + 4 * a * b) - linear) / (2 * b)
    # SciPy's pmf loses precision at large rates, where the normal density is more accurate.
    probabilities = stats.poisson.pmf(counts, rate) if rate < 1e10 else stats.norm.pdf(counts, rate, np.sqrt(rate))
    return np.max(probabilities * (a / margin**2 + b) / inverse_alpha)


def test_the_poisson_hat_function_bounds_every_probability(select_size):
    rates = np.concatenate(
        [np.arange(24, 100, select_size(0.05, 0.001)), np.geomspace(100, 1e15, select_size(1000, 100_000))]
    )
    assert 0.999 < max(map(compute_max_ratio_to_hat, rates.tolist())) < 0.9999


@pytest.mark.parametrize("rate", [24, 50.5, 1e4, 1e9, 1e15])
@mpmath.workprec(200)
def test_poisson_probabilities_are_accurate(rate):
    for k in np.unique(np.floor(rate + np.sqrt(rate) * np.linspace(-8, 8, 100)).clip(0)).tolist():
        exact = mpmath.exp(k * mpmath.log(rate) - rate - mpmath.loggamma(k + 1))
        actual = mpmath.exp(specification.log_chance(k, rate)) / mpmath.sqrt(2 * mpmath.pi * (k + 1))
        assert abs(actual - exact) < 3e-14, k


def test_the_documented_fma_equals_its_faster_replacement():
    for x, y in np.random.default_rng(1).normal(size=(200, 2)).tolist():
        assert documented_fma(x, y, -x * y) == specification.fma(x, y, -x * y) != 0
