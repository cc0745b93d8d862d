"""The exponential distribution: -scale·ln u."""

import math

import numpy as np

from gaussstream.kernel.backends.cpu.methods import ziggurat
from gaussstream.kernel.formulas.elementary import minus_two_log, reduce_log_argument
from gaussstream.kernel.jit import inline
from gaussstream.kernel.vector import Floats

from .inversion import configure_by_inversion
from .record import Distribution, list_known_answers


@inline
def invert_uniform(u: Floats, _: float) -> Floats:
    return 0.5 * minus_two_log(reduce_log_argument(u))


_FIELDS = {"distribution": "exponential", "parameters": [3]}
DISTRIBUTION = Distribution(
    key_tag="exponential",
    configure_kernel=configure_by_inversion("exponential", invert_uniform, ziggurat=ziggurat.EXPONENTIAL),
    known_answers={
        **list_known_answers(
            "exponential sfc64 scaled", _FIELDS, float64="da4c8d59e9e8a18a", float32="4125198e58e7ef79"
        ),
        **list_known_answers(
            "exponential philox scaled",
            _FIELDS | {"method": "philox"},
            float64="1eb7301727e5b125",
            float32="d32f2993a484bc44",
            by_values="e12c19c7862a74ed",
        ),
        **list_known_answers(
            "exponential philox scaled", {"distribution": "exponential", "method": "sobol"}, sobol="faa7abf37d325d69"
        ),
        **list_known_answers(
            "exponential ziggurat scaled",
            _FIELDS | {"method": "ziggurat"},
            float64="b0d94ae329ca1dc1",
            float32="6ee8d406983ff7b2",
        ),
    },
    compute_cdf=lambda x, spec: -np.expm1(-x / spec.parameters[0]),
    get_support=lambda spec: (0.0, math.inf),
)
