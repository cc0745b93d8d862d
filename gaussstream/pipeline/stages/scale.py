"""mean + std·z, with numbers or with vectors along the last axis."""

from typing import Any

import numpy as np

from gaussstream.kernel.backends.cpu import rows
from gaussstream_client.core.fields import Array, Spec

from .stage import Stage, Step, get_cached_table


def broadcast_to_columns(spec: Spec, value: Any) -> Array:
    """A value for each column. A short row is repeated, so that a loop over it is long enough for SIMD."""
    columns = 1 if spec.has_scalar_moments else spec.shape[-1]
    return np.tile(np.broadcast_to(value, columns), -(-256 // columns)).copy()


class Scale(Step):
    supports_cropping = True

    def __init__(self, spec: Spec, upstream: Stage) -> None:
        super().__init__(spec, upstream)
        self._mean = get_cached_table(spec, "mean", lambda: broadcast_to_columns(spec, spec.mean))
        self._std = get_cached_table(spec, "std", lambda: broadcast_to_columns(spec, spec.std))
        self.nbytes += 2 * self._mean.nbytes

    @staticmethod
    def applies_to(spec: Spec) -> bool:
        return spec.cov is None and spec.factor is None and not spec.non_default_fields.isdisjoint(("mean", "std"))

    def fill(self, offset: int, out: Array) -> None:
        self._upstream.fill(offset, out)
        rows.scale_columns(self._mean, self._std, offset % self._mean.size, out)
