"""Creates a stream's record before a compiled call, and converts its error code to an exception afterwards."""

from typing import Protocol

import numba
import numpy as np

from gaussstream.kernel.backends.cpu.methods.lanes import BLOCK
from gaussstream.pipeline.sampler import Sampler
from gaussstream.pipeline.stages.source import SOURCE_FIELDS, NoiseSource, is_single_kernel
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.reading.cursor import Cursor

from . import layouts
from .intrinsics import get_kernel_address
from .layouts import MAX_SLOTS, NO_BLOCK, SLOT, STREAM


class GeneratorLike(Protocol):
    """The attributes of a Generator that this package reads."""

    _cursor: Cursor
    _sampler: Sampler


def _create_unsupported_error(spec: Spec) -> ValueError:
    names = sorted(spec.non_default_fields - (SOURCE_FIELDS - {"select"}))
    names += [f"a vector {name}" for name in ("mean", "std") if np.ndim(getattr(spec, name))]
    fields = " or ".join(names) or f"method {spec.method}"
    return ValueError(f"compiled code cannot read a Generator with {fields}: call take in Python and pass the array")


def create_record(generator: GeneratorLike) -> Array:
    """The bytes of a STREAM record and its slots."""
    generator._cursor.check_usable()
    spec = generator._cursor.spec
    source = generator._sampler.stage
    if not isinstance(source, NoiseSource) or not is_single_kernel(spec):
        raise _create_unsupported_error(spec)
    slot_count = min(2 * numba.config.NUMBA_NUM_THREADS + 4, MAX_SLOTS)
    memory = np.empty(STREAM.itemsize + slot_count * SLOT.itemsize, np.uint8)
    stream = np.ndarray((), STREAM, memory)
    stream["kernel"] = get_kernel_address(source.config.kernels.fill, spec.dtype)
    stream["key0"], stream["key1"] = source.key
    stream["itemsize"] = spec.dtype.itemsize
    stream["row_size"] = spec.row_size
    stream["position"] = generator._cursor.position
    stream["end"] = spec.end
    stream["is_standard"] = spec.is_standard_normal
    stream["is_block_method"] = source.config.kernels.method.block_size == BLOCK
    stream["slot_count"] = slot_count
    stream["error_code"] = 0
    stream["parameters"][: len(source.config.parameters)] = source.config.parameters
    stream["shape"][: len(spec.row_shape)] = spec.row_shape
    stream["cached_blocks"] = NO_BLOCK
    stream["next_evicted_slot"] = 0
    slots = np.ndarray(slot_count, SLOT, memory, STREAM.itemsize)
    slots["lock"] = 0
    slots["accessed_block"] = NO_BLOCK
    return memory


def create_recorded_error(generator: GeneratorLike, memory: Array) -> ValueError:
    """The exception for the error code that compiled code stored in the record."""
    spec = generator._cursor.spec
    stream = np.ndarray((), STREAM, memory)
    limit = "the last offset, 2**53 - 1" if spec.stop is None else f"stop={spec.stop}"
    messages = {
        layouts.INVALID_ROW: f"row must be from 0 to {spec.end}, not {stream['error_value']}",
        layouts.INVALID_COUNT: f"n is {stream['error_value']}; it must be non-negative",
        layouts.PAST_END: f"cannot read past {limit}",
        layouts.INVALID_SHAPE: f"the shape of out must end with {spec.row_shape}, the shape of a row",
        layouts.NOT_CONTIGUOUS: "in compiled code, out must be C-contiguous",
        layouts.NOT_STANDARD: "standard_normal requires a stream of scalar N(0, 1) values: use next or fill",
    }
    return ValueError(messages[int(stream["error_code"])])
