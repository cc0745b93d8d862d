"""Rejection sampling on Philox.

A proposal loop is `propose(u, v, count, parameter, parameters, workspace)`. It replaces each uniform of `u` by a value
that is not negative, or by REJECTED, using the uniform in `v` too. `parameter` is a scalar, or points to one for each
value.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from gaussstream.kernel.formulas.philox import compute_philox4x32
from gaussstream.kernel.formulas.rejection import ATTEMPT_STRIDE
from gaussstream.kernel.formulas.uniforms import to_uniform
from gaussstream.kernel.jit import inline, subroutine
from gaussstream.kernel.vector import Floats, Words, to_bitmask

from ..batches import METHOD_PARAMETERS, PADDED_BATCH, SamplingMethod
from ..memory import Pointer, cast_pointer, compress_store, load, load_wide, offset_pointer, store
from ..simd import WIDE, WIDTH, iota, iota_wide, splat_wide

_SCRATCH_SIZE = 11 * PADDED_BATCH  # The last six batches are the proposal loop's workspace.


def load_parameter(parameter: Any, i: int) -> Floats:
    """The parameter of the values from i on."""


def _load_offsets(offsets: Any, i: int) -> Words:
    """Of the values from i on."""


def _get_offset(offsets: Any, i: int) -> Any:
    """Of value i."""


def gather_parameter(parameter: Any, indices: Pointer, count: int, buffer: Pointer) -> Any:
    """`parameter` if it is a scalar, and otherwise `buffer`, filled with the parameters at `indices`."""


@overload(load_parameter, inline="always")
def _(parameter, i):  # type: ignore[no-untyped-def]  # Numba compares the two signatures, annotations included.
    if parameter == types.float64:
        return lambda parameter, i: splat_wide(parameter)
    return lambda parameter, i: load_wide(parameter, i)


@overload(_load_offsets, inline="always")
def _(offsets, i):  # type: ignore[no-untyped-def]
    if isinstance(offsets, types.Integer):
        return lambda offsets, i: iota_wide(offsets + i)
    return lambda offsets, i: load_wide(offsets, i)


@overload(_get_offset, inline="always")
def _(offsets, i):  # type: ignore[no-untyped-def]
    if isinstance(offsets, types.Integer):
        return lambda offsets, i: offsets + i
    return lambda offsets, i: offsets[i]


@overload(gather_parameter)
def _(parameter, indices, count, buffer):  # type: ignore[no-untyped-def]
    def fill_buffer(parameter, indices, count, buffer):  # type: ignore[no-untyped-def]
        for i in range(count + WIDE):
            buffer[i] = parameter[indices[i]]
        return buffer

    return (lambda parameter, indices, count, buffer: parameter) if parameter == types.float64 else fill_buffer


@inline
def _draw_uniforms(key0: int, key1: int, counters: Words, u: Pointer, v: Pointer, i: int) -> None:
    word1, word2 = compute_philox4x32(key0, key1, counters)
    store(u, i, to_uniform(word1))
    store(v, i, to_uniform(word2))


def _build_sampling_loop(propose: Callable[..., None]) -> Callable[..., None]:
    @subroutine
    def sample(
        key0: int, key1: int, offsets: Any, count: int, parameter: Any, parameters: Any, scratch: Pointer, z: Pointer
    ) -> None:
        """`offsets` is the first offset, or points to each. The first batch of `scratch` may be `z`."""
        u = offset_pointer(scratch, PADDED_BATCH)
        v = offset_pointer(scratch, 2 * PADDED_BATCH)
        retry_parameters = offset_pointer(scratch, 3 * PADDED_BATCH)
        retry_indices = cast_pointer(offset_pointer(scratch, 4 * PADDED_BATCH), np.int64)
        workspace = offset_pointer(scratch, 5 * PADDED_BATCH)
        counters = cast_pointer(workspace, np.int64)

        for i in range(0, count, WIDE):
            _draw_uniforms(key0, key1, _load_offsets(offsets, i), z, v, i)
        propose(z, v, count, parameter, parameters, workspace)
        retry_count = 0
        for i in range(0, count, WIDTH):
            rejected = to_bitmask(load(z, i) < 0.0) & ((1 << min(count - i, WIDTH)) - 1)
            retry_count = compress_store(retry_indices, retry_count, iota(i), rejected)

        attempt_offset = 0
        while retry_count:
            attempt_offset += ATTEMPT_STRIDE
            count = retry_count
            for i in range(count):
                counters[i] = _get_offset(offsets, retry_indices[i]) + attempt_offset
            store(retry_indices, count, splat_wide(0))
            for i in range(0, count, WIDE):
                _draw_uniforms(key0, key1, load_wide(counters, i), u, v, i)
            retry_parameter = gather_parameter(parameter, retry_indices, count, retry_parameters)
            propose(u, v, count, retry_parameter, parameters, workspace)
            retry_count = 0
            for i in range(count):
                z[retry_indices[i]] = u[i]
                retry_indices[retry_count] = retry_indices[i]
                retry_count += u[i] < 0.0

    return sample


def build_proposal_loop(propose_value: Callable[[Floats, Floats, Floats, float], Floats]) -> Callable[..., None]:
    """A proposal loop over the formula `propose_value(u, v, parameter, second_parameter)`."""

    @subroutine
    def propose(u: Pointer, v: Pointer, count: int, parameter: Any, parameters: Pointer, workspace: Any) -> None:
        second_parameter = parameters[METHOD_PARAMETERS + 1]
        for i in range(0, count, WIDE):
            store(u, i, propose_value(load_wide(u, i), load_wide(v, i), load_parameter(parameter, i), second_parameter))

    return propose


def build_rejection_method(name: str, propose: Callable[..., None]) -> SamplingMethod:
    """A stream's `parameter` is the first of its method parameters."""
    sample = _build_sampling_loop(propose)

    @inline
    def generate(
        _: Any, scratch: Pointer, key0: int, key1: int, parameters: Any, start: int, first: int, last: int, z: Pointer
    ) -> None:
        sample(key0, key1, start, last, parameters[METHOD_PARAMETERS], parameters, scratch, z)

    @inline
    def gather(
        scratch: Pointer, key0: int, key1: int, parameters: Any, offsets: Pointer, count: int, z: Pointer
    ) -> None:
        sample(key0, key1, offsets, count, parameters[METHOD_PARAMETERS], parameters, scratch, z)

    return SamplingMethod(name, generate, 1, _SCRATCH_SIZE, gather_values=gather, generate_varying=sample)
