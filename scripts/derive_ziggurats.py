"""Write the tables in gaussstream/kernel/ziggurat_tables. They determine the streams' bits, and must never change.

docs/internals/algorithm-ziggurat.md defines their rows.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
from numpy.typing import NDArray

SLOT_COUNT = 2048
UNITS_PER_SLOT = 4096  # The resolution of the alias table's thresholds.
PRECISION_BITS = 160
TABLE_DIRECTORY = Path(__file__).parents[1] / "gaussstream/kernel/ziggurat_tables"


class Density(NamedTuple):
    """A decreasing, log-concave f on x ≥ 0 with f(0) = 1."""

    evaluate: Callable[[mp.mpf], mp.mpf]
    compute_decay_rate: Callable[[mp.mpf], mp.mpf]  # -f'(x)/f(x)
    inflection: int  # f is concave below this x, and convex above it.


DENSITIES = {
    "normal": Density(lambda x: mp.exp(-x * x / 2), lambda x: x, inflection=1),
    "exponential": Density(lambda x: mp.exp(-x), lambda x: mp.mpf(1), inflection=0),
}


def find_next_width(density: Density, area: mp.mpf, bottom: mp.mpf, x: mp.mpf) -> mp.mpf | None:
    """The largest root below x of x·(f(x) - bottom) = area, by Newton's method. None if no such rectangle fits."""
    while True:
        y = density.evaluate(x)
        slope = y - bottom - x * y * density.compute_decay_rate(x)
        if slope >= 0:  # The iteration has passed the largest rectangle.
            return None
        step = (x * (y - bottom) - area) / slope
        x -= step
        if abs(step) < 1e-30:
            return x


def stack_layers(density: Density) -> list[mp.mpf]:
    """The widths of rectangles under f that each have 1/SLOT_COUNT of its area, from the bottom up."""
    area = mp.quad(density.evaluate, [0, mp.inf]) / SLOT_COUNT
    upper_bound = next(mp.mpf(x) / 8 for x in range(8, 800) if x / 8 * density.evaluate(mp.mpf(x) / 8) < area)
    widths = [find_next_width(density, area, mp.mpf(0), upper_bound)]
    while width := find_next_width(density, area, density.evaluate(widths[-1]), widths[-1]):
        widths.append(width)
    return widths


def enclose_overhang(density: Density, left: mp.mpf, right: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
    """The base and the area of the smallest right triangle at (left, f(right)) that is parallel to f's chord there,
    and contains the region under f.
    """
    base, height = right - left, density.evaluate(left) - density.evaluate(right)

    def compute_slope_difference(x: mp.mpf) -> mp.mpf:
        return height / base - density.evaluate(x) * density.compute_decay_rate(x)

    scale = 1
    concave_end = min(right, density.inflection)
    if left < concave_end and compute_slope_difference(left) > 0 > compute_slope_difference(concave_end):
        tangent = mp.findroot(compute_slope_difference, (left, concave_end), solver="anderson")
        scale = (tangent - left) / base + (density.evaluate(tangent) - density.evaluate(right)) / height
    return scale * base, scale**2 * base * height / 2


def build_alias_table(unit_counts: list[int]) -> tuple[list[float], list[int]]:
    """Walker's thresholds and aliases, in exact arithmetic."""
    remaining, aliases = list(unit_counts), list(range(SLOT_COUNT))
    small = [slot for slot, count in enumerate(remaining) if count < UNITS_PER_SLOT]
    large = [slot for slot, count in enumerate(remaining) if count >= UNITS_PER_SLOT]
    while small:
        slot = small.pop()
        aliases[slot] = large[-1]
        remaining[large[-1]] -= UNITS_PER_SLOT - remaining[slot]
        if remaining[large[-1]] < UNITS_PER_SLOT:
            small.append(large.pop())
    return [count / UNITS_PER_SLOT for count in remaining], aliases


def derive_table(density: Density) -> NDArray[Any]:
    widths = stack_layers(density)
    bottoms = [0, *map(density.evaluate, widths)]
    tail_base = 1 / density.compute_decay_rate(widths[0])
    envelopes = [(tail_base, tail_base * bottoms[1])]
    envelopes += [enclose_overhang(density, left, right) for left, right in zip([*widths[1:], 0], widths, strict=True)]
    bases, areas = zip(*envelopes, strict=True)

    # Each envelope grows in height to a whole number of units, so that the alias table is exact.
    total_units = SLOT_COUNT * UNITS_PER_SLOT
    unit_area = mp.fsum(areas) / (total_units - len(areas))
    unit_counts = [int(mp.ceil(area / unit_area)) for area in areas]
    unit_counts[0] += total_units - sum(unit_counts)
    heights = [2 * count * unit_area / base for count, base in zip(unit_counts, bases, strict=True)]
    heights[0] /= 2  # The tail's envelope is not a triangle.

    table = np.zeros((6, SLOT_COUNT), "<f8")
    alias_table = build_alias_table(unit_counts + [0] * (SLOT_COUNT - len(unit_counts)))
    rows: list[Sequence[Any]] = [widths, bottoms, bases, heights, *alias_table]
    for row, values in zip(table, rows, strict=True):
        row[: len(values)] = [float(value) for value in values]
    return table


if __name__ == "__main__":
    mp.mp.prec = PRECISION_BITS
    for name, density in DENSITIES.items():
        np.save(TABLE_DIRECTORY / f"{name}.npy", derive_table(density))
