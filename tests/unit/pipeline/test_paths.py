"""`bridge`, `method="sobol"` and `inverse_cdf`."""

import mpmath
import numpy as np
import pytest
from scipy import stats
from scipy.stats import qmc

from gaussstream import Generator, inverse_cdf
from gaussstream.pipeline.stages import sobol
from tests.support.helpers import assert_bitwise_equal


@pytest.mark.parametrize("method", ["polar", "philox", "sobol"])
@pytest.mark.parametrize("step_count", [1, 20, 63, 256])
def test_bridged_increments_are_independent_and_consistent_when_steps_double(step_count, method):
    row_count = 2**14
    x = Generator(1, shape=step_count, bridge=True, method=method).take(row_count)
    assert np.abs(x.T @ x / row_count - np.eye(step_count)).max() < 5.5 * (2 / row_count) ** 0.5
    assert stats.kstest(x.ravel()[:300_000], "norm").pvalue > 1e-4
    for trailing_shape in (), (3,):
        coarse, fine = (
            Generator(1, shape=(n, *trailing_shape), bridge=True, method=method).take(50)
            for n in (step_count, 2 * step_count)
        )
        np.testing.assert_allclose((fine[:, ::2] + fine[:, 1::2]) / 2**0.5, coarse, rtol=0, atol=1e-14)


def test_doubling_preserves_paths_beyond_the_sobol_dimensions():
    coarse, fine = (Generator(1, shape=(n, 50), bridge=True, method="sobol").take(3) for n in (192, 384))
    np.testing.assert_allclose((fine[:, ::2] + fine[:, 1::2]) / 2**0.5, coarse, rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"bridge": True}, "bridge needs a shape"),
        ({"method": "sobol"}, "sobol needs a shape"),
        ({"bridge": True, "cov": np.eye(4)}, "bridge with cov"),
        ({"bridge": True, "factor": np.eye(4)}, "bridge with factor"),
        ({"bridge": True, "shape": 4, "distribution": "uniform"}, "bridge needs distribution"),
        ({"method": "sobol", "shape": 4, "distribution": "poisson", "parameters": [1]}, "method.*poisson"),
    ],
)
def test_invalid_field_combinations_are_rejected(fields, message):
    with pytest.raises(ValueError, match=message):
        Generator(1, **fields)


def test_unscrambled_points_match_scipy():
    directions = sobol.get_direction_numbers(0, sobol.DIMENSIONS)
    engine = qmc.Sobol(sobol.DIMENSIONS, scramble=False, bits=53)
    for index, point in enumerate(engine.random(64)):
        gray = [bit for bit in range(6) if (index ^ index >> 1) >> bit & 1]
        assert_bitwise_equal(np.bitwise_xor.reduce(directions[gray], initial=0) * 2.0**-64, point)
    # The higher direction numbers affect only points that are too far to enumerate, so they are compared directly.
    assert_bitwise_equal(directions >> np.uint64(11), engine._sv.T.astype(np.uint64))


@pytest.mark.parametrize("power", [0, 1, 4, 7, 10])
@pytest.mark.parametrize("run_index", [0, 1, 10**9 + 7])
def test_aligned_runs_are_stratified(power, run_index):
    n = 2**power
    u = Generator(3, method="sobol", distribution="uniform", shape=4096, position=run_index * n).take(n)
    assert (np.sort(np.floor(u * n), axis=0) == np.arange(n)[:, None]).all()


def test_two_streams_paired_row_by_row_are_independent():
    n = 4096
    errors = [
        np.mean(np.multiply(*(Generator(seed, method="sobol", shape=8, stream=s).take(n) for s in "ab")), axis=0)
        for seed in range(300)
    ]
    assert np.sqrt(np.mean(np.square(errors), axis=0)).max() < 1.5 / n**0.5


