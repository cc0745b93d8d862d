"""Validation and traversal of the arrays and tensors that callers pass to `fill`."""

import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..cuda.arrays import CUDA_DEVICE_TYPES, import_dlpack_array, import_torch_tensor
from ..cuda.view import DeviceView
from ..fields import Array, Spec
from ..fields.spec import SOBOL_ROWS_HINT

OutputView = Array | DeviceView

_MAX_SCRATCH_COUNT = 2**16  # The maximum value count of a scratch buffer,
_MAX_UPLOAD_COUNT = 2**21  # and of one that is copied to a GPU.
_CAPTURE_MESSAGE = (
    "fill cannot be captured in a CUDA graph, because every replay would repeat the same rows; "
    "use gaussstream.torch.take_rows, and change its indices between replays"
)
_ANTITHETIC_ROWS_HINT = (
    "Rows 2k and 2k + 1 have opposite noise, so as time steps they cancel. A row must contain all of one path's noise, "
    "as with shape=252. To group independent pairs along several axes, fill one axis of rows and reshape it"
)


def create_output_view(out: Any, spec: Spec) -> OutputView:
    """Return a view of `out`, if it can store rows of this stream. A PyTorch tensor is marked as modified."""
    view = np.asarray(out) if isinstance(out, np.ndarray) else _import_tensor(out, spec)
    if view.dtype != spec.dtype:
        raise TypeError(f"out must have dtype {spec.dtype.name}, the stream's dtype, not {view.dtype}")
    if spec.row_shape and view.shape[-len(spec.row_shape) :] != spec.row_shape:
        raise ValueError(f"the shape of out must end with {spec.row_shape}, the shape of a row, but is {view.shape}")
    if spec.antithetic or spec.method == "sobol":
        _check_single_row_axis(view, spec)
    if isinstance(view, DeviceView):
        if not view.is_contiguous:
            _check_no_overlap(view)
        if view.device.is_capturing(view.stream):
            raise RuntimeError(_CAPTURE_MESSAGE)
    elif not view.flags.carray:
        _check_no_overlap(view)
        if not view.flags.writeable:
            raise ValueError("out must be writable, but is read-only")
    if view is not out:
        mark_modified(out)  # This precedes the write, which an exception may interrupt.
    return view


def mark_modified(out: Any) -> None:
    """Autograd cannot detect a write through DLPack, and would compute gradients from the overwritten values."""
    if _is_torch_tensor(out) and not out.is_inference():  # An inference tensor has no version counter.
        sys.modules["torch"].autograd.graph.increment_version(out)


def _is_torch_tensor(out: Any) -> bool:
    """PyTorch is not imported here: a caller that has a tensor has already imported it."""
    return isinstance(out, getattr(sys.modules.get("torch"), "Tensor", ()))


def _import_tensor(tensor: Any, spec: Spec) -> OutputView:
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(f"out must be an array or a tensor, not {type(tensor).__name__}")
    if getattr(tensor, "is_neg", bool)():  # PyTorch negates such a view lazily, which DLPack does not export.
        raise ValueError("out must not be a negated view of a tensor")
    if _is_torch_tensor(tensor):
        if tensor.is_cuda:
            return import_torch_tensor(tensor, spec.dtype)
    elif hasattr(tensor, "__dlpack_device__"):
        device_type, ordinal = tensor.__dlpack_device__()
        if device_type in CUDA_DEVICE_TYPES:
            return import_dlpack_array(tensor, ordinal, spec.dtype)
    try:
        view = np.from_dlpack(tensor)
    except (BufferError, RuntimeError) as error:
        raise ValueError(
            f"out must be a CPU or CUDA tensor of {spec.dtype.name} that shares its memory: {error}"
        ) from None
    if view.flags.writeable or not _is_torch_tensor(tensor):
        return view
    # PyTorch before 2.9 exports unversioned capsules, which NumPy imports as read-only, but its tensors are all
    # writable. `tensor.numpy()` would make the storage permanently non-resizable.
    interface = view.__array_interface__ | {"data": (view.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=view))


def _check_single_row_axis(view: OutputView, spec: Spec) -> None:
    """Successive rows are dependent, so a second axis of them would be time steps with the wrong distribution."""
    row_axes = view.shape[: len(view.shape) - len(spec.row_shape)]
    if sum(length > 1 for length in row_axes) > 1:
        field, hint = (
            ("method sobol", SOBOL_ROWS_HINT) if spec.method == "sobol" else ("antithetic", _ANTITHETIC_ROWS_HINT)
        )
        raise ValueError(
            f"with {field}, out may have only one axis of rows, but out.shape is {view.shape} "
            f"and a row's shape is {spec.row_shape}. {hint}"
        )


def _check_no_overlap(view: OutputView) -> None:
    """Detect broadcast and sliding-window views. Each stride must span the extent of all smaller strides."""
    extent = view.dtype.itemsize
    for stride, length in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if length > 1 and stride < extent and view.size:
            raise ValueError(f"out must not have elements that share memory, but its strides are {view.strides}")
        extent += stride * (length - 1)


def iterate_flat_chunks(view: OutputView) -> Iterator[tuple[int, Array]]:
    """Yield flat, contiguous arrays for the caller to fill, each with the flat index in `view` of its first value.

    Unless `view` is contiguous and on the host, each is a scratch buffer that is copied when the iterator advances.
    """
    if isinstance(view, np.ndarray) and view.flags.carray:
        yield 0, view.ravel()
        return
    offset = 0
    for subview in split_view(view, _MAX_SCRATCH_COUNT if isinstance(view, np.ndarray) else _MAX_UPLOAD_COUNT):
        scratch = np.empty(subview.shape, subview.dtype)
        yield offset, scratch.ravel()
        subview[...] = scratch
        offset += subview.size


def split_view(view: Any, max_size: int) -> Iterator[Any]:
    """Yield views of at most `max_size` values that cover `view` in C order."""
    if view.size <= max_size:
        yield view
    elif view[0].size > max_size:
        for subview in view:
            yield from split_view(subview, max_size)
    else:
        step = max_size // view[0].size
        for start in range(0, len(view), step):
            yield view[start : start + step]
