"""Maintains the connection that fills a receive buffer, and reconnects when it drops."""

import asyncio
import contextlib
import logging
import random
from collections.abc import Callable
from typing import NamedTuple

import aiohttp

from ..errors import ConnectionFailed, ProtocolError, StreamClosed
from ..protocol.allocator import raise_malloc_thresholds
from ..protocol.messages import decode_from_server
from ..protocol.receive_buffer import ReceiveBuffer
from .endpoint import Endpoint
from .failures import translate_client_error, translate_server_error
from .frames import FrameReceiver
from .handshake import open_websocket
from .retry import CHECKS_PER_TIMEOUT, ConnectionDropped, RetryDecision, RetryPolicy, StallDetector

_log = logging.getLogger("gaussstream_client")
_jitter_rng = random.SystemRandom()  # It does not advance the caller's seeded `random` state.


class _AttemptResult(NamedTuple):
    """The result of one connection attempt."""

    error: Exception
    seconds: float
    has_delivered: bool


class _StallWatchdog:
    """Expires the deadline once the server has stalled. It uses a timer, since a task would slow every connect."""

    def __init__(
        self, frame_receiver: FrameReceiver, buffer: ReceiveBuffer, deadline: asyncio.Timeout, timeout: float
    ) -> None:
        self._frame_receiver = frame_receiver
        self._buffer = buffer
        self._deadline = deadline
        self._interval = timeout / CHECKS_PER_TIMEOUT
        self._detector = StallDetector()

    def __enter__(self) -> None:
        self._schedule_check()

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()

    def _schedule_check(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._interval, self._check_for_stall)

    def _check_for_stall(self) -> None:
        if self._detector.detect_stall(self._frame_receiver.received_bytes, self._buffer.is_expecting_data):
            self._deadline.reschedule(0)
        else:
            self._frame_receiver.wake_on_next_byte()
            self._schedule_check()


class ConnectionManager:
    """Reconnects only while a reader waits, so a busy or idle consumer consumes no retry time."""

    def __init__(self, endpoint: Endpoint, buffer: ReceiveBuffer, timeout: float, retry_for: float) -> None:
        self.task: asyncio.Task[_AttemptResult] | None = None
        self._endpoint = endpoint
        self._buffer = buffer
        self._timeout = timeout
        self._retry_policy = RetryPolicy(retry_for)
        self._state_changed = asyncio.Event()
        self._send_requested = asyncio.Event()
        self._fatal_error: Exception | None = None
        self._has_opened = False

    def notify_sender(self) -> None:
        """Signal that the buffer has an outgoing message."""
        self._send_requested.set()

    async def open(self) -> None:
        try:
            await self._wait_until(lambda: self._has_opened)
        except BaseException:
            await self.close()
            raise

    async def wait_for_data(self) -> None:
        """Return when the buffer's pending read can make progress."""
        self.notify_sender()
        await self._wait_until(lambda: self._buffer.is_read_satisfied)

    async def close(self) -> None:
        self._fatal_error = StreamClosed("the stream is closed")
        self._state_changed.set()
        task = self.task
        self.task = None
        if task:
            task.cancel()
            await asyncio.wait([task])

    async def _wait_until(self, predicate: Callable[[], bool]) -> None:
        while not predicate():
            task = self.task
            if task and task.done():
                self.task = None
                self._handle_result(task.result())
            if self._fatal_error:
                raise self._fatal_error.with_traceback(None)
            if not self.task:
                self.task = asyncio.create_task(self._attempt_connection())
                self.task.add_done_callback(lambda _: self._state_changed.set())
            self._state_changed.clear()
            await self._state_changed.wait()

    def _handle_result(self, result: _AttemptResult) -> None:
        error, seconds, has_delivered = result
        policy = self._retry_policy
        previous_backoff = policy.backoff
        match policy.decide_action(error, seconds=seconds, has_delivered=has_delivered, was_opened=self._has_opened):
            case RetryDecision.FAIL_PERMANENTLY:
                self._fatal_error = error
            case RetryDecision.FAIL:
                raise error
            case RetryDecision.RETRIES_EXHAUSTED:
                raise ConnectionFailed(f"{error} (gave up after {policy.retry_for:g} s)")
            case RetryDecision.RETRY if previous_backoff < 1 <= policy.backoff:  # Log once, as it reaches 1 s.
                _log.warning("%s; trying again for up to %g s", error, policy.retry_for)

    async def _attempt_connection(self) -> _AttemptResult:
        raise_malloc_thresholds()
        clock = asyncio.get_running_loop().time
        start_time = clock()
        self._buffer.received_count = 0
        delay = self._retry_policy.backoff
        if delay:
            delay *= _jitter_rng.uniform(0.5, 1)
            await asyncio.sleep(delay)
        try:
            error = await self._run_connection()
        except (aiohttp.ClientError, OSError) as failure:
            error = translate_client_error(self._endpoint, failure)
        except ProtocolError as failure:
            error = failure
        # The duration is capped, so that a consumer that blocks the event loop does not exhaust `retry_for`.
        seconds = min(clock() - start_time, delay + self._timeout)
        return _AttemptResult(error, seconds, self._buffer.received_count > 0)

    async def _run_connection(self) -> Exception:
        """Return the exception that describes why the connection ended."""
        async with (
            asyncio.timeout(self._timeout) as deadline,
            open_websocket(self._endpoint) as (socket, frame_receiver),
        ):
            deadline.reschedule(None)
            sender = asyncio.create_task(self._send_messages(socket, self._buffer.subscribe(self._endpoint.token)))
            try:
                await asyncio.sleep(0)  # Send the subscription first, so that the server starts on it.
                with _StallWatchdog(frame_receiver, self._buffer, deadline, self._timeout):
                    return await self._receive_messages(socket, frame_receiver)
            finally:
                sender.cancel()

    async def _send_messages(self, socket: aiohttp.ClientWebSocketResponse, subscription: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # `_receive_messages` reports it.
            await socket.send_bytes(subscription)
            while await self._send_requested.wait():
                self._send_requested.clear()
                if data := self._buffer.pop_outgoing_message():
                    await socket.send_bytes(data)

    async def _receive_messages(
        self, socket: aiohttp.ClientWebSocketResponse, frame_receiver: FrameReceiver
    ) -> Exception:
        buffer = self._buffer
        # `async for` would end silently when the connection drops.
        while (frame := await socket.receive()).type is aiohttp.WSMsgType.BINARY:
            message = decode_from_server(frame_receiver.resolve_payload(frame.data))
            if message.get("type") == "error":
                return translate_server_error(self._endpoint, message)
            buffer.receive(message)
            self._has_opened = True
            if buffer.has_outgoing:
                self._send_requested.set()
            if buffer.is_read_satisfied:
                self._state_changed.set()
        if frame.type is aiohttp.WSMsgType.TEXT or isinstance(frame.data, aiohttp.WebSocketError):
            return ProtocolError("the server sent a text, oversized or malformed WebSocket message")
        if socket.close_code == aiohttp.WSCloseCode.MESSAGE_TOO_BIG:  # Resuming would only send it again.
            return ProtocolError("the server, or a proxy, rejected the subscription as too large (close code 1009)")
        return ConnectionDropped(f"{self._endpoint.name} dropped the connection")
