"""The first attempt of a rejection sampler at a single value.

An attempt's random inputs do not depend on the parameter, so they are computed for a group of offsets and cached. Only
the proposal itself is left for each call, at vector width 1.
"""

from collections.abc import Callable

import numpy as np

from gaussstream.kernel.formulas.elementary import log
from gaussstream.kernel.formulas.gamma import apply_full_test, compute_cube, correct_small_shape
from gaussstream.kernel.formulas.philox import compute_philox4x32
from gaussstream.kernel.formulas.poisson import propose_count
from gaussstream.kernel.formulas.uniforms import to_uniform
from gaussstream.kernel.jit import Array, inline_before_typing, kernel_with_gil, set_name
from gaussstream.kernel.vector import Floats, broadcast_like, to_bitmask

from .memory import Pointer, allocate_stack, define_load, load_wide, offset_pointer, store
from .methods.quantile import invert_normal
from .simd import WIDE, iota_wide

# Of key0, key1, offset, parameter and cache. A negative result is a rejection.
FirstAttemptKernel = Callable[[int, int, int, float, Array], float]

_GROUP_SIZE = 32  # A multiple of WIDE.
# A cache has the end offset of its group, or 0 if it is empty, and then two inputs for each offset.
CACHE_SIZE = 1 + 2 * _GROUP_SIZE

_load_lane = define_load(1)


def _build_kernel(name: str, convert_inputs: Callable[..., None], propose: Callable[..., Floats]) -> FirstAttemptKernel:
    @kernel_with_gil
    @set_name(f"{name} first attempt")
    def propose_first(key0: int, key1: int, offset: int, parameter: float, cache: Array) -> float:
        u, v = offset_pointer(cache, 1), offset_pointer(cache, 1 + _GROUP_SIZE)
        index = offset % _GROUP_SIZE
        start = offset - index
        if cache[0] != start + _GROUP_SIZE:
            cache[0] = start + _GROUP_SIZE
            for i in range(0, _GROUP_SIZE, WIDE):
                word1, word2 = compute_philox4x32(key0, key1, iota_wide(start + i))
                store(u, i, to_uniform(word1))
                store(v, i, to_uniform(word2))
            convert_inputs(u, v)
        first_input = _load_lane(u, index)
        result = allocate_stack(1, np.float64)
        store(result, 0, propose(first_input, _load_lane(v, index), broadcast_like(parameter, first_input), 0.0))
        value: float = result[0]
        return value

    return propose_first


@inline_before_typing
def _convert_gamma_inputs(u: Pointer, v: Pointer) -> None:
    invert_normal(u, _GROUP_SIZE, 0, allocate_stack(_GROUP_SIZE, np.float64), u)
    for i in range(0, _GROUP_SIZE, WIDE):
        store(v, i, log(load_wide(v, i)))


@inline_before_typing
def _propose_gamma(x: Floats, log_v: Floats, shape: Floats, _: float) -> Floats:
    cube = compute_cube(x, shape)
    value, excess = apply_full_test(x, log_v, cube, log(cube), shape)
    return correct_small_shape(value, excess, shape) if to_bitmask(shape < 1.0) else value


@inline_before_typing
def _keep_uniforms(u: Pointer, v: Pointer) -> None:
    pass


propose_first_gamma = _build_kernel("gamma", _convert_gamma_inputs, _propose_gamma)
propose_first_poisson = _build_kernel("poisson", _keep_uniforms, propose_count)
