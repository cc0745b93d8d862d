"""A CUDA driver for machines with no GPU. Device memory is host memory, and a launch runs every thread on the CPU.

Threads run one after another, so each block runs twice: the first pass records what its threads exchange, the votes and
the shared memory, and the second pass reads the complete record. No vote depends on an earlier vote's result.
"""

import contextlib
import ctypes
from functools import cache
from unittest import mock

import llvmlite.binding as llvm
import numpy as np
import pytest

from gaussstream import Generator
from gaussstream.distributions.device_kernels import get_device_kernel
from gaussstream.kernel.backends.cuda.compiler import ENTRY_NAMES, link_and_optimize
from gaussstream.kernel.backends.cuda.scatter import SCATTER
from gaussstream.kernel.backends.cuda.threads import GROUP_SIZE, MAX_SHARED_VALUES, THREADS_PER_BLOCK
from gaussstream_client.core.cuda.driver import get_device, load_driver
from tests.support.device_streams import DEVICE_STREAMS

LEGACY_STREAM = 1
_MAX_VOTE_COUNT = 8192  # In the first pass, thread 0 counts only its own votes, and needs about 5,200.
_RUNTIME = f"""
@next_votes = internal global ptr null
@own_bit = internal global i32 0
declare i32 @run_thread(ptr, ptr, i64, i64, ptr, ptr, ptr, ptr)

define i32 @gaussstream_collect_votes(i1 %vote) {{
  %slot = load ptr, ptr @next_votes
  %next = getelementptr i32, ptr %slot, i64 1
  store ptr %next, ptr @next_votes
  %own_bit = load i32, ptr @own_bit
  %bit = select i1 %vote, i32 %own_bit, i32 0
  %recorded = load i32, ptr %slot
  %votes = or i32 %recorded, %bit
  store i32 %votes, ptr %slot
  ret i32 %votes
}}

define void @gaussstream_synchronize_block() {{
  ret void
}}

define void @run_block_pass(i64 %block, i64 %item_size, ptr %arguments, ptr %votes, ptr %shared) {{
start:
  %result = alloca ptr
  %error = alloca ptr
  %out = load ptr, ptr %arguments
  %second_argument = getelementptr i64, ptr %arguments, i64 1
  %source = load ptr, ptr %second_argument
  %others = getelementptr i64, ptr %arguments, i64 2
  %first_thread = mul i64 %block, {THREADS_PER_BLOCK}
  br label %loop
loop:
  %thread = phi i32 [0, %start], [%next_thread, %loop]
  %group = udiv i32 %thread, {GROUP_SIZE}
  %lane = urem i32 %thread, {GROUP_SIZE}
  %group_votes = getelementptr [{_MAX_VOTE_COUNT} x i32], ptr %votes, i32 %group
  store ptr %group_votes, ptr @next_votes
  %own_bit = shl i32 1, %lane
  store i32 %own_bit, ptr @own_bit
  %thread64 = zext i32 %thread to i64
  %index = add i64 %first_thread, %thread64
  call i32 @run_thread(ptr %result, ptr %error, i64 %index,
                       i64 %item_size, ptr %out, ptr %source, ptr %others, ptr %shared)
  %next_thread = add i32 %thread, 1
  %is_done = icmp eq i32 %next_thread, {THREADS_PER_BLOCK}
  br i1 %is_done, label %exit, label %loop
exit:
  ret void
}}
"""


@cache
def _compile_for_host(kernel):
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), 1, jit=True
    )
    module = link_and_optimize(kernel.thread_ir, _RUNTIME, machine, ["run_block_pass"])
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 2, *[ctypes.c_void_p] * 3)
    return prototype(engine.get_function_address("run_block_pass")), engine


