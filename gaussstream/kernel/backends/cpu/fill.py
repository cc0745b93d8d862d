"""Kernels that write consecutive values of a stream, as a pure function of the key and the offset."""

from collections.abc import Callable

import numpy as np

from gaussstream.kernel.jit import Array, kernel, set_name

from .batches import BATCH, PADDED_BATCH, STATE_WORDS, SamplingMethod
from .memory import allocate_stack, cast_pointer, offset_pointer, store
from .output import OutputTransform, build_output_loop
from .simd import splat_wide

FillKernel = Callable[[int, int, Array, int, Array], None]


def build_fill_kernel(name: str, method: SamplingMethod, transform: OutputTransform) -> FillKernel:
    """`fill(key0, key1, parameters, offset, out)`, for a flat array of float64 or float32."""
    _, generate, block_size, scratch_size, batch_size, *_ = method
    is_identity = transform.is_identity
    write_output = build_output_loop(transform)

    @kernel
    @set_name(name)
    def fill(key0: int, key1: int, parameter_array: Array, offset: int, out: Array) -> None:
        state = allocate_stack(STATE_WORDS, np.int64)
        scratch = allocate_stack(scratch_size, np.float64)
        parameters = offset_pointer(parameter_array, 0)
        end = offset + out.size
        skips_transform = is_identity(parameters)
        for start in range(offset - offset % block_size, end, batch_size):
            first = max(offset - start, 0)
            last = min(end - start, batch_size)
            target = offset_pointer(out, start - offset)
            is_in_place = out.itemsize == 8 and last - first == batch_size
            z = cast_pointer(target, np.float64) if is_in_place else scratch
            generate(state, scratch, key0, key1, parameters, start, first, last, z)
            if not (is_in_place and skips_transform):
                write_output(z, first, last, parameters, target)

    return fill


def build_varying_kernel(name: str, method: SamplingMethod) -> FillKernel:
    """The same signature, for standard float64 values that each have their own parameter, which must not be NaN."""
    generate_varying = method.generate_varying
    scratch_size = method.scratch_size

    @kernel
    @set_name(name)
    def fill(key0: int, key1: int, parameters: Array, offset: int, out: Array) -> None:
        scratch = allocate_stack(scratch_size, np.float64)
        padded = allocate_stack(PADDED_BATCH, np.float64)
        for start in range(0, out.size, BATCH):
            count = min(BATCH, out.size - start)
            source = offset_pointer(parameters, start)
            target = offset_pointer(out, start)
            store(padded, count, splat_wide(source[0]))
            for i in range(count):
                padded[i] = source[i]
            generate_varying(key0, key1, offset + start, count, padded, padded, scratch, scratch)
            for i in range(count):
                target[i] = scratch[i]

    return fill
