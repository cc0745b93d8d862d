"""An arm64 Python under qemu-user, unpacked from Debian's packages and aarch64 wheels. It needs no root."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.helpers import ROOT, find_program

CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gaussstream-aarch64"
_SYSROOT = CACHE_DIRECTORY / "system"
_SITE_PACKAGES = CACHE_DIRECTORY / "wheels"
_PYTHON = _SYSROOT / "usr/bin/python3"


def _run_or_skip(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if result.returncode:
        pytest.skip(f"arm64 setup failed: {command[0]} exited with status {result.returncode}: {result.stderr[-500:]}")
    return result.stdout


def _unpack_debian_packages():
    """apt uses a separate, empty state directory, so it downloads every dependency."""
    state_directory = CACHE_DIRECTORY / "apt"
    archives = state_directory / "archives"
    for directory in state_directory / "lists/partial", archives / "partial":
        directory.mkdir(parents=True)
    (state_directory / "status").touch()
    host_architecture = _run_or_skip(find_program("dpkg"), "--print-architecture").strip()
    settings = [
        f"Dir::State={state_directory}",
        f"Dir::State::status={state_directory}/status",
        f"Dir::Cache={state_directory}",
    ]
    settings += ["APT::Architecture=arm64", "APT::Architectures::=arm64", f"APT::Architectures::={host_architecture}"]
    apt = [find_program("apt-get"), "--yes", *(f"-o{setting}" for setting in settings)]
    _run_or_skip(*apt, "update")
    _run_or_skip(*apt, "install", "--download-only", "--no-install-recommends", "python3", "libstdc++6")
    _run_or_skip(*apt, "download", f"qemu-user-static:{host_architecture}", cwd=archives)
    for package in archives.glob("*.deb"):
        _run_or_skip(find_program("dpkg-deb"), "--extract", package, _SYSROOT)
    shutil.rmtree(state_directory)


def _unpack_wheels():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    version = _PYTHON.resolve().name.removeprefix("python")
    platforms = ["--platform=manylinux_2_28_aarch64", "--platform=manylinux2014_aarch64"]
    options = [
        "--target",
        _SITE_PACKAGES,
        "--python-version",
        version,
        "--only-binary=:all:",
        "--no-compile",
        *platforms,
    ]
    _run_or_skip(sys.executable, "-m", "pip", "install", *options, *dependencies)


def build_python_command():
    """Return the command and its environment variables. The first call populates CACHE_DIRECTORY."""
    completion_marker = CACHE_DIRECTORY / "complete"
    if not completion_marker.exists():
        shutil.rmtree(CACHE_DIRECTORY, ignore_errors=True)
        _unpack_debian_packages()
        _unpack_wheels()
        completion_marker.touch()
    path = os.pathsep.join(map(str, [ROOT, ROOT / "clients/python", _SITE_PACKAGES]))
    env = {
        "PYTHONPATH": path,
        "PYTHONHOME": str(_SYSROOT / "usr"),
        "NUMBA_CACHE_DIR": str(CACHE_DIRECTORY / "compiled"),
    }
    return [_SYSROOT / "usr/bin/qemu-aarch64-static", "-cpu", "neoverse-n1", "-L", _SYSROOT, _PYTHON], env
