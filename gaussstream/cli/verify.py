"""`gaussstream verify` regenerates the rows of a manifest and compares them with a file."""

import hashlib
import io
from argparse import Namespace
from collections.abc import Iterator

import numpy as np

from gaussstream.io.decoders import CorruptFileError, HashingReader, decode_file
from gaussstream.io.formats import encode_chunks
from gaussstream_client.core.fields import Array, Spec

from .manifest import Manifest, compute_layout, hash_chunks, read_manifest
from .output import track_progress
from .sources import open_input, read_stream


def _regenerate_chunks(args: Namespace, manifest: Manifest) -> Iterator[Array]:
    spec = manifest.spec
    chunks = read_stream(args, spec.checkpoint(spec.position), manifest.row_count)
    return track_progress(chunks, manifest.row_count * spec.row_size)


def _describe_row(spec: Spec, offset: int) -> str:
    row = offset // spec.row_size
    return f"row {row + 1} (position {spec.position + row})"


def _find_first_difference(
    manifest: Manifest, actual_chunks: Iterator[Array], expected_chunks: Iterator[Array]
) -> str | None:
    spec = manifest.spec
    bits_dtype = f"u{spec.dtype.itemsize}"  # A floating-point comparison would treat 0.0 and -0.0 as equal.
    value_count = manifest.row_count * spec.row_size
    offset = 0
    expected = np.empty(0, spec.dtype)
    try:
        for chunk in actual_chunks:
            actual = chunk
            while actual.size:
                if offset == value_count:
                    return f"{_describe_row(spec, offset)} is extra: the manifest has {manifest.row_count} rows"
                if not expected.size:
                    expected = next(expected_chunks)
                size = min(actual.size, expected.size)
                mismatches = np.flatnonzero(actual[:size].view(bits_dtype) != expected[:size].view(bits_dtype))
                if mismatches.size:
                    index = int(mismatches[0])
                    return (
                        f"{_describe_row(spec, offset + index)} differs: value {(offset + index) % spec.row_size + 1} "
                        f"is {actual[index]!s}; expected {expected[index]!s}"
                    )
                actual = actual[size:]
                expected = expected[size:]
                offset += size
    except CorruptFileError as error:
        return f"{_describe_row(spec, offset)}: {error}"
    if offset < value_count:
        state = "truncated" if offset % spec.row_size else "missing"
        return f"{_describe_row(spec, offset)} is {state}: the manifest has {manifest.row_count} rows"
    return None


def _compute_expected_file_sha256(args: Namespace, manifest: Manifest) -> str:
    file_hash = hashlib.sha256()
    layout = compute_layout(manifest.spec, manifest.row_count)
    for data in encode_chunks(manifest.file_format, _regenerate_chunks(args, manifest), *layout):
        file_hash.update(data)
    return file_hash.hexdigest()


def _find_mismatch(args: Namespace, manifest: Manifest) -> str | None:
    """Describe how the file differs from the manifest. Return None if they match."""
    spec = manifest.spec
    values_hash = hashlib.sha256()
    with open_input(args.data) as file:
        reader = HashingReader(file)
        buffered_reader = io.BufferedReader(reader)
        chunks = decode_file(buffered_reader, manifest.file_format, (manifest.row_count, *spec.row_shape), spec.dtype)
        expected_chunks = hash_chunks(_regenerate_chunks(args, manifest), values_hash)
        difference = _find_first_difference(manifest, chunks, expected_chunks)
        file_sha256 = reader.compute_sha256()
    has_recorded_digest = file_sha256 == manifest.file_sha256
    inconsistency = "the manifest's {} does not match its own fields and rows"
    if difference and has_recorded_digest:
        return f"{difference}. The file has the recorded digest, so {inconsistency.format('file_sha256')}"
    if difference:
        return f"{difference} (read as {manifest.file_format})"
    if values_hash.hexdigest() != manifest.values_sha256:
        return f"the values are correct, but {inconsistency.format('values_sha256')}"
    if has_recorded_digest:
        return None
    if file_sha256 == _compute_expected_file_sha256(args, manifest):
        return f"the file is correct, but {inconsistency.format('file_sha256')}"
    return (
        f"the values are correct, but the file's SHA-256 is {file_sha256}; expected {manifest.file_sha256}: "
        "check for CRLF line endings, different spacing or digits, or a modified header or checkpoint"
    )


def run_command(args: Namespace) -> int:
    manifest = read_manifest(args.manifest)
    if mismatch := _find_mismatch(args, manifest):
        print(f"FAIL: {mismatch}")
        return 1
    print(f"PASS: all {manifest.row_count} rows match bit for bit, and the file has SHA-256 {manifest.file_sha256}")
    return 0
