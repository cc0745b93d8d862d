"""Accepts sockets, passes their events to the admission controller, and applies the resulting actions.

aiohttp passes only complete requests and messages to a handler. A `ClientSocket` is a protocol layer between the
transport and aiohttp, so it also observes idle sockets and partial messages.
"""

import asyncio
import contextlib
import socket
import ssl
import sys
from collections.abc import Callable
from typing import cast

from gaussstream_client.transport.endpoint import is_loopback

from .admission import GRACE_SECONDS, AdmissionController, Connection, ConnectionAction
from .errors import RequestError
from .logs import logger


def disable_pacing(sock: socket.socket) -> None:
    """Loopback has no congestion to control, and BBR's pacing timers would take a fifth of the server's time."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")


class SocketManager:
    """The open sockets of one server."""

    def __init__(self, admission: AdmissionController) -> None:
        self.admission = admission
        self.open_sockets: dict[Connection, ClientSocket] = {}
        # The buffer is small, so that parsing one read of many tiny messages blocks the event loop only briefly.
        self.read_buffer = memoryview(bytearray(16_384))

    async def accept_connections(
        self,
        listener: socket.socket,
        create_handler: Callable[[], asyncio.Protocol],
        tls_context: ssl.SSLContext | None,
    ) -> None:
        """Unlike asyncio's accept loop, this one also counts sockets that are still in their TLS handshake."""
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        while True:
            for _ in range(8):  # After each batch, yield to other tasks and worker processes.
                try:
                    sock, address = await loop.sock_accept(listener)
                except OSError as error:
                    logger.warning("cannot accept a connection: %s", error.strerror)
                    await asyncio.sleep(0.1)
                    continue
                if evicted := self.admission.evict_if_full():
                    self.open_sockets[evicted].abort()
                if is_loopback(address[0]):
                    disable_pacing(sock)
                client = ClientSocket(self, sock, f"{address[0]}:{address[1]}", create_handler())
                self.open_sockets[client.connection] = client
                client.start_transport(tls_context)
            await asyncio.sleep(0)

    async def enforce_deadlines(self) -> None:
        while True:
            await asyncio.sleep(self.admission.poll_interval)
            self._apply_to_all(Connection.check_deadlines)

    async def shut_down(self) -> None:
        """Reject every client, and return once all have disconnected or been aborted."""
        error = RequestError("shutdown", "the server is shutting down")
        self._apply_to_all(lambda connection: connection.reject(error))
        deadline = self.admission.clock() + GRACE_SECONDS + 0.5  # A stuck socket must not block shutdown.
        while self.open_sockets:
            is_overdue = self.admission.clock() > deadline
            self._apply_to_all(Connection.check_deadlines)
            await asyncio.sleep(0.005)
            if is_overdue:
                return

    def _apply_to_all(self, get_action: Callable[[Connection], ConnectionAction]) -> None:
        for connection, client in list(self.open_sockets.items()):
            try:
                client.apply_action(get_action(connection))
            except Exception:  # An exception for one socket must not disable the deadlines of the others.
                logger.exception("unhandled exception while closing peer=%s", client.peer)


class ClientSocket(asyncio.BufferedProtocol):
    """One accepted socket. `connection` is its admission state, and `peer` its remote address."""

    def __init__(self, manager: SocketManager, sock: socket.socket, peer: str, handler: asyncio.Protocol) -> None:
        self._manager = manager
        self._sock = sock
        self._handler = handler
        self.peer = peer
        self.connection = Connection(manager.admission)
        self.closed_event = asyncio.Event()
        self._open_task: asyncio.Task[None] | None = None
        self._transport: asyncio.Transport | None = None
        self._send_error: Callable[[RequestError], None] | None = None

    def start_transport(self, tls_context: ssl.SSLContext | None) -> None:
        self._open_task = asyncio.create_task(self._open_transport(tls_context))
        self._open_task.add_done_callback(self._finish_opening)

    async def _open_transport(self, tls_context: ssl.SSLContext | None) -> None:
        with contextlib.suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(lambda: self, self._sock, ssl=tls_context)

    def _finish_opening(self, _: object) -> None:
        self._open_task = None
        if not self._transport:
            self._unregister()
            asyncio.get_running_loop().call_soon(self._sock.close)  # Any transport has released it by then.

    def _unregister(self) -> None:
        self.connection.close()
        self.closed_event.set()
        self._manager.open_sockets.pop(self.connection, None)

    def start_session(self, send_error: Callable[[RequestError], None]) -> None:
        """During the session, `send_error` is called if the connection is rejected."""
        self._send_error = send_error
        self.connection.has_session = True

    def end_session(self) -> None:
        self._send_error = None
        self.connection.end_session()

    def reject(self, error: RequestError) -> None:
        self.apply_action(self.connection.reject(error))

    def record_error(self, error: RequestError) -> None:
        self._manager.admission.metrics.increment(error.code)
        logger.info("rejected peer=%s code=%s message=%a", self.peer, error.code, str(error))

    def apply_action(self, action: ConnectionAction) -> None:
        if action.error:
            self.record_error(action.error)
        if action.should_abort:
            self.abort()
        elif action.error and self._send_error:
            self._send_error(action.error)

    def abort(self) -> None:
        """The transport's `close` would wait indefinitely for a peer that does not read."""
        if self._transport:
            # aiohttp closes a WebSocket's transport twice. Under TLS its `abort` then does nothing, or raises on
            # Python 3.11.2. Shutting down the socket makes the transport read EOF.
            with contextlib.suppress(OSError):
                self._sock.shutdown(socket.SHUT_RDWR)
            with contextlib.suppress(AttributeError):
                self._transport.abort()
        elif self._open_task:
            self._open_task.cancel()

    # asyncio's protocol callbacks, which are forwarded to aiohttp.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(1, 0)  # A completed send then leaves no uncharged bytes buffered.
        self._handler.connection_made(transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._manager.read_buffer

    def buffer_updated(self, nbytes: int) -> None:
        action = self.connection.charge_received_bytes(nbytes)
        if self.connection.is_discarding_input:
            self.apply_action(action)
        else:
            self._handler.data_received(bytes(self._manager.read_buffer[:nbytes]))

    def pause_writing(self) -> None:
        self.connection.start_stall_timer()
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self.connection.stop_stall_timer()
        self._handler.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._unregister()
        self._handler.connection_lost(exc)
