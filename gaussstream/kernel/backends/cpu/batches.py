"""The interface of a sampling method, and the size of the batches that it works in.

A batch fits the L1 cache, and a method makes several short passes over it: one long dependency chain would leave
most execution units idle.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from gaussstream.kernel.jit import inline

from .memory import CACHE_LINE, Pointer, prefetch
from .simd import WIDE

BATCH = 1024
PADDED_BATCH = BATCH + WIDE
STATE_WORDS = 64
# Indices into a kernel's parameters. Those of its sampling method start at METHOD_PARAMETERS.
SHIFT, SCALE, LOW, HIGH, METHOD_PARAMETERS = range(5)
PARAMETER_COUNT = METHOD_PARAMETERS + 4
_LINE_VALUES = CACHE_LINE // 8


class PairGather(NamedTuple):
    """For a method whose values come in pairs: two steps, so that only requested pairs pay for the transform.

    `collect(state, scratch, key0, key1, offset, count, collected, index)` stores the inputs of `count` values, which
    start at `offset` and lie in one batch. It keeps its position in `state`, whose words are initially -1.
    `transform(collected, key0, key1, count, z)` generates the `count` collected values. All these numbers are even.
    """

    collect: Callable[..., None]
    transform: Callable[..., None]


class SamplingMethod(NamedTuple):
    """How a stream's standard values are generated.

    `generate(state, scratch, key0, key1, parameters, start, first, last, z)` writes `z[first:last]`, the values from
    offset `start + first` on. It may write the rest of the batch too, and `z` may be `scratch`. Batches come in order
    from a multiple of `block_size`, so `state` can carry over; for a batch that is only skipped, `first >= last`.
    """

    name: str
    generate: Callable[..., None]
    block_size: int
    scratch_size: int
    batch_size: int = BATCH
    # `gather_values(scratch, key0, key1, parameters, offsets, count, z)`, if the method has no start cost.
    gather_values: Any = None
    pair_gather: PairGather | None = None
    # `invert(u, count, parameters, workspace, out)`, if each value is a function of one uniform.
    invert: Any = None
    # The `sample` function of rejection.py, if each value may have its own parameter.
    generate_varying: Any = None
    # `build_fill(name, transform)`, if the method has a faster kernel than fill.py builds from `generate`.
    build_fill: Any = None


@inline
def prefetch_next_batch(z: Pointer, i: int, count: int) -> None:
    """Prefetch the memory one batch after `z[i : i + count]`, so that it arrives during the arithmetic.

    Stores alone would stall on it, and so would many consecutive prefetches. A method spreads these over its passes.
    """
    for line in range(0, count, _LINE_VALUES):
        prefetch(z, BATCH + i + line)
