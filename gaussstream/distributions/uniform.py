"""The uniform distribution on the open interval (low, high)."""

import numpy as np

from gaussstream.kernel.backends.cpu.methods import uniform
from gaussstream.kernel.backends.cpu.output import TO_INTERVAL
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.fields.distributions import compute_inner_bounds

from .record import Distribution, KernelConfig, KernelRequest, list_known_answers

METHODS = {"sfc64": uniform.SFC64, "philox": uniform.PHILOX, "sobol": uniform.PHILOX}


def _configure_kernel(request: KernelRequest) -> KernelConfig:
    low, high = request.parameters
    bounds = compute_inner_bounds(low, high, request.dtype)
    return KernelConfig(METHODS[request.method], TO_INTERVAL, low, high - low, bounds)


def _compute_cdf(x: Array, spec: Spec) -> Array:
    low, high = spec.parameters
    return np.asarray((x - low) / (high - low))


_FIELDS = {"distribution": "uniform", "parameters": [-1, 2]}
DISTRIBUTION = Distribution(
    key_tag="uniform",
    configure_kernel=_configure_kernel,
    known_answers={
        **list_known_answers(
            "uniform sfc64 to interval", _FIELDS, float64="d95847c6ef0348cc", float32="9f18ec34947e4563"
        ),
        **list_known_answers(
            "uniform philox to interval",
            _FIELDS | {"method": "philox"},
            float64="b9def9de98c1954c",
            float32="9ce11fd459ed1652",
            by_values="f4300e1c2d318912",
        ),
        **list_known_answers(
            "uniform philox to interval", {"distribution": "uniform", "method": "sobol"}, sobol="c87199bed61ad067"
        ),
    },
    compute_cdf=_compute_cdf,
    get_support=lambda spec: (spec.parameters[0], spec.parameters[1]),
)
