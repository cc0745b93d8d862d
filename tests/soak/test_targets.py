"""The known answers are reproduced when the kernel is compiled for other x86 CPUs.

Compilation dominates the run time, so the short form omits kernels that nearly duplicate others.
"""

import json
import sys

from gaussstream.kernel.backends.cpu.simd import WIDTH
from gaussstream.pipeline.stages.source import is_single_kernel
from gaussstream_client.core.fields import Spec
from tests.compatibility import vectors
from tests.support.helpers import ROOT, run_command

AVX2_ENV = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2,+popcnt"}
GENERIC_ENV = {"NUMBA_CPU_NAME": "generic"}


def assert_known_answers(env, cases, function_names, *flags):
    command = [sys.executable, "-W", "error", "-m", "tests.soak.programs.print_answers", *flags]
    _, answers = json.loads(run_command(*command, input=json.dumps([cases, function_names]), env=env, cwd=ROOT).stdout)
    assert answers == {"streams": cases} | {name: vectors.KNOWN_ANSWERS[name] for name in function_names}


def filter_cases(predicate):
    return [case for case in vectors.STREAM_CASES if predicate(Spec(case["spec"]))]


def is_float32_variant(spec):
    """Such a kernel differs from its float64 version only in the final store, so `polar` represents all of them."""
    return spec.dtype == "float32" and is_single_kernel(spec) and spec.method != "polar"


def is_default(spec):
    return spec.non_default_fields <= {"position"}


def is_basic(spec):
    """Together these streams cover every bit generator, the logarithm, the quantile, tables and the bridge."""
    return spec.method in ("polar", "philox", "sobol", "ziggurat") and spec.non_default_fields <= {
        "method",
        "shape",
        "bridge",
        "position",
    }


def test_avx2_target_reproduces_known_answers(select_size):
    """On a host with vectors of AVX2's width, the other tests already run every kernel at that width."""
    short_cases = filter_cases(is_default if WIDTH == 4 else lambda spec: not is_float32_variant(spec))
    cases = select_size(short_cases, vectors.STREAM_CASES)
    assert cases
    function_names = list(vectors.HASH_FUNCTIONS)
    assert_known_answers(AVX2_ENV, cases, select_size([] if WIDTH == 4 else function_names, function_names))


def test_generic_target_reproduces_known_answers_with_poisoned_stack(select_size, tmp_path):
    """The vector width equals AVX2's, so only instruction selection differs, and fma is a library call."""
    cases = select_size(filter_cases(is_basic), vectors.STREAM_CASES)
    function_names = select_size([], list(vectors.HASH_FUNCTIONS))
    assert_known_answers(GENERIC_ENV | {"NUMBA_CACHE_DIR": str(tmp_path)}, cases, function_names, "--poison-stack")
