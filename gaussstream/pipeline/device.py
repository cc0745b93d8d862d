"""A stream's values in the memory of a GPU: generated there if the stream has a device kernel, and otherwise copied."""

from functools import cache
from typing import Any

import numpy as np

from gaussstream.distributions.device_kernels import get_device_kernel
from gaussstream.kernel.backends.cpu.batches import METHOD_PARAMETERS
from gaussstream.kernel.backends.cuda.generate import GenerateKernel
from gaussstream.kernel.backends.cuda.scatter import SCATTER, plan_scatter
from gaussstream_client.core.cuda.driver import Device, get_device, get_result
from gaussstream_client.core.cuda.view import DeviceView
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.reading.outputs import split_view

from .known_answers import KNOWN_ANSWERS, compute_digest
from .launch import launch_function, load_function
from .sampler import Sampler
from .stages.source import NoiseSource, is_single_kernel

_MAX_SCRATCH_COUNT = 2**24  # The values that are generated at a time for a strided array.


class DeviceSampler:
    """Queues a device kernel for one stream. It never waits for the GPU, except to verify a kernel on its first use."""

    def __init__(self, spec: Spec, source: NoiseSource, kernel: GenerateKernel) -> None:
        self._spec = spec
        self._kernel = kernel
        self._stream_words = (*source.key, *source.config.parameters[:METHOD_PARAMETERS].view(np.int64).tolist())

    def fill(self, offset: int, view: DeviceView) -> None:
        if not view.size:
            return
        device, stream = view.device, view.stream
        function = _load_verified_function(self._kernel, view.dtype, device)
        if view.is_contiguous:
            self.queue_range(function, offset, view.size, view.pointer, device, stream)
        else:
            scatter = load_function(SCATTER, view.dtype.itemsize, device)
            with device.allocate_scratch(min(view.size, _MAX_SCRATCH_COUNT) * view.dtype.itemsize, stream) as scratch:
                for part in split_view(view, _MAX_SCRATCH_COUNT):
                    self.queue_range(function, offset, part.size, scratch, device, stream)
                    launch_function(
                        scatter, plan_scatter(scratch, part.pointer, part.shape, part.strides), device, stream
                    )
                    offset += part.size
        view.complete_write()

    def queue_range(self, function: Any, offset: int, count: int, out: int, device: Device, stream: int) -> None:
        launch_function(function, self._kernel.plan_range(self._stream_words, offset, count, out), device, stream)

    def take_rows(self, indices: DeviceView, out: int) -> None:
        spec = self._spec
        function = _load_verified_function(self._kernel, spec.dtype, indices.device)
        launch = self._kernel.plan_rows(
            self._stream_words, spec.end, spec.row_size, indices.pointer, indices.dtype.itemsize, indices.size, out
        )
        launch_function(function, launch, indices.device, indices.stream)


def create_device_sampler(spec: Spec, sampler: Sampler) -> DeviceSampler | None:
    """None if the stream has no device kernel."""
    source = sampler.stage
    if is_single_kernel(spec) and type(source) is NoiseSource and (kernel := get_device_kernel(source.config.kernels)):
        return DeviceSampler(spec, source, kernel)
    return None


def _download(view: DeviceView) -> Array:
    """Wait for the stream, and return a copy of a contiguous view."""
    values = np.empty(view.shape, view.dtype)
    with view.device as driver:
        get_result(driver.cuMemcpyDtoHAsync(values.ctypes.data, view.pointer, values.nbytes, view.stream))
    view.device.synchronize(view.stream)
    return values


@cache
def _load_verified_function(kernel: GenerateKernel, dtype: np.dtype[Any], device: Device) -> Any:
    """The driver compiles the PTX, so a fault of its compiler or of the device shows only when the kernel runs."""
    answer = KNOWN_ANSWERS[f"{kernel.name} {dtype.name}"]
    with device.create_private_stream() as stream:
        function = load_function(kernel, dtype.itemsize, device)

        def fill(spec: Spec, offset: int, out: Array) -> None:
            sampler = DeviceSampler(spec, NoiseSource(spec, is_final=True), kernel)
            with device.allocate_scratch(out.nbytes, stream) as scratch:
                sampler.queue_range(function, offset, out.size, scratch, device, stream)
                out[...] = _download(DeviceView(device, stream, scratch, dtype, out.shape))

        digest = compute_digest(answer.fields, fill)
    if digest != answer.digest:
        raise RuntimeError(
            f"on CUDA device {device.ordinal}, the kernel {kernel.name!r} for {dtype.name} gave the digest {digest}, "
            f"but a CPU gives {answer.digest}"
        )
    return function


def take_device_rows(
    spec: Spec,
    sampler: Sampler,
    device: int,
    stream: int,
    indices_pointer: int,
    index_count: int,
    out_pointer: int,
    index_size: int = 8,
) -> None:
    """Queue a write of the rows at contiguous, signed indices. The row of an index that is out of range is NaN."""
    if not index_count:
        return
    indices = DeviceView(get_device(device), stream, indices_pointer, np.dtype(f"i{index_size}"), (index_count,))
    if device_sampler := create_device_sampler(spec, sampler):
        device_sampler.take_rows(indices, out_pointer)
        return
    if indices.device.is_capturing(stream):
        raise RuntimeError("this stream has no device kernel, so take_rows cannot be captured in a CUDA graph")
    rows = _download(indices)
    is_valid = (rows >= 0) & (rows.astype(np.int64) < spec.end)
    values = np.full((index_count, spec.row_size), np.nan, spec.dtype)
    values[is_valid] = sampler.read_index(spec.index(rows[is_valid], allow_arrays=True)).reshape(-1, spec.row_size)
    DeviceView(indices.device, stream, out_pointer, spec.dtype, values.shape)[...] = values
