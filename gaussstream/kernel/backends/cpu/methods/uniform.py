"""Uniform values in (0, 1), and the methods that apply one function to each."""

from collections.abc import Callable
from typing import Any

from gaussstream.kernel.formulas.philox import compute_philox4x32
from gaussstream.kernel.formulas.uniforms import to_uniform, to_uniform53
from gaussstream.kernel.jit import inline, subroutine
from gaussstream.kernel.vector import Floats, Words, is_odd, where

from ..batches import METHOD_PARAMETERS, PADDED_BATCH, SamplingMethod, prefetch_next_batch
from ..memory import Pointer, load_wide, offset_pointer, store, store_pairs
from ..simd import WIDE, WIDTH, iota_wide
from .lanes import BLOCK, LANES, build_lane_loop


@inline
def _store_uniforms(u: Pointer, first_pair: int, lane: int, u1: Floats, u2: Floats) -> None:
    store(u, 2 * first_pair + lane, u1)
    store(u, 2 * first_pair + LANES + lane, u2)
    prefetch_next_batch(u, 2 * (first_pair + lane), 2 * WIDTH)


def _build_sfc64_method(name: str, convert_word: Callable[[Words], Floats]) -> SamplingMethod:
    draw_pairs = build_lane_loop(_store_uniforms, convert_word)

    @inline
    def generate(
        state: Pointer, scratch: Pointer, key0: int, key1: int, _: Any, start: int, first: int, last: int, u: Pointer
    ) -> None:
        draw_pairs(state, key0, key1, start, (last + 1) >> 1, u)

    return SamplingMethod(name, generate, BLOCK, PADDED_BATCH)


@subroutine
def _generate_from_philox(
    state: Pointer, scratch: Pointer, key0: int, key1: int, _: Any, start: int, first: int, last: int, u: Pointer
) -> None:
    for i in range(0, last, 2 * WIDE):
        word1, word2 = compute_philox4x32(key0, key1, iota_wide((start + i) // 2))
        store_pairs(u, i, to_uniform(word1), to_uniform(word2))
        prefetch_next_batch(u, i, 2 * WIDE)


@subroutine
def _gather_uniforms(scratch: Pointer, key0: int, key1: int, _: Any, offsets: Pointer, count: int, u: Pointer) -> None:
    for i in range(0, count, WIDE):
        word1, word2 = compute_philox4x32(key0, key1, load_wide(offsets, i) >> 1)
        store(u, i, where(is_odd(load_wide(offsets, i)), to_uniform(word2), to_uniform(word1)))


@inline
def _keep_uniforms(u: Pointer, count: int, parameters: Any, workspace: Any, out: Pointer) -> None:
    """The identity as an `invert` loop. It requires that `out` is `u`."""
    prefetch_next_batch(out, 0, count)


SFC64 = _build_sfc64_method("uniform sfc64", to_uniform)
SFC64_53_BITS = _build_sfc64_method("uniform53 sfc64", to_uniform53)  # In [0, 1), for default_rng.
PHILOX = SamplingMethod(
    "uniform philox", _generate_from_philox, 2, PADDED_BATCH, gather_values=_gather_uniforms, invert=_keep_uniforms
)


def build_inversion_loop(inverse_cdf: Callable[[Floats, float], Floats]) -> Callable[..., None]:
    """An `invert` loop over the formula `inverse_cdf(u, parameter)`."""

    @subroutine
    def invert(u: Pointer, count: int, parameters: Any, workspace: Any, out: Pointer) -> None:
        parameter = parameters[METHOD_PARAMETERS]
        for i in range(0, count, WIDE):
            store(out, i, inverse_cdf(load_wide(u, i), parameter))
            prefetch_next_batch(out, i, WIDE)

    return invert


def build_inversion_method(
    name: str, source: SamplingMethod, invert: Callable[..., None], workspace_size: int = 0
) -> SamplingMethod:
    """The uniforms of `source`, through the loop `invert(u, count, parameters, workspace, out)`."""
    generate_uniforms = source.generate

    @inline
    def generate(
        state: Pointer, u: Pointer, key0: int, key1: int, parameters: Any, start: int, first: int, last: int, z: Pointer
    ) -> None:
        generate_uniforms(state, u, key0, key1, parameters, start, first, last, u)
        if first < last:
            first -= first % WIDE
            workspace = offset_pointer(u, PADDED_BATCH)
            invert(offset_pointer(u, first), last - first, parameters, workspace, offset_pointer(z, first))

    @inline
    def gather(u: Pointer, key0: int, key1: int, parameters: Any, offsets: Pointer, count: int, z: Pointer) -> None:
        _gather_uniforms(u, key0, key1, parameters, offsets, count, u)
        invert(u, count, parameters, offset_pointer(u, PADDED_BATCH), z)

    return SamplingMethod(
        name,
        generate,
        source.block_size,
        PADDED_BATCH + workspace_size,
        gather_values=source.gather_values and gather,
        invert=invert,
    )