class EmulatedDriver:
    """The functions of `cuda.bindings.driver` that gaussstream calls. Its types and constants are the real ones."""

    def __init__(self, real_driver, kernels):
        self._real_driver = real_driver
        self._kernels = {kernel.name: kernel for kernel in kernels}
        self._success = real_driver.CUresult.CUDA_SUCCESS
        self.compute_capability = (9, 0)
        self.contexts = []
        self.allocations = {}
        self.capturing_streams = set()
        self.calls = []  # Of the functions that use a stream: the name, the device and the stream.

    def __getattr__(self, name):
        assert not name.startswith("cu"), f"{name} is not emulated"
        return getattr(self._real_driver, name)

    def _record(self, name, stream, *results):
        self.calls.append((name, self.contexts[-1], stream))
        return self._success, *results

    def cuInit(self, flags):
        return (self._success,)

    def cuDeviceGet(self, ordinal):
        return (self._success, ordinal) if ordinal < 2 else (self.CUresult.CUDA_ERROR_INVALID_DEVICE, None)

    def cuDeviceGetAttribute(self, attribute, device):
        return self._success, self.compute_capability[attribute.name.endswith("MINOR")]

    def cuDevicePrimaryCtxRetain(self, device):
        return self._success, device

    def cuCtxPushCurrent(self, context):
        self.contexts.append(context)
        return (self._success,)

    def cuCtxPopCurrent(self):
        return self._success, self.contexts.pop()

    def cuThreadExchangeStreamCaptureMode(self, mode):
        return self._success, mode

    def cuStreamCreate(self, flags):
        return self._success, 1000

    def cuStreamDestroy(self, stream):
        return (self._success,)

    def cuStreamIsCapturing(self, stream):
        return self._success, stream in self.capturing_streams

    def cuStreamSynchronize(self, stream):
        return self._record("synchronize", stream)

    def cuMemAllocAsync(self, byte_count, stream):
        memory = np.full(byte_count, 0xFF, np.uint8)
        self.allocations[memory.ctypes.data] = memory
        return self._record("allocate", stream, memory.ctypes.data)

    def cuMemFreeAsync(self, pointer, stream):
        del self.allocations[pointer]
        return self._record("free", stream)

    def cuMemcpyHtoDAsync(self, destination, source, byte_count, stream):
        ctypes.memmove(destination, source, byte_count)
        return self._record("copy", stream)

    cuMemcpyDtoHAsync = cuMemcpyHtoDAsync

    def cuMemcpy2DAsync(self, copy, stream):
        assert copy.WidthInBytes <= min(copy.srcPitch, copy.dstPitch)
        for row in range(copy.Height):
            destination, source = int(copy.dstDevice) + row * copy.dstPitch, copy.srcHost + row * copy.srcPitch
            ctypes.memmove(destination, source, copy.WidthInBytes)
        return self._record("copy", stream)

    def cuModuleLoadData(self, ptx):
        return self._success, (self._kernels[ptx.decode().partition("\n")[0].removeprefix("// ")], self.contexts[-1])

    def cuModuleGetFunction(self, module, name):
        (item_size,) = (size for size, entry_name in ENTRY_NAMES.items() if entry_name == name.decode())
        return self._success, (*module, item_size)

    def cuLaunchKernel(self, function, block_count, *others):
        *dimensions, stream, parameters, extra = others
        kernel, context, item_size = function
        assert (*dimensions, extra, context) == (1, 1, THREADS_PER_BLOCK, 1, 1, 0, 0, self.contexts[-1])
        arguments = ctypes.c_int64.from_address(parameters).value
        assert block_count > 0 and parameters - arguments == 8 * kernel.argument_count
        run_block_pass, _ = _compile_for_host(kernel)
        for block in range(block_count):
            votes = np.zeros((THREADS_PER_BLOCK // GROUP_SIZE, _MAX_VOTE_COUNT), np.int32)
            shared = np.ones(MAX_SHARED_VALUES)
            for _ in range(2):
                run_block_pass(block, item_size, arguments, votes.ctypes.data, shared.ctypes.data)
        return self._record("launch", stream)


class EmulatedArray:
    """A NumPy array that claims to be on a CUDA device."""

    def __init__(self, array, ordinal=0):
        self.array = array
        self._ordinal = ordinal

    def __dlpack_device__(self):
        return 2, self._ordinal

    def __dlpack__(self, *, stream, max_version):
        assert stream == LEGACY_STREAM
        return self.array.__dlpack__(max_version=max_version)


def get_stream_kernel(fields):
    return get_device_kernel(Generator(1, **fields)._sampler.stage.config.kernels)


def clear_driver_caches():
    load_driver.cache_clear()
    get_device.cache_clear()


@contextlib.contextmanager
def emulate_driver():
    real_driver = pytest.importorskip("cuda.bindings.driver", reason="cuda-bindings is not installed")
    driver = EmulatedDriver(real_driver, [SCATTER, *map(get_stream_kernel, DEVICE_STREAMS.values())])
    clear_driver_caches()
    try:
        with mock.patch("cuda.bindings.driver", driver):
            yield driver
    finally:
        clear_driver_caches()
    assert not driver.contexts and not driver.allocations
