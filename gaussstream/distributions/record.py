"""What a distribution's module defines."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gaussstream.kernel.backends.cpu.batches import PARAMETER_COUNT, SamplingMethod
from gaussstream.kernel.backends.cpu.kernel_set import get_kernel_set
from gaussstream.kernel.backends.cpu.output import OutputTransform
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.fields.distributions import Parameters


class KernelRequest(NamedTuple):
    method: str
    parameters: Parameters = ()
    dtype: np.dtype[Any] = np.dtype(np.float64)
    mean: float = 0.0
    std: float = 1.0
    is_final: bool = True  # False if later stages scale, clamp and round the values.


class KernelConfig:
    """The kernels for a request, and the `parameters` array that they take."""

    def __init__(
        self,
        method: SamplingMethod,
        transform: OutputTransform,
        shift: float = 0.0,
        scale: float = 1.0,
        bounds: tuple[Any, Any] = (-math.inf, math.inf),
        method_parameters: tuple[float, ...] = (),
    ) -> None:
        self.kernels = get_kernel_set(method, transform)
        values = (shift, scale, *bounds, *method_parameters)
        self.parameters = np.array(values + (0.0,) * (PARAMETER_COUNT - len(values)))


class KnownAnswer(NamedTuple):
    """The fields of a stream that uses a kernel, and what `pipeline.known_answers.compute_digest` returns for them."""

    fields: dict[str, Any]
    digest: str


_VARIANT_FIELDS: dict[str, dict[str, Any]] = {
    "float64": {},
    "float32": {"dtype": "float32"},
    "by_values": {"shape": 99, "select": "5:8"},
    "by_pairs": {"shape": 99, "select": "5:18"},
    "sobol": {"shape": 5000},
}


def list_known_answers(kernel_set_name: str, fields: dict[str, Any], **digests: str) -> dict[str, KnownAnswer]:
    """By kernel name, for the stream with these `fields`. Each keyword is a key of `_VARIANT_FIELDS`."""
    return {
        f"{kernel_set_name} {variant}": KnownAnswer(fields | _VARIANT_FIELDS[variant], digest)
        for variant, digest in digests.items()
    }


class Distribution(NamedTuple):
    key_tag: str  # It makes streams of one seed independent of those of other distributions. It never changes.
    configure_kernel: Callable[[KernelRequest], KernelConfig]
    known_answers: dict[str, KnownAnswer]
    # For `check`. A distribution with no CDF is normal, or the exponential of a normal, and is whitened instead.
    compute_cdf: Callable[[Array, Spec], Array] | None = None
    get_support: Callable[[Spec], tuple[Any, Any]] | None = None
    is_discrete: bool = False
    get_underflow_limit: Callable[[Spec, np.dtype[Any]], float] | None = None  # Smaller values may have underflowed.
