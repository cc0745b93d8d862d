"""The Poisson distribution. Its counts are whole floats."""

import math

import numpy as np

from gaussstream.kernel.backends.cpu.methods.rejection import build_proposal_loop, build_rejection_method
from gaussstream.kernel.backends.cpu.output import SCALED
from gaussstream.kernel.formulas.poisson import propose_count
from gaussstream_client.core.fields import Array, Spec

from . import gamma
from .record import Distribution, KernelConfig, list_known_answers

_METHOD = build_rejection_method("poisson", build_proposal_loop(propose_count))


def _compute_cdf(counts: Array, spec: Spec) -> Array:
    return np.where(counts >= 0, 1 - gamma.compute_standard_cdf(counts + 1, spec.parameters[0]), 0.0)


DISTRIBUTION = Distribution(
    key_tag="poisson",
    configure_kernel=lambda request: KernelConfig(_METHOD, SCALED, method_parameters=request.parameters),
    known_answers={
        **list_known_answers(
            "poisson scaled",
            {"distribution": "poisson", "parameters": [50]},
            float64="334ac44ebfc133da",
            float32="5cc935be426651a3",
            by_values="95bdc6a9a208d13a",
        ),
    },
    compute_cdf=_compute_cdf,
    get_support=lambda spec: (0.0, math.inf if spec.parameters[0] else 0.0),
    is_discrete=True,
)
