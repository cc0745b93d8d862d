"""The commands that need no server, and the command line's imports, errors and progress bar."""

import contextlib
import json
import os
import pty
import re
import subprocess
import termios

import pytest
from matplotlib.image import imread

from gaussstream import Generator
from tests.support.helpers import COMMAND, assert_bitwise_equal, find_free_port, run_cli, run_python
from tests.unit.cli.helpers import read_samples, run_in_process
from tests.unit.cli.take_assertions import (
    assert_constant_memory_and_silent_exit,
    assert_reads_long_rows_in_chunks,
    assert_writes_rows_silently,
    parametrize_formats,
    parametrize_long_rows,
)

pytestmark = pytest.mark.usefixtures("warm_kernel_cache")


def test_take_prints_one_value_per_line_and_reports_a_random_seed():
    result = run_cli("take", 5)
    seed = re.fullmatch(r"seed (\d+)\n", result.stderr)[1]
    assert list(map(float, result.stdout.splitlines())) == Generator(seed).take(5).tolist()


@parametrize_formats
def test_take_writes_each_format(tmp_path, capfd, caplog, file_format):
    assert_writes_rows_silently(tmp_path / f"out.{file_format}", capfd, caplog)


@pytest.mark.parametrize("path", ["z.csv", "z.npy", "z.raw"])
def test_check_reads_the_output_of_take(path):
    run_in_process("take", 500, "--seed", 1, "--shape", "2,3", "-o", path)
    assert_bitwise_equal(read_samples(path, "--column", "all"), Generator(1).take(3000))


def test_take_accepts_zero_rows(capsys):
    assert run_in_process("take", 0, "--format", "json") == 0
    assert json.loads(capsys.readouterr().out)["values"] == []


@parametrize_long_rows
def test_long_rows_are_read_in_chunks(fields):
    assert_reads_long_rows_in_chunks(fields)


@pytest.mark.parametrize("flags", ["1e12 --format raw", "1 --shape 1e12 --format csv"])
def test_take_uses_constant_memory_and_exits_silently_on_a_broken_pipe(flags):
    assert_constant_memory_and_silent_exit(*flags.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["1.5"], "N must be a whole number"),
        ([1, "--std", -1], "std must not be negative"),
        ([1, "--cov", "[[1,2],[2,1]]", "--format", "json"], "positive semidefinite"),
        ([1, "--url", f"ws://127.0.0.1:{find_free_port()}"], "Connection refused"),
        ([1, "-o", "missing/out.csv"], "missing/out.csv: No such file"),
    ],
    ids=["count", "std", "cov", "url", "output"],
)
def test_an_error_is_one_line(flags, message):
    result = run_cli("take", *flags, status=2)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert message in result.stderr


@pytest.mark.parametrize("argv", [["take", "1e13", "--format", "raw", "-o", os.devnull], ["check", "-n", "1e13"]])
def test_a_terminal_displays_progress(argv):
    master_fd, slave_fd = pty.openpty()
    termios.tcsetwinsize(slave_fd, (24, 80))
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen([*COMMAND, *argv], stderr=slave_fd))
        stack.callback(process.kill)
        os.close(slave_fd)
        terminal = stack.enter_context(open(master_fd, "rb", 0))
        output = b""
        while b"values/s" not in output:
            output += terminal.read(1000)
    assert b"/10.0T" in output


@pytest.mark.parametrize(
    ("command", "slow_modules"), [("serve", ["numba", "numpy", "aiohttp"]), ("take", ["numba", "aiohttp"])]
)
def test_help_imports_no_slow_modules(command, slow_modules):
    import_log = run_cli(command, "--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "gaussstream.cli.arguments" in modules
    assert modules.isdisjoint(slow_modules)


def test_experiment_reports_moments_and_writes_a_plot(capsys):
    assert run_in_process("experiment", "--seed", 42, "-o", "plot.png") == 0
    output = capsys.readouterr().out
    for name, method in ("stateful", "polar"), ("stateless", "polar-stateless"):
        values = Generator(42, method=method).take(10_000)
        statistics = list(map(float, re.search(rf"^{name} (.*)", output, re.M)[1].replace("+/-", "").split()))
        assert statistics[0:3:2] == pytest.approx([values.mean(), values.var(ddof=1)], abs=1e-6)
        assert statistics[1:4:2] == pytest.approx([0.01, 0.01414], rel=0.03)
        assert 0.001 < statistics[4] < 1
    assert imread("plot.png").std() > 0


@pytest.mark.parametrize("command", ["check", "experiment"])
def test_a_missing_extra_reports_the_install_command(command):
    code = "import sys, gaussstream.cli as cli; sys.modules['scipy'] = None; sys.exit(cli.main())"
    assert 'pip install ".[lab]"' in run_python(code, command, status=2).stderr
