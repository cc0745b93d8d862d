import platform
import sys
from pathlib import Path

import pytest

from tests.support.helpers import run_command


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the thresholds are specific to glibc")
def test_malloc_thresholds_are_raised_by_connecting_and_not_by_importing(monkeypatch):
    # A Dask cluster leaves this in the environment, and it disables glibc's dynamic thresholds.
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    program = Path(__file__).with_name("programs") / "malloc_thresholds.py"
    assert run_command(sys.executable, program).stdout.split() == ["True", "False"]
