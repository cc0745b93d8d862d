"""The inputs and exit statuses of `check`. tests/unit/stats covers the statistical tests."""

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream.cli import check
from tests.support.helpers import run_cli
from tests.unit.cli.helpers import run_check, run_in_process


def test_mean_std_and_dtype_describe_a_file(capsys):
    Generator(1, mean=3, std=2, dtype="float32").take(5000).tofile("z.bin")
    argv = ["z.bin", "--raw", "--dtype", "float32", "--mean", 3, "--std", 2]
    assert run_check(capsys, *argv, "-n", 4000) == (0, [])
    with pytest.raises(ValueError, match="-n is 6000, but the input has only 5000"):
        run_check(capsys, *argv, "-n", 6000)


def test_a_row_may_be_longer_than_the_sample(capsys):
    assert run_check(capsys, "-n", 10**4, "--seed", 1, "--shape", "1e12,2", "--std", "1,2") == (0, [])


def test_exit_status_for_files(capsys):
    values = np.random.default_rng(1).standard_normal(20_000)
    values.tofile("z.raw")
    assert run_in_process("check", "z.raw") == 0
    assert "PASS" in capsys.readouterr().out
    assert b"PASS" in run_cli("check", "-", "--raw", input=values.tobytes(), text=False).stdout
    assert "FAIL" in run_cli("check", "-", input="\n".join(map(str, values + 0.1)), status=1).stdout
    assert "at least 1000" in run_cli("check", "-", input="0.5\n0.25", status=2).stderr


@pytest.mark.parametrize("field", ["seed", "stream"])
def test_an_ignored_seed_or_stream_fails(capsys, monkeypatch, field):
    read_stream = check.read_stream
    monkeypatch.setattr(check, "read_stream", lambda args, fields, n: read_stream(args, fields | {field: "1"}, n))
    assert run_check(capsys, "-n", 10**5, "--seed", 1) == (1, [f"correlation with the next {field}"])
