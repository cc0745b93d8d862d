"""A stream as a lazy Dask array, generated on the workers."""

from functools import partial
from itertools import accumulate
from typing import Unpack

import numpy as np

from gaussstream_client.core.fields import Array, Fields, Spec, check_integer
from gaussstream_client.core.fields.signatures import declare_keywords

from .io.extras import require_extra
from .pipeline.sampler import Sampler

with require_extra("dask"):
    import dask.array as da
    from dask.base import tokenize


_CHUNK_BYTES = 2**24

Chunks = int | str | tuple[int | str | tuple[int, ...] | None, ...] | dict[int, int | str]


def _generate_chunk(sampler: Sampler, spec: Spec, boundaries: list[list[int]], block_id: tuple[int, ...]) -> Array:
    """`boundaries` lists the chunk boundaries along each axis."""
    (first, last), *inner_bounds = (axis[i : i + 2] for axis, i in zip(boundaries, block_id, strict=True))
    rows = slice(spec.position + first, spec.position + last)
    index = spec.index((rows, *(slice(*bounds) for bounds in inner_bounds)))
    return sampler.read_index(index).reshape(index.shape)


def _choose_default_chunks(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """The last axes are split only if necessary, so that a chunk is a contiguous range of the stream."""
    capacity = _CHUNK_BYTES // itemsize
    sizes: list[int] = []
    for length in reversed(shape):
        sizes.insert(0, max(min(length, capacity), 1))
        capacity //= sizes[0]
    return tuple(sizes)


@declare_keywords(Fields)
def array(count: int, chunks: Chunks | None = None, **fields: Unpack[Fields]) -> da.Array:
    """The stream's next `count` rows, as a lazy array whose chunks are generated on the workers.

    `chunks` has Dask's meaning, with an entry for each axis, except that a single integer is a number of whole rows.
    By default a chunk has about 16 MiB. The values depend on neither the chunks nor the workers.
    """
    spec = Spec(fields)
    shape = (spec.get_stop_after(count) - spec.position, *spec.row_shape)
    if chunks is None:
        chunks = _choose_default_chunks(shape, spec.dtype.itemsize)
    elif not isinstance(chunks, str | tuple | list | dict) and chunks != -1:
        chunks = (check_integer("chunks", chunks, 1), *spec.row_shape)
    layout = da.core.normalize_chunks(chunks, shape, dtype=spec.dtype)
    boundaries = [[0, *accumulate(sizes)] for sizes in layout]
    # With array.query-planning, Dask drops `delayed` arguments, so `partial` binds them.
    result: da.Array = da.map_blocks(
        partial(_generate_chunk, Sampler(spec), spec, boundaries),
        name=f"gaussstream-{tokenize(spec.describe(), spec.position, layout)}",
        chunks=layout,
        meta=np.empty((0,) * len(layout), spec.dtype),
        dtype=spec.dtype,
    )
    return result
