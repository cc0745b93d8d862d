"""A Generator's rows by index, on a CPU or a CUDA device. The `take_rows` of PyTorch and of JAX both read them here."""

from functools import cache, cached_property
from importlib import import_module
from typing import Any, NoReturn

from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.fields.checks import FLOAT32

from .generator import Generator
from .pipeline.sampler import Sampler

_DTYPE_NAMES = ("float64", "float32", "float16", "bfloat16")


@cache
def _import_device_module() -> Any:
    """It imports every distribution, which a program with no GPU does not need."""
    return import_module(".pipeline.device", __package__)


def check_generator(generator: Any) -> None:
    if not isinstance(generator, Generator):
        raise TypeError(
            f"generator must be a gaussstream.Generator, not {type(generator).__name__}. "
            "For the rows of a remote stream, pass Generator(**stream.checkpoint())"
        )


def check_result_dtype(name: str, stream_dtype_name: str) -> None:
    if name not in _DTYPE_NAMES:
        raise TypeError(f"dtype must be float64, float32, float16 or bfloat16, not {name}")
    if name == "float64" and stream_dtype_name != "float64":
        raise ValueError("dtype is float64, but the stream's dtype is float32; use a float64 stream")


def reject_index_dtype(name: str) -> NoReturn:
    raise TypeError(f"indices must have an integer dtype, not {name}")


class RowSource:
    """Immutable. It does not refer to its Generator, so a cache can have the Generator as its weak key."""

    def __init__(self, spec: Spec, sampler: Sampler) -> None:
        self.spec = spec
        self._sampler = sampler

    @cached_property
    def as_float32(self) -> "RowSource":
        """The float32 stream. Casting is not the same: it can round a value to a bound that the stream excludes."""
        if self.spec.dtype == FLOAT32:
            return RowSource(self.spec, self._sampler)
        spec = Spec(self.spec.describe() | {"dtype": FLOAT32, "stop": self.spec.stop})
        return RowSource(spec, Sampler(spec))

    @cached_property
    def has_device_kernel(self) -> bool:
        return _import_device_module().create_device_sampler(self.spec, self._sampler) is not None

    def fill_rows(self, indices: Array, out: Array) -> None:
        """Write the rows at `indices`, of any shape and integer dtype, into a flat array of the stream's dtype."""
        row_size, end, sampler = self.spec.row_size, self.spec.end, self._sampler
        if indices.size == 1:  # As in each step of a scan.
            if not 0 <= (row := indices.item()) < end:
                self._reject_index(row)
            sampler.fill(row * row_size, out)
            return
        self._check_indices(indices)
        if row_size >= sampler.stage.start_cost:  # A gather would sort the rows, and then copy them back.
            for row, target in zip(indices.ravel().tolist(), out.reshape(-1, row_size), strict=True):
                sampler.fill(row * row_size, target)
        else:
            out[:] = sampler.read_index(self.spec.index(indices, allow_arrays=True))

    def fill_device_rows(
        self, device: int, stream: int, indices_pointer: int, index_count: int, out_pointer: int, index_size: int
    ) -> None:
        """Queue the work on a CUDA stream. An index that is out of range gives a row of NaN."""
        _import_device_module().take_device_rows(
            self.spec, self._sampler, device, stream, indices_pointer, index_count, out_pointer, index_size
        )

    def _check_indices(self, indices: Array) -> None:
        for row in (indices.min().item(), indices.max().item()) if indices.size else ():
            if not 0 <= row < self.spec.end:
                self._reject_index(row)

    def _reject_index(self, row: int) -> NoReturn:
        raise IndexError(f"indices contains {row}; each must be non-negative and less than {self.spec.end}")
