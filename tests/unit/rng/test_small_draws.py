"""Small draws run in compiled code, and return the same values as one large draw."""

import contextlib
import math
import platform
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaussstream import default_rng
from gaussstream.kernel.backends.cpu.small_arguments import MAX_COUNT, MAX_PARAMETER_LENGTH
from gaussstream.kernel.backends.cpu.small_values import SEGMENT_SIZE
from gaussstream.kernel.rounding import _set_mode, is_rounding_default
from gaussstream.rng.positions import Position
from gaussstream_client.core.fields import MAX_OFFSET
from tests.support.helpers import assert_bitwise_equal, run_python

pytestmark = pytest.mark.usefixtures("compiled_path")

# The position and the parameter count of each method.
METHODS = {
    "standard_normal": ("normal", 0),
    "normal": ("normal", 2),
    "lognormal": ("normal", 2),
    "random": ("uniform", 0),
    "uniform": ("uniform", 2),
    "standard_exponential": ("exponential", 0),
    "exponential": ("exponential", 1),
    "standard_gamma": ("gamma", 1),
    "gamma": ("gamma", 2),
    "chisquare": ("gamma", 1),
    "poisson": ("poisson", 1),
    "standard_t": ("standard_t", 1),
}
METHODS_WITH_OUT = ["standard_normal", "random", "standard_exponential", "standard_gamma"]
X86 = platform.machine().lower() in ("x86_64", "amd64")
ROUND_UP_MODE, FLUSH_TO_ZERO_MODE = (0x5F80, 0x9FC0) if X86 else (1 << 22, 1 << 24)


def get_positions(rng):
    return rng.bit_generator.state["gaussstream"]["positions"]


def draw_large(name, position, args, count, **options):
    """The first `count` values of a draw that is too large for the compiled path and for the buffer."""
    rng = default_rng(5)
    rng.bit_generator.advance(position)
    size = max(count, MAX_COUNT + 1)
    args = [np.resize(np.asarray(arg, float), size) if np.ndim(arg) else float(arg) for arg in args]
    return getattr(rng, name)(*args, size=size, **options)[:count]


@contextlib.contextmanager
def record_python_draws():
    """Yields a list of the draws that run in Python."""
    draws, generate_and_advance = [], Position.generate_and_advance
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Position, "generate_and_advance", lambda *args: draws.append(args) or generate_and_advance(*args))
        yield draws


FORMATS = [
    float,
    np.float64,
    np.float32,
    np.array,
    math.ceil,
    lambda x: np.int32(math.ceil(x)),
    lambda x: [x, x / 2, math.ceil(x)],
    lambda x: np.array([x, x / 3, x / 5]),
    lambda x: np.array([x, x / 3, x / 5], np.float32),
    lambda x: math.ceil(x) + np.arange(3),
    lambda x: np.array([x, x / 3, x / 5])[::-1],  # These two run in Python.
    lambda x: np.array(x, ">f8"),
]
first_parameters = st.sampled_from([0.001, 0.4, 1.0, 2.5, 23.9, 24.0]) | st.floats(0.001, 60)
sizes = st.sampled_from([None, None, None, 0, 1, 4, 5, 10, 33, np.int64(2), (), (2, 3), [3, 2], MAX_COUNT, 2500])
calls = st.tuples(
    st.sampled_from(list(METHODS)),
    st.tuples(first_parameters, st.floats(400, 500)),
    st.tuples(*[st.just(float) | st.sampled_from(FORMATS)] * 2),
    sizes,
    st.sampled_from([{}, {}, {"dtype": np.float32}, {"out": "C"}, {"dtype": "f4", "out": "C"}, {"out": "F"}]),
    st.sampled_from([1, 1, 2, 40]),
)
skips = st.sampled_from([1, -3, 100, 2**64, -(2**64)])


def check_call(rng, name, parameters, formats, size, options, repeat_count):
    group, parameter_count = METHODS[name]
    args = [convert(x) for convert, x in zip(formats, parameters, strict=True)][:parameter_count]
    if size is not None and any(map(np.ndim, args)):
        size = (min(math.prod(np.ravel(size).astype(int)), MAX_PARAMETER_LENGTH), 3)
    shape = np.broadcast_shapes(*map(np.shape, args)) if size is None else np.empty(size).shape
    options = dict(options) if name in METHODS_WITH_OUT else {}
    order = options.pop("out", None)
    position, results = get_positions(rng)[group], []
    for _ in range(repeat_count if math.prod(shape) < 100 else 1):
        out = {"out": np.empty(shape, options.get("dtype"), "C" if args else order)} if order else {}
        results.append(getattr(rng, name)(*args, size=size, **options, **out))
        assert np.shape(results[-1]) == shape
    values = np.ravel(results).astype(options.get("dtype", np.asarray(results[0]).dtype))
    assert_bitwise_equal(values, draw_large(name, position, args, values.size, **options))
    assert get_positions(rng)[group] == (position + values.size) % 2**128


@settings(max_examples=60)
@given(start=st.sampled_from([0, 0, SEGMENT_SIZE - 50, -50]), steps=st.lists(calls | calls | skips, min_size=12))
def test_any_mix_of_calls_and_skips_returns_the_values_of_large_draws(start, steps):
    rng = default_rng(5)
    rng.bit_generator.advance(start)
    for step in steps:
        if isinstance(step, int):
            rng.bit_generator.advance(step)
        else:
            check_call(rng, *step)


