"""A strided view of device memory, with the part of NumPy's interface that `fill` uses."""

import itertools
import math
from collections.abc import Iterator
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .driver import Device, get_result

_MAX_PITCH = 2**31 - 1  # In bytes. The driver rejects a two-dimensional copy with a larger one.


class DeviceView:
    """Work on it is queued on `stream`. `strides` are in bytes, or None if it is contiguous in C order."""

    __slots__ = ("_strides", "device", "dtype", "must_synchronize", "pointer", "shape", "size", "stream")

    def __init__(
        self,
        device: Device,
        stream: int,
        pointer: int,
        dtype: np.dtype[Any],
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None = None,
        must_synchronize: bool = False,
    ) -> None:
        self.device = device
        self.stream = stream
        self.pointer = pointer
        self.dtype = dtype
        self.shape = shape
        self.size = math.prod(shape)
        self._strides = strides
        self.must_synchronize = must_synchronize  # The array's library will not wait for `stream`.

    @property
    def strides(self) -> tuple[int, ...]:
        return self._strides or self._compute_contiguous_strides()

    @property
    def is_contiguous(self) -> bool:
        if self._strides is None:
            return True
        axes = zip(self.shape, self._strides, self._compute_contiguous_strides(), strict=True)
        return all(length == 1 or stride == contiguous_stride for length, stride, contiguous_stride in axes)

    def _compute_contiguous_strides(self) -> tuple[int, ...]:
        return tuple(self.dtype.itemsize * math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["DeviceView"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int | slice) -> "DeviceView":
        """An element of the first axis, or a slice of it with step 1."""
        shape, strides = self.shape[1:], self.strides
        if isinstance(index, slice):
            selected = range(len(self))[index]
            pointer, shape = self.pointer + selected.start * strides[0], (len(selected), *shape)
        else:
            pointer, strides = self.pointer + index * strides[0], strides[1:]
        return DeviceView(self.device, self.stream, pointer, self.dtype, shape, strides, self.must_synchronize)

    def __setitem__(self, _: EllipsisType, values: NDArray[Any]) -> None:
        """Copy an array of the same shape and dtype from the host. The driver has read it when this returns."""
        if not self.size:
            return
        pointer, values, strides = self._arrange_in_memory_order(values)
        with self.device as driver:
            if not strides:
                get_result(driver.cuMemcpyHtoDAsync(pointer, values.ctypes.data, values.nbytes, self.stream))
            else:
                self._copy_strided(driver, pointer, values, strides)
        self.complete_write()

    def complete_write(self) -> None:
        """Make the queued writes visible to the array's library."""
        if self.must_synchronize:
            self.device.synchronize(self.stream)

    def _arrange_in_memory_order(self, values: NDArray[Any]) -> tuple[int, NDArray[Any], list[int]]:
        """The lowest address, the values, and the positive strides of their axes, except the last, which is dense."""
        pointer, strides = self.pointer, self.strides
        for axis, stride in enumerate(strides):
            if stride < 0:
                pointer += stride * (self.shape[axis] - 1)
                values = np.flip(values, axis)
        order = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
        merged_axes = [(1, self.dtype.itemsize)]  # Lengths and strides, from the innermost.
        for axis in reversed(order):
            length, stride = merged_axes[-1]
            if abs(strides[axis]) == length * stride:
                merged_axes[-1] = length * self.shape[axis], stride
            elif self.shape[axis] > 1:
                merged_axes.append((self.shape[axis], abs(strides[axis])))
        lengths, merged_strides = zip(*reversed(merged_axes), strict=True)
        return pointer, np.ascontiguousarray(values.transpose(order)).reshape(lengths), list(merged_strides[:-1])

    def _copy_strided(self, driver: Any, pointer: int, values: NDArray[Any], strides: list[int]) -> None:
        """Each copy covers the dense axis and the longest other one."""
        values, strides = values[None], [_MAX_PITCH, *strides]  # This axis serves if every other stride is too large.
        axis = max(range(len(strides)), key=lambda axis: values.shape[axis] * (strides[axis] <= _MAX_PITCH))
        copy = driver.CUDA_MEMCPY2D()
        copy.srcMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_HOST
        copy.dstMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE
        copy.WidthInBytes = copy.srcPitch = values.shape[-1] * values.itemsize
        copy.Height, copy.dstPitch = values.shape[axis], strides.pop(axis)
        planes = np.ascontiguousarray(np.moveaxis(values, axis, -2))
        for index in itertools.product(*map(range, planes.shape[:-2])):
            copy.srcHost = planes[index].ctypes.data
            copy.dstDevice = pointer + sum(i * stride for i, stride in zip(index, strides, strict=True))
            get_result(driver.cuMemcpy2DAsync(copy, self.stream))
