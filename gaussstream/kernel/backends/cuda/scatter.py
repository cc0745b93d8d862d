"""The kernel that copies contiguous values into a strided array, with a thread for each value."""

import math

import numpy as np

from ..cpu.memory import cast_pointer, offset_pointer
from .compiler import DeviceKernel
from .generate import Launch
from .threads import Pointer, divide

_MAX_AXES = 32  # Longer than 1. The caller passes fewer than 2^32 values.
_VALUE_COUNT, _AXIS_COUNT, _AXES = range(3)  # Each axis has a length and a stride in bytes, from the last to the first.


def _run_thread(thread: int, item_size: int, out: Pointer, source: Pointer, arguments: Pointer, _: Pointer) -> None:
    if thread >= arguments[_VALUE_COUNT]:
        return
    remainder = thread
    for axis in range(arguments[_AXIS_COUNT]):
        remainder, index = divide(remainder, arguments[_AXES + 2 * axis])
        out = offset_pointer(out, index * arguments[_AXES + 2 * axis + 1])
    if item_size == 8:
        cast_pointer(out, np.int64)[0] = cast_pointer(source, np.int64)[thread]
    else:
        cast_pointer(out, np.int32)[0] = cast_pointer(source, np.int32)[thread]


SCATTER = DeviceKernel("scatter", _run_thread, 2 + _AXES + 2 * _MAX_AXES)


def plan_scatter(source: int, out: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Launch:
    axes = [word for axis in zip(shape[::-1], strides[::-1], strict=True) if axis[0] > 1 for word in axis]
    count = math.prod(shape)
    return count, (out, source, count, len(axes) // 2, *axes, *[0] * (2 * _MAX_AXES - len(axes)))
