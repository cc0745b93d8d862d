"""The first stage: independent values from a key."""

from functools import lru_cache
from typing import Any

from gaussstream.distributions import get_distribution
from gaussstream.distributions.record import KernelConfig, KernelRequest
from gaussstream.kernel.backends.cpu.gather import GatherKernel
from gaussstream_client.core.fields import Array, Spec

from ..keys import derive_key
from ..scratch import Scratch
from .narrow import narrow_to_float32
from .stage import Stage

_PAIR_GATHER_COST = 12  # For each run, in values that could be generated in the same time.
_MIN_PAIR_GATHER_LENGTH = 8  # Shorter runs are faster to gather by values, if the method can.
SOURCE_FIELDS = {"stream", "method", "distribution", "parameters", "shape", "mean", "std", "dtype"}
SOURCE_FIELDS |= {"select", "position", "stop", "algorithm"}


def is_single_kernel(spec: Spec) -> bool:
    """Whether the source's kernel can write the final values by itself, which saves passes over memory."""
    return spec.has_scalar_moments and spec.non_default_fields <= SOURCE_FIELDS and spec.method != "sobol"


@lru_cache(256)
def get_kernel_config(distribution: str, *request: Any) -> KernelConfig:
    """`request` is the fields of a KernelRequest, which is slow to construct."""
    return get_distribution(distribution).configure_kernel(KernelRequest(*request))


class NoiseSource(Stage):
    """A `tag` selects a stream that is independent of the spec's own. Unless `is_final`, it gives standard float64s."""

    config = get_kernel_config("normal", "polar")
    _dtype_name = "float64"

    def __init__(self, spec: Spec, is_final: bool, tag: str = "") -> None:
        if not spec.non_default_fields:  # Programs construct the default stream in loops.
            self.key = derive_key("polar", tag, spec.seed, spec.stream)
            return
        name = spec.distribution
        self.key = derive_key(spec.method, tag or get_distribution(name).key_tag, spec.seed, spec.stream)
        mean, std = (spec.mean, spec.std) if is_final else (0.0, 1.0)
        self.config = get_kernel_config(name, spec.method, spec.parameters, spec.dtype, mean, std, is_final)
        if is_final and spec.dtype.itemsize == 4:
            self._dtype_name = "float32"

    @property
    def kernel_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return (f"{self.config.kernels.name} {self._dtype_name}",)

    @property
    def gather_kernel_names(self) -> tuple[str, ...]:  # type: ignore[override]
        kernels = self.config.kernels
        variants = ("by_values", kernels.method.gather_values), ("by_pairs", kernels.method.pair_gather)
        return tuple(f"{kernels.name} {variant}" for variant, is_supported in variants if is_supported)

    @property
    def nanoseconds(self) -> float:  # type: ignore[override]
        return 12.0 if self.config.kernels.method.block_size == 1 else 3.0  # Rejection samplers are slower.

    def fill(self, offset: int, out: Array) -> None:
        key0, key1 = self.key
        config = self.config
        config.kernels.fill(key0, key1, config.parameters, offset, out)

    def estimate_gather_cost(self, length: int, overhead: float) -> float:
        method = self.config.kernels.method
        if length >= self.start_cost:  # Long runs are faster to fill separately.
            return overhead
        if method.gather_values:
            return min(overhead, 1.5 if self._prefers_pairs(length) else 2.5)
        if method.pair_gather:  # Skipped values are drawn, but not transformed.
            return min(overhead, 0.75 + overhead / 2 + _PAIR_GATHER_COST / length)
        return overhead

    def gather(self, starts: Array, length: int, out: Array) -> None:
        overhead = (starts.item(-1) + length - starts.item(0)) / out.size
        if self.estimate_gather_cost(length, overhead) >= overhead:
            super().gather(starts, length, out)
        elif self.config.kernels.method.gather_values:
            self.gather_unsorted(starts, length, out)
        else:
            self._call_gather(self.config.kernels.gather_pairs, starts, length, out)

    def gather_unsorted(self, starts: Array, length: int, out: Array) -> None:
        kernels = self.config.kernels
        if length >= self.start_cost or not kernels.method.gather_values:
            super().gather_unsorted(starts, length, out)
        else:
            gather = kernels.gather_pairs if self._prefers_pairs(length) else kernels.gather_values
            self._call_gather(gather, starts, length, out)

    def _prefers_pairs(self, length: int) -> bool:
        return self.config.kernels.method.pair_gather is not None and length >= _MIN_PAIR_GATHER_LENGTH

    def _call_gather(self, gather: GatherKernel, starts: Array, length: int, out: Array) -> None:
        if out.itemsize == 8:
            gather(*self.key, self.config.parameters, starts, length, out)
            return
        with Scratch(out.size) as doubles:
            gather(*self.key, self.config.parameters, starts, length, doubles)
            narrow_to_float32(doubles, out)
