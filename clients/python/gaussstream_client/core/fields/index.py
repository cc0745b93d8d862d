"""Indices with NumPy's semantics: integers, slices with positive steps and `...`, as objects or as text."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .checks import MAX_AXES, Array
from .text import format_value

_ITEM_PATTERN = re.compile(r"\.\.\.|-?\d{1,20}|(-?\d{1,20})?:(-?\d{1,20})?(:(-?\d{1,20})?)?", re.ASCII)
_ITEM_REQUIREMENT = "must contain integers, slices with positive steps, and ..."
_MAX_MAGNITUDE = 2**62  # It exceeds the length of every axis, and fits in int64.


def _clamp_integer(name: str, value: Any) -> int:
    if type(value) is int and -_MAX_MAGNITUDE <= value <= _MAX_MAGNITUDE:
        return value
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} {_ITEM_REQUIREMENT}, not {type(value).__name__}")
    return max(min(operator.index(value), _MAX_MAGNITUDE), -_MAX_MAGNITUDE)


def _check_item(name: str, item: Any, allow_arrays: bool) -> Any:
    if item is ...:
        return item
    if isinstance(item, slice):
        start = None if item.start is None else _clamp_integer(name, item.start)
        stop = None if item.stop is None else _clamp_integer(name, item.stop)
        step = None if item.step is None else _clamp_integer(name, item.step)
        if step is not None and step < 1:
            raise ValueError(f"{name} must have positive steps, not {step}")
        return slice(start, stop, step)
    if not isinstance(item, (list, tuple, range)) and getattr(item, "ndim", 0) == 0:
        return _clamp_integer(name, item)
    if not allow_arrays:
        raise TypeError(f"{name} {_ITEM_REQUIREMENT}: an array is supported only in the index of a Generator")
    array = np.asarray(item)
    if array.dtype.kind not in "iu" and (array.size or isinstance(item, np.ndarray)):
        raise TypeError(f"an array in an {name} must contain integers, not dtype {array.dtype.name}")
    if array.dtype == np.uint64:
        array = np.minimum(array, _MAX_MAGNITUDE)
    return array.astype(np.int64, copy=False)


def _parse_item(text: str) -> Any:
    if text == "...":
        return ...
    bounds = [int(bound) if bound else None for bound in text.split(":")]
    return slice(*bounds) if len(bounds) > 1 else bounds[0]


def parse_items(name: str, index: Any, allow_arrays: bool = False) -> list[Any]:
    """Split an index, or its text, into validated items."""
    if isinstance(index, str):
        texts = index.replace(" ", "").removesuffix(",").split(",", MAX_AXES + 2)
        if not all(map(_ITEM_PATTERN.fullmatch, texts)):
            raise ValueError(f"{name} {_ITEM_REQUIREMENT}, comma-separated as in 64:128,:64, not {format_value(index)}")
        index = tuple(map(_parse_item, texts))
    return [_check_item(name, item, allow_arrays) for item in (index if isinstance(index, tuple) else (index,))]


def _format_items(items: Sequence[Any]) -> str:
    texts = []
    for item in items:
        if isinstance(item, slice):
            bounds = [item.start, item.stop] if item.step is None else [item.start, item.stop, item.step]
            texts.append(":".join("" if bound is None else str(bound) for bound in bounds))
        else:
            texts.append("..." if item is ... else str(item))
    return ",".join(texts) or "..."


def check_select(name: str, value: Any) -> str:
    return _format_items(parse_items(name, value))


def resolve_items(name: str, items: Sequence[Any], shape: Sequence[int]) -> list[range | int | Array]:
    """Return the selection for each axis, with every index non-negative and in bounds."""
    ellipses = [i for i, item in enumerate(items) if item is ...]
    missing_count = len(shape) - len(items) + len(ellipses)
    if len(ellipses) > 1:
        raise IndexError(f"{name} may contain only one ellipsis, not {len(ellipses)}")
    if missing_count < 0:
        raise IndexError(f"{name} has too many items: {len(items) - len(ellipses)} for {len(shape)} axes")
    split = ellipses[0] if ellipses else len(items)
    resolved: list[range | int | Array] = []
    for item, length in zip([*items[:split], *[slice(None)] * missing_count, *items[split + 1 :]], shape, strict=True):
        if isinstance(item, slice):
            selected = range(length)[item]
            resolved.append(selected if len(selected) > 1 else range(selected.start, selected.start + len(selected)))
            continue
        low, high = (item, item) if isinstance(item, int) else (item.min(initial=0), item.max(initial=-1))
        if low < -length or high >= length:
            raise IndexError(f"{name} {low if low < -length else high} is out of bounds for an axis of length {length}")
        resolved.append(item % length if low < 0 else item)
    return resolved


def compute_shape(resolved: Sequence[range | int | Array]) -> tuple[int, ...]:
    """Return the shape of a selection, without moving an index array's axes to the front."""
    shape: list[int] = []
    for item in resolved:
        if isinstance(item, range):
            shape.append(len(item))
        elif not isinstance(item, int):
            shape += item.shape
    return tuple(shape)


@dataclass(eq=False)
class Index:
    """An index into a stream's rows."""

    resolved: list[range | int | Array]  # The selection of rows, and then one for each axis of a row.
    shape: tuple[int, ...]
    array_axis: int | None  # The axis that an array indexes, if any.
    is_array_first: bool  # NumPy moves an array's axes to the front if a slice separates it from an integer.

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def text(self) -> str:
        return _format_items([slice(x.start, x.stop, x.step) if isinstance(x, range) else x for x in self.resolved])

    def reshape_result(self, values: Array) -> Any:
        """Convert the flat values at this index to the array or scalar that NumPy would return."""
        values = values.reshape(self.shape)
        if self.array_axis is not None and self.is_array_first:
            first_axis = len(compute_shape(self.resolved[: self.array_axis]))
            axis_count = np.ndim(self.resolved[self.array_axis])
            return np.moveaxis(values, range(first_axis, first_axis + axis_count), range(axis_count))
        return values if self.shape else values[()]


def parse_index(index: Any, row_shape: tuple[int, ...], row_count: int, has_stop: bool, allow_arrays: bool) -> Index:
    """Unless the stream has a `stop`, a slice of rows must have an explicit end."""
    items = parse_items("index", index, allow_arrays)
    rows = items[0] if items else ...
    if rows is ...:
        rows = items[1] if len(items) > len(row_shape) + 1 else slice(None)
    if isinstance(rows, slice):
        if not has_stop and (rows.stop is None or rows.stop > row_count):
            raise IndexError(f"a slice of rows needs an end of at most {row_count}, not {rows.stop}")
        min_row = min(rows.start or 0, rows.stop or 0)
    else:
        min_row = rows if isinstance(rows, int) or rows is ... else rows.min(initial=0)
    if min_row is not ... and min_row < 0:
        raise IndexError(f"row index {min_row} is negative; rows are counted from the start of the stream")
    resolved = resolve_items("index", items, (row_count, *row_shape))

    array_axes = [i for i, item in enumerate(resolved) if isinstance(item, np.ndarray)]
    if len(array_axes) > 1:
        raise IndexError(f"an index may contain only one array, not {len(array_axes)}")
    if not array_axes:
        return Index(resolved, compute_shape(resolved), None, False)
    advanced = [i for i, item in enumerate(items) if isinstance(item, int | np.ndarray)]
    return Index(resolved, compute_shape(resolved), array_axes[0], advanced[-1] - advanced[0] >= len(advanced))
