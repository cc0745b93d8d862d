"""A window on the upstream rows: `select`, or an index. Only the window and its dependencies are computed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gaussstream.kernel.backends.cpu import runs
from gaussstream_client.core.fields import Array

from ..scratch import Scratch
from ..work_limit import check_work_limit
from .stage import CALL_NANOSECONDS, Stage

_MAX_RUNS = 2**15  # At once.
_MAX_GATHER_NANOSECONDS = 4e6  # A gather can be one kernel call, during which no work limit is checked.


class Window(Stage):
    """`axes` has a range for the rows, and one for each axis of `shape`."""

    def __init__(self, upstream: Stage, shape: tuple[int, ...], axes: Sequence[range]) -> None:
        self._upstream = upstream
        strides = [math.prod(shape[axis:]) for axis in range(len(axes))]
        self._origin = sum(axis.start * stride for axis, stride in zip(axes, strides, strict=True))
        loops = [(len(axis), axis.step * stride) for axis, stride in zip(axes, strides, strict=True) if len(axis) > 1]
        self._length = 1  # Of a run of consecutive values.
        while loops and loops[-1][1] == self._length:
            self._length *= loops.pop()[0]
        self._counts = np.array([count for count, _ in loops], np.int64)
        self._strides = np.array([stride for _, stride in loops], np.int64)

        self.kernel_names = (*upstream.kernel_names, *upstream.gather_kernel_names, "window")
        self.nbytes = upstream.nbytes
        self.tile = _MAX_RUNS * self._length
        # Each gap is either generated and discarded, or skipped at the start cost.
        generated_count = requested_count = extent = self._length
        for count, stride in reversed(loops):
            generated_count = count * generated_count + (count - 1) * min(stride - extent, upstream.start_cost)
            requested_count *= count
            extent += (count - 1) * stride
        self.nanoseconds = upstream.nanoseconds * upstream.estimate_gather_cost(
            self._length, generated_count / requested_count
        )
        self.start_cost = math.ceil((upstream.start_nanoseconds + 2 * CALL_NANOSECONDS) / self.nanoseconds)
        self._batch_size = math.ceil(_MAX_GATHER_NANOSECONDS / (self.nanoseconds * self._length))  # In runs.

    def fill(self, offset: int, out: Array) -> None:
        first, skip = divmod(offset, self._length)
        with Scratch(-(-(skip + out.size) // self._length), np.int64) as starts:
            runs.compute_run_starts(self._counts, self._strides, self._origin, first, starts)
            self._fill_runs(starts, skip, out)

    def _fill_runs(self, starts: Array, skip: int, out: Array) -> None:
        """The first `skip` values are omitted, and the last run may be truncated."""
        length = self._length
        if skip and out.size:
            head = min(length - skip, out.size)
            self._upstream.fill_in_tiles(int(starts[0]) + skip, out[:head])
            starts = starts[1:]
            out = out[head:]
        whole_count = out.size // length
        for first in range(0, whole_count, self._batch_size):
            check_work_limit()
            stop = min(first + self._batch_size, whole_count)
            self._upstream.gather(starts[first:stop], length, out[first * length : stop * length])
        if whole_count * length < out.size:
            self._upstream.fill_in_tiles(int(starts[-1]), out[whole_count * length :])


def gather_window(upstream: Stage, shape: tuple[int, ...], axes: list[Any], out: Array) -> None:
    """The values of a window in which one of the axes is an array of indices."""
    strides = [math.prod(shape[axis:]) for axis in range(len(axes))]
    origin = 0
    length = 1
    terms: list[Array] = []
    for axis, stride in reversed(list(zip(axes, strides, strict=True))):
        if not isinstance(axis, range):
            terms.append(axis.ravel() if stride == 1 else axis.ravel() * stride)
            continue
        origin += axis.start * stride
        if not terms and axis.step * stride == length:
            length *= len(axis)
        elif len(axis) > 1:
            terms.append(np.arange(len(axis)) * (axis.step * stride))
    inner = np.array([origin])
    for term in terms[:-1]:
        inner = np.add.outer(term, inner).ravel()
    with Scratch(out.size // length, np.int64) as starts:
        np.add(terms[-1][:, None], inner, starts.reshape(-1, inner.size))
        if runs.is_sorted(starts):  # This is common, as with the indices from a mask.
            upstream.gather(starts, length, out)
        else:
            upstream.gather_unsorted(starts, length, out)
