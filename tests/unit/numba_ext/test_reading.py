"""Generators inside `numba.njit` return the same bytes as in Python."""

import gc
import shutil
import sys
import tracemalloc
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaussstream import Generator
from tests.support.helpers import ROOT, assert_bitwise_equal, run_command, run_python
from tests.unit.kernel.test_environment import MXCSR_BITS_BY_MODE, set_floating_point_mode
from tests.unit.numba_ext.readers import read_with_fill, read_with_next, read_with_take

STREAMS = [
    *({"method": method} for method in ("polar", "polar-stateless", "box-muller", "philox", "ziggurat")),
    {"distribution": "gamma", "parameters": [0.4, 2], "method": "ziggurat"},
    {"mean": 1.5, "std": 0.25},
    {"distribution": "lognormal", "std": 0.3},
    {"distribution": "truncated-normal", "parameters": [-2, 1], "mean": 3},
    {"distribution": "truncated-normal", "parameters": [8, None]},
    *({"distribution": name, "method": m} for name in ("uniform", "exponential") for m in ("sfc64", "philox")),
    {"distribution": "gamma", "parameters": [0.4, 2]},
    {"distribution": "poisson", "parameters": [50]},
]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("fields", STREAMS, ids=str)
def test_every_distribution_and_method_matches_python(fields, dtype):
    g = Generator(5, dtype=dtype, **fields)
    for row in 0, 8191, 2**52 + 1:
        expected = g.at(row).take(20_001)
        assert_bitwise_equal(read_with_next(g, row, 20_001), expected.astype(np.float64))
        out = np.empty_like(expected)
        assert read_with_fill(g, row, out) == row + 20_001
        assert_bitwise_equal(out, expected)
    assert g.position == 0


@pytest.mark.parametrize("shape", [(), (3,), (5, 1001)])
def test_rows_of_any_shape_match_python(shape):
    g = Generator(5, shape=shape)
    assert_bitwise_equal(read_with_take(g, 7, 6), g.at(7).take(6))
    out = np.empty((2, 3, *shape))
    assert read_with_fill(g, 7, out) == 13
    assert_bitwise_equal(out, g.at(7).fill(np.empty_like(out)))


@numba.njit
def run_mixed_reads(g, steps):
    r = g.at(g.position)
    out = [0.0]
    for operation, n in steps:
        if operation == 0:
            r.seek(n)
        elif operation == 1:
            out.extend(r.take(n))
        else:
            for _ in range(n % 300):
                out.append(r.standard_normal())
        out.append(float(r.position))
    return np.array(out)


@given(
    st.sampled_from(["polar", "philox"]),
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 130) | st.integers(0, 20_000)), min_size=1),
)
def test_any_sequence_of_reads_matches_python(method, steps):
    g = Generator(5, method=method, position=8000)
    assert_bitwise_equal(run_mixed_reads(g, np.array(steps)), run_mixed_reads.py_func(g, steps))


@pytest.mark.parametrize("name", MXCSR_BITS_BY_MODE)
def test_the_values_do_not_depend_on_the_floating_point_mode(name):
    streams = [Generator(1), Generator(1, method="philox", std=1e-310), Generator(1, std=1e-40, dtype="float32")]
    for g in streams:
        expected = g.at(3).take(9000).astype(np.float64)
        read_with_next(g, 0, 1)
        with set_floating_point_mode(name):
            actual = read_with_next(g, 3, 9000)
        assert_bitwise_equal(actual, expected)


def test_calls_and_readers_leak_no_memory():
    g = Generator(1)
    read_with_next(g, 0, 1)
    tracemalloc.start()
    for _ in range(200):
        read_with_next(g, 0, 1)
    gc.collect()
    leaked_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert leaked_bytes < 200_000


def test_a_loop_of_single_values_has_no_reference_counting():
    @numba.njit
    def sum_values(r):
        x = 0.0
        for _ in range(100):
            x += r.standard_normal() + next(r)
        return x

    numba.njit(lambda g: sum_values(g.at(0)))(Generator(1))
    (code,) = sum_values.inspect_llvm().values()
    assert "NRT_incref" not in code.split("\ndefine ")[1].split("\n}")[0]


def test_a_cached_parallel_loop_matches_python_and_loses_no_error(tmp_path):
    # The copy has an empty Numba cache.
    script = shutil.copy(Path(__file__).with_name("programs") / "parallel_loop.py", tmp_path)
    for cache_hits, layer in enumerate(["default", "workqueue"]):
        env = {"NUMBA_NUM_THREADS": "4", "NUMBA_THREADING_LAYER": layer}
        assert int(run_command(sys.executable, "-W", "error", script, env=env).stdout) == cache_hits


def test_numba_ext_is_imported_only_when_numba_types_a_generator():
    run_python(
        "import sys, gaussstream; gaussstream.Generator(1).take(9); assert 'gaussstream.numba_ext' not in sys.modules"
    )


def test_heston_example_matches_its_closed_form():
    words = run_command(sys.executable, ROOT / "examples/heston.py").stdout.split()
    price, error, exact = float(words[1]), float(words[3]), float(words[-1])
    assert 0.01 < error < 0.04
    assert abs(price - exact) < 3 * error
