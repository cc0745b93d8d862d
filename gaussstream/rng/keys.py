"""The keys of a generator. A position has 128 bits, and each segment of 2**53 positions has its own key."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from gaussstream.kernel.backends.cpu.small_values import SEGMENT_SIZE
from gaussstream.pipeline.keys import Key, derive_key
from gaussstream_client.core.fields import Array, Spec

PERIOD = 2**128  # A position has the same period as PCG64.


def derive_seed(method: str, tag: str, spec: Spec) -> int:
    """A key, as one number of 128 bits."""
    low, high = derive_key(method, tag, spec.seed, spec.stream)
    return low % 2**64 + (high % 2**64 << 64)


@lru_cache(64)
def _derive_segment_key(method: str, tag: str, seed: int, stream: str, segment: int) -> Key:
    return derive_key(method, f"segment/{segment}/{tag}" if segment else tag, seed, stream)


def _slice_parameter(parameter: Any, indices: slice) -> Any:
    return parameter if type(parameter) is float else parameter[indices]


class KeyedStream:
    """Maps positions to the key and offset that `generate(key, offset, count, a, b)` takes."""

    __slots__ = ("_first_key", "_generate", "_key_fields")

    def __init__(self, generate: Callable[[Key, int, int, Any, Any], Array], method: str, tag: str, spec: Spec) -> None:
        self._generate = generate
        self._key_fields = (method, tag, spec.seed, spec.stream)
        self._first_key: Key | None = None  # It is derived on first use: most programs use few of the methods.

    def generate_values(self, start: int, count: int, a: Any, b: Any) -> Array:
        if start + count <= SEGMENT_SIZE:
            return self._generate(self._first_key or self._derive_first_key(), start, count, a, b)
        key, offset = self._resolve_position(start)
        head_count = SEGMENT_SIZE - offset
        if count <= head_count:
            return self._generate(key, offset, count, a, b)
        head, tail = ([_slice_parameter(x, part) for x in (a, b)] for part in np.s_[:head_count, head_count:])
        head_values = self._generate(key, offset, head_count, *head)
        return np.concatenate([head_values, self.generate_values(start + head_count, count - head_count, *tail)])

    def get_key(self, position: int) -> Key:
        if position < SEGMENT_SIZE:
            return self._first_key or self._derive_first_key()
        return self._resolve_position(position)[0]

    def _derive_first_key(self) -> Key:
        self._first_key = derive_key(*self._key_fields)
        return self._first_key

    def _resolve_position(self, position: int) -> tuple[Key, int]:
        segment, offset = divmod(position % PERIOD, SEGMENT_SIZE)
        return _derive_segment_key(*self._key_fields, segment), offset
