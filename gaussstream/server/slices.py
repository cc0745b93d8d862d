"""How many values one job generates, from the measured time of the stream's earlier jobs. It does no I/O."""

import math
from typing import NamedTuple

from .workers import MAX_INLINE_SECONDS

TARGET_SLICE_SECONDS = 0.01  # In CPU time.
MAX_SCRATCH_BYTES = 16 * 2**20
_MAX_TARGET_SECONDS = 0.25
_ABORT_RATIO = 4  # A slice is aborted at this multiple of its target time.
_RESIZE_RATIO = 8  # The size is divided by this after an abort, and multiplied by up to this before the first one.
_GROWTH_AFTER_ABORT = 1.5


class SlicePlan(NamedTuple):
    value_count: int
    estimated_seconds: float
    is_inline: bool
    max_seconds: float
    max_scratch_bytes: float


class SliceController:
    """Sizes one stream's slices.

    A stage's estimate can be wrong by orders of magnitude, so it only sets the size of the first slice and can move a
    slice off the event loop. All other decisions follow from measurements.
    """

    _cached_plan: SlicePlan

    def __init__(self) -> None:
        self._max_slice_count: int | None = None  # No limit, until a slice is estimated or measured to be too slow.
        self._max_growth: float = _RESIZE_RATIO
        self._max_inline_count = math.inf
        self._target_seconds = TARGET_SLICE_SECONDS
        self._cached_arguments: tuple[int, float, float] | None = None

    def plan_slice(self, max_count: int, start_seconds: float, value_seconds: float) -> SlicePlan:
        """The estimated time for n values is `start_seconds` + n·`value_seconds`."""
        arguments = max_count, start_seconds, value_seconds
        if arguments != self._cached_arguments:  # A fast stream repeats one plan for every chunk.
            self._cached_plan = self._compute_plan(*arguments)
            self._cached_arguments = arguments
        return self._cached_plan

    def _compute_plan(self, max_count: int, start_seconds: float, value_seconds: float) -> SlicePlan:
        if self._max_slice_count is None and max_count * value_seconds > TARGET_SLICE_SECONDS:
            self._max_slice_count = 1
        count = min(max_count, self._max_slice_count or max_count)
        seconds = start_seconds + count * value_seconds
        if seconds <= MAX_INLINE_SECONDS and count <= self._max_inline_count:
            return SlicePlan(count, seconds, True, _ABORT_RATIO * MAX_INLINE_SECONDS, MAX_SCRATCH_BYTES)
        seconds = min(seconds, self._target_seconds)
        if count == 1:  # It cannot be divided, and the stages bound its cost.
            return SlicePlan(count, seconds, False, math.inf, math.inf)
        return SlicePlan(count, seconds, False, _ABORT_RATIO * self._target_seconds, MAX_SCRATCH_BYTES)

    def record_completion(self, count: int, cpu_seconds: float) -> None:
        if cpu_seconds <= MAX_INLINE_SECONDS and self._max_slice_count is None and 1 < count <= self._max_inline_count:
            return  # The measurement confirms the current limits.
        self._cached_arguments = None
        if cpu_seconds <= MAX_INLINE_SECONDS:
            self._max_inline_count = max(self._max_inline_count, count)
        else:
            self._max_inline_count = min(self._max_inline_count, count - 1)
        if count == 1:  # This is the fixed cost of every slice, so it must be a small fraction of the target.
            self._target_seconds = min(max(TARGET_SLICE_SECONDS, 3 * cpu_seconds), _MAX_TARGET_SECONDS)
        if self._max_slice_count is not None and cpu_seconds < self._target_seconds:
            growth = self._target_seconds / max(cpu_seconds, self._target_seconds / self._max_growth)
            self._max_slice_count = max(self._max_slice_count, math.ceil(count * growth))

    def record_abort(self, plan: SlicePlan) -> None:
        self._cached_arguments = None
        if plan.is_inline:
            self._max_inline_count = 0
        else:
            self._max_slice_count = max(plan.value_count // _RESIZE_RATIO, 1)
            self._max_growth = _GROWTH_AFTER_ABORT
