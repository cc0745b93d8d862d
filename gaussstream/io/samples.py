"""Reads the numbers in a text, .npy or raw file as flat chunks."""

import io
import itertools
import math
import sys
import tokenize
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np

from gaussstream_client.core.fields import Array

from .columns import ALL_COLUMNS, read_numbers
from .table import TextOptions, open_table

FINITE_BOUNDS = (-sys.float_info.max, sys.float_info.max)
CHUNK_SIZE = 2**17  # The unit is values.


def _describe_bounds_error(value: float, bounds: tuple[float, float]) -> str:
    if not math.isfinite(value):
        return f"the value is {value}; expected a finite number"
    return f"{value} is outside [{bounds[0]:g}, {bounds[1]:g}]; pass the input's range as --range LOW HIGH"


def validate_chunks(chunks: Iterable[Array], bounds: tuple[float, float]) -> Iterator[Array]:
    """Yield the chunks as float64. Raise if a value is outside `bounds`, or if there are no values."""
    offset = 0
    for chunk in chunks:
        values = np.array(chunk, np.float64)
        invalid_indices = np.flatnonzero(~((values >= bounds[0]) & (values <= bounds[1])))
        if invalid_indices.size:
            index = invalid_indices[0]
            raise ValueError(f"index {offset + index}: {_describe_bounds_error(float(values[index]), bounds)}")
        offset += values.size
        yield values
    if not offset:
        raise ValueError("the file contains no numbers; expected at least 1")


def read_text(
    file: io.BufferedReader, options: TextOptions, selector: str | None, bounds: tuple[float, float]
) -> Iterator[Array]:
    """`bounds` is checked here so that the error can include the line number."""
    low, high = bounds
    with open_table(file, options) as table:
        numbers = read_numbers(table, selector, options)
        while True:
            values = []
            for row, value in itertools.islice(numbers, CHUNK_SIZE):
                if not low <= value <= high:
                    raise row.build_error(_describe_bounds_error(value, bounds))
                values.append(value)
            if not values:
                return
            yield np.array(values)


def read_binary_values(file: BinaryIO, dtype: np.dtype[Any], count: int | None) -> Iterator[Array]:
    """Read `count` values, or all remaining values if `count` is None."""
    total_bytes = 0
    while count is None or total_bytes < count * dtype.itemsize:
        chunk_size = CHUNK_SIZE if count is None else min(CHUNK_SIZE, count - total_bytes // dtype.itemsize)
        data = file.read(chunk_size * dtype.itemsize)
        total_bytes += len(data)
        if len(data) % dtype.itemsize or (count is not None and len(data) < chunk_size * dtype.itemsize):
            expected = f"a multiple of {dtype.itemsize}" if count is None else count * dtype.itemsize
            raise ValueError(
                f"the data has {total_bytes} bytes; expected {expected}: the file is truncated, or is not {dtype.name}"
            )
        if not data:
            return
        yield np.frombuffer(data, dtype)


def is_npy(file: io.BufferedReader) -> bool:
    return file.peek(6).startswith(b"\x93NUMPY")


def read_npy_header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Return the shape, whether the array is in Fortran order, and the dtype."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, is_fortran_order, dtype = read_header(file)
    except (ValueError, SyntaxError, tokenize.TokenError):
        raise ValueError("the .npy header is corrupt; expected a valid descr, fortran_order and shape") from None
    if dtype.kind not in "iuf":
        raise ValueError(f"the .npy dtype is {str(dtype)[:80]}; expected an integer or floating-point dtype")
    return shape, is_fortran_order, dtype


def _extract_column(
    chunks: Iterable[Array], shape: tuple[int, ...], is_fortran_order: bool, column: int
) -> Iterator[Array]:
    row_count, column_count = shape
    offset = 0
    for chunk in chunks:
        if is_fortran_order:
            yield chunk[max(column * row_count - offset, 0) : max((column + 1) * row_count - offset, 0)]
        else:
            yield chunk[(column - offset) % column_count :: column_count]
        offset += chunk.size


def read_npy(file: BinaryIO, selector: str | None) -> Iterator[Array]:
    """Unlike `np.load`, this reads a pipe in constant memory."""
    shape, is_fortran_order, dtype = read_npy_header(file)
    return select_column(read_binary_values(file, dtype, math.prod(shape)), shape, is_fortran_order, selector)


def select_column(
    chunks: Iterator[Array], shape: tuple[int, ...], is_fortran_order: bool, selector: str | None
) -> Iterator[Array]:
    """Apply `selector`, the value of --column, to the flat chunks of an array of this `shape`."""
    size = math.prod(shape)
    is_vector = size in (0, max(shape, default=1))
    if is_vector and selector in (None, ALL_COLUMNS):
        return chunks
    if selector == ALL_COLUMNS:
        if not is_fortran_order:
            return chunks
        array = np.concatenate(list(chunks)).reshape(shape, order="F")  # The first row ends in the last chunk.
        return (array.flat[start : start + CHUNK_SIZE] for start in range(0, size, CHUNK_SIZE))
    if len(shape) > 2:
        raise ValueError(f"the array has shape {shape}; more than 2 dimensions require --column {ALL_COLUMNS}")
    shape = shape if len(shape) == 2 else (size, 1)
    if not (selector and selector.isdecimal() and 1 <= int(selector) <= shape[1]):
        description = repr(selector[:40]) if selector else "not set"
        raise ValueError(f"--column is {description}; expected a number from 1 to {shape[1]}, or {ALL_COLUMNS}")
    return _extract_column(chunks, shape, is_fortran_order, int(selector) - 1)
