"""NVIDIA's driver API, which is loaded when a CUDA array is first used."""

import contextlib
from collections.abc import Iterator
from functools import cache
from typing import Any


def get_result(returned: tuple[Any, ...]) -> Any:
    """The value that a driver function returned after its status. Raises RuntimeError unless the status is 0."""
    if returned[0]:
        raise RuntimeError(f"the CUDA driver returned {returned[0].name}")
    return returned[-1]


@cache
def load_driver() -> Any:
    try:
        from cuda.bindings import driver
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'a CUDA array needs cuda-bindings: run `pip install ".[cuda]"` in a clone, or `pip install cuda-bindings`',
            name=error.name,
        ) from None
    try:
        get_result(driver.cuInit(0))
    except RuntimeError as error:
        raise RuntimeError(f"a CUDA array needs NVIDIA's driver, which could not be initialised: {error}") from None
    return driver


class Device:
    """Within `with device:`, driver calls use its primary context, which PyTorch, CuPy and JAX use too."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self.driver = driver = load_driver()
        handle = get_result(driver.cuDeviceGet(ordinal))
        attributes = driver.CUdevice_attribute
        self.compute_capability = (
            get_result(driver.cuDeviceGetAttribute(attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle)),
            get_result(driver.cuDeviceGetAttribute(attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle)),
        )
        self._context = get_result(driver.cuDevicePrimaryCtxRetain(handle))

    def __enter__(self) -> Any:
        get_result(self.driver.cuCtxPushCurrent(self._context))
        return self.driver

    def __exit__(self, *_: object) -> None:
        self.driver.cuCtxPopCurrent()

    def is_capturing(self, stream: int) -> bool:
        """Whether work on `stream` is being recorded into a CUDA graph."""
        if not stream:  # The default stream cannot be captured.
            return False
        with self as driver:
            return bool(get_result(driver.cuStreamIsCapturing(stream)))

    def synchronize(self, stream: int) -> None:
        with self as driver:
            get_result(driver.cuStreamSynchronize(stream))

    @contextlib.contextmanager
    def allocate_scratch(self, byte_count: int, stream: int) -> Iterator[int]:
        """The address of memory that is valid for the work queued on `stream` within the block."""
        with self as driver:
            pointer = get_result(driver.cuMemAllocAsync(byte_count, stream))
            try:
                yield int(pointer)
            finally:
                get_result(driver.cuMemFreeAsync(pointer, stream))

    @contextlib.contextmanager
    def create_private_stream(self) -> Iterator[int]:
        """A stream that waits for no other. Within the block, driver calls do not disturb a graph capture."""
        with self as driver:
            relaxed_mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
            previous_mode = get_result(driver.cuThreadExchangeStreamCaptureMode(relaxed_mode))
            with contextlib.ExitStack() as stack:
                stack.callback(driver.cuThreadExchangeStreamCaptureMode, previous_mode)
                stream = get_result(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
                stack.callback(driver.cuStreamDestroy, stream)
                yield int(stream)


get_device = cache(Device)
