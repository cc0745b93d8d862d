"""How a group of threads generates a tile, for each sampling method.

With the SFC64 lanes, a tile is a block and a thread is a lane. With Philox, the threads take counters in turn.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gaussstream.kernel.formulas.box_muller import to_cartesian, to_complement
from gaussstream.kernel.formulas.elementary import minus_two_log, reduce_log_argument
from gaussstream.kernel.formulas.philox import compute_philox4x32, compute_philox4x64
from gaussstream.kernel.formulas.polar import compute_squared_factor, compute_squared_radius
from gaussstream.kernel.formulas.rejection import ATTEMPT_STRIDE
from gaussstream.kernel.formulas.sfc64 import step_sfc64
from gaussstream.kernel.formulas.uniforms import to_signed_uniform, to_uniform
from gaussstream.kernel.formulas.ziggurat import SLOT_COUNT, Ziggurat, is_slow
from gaussstream.kernel.jit import Array, inline, inline_before_typing
from gaussstream.kernel.vector import Floats, Words, count_trailing_zeros, sqrt, to_bitmask

from ..cpu.memory import allocate_stack, cast_pointer
from ..cpu.methods.lanes import BLOCK, LANES
from .output import Tile, Writer
from .threads import GROUP_SIZE, Pointer, collect_votes, count_votes, to_scalar, to_vector

TileLoop = Callable[[Tile, int, Pointer], None]
InverseCdf = Callable[[Floats, float], Floats]
_LaneState = tuple[Words, Words, Words, Words]

_SLOW_WORD_COUNT = BLOCK // LANES // 64
_PHILOX_TILE_SIZE = 256  # Eight counters for each thread repay the cost of locating the tile.


class DeviceMethod(NamedTuple):
    """`build_loop(writer)` returns `generate(tile, lane, shared)`, where `shared` points to a copy of `table`."""

    tile_size: int
    build_loop: Callable[[Writer], TileLoop]
    table: Array = np.empty(0)


@inline
def _compute_seed_word(tile: Tile, index: int) -> Words:
    a, b, c, d = compute_philox4x64(tile.key0, tile.key1, (index >> 2) + 1, tile.start // BLOCK)
    return to_vector((d if index & 1 else c) if index & 2 else (b if index & 1 else a))


@inline
def _seed_lane(tile: Tile, lane: int) -> _LaneState:
    a, b = _compute_seed_word(tile, lane), _compute_seed_word(tile, LANES + lane)
    return a, b, _compute_seed_word(tile, 2 * LANES + lane), to_vector(1)


@inline
def _draw_word(state: _LaneState) -> tuple[Words, _LaneState]:
    word, a, b, c = step_sfc64(state[0], state[1], state[2], state[3])
    return word, (a, b, c, state[3] + 1)


@inline
def _seek_lane(tile: Tile, lane: int) -> tuple[_LaneState, int, int]:
    """The state before the lane's first requested value, that value's index, and the number of requested values."""
    state = _seed_lane(tile, lane)
    first_step = (tile.first - lane + LANES - 1) // LANES
    for _ in range(first_step):
        state = _draw_word(state)[1]
    return state, first_step * LANES + lane, (tile.last - lane + LANES - 1) // LANES - first_step


def _build_polar_loop(writer: Writer) -> TileLoop:
    write_pair = writer.write_pair

    @inline
    def generate(tile: Tile, lane: int, _: Any) -> None:
        state = _seed_lane(tile, lane)
        end = 0
        while end < tile.last:
            word1, state = _draw_word(state)
            word2, state = _draw_word(state)
            v1, v2 = to_signed_uniform(word1), to_signed_uniform(word2)
            s = compute_squared_radius(v1, v2)
            is_accepted = to_scalar(s < 1.0)
            votes = collect_votes(is_accepted)
            index = end + 2 * count_votes(votes & ((1 << lane) - 1))
            end += 2 * count_votes(votes)
            if is_accepted & (tile.first <= index + 1) & (index < tile.last):
                f = sqrt(compute_squared_factor(reduce_log_argument(s)))
                write_pair(tile, index, v2 * f, v1 * f)

    return generate


def build_lane_inversion(inverse_cdf: InverseCdf) -> DeviceMethod:
    """For a formula with no shape parameter."""

    def build_loop(writer: Writer) -> TileLoop:
        write_value = writer.write_value

        @inline
        def generate(tile: Tile, lane: int, _: Any) -> None:
            state, first_index, count = _seek_lane(tile, lane)
            for step in range(count):
                word, state = _draw_word(state)
                write_value(tile, first_index + step * LANES, inverse_cdf(to_uniform(word), 0.0))

        return generate

    return DeviceMethod(BLOCK, build_loop)


def build_ziggurat(ziggurat: Ziggurat) -> DeviceMethod:
    """Slow values come last: a warp would otherwise wait for each, and one step in twenty has one."""
    widths, compute_fast_value, attempt_slow_value = ziggurat

    def build_loop(writer: Writer) -> TileLoop:
        write_value = writer.write_value

        @inline_before_typing
        def write_fast_values(tile: Tile, state: _LaneState, index: int, count: int, shared_widths: Pointer) -> Any:
            """Return the next state, and a mask of the slow steps."""
            slow_mask = 0
            for step in range(count):
                word, state = _draw_word(state)
                width = to_vector(shared_widths[to_scalar(word & (SLOT_COUNT - 1))])
                write_value(tile, index + step * LANES, compute_fast_value(word, width))
                slow_mask |= to_bitmask(is_slow(width)) << step
            return state, slow_mask

        @inline
        def generate(tile: Tile, lane: int, shared_widths: Pointer) -> None:
            state, first_index, count = _seek_lane(tile, lane)
            slow_bits = allocate_stack(_SLOW_WORD_COUNT, np.int64)  # One bit for each step.
            for i in range(_SLOW_WORD_COUNT):
                slow_bits[i] = 0
            slow_bytes = cast_pointer(slow_bits, np.uint8)
            for i in range(count >> 3):  # A fixed length lets the compiler interleave the steps.
                state, slow_bytes[i] = write_fast_values(tile, state, first_index + 8 * i * LANES, 8, shared_widths)
            if count & 7:
                index = first_index + (count & -8) * LANES
                state, slow_bytes[count >> 3] = write_fast_values(tile, state, index, count & 7, shared_widths)
            first_step, mask, attempt = 0, slow_bits[0], 0
            while True:  # One attempt in each iteration, so that the threads make theirs together.
                while mask == 0 and first_step + 64 < count:
                    first_step += 64
                    mask = slow_bits[first_step >> 6]
                if mask == 0:
                    return
                index = first_index + (first_step + count_trailing_zeros(mask)) * LANES
                counter = to_vector(tile.start + index + attempt * ATTEMPT_STRIDE)
                value, is_accepted = attempt_slow_value(tile.key0, tile.key1, counter)
                attempt += 1
                if to_scalar(is_accepted):
                    write_value(tile, index, value)
                    mask &= mask - 1
                    attempt = 0

        return generate

    return DeviceMethod(BLOCK, build_loop, widths)


def _build_philox_method(convert_words: Callable[[Words, Words], tuple[Floats, Floats]]) -> DeviceMethod:
    def build_loop(writer: Writer) -> TileLoop:
        write_pair = writer.write_pair

        @inline
        def generate(tile: Tile, lane: int, _: Any) -> None:
            index = (tile.first & -2) + 2 * lane
            while index < tile.last:
                word1, word2 = compute_philox4x32(tile.key0, tile.key1, to_vector((tile.start + index) >> 1))
                z0, z1 = convert_words(word1, word2)
                write_pair(tile, index, z0, z1)
                index += 2 * GROUP_SIZE

        return generate

    return DeviceMethod(_PHILOX_TILE_SIZE, build_loop)


def build_philox_inversion(inverse_cdf: InverseCdf) -> DeviceMethod:
    """For a formula with no shape parameter."""

    @inline
    def invert_words(word1: Words, word2: Words) -> tuple[Floats, Floats]:
        return inverse_cdf(to_uniform(word1), 0.0), inverse_cdf(to_uniform(word2), 0.0)

    return _build_philox_method(invert_words)


@inline
def _apply_box_muller(word1: Words, word2: Words) -> tuple[Floats, Floats]:
    radius = sqrt(minus_two_log(reduce_log_argument(to_complement(to_signed_uniform(word1)))))
    return to_cartesian(radius, to_signed_uniform(word2))


POLAR = DeviceMethod(BLOCK, _build_polar_loop)
PHILOX = _build_philox_method(_apply_box_muller)
