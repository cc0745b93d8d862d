"""`gaussstream experiment` compares the polar method with and without its spare variate."""

import math
from argparse import Namespace

import numpy as np

from gaussstream.generator import Generator
from gaussstream.io.extras import require_extra
from gaussstream_client.core.fields import Array

from .flag_values import parse_count, resolve_seed
from .output import check_plot_path
from .output_files import open_output

with require_extra("lab"):
    from scipy import stats


def _format_statistics(values: Array) -> str:
    n = values.size
    mean = values.mean()
    variance = values.var(ddof=1)
    variance_error = math.sqrt((np.mean((values - mean) ** 4) - variance**2 * (n - 3) / (n - 1)) / n)
    p_value = stats.kstest(values, "norm").pvalue
    mean_error = math.sqrt(variance / n)
    return f"{mean:10.6f} +/- {mean_error:.6f} {variance:10.6f} +/- {variance_error:.6f} {p_value:10.3f}"


def run_command(args: Namespace) -> None:
    n = parse_count("-n", args.n, 4, 10**8)
    seed = resolve_seed(args)
    if args.output:
        check_plot_path(args.output)
    samples = {
        "stateful": Generator(seed, method="polar").take(n),
        "stateless": Generator(seed, method="polar-stateless").take(n),
    }
    print(f"n = {n}, seed {seed}\n\n{'':10}{'mean':>23}{'unbiased variance':>24}{'fit p':>11}")
    for name, values in samples.items():
        print(f"{name:10}{_format_statistics(values)}")
    print(
        "\n+/- is one standard error; p is Kolmogorov-Smirnov against N(0, 1).\n"
        "Both methods are exactly normal, so each p is below 0.05 for one seed in twenty.\n"
        "Dropping the spare only doubles the cost: docs/internals/theory.md has the proof."
    )
    if args.output:
        from gaussstream.stats.plots import plot_histograms

        title = f"The polar method with and without its spare, n = {n:,}"
        with open_output(args.output) as file:
            plot_histograms(file, title, samples, np.linspace(-3, 3, 61))
