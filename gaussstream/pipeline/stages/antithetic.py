"""Each row of the upstream stage, followed by its negation."""

import math

import numpy as np

from gaussstream.kernel.backends.cpu import rows
from gaussstream_client.core.fields import Array, Spec

from ..scratch import Scratch
from .stage import Stage, Step


class Antithetic(Step):
    supports_cropping = True

    def __init__(self, spec: Spec, upstream: Stage) -> None:
        super().__init__(spec, upstream)
        self._row_size = math.prod(spec.noise_shape)

    @staticmethod
    def applies_to(spec: Spec) -> bool:
        return bool(spec.antithetic)

    def fill(self, offset: int, out: Array) -> None:
        size = self._row_size
        pair, skip = divmod(offset, 2 * size)
        if size < out.size:
            with Scratch(-(-(skip + out.size) // (2 * size)) * size) as source_rows:
                self._upstream.fill(pair * size, source_rows)
                rows.append_negated_rows(source_rows, size, skip, out)
            return
        # Rows may be far too long to generate whole, but `out` touches at most two.
        split_index = size - offset % size
        self._upstream.fill(pair * size + skip % size, out[:split_index])
        if skip >= size:
            np.negative(out[:split_index], out=out[:split_index])
        if split_index < out.size:
            self.fill(offset + split_index, out[split_index:])
