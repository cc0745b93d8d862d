"""Builds the kernels of a distribution that is one formula of a uniform, times a scale."""

from collections.abc import Callable

from gaussstream.kernel.backends.cpu.batches import SamplingMethod
from gaussstream.kernel.backends.cpu.methods.uniform import PHILOX, SFC64, build_inversion_loop, build_inversion_method
from gaussstream.kernel.backends.cpu.output import SCALED
from gaussstream.kernel.vector import Floats

from .record import KernelConfig, KernelRequest


def configure_by_inversion(
    name: str, inverse_cdf: Callable[[Floats, float], Floats], **other_methods: SamplingMethod
) -> Callable[[KernelRequest], KernelConfig]:
    """A `configure_kernel` for the methods sfc64, philox and sobol, and for `other_methods`.

    The distribution's last parameter is the scale. `inverse_cdf(u, shape)` gets the one before it, if there is one.
    """
    invert = build_inversion_loop(inverse_cdf)
    on_sfc64 = build_inversion_method(f"{name} sfc64", SFC64, invert)
    on_philox = build_inversion_method(f"{name} philox", PHILOX, invert)
    methods = {"sfc64": on_sfc64, "philox": on_philox, "sobol": on_philox, **other_methods}

    def configure_kernel(request: KernelRequest) -> KernelConfig:
        *shape, scale = request.parameters
        return KernelConfig(methods[request.method], SCALED, scale=scale, method_parameters=tuple(shape))

    return configure_kernel
