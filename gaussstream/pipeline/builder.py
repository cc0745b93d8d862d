"""Builds the chain of stages that a spec needs."""

import math
from collections.abc import Sequence

from gaussstream.kernel.rounding import call_with_default_rounding
from gaussstream_client.core.fields import Spec

from .stages.antithetic import Antithetic
from .stages.bridge import NoiseFactory, build_bridge
from .stages.clamp import Clamp
from .stages.correlate import Correlate
from .stages.crop import Crop
from .stages.exponentiate import Exponentiate
from .stages.narrow import Narrow
from .stages.scale import Scale
from .stages.sobol import Sobol
from .stages.source import NoiseSource, is_single_kernel
from .stages.stage import Stage, Step
from .stages.window import Window

_STEPS: tuple[type[Step], ...] = (Antithetic, Scale, Correlate, Exponentiate, Clamp, Narrow)
_CROP_NANOSECONDS = 5e5  # A window that is faster than this does not repay building its own stages.


class Pipeline:
    """`rows` is the stage that gives whole rows, before any `select`."""

    _can_crop = False

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        if not spec.non_default_fields or is_single_kernel(spec):
            self.rows: Stage = NoiseSource(spec, True)
            return
        self._steps = [step for step in _STEPS if step.applies_to(spec)]
        self._can_crop = all(step.supports_cropping for step in self._steps)
        self.noises: list[Stage] = []  # By level.
        self.rows = self._build(spec, self._create_noise)

    def build_window(self, axes: Sequence[range]) -> Stage:
        """`axes` has a range for the rows, and one for each axis of `shape`."""
        window = Window(self.rows, self._spec.shape, axes)
        if window.nanoseconds * math.prod(map(len, axes)) < _CROP_NANOSECONDS:
            return window
        cropped = self.build_cropped(axes)
        margin = 2 if self._spec.bridge else 1  # The estimate for a part of a wide bridge is too high.
        return cropped if cropped and margin * cropped.nanoseconds < window.nanoseconds else window

    def build_cropped(self, axes: Sequence[range]) -> Stage | None:
        """The same window, from stages that work on cropped rows. None if that is impossible or saves nothing."""
        if not self._can_crop or not (crop := Crop(self._spec, axes, self.noises)).saves_work:
            return None
        return Window(
            call_with_default_rounding(self._build, crop.spec, crop.create_noise), crop.spec.shape, crop.remaining_axes
        )

    def _build(self, spec: Spec, noise: NoiseFactory) -> Stage:
        stage = build_bridge(spec, noise) if spec.bridge else noise(0, 0, math.prod(spec.noise_shape))
        for step in self._steps:
            stage = step(spec, stage)
        return stage

    def _create_noise(self, level: int, first: int, size: int) -> Stage:
        spec = self._spec
        if spec.method == "sobol":
            self.noises.append(Sobol(spec, level, first, size))
        else:
            self.noises.append(NoiseSource(spec, is_final=False, tag=f"bridge/{level}" if spec.bridge else ""))
        return self.noises[level]
