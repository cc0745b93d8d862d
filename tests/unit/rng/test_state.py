"""`default_rng` in copies, threads, workers and compiled code: no value is silently repeated or skipped."""

import contextlib
import copy
import itertools
import json
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest

from gaussstream import Generator, default_rng
from gaussstream.rng.keys import KeyedStream
from tests.support.helpers import assert_bitwise_equal, run_command
from tests.unit.rng.draws import draw_from_every_source

pytestmark = pytest.mark.usefixtures("compiled_path")


def clone_through_state(rng):
    other = default_rng()
    draw_from_every_source(other), draw_from_every_source(other)
    other.bit_generator.state = json.loads(json.dumps(rng.bit_generator.state))
    return other


@pytest.mark.parametrize("seed", [5, None])
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda rng: pickle.loads(pickle.dumps(rng)), clone_through_state]
)
def test_a_clone_continues_independently_from_the_same_position(clone, seed):
    rng = default_rng(seed, "s")
    earlier = [draw_from_every_source(rng) for _ in range(3)]
    other = clone(rng)
    assert type(other) is type(rng)
    later = draw_from_every_source(other)
    assert later == draw_from_every_source(rng)
    assert not set(later) & set(np.ravel(np.array(earlier, object)))


def test_restoring_the_state_repeats_the_values():
    rng = default_rng(5)
    draw_from_every_source(rng)
    state = rng.bit_generator.state
    expected = [draw_from_every_source(rng) for _ in range(100)]
    rng.bit_generator.state = state
    assert [draw_from_every_source(rng) for _ in range(100)] == expected


def test_an_invalid_state_changes_nothing():
    rng = default_rng(5)
    initial_state = rng.bit_generator.state
    valid_state = default_rng(6).bit_generator.state
    negative_state = copy.deepcopy(valid_state)
    negative_state["gaussstream"]["positions"]["gamma"] = -1
    for state, message in [
        (negative_state, "gamma"),
        ({**valid_state, "bit_generator": "x"}, "PCG64"),
        (np.random.Philox(1).state, "PCG64"),
        ({**valid_state, "gaussstream": {}}, "lacks 'seed'"),
        ({**valid_state, "gaussstream": {**valid_state["gaussstream"], "algorithm": "gaussstream/9"}}, "gaussstream/9"),
    ]:
        with pytest.raises(ValueError, match=message):
            rng.bit_generator.state = state
        assert rng.bit_generator.state == initial_state


def test_the_bit_generator_still_jumps_and_its_seed_sequence_pickles():
    bit_generator = default_rng(5).bit_generator
    assert bit_generator.jumped().state == np.random.PCG64(bit_generator.seed_seq).jumped().state
    bit_generator.spawn(2)
    assert pickle.loads(pickle.dumps(bit_generator.seed_seq)).spawn(1)[0].spawn_key == (2,)


@pytest.mark.parametrize("size", [None, 5, 5000, (2, 2)])
def test_an_interrupted_draw_advances_no_position(size, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    rng = default_rng(5)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(KeyedStream, "generate_values", interrupt)
        rng.normal(0, 1, size)
    assert_bitwise_equal(rng.standard_normal(3), Generator(5).take(3))


CHANGING_RATES = itertools.cycle([0.5, 3.0, 40.0])


class InterruptedArray(np.ndarray):
    def __setitem__(self, index, value):
        raise KeyboardInterrupt


@pytest.mark.parametrize("warm_up_count", [0, 3])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_interrupted_write_to_out_advances_no_position(dtype, warm_up_count):
    rng = default_rng(5)
    for _ in range(warm_up_count):
        rng.standard_normal(dtype=dtype, out=np.empty(6, dtype))
    initial_state = rng.bit_generator.state
    with pytest.raises(KeyboardInterrupt):
        rng.standard_normal(dtype=dtype, out=np.empty(6, dtype).view(InterruptedArray))
    assert rng.bit_generator.state == initial_state


@pytest.mark.parametrize(
    ("size", "draw"),
    [
        (6, lambda rng, out: rng.standard_normal(out=out)),
        (6, lambda rng, out: rng.standard_normal(6, np.float32)),
        (1, lambda rng, out: rng.standard_exponential(dtype=np.float32)),
        (3000, lambda rng, out: rng.standard_exponential(out=out)),
        (6, lambda rng, out: rng.standard_gamma(2, out=out)),
        (6, lambda rng, out: rng.random(out=out)),
        (1, lambda rng, out: rng.normal(1.0, 2.0)),
        (1, lambda rng, out: rng.poisson(next(CHANGING_RATES))),
        (6, lambda rng, out: rng.gamma(np.arange(1.0, 13.0)[::2])),
    ],
)
def test_a_signal_during_a_draw_advances_no_position(size, draw):
    rng, out = default_rng(5), np.empty(size)
    for _ in range(3):  # Compiles the kernels.
        draw(rng, out)
    completed_count = 3

    def interrupt(number, frame):
        if frame.f_globals["__name__"].startswith("gaussstream."):
            raise KeyboardInterrupt

    previous_handler = signal.signal(signal.SIGALRM, interrupt)
    previous_timer = signal.setitimer(signal.ITIMER_REAL, 3e-4, 3e-4)
    try:
        for _ in range(200):
            with contextlib.suppress(KeyboardInterrupt):
                while True:
                    draw(rng, out)
                    completed_count += 1
    finally:
        signal.setitimer(signal.ITIMER_REAL, *previous_timer)
        signal.signal(signal.SIGALRM, previous_handler)
    assert sum(rng.bit_generator.state["gaussstream"]["positions"].values()) == completed_count * size


def test_threads_get_each_value_once():
    rng = default_rng(5)
    reads = [rng.standard_normal, lambda: rng.standard_normal(7), lambda: rng.normal(0, 1, 3000)]
    reads += [lambda: rng.normal(np.zeros(3)), lambda: rng.multivariate_normal([0, 0], np.eye(2))]
    reads += [lambda: rng.standard_normal(out=np.empty(5))]

    def run_reads(read):
        return np.concatenate([np.ravel(read()) for _ in range(300 if read is reads[2] else 5000)])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(12) as pool:
            values = np.concatenate(list(pool.map(run_reads, reads * 2)))
    finally:
        sys.setswitchinterval(interval)
    assert_bitwise_equal(np.sort(values), np.sort(Generator(5).take(len(values))))


def test_compiled_code_rejects_default_rng():
    draw = numba.njit(lambda rng: rng.standard_normal())
    draw(np.random.default_rng(1))
    with pytest.raises(TypeError, match=r"gaussstream\.Generator"):
        draw(default_rng(1))


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_only_a_seeded_generator_works_in_a_worker(start_method):
    run_command(sys.executable, Path(__file__).with_name("programs") / "draw_in_worker.py", start_method)