@pytest.mark.parametrize("start", [0, SEGMENT_SIZE - 1000])
@pytest.mark.parametrize("size", [None, 3, 10])
@pytest.mark.parametrize("name", [name for name, (_, count) in METHODS.items() if count])
def test_changing_parameters_run_in_compiled_code_and_return_the_values_of_a_large_draw(name, size, start):
    """Enough of them to include rejections, tails of the normal, and the end of a segment."""
    parameters = np.random.default_rng(1).permutation(np.geomspace(0.01, 60, 3000 // (size or 1)))
    extra_args = (70,) * (METHODS[name][1] - 1)
    rng = default_rng(5)
    rng.bit_generator.advance(start)
    with record_python_draws() as python_draws:
        values = np.ravel([getattr(rng, name)(x, *extra_args, size=size) for x in parameters.tolist()])
    assert len(python_draws) < 12
    assert_bitwise_equal(values, draw_large(name, start, (np.repeat(parameters, size or 1), *extra_args), 3000))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(np.float32(1), np.int64(2), (2, np.int32(3))),
        lambda rng: rng.normal(np.array(1.0), np.array(2), [2, 3]),
        lambda rng: rng.normal(1.0, 0.0),
        lambda rng: rng.normal(size=0),
        lambda rng: rng.uniform((0, 1.5), np.full((3, 2), 4, np.float32)),
        lambda rng: rng.poisson(np.arange(3), (2, 3)),
        lambda rng: rng.gamma([2.0]),
        lambda rng: rng.random(6, "float32"),
        lambda rng: rng.random((2, 3), out=np.empty((2, 3))),
        lambda rng: rng.standard_normal(dtype=np.dtype("f"), out=np.empty((2, 3), "f", "F")),
    ],
)
def test_common_argument_types_run_in_compiled_code(draw):
    rng = default_rng(5)
    draw(rng)
    with record_python_draws() as python_draws:
        draw(rng)
    assert not python_draws


@pytest.mark.parametrize("name", ["normal", "gamma", "poisson", "standard_t"])
def test_the_same_offset_of_another_segment_reuses_nothing_that_was_read_ahead(name):
    rng, parameters = default_rng(5), [1e6, 2e6, 3e6]
    for segment in range(3):
        values = [getattr(rng, name)(parameter) for parameter in parameters]
        assert values == draw_large(name, segment * SEGMENT_SIZE, [parameters], 3).tolist()
        rng.bit_generator.advance(SEGMENT_SIZE - 3)


def test_a_repeated_parameter_is_read_ahead_in_growing_buffers():
    rng = default_rng(5)
    rng.gamma(1.5)
    with record_python_draws() as python_draws:
        for _ in range(2000):
            rng.gamma(2.5, size=10)
    assert len(python_draws) == 5  # 60, 240, 960, 3,840 and 15,360 values.


@pytest.mark.parametrize("mode", [ROUND_UP_MODE, FLUSH_TO_ZERO_MODE])
def test_the_compiled_path_ignores_and_preserves_the_floating_point_mode(mode):
    parameters = [*np.geomspace(1e-310, 60, 100).tolist(), 2**60 + 1]

    def draw_values():
        rng = default_rng(5)
        return [(rng.normal(0, x), rng.lognormal(-720, x), rng.gamma(x, 0.3), rng.uniform(-1, x)) for x in parameters]

    expected = draw_values()
    previous_mode = _set_mode(mode)
    try:
        with record_python_draws() as python_draws:
            values = draw_values()
        assert not is_rounding_default()
    finally:
        _set_mode(previous_mode)
    assert len(python_draws) < 20
    assert_bitwise_equal(np.array(values), np.array(expected))


def test_threads_with_changing_parameters_get_each_position_once():
    rng, shapes = default_rng(5), [1e12, 2e12]

    def draw_values(size):
        return [(i % 2, x) for i in range(1000) for x in np.ravel(rng.standard_gamma(shapes[i % 2], size))]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(6) as pool:
            draws = [draw for part in pool.map(draw_values, [None, 2, np.array([7])] * 2) for draw in part]
    finally:
        sys.setswitchinterval(interval)
    streams = [draw_large("standard_gamma", 0, [shape], len(draws)) for shape in shapes]
    positions = [{value: position for position, value in enumerate(stream)} for stream in streams]
    assert sorted(positions[index][value] for index, value in draws) == list(range(len(draws)))


def test_small_draws_leak_no_references_or_memory():
    rng, out, parameter, dtype = default_rng(5), np.empty(3), np.ones(3), np.dtype(np.float64).newbyteorder("=")

    def draw_values():
        for _ in range(300):
            rng.normal(), rng.poisson(parameter), rng.random(out=out), rng.random(500, dtype), rng.gamma(2.5, size=500)
            with pytest.raises(TypeError):
                rng.random(dtype="invalid")
        rng.bit_generator.state = default_rng(6).bit_generator.state  # Frees the buffers.

    draw_values()
    reference_counts = [sys.getrefcount(x) for x in (out, parameter, dtype)]
    tracemalloc.start()
    try:
        draw_values()
        snapshot = tracemalloc.take_snapshot()
    finally:
        tracemalloc.stop()
    assert [sys.getrefcount(x) for x in (out, parameter, dtype)] == reference_counts
    assert len(snapshot.filter_traces([tracemalloc.Filter(True, "*/rng/generator.py")]).traces) < 30


def test_a_short_program_does_not_load_the_compiled_path():
    code = """
from gaussstream import default_rng
from gaussstream.kernel.backends.cpu.small_draws import draw_small
rng = default_rng(5)
for count in 900, 200:
    for _ in range(count):
        rng.normal()
    print(len(draw_small.signatures))
"""
    assert run_python(code).stdout.split() == ["0", "1"]


def test_a_segment_has_every_offset_of_a_stream():
    assert SEGMENT_SIZE == MAX_OFFSET + 1
