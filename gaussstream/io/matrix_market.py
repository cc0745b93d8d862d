"""Reads MatrixMarket files as dense arrays. SciPy parses a file after its size and syntax are validated."""

import codecs
import io
import re

import numpy as np

from gaussstream_client.core.fields import Array
from gaussstream_client.core.fields.checks import MAX_FACTOR_ENTRIES

from .extras import require_extra

_BANNER = re.compile(rb"(\xef\xbb\xbf)?%%?MatrixMarket")
_HEADER = re.compile(rb"(?:[ \t]*(?:%.*)?\n)*+.*\n")  # The header ends with the size line.
_REAL = rb"-?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_VALUE_PATTERNS = {
    "real": [_REAL],
    "double": [_REAL],
    "integer": [rb"-?\d++"],
    "unsigned-integer": [rb"\d++"],
    "pattern": [],  # Every listed entry is 1.
}


def is_matrix_market(file: io.BufferedReader) -> bool:
    return _BANNER.match(file.peek()) is not None


def _check_entries(content: bytes, layout: str, field: str, expected_count: int) -> None:
    """SciPy ignores the rest of a line after a value, so it reads 0,5 as 0, and it zero-fills a truncated triangle."""
    patterns = [rb"\d++"] * (2 if layout == "coordinate" else 0) + _VALUE_PATTERNS[field]
    header = _HEADER.match(content)
    assert header
    invalid_line = re.compile(rb"^(?![ \t]*+(?:%s)?[ \t]*+$).+" % rb"[ \t]++".join(patterns), re.M)
    if invalid_match := invalid_line.search(content, header.end()):
        line_number = content.count(b"\n", 0, invalid_match.start()) + 1
        text = invalid_match[0][:40].decode(errors="replace")
        raise ValueError(f"line {line_number}: {text!r} is not a valid entry of a MatrixMarket {layout} {field} file")
    entry_count = sum(1 for _ in re.compile(rb"\S.*").finditer(content, header.end()))
    if entry_count != expected_count:
        raise ValueError(
            f"the file has {entry_count} entries, but its MatrixMarket size line requires {expected_count}"
        )


def _parse_matrix(content: bytes) -> Array:
    with require_extra("lab"):
        from scipy.io import mminfo, mmread

    row_count, column_count, entry_count, layout, field, symmetry = mminfo(io.BytesIO(content))
    size = f"{row_count} by {column_count}"
    if not 1 <= row_count * column_count <= MAX_FACTOR_ENTRIES:
        raise ValueError(f"the matrix is {size}; it must have 1 to {MAX_FACTOR_ENTRIES} entries, zeros included")
    if field not in _VALUE_PATTERNS:
        raise ValueError(f"the MatrixMarket field is {field}; the values must be real")
    if symmetry != "general" and row_count != column_count:
        raise ValueError(f"the matrix is {size}; a {symmetry} matrix must be square")
    if layout == "array" and symmetry != "general":
        entry_count = row_count * (row_count + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    _check_entries(content, layout, field, entry_count)
    matrix = mmread(io.BytesIO(content), spmatrix=False)
    if layout == "array":
        return np.asarray(matrix)
    indices, counts = np.unique(np.ravel_multi_index(matrix.coords, matrix.shape), return_counts=True)
    if symmetry != "general" and (counts > 1).any():  # SciPy adds duplicates, so both triangles would be doubled.
        row, column = divmod(int(indices[counts > 1][0]), column_count)
        raise ValueError(f"entry ({row + 1}, {column + 1}) is duplicated; a {symmetry} file must list one triangle")
    return np.asarray(matrix.toarray())


def read_matrix_market(file: io.BufferedReader) -> Array:
    # SciPy's parser reads past the end of a last line that has no newline.
    content = file.read().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\n"
    try:
        return _parse_matrix(content)
    except OverflowError as error:
        raise ValueError(f"a MatrixMarket size, index or value exceeds 64 bits: {error}") from None
