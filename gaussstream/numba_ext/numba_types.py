"""Numba's types for a Generator and for a reader."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import models, register_model

# A caller's `cache=True` embeds this package's code, and its cache key is the names of the argument types.
_SOURCE_FILES = sorted(Path(__file__).parent.glob("*.py"))
_SOURCE_HASH = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCE_FILES)).hexdigest()[:8]
SHARED_READER_MESSAGE = "threads cannot share a reader, even in a container: call g.at(row) inside the parallel loop"


class StreamType(types.Type):
    """Rows of `value_type` with `row_ndim` axes. A value contains the `address` of a record."""

    label = ""

    def __init__(self, value_type: Any, row_ndim: int) -> None:
        self.value_type = value_type
        self.row_ndim = row_ndim
        super().__init__(f"gaussstream.{self.label}({value_type}, {row_ndim} axes, {_SOURCE_HASH})")

    @classmethod
    def is_contained_in(cls, numba_type: Any) -> bool:
        """Numba has no common interface to a container's item types, but every container's name includes them."""
        return f"gaussstream.{cls.label}(" in str(numba_type)


class GeneratorType(StreamType):
    label = "Generator"


class ReaderType(StreamType):
    label = "Reader"


@cache
def get_generator_type(dtype: np.dtype[Any], row_ndim: int) -> GeneratorType:
    return GeneratorType(numba.from_dtype(dtype), row_ndim)


@register_model(GeneratorType)
class _GeneratorModel(models.StructModel):
    """The call from Python owns the record. Numba would leak a counted reference whenever an exception is raised."""

    def __init__(self, manager: Any, numba_type: GeneratorType) -> None:
        super().__init__(manager, numba_type, [("address", types.int64)])

    def as_data(self, builder: Any, value: Any) -> Any:
        """After its call has returned, nothing would report its errors or check its process."""
        raise TypingError("a Generator cannot be stored in compiled code: pass it as an argument")


@register_model(ReaderType)
class _ReaderModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: ReaderType) -> None:
        super().__init__(
            manager, numba_type, [("meminfo", types.MemInfoPointer(types.uint8)), ("address", types.int64)]
        )

    def from_argument(self, builder: Any, value: Any) -> Any:
        """escapes.py checks the loops in the source. This covers those that Numba creates later, as for `reduce`."""
        if "__numba_parfor_gufunc" in builder.function.name:
            raise TypingError(SHARED_READER_MESSAGE)
        return super().from_argument(builder, value)
