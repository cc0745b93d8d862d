"""Normal scores: values mapped to what would be independent N(0, 1) values, if they came from a spec's stream."""

import contextlib
import math

import numpy as np

from gaussstream.distributions import get_distribution
from gaussstream.io.extras import require_extra
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.fields.distributions import DISTRIBUTIONS, compute_inner_bounds

with require_extra("lab"):
    from scipy import special

_MIN_PIVOT = 1e-8  # Of a variance. Below it a stream follows a repaired cov, and not the one that was given.
_NOISE_SEED = 0x9F2C_71D4_0B6E_A835  # Not one that a file's values could have been drawn from.


def _factor_definite(cov: Array) -> Array:
    with contextlib.suppress(np.linalg.LinAlgError):
        lower = np.linalg.cholesky(cov)
        if (lower.diagonal() ** 2 > _MIN_PIVOT * cov.diagonal()).all():
            return lower
    raise ValueError("cov must be positive definite, or the values cannot be made independent")


def _apply_select(spec: Spec) -> Spec:
    """The stream of the vectors that `select` leaves: only its last axis changes their distribution."""
    if spec.window is None or spec.has_scalar_moments:
        return spec
    columns = np.atleast_1d(spec.window[-1])
    fields = spec.describe() | {"shape": None, "select": None, "bridge": None}
    fields |= {name: value[columns] for name, value in fields.items() if isinstance(value, np.ndarray)}
    if spec.cov is not None:
        _factor_definite(spec.cov)  # A repair of the whole matrix changes every part of it.
        fields["cov"] = spec.cov[np.ix_(columns, columns)]
    return Spec(fields)


class _Whitening:
    """Inverts a factor of any rank. A vector gives one score for each direction in which it can vary."""

    def __init__(self, factor: Array, mean: Array) -> None:
        lengths = np.linalg.norm(factor, axis=1)
        self._units = np.where(lengths > 0, lengths, np.abs(mean) + 1)
        directions, singular_values, _ = np.linalg.svd(factor / self._units[:, None], full_matrices=False)
        # A direction that varies only at the level of rounding is constant. A float64 spec may describe float32 data.
        rounding = np.finfo(np.float32).eps * (1 + np.max(np.abs(mean) / self._units))
        is_varying = singular_values > min(100 * rounding, 1e-2)
        if not is_varying.any():
            raise ValueError("factor must not be zero, or there is nothing to check")
        self._tolerance = 12 * (np.linalg.norm(singular_values[~is_varying]) + rounding * math.sqrt(len(factor)))
        self._directions = directions[:, is_varying]
        self._singular_values = singular_values[is_varying]
        self.rank = int(is_varying.sum())

    def apply(self, centred: Array) -> tuple[Array, int]:
        """The scores, and the number of values that are outside the range of the factor."""
        scaled = centred / self._units
        coordinates = scaled @ self._directions
        is_outlier = np.abs(scaled - coordinates @ self._directions.T) > self._tolerance
        return coordinates / self._singular_values, int(is_outlier.sum())


