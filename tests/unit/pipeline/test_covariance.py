"""Singular, nearly singular and indefinite `cov`."""

import functools

import numpy as np
import pytest
from scipy.linalg import solve_triangular

from gaussstream import Generator
from gaussstream.pipeline.covariance import factor_covariance
from tests.support.covariances import (
    INDEFINITE_CORRELATIONS,
    compute_posterior,
    generate_posteriors,
    scale_correlations,
)
from tests.support.helpers import assert_bitwise_equal
from tests.support.specification import specification

ALGORITHM_1, ALGORITHM_2, ALGORITHM_3 = "gaussstream/1", "gaussstream/2", "gaussstream/3"


@functools.lru_cache(1)
def compute_noise_pseudoinverse(dimension):
    q, r = np.linalg.qr(Generator(1, shape=dimension).take(2 * dimension + 9))
    return solve_triangular(r, q.T)


def recover_factor(cov, **fields):
    """Return the factor of `cov`, solved from the public output by least squares."""
    pseudoinverse = compute_noise_pseudoinverse(len(cov))
    return (pseudoinverse @ Generator(1, cov=cov, **fields).take(pseudoinverse.shape[1])).T


def compute_rbf_kernel(x, y, length_scale):
    return np.exp(-(np.subtract.outer(x, y) ** 2) / (2 * length_scale**2))


def build_cov_with_duplicate_asset(volatilities):
    correlation = 0.5 + 0.5 * np.eye(5)
    correlation[0, 1] = correlation[1, 0] = 1
    return correlation * np.outer(volatilities, volatilities)


@pytest.mark.parametrize(("algorithm", "tolerance"), [(ALGORITHM_1, 0), (ALGORITHM_2, 1e-5), (ALGORITHM_3, 1e-5)])
def test_perfectly_correlated_columns_are_equal(algorithm, tolerance):
    x, y = Generator(1, cov=[[1, 1], [1, 1]], algorithm=algorithm).take(1000).T
    assert x.std() > 0.9
    assert np.abs(x - y).max() <= tolerance


def generate_ill_conditioned_matrices():
    rng, t = np.random.default_rng(1), np.linspace(0, 1, 300)
    scales, samples = np.logspace(-6, 3, 60), rng.standard_normal((60, 20))
    yield "sample", np.cov(rng.standard_normal((500, 250))), 1e-11
    yield "kernel", compute_rbf_kernel(t, t, 0.2), 1e-11
    yield "scales", np.cov(samples) * np.outer(scales, scales), 1e-11
    yield "zero variance", np.array([[2.0, 0, 1], [0, 0, 0], [1, 0, 3]]), 2e-12
    yield "all zero", np.zeros((2, 2)), 0
    yield "float32", np.cov(samples).astype(np.float32), 1.01e-4
    yield "largest", np.minimum.outer(np.arange(1.0, 1025), np.arange(1.0, 1025)), 1e-13


@pytest.mark.parametrize("algorithm", [ALGORITHM_1, ALGORITHM_2, ALGORITHM_3])
@pytest.mark.parametrize(
    ("cov", "tolerance"), [pytest.param(*case, id=name) for name, *case in generate_ill_conditioned_matrices()]
)
def test_ill_conditioned_matrices_are_reproduced(cov, tolerance, algorithm):
    lower, sigma = recover_factor(cov, algorithm=algorithm), np.sqrt(cov.diagonal())
    assert (np.abs(lower @ lower.T - cov) <= tolerance * np.outer(sigma, sigma)).all()


def test_the_algorithms_agree_where_unmodified_cholesky_succeeds():
    cov = build_cov_with_duplicate_asset(np.ones(5))[1:, 1:]
    assert Generator(1, cov=cov).checkpoint()["algorithm"] == ALGORITHM_3
    assert Generator(1).checkpoint()["algorithm"] == ALGORITHM_1
    assert_bitwise_equal(Generator(1, cov=cov).take(99), Generator(1, cov=cov, algorithm=ALGORITHM_1).take(99))
    assert_bitwise_equal(Generator(1, algorithm=ALGORITHM_2).take(99), Generator(1).take(99))


def generate_perturbed_pairs():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 100)
    for _ in range(30):
        volatilities, length_scale = rng.uniform(0.1, 0.5, 5), rng.uniform(0.03, 0.3)
        yield (
            build_cov_with_duplicate_asset(volatilities),
            build_cov_with_duplicate_asset(volatilities + 1e-4 * np.eye(5)[2]),
        )
        yield compute_rbf_kernel(x, x, length_scale), compute_rbf_kernel(x, x, length_scale * 1.0001)
    centring = np.eye(9) - 1 / 9
    yield centring, centring @ centring


