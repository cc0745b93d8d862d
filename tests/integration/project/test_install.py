"""Installs into fresh environments, outside the checkout."""

import shutil
import sys
from pathlib import Path

import pytest

from gaussstream import Generator
from tests.support.helpers import ROOT, find_program, run_command


@pytest.fixture
def clone(tmp_path):
    return shutil.copytree(ROOT, tmp_path / "clone", ignore=shutil.ignore_patterns(".*", "node_modules", "__pycache__"))


def install_in_new_venv(requirement, directory):
    run_command(sys.executable, "-m", "venv", "--without-pip", directory / "env")
    run_command(
        sys.executable, "-m", "pip", "--python", directory / "env/bin/python", "install", "--no-compile", requirement
    )
    shutil.rmtree(directory / "clone")
    return directory / "env/bin"


def test_wheel_built_from_git_url_runs_demo(clone, tmp_path):
    for command in ["init"], ["add", "."], ["commit", "-m", "Snapshot"]:
        run_command(find_program("git"), "-c", "user.name=test", "-c", "user.email=test@localhost", *command, cwd=clone)
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, f"git+{clone.as_uri()}")
    bin_directory = install_in_new_venv(next(tmp_path.glob("*.whl")), tmp_path)
    assert "Black-Scholes" in run_command(bin_directory / "gaussstream", "demo", "-n", "1e6", cwd=tmp_path).stdout


def test_client_package_installs_without_numba(clone, tmp_path, url):
    program = Path(__file__).with_name("programs") / "read_without_numba.py"
    bin_directory = install_in_new_venv(clone / "clients/python", tmp_path)
    assert float(run_command(bin_directory / "python", program, url, cwd=tmp_path).stdout) == next(Generator(1))
