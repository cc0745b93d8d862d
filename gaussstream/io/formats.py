"""Encodes rows as csv, json, npy or raw bytes, chunk by chunk. Text uses the shortest round-trip representation."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import orjson

from gaussstream_client.core.fields import Array

MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "npy": "application/octet-stream",
    "raw": "application/octet-stream",
}
TEXT_FORMATS = ("json", "csv")
# A server encodes the trailer on its event loop and outside its memory budget, so each chunk has few values.
_TRAILER_CHUNK_SIZE = 1024


def _encode_items(array: Array) -> bytes:
    """Encode `array` as JSON without the outer brackets."""
    return orjson.dumps(array, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]


def _compute_level_sizes(row_shape: tuple[int, ...]) -> list[int]:
    """Return the value count of a row and of each nested list in it, outermost first."""
    return [math.prod(row_shape[axis:]) for axis in range(len(row_shape))]


def _split_into_blocks(values: Array, offset: int, row_shape: tuple[int, ...]) -> Iterator[tuple[int, Array]]:
    """Split a flat chunk into arrays of complete rows or complete items of one nested list, each with its offset."""
    sizes = [*_compute_level_sizes(row_shape), 1]
    while values.size:
        level = next(i for i, size in enumerate(sizes) if offset % size == 0 and size <= values.size)
        count = values.size - values.size % sizes[level]
        if level:
            count = min(count, sizes[level - 1] - offset % sizes[level - 1])
        yield offset, values[:count].reshape(-1, *row_shape[level:])
        values = values[count:]
        offset += count


def _encode_json_block(block: Array, offset: int, row_shape: tuple[int, ...]) -> bytes:
    enclosing_sizes = _compute_level_sizes(row_shape)[: len(row_shape) + 1 - block.ndim]
    open_count = sum(offset % size == 0 for size in enclosing_sizes)
    close_count = sum((offset + block.size) % size == 0 for size in enclosing_sizes)
    return (b"," if offset else b"") + b"[" * open_count + _encode_items(block) + b"]" * close_count


def _encode_csv_block(block: Array, offset: int, row_shape: tuple[int, ...]) -> bytes:
    if not row_shape:
        return _encode_items(block).replace(b",", b"\n") + b"\n"
    data = _encode_items(block) if block.ndim == 1 else _encode_items(block)[1:-1].replace(b"],[", b"\n")
    return data + (b"," if (offset + block.size) % row_shape[0] else b"\n")


def encode_text(file_format: str, values: Array, offset: int, row_shape: tuple[int, ...]) -> bytes:
    """Encode a chunk that starts at value `offset` of the output. It may start and end inside a row."""
    if file_format == "csv" and row_shape:
        row_shape = (math.prod(row_shape),)
    encode_block = _encode_csv_block if file_format == "csv" else _encode_json_block
    blocks = _split_into_blocks(values.ravel(), offset, row_shape)
    return b"".join(encode_block(block, start, row_shape) for start, block in blocks)


def _encode_json_value(value: Any) -> Iterator[bytes]:
    if isinstance(value, Mapping):
        yield b"{"
        yield from _encode_json_members(value)
        yield b"}"
    elif isinstance(value, np.ndarray):
        flat_values = value.ravel()
        yield b"["
        for start in range(0, flat_values.size, _TRAILER_CHUNK_SIZE):
            yield encode_text("json", flat_values[start : start + _TRAILER_CHUNK_SIZE], start, value.shape[1:])
        yield b"]"
    else:
        yield orjson.dumps(value)


def _encode_json_members(members: Mapping[str, Any]) -> Iterator[bytes]:
    for i, (name, value) in enumerate(members.items()):
        yield (b"," if i else b"") + orjson.dumps(name) + b":"
        yield from _encode_json_value(value)


def encode_trailer(file_format: str, trailer: Mapping[str, Any]) -> Iterator[bytes]:
    """Yield the bytes after the values. `trailer` has the other JSON members, and may contain arrays of any size."""
    if file_format != "json":
        return
    data = b"]," if trailer else b"]"
    for fragment in _encode_json_members(trailer):
        data += fragment
        if len(data) > _TRAILER_CHUNK_SIZE:
            yield data
            data = b""
    yield data + b"}\n"


def encode_preamble(file_format: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    if file_format != "npy":
        return b'{"values":[' if file_format == "json" else b""
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    return header.getvalue()


def encode_chunks(
    file_format: str, chunks: Iterable[Array], shape: tuple[int, ...], dtype: np.dtype[Any], trailer: Mapping[str, Any]
) -> Iterator[bytes | memoryview]:
    """Encode an array of this `shape` from its flat chunks, which may have any sizes."""
    yield encode_preamble(file_format, shape, dtype)
    offset = 0
    for chunk in chunks:
        yield (
            encode_text(file_format, chunk, offset, shape[1:]) if file_format in TEXT_FORMATS else chunk.data.cast("B")
        )
        offset += chunk.size
    yield from encode_trailer(file_format, trailer)
