"""`gaussstream convert` transforms a file of uniforms into normals."""

import sys
from argparse import Namespace

import numpy as np

from gaussstream.io.samples import CHUNK_SIZE
from gaussstream.transforms import ranges

from .flag_values import resolve_seed
from .output import check_distinct_outputs, check_plot_path, encode_output, resolve_format
from .output_files import open_output
from .sources import read_file


def run_command(args: Namespace) -> None:
    seed = resolve_seed(args)
    file_format = resolve_format(args)
    if args.plot:
        check_plot_path(args.plot)
        check_distinct_outputs("--plot", args.plot, args.output)
        from gaussstream.stats.plots import plot_histograms
    uniforms = np.concatenate(list(read_file(args, ranges.check_range(args.range))))

    # This import loads Numba, so it is deferred until the input has been validated.
    from gaussstream.transforms.uniforms import uniform_to_normal

    normals = uniform_to_normal(uniforms, seed, range=args.range)
    if args.plot:
        axis_limit = max(4.0, float(np.abs(normals).max()))
        title = f"{normals.size:,} normals from {uniforms.size:,} uniforms"
        with open_output(args.plot) as file:
            plot_histograms(file, title, {"converted": normals}, np.linspace(-axis_limit, axis_limit, 101))
    print(f"{uniforms.size} uniforms, {normals.size} normals, seed {seed}", file=sys.stderr)
    chunks = np.array_split(normals, -(-normals.size // CHUNK_SIZE))
    with open_output(args.output) as file:
        file.writelines(encode_output(file, file_format, chunks, normals.shape, normals.dtype, {"seed": str(seed)}))
