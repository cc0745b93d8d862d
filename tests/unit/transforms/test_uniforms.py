"""The transforms of a caller's own uniforms."""

import itertools

import numpy as np
import pytest
from scipy import stats

from gaussstream import Generator, box_muller, polar, uniform_to_normal
from tests.support import reference
from tests.support.helpers import assert_bitwise_equal

EDGE_VALUES = [
    0.0,
    5e-324,
    3e-310,
    1e-200,
    2.0**-400,
    2.0**-401,
    1e-100,
    2.0**-51,
    3 * 2.0**-51,
    1e-8,
    0.25,
    0.5,
    0.6,
    0.8,
]
EDGE_VALUES += [
    0.5 - 2.0**-54,
    0.5**0.5,
    np.nextafter(0.5**0.5, 0),
    0.5**0.25,
    1 - 1e-8,
    1 - 2.0**-51,
    1 - 2.0**-53,
    1.0,
]


def create_extreme_pairs():
    rng = np.random.default_rng(1)
    angle, distance = rng.uniform(0, 7, 1500), 10 ** rng.uniform(-16, 0, 1500)
    rings = [radius * np.array([np.cos(angle), np.sin(angle)]) for radius in (distance, 1 - distance)]
    endpoints = [np.array([sign * (1 - distance), rng.uniform(-1, 1, 1500)]) for sign in (1, -1)]
    grid = np.transpose(list(itertools.product(EDGE_VALUES + [-x for x in EDGE_VALUES], repeat=2)))
    return np.hstack([grid, *rings, *endpoints])


def test_polar_is_within_five_ulp_at_the_extremes():
    v1, v2 = create_extreme_pairs()
    accepted = [(a, b) for a, b in zip(v1, v2, strict=True) if reference.fma(a, a, b * b) < 1 and (a or b)]
    assert max(reference.compute_polar_error(*v, *z) for v, *z in zip(accepted, *polar(v1, v2), strict=True)) <= 5


def test_box_muller_is_within_five_ulp_at_the_extremes():
    v1, v2 = create_extreme_pairs()
    assert max(reference.compute_box_muller_error(*case) for case in zip(v1, v2, *box_muller(v1, v2), strict=True)) <= 5


@pytest.mark.parametrize(("method", "function"), [("polar", polar), ("box-muller", box_muller)])
def test_the_streams_own_uniforms_reproduce_the_streams_bits(method, function):
    actual = np.column_stack(function(*reference.generate_candidates(9, "", method, 0)))
    assert_bitwise_equal(actual.ravel()[:8192], Generator(9, method=method).take(8192))


def test_rounded_data_produces_no_outliers():
    u = np.random.default_rng(1).uniform(-1, 1, 100_000).round(2)
    assert {-1, 1} <= set(u)
    assert np.abs(uniform_to_normal(u, seed=1)).max() < 3.3


@pytest.mark.parametrize("function", [polar, box_muller])
@pytest.mark.parametrize("invalid_value", [np.nan, np.inf, 1 + 2e-16, -1.5])
@pytest.mark.parametrize("argument_index", [0, 1])
def test_invalid_input_is_reported_by_index(function, invalid_value, argument_index):
    v = np.zeros((2, 1001))
    v[argument_index, 1000] = invalid_value
    with pytest.raises(ValueError, match=rf"v{argument_index + 1}\[1000\] is"):
        function(*v)


@pytest.mark.parametrize("n", [0, 1, 7, 8, 9, 255, 256, 257, 600])
def test_any_length_and_layout_is_accepted(n):
    v = np.random.default_rng(1).uniform(-0.7, 0.7, (600, 2))
    for function in polar, box_muller:
        for part, whole in zip(function(*v[:n].T), function(v[:, 0].tolist(), v[:, 1].copy()), strict=True):
            assert_bitwise_equal(part, whole[:n])


def test_shapes_and_types_are_validated():
    assert box_muller(np.zeros((2, 3), np.float32), np.zeros((2, 3), int))[0].shape == (2, 3)
    assert polar(0, 0)[0].size == 0
    with pytest.raises(ValueError, match="the same shape"):
        polar([0.1], [0.1, 0.2])
    with pytest.raises(TypeError, match="real numbers"):
        polar(["0.1"], [0.1])
    with pytest.raises(ValueError, match=r"u\[1\] is 2"):
        uniform_to_normal([0, 2])


def test_uniform_to_normal_returns_all_x_then_all_y():
    u = np.random.Generator(np.random.Philox(key=5)).uniform(-1, 1, 50_000)
    z = uniform_to_normal(u, seed=5)
    np.testing.assert_allclose(np.hypot(z[:50_000], z[50_000:]), np.sqrt(-2 * np.log((1 - u) / 2)), atol=1e-12)
    assert stats.kstest(z, "norm").pvalue > 0.001
    assert not np.array_equal(uniform_to_normal(u), uniform_to_normal(u))


TRANSFORMS = {
    "polar": lambda v, **options: np.array(polar(*v, **options)),
    "box_muller": lambda v, **options: np.array(box_muller(*v, **options)),
    "uniform_to_normal": lambda v, **options: uniform_to_normal(v, 1, **options),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_data_on_the_unit_interval_requires_a_range(transform):
    v = np.random.default_rng(1).random((2, 10_000))
    with pytest.raises(ValueError, match=r"range=\(0, 1\)"):
        transform(v)
    assert_bitwise_equal(transform(v, range=(0, 1)), transform(2 * v - 1))
    assert transform(v, range=(0, 1)).var() == pytest.approx(1, abs=0.05)
    assert np.isfinite(transform(v, range=(-1, 1))).all()
    assert np.isfinite(transform(v[:, :9])).all()  # Too few values to detect the range.
    assert_bitwise_equal(transform(2 * v - 1, range=np.array([-1, 1])), transform(2 * v - 1))
    assert_bitwise_equal(transform(np.sort(2 * v - 1)[:, ::-1]), transform(np.sort(2 * v - 1)[:, ::-1], range=(-1, 1)))


@pytest.mark.parametrize(
    ("input_range", "message"),
    [
        ((10, 20), r"u\[1\] is 21.0, outside \[10, 20\]"),
        ((30, 0), "low below high"),
        ((0, np.inf), "finite"),
        ((0, 1, 2), "two numbers"),
        ("01", "two numbers"),
    ],
)
def test_an_invalid_range_is_rejected(input_range, message):
    with pytest.raises((ValueError, TypeError), match=message):
        uniform_to_normal([10, 21], range=input_range)
