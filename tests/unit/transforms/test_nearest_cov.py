"""`nearest_cov` repairs a matrix that `cov` rejects, with the smallest change."""

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream.transforms.nearest_cov import nearest_cov
from tests.support.covariances import INDEFINITE_CORRELATIONS, generate_posteriors, scale_correlations
from tests.support.helpers import assert_bitwise_equal


def create_rounded_correlations(dimension, sample_count=30):
    return np.corrcoef(Generator(dimension, shape=sample_count).take(dimension)).round(4)


def create_random_symmetric(dimension, bound=1.0):
    lower = np.tril(
        Generator(dimension, shape=dimension, distribution="uniform", parameters=(-bound, bound)).take(dimension), -1
    )
    return lower + lower.T + np.eye(dimension)


def solve_by_alternating_projections(correlation):
    x = correlation
    correction = 0
    for _ in range(2000):
        shifted = x - correction
        values, vectors = np.linalg.eigh(shifted)
        x = vectors * np.maximum(values, 1e-6) @ vectors.T
        correction = x - shifted
        np.fill_diagonal(x, 1)
    return x


@pytest.mark.parametrize(
    "correlation",
    [
        create_rounded_correlations(40, 10),
        create_random_symmetric(20),
        create_random_symmetric(8, 5),
        np.array([[1, 2], [2, 1.0]]),
    ],
)
def test_the_correlations_are_the_nearest_in_any_units(correlation):
    sigma = np.geomspace(1e-2, 1e2, len(correlation))
    scale = np.outer(sigma, sigma)
    expected = solve_by_alternating_projections(correlation)
    np.testing.assert_allclose(nearest_cov(correlation * scale) / scale, expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    "correlation",
    [
        create_rounded_correlations(300),
        create_random_symmetric(200),
        create_random_symmetric(50, 1e6),
        2 * np.eye(60) - 1,
    ],
)
def test_plain_cholesky_accepts_the_result_after_few_eigendecompositions(correlation, monkeypatch):
    sigma = np.linspace(0.1, 3, len(correlation))
    cov = correlation * np.outer(sigma, sigma)
    original = cov.copy()
    with pytest.raises(ValueError, match="nearest_cov"):
        Generator(cov=cov)
    calls = []
    eigh = np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: calls.append(1) or eigh(matrix))
    repaired = nearest_cov(cov)
    assert 0 < len(calls) < 20
    assert_bitwise_equal(cov, original)
    assert_bitwise_equal(repaired.diagonal(), cov.diagonal())
    assert_bitwise_equal(repaired, repaired.T)
    assert_bitwise_equal(nearest_cov(repaired), repaired)
    expected = Generator(1, shape=len(cov)).take(5) @ np.linalg.cholesky(repaired).T
    np.testing.assert_allclose(Generator(1, cov=repaired).take(5), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("cov", [[[2, 1], [1, 2]], np.ones((3, 3)), np.zeros((2, 2)), [[4]], [[1, 0], [0, -1e-17]]])
def test_an_accepted_matrix_is_returned_unchanged(cov):
    assert_bitwise_equal(nearest_cov(cov), np.array(cov, float))


def test_a_variable_with_no_variance_stays_constant():
    repaired = nearest_cov([[1, 0.5, 3], [0.5, 0, 0.2], [3, 0.2, 4]])
    np.testing.assert_allclose(repaired, [[1, 0, 2], [0, 0, 0], [2, 0, 4]], rtol=2e-6)
    assert not Generator(1, cov=repaired).take(9)[:, 1].any()
    assert_bitwise_equal(nearest_cov([[0, 1], [1, 0]]), np.zeros((2, 2)))


@pytest.mark.parametrize("std", [(1000, 0.01, 0.01), (1e6, 1, 0.01)])
def test_mixed_units_do_not_hide_invalid_correlations(std):
    expected = scale_correlations(solve_by_alternating_projections(INDEFINITE_CORRELATIONS), std)
    np.testing.assert_allclose(nearest_cov(scale_correlations(INDEFINITE_CORRELATIONS, std)), expected, rtol=1e-6)


def test_a_negative_variance_becomes_zero():
    assert_bitwise_equal(nearest_cov([[1e10, 0], [0, -4]]), np.diag([1e10, 0]))
    assert_bitwise_equal(nearest_cov([[-1, 0.5], [0.5, -2]]), np.zeros((2, 2)))


def test_asymmetric_entries_are_averaged_and_a_triangle_is_mirrored():
    assert_bitwise_equal(nearest_cov([[1, 0.5], [0.25, 1]]), np.array([[1, 0.375], [0.375, 1]]))
    cov = np.array([[1e10, 0, 0], [0, 1, 0.9], [0, 0.9, 1]])
    assert_bitwise_equal(nearest_cov(np.triu(cov)), cov)
    assert_bitwise_equal(nearest_cov(np.tril(cov)), cov)


def generate_corrupted_matrices(count):
    """In units that span up to 200 orders of magnitude."""
    rng = np.random.default_rng(4)
    for _ in range(count):
        dimension = rng.integers(2, 12)
        matrix = np.corrcoef(rng.standard_normal((dimension, rng.integers(3, 20))))
        noise = rng.standard_normal((dimension, dimension)) * 10 ** rng.uniform(-4, 2)
        matrix += noise if rng.random() < 0.3 else np.tril(noise, -1) + np.tril(noise, -1).T
        if rng.random() < 0.3:
            matrix[(rng.integers(dimension),) * 2] = rng.choice([0, -1, -1e-6, 1e-20])
        if rng.random() < 0.2:
            matrix = np.triu(matrix)
        yield scale_correlations(matrix, 10 ** (rng.uniform(-1, 1, dimension) * rng.choice([0, 2, 6, 100])))


def test_every_rejected_matrix_is_repaired():
    rejected_count = 0
    for cov in *generate_corrupted_matrices(400), *generate_posteriors(30, "inverse", jitters=[0, 1e-10]):
        repaired = nearest_cov(cov)
        Generator(1, cov=repaired)
        try:
            Generator(1, cov=cov)
        except ValueError as error:
            assert "nearest_cov" in str(error)
            rejected_count += 1
            assert (repaired == repaired.T).all()
            assert (np.maximum(repaired.diagonal(), 0) == np.maximum(cov.diagonal(), 0)).all()
        else:
            assert (repaired == cov).all()
    assert 200 < rejected_count < 400


@pytest.mark.parametrize(
    ("cov", "message"),
    [
        ([[1, np.nan], [np.nan, 1]], "finite"),
        ([1, 2], "square"),
        (np.ones((2, 3)), "square"),
        ([["1"]], "real numbers"),
    ],
)
def test_invalid_input_is_rejected(cov, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nearest_cov(cov)