@pytest.mark.parametrize(
    ("distribution", "scipy_name"), [("uniform", "uniform"), ("exponential", "expon"), ("normal", "norm")]
)
def test_dimensions_beyond_the_table_are_pseudo_random(distribution, scipy_name):
    values = Generator(1, method="sobol", distribution=distribution, shape=5000).take(256)[:, 4096:]
    assert stats.kstest(values.ravel(), scipy_name).pvalue > 1e-4
    assert values.mean(axis=0).std() == pytest.approx(values.std() / 16, rel=0.15)


@pytest.mark.parametrize("step_count", [252, 256])
def test_sobol_with_bridge_reduces_the_error_of_an_asian_option(step_count):
    rate, sigma, t = 0.05, 0.2, np.arange(1, step_count + 1) / step_count
    mu, v = (rate - sigma**2 / 2) * t.mean(), sigma**2 * np.minimum.outer(t, t).mean()
    exact = np.exp(mu + v / 2) * stats.norm.cdf((mu + v) / v**0.5) - stats.norm.cdf(mu / v**0.5)
    scaling = {"shape": step_count, "mean": (rate - sigma**2 / 2) / step_count, "std": sigma / step_count**0.5}

    def compute_rms_error(**fields):
        paths = (Generator(seed, **scaling, **fields).take(2**14) for seed in range(16))
        return np.sqrt(np.mean([(np.maximum(np.exp(x @ t[::-1]) - 1, 0).mean() - exact) ** 2 for x in paths]))

    error_ratio = compute_rms_error() / compute_rms_error(method="sobol", bridge=True)
    print(f"the RMS error is {error_ratio:.0f} times smaller")
    assert error_ratio > 20


@mpmath.workprec(120)
def test_inverse_cdf_is_within_five_ulp():
    rng = np.random.default_rng(1)
    boundary_cases = [5e-324, 2.0**-1022, 0.5 - 2**-54, 0.5 + 2**-53, 1 - 2**-53]
    u = np.concatenate(
        [rng.random(1500), 10 ** -rng.uniform(0, 323, 700), 1 - 10 ** -rng.uniform(1, 15, 700), boundary_cases]
    )
    for p, x in zip(u.tolist(), inverse_cdf(u).tolist(), strict=True):
        assert abs((mpmath.ncdf(x) - p) / mpmath.npdf(x)) <= 5 * np.spacing(abs(x))
    assert inverse_cdf(0.5) == 0 and inverse_cdf(np.empty((0, 3))).shape == (0, 3)
    for invalid_value in 0, 1, np.nan, -0.1:
        with pytest.raises(ValueError, match=r"u\[1, 0\]"):
            inverse_cdf([[0.5], [invalid_value]])


def test_sobol_normals_are_the_inverse_cdf_of_points():
    z = Generator(1, method="sobol", shape=3).take(1024)
    assert (np.sort(np.floor(stats.norm.cdf(z) * 1024), axis=0) == np.arange(1024)[:, None]).all()


@pytest.mark.parametrize("shape", [1, 3])
def test_sobol_fill_rejects_two_row_axes(shape):
    generator = Generator(1, method="sobol", shape=shape)
    with pytest.raises(ValueError, match="only one axis of rows"):
        generator.fill(np.empty((100, 252, shape)))
    assert_bitwise_equal(generator.fill(np.empty((1, 64, shape)))[0], generator[:64])


@pytest.mark.parametrize("shape", [3, 7, 9, 63, (6, 2), (20, 3), (10, 7), (5, 8), (12, 31), (6, 32), (3, 45)])
def test_a_bridged_row_does_not_depend_on_the_batch_size(shape):
    generator = Generator(1, shape=shape, bridge=True, method="philox")
    single_rows = np.array([generator[row] for row in range(71)])
    for row_count in 2, 7, 8, 9, 31, 32, 33, 70:
        assert_bitwise_equal(generator[1 : 1 + row_count], single_rows[1 : 1 + row_count])
