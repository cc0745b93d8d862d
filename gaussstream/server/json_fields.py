"""Decodes a stream's fields from a JSON object of any size.

A parser holds the GIL, so it blocks the event loop even from another thread. It also allocates an object for every
number. The matrix, which is the only large field, is therefore decoded into an array in small chunks.
"""

import json
import re
import time
from itertools import chain
from typing import Any

import numpy as np
import orjson

from gaussstream.io.json_objects import reject_duplicate_keys
from gaussstream.pipeline.work_limit import check_work_limit
from gaussstream_client.core.fields import Array
from gaussstream_client.core.fields.checks import MAX_VECTOR_LENGTH
from gaussstream_client.core.fields.text import parse_integer

from .config import MAX_NON_MATRIX_JSON_BYTES, Config
from .size_limits import create_size_error

_CHUNK_BYTES = 32_768
_MAX_NON_MATRIX_ITEMS = 2 * MAX_VECTOR_LENGTH + 1024  # `mean`, `std` and all other fields.
_INTEGER_FIELDS = ("seed", "count", "position", "stop")
_MATRIX_START = re.compile(rb'"(cov|factor)"\s*:\s*(\[)\s*\[')
_MATRIX_END = re.compile(rb"\]\s*\]")


def decode_json_fields(data: bytearray, config: Config) -> dict[str, Any]:
    """The caller validates the fields."""
    match = _MATRIX_START.search(data, 0, MAX_NON_MATRIX_JSON_BYTES)
    if not match:
        return _decode_small_object(data)
    name = match[1].decode()
    matrix, end = _decode_matrix(name, data, match.end(2), config)
    # If the remainder is too long, this much of it is enough to exceed the limit.
    fields = _decode_small_object(data[: match.start(2)] + b"null" + data[end : end + MAX_NON_MATRIX_JSON_BYTES])
    if fields.get(name, 0) is not None:
        raise ValueError(f"{name} must be a member of the body's outermost object")
    return fields | {name: matrix}


def _decode_small_object(data: bytearray) -> dict[str, Any]:
    if len(data) > MAX_NON_MATRIX_JSON_BYTES or data.count(b",") + data.count(b"[") > _MAX_NON_MATRIX_ITEMS:
        raise ValueError(
            f"the body is too large: apart from one cov or factor, which is a list of rows, it may have at most "
            f"{MAX_NON_MATRIX_JSON_BYTES} bytes, and vectors of at most {MAX_VECTOR_LENGTH} numbers"
        )
    try:
        # orjson would round a seed of over 64 bits. Each call of the Python lambda lets other threads acquire the GIL.
        fields = json.loads(data, object_pairs_hook=reject_duplicate_keys, parse_float=lambda literal: float(literal))
    except json.JSONDecodeError as error:
        raise ValueError(f"the body must be a JSON object of fields: {error.msg}") from None
    except (UnicodeDecodeError, RecursionError):
        raise ValueError("the body must be a JSON object of fields, in UTF-8 and not deeply nested") from None
    if not isinstance(fields, dict):
        raise TypeError(f"the body must be a JSON object of fields, not {type(fields).__name__}")
    if names := [name for name in _INTEGER_FIELDS if isinstance(fields.get(name), float)]:
        # A number such as 1e+23 is parsed again from its literal, because the float may have been rounded.
        literals = json.loads(data, parse_float=lambda literal: literal, parse_constant=str)
        fields |= {name: parse_integer(name, literals[name]) for name in names}
    return fields


def _decode_matrix(name: str, data: bytearray, start: int, config: Config) -> tuple[Array, int]:
    """Return the matrix whose opening bracket is just before `start`, and the offset after its end."""
    malformed_error = ValueError(f"{name} must be a JSON array of equal-length rows that contain only finite numbers")
    values = np.empty(min(config.max_matrix_entries, len(data) // 2))
    value_count = 0
    row_lengths: set[int] = set()
    partial_row_length = 0  # The numbers decoded so far from a row that spans chunks.
    while True:
        end = _MATRIX_END.search(data, start, start + _CHUNK_BYTES)
        stop = end.end() - 1 if end else data.rfind(b",", start, start + _CHUNK_BYTES)
        if stop <= start:
            raise malformed_error
        text = (b"[" if partial_row_length else b"") + data[start:stop]
        ends_within_row = text.rfind(b"[") > text.rfind(b"]")
        rows = _decode_rows(text + b"]" if ends_within_row else text)
        if not rows:
            raise malformed_error
        numbers = list(chain.from_iterable(rows))
        if value_count + len(numbers) > len(values):
            raise create_size_error(config)
        values[value_count : value_count + len(numbers)] = numbers
        value_count += len(numbers)
        lengths = list(map(len, rows))
        lengths[0] += partial_row_length
        partial_row_length = lengths.pop() if ends_within_row else 0
        row_lengths.update(lengths)
        if len(row_lengths) > 1:
            raise malformed_error
        start = stop + 1
        if end:
            return values[:value_count].reshape(-1, row_lengths.pop()), start
        check_work_limit()
        time.sleep(0)  # The event loop acquires the GIL now, instead of after Python's switch interval of 5 ms.


def _decode_rows(text: bytes) -> list[list[float]] | None:
    """Return None unless `text` is a comma-separated sequence of non-empty lists of numbers."""
    try:
        rows: list[Any] = orjson.loads(b"[" + text + b"]")
    except orjson.JSONDecodeError:
        return None
    if set(map(type, rows)) == {list} and all(rows) and set(map(type, chain.from_iterable(rows))) <= {int, float}:
        return rows
    return None
