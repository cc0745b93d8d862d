"""float32: the same values, rounded."""

import numpy as np

from gaussstream_client.core.fields import Array, Spec

from ..scratch import Scratch
from .stage import Step


def narrow_to_float32(doubles: Array, out: Array) -> None:
    with np.errstate(under="ignore"):
        out[:] = doubles


class Narrow(Step):
    supports_cropping = True

    @staticmethod
    def applies_to(spec: Spec) -> bool:
        return spec.dtype.itemsize == 4

    def fill(self, offset: int, out: Array) -> None:
        with Scratch(out.size) as doubles:
            self._upstream.fill(offset, doubles)
            narrow_to_float32(doubles, out)
