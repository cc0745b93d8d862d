"""`draw[method, a, b, size]` draws from a native method, in compiled code if it can, and otherwise in Python.

It is a subscript because CPython runs signal handlers after a call of a builtin. An interrupt there would discard
values whose position had already advanced.
"""

import ctypes
import math
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gaussstream.kernel.backends.cpu import in_place, small_draws, small_values
from gaussstream.kernel.backends.cpu.first_attempts import FirstAttemptKernel
from gaussstream.kernel.backends.cpu.kernel_set import KernelSet
from gaussstream.kernel.backends.cpu.native_api import create_builtin, load_kernel_address
from gaussstream.kernel.backends.cpu.small_arguments import MAX_COUNT, MAX_PARAMETER_LENGTH
from gaussstream.kernel.jit import kernel_with_gil
from gaussstream.kernel.rounding import ARM, X86, call_with_default_rounding
from gaussstream_client.core.fields import Array

from .arguments import Shape, Validator, broadcast_parameters, is_known_valid_out
from .positions import ReadAheadBuffer

# From a buffer, a position, a count, a and b to a new, flat array.
ArrayFactory = Callable[[ReadAheadBuffer, int, int, Any, Any], Array]
# One method of one generator: the addresses of the two records, which compiled code reads, and their owners.
NativeMethod = tuple[int, int, "MethodDefinition", ReadAheadBuffer]
Request = tuple[Any, ...]  # A NativeMethod, a, b and size, optionally followed by dtype and out.

# A method's small draws run in Python until there have been this many, so that a short program compiles no more.
_WARM_UP_DRAW_COUNT = 1000
_TILE_SIZE = 2**16
_FLOAT64 = np.float64
_DEFAULT_OPTIONS = (_FLOAT64, None)  # dtype and out.


class Sampler(NamedTuple):
    """The kernels of standard values that depend on a parameter."""

    kernels: KernelSet
    first_attempt: FirstAttemptKernel


class MethodDefinition:
    """The part of a method that all generators share. MethodRecord documents the arguments from `transform` on."""

    def __init__(
        self,
        validator: Validator,
        generate: ArrayFactory,
        transform: in_place.InPlaceTransform | None = None,
        sampler: Sampler | None = None,
        *,
        parameter_factor: float = 1.0,
        max_float32: float = math.inf,
        dtype: type[np.generic] = np.float64,
        accepts_zero_b: bool = False,
    ) -> None:
        self.validator = validator
        self.generate = generate
        self._transform = transform
        self._sampler = sampler
        self._small_draw_counts = [0.0, 0.0]  # With a scalar `a`, and with an array.
        self.record = small_values.MethodRecord(
            parameter_factor=parameter_factor,
            max_float32=max_float32,
            type_number=np.dtype(dtype).num,
            has_sampler=sampler is not None,
            accepts_zero_b=accepts_zero_b,
        )
        self._address = ctypes.addressof(self.record)

    def bind_buffer(self, buffer: ReadAheadBuffer) -> NativeMethod:
        return self._address, buffer.address, self, buffer

    def count_small_draw(self, is_varying: bool) -> None:
        self._small_draw_counts[is_varying] += 1
        # Compiled code can read the floating-point mode only on these processors.
        if self._small_draw_counts[is_varying] >= _WARM_UP_DRAW_COUNT and (X86 or ARM):
            call_with_default_rounding(self.load_kernels, is_varying)
            self._small_draw_counts[is_varying] = -math.inf

    def load_kernels(self, is_varying: bool) -> None:
        """Enable the compiled path. `is_varying` selects the sampler's kernels for an array `a`."""
        _install_builtin()
        record, sampler = self.record, self._sampler
        if sampler and is_varying:
            record.fill_varying = load_kernel_address(sampler.kernels.fill_varying, small_values.FILL_SIGNATURE)
        elif sampler:
            record.first_attempt = load_kernel_address(sampler.first_attempt, small_values.FIRST_ATTEMPT_SIGNATURE)
            record.fill = load_kernel_address(sampler.kernels.fill, small_values.FILL_SIGNATURE)
        if self._transform:
            record.transform = load_kernel_address(self._transform, small_values.TRANSFORM_SIGNATURE)
        validator = _create_validator_kernel(self.validator.is_known_valid)
        record.validator = load_kernel_address(validator, small_values.VALIDATOR_SIGNATURE)


def _draw_in_python(request: Request) -> Any:
    if len(request) == 4:
        request += _DEFAULT_OPTIONS
    (_, _, definition, buffer), a, b, size, dtype, out = request
    validator, generate = definition.validator, definition.generate
    if dtype is not _FLOAT64 or out is not None:
        dtype = np.dtype(dtype)
        if dtype.char not in "df" or not dtype.isnative or not (out is None or is_known_valid_out(out, dtype, size)):
            validator.call_numpy(a, b, size, dtype=dtype, out=out)
        if dtype.itemsize == 4:  # NumPy then also accepts parameters whose cast is unsafe.
            validator = Validator(validator.is_known_valid, partial(validator.call_numpy, dtype=dtype))
            generate = partial(_generate_float32, generate, definition.record.max_float32)
    if out is None or type(a) is not float or not validator.is_known_valid(a, b):
        a, b, shape = broadcast_parameters(validator, a, b, size if out is None else out.shape)
    count = math.prod(shape or ()) if out is None else out.size
    is_varying = type(a) is not float
    if count <= (MAX_PARAMETER_LENGTH if is_varying else MAX_COUNT):
        definition.count_small_draw(is_varying)
    if out is None:
        return buffer.position.generate_and_advance(_generate_shaped, count, (generate, buffer, a, b, shape))
    return buffer.position.generate_and_advance(_fill_output, count, (generate, buffer, a, b, out))


def _generate_float32(
    generate: ArrayFactory, max_value: float, buffer: ReadAheadBuffer, start: int, count: int, a: Any, b: Any
) -> Array:
    values = np.empty(count, np.float32)
    in_place.round_to_float32(generate(buffer, start, count, a, b), max_value, values)
    return values


def _generate_shaped(start: int, count: int, task: tuple[ArrayFactory, ReadAheadBuffer, Any, Any, Shape | None]) -> Any:
    generate, buffer, a, b, shape = task
    values = generate(buffer, start, count, a, b)
    if shape is None:
        return values.item()
    return values if len(shape) == 1 else values.reshape(shape)


def _fill_output(start: int, count: int, task: tuple[ArrayFactory, ReadAheadBuffer, Any, Any, Array]) -> Array:
    generate, buffer, a, b, out = task
    if count <= _TILE_SIZE or not out.flags.c_contiguous or type(a) is not float:
        out[...] = generate(buffer, start, count, a, b).reshape(out.shape)
        return out
    flat = np.asarray(out).reshape(-1)
    for index in range(0, count, _TILE_SIZE):
        flat[index : index + _TILE_SIZE] = generate(buffer, start + index, min(count - index, _TILE_SIZE), a, b)
    return out


class _Dispatcher:
    __getitem__: Any = staticmethod(_draw_in_python)


draw = _Dispatcher()
_create_validator_kernel = cache(kernel_with_gil)


@cache
def _install_builtin() -> None:
    builtin = create_builtin(small_draws.draw_small, _draw_in_python)
    if getattr(sys, "_is_gil_enabled", lambda: True)():
        _Dispatcher.__getitem__ = builtin  # A builtin does not bind, so it receives only the request.
    else:
        _Dispatcher.__getitem__ = lambda _, request: request[0][-1].position.call_exclusively(builtin, request)
