"""lognormal: exp of the normal stream."""

from gaussstream.kernel.backends.cpu import rows
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.fields.distributions import DISTRIBUTIONS

from .stage import Step


class Exponentiate(Step):
    supports_cropping = True

    @staticmethod
    def applies_to(spec: Spec) -> bool:
        return DISTRIBUTIONS[spec.distribution].is_exponentiated

    def fill(self, offset: int, out: Array) -> None:
        self._upstream.fill(offset, out)
        rows.exponentiate(out)
