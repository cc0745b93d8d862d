"""`gaussstream.jax.take_rows` on a GPU."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gaussstream import Generator
from gaussstream.jax import take_rows
from tests.support.frameworks import DEVICE_STREAM_FIELDS, INDICES, read_float32_rows
from tests.support.helpers import assert_bitwise_equal

parametrize_streams = pytest.mark.parametrize("fields", DEVICE_STREAM_FIELDS.values(), ids=DEVICE_STREAM_FIELDS)


def assert_rows_equal(actual, expected):
    assert {device.platform for device in actual.devices()} == {"gpu"}
    assert_bitwise_equal(np.asarray(actual), np.asarray(expected))


@parametrize_streams
def test_rows_equal_indexing_under_jit_vmap_and_scan(fields):
    g = Generator(1, **fields)
    function, expected = partial(take_rows, g), read_float32_rows(g, INDICES)
    for variant in function, jax.jit(jax.vmap(function, in_axes=1, out_axes=1)), partial(jax.lax.map, function):
        assert_rows_equal(variant(jnp.asarray(INDICES)), expected)
    with jax.enable_x64(True):
        assert_rows_equal(jax.jit(function)(jnp.asarray(INDICES)), g[INDICES])


def test_repeated_calls_follow_indices_that_are_computed_on_the_device():
    g = Generator(1, shape=1001, method="philox", dtype="float32")
    compiled = jax.jit(lambda start: jax.lax.map(lambda step: 2 * take_rows(g, start + step), jnp.arange(200)))
    results = [compiled(start) for start in range(5)]  # XLA replays CUDA graphs after the first calls.
    for start, rows in enumerate(results):
        assert_rows_equal(rows, 2 * g[start : start + 200])


def test_grad_treats_the_rows_as_constants():
    g = Generator(1, shape=3, method="philox", dtype="float32")
    differentiate = jax.jit(jax.grad(lambda weight, index: (weight * take_rows(g, index)).sum()))
    assert_rows_equal(differentiate(jnp.ones(3), 7), g[7])


def test_any_integer_dtype_and_half_dtypes_work():
    g = Generator(1, shape=3, method="philox", dtype="float32")
    for indices in np.int8([127, 3]), np.uint16([65_535]), np.uint32([2**32 - 1, 3]), np.zeros((0, 2), np.int32):
        assert_rows_equal(take_rows(g, indices), g[indices])
    for dtype in jnp.float16, jnp.bfloat16:
        assert_rows_equal(take_rows(g, INDICES, dtype), g[INDICES].astype(dtype))


@parametrize_streams
def test_an_index_out_of_range_gives_a_row_of_nan(fields):
    g = Generator(1, **fields, stop=10, dtype="float32")
    rows = take_rows(g, jnp.array([-1, 10, 2**31 - 1, 9]))
    assert jnp.isnan(rows[:-1]).all()
    assert_rows_equal(rows[-1], g[9])


def test_indices_on_the_cpu_give_rows_on_the_cpu():
    g, cpu = Generator(1, shape=3, dtype="float32"), jax.devices("cpu")[0]
    for function in partial(take_rows, g), jax.jit(partial(take_rows, g)):
        rows = function(jax.device_put(INDICES, cpu))
        assert rows.devices() == {cpu}
        assert_bitwise_equal(np.asarray(rows), g[INDICES])
