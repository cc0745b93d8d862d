"""A spec's values at any offset. The generator, the server and Dask all get theirs here."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from gaussstream.kernel.rounding import call_with_default_rounding, is_rounding_default
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.fields.index import Index

from .builder import Pipeline
from .stages.sobol import Sobol
from .stages.window import gather_window


class Sampler:
    """Immutable, so any number of threads may call `fill`. Building one factors `cov`, which can be slow."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._pipeline = Pipeline(spec) if is_rounding_default() else call_with_default_rounding(Pipeline, spec)
        self.stage = self._pipeline.rows
        if spec.window is not None:
            full_index = [range(spec.max_rows), *map(range, spec.row_shape)]
            self.stage = self._pipeline.build_window(self._map_through_select(full_index))

    def fill(self, offset: int, out: Array) -> None:
        """Write the values from `offset` on into a flat, contiguous array of the spec's dtype."""
        if not is_rounding_default():
            call_with_default_rounding(self.fill, offset, out)
        elif len(out) > self.stage.tile:
            self.stage.fill_in_tiles(offset, out)
        elif len(out):
            self.stage.fill(offset, out)

    def __reduce__(self) -> tuple[Any, ...]:
        """Stages refer to compiled code. The spec caches the factor of `cov`, so rebuilding them is fast."""
        return type(self), (self._spec,)

    def get_sobol_stages(self) -> list[Sobol]:
        """For method="sobol" only: one for each level of a bridge."""
        return [stage for stage in self._pipeline.noises if isinstance(stage, Sobol)]

    def with_index(self, index: Index) -> Self:
        """A sampler that can only `fill`, with the values at an index that contains no array and is not empty."""
        sampler = object.__new__(type(self))
        sampler.stage = self._pipeline.build_window(self._map_through_select(index.resolved))
        return sampler

    def read_index(self, index: Index) -> Array:
        """Flat, in the order of the index's own axes."""
        out = np.empty(index.size, self._spec.dtype)
        if out.size and (row := self._find_first_whole_row(index)) is not None:
            self.fill(row * self._spec.row_size, out)
        elif out.size and index.array_axis is None:
            self.with_index(index).fill(0, out)
        elif out.size:
            call_with_default_rounding(
                gather_window, self._pipeline.rows, self._spec.shape, self._map_through_select(index.resolved), out
            )
        return out

    def _find_first_whole_row(self, index: Index) -> int | None:
        """Consecutive whole rows need no window."""
        rows = index.resolved[0]
        if isinstance(rows, int):
            rows = range(rows, rows + 1)
        if index.array_axis is None and isinstance(rows, range) and rows.step == 1:
            return rows.start if index.size == len(rows) * self._spec.row_size else None
        return None

    def _map_through_select(self, resolved: Sequence[Any]) -> list[Any]:
        """A range or an array for the rows and each axis of `shape`, from an index into the delivered rows."""
        inner = iter(resolved)
        axes = []
        for outer in [range(self._spec.max_rows), *(self._spec.window or map(range, self._spec.shape))]:
            if isinstance(outer, int):
                axes.append(range(outer, outer + 1))
                continue
            item = next(inner)
            if isinstance(item, int):
                item = range(item, item + 1)
            if isinstance(item, range):
                item = outer[item.start : item.stop : item.step]
            elif (outer.start, outer.step) != (0, 1):
                item = outer.start + outer.step * item
            axes.append(item)
        return axes
