import os

import pytest

from tests.unit.cli.helpers import run_in_process


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def warm_kernel_cache():
    """A subprocess that compiles a kernel logs a line, which would fail an exact comparison of standard error."""
    argv = ["take", 200_000, "--seed", 1, "--format", "raw", "-o", os.devnull]
    run_in_process(*argv)
    run_in_process(*argv, "--std", 0)
    with pytest.raises(ValueError, match="positive semidefinite"):
        run_in_process(*argv, "--cov", "[[1,2],[2,1]]")
