"""Parses a request to /v1/normals: its query string, its body's fields and its range headers. It does no I/O."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gaussstream.io import formats
from gaussstream_client.core.fields import FIELDS, Spec, parse_text_fields, reject_unknown_fields
from gaussstream_client.core.fields.text import parse_integer

from .errors import RequestError

_MAX_TEXT_VALUES = 1_000_000
_MAX_TEXT_ROW_SIZE = 65_536
_PARAMETERS = {*FIELDS, "count", "format"}
_POST_URL_PARAMETERS = ("position", "count", "format")
_SINGLE_RANGE = re.compile(r"bytes=(?:(\d+)-(\d*)|-(\d+))", re.ASCII | re.IGNORECASE)


def _parse_parameters(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    strings: dict[str, str] = {}
    for name, value in pairs:
        reject_unknown_fields([name], _PARAMETERS)
        if name not in strings:
            strings[name] = value
        elif name in FIELDS and FIELDS[name].type.axes:
            strings[name] += "," + value
        else:
            raise ValueError(f"{name} appears more than once in the query string")
    options: dict[str, Any] = {}
    if "format" in strings:
        options["format"] = strings.pop("format")
    if "count" in strings:
        options["count"] = parse_integer("count", strings.pop("count"))
    return parse_text_fields(strings) | options


class DownloadQuery:
    """`row_count` rows of `spec` in the format `format_name`. Construction is slow if the body has a large matrix."""

    def __init__(self, parameters: Iterable[tuple[str, str]], body: Mapping[str, Any] | None = None) -> None:
        fields = _parse_parameters(parameters)
        if body is not None:
            if names := [name for name in fields if name not in _POST_URL_PARAMETERS]:
                raise ValueError(f"{names[0]} must be in the body; a POST's URL accepts position, count and format")
            reject_unknown_fields(body, _PARAMETERS)
            fields = {name: value for name, value in body.items() if value is not None} | fields
        self.format_name = _check_format(fields.pop("format", "json"))
        self.row_count: int = fields.pop("count", 1)
        self.spec = spec = Spec(fields)
        # Its vectors and matrices remain arrays.
        self.checkpoint = spec.describe() | spec.describe_position(spec.get_stop_after(self.row_count))
        self.value_count: int = self.row_count * spec.row_size
        self.is_text = self.format_name in formats.TEXT_FORMATS
        exceeds_text_limits = self.value_count > _MAX_TEXT_VALUES or spec.row_size > _MAX_TEXT_ROW_SIZE
        if self.is_text and self.row_count and exceeds_text_limits:
            raise ValueError(
                f"count and shape select {self.value_count} values, {spec.row_size} per row; format={self.format_name} "
                f"is limited to {_MAX_TEXT_VALUES} values, {_MAX_TEXT_ROW_SIZE} per row (use format=npy)"
            )
        self.preamble = formats.encode_preamble(self.format_name, (self.row_count, *spec.row_shape), spec.dtype)
        self.etag = self._compute_etag() if spec.is_seeded and not self.is_text else None

    @property
    def array_bytes(self) -> int:
        return sum(value.nbytes for value in self.checkpoint.values() if isinstance(value, np.ndarray))

    @property
    def binary_length(self) -> int:
        return len(self.preamble) + self.value_count * int(self.spec.dtype.itemsize)

    def _compute_etag(self) -> str:
        """It depends only on what determines the response's bytes, so all replicas compute the same tag."""
        digest = hashlib.sha256(repr((self.preamble, self.row_count)).encode())
        for name, value in self.checkpoint.items():
            if isinstance(value, np.ndarray):
                digest.update(ascii((name, value.shape)).encode())
                digest.update(value.data)
            else:
                digest.update(ascii((name, value)).encode())
        return f'"{digest.hexdigest()[:32]}"'

    def parse_byte_range(self, headers: Mapping[str, str]) -> range | None:
        """Return the bytes to send, or None for the entire body. HTTP allows a server to ignore any `Range`."""
        range_header = headers.get("Range")
        if range_header is None or not range_header.lower().startswith("bytes="):
            return None
        if headers.get("If-Range", self.etag) != self.etag:
            return None
        if not self.spec.is_seeded and range_header != "bytes=0-":
            # After a 200, wget would skip the bytes that it has and append the rest. curl treats 416 as success.
            raise ValueError("Range requires a seed: without one, each request returns a different stream")
        match = _SINGLE_RANGE.fullmatch(range_header)
        if not match or not self.etag:
            return None
        length = self.binary_length
        first, last, suffix_length = (parse_integer("Range", digits) if digits else None for digits in match.groups())
        if first is None:
            first = max(length - (suffix_length or 0), 0)
        byte_range = range(first, length if last is None else min(last + 1, length))
        if not byte_range:
            message = f"Range {range_header[:60]!a} is not satisfiable; the body has {length} bytes"
            raise RequestError("invalid", message, status=416, headers={"Content-Range": f"bytes */{length}"})
        return byte_range


def _check_format(value: object) -> str:
    if isinstance(value, str) and value in formats.MEDIA_TYPES:
        return value
    actual = ascii(value[:40]) if isinstance(value, str) else type(value).__name__
    raise ValueError(f"format must be one of {', '.join(formats.MEDIA_TYPES)}, not {actual}")