class Scores:
    """Call it on each chunk of whole vectors. `impossible_count` counts the values outside the stream's support.

    A count or a float32 corresponds to a range of probabilities, and is mapped to a random one of them.
    """

    def __init__(self, spec: Spec) -> None:
        if spec.antithetic:
            raise ValueError("antithetic rows are dependent by design: check the stream without --antithetic")
        if spec.method == "sobol":
            raise ValueError("method sobol gives rows that are dependent by design, so these tests do not apply to it")
        spec = _apply_select(spec)
        if np.min(spec.std) == 0:
            raise ValueError("std is 0; std must be positive, or there is nothing to check")
        self._spec = spec
        self._distribution = get_distribution(spec.distribution)
        self._is_exponentiated = DISTRIBUTIONS[spec.distribution].is_exponentiated
        self._is_normal = not (self._distribution.compute_cdf or self._is_exponentiated)
        self._noise = np.random.default_rng(_NOISE_SEED)
        self.impossible_count = 0
        self.has_restricted_support = not self._is_normal or spec.factor is not None
        self.vector_size = 1 if spec.has_scalar_moments else spec.shape[-1]
        self.scores_per_vector = self.vector_size
        self._inverse_factor = None
        self._whitening = None
        if spec.factor is not None:
            self._whitening = _Whitening(spec.factor, spec.mean)
            self.scores_per_vector = self._whitening.rank
        elif spec.cov is not None:
            self._inverse_factor = np.linalg.inv(_factor_definite(spec.cov)).T

    def __call__(self, chunk: Array) -> Array:
        x = chunk.astype(np.float64, copy=False).reshape(-1, self.vector_size)
        if self._is_normal:
            return self._standardise(x).ravel()
        with np.errstate(all="ignore"):
            # A file's reader widens float32, so the precision is inferred from the values.
            dtype = np.dtype(np.float32 if (x.astype(np.float32) == x).all() else self._spec.dtype)
            if self._is_exponentiated:
                return self._standardise(self._take_logarithms(x, dtype)).ravel()
            probabilities = self._compute_probabilities(x, dtype)
            return np.asarray(special.ndtri(probabilities.clip(2.0**-53, 1 - 2.0**-53))).ravel()

    def _standardise(self, x: Array) -> Array:
        spec = self._spec
        z = x if spec.non_default_fields.isdisjoint(("mean", "std")) else (x - spec.mean) / spec.std
        if self._whitening is not None:
            z, outlier_count = self._whitening.apply(z)
            self.impossible_count += outlier_count
        return z if self._inverse_factor is None else z @ self._inverse_factor

    def _replace_impossible(self, x: Array, is_possible: Array, substitute: Array | float) -> Array:
        self.impossible_count += x.size - int(np.count_nonzero(is_possible))
        return np.where(is_possible, x, substitute)

    def _dither(self, x: Array, dtype: np.dtype[np.floating], low: Array | float, high: Array | float) -> Array:
        """A random one of the values that round or clamp to each x. A bound itself passes, as in other libraries."""
        minimum, maximum = compute_inner_bounds(low, high, dtype)
        below = np.nextafter(minimum.astype(dtype), -np.inf)
        above = np.nextafter(maximum.astype(dtype), np.inf)
        x = self._replace_impossible(x, (below <= x) & (x <= above), np.clip(0.0, minimum, maximum))
        if dtype == np.float64:
            return x
        start = np.where(x <= minimum, low, (x + np.nextafter(x.astype(dtype), -np.inf)) / 2)
        end = np.where(x >= maximum, high, (x + np.nextafter(x.astype(dtype), np.inf)) / 2)
        return np.asarray(start + (end - start) * self._noise.random(x.shape))

    def _take_logarithms(self, x: Array, dtype: np.dtype[np.floating]) -> Array:
        spec = self._spec
        min_logarithm = np.min(spec.mean - 8 * spec.std)
        limit = math.log(np.finfo(dtype).smallest_subnormal)
        if min_logarithm < limit:
            raise ValueError(
                f"mean - 8·std is {min_logarithm:.4g}; below {limit:.4g}, lognormal values underflow {dtype.name} "
                "and cannot be checked"
            )
        return np.log(self._dither(self._replace_impossible(x, x > 0, 1.0), dtype, 0.0, math.inf))

    def _compute_probabilities(self, x: Array, dtype: np.dtype[np.floating]) -> Array:
        """The CDF at each value."""
        spec = self._spec
        distribution = self._distribution
        assert distribution.compute_cdf and distribution.get_support
        low, high = distribution.get_support(spec)
        if distribution.is_discrete:
            is_possible = (low <= x) & (x <= high) & (x == np.floor(x))
            substitute = x[is_possible][0] if is_possible.any() else low
            counts, indices = np.unique(self._replace_impossible(x, is_possible, substitute), return_inverse=True)
            start, end = distribution.compute_cdf(counts - 1, spec), distribution.compute_cdf(counts, spec)
            return np.asarray(start[indices] + (end - start)[indices] * self._noise.random(x.shape))
        probabilities = distribution.compute_cdf(self._dither(x, dtype, low, high), spec)
        if not distribution.get_underflow_limit:
            return probabilities
        limit = distribution.get_underflow_limit(spec, dtype)
        underflow_probability = distribution.compute_cdf(np.array(limit), spec)
        return np.where(x < limit, underflow_probability * self._noise.random(x.shape), probabilities)
