"""The repair of an indefinite covariance matrix.

The nearest correlation matrix to G is the positive part of G + diag(y), for the shift y that results in a unit
diagonal. Newton's method finds y in a few eigendecompositions (Qi and Sun, 2006).
"""

import numpy as np
from numpy.typing import ArrayLike

from gaussstream.pipeline.covariance import factor_covariance
from gaussstream_client.core.fields import Array, checks
from gaussstream_client.core.fields.symmetry import check_symmetry
from gaussstream_client.core.fields.table import ALGORITHMS

_MIN_EIGENVALUE = 1e-6  # No pivot is smaller, so plain Cholesky accepts the result with a margin.
_TARGET_DIAGONAL = 1 - _MIN_EIGENVALUE
_MAX_CORRELATION = 10.0  # A larger one comes from a variance that is only round-off, and would dominate the fit.
_TOLERANCE = 1e-8  # On the diagonal, before it is scaled to be exact.
_MAX_ITERATIONS = 100
_MAX_HALVINGS = 30
_DAMPING = 1e-10  # The Hessian can be singular far from the solution.


def nearest_cov(cov: ArrayLike) -> Array:
    """A matrix that the `cov` field accepts, with the same variances and the nearest correlations.

    It repairs an indefinite matrix, such as correlations that were rounded, or estimated pair by pair. Nearest is in
    the Frobenius norm, among correlation matrices with no eigenvalue below 1e-6. A correlation beyond ±10 counts as
    ±10. A negative variance becomes 0, and a variable with no variance loses its covariances. Two entries that should
    be equal become their mean, or the other entry if one is 0, so a single triangle represents the symmetric matrix.
    A matrix that is already accepted is returned unchanged.

    The last bits come from LAPACK and differ between machines. Store the result instead of recomputing it.

    Raises:
        ValueError: The matrix is not square and finite, its dimension exceeds 4,096, or an entry is beyond 1e300.
        TypeError: It does not contain real numbers.
    """
    matrix = checks.check_covariance("cov", cov)
    if _is_accepted(matrix):
        return matrix
    if (matrix != matrix.T).any():
        total = matrix + matrix.T
        matrix = np.where((matrix == 0) | (matrix.T == 0), total, total / 2)
        if _is_accepted(matrix):
            return matrix
    variance = np.maximum(matrix.diagonal(), 0.0)
    repaired = np.zeros(matrix.shape)
    varying_indices = np.flatnonzero(variance)
    if varying_indices.size:
        submatrix_index = np.ix_(varying_indices, varying_indices)
        sigma = np.sqrt(variance[varying_indices])
        with np.errstate(over="ignore"):
            correlation = np.clip(matrix[submatrix_index] / sigma / sigma[:, None], -_MAX_CORRELATION, _MAX_CORRELATION)
        repaired[submatrix_index] = _find_nearest_correlations(correlation) * sigma * sigma[:, None]
    lower = np.tril(repaired, -1)
    return np.asarray(lower + lower.T + np.diag(variance))


def _is_accepted(matrix: Array) -> bool:
    try:
        check_symmetry(matrix, ALGORITHMS[-1])
        factor_covariance(matrix, ALGORITHMS[-1])
    except ValueError:
        return False
    return True


def _find_nearest_correlations(correlation: Array) -> Array:
    """The result is a semidefinite matrix that lacks only `_MIN_EIGENVALUE` on its diagonal."""
    iterate = _Iterate(correlation, np.full(len(correlation), -_MIN_EIGENVALUE))
    for _ in range(_MAX_ITERATIONS):
        if np.abs(iterate.gradient).max() < _TOLERANCE:
            break
        iterate = _search_line(correlation, iterate)
    root = iterate.root * np.sqrt(_TARGET_DIAGONAL / np.square(iterate.root).sum(axis=1))[:, None]
    return np.asarray(root @ root.T)


class _Iterate:
    """One shift, with the convex function of it that is minimised. Its gradient is the error of the diagonal."""

    def __init__(self, correlation: Array, shift: Array) -> None:
        self.shift = shift
        self.eigenvalues, self.eigenvectors = np.linalg.eigh(correlation + np.diag(shift))
        self.is_positive = self.eigenvalues > 0
        self.root = self.eigenvectors[:, self.is_positive] * np.sqrt(self.eigenvalues[self.is_positive])
        self.gradient = np.square(self.root).sum(axis=1) - _TARGET_DIAGONAL
        self.objective = np.square(self.eigenvalues[self.is_positive]).sum() / 2 - _TARGET_DIAGONAL * shift.sum()


class _Hessian:
    """Applied without being formed, which would cost the fourth power of the dimension."""

    def __init__(self, iterate: _Iterate) -> None:
        self._positive_vectors = iterate.eigenvectors[:, iterate.is_positive]
        self._other_vectors = iterate.eigenvectors[:, ~iterate.is_positive]
        positive_values = iterate.eigenvalues[iterate.is_positive, None]
        self._weights = 2 * positive_values / (positive_values - iterate.eigenvalues[~iterate.is_positive])
        self._squared_projection = np.square(self._positive_vectors @ self._positive_vectors.T)
        cross_term = (np.square(self._positive_vectors) @ self._weights * np.square(self._other_vectors)).sum(axis=1)
        self.diagonal = self._squared_projection.diagonal() + cross_term + _DAMPING

    def multiply_vector(self, vector: Array) -> Array:
        cross_block = self._weights * ((self._positive_vectors.T * vector) @ self._other_vectors)
        cross_term = (self._positive_vectors @ cross_block * self._other_vectors).sum(axis=1)
        return np.asarray(self._squared_projection @ vector + cross_term + _DAMPING * vector)


def _compute_newton_direction(iterate: _Iterate) -> Array:
    """By conjugate gradients, with a tolerance that decreases with the gradient."""
    hessian = _Hessian(iterate)
    residual = -iterate.gradient
    residual_norm = float(np.linalg.norm(residual))
    tolerance = max(min(0.01, residual_norm) * residual_norm, _TOLERANCE / 10)
    solution = np.zeros(len(residual))
    search_direction = residual / hessian.diagonal
    product = residual @ search_direction
    for _ in range(_MAX_ITERATIONS):
        hessian_product = hessian.multiply_vector(search_direction)
        step_length = product / (search_direction @ hessian_product)
        solution += step_length * search_direction
        residual = residual - step_length * hessian_product
        if np.linalg.norm(residual) < tolerance:
            break
        preconditioned = residual / hessian.diagonal
        previous_product = product
        product = residual @ preconditioned
        search_direction = preconditioned + product / previous_product * search_direction
    return solution


def _search_line(correlation: Array, iterate: _Iterate) -> _Iterate:
    direction = _compute_newton_direction(iterate)
    round_off = 1e-13 * abs(iterate.objective)  # The last steps gain less than this.
    for _ in range(_MAX_HALVINGS):
        trial = _Iterate(correlation, iterate.shift + direction)
        if trial.objective <= iterate.objective + 1e-4 * (iterate.gradient @ direction) + round_off:
            break
        direction /= 2
    return trial
