"""Loads kernels onto a GPU, and queues them."""

from array import array
from functools import cache
from typing import Any

from gaussstream.kernel.backends.cuda.compiler import ENTRY_NAMES, MIN_COMPUTE_CAPABILITY, DeviceKernel
from gaussstream.kernel.backends.cuda.generate import Launch
from gaussstream.kernel.backends.cuda.threads import THREADS_PER_BLOCK
from gaussstream_client.core.cuda.driver import Device, get_result


@cache
def load_function(kernel: DeviceKernel, item_size: int, device: Device) -> Any:
    with device as driver:
        return get_result(driver.cuModuleGetFunction(_load_module(kernel, device), ENTRY_NAMES[item_size].encode()))


@cache
def _load_module(kernel: DeviceKernel, device: Device) -> Any:
    if device.compute_capability < MIN_COMPUTE_CAPABILITY:
        actual, minimum = ("{}.{}".format(*pair) for pair in (device.compute_capability, MIN_COMPUTE_CAPABILITY))
        raise RuntimeError(f"CUDA device {device.ordinal} has compute capability {actual}; the minimum is {minimum}")
    return get_result(device.driver.cuModuleLoadData(kernel.ptx.encode() + b"\0"))


def launch_function(function: Any, launch: Launch, device: Device, stream: int) -> None:
    thread_count, arguments = launch
    # The driver takes the address of a pointer to the arguments. That pointer is the last word.
    words = array("q", (*arguments, 0))
    address = words[-1] = words.buffer_info()[0]
    block_count = (thread_count + THREADS_PER_BLOCK - 1) // THREADS_PER_BLOCK
    with device as driver:
        get_result(
            driver.cuLaunchKernel(
                function, block_count, 1, 1, THREADS_PER_BLOCK, 1, 1, 0, stream, address + 8 * len(arguments), 0
            )
        )
