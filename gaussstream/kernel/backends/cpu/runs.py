"""Finding and copying the runs of values that a window or a gather selects."""

import numpy as np

from gaussstream.kernel.jit import Array, kernel

from .memory import offset_pointer


@kernel
def compute_run_starts(counts: Array, strides: Array, origin: int, first: int, starts: Array) -> None:
    """The offsets of a window's runs, from run number `first` on, in C order."""
    digits = np.empty(counts.size, np.int64)
    offset = origin
    for axis in range(counts.size - 1, -1, -1):
        digits[axis] = first % counts[axis]
        first //= counts[axis]
        offset += digits[axis] * strides[axis]
    if not counts.size:
        starts[:] = origin
        return
    done = 0
    while done < starts.size:
        count = min(counts[-1] - digits[-1], starts.size - done)  # Along the last axis, in a loop that runs in SIMD.
        stride = strides[-1]
        target = offset_pointer(starts, done)
        for i in range(count):
            target[i] = offset + i * stride
        done += count
        offset -= digits[-1] * stride
        digits[-1] = 0
        for axis in range(counts.size - 2, -1, -1):
            digits[axis] += 1
            offset += strides[axis]
            if digits[axis] < counts[axis]:
                break
            offset -= digits[axis] * strides[axis]
            digits[axis] = 0


@kernel
def is_sorted(starts: Array) -> bool:
    i = 1
    while i < starts.size and starts[i - 1] <= starts[i]:
        i += 1
    return i >= starts.size


@kernel
def find_span_end(starts: Array, first: int, length: int, max_gap: int, max_span: int) -> int:
    """The index after the last run that is worth generating in one span with run `first`. `starts` is sorted."""
    end = first + 1
    for stride in 32, 1:  # If 32 runs together are within `max_gap`, so is each gap between them.
        while end + stride <= starts.size:
            start = starts[end + stride - 1]
            if start - starts[end - 1] > length + max_gap or start + length - starts[first] > max_span:
                break
            end += stride
    return end


@kernel
def copy_runs(span: Array, starts: Array, length: int, out: Array) -> None:
    """`span` begins with the first run."""
    if length == 1:
        for run in range(starts.size):
            out[run] = offset_pointer(span, starts[run] - starts[0])[0]
        return
    for run in range(starts.size):
        source = offset_pointer(span, starts[run] - starts[0])
        target = offset_pointer(out, run * length)
        for i in range(length):
            target[i] = source[i]
