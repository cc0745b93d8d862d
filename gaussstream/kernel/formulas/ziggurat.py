"""McFarland's modified ziggurat (2016): equal-area layers that lie wholly under the density, and a remainder.

A word's low bits select a slot. Nearly every slot is a layer, whose width times a uniform is the value. The other slots
are slow: they sample the remainder by rejection, from Philox alone.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import inline
from ..lookup import define_lookup
from ..vector import Floats, Words, as_floats, as_words, fabs, fma, minimum, where
from .elementary import exp, log
from .philox import compute_philox4x32
from .uniforms import to_signed_uniform, to_uniform

SLOT_COUNT = 2048
_TABLE_DIRECTORY = Path(__file__).parents[1] / "ziggurat_tables"  # Written by scripts/derive_ziggurats.py.


class Ziggurat(NamedTuple):
    """With `width = widths[word & (SLOT_COUNT - 1)]`, a value is `compute_fast_value(word, width)`.

    If `is_slow(width)`, it is instead the first accepted value of `attempt_slow_value(key0, key1, counters)`, which
    returns values and a mask of the accepted ones. Attempt a = 0, 1, ... has the counter offset + a·ATTEMPT_STRIDE.
    """

    widths: NDArray[np.float64]
    compute_fast_value: Callable[[Words, Floats], Floats]
    attempt_slow_value: Callable[[int, int, Words], tuple[Floats, Any]]


@inline
def is_slow(width: Floats) -> Any:
    return width <= 0.0


def _build_ziggurat(name: str, compute_density: Callable[[Floats], Floats], limit: float, is_signed: bool) -> Ziggurat:
    """Magnitudes stay below `limit`, on which the checks for overflow rely."""
    *columns, aliases = np.load(_TABLE_DIRECTORY / f"{name}.npy")
    get_left, get_bottom, get_base, get_height, get_threshold = map(define_lookup, columns)
    get_alias = define_lookup(aliases.astype(np.int64))
    convert_word = to_signed_uniform if is_signed else to_uniform
    sign_mask = -(2**63) if is_signed else 0

    @inline
    def compute_fast_value(word: Words, width: Floats) -> Floats:
        return width * convert_word(word)

    @inline
    def attempt_slow_value(key0: int, key1: int, counters: Words) -> tuple[Floats, Any]:
        """A uniform point in an envelope: a triangle beside a layer, or an exponential curve over the tail."""
        word1, word2 = compute_philox4x32(key0, key1, counters)
        slot = word1 & (SLOT_COUNT - 1)
        keeps_slot = to_uniform(word2 << 52) < get_threshold(slot)
        cell = as_words(where(keeps_slot, as_floats(slot), as_floats(get_alias(slot))))
        u, v, bottom = to_uniform(word1), to_uniform(word2), get_bottom(cell)
        is_tail = bottom <= 0.0
        x = fma(get_base(cell), where(is_tail, 0.0 - log(u), minimum(u, v)), get_left(cell))
        y = fma(get_height(cell), where(is_tail, u * v, fabs(u - v)), bottom)
        return as_floats(as_words(x) | ((word1 << 52) & sign_mask)), (y < compute_density(x)) & (x < limit)

    return Ziggurat(columns[0], compute_fast_value, attempt_slow_value)


@inline
def _compute_normal_density(x: Floats) -> Floats:
    return exp(-0.5 * x * x)


@inline
def _compute_exponential_density(x: Floats) -> Floats:
    return exp(0.0 - x)


NORMAL_ZIGGURAT = _build_ziggurat("normal", _compute_normal_density, limit=12.0, is_signed=True)
EXPONENTIAL_ZIGGURAT = _build_ziggurat("exponential", _compute_exponential_density, limit=37.0, is_signed=False)
