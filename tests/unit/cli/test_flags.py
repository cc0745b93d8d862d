"""A flag that would have no effect is rejected before any output is written."""

import os

import numpy as np
import pytest

from tests.support.helpers import run_cli
from tests.unit.cli.helpers import run_in_process

ACCESS_FLAGS = ["--ca ca.pem", "--token-file token", "--allow-plaintext"]
TEXT_FLAGS = ["--decimal .", "--skip-rows 0", "--encoding utf-8", "--label-columns 0"]
STREAM_FLAGS = ["--seed 43", "--stream a", "--method polar", "--shape 2", "--position 0", "--antithetic"]
STREAM_FLAGS += ["--algorithm gaussstream/1", "--url ws://127.0.0.1:1"]
INEFFECTIVE_FLAGS = {
    "take 1": [*ACCESS_FLAGS, *TEXT_FLAGS, "--mean-skip-rows 0", "--cov-decimal ."],
    "take 1 --mean z.npy": [*TEXT_FLAGS, "--mean-label-columns 0"],
    "convert z.txt --column 1": ["--label-columns 0"],
    "check -n 1000": [*ACCESS_FLAGS, *TEXT_FLAGS, "--column 1", "--raw"],
    "check z.txt": [*STREAM_FLAGS, *ACCESS_FLAGS, "--dtype float32"],
    "check z.txt --distribution normal": ["--dtype float32"],
    "check z.npy": [*TEXT_FLAGS, "--raw", "--dtype float32"],
    "check z.raw": [*TEXT_FLAGS, "--column 1"],
    "convert z.npy": [*TEXT_FLAGS, "--raw"],
    "convert z.raw": [*TEXT_FLAGS, "--column 1"],
}
INPUT_FILES = ["z.npy", "z.raw", "z.txt"]


@pytest.fixture(autouse=True)
def write_input_files(use_temporary_directory):
    values = np.linspace(-1, 1, 1000)
    np.save("z.npy", values)
    np.savetxt("z.txt", values)
    values.tofile("z.raw")


@pytest.mark.parametrize(
    ("command", "flag"), [(command, flag) for command, flags in INEFFECTIVE_FLAGS.items() for flag in flags]
)
def test_an_ineffective_flag_is_rejected(command, flag):
    with pytest.raises(ValueError, match=f"{flag.split()[0]} has no effect"):
        run_in_process(*command.split(), *flag.split())


@pytest.mark.parametrize("command", ["take 1", "convert z.txt"])
@pytest.mark.parametrize("suffix", ["h5", "npz", "bin", "csv.gz", "tsv"])
def test_an_unknown_suffix_requires_a_format(command, suffix):
    argv = [*command.split(), "-o", f"out.{suffix}"]
    with pytest.raises(ValueError, match="pass --format"):
        run_in_process(*argv)
    assert sorted(os.listdir()) == INPUT_FILES
    run_in_process(*argv, "--format", "npy")
    assert np.load(f"out.{suffix}").size in (1, 2000)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("experiment -o plot.pdf", "must end in .png"),
        ("convert z.txt --plot plot.svg", "must end in .png"),
        ("convert z.txt --plot out -o ./out", "separate files"),
        ("convert z.txt --plot -", "separate files"),
        ("check z.txt --mean 1,2,3", "last vector in FILE has length 1; expected 3"),
    ],
)
def test_an_invalid_flag_value_writes_no_file(command, message):
    with pytest.raises(ValueError, match=message):
        run_in_process(*command.split())
    assert sorted(os.listdir()) == INPUT_FILES


@pytest.mark.parametrize("argv", [["take", 1, "--url"], ["take", 1, "-o"], ["check"], ["check", "-n"]])
def test_an_empty_value_does_not_select_the_default(argv):
    assert " is empty" in run_cli(*argv, "", status=2).stderr
