"""Validates the output flags, encodes rows in the selected format, and displays progress."""

import math
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gaussstream.io import formats
from gaussstream_client.core.fields import Array

_FORMATS_BY_SUFFIX = {"": "csv", ".txt": "csv"} | {f".{name}": name for name in formats.MEDIA_TYPES}


def resolve_format(args: Namespace) -> str:
    suffix = Path(args.output or "").suffix.lower()
    file_format = args.format or _FORMATS_BY_SUFFIX.get(suffix)
    if file_format is None:
        choices = ", ".join(formats.MEDIA_TYPES)
        raise ValueError(f"--output {args.output} has the unsupported suffix {suffix}; pass --format ({choices})")
    return file_format


def check_plot_path(path: str) -> None:
    if Path(path).suffix.lower() not in ("", ".png"):
        raise ValueError(f"the plot path is {path}; it must end in .png, because plots are PNG files")


def _resolve_output_path(path: str | None) -> str:
    return os.path.realpath("/dev/stdout" if path is None or path == "-" else path)


def check_distinct_outputs(flag: str, path: str, output_path: str | None) -> None:
    if _resolve_output_path(path) == _resolve_output_path(output_path):
        raise ValueError(f"{flag} {path} and --output {output_path or '-'} must be separate files")


def track_progress(chunks: Iterable[Array], value_count: int | None) -> Iterator[Array]:
    """Yield each chunk unchanged, and display a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield from chunks
        return
    from tqdm import tqdm

    with tqdm(total=value_count, unit=" values", unit_scale=True, delay=0.3, leave=False) as progress_bar:
        for chunk in chunks:
            yield chunk
            progress_bar.update(chunk.size)


def encode_output(
    file: BinaryIO,
    file_format: str,
    chunks: Iterable[Array],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    trailer: Mapping[str, Any],
) -> Iterator[bytes | memoryview]:
    """Yield the bytes to write to `file`. A progress bar is displayed unless `file` is a terminal."""
    if not file.isatty():
        chunks = track_progress(chunks, math.prod(shape))
    elif file_format not in formats.TEXT_FORMATS:
        raise ValueError(f"--format {file_format} is binary, but the output is a terminal: pass -o FILE, or use a pipe")
    return formats.encode_chunks(file_format, chunks, shape, dtype, trailer)
