"""The GPU kernel that gives the same values as each set of CPU kernels, where there is one."""

from functools import cache

from gaussstream.kernel.backends.cpu.kernel_set import KernelSet
from gaussstream.kernel.backends.cuda import methods
from gaussstream.kernel.backends.cuda.generate import GenerateKernel
from gaussstream.kernel.formulas.ziggurat import EXPONENTIAL_ZIGGURAT, NORMAL_ZIGGURAT
from gaussstream.kernel.jit import inline
from gaussstream.kernel.vector import Floats

from . import exponential


@inline
def _keep_uniform(u: Floats, _: float) -> Floats:
    return u


# By the name of the CPU's sampling method.
DEVICE_METHODS = {
    "polar": methods.POLAR,
    "philox": methods.PHILOX,
    "ziggurat": methods.build_ziggurat(NORMAL_ZIGGURAT),
    "exponential ziggurat": methods.build_ziggurat(EXPONENTIAL_ZIGGURAT),
    "uniform sfc64": methods.build_lane_inversion(_keep_uniform),
    "uniform philox": methods.build_philox_inversion(_keep_uniform),
    "exponential sfc64": methods.build_lane_inversion(exponential.invert_uniform),
    "exponential philox": methods.build_philox_inversion(exponential.invert_uniform),
}


@cache
def get_device_kernel(kernels: KernelSet) -> GenerateKernel | None:
    method = DEVICE_METHODS.get(kernels.method.name)
    return method and GenerateKernel(kernels.name, method, kernels.transform)
