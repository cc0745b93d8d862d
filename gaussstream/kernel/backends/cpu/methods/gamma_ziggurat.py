"""Gamma values whose first attempt comes from the lanes: a ziggurat normal and a uniform.

A rejected value is replaced by that of the Philox sampler, so no value depends on another.
"""

from typing import Any

import numpy as np

from gaussstream.kernel.formulas.gamma import EXPONENTIAL_KEY_MASK, RETRY_KEY_MASK, UNIFORM_KEY_MASK, lower_shape
from gaussstream.kernel.jit import inline, subroutine

from ..batches import METHOD_PARAMETERS, PADDED_BATCH, STATE_WORDS, SamplingMethod
from ..memory import Pointer, cast_pointer, load_wide, offset_pointer, store
from ..simd import WIDE
from .gamma import GAMMA, run_both_tests
from .lanes import BLOCK
from .uniform import SFC64
from .ziggurat import EXPONENTIAL, GROUP_SIZE, NORMAL

# Indices into the scratch space, whose first batch may be the output.
_VARIATES, _RETRY_OFFSETS, _STATES = (i * PADDED_BATCH for i in (1, 2, 3))
_WORKSPACE = _STATES + 2 * STATE_WORDS

_generate_normals, _generate_exponentials, _generate_uniforms = NORMAL.generate, EXPONENTIAL.generate, SFC64.generate
_sample_with_philox = GAMMA.generate_varying


@inline
def _accept_or_replace(
    scratch: Pointer, key0: int, key1: int, parameters: Any, shape: float, start: int, first: int, last: int, z: Pointer
) -> None:
    """Turn the normals of `z[first:last]` into gamma values, for a shape from 1."""
    workspace = offset_pointer(scratch, _WORKSPACE)
    retry_offsets = cast_pointer(offset_pointer(scratch, _RETRY_OFFSETS), np.int64)
    x, v = offset_pointer(z, first), offset_pointer(scratch, _VARIATES + first)
    undecided, undecided_count = run_both_tests(x, v, last - first, shape, workspace)
    retry_count = 0
    for i in range(undecided_count):
        retry_offsets[retry_count] = start + first + undecided[i]
        retry_count += (x[undecided[i]] < 0.0) & (undecided[i] < last - first)
    if retry_count:
        _sample_with_philox(key0, key1, retry_offsets, retry_count, shape, parameters, workspace, workspace)
        for i in range(retry_count):
            z[retry_offsets[i] - start] = workspace[i]


@subroutine
def _generate_gammas(
    state: Pointer, scratch: Pointer, key0: int, key1: int, parameters: Any, start: int, first: int, last: int, z: Any
) -> None:
    variates, workspace = offset_pointer(scratch, _VARIATES), offset_pointer(scratch, _WORKSPACE)
    uniform_state = cast_pointer(offset_pointer(scratch, _STATES), np.int64)
    exponential_state = offset_pointer(uniform_state, STATE_WORDS)
    shape = parameters[METHOD_PARAMETERS]
    first &= -GROUP_SIZE  # So that no vector extends past the batch.
    _generate_normals(state, workspace, key0, key1, parameters, start, first, last, z)
    _generate_uniforms(
        uniform_state, workspace, key0, key1 ^ UNIFORM_KEY_MASK, parameters, start, first, last, variates
    )
    if first < last:
        raised_shape = shape + 1.0 if shape < 1.0 else shape
        _accept_or_replace(scratch, key0, key1 ^ RETRY_KEY_MASK, parameters, raised_shape, start, first, last, z)
    if shape < 1.0:
        key1 ^= EXPONENTIAL_KEY_MASK
        _generate_exponentials(exponential_state, workspace, key0, key1, parameters, start, first, last, variates)
        for i in range(first, last, WIDE):
            store(z, i, lower_shape(load_wide(z, i), load_wide(variates, i), shape))


GAMMA_ZIGGURAT = SamplingMethod("gamma ziggurat", _generate_gammas, BLOCK, _WORKSPACE + GAMMA.scratch_size)
