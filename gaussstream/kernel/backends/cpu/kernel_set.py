"""The backend's entry point: every kernel of one sampling method and one output transform."""

from functools import cached_property
from typing import cast

from .batches import SamplingMethod
from .fill import FillKernel, build_fill_kernel, build_varying_kernel
from .gather import GatherKernel, build_pair_gather, build_value_gather
from .output import OutputTransform
from .sobol import SobolKernel, build_sobol_kernel


class KernelSet:
    """Each kernel is compiled when it is first called. All but `fill` need support from the method."""

    def __init__(self, method: SamplingMethod, transform: OutputTransform) -> None:
        self.name = f"{method.name} {transform.name}"
        self.method = method
        self.transform = transform

    @cached_property
    def fill(self) -> FillKernel:
        if self.method.build_fill:
            return cast(FillKernel, self.method.build_fill(self.name, self.transform))
        return build_fill_kernel(self.name, self.method, self.transform)

    @cached_property
    def fill_varying(self) -> FillKernel:
        return build_varying_kernel(f"{self.name} varying", self.method)

    @cached_property
    def fill_sobol(self) -> SobolKernel:
        return build_sobol_kernel(f"{self.name} sobol", self.method, self.transform)

    @cached_property
    def gather_values(self) -> GatherKernel:
        return build_value_gather(f"{self.name} by values", self.method, self.transform)

    @cached_property
    def gather_pairs(self) -> GatherKernel:
        return build_pair_gather(f"{self.name} by pairs", self.method, self.transform)


_kernel_sets: dict[tuple[str, str], KernelSet] = {}


def get_kernel_set(method: SamplingMethod, transform: OutputTransform) -> KernelSet:
    return _kernel_sets.setdefault((method.name, transform.name), KernelSet(method, transform))
