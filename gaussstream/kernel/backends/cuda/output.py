"""Writes a thread's values."""

from collections.abc import Callable
from typing import NamedTuple

from gaussstream.kernel.jit import inline
from gaussstream.kernel.vector import Floats

from ..cpu.memory import offset_pointer
from ..cpu.output import OutputTransform
from .threads import Pointer, is_aligned, store_values


class Tile(NamedTuple):
    """Consecutive values of a stream that share a state. One group writes those from `first` to `last`."""

    key0: int
    key1: int
    start: int  # The offset of its value 0, a multiple of the method's tile size.
    first: int
    last: int  # Exclusive.
    out: Pointer  # To the bytes of value 0.
    item_size: int
    parameters: tuple[float, ...]  # Of the output transform.


class Writer(NamedTuple):
    """`write_value(tile, index, z)` requires that the index is in range. `write_pair(tile, index, z0, z1)` tests it."""

    write_value: Callable[[Tile, int, Floats], None]
    write_pair: Callable[[Tile, int, Floats, Floats], None]


def build_writer(transform: OutputTransform) -> Writer:
    apply = transform.apply

    @inline
    def write_value(tile: Tile, index: int, z: Floats) -> None:
        store_values(offset_pointer(tile.out, index * tile.item_size), tile.item_size, (apply(z, tile.parameters),))

    @inline
    def write_pair(tile: Tile, index: int, z0: Floats, z1: Floats) -> None:
        """The index is even, and at least one of the two values is in range."""
        x0, x1 = apply(z0, tile.parameters), apply(z1, tile.parameters)
        address = offset_pointer(tile.out, index * tile.item_size)
        has_first, has_second = index >= tile.first, index + 1 < tile.last
        if has_first & has_second & is_aligned(tile.out, 2 * tile.item_size):
            store_values(address, tile.item_size, (x0, x1))
            return
        if has_first:
            store_values(address, tile.item_size, (x0,))
        if has_second:
            store_values(offset_pointer(address, tile.item_size), tile.item_size, (x1,))

    return Writer(write_value, write_pair)
