"""Finds the memory and the current stream of a CUDA array. This is the adapter for PyTorch's private stream API."""

import ctypes
import sys
from typing import Any

import numpy as np

from .driver import get_device
from .view import DeviceView

CUDA_DEVICE_TYPES = (2, 13)  # DLPack's codes for device memory and for managed memory.
_LEGACY_DEFAULT_STREAM = 1  # In DLPack and in the driver.
_NO_SYNCHRONIZATION = -1
_FLOAT_CODE = 2
_TYPE_NAMES = {0: "int", 1: "uint", _FLOAT_CODE: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_READ_ONLY_OR_COPIED = 0b11
_TORCH_DTYPE_NAMES = {4: "float32", 8: "float64"}


class _VersionedTensor(ctypes.Structure):
    """DLPack 1's DLManagedTensorVersioned, with its nested structures flattened."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager_context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bit_count", ctypes.c_uint8),
        ("lane_count", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def import_torch_tensor(tensor: Any, dtype: np.dtype[Any]) -> DeviceView:
    """DLPack would take longer than the rest of a small fill, and it does not give the current stream."""
    torch = sys.modules["torch"]
    if tensor.dtype is not getattr(torch, _TORCH_DTYPE_NAMES[dtype.itemsize]):
        raise TypeError(f"out must have dtype {dtype.name}, the stream's dtype, not {tensor.dtype}")
    if tensor.requires_grad:
        raise ValueError("out must not require a gradient; pass out.detach()")
    if tensor.layout is not torch.strided or not ((pointer := tensor.data_ptr()) or tensor.numel() == 0):
        raise ValueError(f"out must be a dense tensor with its own memory, not a {type(tensor).__name__} without it")
    ordinal = tensor.get_device()
    strides = None if tensor.is_contiguous() else tuple(stride * dtype.itemsize for stride in tensor.stride())
    stream = torch._C._cuda_getCurrentRawStream(ordinal)  # The public function constructs an object, which is slow.
    return DeviceView(get_device(ordinal), stream, pointer, dtype, tuple(tensor.shape), strides)


def import_dlpack_array(array: Any, ordinal: int, dtype: np.dtype[Any]) -> DeviceView:
    """DLPack orders earlier work before ours. Later work is ordered only if the library's current stream is known."""
    device = get_device(ordinal)
    cupy = sys.modules.get("cupy")
    is_stream_known = cupy is not None and isinstance(array, cupy.ndarray)
    stream = cupy.cuda.get_current_stream(ordinal).ptr if cupy and is_stream_known else _LEGACY_DEFAULT_STREAM
    try:
        # The capsule is not consumed, so its destructor releases it. The caller's array keeps the memory alive.
        capsule = array.__dlpack__(stream=_NO_SYNCHRONIZATION if is_stream_known else stream, max_version=(1, 0))
        tensor = _VersionedTensor.from_address(_get_capsule_pointer(capsule, b"dltensor_versioned"))
    except (BufferError, TypeError, ValueError) as error:
        raise ValueError(
            f"out must be writable, but this {type(array).__name__} exports no writable memory by DLPack 1: {error}"
        ) from None
    if tensor.flags & _READ_ONLY_OR_COPIED:
        raise ValueError("out must be writable, but is read-only")
    if (tensor.type_code, tensor.bit_count, tensor.lane_count) != (_FLOAT_CODE, 8 * dtype.itemsize, 1):
        type_name = f"{_TYPE_NAMES.get(tensor.type_code, 'unknown')}{tensor.bit_count}"
        raise TypeError(f"out must have dtype {dtype.name}, the stream's dtype, not {type_name}")
    pointer = tensor.data + tensor.byte_offset
    if pointer % dtype.itemsize:
        raise ValueError(f"the address of out must be a multiple of {dtype.itemsize}, but is {pointer:#x}")
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = tuple(stride * dtype.itemsize for stride in tensor.strides[: tensor.ndim]) if tensor.strides else None
    return DeviceView(device, stream, pointer, dtype, shape, strides, must_synchronize=not is_stream_known)
