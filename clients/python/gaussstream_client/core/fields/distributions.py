"""Each distribution's methods, parameters and value range. A new distribution is one row of `DISTRIBUTIONS`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .checks import FLOAT32, FLOAT64

Parameters = tuple[Any, ...]

_MAX_TRUNCATION_BOUND = 1e6  # In standard deviations. Beyond it, the tail contains too few float64 values.
_MAX_POISSON_RATES = {FLOAT32: 1.6e7, FLOAT64: 1e15}  # Every count must be exactly representable.
_REQUIRED = object()


class Distribution(NamedTuple):
    methods: tuple[str, ...]  # The first is the default.
    parameters: dict[str, Any] = {}  # Names and defaults, in order.  # noqa: RUF012
    check: Callable[..., Parameters] = lambda dtype: ()  # Takes the dtype and the parameters, and returns the latter.
    parameter_help: str = ""  # Follows the parameter names in help text.
    allows_partial_parameters: bool = True  # If false, a caller passes all of the parameters or none.
    is_scaled: bool = False  # It accepts `mean` and `std`.
    is_gaussian: bool = False  # It accepts `cov`, `factor`, `bridge` and `antithetic`.
    is_exponentiated: bool = False  # Values are exponentiated after scaling.
    is_truncated: bool = False  # The parameters are bounds on the values before scaling.


def _check_positive(name: str, value: float | None) -> float:
    if value is None or not 0 < value < math.inf:
        raise ValueError(f"parameters: {name} must be positive and finite, not {value}")
    return value


def _check_overflow(dtype: np.dtype[Any], max_magnitude: float, parameters: Parameters) -> None:
    if max_magnitude > (limit := float(np.finfo(dtype).max)):
        raise ValueError(f"parameters {list(parameters)} could overflow {dtype.name}, whose maximum is {limit:.3g}")


def _define_scale_family(methods: tuple[str, ...], max_standard_value: float) -> Distribution:
    """Return the row for one positive parameter, `scale`. At scale 1, no value exceeds `max_standard_value`."""

    def check_scale(dtype: np.dtype[Any], scale: float | None) -> Parameters:
        _check_overflow(dtype, max_standard_value * _check_positive("scale", scale), (scale,))
        return (scale,)

    return Distribution(methods, {"scale": 1.0}, check_scale)


def _check_uniform(dtype: np.dtype[Any], low: float | None, high: float | None) -> Parameters:
    if low is None or high is None or not -math.inf < low < high < math.inf:
        raise ValueError(f"parameters: low and high must be finite, with low below high, not {low} and {high}")
    _check_overflow(dtype, max(-low, high), (low, high))
    _check_overflow(FLOAT64, high - low, (low, high))
    compute_inner_bounds(low, high, dtype)
    return low, high


def _check_gamma(dtype: np.dtype[Any], shape: float | None, scale: float | None) -> Parameters:
    max_standard_value = 60 * (_check_positive("shape", shape) + 1)
    _check_overflow(FLOAT64, max_standard_value, (shape, scale))
    _check_overflow(dtype, max_standard_value * _check_positive("scale", scale), (shape, scale))
    return shape, scale


def _check_poisson(dtype: np.dtype[Any], rate: float | None) -> Parameters:
    max_rate = _MAX_POISSON_RATES[dtype]
    if rate is None or not 0 <= rate <= max_rate:
        raise ValueError(f"parameters: rate must be from 0 to {max_rate:g} for {dtype.name}, not {rate}")
    return (rate,)


def _check_truncated_normal(dtype: np.dtype[Any], low: float | None, high: float | None) -> Parameters:
    low, high = fill_infinite_bounds(low, high)
    if not low < high:
        raise ValueError(f"parameters: low must be below high, but low is {low} and high is {high}")
    if max(low, -high) > _MAX_TRUNCATION_BOUND:
        raise ValueError(
            f"parameters: the interval from low={low} to high={high} must include values "
            f"within {_MAX_TRUNCATION_BOUND:g} standard deviations of the mean"
        )
    return (None if math.isinf(low) else low), (None if math.isinf(high) else high)


def fill_infinite_bounds(low: float | None, high: float | None) -> tuple[float, float]:
    return (-math.inf if low is None else low), (math.inf if high is None else high)


def compute_inner_bounds(low: Any, high: Any, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """Return the minimum and maximum values of `dtype` that are strictly between `low` and `high`, as float64."""
    bounds = []
    with np.errstate(all="ignore"):
        for bound, direction in (np.asarray(low), np.inf), (np.asarray(high), -np.inf):
            rounded = bound.astype(dtype)
            is_inside = rounded > bound if direction > 0 else rounded < bound
            bounds.append(np.where(is_inside, rounded, np.nextafter(rounded, dtype.type(direction))).astype(float))
    if (is_empty := bounds[0] > bounds[1]).any():
        low, high = (np.broadcast_to(bound, is_empty.shape)[is_empty][0] for bound in (low, high))
        hint = "; float64 may have one" if dtype == FLOAT32 else ""
        raise ValueError(f"parameters: no {dtype.name} value lies between low and high, {low} and {high}{hint}")
    return bounds[0], bounds[1]


def compute_truncation_bounds(parameters: Parameters, mean: Any, std: Any, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """Return the inner bounds after scaling. Where `std` is 0 nothing is truncated, since every value is the mean."""
    low, high = fill_infinite_bounds(*parameters)
    with np.errstate(all="ignore"):
        has_variance = np.asarray(std) > 0
        lower_bounds = np.where(has_variance, mean + np.multiply(std, low), -np.inf)
        upper_bounds = np.where(has_variance, mean + np.multiply(std, high), np.inf)
    return compute_inner_bounds(lower_bounds, upper_bounds, dtype)


_NORMAL = Distribution(
    ("polar", "polar-stateless", "box-muller", "philox", "sobol", "ziggurat"), is_scaled=True, is_gaussian=True
)
_INVERSION_METHODS = ("sfc64", "philox", "sobol")

DISTRIBUTIONS = {
    "normal": _NORMAL,
    "lognormal": _NORMAL._replace(is_exponentiated=True),
    "truncated-normal": Distribution(
        ("philox",),
        {"low": _REQUIRED, "high": _REQUIRED},
        _check_truncated_normal,
        parameter_help=", in standard deviations, with None for no bound",
        is_scaled=True,
        is_truncated=True,
    ),
    # A single bound would be ambiguous.
    "uniform": Distribution(
        _INVERSION_METHODS, {"low": 0.0, "high": 1.0}, _check_uniform, allows_partial_parameters=False
    ),
    "exponential": _define_scale_family((*_INVERSION_METHODS, "ziggurat"), max_standard_value=37),
    "gamma": Distribution(("philox", "ziggurat"), {"shape": _REQUIRED, "scale": 1.0}, _check_gamma),
    "poisson": Distribution(("philox",), {"rate": _REQUIRED}, _check_poisson),
}


def resolve_parameters(name: str, passed: Parameters, dtype: np.dtype[Any]) -> Parameters:
    """Validate a distribution's parameters, and append the defaults of omitted trailing ones."""
    distribution = DISTRIBUTIONS[name]
    defaults = tuple(distribution.parameters.values())
    parameters = passed + defaults[len(passed) :]
    is_ambiguous = not distribution.allows_partial_parameters and 0 < len(passed) < len(defaults)
    if len(passed) > len(defaults) or _REQUIRED in parameters or is_ambiguous:
        if not defaults:
            hint = ": use mean and std" if distribution.is_scaled else ""
            raise ValueError(f"distribution {name} takes no parameters, but received {len(passed)}{hint}")
        names = ", ".join(distribution.parameters)
        raise ValueError(f"distribution {name} needs parameters=[{names}], but received a list of {len(passed)}")
    return distribution.check(dtype, *parameters)
