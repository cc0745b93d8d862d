"""Assertions about `take` that apply both in process and with --url, which the caller passes in `flags`."""

import logging
import os
import subprocess

import numpy as np
import psutil
import pytest

from gaussstream import Generator
from gaussstream.cli.arguments import parse_arguments
from gaussstream.cli.sources import read_stream
from tests.support.helpers import COMMAND, assert_bitwise_equal
from tests.unit.cli.helpers import read_json, run_in_process

parametrize_formats = pytest.mark.parametrize("file_format", ["csv", "json", "npy", "raw"])
parametrize_long_rows = pytest.mark.parametrize(
    "fields",
    [
        scale | {"antithetic": antithetic}
        for scale in ({"std": 2}, {"std": [1, 2, 3]}, {"cov": np.eye(3) + 1, "dtype": "float32"})
        for antithetic in (False, True)
    ],
)


def assert_writes_rows_silently(path, capfd, caplog, *flags):
    expected = Generator(1, mean=[-1, 2], antithetic=True, position=1000).take(70_001)
    caplog.set_level(logging.INFO, "gaussstream")
    run_in_process(
        "take", 70_001, "--seed", 1, "--mean", "-1,2", "--antithetic", "--position", "1e3", "-o", path, *flags
    )
    assert (capfd.readouterr().err, caplog.messages) == ("", [])
    actual = {
        ".csv": lambda: np.loadtxt(path, delimiter=","),
        ".json": lambda: np.array(read_json(path)["values"]),
        ".npy": lambda: np.load(path),
        ".raw": lambda: np.fromfile(path).reshape(-1, 2),
    }[path.suffix]()
    assert_bitwise_equal(actual, expected)
    assert os.listdir(path.parent) == [path.name]


def assert_reads_long_rows_in_chunks(fields, *flags):
    fields = {"seed": 1, "shape": (400_001, 3), "position": 1, "mean": 1} | fields
    chunks = list(read_stream(parse_arguments(["take", "3", *flags]), fields, 3))
    assert max(chunk.size for chunk in chunks) < 400_000
    assert_bitwise_equal(np.concatenate(chunks), Generator(**fields).take(3).ravel())


def assert_constant_memory_and_silent_exit(*flags):
    """Read 320 MiB of the output, and then close the pipe."""
    command = [*COMMAND, "take", "--seed", "1", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        resident_sizes = []
        for _ in range(10):
            assert len(process.stdout.read(2**25)) == 2**25
            resident_sizes.append(psutil.Process(process.pid).memory_info().rss)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert resident_sizes[-1] - resident_sizes[0] < 2**25
