"""`check` returns the correct status with `bridge` and `select`, and rejects Sobol points."""

import numpy as np
import pytest

from gaussstream.cli import check
from tests.support.regimes import parametrize_regimes
from tests.unit.cli.helpers import run_check, run_in_process

COV = [[4, 1.2, 0.4], [1.2, 9, 1.8], [0.4, 1.8, 1]]
FACTOR = [[1, 2], [0, 1], [3, -1], [1, 1]]
CASES = [
    {"shape": [252], "bridge": True},
    {"shape": [21, 3], "bridge": True, "cov": COV, "distribution": "lognormal"},
    {"shape": [10**9], "select": ":1000", "mean": 3},
    {"shape": [50, 3], "select": "::2", "cov": COV, "bridge": True},
    {"shape": [50, 3], "select": ":,::2", "cov": COV, "mean": [1, 2, 3]},
    {"shape": [50, 3], "select": ":,-2", "cov": COV},
    {"shape": [50, 4], "select": "...,1:", "factor": FACTOR},
    {"select": "2", "factor": FACTOR, "mean": [1, 2, 3, 4]},
    {"select": "1:", "mean": [1, 2, 3], "std": [0, 5, 6]},
    {"select": "::2", "mean": [1, 2, 3], "distribution": "truncated-normal", "parameters": [0, 1]},
]


@parametrize_regimes(CASES)
def test_a_stream_passes(capsys, case):
    assert run_check(capsys, "-n", 400_000, "--seed", 1, **case) == (0, [])


@parametrize_regimes(CASES[:-1])
def test_values_scaled_by_five_percent_fail(capsys, monkeypatch, case):
    read_stream = check.read_stream
    monkeypatch.setattr(check, "read_stream", lambda *args: (1.05 * chunk for chunk in read_stream(*args)))
    assert run_check(capsys, "-n", 100_000, "--seed", 1, **case)[0] == 1


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"method": "sobol", "shape": [8]}, "method sobol"),
        ({"method": "sobol", "shape": [8], "distribution": "uniform"}, "method sobol"),
        ({"std": [1, 0], "select": "1"}, "std must be positive"),
        ({"cov": [[2, 2], [2, 2]]}, "positive definite"),  # NumPy's Cholesky pivot rounds to a positive value.
        ({"cov": [[1, 1], [1, 1]], "select": "1"}, "positive definite"),
    ],
)
def test_an_untestable_spec_is_rejected(capsys, case, message):
    with pytest.raises(ValueError, match=message):
        run_check(capsys, "-n", 1000, **case)


@pytest.mark.parametrize("flags", [["--bridge"], ["--select", ":1"], ["--method", "sobol"]])
def test_path_flags_are_rejected_with_a_file(tmp_path, flags):
    np.save(tmp_path / "x.npy", np.zeros(1000))
    with pytest.raises(ValueError, match=f"{flags[0]}.*with FILE"):
        run_in_process("check", tmp_path / "x.npy", *flags)
