"""The polar method's loops: compact the accepted candidates, then transform them."""

from typing import Any

from gaussstream.kernel.formulas.elementary import reduce_log_argument
from gaussstream.kernel.formulas.polar import compute_squared_factor, compute_squared_radius
from gaussstream.kernel.formulas.uniforms import to_signed_uniform
from gaussstream.kernel.jit import inline, inline_before_typing, subroutine
from gaussstream.kernel.vector import sqrt, to_bitmask

from ..batches import BATCH, PairGather, SamplingMethod, prefetch_next_batch
from ..memory import (
    Pointer,
    compress_store_pairs,
    load,
    load_log_argument,
    load_pairs,
    offset_pointer,
    round_up_to_width,
    store,
    store_log_argument,
)
from ..simd import WIDTH, splat, unpack_even, unpack_odd
from .lanes import BLOCK, COUNTER, LANES, STATE_SIZE, draw_words, seed_lanes

_BATCH_PAIRS = BATCH // 2
_MAX_EXCESS_PAIRS = 2 * LANES  # A draw overshoots by fewer pairs than this.
_PAIR_BUFFER_SIZE = 2 * (_BATCH_PAIRS + _MAX_EXCESS_PAIRS + 2 * WIDTH)
_SCRATCH_SIZE = _PAIR_BUFFER_SIZE + 4 * (_BATCH_PAIRS + 2 * WIDTH)
_ACCEPTED_COUNT = STATE_SIZE  # Indices into the state: the number of accepted pairs,
_BATCH_START = STATE_SIZE + 1  # and for `_collect_pairs`, the offset of their batch.


@inline
def _pad_pairs(pairs: Pointer, end: int) -> None:
    """`_transform_pairs` reads ahead, and uninitialised memory could contain slow subnormals."""
    for i in range(0, 4 * WIDTH, WIDTH):
        store(pairs, end + i, splat(0.5))


