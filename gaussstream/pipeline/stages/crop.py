"""Taking a window from the noise, so that the later stages work on smaller rows and give the same values.

It works along every axis but three: antithetic rows, time under a bridge, and the columns of a vector or a matrix.
"""

import copy
import math
from collections.abc import Sequence

from gaussstream_client.core.fields import Spec

from .stage import Stage, Step
from .window import Window


class Crop:
    """`spec` has the smaller rows, and `remaining_axes` is the window that is still to be taken from them."""

    def __init__(self, spec: Spec, axes: Sequence[range], noises: Sequence[Stage]) -> None:
        self._noises = noises
        self._full_spec = spec
        self._noise_axes = list(axes)
        self.remaining_axes = [range(len(axis)) for axis in axes]
        shape = [len(axis) for axis in axes]
        for axis, is_uncropped in (0, spec.antithetic), (1, spec.bridge), (-1, not spec.has_scalar_moments):
            if is_uncropped:
                self._noise_axes[axis] = range((spec.max_rows, *spec.noise_shape)[axis])
                self.remaining_axes[axis] = axes[axis]
                shape[axis] = (spec.max_rows, *spec.shape)[axis]
        self.spec = copy.copy(spec)
        self.spec.shape = tuple(shape[1:])
        self.spec.noise_shape = tuple(map(len, self._noise_axes[1:]))
        self.saves_work = self.spec.shape != spec.shape or self._noise_axes[0].step > 1

    def create_noise(self, level: int, first: int, size: int) -> Stage:
        shape = list(self._full_spec.noise_shape)
        axes = self._noise_axes.copy()
        if self._full_spec.bridge:  # Each level has its own number of steps.
            shape[0] = size // math.prod(self.spec.noise_shape[1:])
            axes[1] = range(shape[0])
        window = Window(self._noises[level], tuple(shape), axes)
        window.tile = Step.tile
        return window
