"""A position in a stream, and a cache of the rows near it."""

import os
import weakref
from typing import Any

import numpy as np

from gaussstream_client.errors import ForkError, StreamClosed

from ..fields import FIELDS, Array, Spec, check_integer
from . import process

# A read of fewer values than this is a slice of prefetched rows.
SMALL_READ_LIMIT = 12_000

EMPTY_CACHE = (0, 0, np.empty(0))
_bound_cursors: "weakref.WeakSet[Cursor]" = weakref.WeakSet()


def _clear_caches_after_fork() -> None:
    for cursor in _bound_cursors:
        cursor.clear_cache()  # Its next read then checks the process.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_clear_caches_after_fork)


class Cursor:
    """`row` is the only authoritative state. `cache` stores its own row indices, so it can never be stale."""

    __slots__ = ("__weakref__", "cache", "fork_error_message", "is_closed", "process", "row", "spec")

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.row = spec.position
        self.cache: tuple[int, int, Array] = EMPTY_CACHE  # The start row, the end row (exclusive) and the values.
        self.is_closed = False
        self.process = process.identity
        self.fork_error_message = ""

    @property
    def position(self) -> int:
        return self.row

    def cache_rows(self, cache_start: int, values: Array) -> Array:
        """Cache the complete rows in `values`, which begins at row `cache_start`, and return them."""
        spec = self.spec
        if spec.row_shape:
            row_count = len(values) // spec.row_size
            values = values[: row_count * spec.row_size].reshape(row_count, *spec.row_shape)
        self.cache = (cache_start, cache_start + len(values), values)
        if self.is_closed:  # Another thread or a signal handler closed it concurrently.
            self.clear_cache()
        return values

    def clear_cache(self) -> None:
        self.cache = EMPTY_CACHE

    def close(self) -> None:
        self.is_closed = True
        self.clear_cache()

    def bind_to_process(self, message: str) -> None:
        """Raise ForkError, with this message, on any use in a worker process other than this one."""
        self.fork_error_message = message
        _bound_cursors.add(self)

    def check_usable(self) -> None:
        if self.process != process.identity:
            if self.fork_error_message and process.is_worker():
                raise ForkError(self.fork_error_message)
            self.adopt_current_process()
        if self.is_closed:
            raise StreamClosed("the stream is closed")

    def adopt_current_process(self) -> None:
        self.process = process.identity

    def check_row_count(self, start: int, n: int) -> int:
        """Return `n`, if that many rows can be read from row `start`."""
        if type(n) is not int or n < 0:
            n = check_integer("n", n)
        remaining = self.spec.end - start
        if n > remaining:
            limit = "the last offset, 2**53 - 1" if self.spec.stop is None else f"stop={self.spec.stop}"
            raise ValueError(f"cannot take {n} rows: only {remaining} are left before {limit}")
        return n

    def check_position(self, position: int) -> int:
        self.check_usable()
        return check_integer("position", position, 0, self.spec.end)

    def clamp_chunk_size(self, start: int, size: int) -> int:
        """Return 0 at `stop`. At the last offset of a stream without one, return 1, so that the read raises."""
        remaining = self.spec.end - start
        if remaining == 0 and self.spec.stop is None:
            return 1
        return min(size, remaining)


class StreamAttributes:
    """The fields and the position, as read-only attributes of every blocking or async reader."""

    _cursor: Cursor

    @property
    def seed(self) -> int:
        """The seed that was passed, or the one that was generated randomly."""
        return self._cursor.spec.seed

    @property
    def position(self) -> int:
        """The index of the first row that has not been returned yet."""
        return self._cursor.position

    def checkpoint(self) -> dict[str, Any]:
        """JSON-safe keyword arguments that resume here, locally or remotely, in any language."""
        return self._cursor.spec.checkpoint(self.position)

    def __repr__(self) -> str:
        spec = self._cursor.spec
        return f"<{type(self).__name__} seed={spec.seed} stream={spec.stream!r} {spec.method} at row {self.position}>"


def _create_field_property(name: str) -> property:
    """Without a property, assigning to a field would succeed and have no effect."""

    def get_field(self: StreamAttributes) -> Any:
        value = getattr(self._cursor.spec, name)
        return value.copy() if isinstance(value, np.ndarray) else value

    def reject_assignment(self: StreamAttributes, value: Any) -> None:
        raise AttributeError(f"{name} is read-only: create a new stream, or call seek to change the position")

    return property(get_field, reject_assignment, doc=FIELDS[name].help)


for _name in FIELDS.keys() - vars(StreamAttributes).keys():
    setattr(StreamAttributes, _name, _create_field_property(_name))
