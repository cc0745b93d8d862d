"""`multivariate_normal`. LAPACK may validate a matrix, through NumPy, but never affects the values."""

import contextlib
import math
import warnings
from typing import Any

import numpy as np

from gaussstream.kernel.backends.cpu import matrix
from gaussstream.kernel.backends.cpu.cholesky import factor_in_order
from gaussstream.kernel.rounding import call_with_default_rounding
from gaussstream.pipeline.covariance import factor_covariance
from gaussstream_client.core.fields import Array
from gaussstream_client.core.fields.symmetry import check_symmetry

from .arguments import NUMPY_RNG, Shape, to_shape
from .methods import MethodTable
from .positions import ReadAheadBuffer

_FACTORIZATIONS = ("svd", "eigh", "cholesky")
_CHECK_MODES = ("warn", "raise", "ignore")
_INVALID_COV_MESSAGE = "covariance is not symmetric positive-semidefinite."
_MIN_PIVOT = 1e-8
_SHRINKAGES = [4.0**-k for k in range(6, 0, -1)]
_TILE_SIZE = 49_152
_MIN_TILE_VECTORS = 96  # This many amortize fetching a large factor from memory.


class MultivariateNormal:
    """Caches the factor of the last matrix."""

    def __init__(self) -> None:
        self._cache: tuple[Any, bool, Any] = (None, True, None)

    def draw_values(
        self, methods: MethodTable, mean: Any, cov: Any, size: Any, check_valid: str, tol: float, method: str
    ) -> Array:
        mean = np.asarray(mean)
        cov = np.asarray(cov)
        is_real = mean.dtype.kind in "fiu" and cov.dtype.kind in "fiu"
        has_matching_shapes = mean.ndim == 1 and mean.size and cov.shape == mean.shape * 2
        if not (is_real and has_matching_shapes and method in _FACTORIZATIONS and check_valid in _CHECK_MODES):
            check_mode = "ignore" if check_valid in _CHECK_MODES else check_valid
            NUMPY_RNG.multivariate_normal(mean, cov, 0, check_mode, tol, method=method)  # type: ignore[arg-type]
        cov = np.ascontiguousarray(cov, float)
        shape = to_shape(() if size is None else size) + mean.shape

        cache_key = (cov.tobytes(), method, tol, methods.algorithm)
        cached_key, is_valid, packed_factor = self._cache
        if cache_key != cached_key:
            is_valid, packed_factor = call_with_default_rounding(
                _validate_and_factor, cov, method, tol, methods.algorithm
            )
            self._cache = (cache_key, is_valid, packed_factor)
        if not is_valid and check_valid == "raise":
            raise ValueError(_INVALID_COV_MESSAGE)
        if not is_valid and check_valid == "warn":
            warnings.warn(_INVALID_COV_MESSAGE, RuntimeWarning, stacklevel=3)

        normals = methods.normal_buffer
        padded_mean = np.zeros(mean.size + matrix.PANEL)
        padded_mean[: mean.size] = mean
        return normals.position.generate_and_advance(
            _generate_vectors, math.prod(shape), (normals, packed_factor, padded_mean, shape)
        )


def _generate_vectors(start: int, count: int, task: tuple[ReadAheadBuffer, tuple[Array, Array], Array, Shape]) -> Array:
    normals, packed_factor, mean, shape = task
    dimension = shape[-1]
    tile_size = max(_TILE_SIZE // dimension, _MIN_TILE_VECTORS) // matrix.GROUP * matrix.GROUP * dimension
    result = np.empty(shape)
    flat = result.reshape(-1)
    for index in range(0, count, tile_size):
        tile = flat[index : index + tile_size]
        z = normals.peek_values(start + index, tile.size)
        matrix.multiply_vectors(*packed_factor, mean, dimension, z, 0, tile)
    return result


def _validate_and_factor(cov: Array, method: str, tol: float, algorithm: str) -> tuple[bool, tuple[Array, Array]]:
    """Whether the matrix is valid, and its packed factor."""
    is_finite = np.isfinite(cov).all()
    # This is also the first step of `factor_covariance`. If it succeeds, NumPy's slower validation is unnecessary.
    lower = factor_in_order(cov, _MIN_PIVOT) if is_finite and (cov == cov.T).all() else None
    is_valid = lower is not None or _is_accepted_by_numpy(cov, method, tol)
    if lower is None:
        lower = _factor_with_shrinkage(cov, algorithm) if is_finite else np.full(cov.shape, np.nan)
    return is_valid, matrix.pack_panels(lower)


def _is_accepted_by_numpy(cov: Array, method: Any, tol: float) -> bool:
    try:
        NUMPY_RNG.multivariate_normal(np.zeros(len(cov)), cov, 0, "raise", tol, method=method)
    except np.linalg.LinAlgError:
        raise
    except ValueError:
        return False
    return True


def _factor_with_shrinkage(cov: Array, algorithm: str) -> Array:
    """NumPy accepts an indefinite matrix too. This keeps its variances, and shrinks its covariances until valid."""
    try:
        check_symmetry(cov, algorithm)
    except ValueError:  # NumPy's "cholesky" and "eigh" read only the lower triangle.
        cov = np.where(np.tri(len(cov), dtype=bool), cov, cov.T)
    with contextlib.suppress(ValueError):
        return factor_covariance(cov, algorithm)
    variances = np.maximum(cov.diagonal(), 0.0)
    has_variance = variances > 0
    for shrinkage in _SHRINKAGES:
        shrunk = np.where(np.outer(has_variance, has_variance), (1 - shrinkage) * cov, 0.0)
        np.fill_diagonal(shrunk, variances)
        with contextlib.suppress(ValueError):
            return factor_covariance(shrunk, algorithm)
    return np.diag(np.sqrt(variances))
