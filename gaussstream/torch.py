"""A stream's rows by index, as a PyTorch operator.

An operator takes only tensors and scalars, so it receives its stream as an integer handle, which is a hash of the
fields. The handle is a dynamic input of a compiled graph, so one graph serves all streams with equal row shapes.
"""

import hashlib
import json
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gaussstream_client.core.reading.cursor import Cursor
from gaussstream_client.core.reading.large_arrays import allocate_array
from gaussstream_client.core.reading.tracing import hide_from_dynamo

from .generator import Generator
from .io.extras import require_extra
from .row_source import RowSource, check_generator, check_result_dtype, reject_index_dtype

with require_extra("torch"):
    import torch
    from torch.fx.experimental.sym_node import DynamicInt

__all__ = ["take_rows"]

_SCHEMA = "(Tensor indices, SymInt handle, SymInt[] row_shape, ScalarType dtype) -> Tensor"


class _Stream:
    """What a handle refers to. Generators with equal fields share one, and so they share a recorded CUDA graph."""

    def __init__(self, generator: Generator, handle: int) -> None:
        spec = generator._cursor.spec
        self.cursor = generator._cursor
        self.source = RowSource(spec, generator._sampler)
        self.handle = DynamicInt(handle)  # Dynamo treats a plain int in a global or a module as a constant.
        self.row_shape = spec.row_shape
        self.dtype_name = spec.dtype.name
        self.dtype = getattr(torch, self.dtype_name)


_streams_by_generator: "weakref.WeakKeyDictionary[Generator, _Stream]" = weakref.WeakKeyDictionary()
_streams_by_handle: "weakref.WeakValueDictionary[int, _Stream]" = weakref.WeakValueDictionary()
# With activation checkpointing, a backward pass calls the operator again, after a temporary Generator has been freed.
_recent_streams: deque[_Stream] = deque(maxlen=16)


def _compute_handle(cursor: Cursor) -> int:
    owner_process = cursor.process.hex() if cursor.fork_error_message else None
    text = json.dumps(
        [cursor.spec.describe(), cursor.spec.end, owner_process],
        default=lambda array: [array.shape, hashlib.sha256(array.tobytes()).hexdigest()],
    )
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def _get_stream(generator: Generator) -> _Stream:
    stream = _streams_by_generator.get(generator)
    if stream is None:
        handle = _compute_handle(generator._cursor)
        stream = _streams_by_generator[generator] = _streams_by_handle.setdefault(handle, _Stream(generator, handle))
        _recent_streams.append(stream)
    return stream


def _create_opaque_property(getter: Callable[[Any], Any]) -> property:
    """Dynamo traces a getter that is a Python function. It calls one that is built in, and guards only its result."""
    lookup = type("Lookup", (dict,), {"__missing__": staticmethod(hide_from_dynamo(getter))})()
    return property(lookup.__getitem__)


Generator._torch_stream = _create_opaque_property(_get_stream)  # type: ignore[attr-defined]
_Stream.has_device_kernel = _create_opaque_property(lambda self: self.source.has_device_kernel)  # type: ignore[attr-defined]


def _is_on_nvidia_gpu(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_cuda and torch.version.hip is None)


@hide_from_dynamo
def _generate_rows(indices: torch.Tensor, handle: int, row_shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    stream = _streams_by_handle.get(handle)
    if stream is None:
        raise RuntimeError("the Generator that was passed to take_rows no longer exists; keep a reference to it")
    stream.cursor.check_usable()
    source, source_dtype = stream.source, stream.dtype
    if dtype is not torch.float64:
        source, source_dtype = source.as_float32, torch.float32
    shape = (*indices.shape, *row_shape)
    if not _is_on_nvidia_gpu(indices):
        values = allocate_array(indices.numel() * source.spec.row_size, source.spec.dtype)
        source.fill_rows(np.from_dlpack(indices.cpu()), values)
        return torch.from_numpy(values.reshape(shape)).to(indices.device, dtype)
    out = indices.new_empty(shape, dtype=source_dtype)
    if index_count := indices.numel():
        indices = (indices if indices.dtype in (torch.int64, torch.int32) else indices.long()).contiguous()
        device = indices.get_device()
        cuda_stream = torch.cuda.current_stream(device).cuda_stream
        source.fill_device_rows(device, cuda_stream, indices.data_ptr(), index_count, out.data_ptr(), indices.itemsize)
    return out if dtype is source_dtype else out.to(dtype)


def _allocate_rows(indices: torch.Tensor, handle: int, row_shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    return indices.new_empty((*indices.shape, *row_shape), dtype=dtype)


def _define_operator(name: str, *tags: torch.Tag) -> Any:
    """`torch.library.custom_op` would add Python wrappers to each call, and import Dynamo in each worker process."""
    qualified_name = f"gaussstream::{name}"
    torch.library.define(qualified_name, _SCHEMA, tags=(torch.Tag.pt2_compliant_tag, *tags))
    torch.library.impl(qualified_name, "default", _generate_rows)
    torch.library.register_fake(qualified_name, _allocate_rows)
    operator = getattr(torch.ops.gaussstream, name).default
    torch.library.register_vmap(qualified_name, lambda _, batch_axes, *args: (operator(*args), batch_axes[0]))
    return operator


_take_rows = _define_operator("take_rows")
# Copying from the CPU cannot be captured, so `torch.compile` must keep this variant out of its CUDA graphs.
_take_copied_rows = _define_operator("take_copied_rows", torch.Tag.cudagraph_unsafe)


def take_rows(generator: Generator, indices: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
    """`generator[indices]` as a tensor on the device of `indices`, with shape (*indices.shape, *row shape).

    It does not read or change `position`, so it works in `torch.compile`, `vmap`, CUDA graphs and worker processes.

        indices: An integer tensor of any shape, or data for one. An index that is negative, or at or past the stream's
            end, raises IndexError on a CPU, and gives a row of NaN on a GPU.
        dtype: The stream's by default. float32 gives the float32 stream; float16 and bfloat16 give that, rounded.
    """
    check_generator(generator)
    stream = generator._torch_stream  # type: ignore[attr-defined]
    if not isinstance(indices, torch.Tensor):
        indices = torch.as_tensor(indices)
    if indices.is_floating_point() or indices.is_complex() or indices.dtype is torch.bool:
        reject_index_dtype(str(indices.dtype))
    if dtype is None:
        dtype = stream.dtype
    elif isinstance(dtype, torch.dtype):
        check_result_dtype(str(dtype).removeprefix("torch."), stream.dtype_name)
    else:
        raise TypeError(f"dtype must be a torch.dtype, such as torch.float32, not {dtype!r}")
    is_copied = _is_on_nvidia_gpu(indices) and not stream.has_device_kernel
    return (_take_copied_rows if is_copied else _take_rows)(indices, stream.handle, stream.row_shape, dtype)
