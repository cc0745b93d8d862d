"""Independent increments, generated coarsest first, so that doubling the steps keeps every path.

Each stage computes only the steps that the requested ones depend on.
"""

import math
from collections.abc import Callable

import numpy as np

from gaussstream.kernel.backends.cpu import bridge
from gaussstream.kernel.backends.cpu.batches import BATCH
from gaussstream_client.core.fields import Array, Spec

from ..scratch import BLOCK_VALUES, Scratch
from .stage import Stage

NoiseFactory = Callable[[int, int, int], Stage]  # From a level, the rank of its first value in a row, and their number.

_MAX_TILE = 2**24
_SHORT_ROW = 4096  # Generating all of a row this short is faster than finding the part that is needed.
_NO_SHIFTS = np.zeros(64, np.int64)


def build_bridge(spec: Spec, noise: NoiseFactory) -> Stage:
    steps = spec.shape[0]
    width = math.prod(spec.noise_shape[1:])
    step_count = steps // (steps & -steps)
    stage = noise(0, 0, step_count * width)
    if step_count > 1:
        stage = _Bisect(stage, step_count, width)
    noises: list[Stage] = []
    while step_count < steps:
        noises.append(noise(len(noises) + 1, step_count * width, step_count * width))
        step_count *= 2
    level_group = max((BATCH // width).bit_length() - 1, 1)
    # The finest levels are the most work, so the groups are aligned at that end.
    for end in reversed(range(len(noises), 0, -level_group)):
        stage = _Halve(stage, noises[max(end - level_group, 0) : end], width)
    row = steps * width
    tile = min(5 * stage.start_cost, BLOCK_VALUES)  # It amortises the start cost, and still fits the cache.
    stage.tile = max(tile // row, 1) * row if row <= _MAX_TILE else _MAX_TILE
    return stage


def _fill_in_units(fill: Callable[[int, Array], None], unit: int, offset: int, out: Array) -> None:
    """`fill` takes only whole units."""
    skip = offset % unit
    if skip == 0 and out.size % unit == 0:
        fill(offset, out)
    else:
        with Scratch(-(-(skip + out.size) // unit) * unit) as buffer:
            fill(offset - skip, buffer)
            out[:] = buffer[skip : skip + out.size]


def _split_at_unit(unit: int, offset: int, out: Array) -> list[tuple[int, Array]]:
    """`out`, which is shorter than a unit, in chunks that each lie within one."""
    split_index = unit - offset % unit
    return (
        [(offset, out)]
        if split_index >= out.size
        else [(offset, out[:split_index]), (offset + split_index, out[split_index:])]
    )


class _Halve(Stage):
    """One level for each of `noises`. Wide steps have only one."""

    def __init__(self, coarse: Stage, noises: list[Stage], width: int) -> None:
        self._coarse = coarse
        self._noises = noises
        self._width = width
        self.kernel_names = (*coarse.kernel_names, *noises[0].kernel_names, "halve")
        self.nbytes = coarse.nbytes + sum(noise.nbytes for noise in noises)
        self.start_cost = coarse.start_cost + sum(noise.start_cost for noise in noises)
        # A chunk of a very wide row needs as many values from every level.
        self.nanoseconds = noises[-1].nanoseconds + (coarse.nanoseconds if width > _SHORT_ROW else 1)

    def fill(self, offset: int, out: Array) -> None:
        if self._width <= out.size or len(self._noises) > 1:
            _fill_in_units(self._fill_whole_steps, self._width << len(self._noises), offset, out)
            return
        for start, chunk in _split_at_unit(self._width, offset, out):
            step, column = divmod(start, self._width)
            self._coarse.fill(step // 2 * self._width + column, chunk)
            with Scratch(chunk.size) as noise:
                self._noises[0].fill(step // 2 * self._width + column, noise)
                bridge.select_half(noise, -1.0 if step % 2 else 1.0, chunk)

    def _fill_whole_steps(self, offset: int, out: Array) -> None:
        """All the fine steps of consecutive coarse steps."""
        levels = len(self._noises)
        first = offset >> levels
        size = out.size >> levels
        with Scratch(out.size // 2) as upstream:
            self._coarse.fill(first, upstream[:size])
            for level, noise in enumerate(self._noises):
                buffer = out if level == levels - 1 else upstream
                noise.fill(first << level, buffer[size << level : 2 * size << level])
            bridge.halve_steps(upstream, levels, self._width, out)


class _Bisect(Stage):
    """An odd number of steps."""

    def __init__(self, noise: Stage, steps: int, width: int) -> None:
        self._noise = noise
        self._steps = steps
        self._width = width
        self._row_size = steps * width
        self.kernel_names = (*noise.kernel_names, "bisect")
        self.nbytes = noise.nbytes
        depths = 1 if self._row_size <= _SHORT_ROW else steps.bit_length() + 1
        self.start_cost = depths * noise.start_cost + _SHORT_ROW
        self.nanoseconds = (noise.nanoseconds + 6) * (depths if width > _SHORT_ROW else 1)

    def fill(self, offset: int, out: Array) -> None:
        if self._row_size <= max(out.size, _SHORT_ROW):
            _fill_in_units(self._fill_rows, self._row_size, offset, out)
            return
        for start, chunk in _split_at_unit(self._row_size, offset, out):
            if self._width <= chunk.size:
                _fill_in_units(self._fill_within_row, self._width, start, chunk)
            else:
                for step_start, segment in _split_at_unit(self._width, start, chunk):
                    self._fill_within_row(step_start, segment)

    def _fill_rows(self, offset: int, out: Array) -> None:
        with Scratch(out.size) as noise:
            self._noise.fill(offset, noise)
            bridge.bisect_steps(noise, _NO_SHIFTS, self._steps, 0, self._steps, self._width, out)

    def _fill_within_row(self, offset: int, out: Array) -> None:
        """Whole steps, or a part of one."""
        width = min(self._width, out.size)
        first = offset % self._row_size // self._width
        last = first + out.size // width
        origin = offset - first * self._width
        ranks = [range(1)]
        for low, high in zip(self._list_ancestor_ranks(first), self._list_ancestor_ranks(last - 1), strict=True):
            ranks.append(range(low, min(high + 1, self._steps)))
        with Scratch(sum(map(len, ranks)) * width) as noise:
            shifts = []
            done = 0
            for run in ranks:
                self._noise.fill(origin + run.start * self._width, noise[done * width : (done + len(run)) * width])
                shifts.append(done - run.start)
                done += len(run)
            bridge.bisect_steps(noise, np.array(shifts[1:]), self._steps, first, last, width, out)

    def _list_ancestor_ranks(self, step: int) -> list[int]:
        """At each depth, the rank of the interval that contains this step, or of the next that has a rank."""
        a, b, index = 0, self._steps, 0
        ranks = []
        for depth in range(self._steps.bit_length()):
            ranks.append((1 << depth) + (index if self._steps >> depth > 1 else a - index))
            middle = (a + b) // 2
            a, b, index = (a, middle, 2 * index) if step < middle else (middle, b, 2 * index + 1)
        return ranks
