"""Each algorithm's tolerance for asymmetry in `cov`, as docs/internals/algorithm.md defines it."""

import numpy as np

from .checks import Array
from .table import ALGORITHMS

STRICT_TOLERANCE = 1e-5  # Both tolerances are differences between correlations.
_TOLERANCE = 0.01  # A posterior computed with an explicit inverse needs it.
_ROUND_OFF_THRESHOLD = 1e-10  # Relative to the largest variance.


def find_round_off_rows(cov: Array) -> Array:
    """Return a mask of the indices whose entire row and column are negligible relative to the largest variance."""
    is_small = np.abs(cov) < _ROUND_OFF_THRESHOLD * cov.diagonal().max()
    return np.asarray(is_small.all(axis=0) & is_small.all(axis=1))


def find_asymmetric_entries(cov: Array, tolerance: float, absolute_tolerance: float = 0.0) -> Array:
    """Return a mask of the entries that differ from their transposes by over `tolerance`, measured as correlations."""
    sigma = np.sqrt(np.abs(cov.diagonal()))
    return np.asarray(np.abs(cov - cov.T) > tolerance * np.outer(sigma, sigma) + absolute_tolerance)


def check_symmetry(cov: Array, algorithm: str) -> None:
    if (cov == cov.T).all():
        return
    variance = cov.diagonal()
    if algorithm in ALGORITHMS[:2]:
        is_invalid = find_asymmetric_entries(cov, STRICT_TOLERANCE, 1e-9 * np.sqrt(np.abs(variance).max()) ** 2)
    else:
        is_significant = ~find_round_off_rows(cov)
        is_invalid = find_asymmetric_entries(cov, _TOLERANCE) & np.outer(is_significant, is_significant)
        if not np.tril(cov, -1).any() or not np.triu(cov, 1).any():
            # Round-off cannot zero an entire triangle, so the triangle was omitted, whatever the scale.
            is_invalid |= find_asymmetric_entries(cov, STRICT_TOLERANCE) & np.outer(variance > 0, variance > 0)
    if is_invalid.any():
        row, column = divmod(int(is_invalid.argmax()), len(cov))
        raise ValueError(
            f"cov must be symmetric, but cov[{row}, {column}] is {cov[row, column]:.6g} and cov[{column}, {row}] is "
            f"{cov[column, row]:.6g}; gaussstream.nearest_cov can repair it"
        )
