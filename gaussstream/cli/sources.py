"""Reads a command's input values as flat chunks from a server, an in-process sampler or a file."""

import contextlib
import io
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from gaussstream.io import samples
from gaussstream.io.columns import ALL_COLUMNS
from gaussstream.io.matrix_market import is_matrix_market, read_matrix_market
from gaussstream.io.samples import CHUNK_SIZE, FINITE_BOUNDS
from gaussstream.io.signatures import check_signature
from gaussstream.io.table import TextOptions
from gaussstream_client.core.fields import Array, Spec, check_integer

from .flag_values import read_token
from .flags import ACCESS_FLAGS, TEXT_FLAGS, format_flag, reject_flags


def read_stream(args: Namespace, fields: Mapping[str, Any], row_count: int) -> Iterator[Array]:
    """Yield the values of `row_count` rows. A chunk may end inside a row, but not inside a mean, std or cov vector."""
    spec = Spec(fields, row_count)
    with contextlib.ExitStack() as stack:
        fill_chunk: Callable[[int, Array], None]
        if args.url:
            from gaussstream_client.remote import BlockingSource

            options = {"token": read_token(args), "ca": args.ca, "allow_plaintext": args.allow_plaintext}
            source = BlockingSource(args.url, {**fields, **options, "count": row_count})
            fill_chunk = stack.enter_context(contextlib.closing(source)).fill
        else:
            reject_flags(args, ACCESS_FLAGS, "without --url")
            from gaussstream.pipeline.sampler import Sampler

            fill_chunk = Sampler(spec).fill
        vector_size = 1 if spec.has_scalar_moments or spec.select else spec.row_shape[-1]
        chunk_size = CHUNK_SIZE - CHUNK_SIZE % vector_size
        end = spec.end * spec.row_size
        for offset in range(spec.position * spec.row_size, end, chunk_size):
            chunk = np.empty(min(chunk_size, end - offset), spec.dtype)
            fill_chunk(offset, chunk)
            yield chunk


def parse_text_options(args: Namespace, attributes: Iterable[str] = TEXT_FLAGS) -> TextOptions:
    """`attributes` names the attribute of `args` that supplies each of TEXT_FLAGS."""
    options = {}
    for name, attribute in zip(TEXT_FLAGS, attributes, strict=True):
        options[name] = value = getattr(args, attribute)
        if isinstance(value, int):
            check_integer(format_flag(attribute), value)
    return TextOptions(**options)


@contextlib.contextmanager
def prefix_errors(source_name: str) -> Iterator[None]:
    """Prefix the message of any validation error with the name of the input that caused it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{source_name}: {error}") from None


def open_input(path: str) -> io.BufferedReader:
    is_stdin = path == "-"
    return open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin)


def read_file(args: Namespace, bounds: tuple[float, float] = FINITE_BOUNDS, raw_dtype: str = "<f8") -> Iterator[Array]:
    """Yield the numbers in FILE as float64. Raise if one is outside `bounds`."""
    with open_input(args.file) as file, prefix_errors("standard input" if args.file == "-" else args.file):
        if samples.is_npy(file):
            reject_flags(args, ["raw", "dtype", *TEXT_FLAGS], "on a .npy file")
            chunks = samples.read_npy(file, args.column)
        elif is_matrix_market(file):
            reject_flags(args, ["raw", "dtype", *TEXT_FLAGS], "on a MatrixMarket file")
            matrix = read_matrix_market(file)
            chunks = samples.select_column(iter([matrix.ravel()]), matrix.shape, False, args.column)
        elif args.raw or args.file.lower().endswith(".raw"):
            reject_flags(args, TEXT_FLAGS if args.column == ALL_COLUMNS else ["column", *TEXT_FLAGS], "on raw input")
            check_signature(file, is_raw=True)
            chunks = samples.read_binary_values(file, np.dtype(raw_dtype), None)
        else:
            reject_flags(args, ["dtype"], "on text; for binary floats, pass --raw")
            chunks = samples.read_text(file, parse_text_options(args), args.column, bounds)
        yield from samples.validate_chunks(chunks, bounds)
