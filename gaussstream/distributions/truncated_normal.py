"""The normal distribution between two bounds, which are in standard deviations."""

import decimal
import math
from decimal import Decimal
from typing import Any

import numpy as np

from gaussstream.kernel.backends.cpu.methods.quantile import TRUNCATED_NORMAL
from gaussstream.kernel.backends.cpu.methods.rejection import build_proposal_loop, build_rejection_method
from gaussstream.kernel.backends.cpu.output import CLAMPED
from gaussstream.kernel.formulas.truncated import propose_in_tail
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.fields.distributions import compute_truncation_bounds, fill_infinite_bounds

from .record import Distribution, KernelConfig, KernelRequest, list_known_answers

_TAIL_METHOD = build_rejection_method("truncated-normal tail", build_proposal_loop(propose_in_tail))
_MIN_TAIL_BOUND = 8.0
_MAX_BOUND = 13.0  # The mass beyond it is far below the rounding error of any probability that inversion uses.
_PRECISION = decimal.Context(prec=80)
_PEAK = Decimal("0.39894228040143267793994605993438186847585863116493465766592582967065792589930183850")  # 1/√(2π)


def _configure_kernel(request: KernelRequest) -> KernelConfig:
    """Decimal arithmetic makes the method's parameters correctly rounded, and the same on every platform."""
    _, parameters, dtype, mean, std, is_final = request
    bounds = compute_truncation_bounds(parameters, mean, std, dtype) if is_final else (-math.inf, math.inf)
    low, high = fill_infinite_bounds(*parameters)
    if high <= -_MIN_TAIL_BOUND:
        low, high, std = -high, -low, -std
    with decimal.localcontext(_PRECISION):
        if low >= _MIN_TAIL_BOUND:
            near, far = Decimal(low), Decimal(min(high, low + _MAX_BOUND))
            mass = 1 - ((near - far) * (near + far) / 2).exp()
            return KernelConfig(_TAIL_METHOD, CLAMPED, mean, std, bounds, (low, float(mass)))
        start = _integrate_density(low)
        end = _integrate_density(high)
        half = Decimal("0.5")
        probabilities = tuple(map(float, (half + start, end - start, half - end, 2 * start)))
        return KernelConfig(TRUNCATED_NORMAL, CLAMPED, mean, std, bounds, probabilities)


def _integrate_density(bound: float) -> Decimal:
    """From 0 to x = `bound`: Φ(x) - 1/2 = φ(x)·(x + x³/3 + x⁵/15 + …)."""
    if abs(bound) >= _MAX_BOUND:
        return Decimal(math.copysign(0.5, bound))
    x = Decimal(bound)
    term = x
    total = Decimal(0)
    divisor = 1
    while total + term != total:
        total += term
        divisor += 2
        term *= x * x / divisor
    return _PEAK * (-x * x / 2).exp() * total


def _compute_standard_cdf(z: Array, low: float, high: float) -> Array:
    from scipy import special  # Only `check` needs SciPy.

    if max(-low, high) < 1:
        start, end, masses = (special.erf(x / math.sqrt(2)) for x in (low, high, z))
        return np.asarray((masses - start) / (end - start))
    if high < -low:
        return 1 - _compute_standard_cdf(-z, -high, -low)
    start, end, logs = (special.log_ndtr(-x) for x in (low, high, z))
    return np.asarray(np.expm1(logs - start) / np.expm1(end - start))


def _compute_cdf(x: Array, spec: Spec) -> Array:
    return _compute_standard_cdf((x - spec.mean) / spec.std, *fill_infinite_bounds(*spec.parameters))


def _get_support(spec: Spec) -> tuple[Any, Any]:
    low, high = fill_infinite_bounds(*spec.parameters)
    return spec.mean + spec.std * low, spec.mean + spec.std * high


DISTRIBUTION = Distribution(
    key_tag="truncated-normal",
    configure_kernel=_configure_kernel,
    known_answers={
        **list_known_answers(
            "truncated-normal clamped",
            {"distribution": "truncated-normal", "parameters": [-1, None]},
            float64="39bba60c96e93305",
            float32="a0ee378208afffbb",
            by_values="dec18325d6eb17ca",
        ),
        **list_known_answers(
            "truncated-normal tail clamped",
            {"distribution": "truncated-normal", "parameters": [9, 10]},
            float64="b25d2705d03ad72a",
            float32="e2f26051b3545f41",
            by_values="643b6368710d5482",
        ),
    },
    compute_cdf=_compute_cdf,
    get_support=_get_support,
)
