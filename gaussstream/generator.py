"""The stream, in process."""

from functools import cached_property, partial
from typing import Any, Self, SupportsIndex, TypeVar, Unpack

import numpy as np

from gaussstream_client.core.fields import Array, Fields, FieldsWithoutSeed, Spec, check_integer
from gaussstream_client.core.fields.checks import check_stream_name
from gaussstream_client.core.fields.index import Index
from gaussstream_client.core.fields.signatures import declare_keywords
from gaussstream_client.core.reading.reader import Reader, lock_if_free_threaded
from gaussstream_client.core.reading.source_cursor import DeviceFill
from gaussstream_client.core.reading.tracing import hide_from_dynamo

from .kernel.backends.cpu.rows import multiply_and_add
from .pipeline.parallel import MAX_THREADS, fill_in_parallel
from .pipeline.read_ahead import choose_read_ahead_size
from .pipeline.sampler import Sampler

T = TypeVar("T")

_FORK_ERROR_MESSAGE = (
    "this unseeded Generator was created in another process, so every worker would repeat the same values; "
    "use a separate stream in each worker, such as Generator(seed=g.seed, stream=worker_number). "
    "To resume it in this process only, use Generator(**g.checkpoint())"
)


class _LocalSource:
    """Adapts a sampler to the reader's `Source` protocol."""

    multiply_and_add = staticmethod(multiply_and_add)

    def __init__(self, spec: Spec, sampler: Sampler) -> None:
        self.fill = sampler.fill
        self._sampler = sampler
        self._spec = spec
        self._buffer_start = self._buffer_end = 0  # The offsets of the last result of `read_ahead`.

    def read_index(self, index: Index) -> Array:
        return self._sampler.read_index(index)

    @cached_property
    def fill_on_device(self) -> DeviceFill | None:
        from .pipeline.device import create_device_sampler  # It imports every distribution.

        device_sampler = create_device_sampler(self._spec, self._sampler)
        return device_sampler.fill if device_sampler else None

    def read_ahead(self, offset: int, count: int) -> Array:
        size = choose_read_ahead_size(offset, count, self._buffer_start, self._buffer_end)
        spec = self._spec
        remaining_count = spec.end * spec.row_size - offset
        values = np.empty(size if size < remaining_count else remaining_count, spec.dtype)
        self.fill(offset, values)
        self._buffer_start = offset
        self._buffer_end = offset + size
        return values


@hide_from_dynamo
@declare_keywords(Fields)
class Generator(Reader):
    """A stream of random rows, generated in process. A server sends the same bits, for any pattern of reads.

        g = Generator(seed=42, shape=252)
        paths = g.take(1000)

    Read it with `take`, `fill`, `rows` or `chunks`. Bare iteration is `rows()`. `seek` moves to any row directly, and
    `Generator(**g.checkpoint())` resumes. `count` is short for `stop = position + count`.

    Threads may share it: each row goes to exactly one thread. Processes that share a seeded Generator repeat the same
    values, unless each seeks to its own rows or has its own `stream`. If unseeded, it raises ForkError in a worker.
    """

    _accepts_index_arrays = True

    def __init__(
        self, seed: SupportsIndex | str | None = None, *, count: int | None = None, **fields: Unpack[FieldsWithoutSeed]
    ) -> None:
        spec = Spec({"seed": seed, **fields}, count)
        self._initialize_reader(spec, Sampler(spec))

    def _initialize_reader(self, spec: Spec, sampler: Sampler) -> None:
        self._sampler = sampler
        Reader.__init__(self, spec, _LocalSource(spec, sampler))
        if not spec.is_seeded:
            self._cursor.bind_to_process(_FORK_ERROR_MESSAGE)

    @lock_if_free_threaded
    def fill(self, out: T, threads: int = 1) -> T:
        """Write the next rows into `out`, in the order of its indices, and return it.

        `out` is a CPU or CUDA array with any strides. It has the stream's dtype, and its shape ends with a row's.
        Up to `threads` threads share the work; the values do not depend on their number.
        """
        cursor = self._cursor
        fill = cursor.source.fill
        if (type(threads) is not int or threads != 1) and check_integer("threads", threads, 1, MAX_THREADS) > 1:
            fill = partial(fill_in_parallel, fill, threads)
        start, end, _ = cursor.peek_into(out, fill)
        while cursor.row != start:
            start, end, _ = cursor.peek_exclusively(cursor.peek_into, out, fill)
        cursor.row = end
        return out

    def at(self, row: int) -> Self:
        """A new Generator of the same stream, at this row. This one does not move.

        It works in a worker process, and counts as seeded: assign each worker its own rows.
        """
        return self._create_sibling(self._cursor.spec.with_position(row), self._sampler)

    def child(self, *parts: str | SupportsIndex) -> Self:
        """An independent stream with the same fields, at row 0 and with no stop.

        `g.child("rank", 3)` has the stream "<g's stream>/rank/3". It works in a worker process, and counts as seeded.
        """
        names = [check_stream_name("each part of a child's name", part) for part in parts]
        if not names or not all(names) or any("/" in name for name in names):
            raise ValueError(
                f"parts is {names!r:.80}; child requires at least one part, each non-empty and without '/'"
            )
        spec = self._cursor.spec
        spec = spec.with_stream("/".join([spec.stream, *names]))
        return self._create_sibling(spec, Sampler(spec))

    def _create_sibling(self, spec: Spec, sampler: Sampler) -> Self:
        sibling = object.__new__(type(self))
        sibling._initialize_reader(spec, sampler)
        return sibling

    @property
    def _numba_type_(self) -> Any:
        """Numba reads this when a Generator is passed to compiled code."""
        from .numba_ext import get_generator_type

        spec = self._cursor.spec
        return get_generator_type(spec.dtype, len(spec.row_shape))

    def __iter__(self) -> Self:
        return self

    __next__ = Reader._read_next_row

    def __reduce__(self) -> tuple[Any, ...]:
        self._cursor.check_usable()
        rebuild = partial(type(self), **self.checkpoint())
        if self._cursor.fork_error_message:
            return rebuild, (), {"unseeded_in": self._cursor.process}
        return rebuild, ()

    def __setstate__(self, state: dict[str, bytes]) -> None:
        # The first read raises, not this: an error while unpickling a task would hang a Pool.
        self._cursor.process = state["unseeded_in"]
        self._cursor.bind_to_process(_FORK_ERROR_MESSAGE)
