"""JAX runs only in subprocesses: its threads would make every later fork in this process warn."""

import subprocess
import sys
from pathlib import Path

from tests.support.frameworks import skip_without
from tests.support.helpers import ROOT, run_python

pytestmark = skip_without("jax")


def test_jax_cases_pass():
    cases_path = Path(__file__).with_name("programs") / "jax_cases.py"
    command = [sys.executable, "-m", "pytest", "--noconftest", "--quiet", "-p", "no:cacheprovider", cases_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_batch_from_before_the_import_of_jax_cannot_be_read_in_a_trace():
    run_python(
        "import gaussstream, pytest\n"
        "g = gaussstream.Generator(1)\n"
        "values = [next(g) for _ in range(100)]\n"
        "assert g._cursor._batch.position < g._cursor._batch._end\n"
        "import jax\n"
        "pytest.raises(RuntimeError, jax.eval_shape, lambda: next(g)).match('take_rows')\n"
        "assert next(g) == g[100]"
    )
