"""An unseeded Generator raises in a worker process, where it would repeat another process's values."""

import pickle
import sys
from pathlib import Path

import pytest

from gaussstream import Generator
from tests.support.helpers import run_command, run_python

PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver", "joblib"])
def test_a_worker_may_read_only_a_seeded_generator(start_method):
    run_command(sys.executable, PROGRAMS / "worker_pool.py", start_method, timeout=300)


def test_a_non_worker_process_resumes_an_unseeded_pickle():
    g = Generator()
    g.take(3)
    code = "import pickle, sys; print(next(pickle.load(sys.stdin.buffer)))"
    assert float(run_python(code, input=pickle.dumps(g), text=False).stdout) == next(g)


def test_a_forked_child_may_read_only_a_seeded_generator():
    assert run_command(sys.executable, "-W", "error", PROGRAMS / "fork_generators.py").stdout.split() == ["True"] * 22


def test_a_fork_during_another_threads_read_does_not_deadlock():
    run_command(sys.executable, "-W", "error", PROGRAMS / "fork_during_read.py")
