"""Budget accounting for streams' large tables. Equal matrices are shared, and idle Sobol tables are freed."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from typing import TypeVar

from gaussstream.pipeline.stages.sobol import Sobol
from gaussstream_client.core.fields import Array, Spec

from .admission import Connection
from .budget import BufferBudget

T = TypeVar("T")

_SOBOL_IDLE_SECONDS = 1.0
_SOBOL_BUILD_SECONDS_PER_BYTE = 1e-9


def hash_matrix(spec: Spec, matrix: Array) -> bytes:
    """Streams with equal digests have equal packed matrices."""
    digest = hashlib.sha256(ascii((spec.cov is None, spec.algorithm, matrix.shape)).encode())
    digest.update(matrix.data)
    return digest.digest()


class SharedMatrix:
    """A factored and packed matrix. It is charged to the budget once, while any connection uses it."""

    def __init__(self, budget: BufferBudget, packed: tuple[Array, Array]) -> None:
        self.packed = packed
        self.nbytes = packed[0].nbytes
        self._budget = budget
        self._reference_count = 0

    def acquire_reference(self, connection: Connection) -> None:
        if not self._reference_count and not self._budget.charge_bytes(self.nbytes):
            raise self._budget.create_busy_error()
        self._reference_count += 1
        connection.release_callbacks.append(self._release_reference)

    def _release_reference(self) -> None:
        self._reference_count -= 1
        if not self._reference_count:
            self._budget.charge_bytes(-self.nbytes)


class SobolTables:
    """One stream's tables. They depend on its key, so they cannot be shared, but they are rebuilt in milliseconds.

    They are retained and charged only while the stream is being read and half of the budget stays free. Otherwise
    each slice builds its own.
    """

    def __init__(self, budget: BufferBudget, stages: Sequence[Sobol]) -> None:
        self.nbytes = sum(stage.table_bytes for stage in stages)
        self.is_retained = False
        self._budget = budget
        self._stages = stages
        self._was_used = False

    def estimate_build_seconds(self) -> float:
        """The time that the next slice will spend building the tables."""
        return 0.0 if self.is_retained else self.nbytes * _SOBOL_BUILD_SECONDS_PER_BYTE

    def retain(self) -> None:
        """Called on the event loop before each slice."""
        self._was_used = True
        if not self.is_retained and self._budget.free_bytes - self.nbytes >= self._budget.capacity // 2:
            self.is_retained = self._budget.charge_bytes(self.nbytes)
            self._release_if_idle()

    def call_with_tables(self, function: Callable[[], T]) -> T:
        try:
            return function()
        finally:
            if not self.is_retained:
                self._free_tables()

    def release(self) -> None:
        if self.is_retained:
            self.is_retained = False
            self._timer.cancel()
            self._budget.charge_bytes(-self.nbytes)
            self._free_tables()

    def _release_if_idle(self) -> None:
        if self._was_used:
            self._was_used = False
            self._timer = asyncio.get_running_loop().call_later(_SOBOL_IDLE_SECONDS, self._release_if_idle)
        else:
            self.release()

    def _free_tables(self) -> None:
        for stage in self._stages:
            stage.drop_table()