def test_a_small_perturbation_of_cov_changes_the_factor_slightly():
    for base, perturbed in generate_perturbed_pairs():
        relative_change = np.linalg.norm(recover_factor(base) - recover_factor(perturbed), axis=1) / np.sqrt(
            base.diagonal()
        )
        assert relative_change.max() < 0.002


def test_finite_difference_vega_with_common_random_numbers():
    def compute_price(volatilities):
        spots = 100 * np.exp(
            Generator(1, cov=build_cov_with_duplicate_asset(volatilities), mean=-(volatilities**2) / 2).take(20_000)
        )
        return np.maximum(spots.mean(axis=1) - 100, 0).mean()

    for volatilities in np.random.default_rng(1).uniform(0.15, 0.3, (10, 5)):
        assert 4.5 < (compute_price(volatilities + 1e-4 * np.eye(5)[2]) - compute_price(volatilities)) / 1e-4 < 7.5


def generate_matrices_with_round_off():
    rng, x = np.random.default_rng(2), np.linspace(0, 5, 101)
    for end in rng.uniform(0.1, 30, 100):
        t = np.linspace(0, end, 50)
        yield np.minimum.outer(t, t) - np.outer(t, t) / end
    for observed_points in x[::25], x[10::20], x[::10], x[[3, 9, 40, 44, 90]]:
        for length_scale in 0.3, 0.6, 1:
            cross = compute_rbf_kernel(observed_points, x, length_scale)
            yield compute_rbf_kernel(x, x, length_scale) - cross.T @ np.linalg.solve(
                compute_rbf_kernel(observed_points, observed_points, length_scale), cross
            )
    yield np.array([[1, 1e-17], [1e-17, 0]])
    yield np.array([[1, 1e-17], [0, -1e-17]])


def test_round_off_is_accepted():
    for cov in generate_matrices_with_round_off():
        lower = recover_factor(cov)
        assert (np.abs(lower @ lower.T - cov) <= 2e-4 * np.sqrt(np.abs(np.outer(*[cov.diagonal()] * 2))) + 1e-9).all()


@pytest.mark.parametrize("algorithm", [ALGORITHM_1, ALGORITHM_2, ALGORITHM_3])
@pytest.mark.parametrize(
    ("cov", "eigenvalue"),
    [
        ([[1, 2], [2, 1]], "-1"),
        ([[1e6, 0, 0], [0, 4, 4.04], [0, 4.04, 4]], "-0.01"),
        ([[1, 0], [0, -1e-6]], "-1e-06"),
        ([[1, 0.01], [0.01, 0]], "-0.0001"),
        ([[-2]], "-2"),
    ],
)
def test_the_error_message_reports_the_smallest_eigenvalue(cov, eigenvalue, algorithm):
    with pytest.raises(ValueError, match=f"not positive semidefinite: .* eigenvalue of {eigenvalue},"):
        Generator(1, cov=cov, algorithm=algorithm)


def test_asymmetry_from_rounding_is_tolerated():
    assert_bitwise_equal(
        Generator(1, cov=[[1, 0.3 + 1e-16], [0.3, 1]]).take(5), Generator(1, cov=[[1, 0.3], [0.3, 1]]).take(5)
    )


def test_a_large_indefinite_matrix_is_rejected_without_computing_eigenvalues():
    with pytest.raises(ValueError, match=r"not positive semidefinite; gaussstream\.nearest_cov"):
        Generator(1, cov=2 - np.eye(1501))


@pytest.mark.parametrize(
    ("cov", "message"),
    [
        (scale_correlations(INDEFINITE_CORRELATIONS, [1000, 0.01, 0.01]), "row 2 is 0.0001; .* limit of 1e-06"),
        (scale_correlations(INDEFINITE_CORRELATIONS, [1e6, 1, 0.01]), "row 2 is 0.0001; .* limit of 1e-06"),
        (scale_correlations(INDEFINITE_CORRELATIONS, [1e6, 1, 0.01])[::-1, ::-1], "row 0 is 0.0001"),
        (np.pad(scale_correlations(INDEFINITE_CORRELATIONS, [1e6, 0.01, 1]), (1, 0)), "row 2 is 0.0001"),
        ([[1e10, 0], [0, -4]], "row 1 is -4; variances must be non-negative"),
        ([[1e10, 5], [5, 0]], "row 1 is 0; its covariances must then be 0"),
        ([[1e10, 0, 0], [0, 1, 0.9], [0, 0, 1]], r"symmetric, but cov\[1, 2\] is 0.9 and cov\[2, 1\] is 0"),
        ([[1e20, 0, 0], [0, 1, 0.9], [0, 0, 1]], "symmetric"),
        ([[1e20, 0, 0], [0, 1, 0], [0, 0.9, 1]], "symmetric"),
        ([[1e10, 0, 0], [0, 4, 3], [0, 1, 4]], "symmetric"),
        ([[1, 0.001], [0, 1]], "symmetric"),
    ],
)
def test_an_invalid_matrix_with_mixed_units_is_rejected(cov, message):
    with pytest.raises(ValueError, match=message):
        Generator(1, cov=cov)


