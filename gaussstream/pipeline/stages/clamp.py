"""Keeps truncated values inside their bounds, whatever scaling and rounding did."""

from gaussstream.kernel.backends.cpu import rows
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.fields.distributions import DISTRIBUTIONS, compute_truncation_bounds

from .scale import broadcast_to_columns
from .stage import Stage, Step, get_cached_table


def _compute_column_bounds(spec: Spec) -> tuple[Array, Array]:
    low, high = compute_truncation_bounds(spec.parameters, spec.mean, spec.std, spec.dtype)
    return broadcast_to_columns(spec, low), broadcast_to_columns(spec, high)


class Clamp(Step):
    supports_cropping = True

    def __init__(self, spec: Spec, upstream: Stage) -> None:
        super().__init__(spec, upstream)
        self._low, self._high = get_cached_table(spec, "bounds", lambda: _compute_column_bounds(spec))
        self.nbytes += 2 * self._low.nbytes

    @staticmethod
    def applies_to(spec: Spec) -> bool:
        return DISTRIBUTIONS[spec.distribution].is_truncated

    def fill(self, offset: int, out: Array) -> None:
        self._upstream.fill(offset, out)
        rows.clamp_columns(self._low, self._high, offset % self._low.size, out)
