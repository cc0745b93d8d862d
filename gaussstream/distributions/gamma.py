"""The gamma distribution."""

import math
from typing import Any

import numpy as np

from gaussstream.kernel.backends.cpu.methods.gamma import GAMMA
from gaussstream.kernel.backends.cpu.methods.gamma_ziggurat import GAMMA_ZIGGURAT
from gaussstream.kernel.backends.cpu.output import SCALED
from gaussstream_client.core.fields import Array, Spec

from .record import Distribution, KernelConfig, KernelRequest, list_known_answers

METHODS = {"philox": GAMMA, "ziggurat": GAMMA_ZIGGURAT}
_MIN_LARGE_SHAPE = 1e5


def _configure_kernel(request: KernelRequest) -> KernelConfig:
    shape, scale = request.parameters
    return KernelConfig(METHODS[request.method], SCALED, scale=scale, method_parameters=(shape,))


def compute_standard_cdf(shape: Array | float, x: Array | float) -> Array:
    """At large shapes SciPy's lower tail is wrong, and Wilson and Hilferty's cube root is accurate enough."""
    from scipy import special  # Only `check` needs SciPy.

    if np.min(shape) < _MIN_LARGE_SHAPE:
        return np.asarray(special.gammainc(shape, x))
    root = np.expm1(np.log1p((x - shape) / shape) / 3)
    return np.asarray(special.ndtr(3 * np.sqrt(shape) * (root + 1 / (9 * shape))))


def _get_underflow_limit(spec: Spec, dtype: np.dtype[Any]) -> float:
    """A value can underflow before scaling or after."""
    return float(max(float(np.finfo(dtype).tiny), 1e-300 * spec.parameters[1]))


_FIELDS = {"distribution": "gamma", "parameters": [0.4, 2]}
DISTRIBUTION = Distribution(
    key_tag="gamma",
    configure_kernel=_configure_kernel,
    known_answers={
        **list_known_answers(
            "gamma scaled",
            _FIELDS,
            float64="fdf3fa4b5baefedb",
            float32="6d4c5cc9dfe01f35",
            by_values="c8bda684be2cd025",
        ),
        **list_known_answers(
            "gamma ziggurat scaled",
            _FIELDS | {"method": "ziggurat"},
            float64="77786e1342c7917e",
            float32="bbc4985636acb278",
        ),
    },
    compute_cdf=lambda x, spec: compute_standard_cdf(spec.parameters[0], x / spec.parameters[1]),
    get_support=lambda spec: (0.0, math.inf),
    get_underflow_limit=_get_underflow_limit,
)