@subroutine
def _accept_candidates(state: Pointer, pairs: Pointer, key0: int, key1: int, start: int, count: int) -> None:
    """Store at least `count` accepted candidates of the batch at `start`, each as (v2, v1)."""
    if start % BLOCK == 0:
        seed_lanes(state, key0, key1, start // BLOCK)
        end = 0
    else:  # Pairs beyond the last batch begin this one. A fixed length keeps the copy free of branches.
        end = 2 * (state[_ACCEPTED_COUNT] - _BATCH_PAIRS)
        for i in range(0, 2 * _MAX_EXCESS_PAIRS, WIDTH):
            store(pairs, i, load(pairs, 2 * _BATCH_PAIRS + i))

    counter = state[COUNTER]
    counters = splat(counter)
    # Stores run one iteration late: by then their addresses are known, and later loads need not wait for them.
    previous1 = previous2 = splat(0.5)
    accepted_mask = 0
    while end < 2 * count:
        for lane in range(0, LANES, WIDTH):
            word1, word2 = draw_words(state, lane, counters)
            v1, v2 = to_signed_uniform(word1), to_signed_uniform(word2)
            end = compress_store_pairs(pairs, end, previous2, previous1, accepted_mask)
            previous1 = v1
            previous2 = v2
            accepted_mask = to_bitmask(compute_squared_radius(v1, v2) < 1.0)
        counter += 2
        counters = counters + 2
    end = compress_store_pairs(pairs, end, previous2, previous1, accepted_mask)
    state[COUNTER] = counter
    state[_ACCEPTED_COUNT] = end // 2
    _pad_pairs(pairs, end)


@subroutine
def _transform_pairs(pairs: Pointer, count: int, out: Pointer) -> None:
    """Multiply each stored (v2, v1) by its f."""
    reduced = offset_pointer(pairs, _PAIR_BUFFER_SIZE)
    for i in range(0, count + 2 * WIDTH, WIDTH):
        low = load(pairs, 2 * i)
        high = load(pairs, 2 * i + WIDTH)
        s = compute_squared_radius(unpack_odd(low, high), unpack_even(low, high))
        store_log_argument(reduced, i, reduce_log_argument(s))
        prefetch_next_batch(out, i, WIDTH)
    # Software pipelining: f is computed one iteration before its use, and f² two.
    f = sqrt(compute_squared_factor(load_log_argument(reduced, 0)))
    f_squared = compute_squared_factor(load_log_argument(reduced, WIDTH))
    for i in range(0, count, WIDTH):
        store(out, 2 * i, load(pairs, 2 * i) * unpack_even(f, f))
        store(out, 2 * i + WIDTH, load(pairs, 2 * i + WIDTH) * unpack_odd(f, f))
        f = sqrt(f_squared)
        f_squared = compute_squared_factor(load_log_argument(reduced, i + 2 * WIDTH))
        prefetch_next_batch(out, count + i, WIDTH)


@subroutine
def _transform_without_spare(pairs: Pointer, count: int, out: Pointer) -> None:
    """Only v1·f, of each stored (v2, v1)."""
    reduced = offset_pointer(pairs, _PAIR_BUFFER_SIZE)
    for i in range(0, count + WIDTH, WIDTH):
        v2, v1 = load_pairs(pairs, 2 * i)
        store_log_argument(reduced, i, reduce_log_argument(compute_squared_radius(v1, v2)))
        store(pairs, i, v1)
    f_squared = compute_squared_factor(load_log_argument(reduced, 0))
    for i in range(0, count, WIDTH):
        store(out, i, load(pairs, i) * sqrt(f_squared))
        f_squared = compute_squared_factor(load_log_argument(reduced, i + WIDTH))
        prefetch_next_batch(out, i, WIDTH)


@inline_before_typing
def _generate_with_spare(
    state: Pointer, pairs: Pointer, key0: int, key1: int, _: Any, start: int, first: int, last: int, z: Pointer
) -> None:
    count = round_up_to_width((last + 1) >> 1)
    _accept_candidates(state, pairs, key0, key1, start, count)
    if first < last:
        _transform_pairs(pairs, count, z)


@inline_before_typing
def _generate_without_spare(
    state: Pointer, pairs: Pointer, key0: int, key1: int, _: Any, start: int, first: int, last: int, z: Pointer
) -> None:
    count = round_up_to_width(last)
    _accept_candidates(state, pairs, key0, key1, start, count)
    if first < last:
        _transform_without_spare(pairs, count, z)


@inline
def _collect_pairs(
    state: Pointer, pairs: Pointer, key0: int, key1: int, offset: int, count: int, collected: Pointer, index: int
) -> None:
    start = offset - offset % BATCH
    if start != state[_BATCH_START]:
        block_start = start - start % BLOCK
        next_start = state[_BATCH_START] + BATCH if block_start <= state[_BATCH_START] < start else block_start
        for batch_start in range(next_start, start + 1, BATCH):
            _accept_candidates(state, pairs, key0, key1, batch_start, _BATCH_PAIRS)
        state[_BATCH_START] = start
    for i in range(0, count, WIDTH):
        store(collected, index + i, load(pairs, offset - start + i))


@inline
def _transform_collected(collected: Pointer, key0: int, key1: int, count: int, z: Pointer) -> None:
    _pad_pairs(collected, count)
    _pad_pairs(collected, count + 2 * WIDTH)  # The count is rounded up.
    _transform_pairs(collected, round_up_to_width(count // 2), z)


POLAR = SamplingMethod(
    "polar", _generate_with_spare, BLOCK, _SCRATCH_SIZE, pair_gather=PairGather(_collect_pairs, _transform_collected)
)
POLAR_STATELESS = SamplingMethod(
    "polar-stateless", _generate_without_spare, BLOCK, _SCRATCH_SIZE, batch_size=_BATCH_PAIRS
)
