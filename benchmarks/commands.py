"""Wall-clock time of complete processes, including startup."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .timing import Row, time_interleaved, time_job

_ROOT = Path(__file__).parents[1]
_RELEASE_COMMITS = {"1.0.0": "53bf939", "1.1.0": "fa395b3"}
_FIRST_TAKE = "from gaussstream import Generator; Generator(1).take(1000)"
_FIRST_DRAWS = (
    "from gaussstream import default_rng; rng = default_rng(1); "
    "rng.normal(1, 2, 1000), rng.random(1000), rng.gamma(2.5, 1, 1000), rng.poisson(4, 1000)"
)
_COMMAND = str(Path(sys.executable).with_name("gaussstream"))


def _run_command(*command: str) -> None:
    subprocess.run(command, check=True, capture_output=True)


def _start_server() -> None:
    with subprocess.Popen([_COMMAND, "serve", "--port", "0"], stdout=subprocess.PIPE) as server:
        assert server.stdout and server.stdout.readline().startswith(b"listening")
        server.kill()


def measure_commands() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        normals = "np.random.default_rng(1).standard_normal(10**6)"
        savetxt = f"import numpy as np; np.savetxt('{temporary_directory}/b.csv', {normals})"
        our_time, peer_time = time_interleaved(
            partial(_run_command, _COMMAND, "take", "1e6", "--seed", "1", "-o", f"{temporary_directory}/a.csv"),
            partial(_run_command, sys.executable, "-c", savetxt),
            round_count=3,
        )
    yield Row("`gaussstream take 1e6`, as CSV", "`np.savetxt`, whole process", our_time, peer_time)
    help_time, startup_time = time_interleaved(partial(_run_command, _COMMAND, "--help"), _start_server, round_count=3)
    yield Row.without_peer("`gaussstream --help`", help_time)
    yield Row.without_peer("A warm server listens", startup_time)
    check_time = time_job(partial(_run_command, _COMMAND, "check", "-n", "5e8", "--seed", "1"))
    yield Row.without_peer("`gaussstream check -n 5e8`", check_time, 5 * 10**8)


def _run_first_use(code: str, tree: Path, is_cold: bool) -> None:
    cache = tree / "cache"
    if is_cold:
        shutil.rmtree(cache, ignore_errors=True)
    env = os.environ | {"PYTHONPATH": f"{tree}{os.pathsep}{tree / 'clients/python'}", "NUMBA_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tree, env=env)


def _measure_first_use(label: str, code: str, release: str) -> Iterator[Row]:
    """Both trees are copied and byte-compiled, as an install would be."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        trees = [Path(temporary_directory, name) for name in ("current", "released")]
        for package in "gaussstream", "clients/python":
            shutil.copytree(_ROOT / package, trees[0] / package, ignore=shutil.ignore_patterns("__pycache__"))
        commit = _RELEASE_COMMITS[release]
        archive = subprocess.check_output(["git", "archive", "--prefix=released/", commit], cwd=_ROOT)
        subprocess.run(["tar", "-x", "-C", temporary_directory], input=archive, check=True)
        compileall.compile_dir(temporary_directory, quiet=1)
        for is_cold, cache, round_count in (True, "an empty", 1), (False, "a warm", 5):
            our_time, peer_time = time_interleaved(
                *(partial(_run_first_use, code, tree, is_cold) for tree in trees), round_count=round_count
            )
            yield Row(f"{label}, with {cache} cache", f"release {release}, whole process", our_time, peer_time)


def measure_first_take() -> Iterator[Row]:
    yield from _measure_first_use("A first `take`", _FIRST_TAKE, "1.0.0")
    yield from _measure_first_use("The first use of four `default_rng` methods", _FIRST_DRAWS, "1.1.0")
