"""Decodes the output of `take` in constant memory, for any row size."""

import hashlib
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np

from gaussstream_client.core.fields import Array

from .samples import read_npy_header

_BLOCK_BYTES = 2**18
_JSON_START = re.compile(rb'"values"\s*:\s*\[')


class CorruptFileError(Exception):
    """The file is malformed immediately after the last value that was yielded."""


class HashingReader(io.RawIOBase):
    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._hash = hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        self._hash.update(buffer[:size])
        return size

    def compute_sha256(self) -> str:
        """Read any remaining bytes, and return the digest of the entire file."""
        while self.read(_BLOCK_BYTES):
            pass
        return self._hash.hexdigest()


def _read_blocks(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(_BLOCK_BYTES), b"")


def _decode_raw(file: BinaryIO, dtype: np.dtype[Any]) -> Iterator[Array]:
    for block in _read_blocks(file):
        value_count, extra_bytes = divmod(len(block), dtype.itemsize)
        yield np.frombuffer(block, dtype, value_count)
        if extra_bytes:
            raise CorruptFileError(f"the last {dtype.name} value has {extra_bytes} bytes; expected {dtype.itemsize}")


def _decode_npy(file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Iterator[Array]:
    try:
        actual_shape, is_fortran_order, actual_dtype = read_npy_header(file)
    except (ValueError, TypeError):
        raise CorruptFileError(f"the .npy header is corrupt or missing; expected one for {dtype} {shape}") from None
    if is_fortran_order:
        raise CorruptFileError("fortran_order is True in the .npy header; expected False")
    header_error = CorruptFileError(f"the .npy header has {actual_dtype} {actual_shape}; expected {dtype} {shape}")
    if actual_dtype != dtype or actual_shape[1:] != shape[1:]:
        raise header_error
    # A wrong row count is reported last, so that the caller can locate the first row that differs.
    yield from _decode_raw(file, dtype)
    if actual_shape != shape:
        raise header_error


def _convert_json_to_csv(file: BinaryIO) -> Iterator[bytes]:
    """Yield the "values" array as text with one line for each item."""
    first_block = file.read(_BLOCK_BYTES)
    start = _JSON_START.search(first_block)
    if not start:
        raise CorruptFileError(f'the file starts with {_quote_bytes(first_block)}; expected the JSON array "values"')
    depth = 1
    for block in itertools.chain([first_block[start.end() :]], _read_blocks(file)):
        text = np.frombuffer(block, np.uint8).copy()
        depths = depth + np.cumsum((text == ord("[")).astype(np.int8) - (text == ord("]")))
        text[(text == ord("\n")) | (text == ord("\r"))] = ord(" ")
        text[(text == ord(",")) & (depths == 1)] = ord("\n")
        end_indices = np.flatnonzero(depths == 0)
        yield text[: end_indices[0] if end_indices.size else None].tobytes().translate(None, b"[] \t")
        if end_indices.size:
            return
        depth = depths[-1] if depths.size else depth


def _quote_bytes(data: bytes) -> str:
    return repr(data[:40].decode(errors="replace"))


def _align_to_cells(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the text in blocks that end with a comma or a newline, without blank lines or carriage returns."""
    remainder = b""
    is_inside_line = False
    for block in itertools.chain(blocks, [b"\n"]):
        text = remainder + block if is_inside_line else (remainder + block).lstrip(b"\r\n")
        if b"\r" in text or b"\n\n" in text:
            text = re.sub(rb"[\r\n]+", b"\n", text)
        end = max(text.rfind(b","), text.rfind(b"\n")) + 1
        remainder = text[end:]
        if end:
            is_inside_line = text[end - 1] == ord(",")
            yield text[:end]
        if len(remainder) > _BLOCK_BYTES:
            raise CorruptFileError(
                f"the cell that starts with {_quote_bytes(remainder)} exceeds {_BLOCK_BYTES} bytes; expected a number"
            )


def _decode_csv(blocks: Iterable[bytes], row_size: int, dtype: np.dtype[Any]) -> Iterator[Array]:
    offset = 0
    for text in _align_to_cells(blocks):
        cells = text.replace(b"\n", b",").split(b",")[:-1]
        codes = np.frombuffer(text, np.uint8)
        is_line_end = codes[(codes == ord(",")) | (codes == ord("\n"))] == ord("\n")
        is_row_end = np.arange(offset + 1, offset + len(cells) + 1) % row_size == 0
        mismatches = np.flatnonzero(is_line_end != is_row_end)
        error_message = None
        if mismatches.size:
            index = mismatches[0]
            cell_count = (offset + index) % row_size + 1 if is_line_end[index] else f"more than {row_size}"
            error_message = f"the row's count of comma-separated values is {cell_count}; expected {row_size}"
            cells = cells[:index]
        numbers = []
        try:
            for cell in cells:
                numbers.append(float(cell))
        except ValueError:
            value_number = (offset + len(numbers)) % row_size + 1
            error_message = f"value {value_number} is {_quote_bytes(cell)}; expected a number"
        with np.errstate(over="ignore"):
            values = np.array(numbers, dtype)
        yield values
        if error_message:
            raise CorruptFileError(error_message)
        offset += values.size


def decode_file(file: BinaryIO, file_format: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Iterator[Array]:
    """Yield the flat chunks of a file that is expected to have this format, shape and dtype."""
    if file_format == "raw":
        return _decode_raw(file, dtype)
    if file_format == "npy":
        return _decode_npy(file, shape, dtype)
    if file_format == "json":
        return _decode_csv(_convert_json_to_csv(file), math.prod(shape[1:]), dtype)
    first_block = file.read(_BLOCK_BYTES).removeprefix(b"\xef\xbb\xbf")
    return _decode_csv(itertools.chain([first_block], _read_blocks(file)), math.prod(shape[1:]), dtype)
