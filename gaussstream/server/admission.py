"""Each connection's state machine: admission, deadlines and the charge for its input. It does no I/O.

A connection starts as pending, and has `subscribe_timeout` to send a request. It is admitted once the request and its
token are accepted, and is pending again between HTTP requests. A rejected connection has a short grace period, after
which it is aborted.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .budget import BufferBudget, BufferReservation
from .config import Config
from .errors import RequestError
from .metrics import Metrics

GRACE_SECONDS = 2.0  # For a client to read its error and disconnect.

# An unprocessed byte is charged this many times. Messages after `subscribe` are tiny, and cost more as objects.
_REQUEST_WEIGHT = 2
_CONTROL_WEIGHT = 10


class ConnectionAction(NamedTuple):
    """What to do with a socket. An error is logged, and is also sent to the client unless the socket is aborted."""

    error: RequestError | None = None
    should_abort: bool = False


NO_ACTION = ConnectionAction()
ABORT = ConnectionAction(should_abort=True)


class AdmissionController:
    """The connections of one server, and the limits that they share.

    Up to `max_admitted` connections are admitted, and `extra_socket_count` more may be pending or rejected.
    """

    def __init__(
        self, config: Config, metrics: Metrics, max_admitted: int, extra_socket_count: int, clock: Callable[[], float]
    ) -> None:
        self.config = config
        self.metrics = metrics
        self.clock = clock
        self._max_admitted = max_admitted
        self._max_sockets = max_admitted + extra_socket_count
        self.inbound_budget = BufferBudget(config.budget_bytes, metrics)
        self.outbound_budget = BufferBudget(config.budget_bytes, metrics)
        self.admitted: set[Connection] = set()
        self.pending: dict[Connection, None] = {}  # An ordered set, oldest first.

    @property
    def poll_interval(self) -> float:
        """Seconds between checks of all deadlines. With polling, moving a deadline costs only an assignment."""
        config = self.config
        return min(0.5, config.subscribe_timeout / 4, config.idle_timeout / 4, config.stall_timeout / 4)

    def check_capacity(self) -> None:
        if len(self.admitted) >= self._max_admitted:
            message = f"the server is at its limit of {self._max_admitted} connections (--max-connections)"
            raise RequestError("full", message)

    def evict_if_full(self) -> "Connection | None":
        """At the socket limit, close and return the oldest pending connection, so idle sockets block no new client."""
        if len(self.admitted) + len(self.pending) < self._max_sockets:
            return None
        oldest = next(iter(self.pending))
        oldest.close()
        return oldest


class Connection:
    """The state of one socket, from accept to close."""

    def __init__(self, controller: AdmissionController) -> None:
        self._controller = controller
        self._inbound_reservation = BufferReservation(controller.inbound_budget)
        self.outbound_reservation = BufferReservation(controller.outbound_budget)
        self.has_session = False  # In a WebSocket session, an error can be sent to the client at any time.
        self.is_rejected = False
        self.is_closed = False
        self.is_discarding_input = False
        self._is_uploading = False
        self._deadline = math.inf
        self._write_blocked_time = math.inf
        self._unprocessed_bytes = 0
        self._stored_bytes = 0  # Of a request's body, or of the tables that replace it.
        self._input_weight = _REQUEST_WEIGHT
        self.virtual_times: dict[str, float] = {}  # By worker pool: when this connection's last job finished.
        self.release_callbacks: list[Callable[[], object]] = []  # They release the request's other budget charges.
        self.release_resources()

    # Admission.

    def _check_active(self) -> None:
        if self.is_closed or self.is_rejected:
            raise ConnectionResetError

    def admit(self) -> None:
        controller = self._controller
        self._check_active()
        controller.check_capacity()
        del controller.pending[self]
        controller.admitted.add(self)
        controller.metrics.increment("connections")
        self.suspend_deadline()

    def release_resources(self) -> None:
        """Release its connection slot and its bytes, and become pending, as between HTTP requests."""
        controller = self._controller
        if self in controller.admitted:
            controller.admitted.remove(self)
            controller.metrics.increment("connections", -1)
        controller.pending.pop(self, None)
        self._unprocessed_bytes = 0
        self._stored_bytes = 0
        self._inbound_reservation.resize(0)
        self.outbound_reservation.resize(0)
        while self.release_callbacks:
            self.release_callbacks.pop()()
        if not self.is_closed:
            controller.pending[self] = None
        if not self.is_rejected:
            self._deadline = controller.clock() + controller.config.subscribe_timeout

    def reject(self, error: RequestError) -> ConnectionAction:
        """A WebSocket client is sent `error` and closes first: a close by the server would discard unread chunks."""
        if self.is_rejected or self.is_closed:
            return NO_ACTION
        self._start_grace_period()
        if self.has_session:
            return ConnectionAction(error)
        if error.code == "shutdown" and self in self._controller.admitted:
            return NO_ACTION  # A download may finish during the grace period.
        return ABORT

    def end_session(self) -> None:
        """The WebSocket has closed. Under TLS, asyncio would wait 30 s for the peer to close the connection."""
        self.has_session = False
        if not self.is_rejected:
            self._start_grace_period()

    def close(self) -> None:
        self.is_closed = True
        self.release_resources()

    # Deadlines.

    def _start_grace_period(self) -> None:
        self.is_rejected = True
        self._deadline = self._controller.clock() + GRACE_SECONDS

    def suspend_deadline(self) -> None:
        """The server is processing a request, so the delay must not count against the client."""
        if not self.is_rejected:
            self._deadline = math.inf

    def start_idle_timer(self) -> None:
        """A timer that is already running is not restarted, so messages such as pings do not extend it."""
        if self._deadline == math.inf:
            self._deadline = self._controller.clock() + self._controller.config.idle_timeout

    def start_stall_timer(self) -> None:
        self._write_blocked_time = self._controller.clock()

    def stop_stall_timer(self) -> None:
        self._write_blocked_time = math.inf

    def check_deadlines(self) -> ConnectionAction:
        config = self._controller.config
        now = self._controller.clock()
        if now - self._write_blocked_time > config.stall_timeout:
            self.stop_stall_timer()
            message = f"a write to the client was blocked for {config.stall_timeout:g} s (--stall-timeout)"
            return ConnectionAction(RequestError("timeout", message), should_abort=True)
        if now < self._deadline:
            return NO_ACTION
        if self.is_rejected:
            return ABORT
        if self in self._controller.admitted:
            message = f"no values were requested for {config.idle_timeout:g} s (--idle-timeout)"
            return self.reject(RequestError("idle", message))
        message = f"no subscribe message arrived within {config.subscribe_timeout:g} s (--subscribe-timeout)"
        return self.reject(RequestError("timeout", message))

    # Inbound bytes.

    def charge_received_bytes(self, byte_count: int) -> ConnectionAction:
        """The caller may parse the bytes, unless `is_discarding_input` is set afterwards."""
        if self.is_discarding_input or self._is_uploading:
            return NO_ACTION
        self._unprocessed_bytes += byte_count
        if self._update_inbound_reservation():
            return NO_ACTION
        return self.reject_input(self._controller.inbound_budget.create_busy_error())

    def discard_input(self) -> None:
        """Later input is still read, so that a client that is blocked in an upload can receive the error."""
        self.is_discarding_input = True

    def reject_input(self, error: RequestError) -> ConnectionAction:
        self.discard_input()
        return self.reject(error)

    @contextlib.contextmanager
    def track_upload(self) -> Iterator[None]:
        """Inside the block, the handler charges input with `set_stored_bytes`, so that it can respond with `busy`."""
        self._is_uploading = True
        self._unprocessed_bytes = 0
        try:
            yield
        finally:
            self._is_uploading = False

    def set_stored_bytes(self, byte_count: int) -> None:
        """Charge for a request's body, or for the tables that replace it."""
        if self.is_closed:
            raise ConnectionResetError
        self._stored_bytes = byte_count
        if not self._update_inbound_reservation():
            raise self._controller.inbound_budget.create_busy_error()

    def reserve_table_bytes(self, byte_count: int) -> None:
        """Raise the total inbound charge to `byte_count`, for a table that is about to replace the request."""
        self.set_stored_bytes(max(self._stored_bytes, byte_count - self._input_weight * self._unprocessed_bytes))

    def release_message(self, payload_bytes: int) -> None:
        """Stop charging for a WebSocket message that has been processed."""
        self._unprocessed_bytes = max(self._unprocessed_bytes - _get_frame_size(payload_bytes), 0)
        if not (self.is_discarding_input or self.is_closed):
            self._update_inbound_reservation()

    def mark_subscribed(self) -> None:
        """Stop charging for the subscribe message. The caller charges for the subscription's tables next."""
        self._check_active()
        self._unprocessed_bytes = 0
        self._input_weight = _CONTROL_WEIGHT

    def _update_inbound_reservation(self) -> bool:
        return self._inbound_reservation.resize(self._stored_bytes + self._input_weight * self._unprocessed_bytes)


def _get_frame_size(payload_bytes: int) -> int:
    """A client's frame has a 2-byte header, a 4-byte mask, and an extended length field for a longer payload."""
    if payload_bytes < 126:
        return payload_bytes + 6
    return payload_bytes + (8 if payload_bytes < 2**16 else 14)
