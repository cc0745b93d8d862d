"""A block's uniforms: sixteen SFC64 generators, seeded by Philox4x64-10 from the key and the block's index."""

from collections.abc import Callable

from gaussstream.kernel.formulas.philox import compute_philox4x64
from gaussstream.kernel.formulas.sfc64 import step_sfc64
from gaussstream.kernel.jit import inline, subroutine
from gaussstream.kernel.vector import Floats, Words

from ..memory import Pointer, load, store
from ..simd import WIDTH, splat

LANES = 16
BLOCK = 8192  # In values.
# The state is the words a, b and c of every lane, and then the counter that they share.
COUNTER = 3 * LANES
STATE_SIZE = COUNTER + 1


@subroutine
def seed_lanes(state: Pointer, key0: int, key1: int, block: int) -> None:
    state[COUNTER] = 1
    for i in range(COUNTER // 4):
        a, b, c, d = compute_philox4x64(key0, key1, i + 1, block)
        state[4 * i], state[4 * i + 1], state[4 * i + 2], state[4 * i + 3] = a, b, c, d


@inline
def _store_state(state: Pointer, lane: int, a: Words, b: Words, c: Words) -> None:
    store(state, lane, a)
    store(state, LANES + lane, b)
    store(state, 2 * LANES + lane, c)


@inline
def draw_words(state: Pointer, lane: int, counter: Words) -> tuple[Words, Words]:
    """Two words from each lane of one register. After all lanes, the caller increases the counter by 2."""
    word1, a, b, c = step_sfc64(load(state, lane), load(state, LANES + lane), load(state, 2 * LANES + lane), counter)
    word2, a, b, c = step_sfc64(a, b, c, counter + 1)
    _store_state(state, lane, a, b, c)
    return word1, word2


@subroutine
def draw_batch_words(state: Pointer, key0: int, key1: int, start: int, count: int, words: Pointer) -> None:
    """At least `count` words of the batch at offset `start`. Step s of lane l is word LANES·s + l of its block."""
    if start % BLOCK == 0:
        seed_lanes(state, key0, key1, start // BLOCK)
    for lane in range(0, LANES, 2 * WIDTH):  # The states of two registers of lanes fit in the other registers.
        other = lane + WIDTH
        a, b, c = load(state, lane), load(state, LANES + lane), load(state, 2 * LANES + lane)
        d, e, f = load(state, other), load(state, LANES + other), load(state, 2 * LANES + other)
        counters = splat(1 + start % BLOCK // LANES)
        for i in range(0, count, LANES):
            word, a, b, c = step_sfc64(a, b, c, counters)
            store(words, i + lane, word)
            word, d, e, f = step_sfc64(d, e, f, counters)
            store(words, i + other, word)
            counters = counters + 1
        _store_state(state, lane, a, b, c)
        _store_state(state, other, d, e, f)


def build_lane_loop(
    store_uniforms: Callable[[Pointer, int, int, Floats, Floats], None], convert_word: Callable[[Words], Floats]
) -> Callable[..., None]:
    """For a method that rejects nothing. The result draws at least `count` pairs, for the batch at offset `start`.

    `store_uniforms(out, first_pair, lane, v1, v2)` stores one register's pairs. `first_pair` is a multiple of LANES.
    """

    @subroutine
    def draw_pairs(state: Pointer, key0: int, key1: int, start: int, count: int, out: Pointer) -> None:
        if start % BLOCK == 0:
            seed_lanes(state, key0, key1, start // BLOCK)
        counter = state[COUNTER]
        counters = splat(counter)
        for first_pair in range(0, count, LANES):
            for lane in range(0, LANES, WIDTH):
                word1, word2 = draw_words(state, lane, counters)
                store_uniforms(out, first_pair, lane, convert_word(word1), convert_word(word2))
            counter += 2
            counters = counters + 2
        state[COUNTER] = counter

    return draw_pairs
