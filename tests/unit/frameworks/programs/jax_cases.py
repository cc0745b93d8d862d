"""The tests of `gaussstream.jax` and of reads while JAX traces. test_jax.py runs them in a subprocess."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import gaussstream
from gaussstream import Generator
from gaussstream.row_source import RowSource
from tests.support.frameworks import INDICES, STATEFUL_READS, STREAM_FIELDS, read_float32_rows
from tests.support.helpers import assert_bitwise_equal

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
take_rows = gaussstream.jax.take_rows

TRANSFORMS = {
    "eager": lambda function: function,
    "jit": jax.jit,
    "vmap": lambda function: jax.vmap(jax.vmap(function), in_axes=1, out_axes=1),
    "scan": lambda function: partial(jax.lax.map, partial(jax.lax.map, function)),
}
ROW_SPEC = PartitionSpec("batch")


def assert_rows_equal(actual, expected):
    assert isinstance(actual, jax.Array)
    assert_bitwise_equal(np.asarray(actual), np.asarray(expected))


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@pytest.mark.parametrize("fields", STREAM_FIELDS.values(), ids=STREAM_FIELDS)
def test_rows_equal_indexing_with_or_without_x64(fields, transform):
    g = Generator(1, **fields)
    function = transform(partial(take_rows, g))
    assert_rows_equal(function(jnp.asarray(INDICES)), read_float32_rows(g, INDICES))
    with jax.enable_x64(True):
        assert_rows_equal(function(jnp.asarray(INDICES)), g[INDICES])
    assert g.position == fields.get("position", 0)


def test_streams_with_equal_shapes_stay_distinct():
    g = Generator(1, shape=3, dtype="float32")
    subtract = jax.jit(lambda child, index: take_rows(g, index) - take_rows(child, index), static_argnums=0)
    for child in g.child(0), g.child(1):
        assert_rows_equal(subtract(child, 7), g[7] - child[7])


def test_grad_treats_the_rows_as_constants():
    g = Generator(1, shape=3, dtype="float32")
    differentiate = jax.grad(lambda weight, index: (weight * take_rows(g, index)).sum())
    for function in differentiate, jax.jit(differentiate):
        assert_rows_equal(function(jnp.ones(3), 7), g[7])


@pytest.mark.parametrize("transform", [TRANSFORMS["eager"], jax.jit], ids=["eager", "jit"])
def test_any_integer_dtype_and_half_dtypes_work(transform):
    g = Generator(1, shape=3, dtype="float32")
    function = transform(partial(take_rows, g))
    for indices in np.int8([127, 3]), np.uint32([2**32 - 1, 3]), np.zeros((0, 2), np.int32), [5, 1], 9:
        assert_rows_equal(function(indices), g[indices])
    for dtype in jnp.float16, jnp.bfloat16:
        assert_rows_equal(transform(partial(take_rows, g, dtype=dtype))(INDICES), g[INDICES].astype(dtype))


def test_subnormal_values_survive_the_floating_point_mode_of_xla():
    g = Generator(1, shape=3, std=1e-40)
    expected = read_float32_rows(g, INDICES)
    assert expected.all()
    assert_rows_equal(jax.jit(partial(take_rows, g))(INDICES), expected)


def test_an_index_out_of_range_raises():
    function = partial(take_rows, Generator(1, stop=10))
    for index in -1, 10:
        message = f"indices contains {index}; .* less than 10"
        with pytest.raises(IndexError, match=message):
            function([0, index])
        with pytest.raises(jax.errors.JaxRuntimeError, match=message):
            jax.jit(function)(index).block_until_ready()


def test_invalid_arguments_are_named():
    g = Generator(1)
    for arguments, error, message in [
        ((jax.random.key(1), 0), TypeError, "generator must be a gaussstream.Generator"),
        ((g, [1.0]), TypeError, "indices must have an integer dtype, not float32"),
        ((g, jnp.ones(2, bool)), TypeError, "indices must have an integer dtype, not bool"),
        ((g, np.array([1, 2**32])), ValueError, "indices contains 4294967296, .* jax_enable_x64"),
        ((g, 0, jnp.int32), TypeError, "dtype must be .* not int32"),
        ((g, 0, "normal"), TypeError, "dtype must be .* not 'normal'"),
        ((g, 0, jnp.float64), ValueError, "dtype is float64, which requires jax_enable_x64"),
        ((Generator(1, dtype="float32"), 0, jnp.float64), ValueError, "the stream's dtype is float32"),
    ]:
        with pytest.raises(error, match=message):
            take_rows(*arguments)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_each_device_generates_its_own_shard(axis_type, monkeypatch):
    index_counts, fill_rows = [], RowSource.fill_rows

    def count_and_fill(source, indices, out):
        index_counts.append(indices.size)
        fill_rows(source, indices, out)

    monkeypatch.setattr(RowSource, "fill_rows", count_and_fill)
    g = Generator(1, shape=3, dtype="float32")
    function = partial(take_rows, g)
    mesh = jax.make_mesh((2,), ("batch",), axis_types=(axis_type,))
    indices = jax.device_put(INDICES, NamedSharding(mesh, ROW_SPEC))
    variants = [function, jax.jit(jax.shard_map(function, mesh=mesh, in_specs=ROW_SPEC, out_specs=ROW_SPEC))]
    for variant in variants + [jax.jit(function)] * (axis_type == AxisType.Explicit):
        index_counts.clear()
        rows = variant(indices)
        assert_rows_equal(rows, g[INDICES])
        assert rows.sharding.is_equivalent_to(indices.sharding, rows.ndim)
        assert index_counts == [3, 3]
    for transform in jax.jit, jax.vmap:
        assert_rows_equal(transform(function)(indices), g[INDICES])


def test_a_gradient_in_shard_map_sums_the_rows_of_all_shards():
    g = Generator(1, shape=3, dtype="float32")
    mesh = jax.make_mesh((2,), ("batch",), axis_types=(AxisType.Auto,))

    @partial(jax.shard_map, mesh=mesh, in_specs=(PartitionSpec(), ROW_SPEC), out_specs=PartitionSpec())
    def compute_loss(weight, indices):
        return jax.lax.psum((weight * take_rows(g, indices)).sum(), "batch")

    assert_rows_equal(jax.jit(jax.grad(compute_loss))(jnp.ones(3), jnp.array([4, 9])), g[4] + g[9])


def test_rows_are_on_the_device_of_the_indices():
    device = jax.devices()[1]
    assert take_rows(Generator(1), jax.device_put(INDICES, device)).devices() == {device}


def test_streams_are_freed_with_their_generators():
    references = []
    for i in range(3):
        g = Generator(1, dtype="float32").child(i)
        for transform in TRANSFORMS["eager"], jax.jit, jax.vmap:
            assert_rows_equal(transform(partial(take_rows, g))(INDICES), g[INDICES])
        references.append(weakref.ref(g._sampler))
    del g
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_the_cuda_lowering_calls_only_the_gpu_callback():
    traced = jax.jit(partial(take_rows, Generator(1))).trace(np.uint32([1, 2, 3]))
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "gpu_callback" in text
    assert "cpu_callback" not in text
    assert "tensor<3x2xui32>" in text  # Each index is widened to 64 bits.


@pytest.mark.parametrize("earlier_read_count", [0, 1, 100], ids=["uncached", "cached", "batched"])
@pytest.mark.parametrize("read", STATEFUL_READS.values(), ids=STATEFUL_READS)
def test_a_stateful_read_in_a_trace_raises_and_does_not_move(read, earlier_read_count):
    """This relies on `trace_state_strong_ref` and `eval_trace` in `jax._src.core`."""
    g = Generator(1)
    for _ in range(earlier_read_count):
        read(g)
    position = g.position
    for transform in jax.jit, jax.vmap, TRANSFORMS["scan"], lambda function: jax.jit(jax.grad(function)):
        with pytest.raises(RuntimeError, match=r"gaussstream\.jax\.take_rows"):
            transform(lambda x: x + np.sum(read(g)))(np.ones((1, 1), np.float32))
        assert g.position == position
    assert np.array_equal(read(g), read(g.at(position)))


def test_reads_that_cannot_repeat_by_mistake_are_allowed():
    """This relies on the class names of JAX's differentiation traces, and on their `parent_trace`."""
    g, rng, path = Generator(1, dtype="float32"), gaussstream.default_rng(1), gaussstream.Brownian(1)
    differentiate = jax.grad(lambda x: jax.jvp(lambda y: x * y * next(g), (1.0,), (1.0,))[1])
    assert [differentiate(1.0) for _ in range(40)] == g[:40].tolist()
    constants = jax.jit(lambda: jnp.array([g[3], path(0.5), rng.random()]))()
    assert_rows_equal(constants, np.float32([g[3], path(0.5), gaussstream.default_rng(1).random()]))


def test_only_the_thread_that_traces_is_rejected():
    g = Generator(1)

    def read_on_both_threads():
        with ThreadPoolExecutor(1) as executor:
            assert executor.submit(lambda: [next(g) for _ in range(100)]).result() == g[:100].tolist()
        return next(g)

    with pytest.raises(RuntimeError, match="take_rows"):
        jax.eval_shape(read_on_both_threads)
    assert next(g) == g[100]
