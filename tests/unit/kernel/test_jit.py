"""Compilation of kernels on demand, and their disk cache."""

import resource
import shutil
from pathlib import Path

import numpy as np

import gaussstream
from gaussstream import Generator
from tests.support.helpers import assert_bitwise_equal, run_python

PROGRAMS = Path(__file__).with_name("programs")


def test_only_the_kernel_in_use_is_compiled():
    Generator(1).take(9)  # On a cache miss, the program would also count the helpers.
    assert run_python((PROGRAMS / "count_compiled_kernels.py").read_text()).stdout == "1\n"


def test_kernels_compile_with_numba_disable_jit_and_an_empty_cache(tmp_path):
    output_path = tmp_path / "values.npy"
    environment = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    run_python((PROGRAMS / "take_without_jit.py").read_text(), output_path, env=environment)
    assert_bitwise_equal(np.load(output_path), Generator(1, distribution="uniform").take(3000))


def test_closures_cached_by_different_processes_do_not_share_a_symbol(tmp_path):
    for indices in [0], [1], [0, 1]:
        code = f"from closure_kernels import KERNELS; assert [KERNELS[i](1.0) for i in {indices}] == {indices}"
        run_python(code, cwd=PROGRAMS, env={"NUMBA_CACHE_DIR": str(tmp_path)})


def test_a_corrupt_or_unwritable_cache_file_is_a_cache_miss(tmp_path):
    (tmp_path / "sample.py").write_text("from gaussstream.kernel.jit import kernel\n@kernel\ndef get_one(): return 1")
    code = "import logging, sample; logging.basicConfig(level='INFO'); assert sample.get_one() == 1"

    def is_cache_miss(**options):
        return "compiling" in run_python(code, cwd=tmp_path, env={"NUMBA_CACHE_DIR": str(tmp_path)}, **options).stderr

    assert is_cache_miss(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)))
    assert is_cache_miss()
    for suffix in "nbc", "nbi":
        (cache_file,) = tmp_path.rglob(f"sample*.{suffix}")
        cache_file.write_bytes(cache_file.read_bytes()[:100])
        assert is_cache_miss()
    assert not is_cache_miss()


def test_editing_a_formula_of_a_distribution_changes_the_cache_key(tmp_path):
    package = shutil.copytree(
        Path(gaussstream.__file__).parent, tmp_path / "gaussstream", ignore=shutil.ignore_patterns("__pycache__")
    )
    code = "from gaussstream.kernel import rounding; print(rounding._set_mode.py_func.__qualname__)"
    original_key = run_python(code, cwd=tmp_path).stdout
    with (package / "distributions" / "exponential.py").open("a") as source_file:
        source_file.write("# An edit.\n")
    assert run_python(code, cwd=tmp_path).stdout != original_key