def assert_variances_are_preserved(cov):
    variance = cov.diagonal()
    lower = factor_covariance(cov, Generator(1, cov=cov).checkpoint()["algorithm"])
    error = np.abs(np.square(lower).sum(axis=1) - variance)
    is_round_off = np.abs(cov).max(axis=1) < 1e-10 * variance.max()
    assert (error <= 1.0001 * np.where(is_round_off, 1e-9 * variance.max(), 0.01 * variance)).all()


def test_variances_of_an_accepted_matrix_are_preserved_in_any_units():
    rng = np.random.default_rng(5)
    accepted_count = 0
    for _ in range(300):
        dimension = rng.integers(2, 8)
        noise = np.tril(rng.standard_normal((dimension, dimension)), -1) * 10 ** rng.uniform(-6, 0)
        correlations = np.corrcoef(rng.standard_normal((dimension, 3))) + noise + noise.T
        try:
            assert_variances_are_preserved(scale_correlations(correlations, 10 ** rng.uniform(-4, 4, dimension)))
            accepted_count += 1
        except ValueError as error:
            assert "The variance in row" in str(error)
    assert 100 < accepted_count < 250


@pytest.mark.parametrize(
    "other_block",
    [
        [[1, 1e-17], [1e-17, -1e-17]],
        scale_correlations(np.array([[1, 0, 0], [0, 1, 1.001], [0, 1.001, 1]]), [1, 1e-4, 1e-4]),
    ],
    ids=["constant row", "shifted rows"],
)
def test_round_off_elsewhere_does_not_change_a_tiny_variance(other_block):
    cov = np.pad(other_block, (0, 1))
    cov[-1, -1] = 1e-24
    assert Generator(1, cov=cov).take(10_000)[:, -1].std() == pytest.approx(1e-12, rel=0.03, abs=0)


@pytest.mark.parametrize(
    ("solver", "jitters", "max_observation_count"),
    [
        ("cholesky", [1e-10, 1e-8, 1e-6, 1e-2], 25),
        ("solve", [1e-10, 1e-8, 1e-6, 1e-2], 25),
        ("inverse", [1e-6, 1e-4, 1e-2], 25),
        ("cholesky", [0], 3),
        ("solve", [0], 3),
    ],
)
def test_gaussian_process_posteriors_are_accepted(solver, jitters, max_observation_count):
    for cov in generate_posteriors(60, solver, jitters, max_observation_count):
        assert_variances_are_preserved(cov)


def test_the_asymmetry_of_an_explicit_inverse_is_averaged():
    points = np.linspace(0, 1, 30), np.linspace(0, 1, 50)
    lower = recover_factor(compute_posterior("rbf", 0.2, *points, 1e-6, "inverse"))
    expected = compute_posterior("rbf", 0.2, *points, 1e-6, "cholesky")
    np.testing.assert_allclose(lower @ lower.T, expected, rtol=0, atol=0.01 * expected.max())


def test_the_factor_matches_the_specification():
    rng = np.random.default_rng(6)
    rejections = []
    for _ in range(150):
        dimension = rng.integers(2, 6)
        noise = rng.standard_normal((dimension, dimension)) * 10 ** rng.uniform(-16, -2)
        cov = np.cov(rng.standard_normal((dimension, rng.integers(2, 8)))) + (noise + noise.T) * (rng.random() < 0.5)
        cov = scale_correlations(cov, 10.0 ** rng.choice([0, -2, -4, -9], dimension))
        cov += rng.standard_normal((dimension, dimension)) * rng.choice([0, 1e-16, 1e-12])
        expected = specification.factor_cov(cov.tolist())
        rejections.append(expected is None)
        if expected is None:
            with pytest.raises(ValueError, match="not positive semidefinite"):
                factor_covariance(cov, ALGORITHM_3)
        else:
            assert_bitwise_equal(factor_covariance(cov, ALGORITHM_3) + 0.0, np.array(expected) + 0.0)
    assert 5 < sum(rejections) < 50
