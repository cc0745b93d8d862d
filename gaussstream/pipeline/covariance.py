"""The factor L of a covariance matrix. docs/internals/algorithm.md gives these rules and the reasons for them."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from gaussstream.kernel.backends.cpu.cholesky import eliminate_largest_pivots, factor_in_order
from gaussstream_client.core.fields import Array
from gaussstream_client.core.fields.symmetry import STRICT_TOLERANCE, find_asymmetric_entries, find_round_off_rows

from .work_limit import check_work_limit

_SAFE_PIVOT = 1e-8
_RIDGES = (1e-12, 1e-10, 1e-8, 1e-6, 1e-4)
_MAX_EIGENVALUE_DIMENSION = 1500  # At 4,096, computing eigenvalues would delay the error by six seconds.
# Relative to the largest variance:
_CONSTANT = 1e-12  # A variance this small may be a zero with round-off.
_ROUND_OFF = 1e-9  # An entry may be wrong by this much.
_SHIFTS = (1e-15, 1e-14, 1e-13, 1e-12, 1e-11, 1e-10, _ROUND_OFF)
_MAX_GROWTH = 0.01  # Relative to the variance that is shifted.


def factor_covariance(cov: Array, algorithm: str) -> Array:
    """L, with L·Lᵀ close to `cov`. It raises ValueError if `algorithm` has no rule that works."""
    if algorithm == "gaussstream/3":
        return _factor_with_bounded_shift(cov)
    if algorithm == "gaussstream/1":
        lower = _apply_rules(cov, _factor_plain, _factor_with_pivoting)
    else:
        lower = _apply_rules(
            cov,
            _factor_plain,
            _factor_with_ridge,
            _factor_without_round_off,
            _factor_with_pivoting,
            _factor_with_fixed_shift,
        )
    if lower is None:
        raise ValueError(_describe_rejection(cov))
    return lower


def _apply_rules(cov: Array, *rules: Callable[[Array], Array | None]) -> Array | None:
    return next((lower for rule in rules if (lower := rule(cov)) is not None), None)


def _factor_with_bounded_shift(cov: Array) -> Array:
    """No variance moves by over 1%, unless its whole row is round-off."""
    is_round_off = find_round_off_rows(cov)
    if (cov != cov.T).any() and find_asymmetric_entries(cov, STRICT_TOLERANCE).any():
        cov = cov / 2 + cov.T / 2  # In a posterior this cancels most of the round-off, and one triangle keeps it.
    variance = cov.diagonal()
    is_live = variance > 0
    for row in np.flatnonzero(~is_live & ~is_round_off):
        if cov[row].any():
            reason = "variances must be non-negative" if variance[row] else "its covariances must then be 0"
            raise ValueError(f"{_describe_rejection(cov)}. The variance in row {row} is {variance[row]:.6g}; {reason}")
    if not is_live.all():
        cov = np.where(np.outer(is_live, is_live), cov, 0.0)
    lower = _apply_rules(cov, _factor_plain, _factor_with_ridge, _factor_with_pivoting)
    if lower is not None:
        return lower

    live_cov = cov[np.ix_(is_live, is_live)]
    limits = _MAX_GROWTH * variance[is_live]
    live_factor = _factor_with_smallest_shift(live_cov, limits)
    if live_factor is None and is_round_off[is_live].any():  # Last, because a tiny variance may be a real one.
        limits[is_round_off[is_live]] = np.inf
        live_factor = _factor_with_smallest_shift(live_cov, limits)
    if live_factor is None:
        index = _find_failing_row(live_cov, limits)
        row = np.flatnonzero(is_live)[index]
        limit = min(limits[index], _SHIFTS[-1] * variance.max())
        raise ValueError(
            f"{_describe_rejection(cov)}. The variance in row {row} is {variance[row]:.6g}; "
            f"it would have to grow by more than the limit of {limit:.3g}"
        )
    return _insert_constant_rows(live_factor, is_live)


def _factor_with_smallest_shift(cov: Array, limits: Array) -> Array | None:
    """The largest shift is tried first, so that a rejection costs one elimination."""
    fallback = _factor_with_shift(cov, limits, _SHIFTS[-1])
    if fallback is None:
        return None
    factors = (_factor_with_shift(cov, limits, shift) for shift in _SHIFTS[:-1])
    return next((lower for lower in factors if lower is not None), fallback)


def _factor_with_shift(cov: Array, limits: Array, shift: float) -> Array | None:
    """Each variance grows by `shift` times the largest, or by its entry of `limits` if that is less."""
    shifted = cov.copy()
    np.fill_diagonal(shifted, cov.diagonal() + np.minimum(shift * cov.diagonal().max(), limits))
    return _factor_plain(shifted, max(shift, _RIDGES[0]) / 4)  # A smaller pivot would make the factor jump.


def _find_failing_row(cov: Array, limits: Array) -> int:
    """The first row, by decreasing variance, that the largest shift cannot reconcile with the rows before it."""
    order = np.argsort(-cov.diagonal(), kind="stable")

    def is_failing_at(index: int) -> bool:
        rows = order[: index + 1]
        return _factor_with_shift(cov[np.ix_(rows, rows)], limits[rows], _SHIFTS[-1]) is None

    return int(order[bisect_left(range(len(cov) - 1), True, key=is_failing_at)])


def _insert_constant_rows(live_factor: Array, is_live: Array) -> Array:
    lower = np.zeros((is_live.size, is_live.size))
    lower[np.ix_(is_live, is_live)] = live_factor
    return lower


def _factor_plain(cov: Array, min_pivot: float = _SAFE_PIVOT) -> Array | None:
    """Plain Cholesky, under which a small change to `cov` changes the values a little."""
    check_work_limit()
    return factor_in_order(cov, min_pivot)


def _factor_with_ridge(cov: Array, floor: float = 0.0, max_variance: float = 0.0) -> Array | None:
    """Plain Cholesky with slightly larger variances. A row whose variance is at most `floor` is constant."""
    variance = cov.diagonal()
    live = variance > floor
    # A constant row may have no more covariance than a variance of `max_variance` would allow.
    sigma = np.sqrt(np.where(live, variance, max_variance))
    if (np.abs(np.tril(cov)) > np.outer(sigma, sigma))[~np.outer(live, live)].any():
        return None
    part = cov[np.ix_(live, live)]
    for ridge in _RIDGES:
        np.fill_diagonal(part, variance[live] + ridge * variance[live])
        # A pivot far below the ridge is a rounding artefact, and would make the factor jump.
        live_factor = _factor_plain(part, ridge / 4)
        if live_factor is not None:
            return _insert_constant_rows(live_factor, live)
    return None


def _factor_without_round_off(cov: Array) -> Array | None:
    largest = max(cov.diagonal().max(), 0.0)
    if cov.diagonal().min() > _CONSTANT * largest:  # No row is constant, so this attempt has already failed.
        return None
    return _factor_with_ridge(cov, _CONSTANT * largest, 100 * _CONSTANT * largest)


def _factor_with_pivoting(cov: Array) -> Array | None:
    """Exact for a singular matrix, but a small change can reorder the pivots, and so the noise."""
    variance = cov.diagonal().copy()
    if variance.min() < 0:
        return None
    sigma = np.sqrt(variance)
    # The second pair allows for a matrix that was computed in float32.
    for min_pivot, max_residual in (1e-12, 1e-9), (1e-5, 1e-4):
        check_work_limit()
        schur = np.tril(cov)
        columns = np.zeros(cov.shape)
        eliminate_largest_pivots(schur, variance, min_pivot, max_residual, columns)
        if (np.abs(schur) <= max_residual * np.outer(sigma, sigma)).all():
            return columns.T
    return None


def _factor_with_fixed_shift(cov: Array) -> Array | None:
    """For a difference of far larger matrices, such as a posterior, whose round-off swamps its small variances."""
    shifted = cov.copy()
    np.fill_diagonal(shifted, cov.diagonal() + _ROUND_OFF * cov.diagonal().max())
    return _factor_plain(shifted, _ROUND_OFF / 4)


def _describe_rejection(cov: Array) -> str:
    detail = f": {_describe_eigenvalues(cov)}" if len(cov) <= _MAX_EIGENVALUE_DIMENSION else ""
    return f"cov is not positive semidefinite{detail}; gaussstream.nearest_cov can repair it"


def _describe_eigenvalues(cov: Array) -> str:
    """How far from semidefinite, as correlations where there are any, so that units do not hide it."""
    variance = cov.diagonal()
    name = "it"
    if variance.min() > 0:
        sigma = np.sqrt(variance)
        with np.errstate(over="ignore"):
            cov = np.clip(cov / sigma / sigma[:, None], -1e300, 1e300)
        name = "its correlation matrix"
    eigenvalues = np.linalg.eigvalsh(cov)
    return f"{name} has an eigenvalue of {eigenvalues[0]:.3g}, where the largest is {eigenvalues[-1]:.3g}"
