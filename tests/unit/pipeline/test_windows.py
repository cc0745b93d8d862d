"""`select` and indexing return the same values as indexing whole rows, in bounded memory."""

import contextlib
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from gaussstream import Generator
from gaussstream.pipeline import builder
from gaussstream.pipeline.stages.stage import Step
from tests.support.helpers import assert_bitwise_equal, scale_example_count
from tests.support.windows import ROW_COUNT, draw_axis_index, draw_fields, draw_fields_and_rows, draw_window


@contextlib.contextmanager
def assert_peak_bytes_below(limit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


@settings(max_examples=scale_example_count(200))
@given(st.data())
def test_an_index_matches_the_same_index_of_whole_rows(data):
    fields, rows = draw_fields_and_rows(data)
    generator = Generator(**fields, position=1)
    assert_bitwise_equal(generator.take(2), rows[1:3])
    index = (draw_axis_index(data.draw, ROW_COUNT, is_row_axis=True), *draw_window(data.draw, rows.shape[1:]))
    assert_bitwise_equal(generator[index], rows[index])
    assert_bitwise_equal(Generator(**generator.checkpoint()).take(3), rows[3:])

    gather_index = [draw_axis_index(data.draw, length, is_row_axis=axis == 0) for axis, length in enumerate(rows.shape)]
    axis = data.draw(st.integers(0, rows.ndim - 1))
    index_shape = data.draw(st.sampled_from([0, 1, 5, (2, 3)]))
    gather_index[axis] = np.random.default_rng(axis).integers(
        -rows.shape[axis] if axis else 0, rows.shape[axis], index_shape
    )
    assert_bitwise_equal(generator[tuple(gather_index)], rows[tuple(gather_index)])


@settings(max_examples=scale_example_count(100), suppress_health_check=[HealthCheck.filter_too_much])
@given(st.data())
def test_cropping_the_noise_does_not_change_a_window(data):
    """This bypasses the cost estimate, which otherwise decides whether the pipeline crops."""
    fields = data.draw(draw_fields())
    generator = Generator(**fields)
    rows = generator.take(ROW_COUNT)
    index = tuple(draw_axis_index(data.draw, length, is_row_axis=axis == 0) for axis, length in enumerate(rows.shape))
    assume(rows[index].size)
    axes = generator._sampler._map_through_select(generator._cursor.spec.index(index).resolved)
    out = np.empty(rows[index].size, generator.dtype)
    split_index = data.draw(st.integers(0, out.size))
    stage = generator._sampler._pipeline.build_cropped(axes)
    assume(stage)
    stage.fill_in_tiles(0, out[:split_index])
    stage.fill_in_tiles(split_index, out[split_index:])
    assert_bitwise_equal(out, np.ravel(rows[index]))


def test_a_step_receives_whole_rows_by_default(monkeypatch):
    class AddColumn(Step):
        def __init__(self, spec, upstream):
            super().__init__(spec, upstream)
            self._column_count = spec.shape[-1]

        @staticmethod
        def applies_to(spec):
            return True

        def fill(self, offset, out):
            self._upstream.fill(offset, out)
            out += np.arange(offset, offset + out.size) % self._column_count

    monkeypatch.setattr(builder, "_STEPS", (*builder._STEPS, AddColumn))
    generator = Generator(1, shape=1000, method="philox", antithetic=True)
    assert_bitwise_equal(generator[:500, 700:720], generator.take(500)[:, 700:720])


@pytest.mark.parametrize("fields", [{}, {"method": "philox"}, {"bridge": True}, {"method": "sobol", "bridge": True}])
@pytest.mark.parametrize("window_type", ["contiguous", "strided", "columns"])
def test_memory_use_is_bounded_by_the_window(fields, window_type, select_size):
    stride_count = select_size(100, 1000)
    shape, select, value_count = {
        "contiguous": (10**9, ":1000", 1000),
        "strided": (stride_count * 10**6 + 1, "::1000000", stride_count + 1),
        "columns": ((255, 10**7), ":,5:9", 1020),
    }[window_type]
    generator = Generator(1, shape=shape, select=select, **fields)
    generator.take(1)
    with assert_peak_bytes_below(2**22):
        assert generator.take(1).size == value_count


@pytest.mark.parametrize("method", ["polar", "philox"])
@pytest.mark.parametrize("length", [1, 2, 7, 8, 63, 1023, 1024, 1025, 5999])
def test_sparse_runs_across_pairs_batches_and_blocks(method, length):
    generator = Generator(2, shape=3 * length + 41, method=method, mean=1, std=2)
    rows = generator.take(max(150_000 // generator.shape[0], 20))
    for first in 0, 1, 40:
        window = np.s_[first : first + length]
        assert_bitwise_equal(generator[: len(rows), window], rows[:, window])
        assert_bitwise_equal(generator[3 : len(rows) : 7, window], rows[3::7, window])
        assert_bitwise_equal(generator[[9, 2, 2, 19, 0], window], rows[[9, 2, 2, 19, 0], window])


@pytest.mark.parametrize("fields", [{}, {"method": "philox"}, {"antithetic": True}, {"dtype": "float32"}], ids=str)
@pytest.mark.parametrize("count", [40, 5000, 300_000])
def test_large_gathers_in_any_order_and_with_repeats(fields, count):
    generator = Generator(2, shape=200_001, **fields)
    row = generator[3]
    indices = np.random.default_rng(count).integers(200_001, size=count)
    for ordered_indices in indices, np.sort(indices), np.roll(np.sort(indices), -1):
        assert_bitwise_equal(generator[3, ordered_indices], row[ordered_indices])


def test_threads_do_not_share_scratch_buffers():
    generator = Generator(
        2, shape=(63, 3), bridge=True, antithetic=True, cov=np.eye(3) + 1, dtype="float32", select="5:"
    )
    expected = generator[:8000]
    with ThreadPoolExecutor(12) as pool:
        chunks = list(pool.map(lambda row: generator[row : row + 200], range(0, 8000, 200)))
    assert_bitwise_equal(np.concatenate(chunks), expected)


@pytest.mark.parametrize(
    "fields",
    [{"bridge": True}, {"antithetic": True, "dtype": "float32"}, {"cov": np.eye(252) + 1}, {"select": "::2"}],
    ids=lambda fields: next(iter(fields)),
)
def test_stages_reuse_their_scratch_buffers(fields):
    generator = Generator(1, shape=252, **fields)
    out = generator.take(4000)
    with assert_peak_bytes_below(2**17):
        generator.fill(out)


@pytest.mark.parametrize("fields", [{}, {"distribution": "truncated-normal", "parameters": [-1, 1]}], ids=str)
def test_indexing_does_not_copy_a_long_vector(fields):
    generator = Generator(1, shape=(1000, 60_000), std=np.ones(60_000), **fields)
    generator[:2, ::100, :5]
    with assert_peak_bytes_below(10**5):
        generator[:2, ::100, :5]


def test_adding_paths_and_steps_preserves_existing_values():
    small_sample, large_sample = (
        Generator(1, shape=10**9, select=np.s_[:path_count]).take(path_count // 100) for path_count in (1000, 3000)
    )
    assert_bitwise_equal(large_sample[:10, :1000], small_sample)
    assert Generator(1, shape=(256, 256), select=np.s_[64:128, :64]).checkpoint()["select"] == "64:128,:64"


@pytest.mark.parametrize(
    "index",
    [
        *[-1, np.s_[:], np.s_[-2:5], np.s_[5:-1], ..., np.s_[..., 0], np.s_[5:0:-1]],
        *[np.s_[0, 3], np.s_[0, 0, 0], 2**53],
        *[1.0, True, None, [True], [0.5], [-1], ([0], [0]), np.s_[0, [3]], np.s_[0, ..., ...], np.s_[: 2**60], "x"],
    ],
    ids=repr,
)
def test_an_invalid_index_is_rejected(index):
    with pytest.raises((IndexError, ValueError, TypeError), match=r"index|rows"):
        Generator(1, shape=3)[index]


def test_stop_bounds_the_row_index():
    assert_bitwise_equal(Generator(1, stop=5)[2:], Generator(1).take(5)[2:])
    with pytest.raises(IndexError):
        Generator(1, stop=5)[5]


@pytest.mark.parametrize("select", ["5:5", "3", "::-1", "::0", "0,0", "a", "", [0, 1], 0.5, "1:2:3:4"], ids=repr)
def test_an_invalid_select_is_rejected(select):
    with pytest.raises((ValueError, TypeError), match="select"):
        Generator(1, shape=3, select=select)
