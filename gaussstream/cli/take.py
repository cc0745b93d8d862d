"""`gaussstream take` writes rows of a stream, and optionally their manifest."""

import contextlib
import hashlib
import itertools
import sys
from argparse import Namespace

from .fields import build_spec
from .flag_values import parse_count
from .manifest import Manifest, compute_layout, hash_chunks
from .output import check_distinct_outputs, encode_output, resolve_format
from .output_files import open_output
from .sources import read_stream


def run_command(args: Namespace) -> None:
    spec = build_spec(args)
    row_count = parse_count("N", args.count)
    file_format = resolve_format(args)
    layout = compute_layout(spec, row_count)
    if args.manifest:
        check_distinct_outputs("--manifest", args.manifest, args.output)
    chunks = read_stream(args, spec.checkpoint(spec.position), row_count)
    # The first chunk is read eagerly, so that an invalid URL or matrix raises before any output is written.
    chunks = itertools.chain(list(itertools.islice(chunks, 1)), chunks)
    manifest_output = open_output(args.manifest) if args.manifest else contextlib.nullcontext()
    # Both files are complete before either is renamed, and the data file is renamed first.
    with manifest_output as manifest_file, open_output(args.output) as file:
        if manifest_file is None:
            file.writelines(encode_output(file, file_format, chunks, *layout))
        else:
            values_hash = hashlib.sha256()
            file_hash = hashlib.sha256()
            encoded_chunks = encode_output(file, file_format, hash_chunks(chunks, values_hash), *layout)
            file.writelines(hash_chunks(encoded_chunks, file_hash))
            file.flush()
            manifest = Manifest(spec, row_count, values_hash.hexdigest(), file_format, file_hash.hexdigest())
            manifest_file.write(manifest.encode_json())
            manifest_file.flush()
    if not spec.is_seeded:
        sys.stdout.flush()
        print(f"seed {spec.seed}", file=sys.stderr)
