"""python -m benchmarks [GROUP ...]. Every group runs in several fresh processes, since heap layout affects timing."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module

from . import report
from .timing import Row

# Each entry is "module.group". The module's function measure_<group> yields the rows of that group.
_SECTIONS = {
    "Running a whole simulation": ["simulations.asian", "simulations.langevin", "compiled.barrier"],
    "Filling large arrays": [
        *("distributions.ziggurat", "distributions.distributions", "mkl.mkl"),
        *("local.large", "local.avx2", "local.rows", "local.dask"),
    ],
    "Making paths and windows": ["paths.paths", "paths.brownian", "paths.blocks"],
    "Drawing a few values at a time": ["local.calls"],
    "Using `default_rng` in place of NumPy's": ["numpy_rng.native_methods", "numpy_rng.changing_parameters"],
    "Noise by index in PyTorch and JAX": ["frameworks.torch_rows", "frameworks.jax_rows", "frameworks.jax_scan"],
    "On a GPU": ["gpu.gpu_fill", "gpu.gpu_rows"],
    "Reading from a server": [
        *("remote.flight", "remote.stream", "remote.raw_tcp", "remote.node", "c_client.c_client"),
        *("network.tls", "network.long_link", "remote.latency", "fairness.fairness", "fairness.fairness_cov"),
    ],
    "Starting up, and other jobs": ["commands.first_take", "commands.commands", "local.uniforms"],
}
_GROUP_MODULES = {name.partition(".")[2]: name.partition(".")[0] for names in _SECTIONS.values() for name in names}
_DEFAULT_GROUPS = [group for group, module in _GROUP_MODULES.items() if module != "gpu"]
_AVX2_ENV = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2,+popcnt"}


def _run_in_subprocess(group: str) -> list[Row]:
    # OpenBLAS runs on one thread, and selects its best kernels for this CPU.
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    env |= {"OPENBLAS_NUM_THREADS": "1"} | (_AVX2_ENV if group == "avx2" else {})
    output = subprocess.check_output([sys.executable, "-m", "benchmarks", "--here", group], env=env)
    return [Row(*fields) for fields in json.loads(output)]


def _measure_group(group: str, process_count: int) -> Iterator[Row]:
    for runs in zip(*(_run_in_subprocess(group) for _ in range(process_count)), strict=True):
        median = sorted(runs, key=lambda row: row.speedup)[(len(runs) - 1) // 2]
        print(report.format_row(median), flush=True)
        yield median


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(_GROUP_MODULES))
    parser.add_argument("--processes", type=int, default=3, help="number of processes; the median result is reported")
    parser.add_argument("--chart", metavar="PNG")
    parser.add_argument("--here", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.here:
        module = import_module(f"benchmarks.{_GROUP_MODULES[args.here]}")
        print(json.dumps(list(getattr(module, f"measure_{args.here}")())))
        return
    for group in set(args.groups) - _GROUP_MODULES.keys():
        parser.error(f"unknown GROUP {group!r}; expected one of {', '.join(_GROUP_MODULES)}")
    rows = []
    for title, names in _SECTIONS.items():
        groups = [name.partition(".")[2] for name in names]
        groups = [group for group in groups if group in (args.groups or _DEFAULT_GROUPS)]
        if groups:
            print(f"## {title}\n\n{report.HEADER}")
            rows += [row for group in groups for row in _measure_group(group, args.processes)]
            print()
    if args.chart:
        report.save_chart(rows, args.chart)


main()
