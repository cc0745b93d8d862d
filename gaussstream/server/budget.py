"""Accounting for the memory that all connections buffer (--max-buffered-mib)."""

from .errors import RequestError
from .metrics import Metrics

UNCHARGED_BYTES = 32 * 1024  # Each connection may buffer this much in each direction outside the budget.


class BufferBudget:
    """The bytes that all connections together may buffer in one direction."""

    def __init__(self, capacity: int, metrics: Metrics) -> None:
        self.capacity = capacity
        self.free_bytes = capacity
        self._metrics = metrics

    def charge_bytes(self, byte_count: int) -> bool:
        """Return False if fewer than `byte_count` bytes are free. A negative `byte_count` releases bytes."""
        if byte_count > self.free_bytes:
            return False
        if byte_count:
            self.free_bytes -= byte_count
            self._metrics.increment("buffered_bytes", byte_count)
        return True

    def create_busy_error(self) -> RequestError:
        return RequestError(
            "busy",
            f"the request exceeds the server's buffer budget, of which {self.free_bytes} of {self.capacity} bytes "
            "are free; the operator can raise --max-buffered-mib",
        )


class BufferReservation:
    """The part of a budget that one connection has reserved."""

    def __init__(self, budget: BufferBudget) -> None:
        self._budget = budget
        self._charged_bytes = 0

    def resize(self, byte_count: int) -> bool:
        """Set the reservation to `byte_count` bytes. Return False, and change nothing, if that exceeds the budget."""
        charged_bytes = byte_count - UNCHARGED_BYTES if byte_count > UNCHARGED_BYTES else 0
        if not self._budget.charge_bytes(charged_bytes - self._charged_bytes):
            return False
        self._charged_bytes = charged_bytes
        return True

    def get_quota(self) -> int:
        """A size in bytes that leaves most of the budget to other connections. It shrinks, but never to zero."""
        return UNCHARGED_BYTES + self._budget.free_bytes // 32
