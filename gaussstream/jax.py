"""A stream's rows by index, as a JAX function. A callback writes them directly into XLA's output buffer."""

import math
import weakref
from functools import partial
from typing import Any

import numpy as np

from gaussstream_client.core.reading.large_arrays import allocate_array
from gaussstream_client.core.reading.tracing import is_jax_tracing

from .generator import Generator
from .io.extras import require_extra
from .row_source import RowSource, check_generator, check_result_dtype, reject_index_dtype

with require_extra("jax"):
    import jax
    import jax.numpy as jnp
    from jax.experimental.buffer_callback import buffer_callback

__all__ = ["take_rows"]


def _fill_on_cpu(source: RowSource, context: Any, out: Any, indices: Any) -> None:
    source.fill_rows(indices.__array__(), out.__array__().ravel())


def _fill_on_gpu(source: RowSource, index_size: int, context: Any, out: Any, indices: Any) -> None:
    _, device = out.__dlpack_device__()
    indices_pointer, out_pointer = (buffer.__cuda_array_interface__["data"][0] for buffer in (indices, out))
    index_count = math.prod(out.shape) // source.spec.row_size
    source.fill_device_rows(device, context.stream, indices_pointer, index_count, out_pointer, index_size)


def _generate_shard(source: RowSource, indices: jax.Array) -> jax.Array:
    result = jax.ShapeDtypeStruct((*indices.shape, *source.spec.row_shape), source.spec.dtype)
    define_call = partial(buffer_callback, result_shape_dtypes=result, vmap_method="expand_dims")

    def generate_on_gpu(indices: jax.Array) -> jax.Array:
        index_size = 4
        if indices.dtype == np.uint32:  # These pairs are int64 values, which JAX lacks without jax_enable_x64.
            indices, index_size = jnp.stack([indices, jnp.zeros_like(indices)], axis=-1), 8
        elif indices.dtype.itemsize == 8:
            index_size = 8
        else:
            indices = indices.astype(np.int32)
        return define_call(partial(_fill_on_gpu, source, index_size))(indices)

    rows = jax.lax.platform_dependent(indices, cpu=define_call(partial(_fill_on_cpu, source)), cuda=generate_on_gpu)
    # In `shard_map`, a callback's result is typed as equal on all shards, which would give wrong gradients.
    varying_axes = tuple(jax.typeof(indices).manual_axis_type.varying)
    return jax.lax.pcast(rows, varying_axes, to="varying") if varying_axes else rows


def _generate_rows(source: RowSource, indices: jax.Array, dtype: np.dtype[Any], sharding: Any) -> jax.Array:
    generate: Any = partial(_generate_shard, source)
    if isinstance(sharding, jax.NamedSharding) and any(sharding.spec):  # XLA would run all indices on every device.
        generate = jax.shard_map(generate, mesh=sharding.mesh, in_specs=sharding.spec, out_specs=sharding.spec)
    return generate(indices).astype(dtype)


class _Stream:
    """A Generator's rows in one of the two stream dtypes, and the code that JAX has compiled for them."""

    def __init__(self, source: RowSource) -> None:
        self.source = source
        self.generate_rows = jax.jit(partial(_generate_rows, source), static_argnums=(1, 2))


_streams: "weakref.WeakKeyDictionary[Generator, dict[bool, _Stream]]" = weakref.WeakKeyDictionary()


def _get_stream(generator: Generator, is_float64: bool) -> _Stream:
    streams = _streams.setdefault(generator, {})
    if is_float64 not in streams:
        source = RowSource(generator._cursor.spec, generator._sampler)
        streams[is_float64] = _Stream(source if is_float64 else source.as_float32)
    return streams[is_float64]


def _resolve_dtype(dtype: Any, stream_dtype: np.dtype[Any]) -> Any:
    if dtype is None:
        return np.dtype(jax.dtypes.canonicalize_dtype(stream_dtype))
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = repr(dtype)
    check_result_dtype(name, stream_dtype.name)
    if name == "float64" and not jax.config.jax_enable_x64:
        raise ValueError("dtype is float64, which requires jax_enable_x64")
    return np.dtype(name)


def _convert_indices(indices: Any) -> jax.Array:
    if not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(indices)):
        indices = np.asarray(indices)
        if indices.dtype.kind in "iu":
            narrow_dtype = np.dtype(jax.dtypes.canonicalize_dtype(indices.dtype))
            if (overflowed := indices[indices.astype(narrow_dtype) != indices]).size:  # JAX would truncate it silently.
                raise ValueError(f"indices contains {overflowed[0]}, which exceeds {narrow_dtype}; set jax_enable_x64")
    array = jnp.asarray(indices)
    if not jnp.issubdtype(array.dtype, jnp.integer):
        reject_index_dtype(str(array.dtype))
    return array


def take_rows(generator: Generator, indices: Any, dtype: Any = None) -> jax.Array:
    """`generator[indices]` as an array on the devices of `indices`, with shape (*indices.shape, *row shape).

    It does not read or change `position`, so it works under `jit`, `vmap`, `scan`, `grad` and `shard_map`.

        indices: An integer array of any shape, or data for one. An index that is negative, or at or past the stream's
            end, raises on a CPU, and gives a row of NaN on a GPU.
        dtype: The stream's by default, or float32 without `jax_enable_x64`. float32 gives the float32 stream; float16
            and bfloat16 give that, rounded.
    """
    check_generator(generator)
    generator._cursor.check_usable()
    dtype = _resolve_dtype(dtype, generator._cursor.spec.dtype)
    indices = _convert_indices(indices)
    stream = _get_stream(generator, dtype == np.float64)
    spec = stream.source.spec
    if not indices.size:
        return jnp.empty((*indices.shape, *spec.row_shape), dtype)
    if is_jax_tracing() or isinstance(indices, jax.core.Tracer):
        return stream.generate_rows(indices, dtype, jax.typeof(indices).sharding)
    device, *other_devices = indices.devices()
    if other_devices or device.platform != "cpu":
        return stream.generate_rows(indices, dtype, indices.sharding)
    # A direct call needs no compilation for each new stream.
    values = allocate_array(indices.size * spec.row_size, spec.dtype)
    stream.source.fill_rows(np.asarray(indices), values)
    rows = values.reshape(indices.shape + spec.row_shape)
    return jax.device_put(rows, indices.sharding if indices.committed else None).astype(dtype)
