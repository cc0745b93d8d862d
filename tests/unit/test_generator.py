"""`Generator` returns the same values for any pattern of reads, from any number of threads."""

import copy
import json
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaussstream import Generator
from tests.support.helpers import assert_bitwise_equal, run_command, scale_example_count
from tests.support.reference import fma
from tests.support.strategies import MAX_ROW_COUNT, actions, specs, take_expected_rows


@settings(max_examples=scale_example_count(120))
@given(specs, actions)
def test_any_read_pattern_returns_the_same_bytes(spec, steps):
    expected, g, row = take_expected_rows(spec), Generator(**spec), 0
    for action, n in steps:
        if action == "seek":
            g.seek(spec["position"] + (row := n))
        elif action == "checkpoint":
            g = [Generator(**json.loads(json.dumps(g.checkpoint()))), pickle.loads(pickle.dumps(g)), copy.copy(g)][
                n % 3
            ]
        else:
            expected_rows = expected[row : row + min(n, 50 if action == "next" else MAX_ROW_COUNT)]
            if action == "next":
                actual = np.array([next(g) for _ in expected_rows], expected_rows.dtype).reshape(expected_rows.shape)
            else:
                actual = (
                    g.take(len(expected_rows)) if action == "take" else g.fill(np.empty_like(expected_rows), 1 + n % 3)
                )
            assert_bitwise_equal(actual, expected_rows)
            actual[...] = 0  # The caller owns the result.
            row += len(expected_rows)
        assert g.position == spec["position"] + row


@settings(max_examples=25)
@given(specs, st.integers(2, 9), st.integers(600_000, 2_000_000))
def test_threads_do_not_change_the_values(spec, thread_count, value_count):
    expected = Generator(**spec).take(value_count // Generator(**spec).take(1).size)
    assert_bitwise_equal(Generator(**spec).fill(np.empty_like(expected), thread_count), expected)


def test_a_checkpoint_resumes_in_the_middle_of_a_pair():
    g = Generator(42)
    assert_bitwise_equal(np.concatenate([g.take(3), Generator(**g.checkpoint()).take(5)]), Generator(42).take(8))


def test_scaling_is_one_fma_and_float32_is_rounded():
    z = Generator(1).take(300)
    scaled = np.array([fma(0.3, x, 0.1) for x in z])
    assert_bitwise_equal(Generator(1, mean=0.1, std=0.3).take(300), scaled)
    assert_bitwise_equal(Generator(1, mean=0.1, std=0.3, dtype="float32").take(300), scaled.astype(np.float32))
    assert Generator(1, mean=2.5, std=0).take(3).tolist() == [2.5] * 3


def test_reads_end_at_stop():
    g = Generator(1, position=2, stop=7)
    with pytest.raises(ValueError, match="only 5 are left before stop=7"):
        g.take(6)
    with pytest.raises(ValueError, match="only 5"):
        g.fill(np.empty(100_000))
    assert list(g) == Generator(1).take(7)[2:].tolist()
    assert g.take(0).shape == (0,)


def test_reading_past_the_last_offset_raises_value_error():
    g = Generator(1, position=2**53 - 2)
    assert isinstance(next(g), float)
    with pytest.raises(ValueError, match="last offset"):
        next(g)


@pytest.mark.parametrize("n", [-1, 1.0, True, "1", None])
def test_an_invalid_count_leaves_the_position_unchanged(n):
    g = Generator(1)
    g.take(1)
    for call in g.take, g.seek:
        with pytest.raises((ValueError, TypeError)):
            call(n)
    assert g.position == 1


@pytest.mark.parametrize(
    "out",
    [
        np.empty((4, 3), np.float32),
        np.lib.stride_tricks.sliding_window_view(np.empty(9), 3, writeable=True),
        np.empty((3, 4)),
        np.broadcast_to(np.empty(3), (1, 3)),
        [0.0] * 3,
    ],
)
def test_fill_rejects_an_invalid_array(out):
    with pytest.raises((ValueError, TypeError), match="out"):
        Generator(1, shape=3).fill(out)


@pytest.mark.parametrize("n", [1, 100, 20_000])
def test_arrays_are_writable_and_aligned(n):
    g = Generator(1)
    for _ in range(3):
        assert g.take(n).flags.carray


@pytest.mark.parametrize("spec", [{}, {"dtype": "float32"}, {"shape": (2, 3)}])
def test_small_reads_interleaved_with_seeks_and_fills(spec):
    expected, g, row = Generator(1, **spec).take(200_000), Generator(1, **spec), 0
    draw_integer = np.random.default_rng(0).integers
    for _ in range(300):
        n = int(draw_integer(8))
        for _ in range(draw_integer(200)):
            actual = g.take(n) if n else np.array([next(g)], expected.dtype)
            assert_bitwise_equal(actual, expected[row : (row := row + len(actual))])
            actual[...] = 0
            assert g.position == row
        if draw_integer(4) == 0:
            g.seek(row := max(row - int(draw_integer(50)), 0))
        elif draw_integer(20) == 0:
            assert_bitwise_equal(g.fill(np.empty_like(expected[:13_000])), expected[row : row + 13_000])
            g.seek(row)


@pytest.mark.parametrize("run_length", [1, 100])
def test_concurrent_threads_receive_each_value_once(run_length):
    g, interval = Generator(1), sys.getswitchinterval()

    def read_mixed_sizes(worker):
        calls = [lambda: [next(g)], lambda: g.take(7), lambda: [g.standard_normal()], lambda: g.take(301)]
        parts = [calls[(i // run_length + worker) % 4]() if i % 1000 else g.fill(np.empty(13_001)) for i in range(8000)]
        return np.concatenate(parts)

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            actual = np.concatenate(list(pool.map(read_mixed_sizes, range(4))))
    finally:
        sys.setswitchinterval(interval)
    assert g.position == actual.size
    assert_bitwise_equal(np.sort(actual), np.sort(Generator(1).take(actual.size)))


def test_threads_work_after_a_fork():
    program = Path(__file__).with_name("programs") / "fill_after_fork.py"
    assert run_command(sys.executable, "-W", "error", program, timeout=120).stdout == "True\n"


def test_a_fill_that_cannot_start_its_threads_leaves_the_position_unchanged(monkeypatch):
    def fail_to_start(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", fail_to_start)
    g, out = Generator(1), np.zeros(10**7)
    with pytest.raises(RuntimeError):
        g.fill(out, threads=300)
    assert g.position == 0 and not out.any()


def test_a_slow_read_is_not_starved_by_fast_reads():
    g, is_done = Generator(1), threading.Event()

    def read_until_done():
        while not is_done.is_set():
            next(g)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(read_until_done)
        try:
            for size in [5000, 10**6] * 3:
                assert g.normal(1, 2, size).shape == (size,)
        finally:
            is_done.set()


def test_at_and_child_derive_new_generators():
    g = Generator(stream="a", shape=2, position=3, stop=9, mean=1)
    assert g.at(7).checkpoint() == g.checkpoint() | {"position": 7}
    assert_bitwise_equal(g.at(3).take(6), g.take(6))
    expected = Generator(g.seed, stream="a/rank/3", shape=2, mean=1)
    assert g.child("rank", 3).checkpoint() == g.child("rank").child(np.int8(3)).checkpoint() == expected.checkpoint()
    assert_bitwise_equal(g.child("rank", 3).take(99), expected.take(99))
    for call in g.child, lambda: g.child(""), lambda: g.child("a/b"), lambda: g.child("x" * 255), lambda: g.at(10):
        with pytest.raises(ValueError):
            call()


def test_a_large_array_shares_no_memory_with_a_live_view():
    g, size = Generator(1), 5 * 10**6
    live_view = g.take(size)[-3:]
    addresses = [g.take(size).ctypes.data for _ in range(3)]
    assert_bitwise_equal(live_view, Generator(1)[size - 3 : size])
    assert_bitwise_equal(g.take(size), Generator(1)[4 * size : 5 * size])
    assert live_view.base.ctypes.data not in addresses
