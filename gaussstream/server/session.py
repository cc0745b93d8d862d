"""One WebSocket connection: a reader task that handles messages, and a writer task that sends chunks."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from aiohttp import WSCloseCode, WSMsgType, web

from gaussstream_client.protocol.messages import (
    MAX_CONTROL_BYTES,
    Message,
    decode_from_client,
    decode_subscription_spec,
    encode_message,
)

from .chunks import ChunkEncoding, ChunkProducer
from .context import ServerContext, get_client_socket
from .errors import RequestError, create_internal_error
from .logs import logger
from .size_limits import create_size_error
from .sockets import ClientSocket
from .stream_view import StreamView
from .subscription import Subscription, prepare_chunk_message

# A load balancer sets this. It observes only the handshake's status and whether bytes arrive: see examples/nginx.conf.
_BALANCER_HEADER = "Gaussstream-Balancer"
_HEARTBEAT_SECONDS = 1.0
_YIELD_INTERVAL_SECONDS = 0.002


def _create_control_message_error() -> RequestError:
    return RequestError(
        "protocol", f"after subscribe, only request and seek messages of up to {MAX_CONTROL_BYTES} bytes are valid"
    )


class _WebSocket(web.WebSocketResponse):
    """aiohttp closes at the header of an oversized message. A client that is still sending then gets a TCP reset."""

    on_oversized_message: Callable[[], Awaitable[None]]

    async def close(self, *, code: int = WSCloseCode.OK, message: bytes = b"", drain: bool = True) -> bool:
        if code == WSCloseCode.MESSAGE_TOO_BIG:
            await self.on_oversized_message()
        return await super().close(code=code, message=message, drain=drain)


async def handle_websocket(context: ServerContext, request: web.BaseRequest) -> web.WebSocketResponse:
    # Random bits do not compress. A writer limit of 0 makes every send wait for the transport.
    websocket = _WebSocket(
        compress=False, max_msg_size=context.config.max_subscribe_bytes + 1, autoping=False, writer_limit=0
    )
    is_behind_balancer = _BALANCER_HEADER in request.headers
    # A direct client gets the error after the handshake, because browsers hide the reason for a failed handshake.
    if is_behind_balancer:
        context.admission.check_capacity()
    client = get_client_socket(request)
    try:
        await websocket.prepare(request)
    except web.HTTPBadRequest:
        message = f"{request.path} requires a WebSocket handshake; use /v1/normals for plain HTTP"
        raise RequestError("protocol", message) from None
    await _Session(context, client, websocket, is_behind_balancer).run()
    return websocket


class _Session:
    def __init__(
        self, context: ServerContext, client: ClientSocket, websocket: _WebSocket, is_behind_balancer: bool
    ) -> None:
        self._context = context
        self._client = client
        self._connection = client.connection
        self._websocket = websocket
        self._is_behind_balancer = is_behind_balancer
        self._subscription: Subscription | None = None
        self._error: RequestError | None = None
        self._writer_wakeup = asyncio.Event()
        self._send_lock = asyncio.Lock()  # Blocked senders would share one drain future, and its cancellation.
        self._producer: ChunkProducer | None = None
        self._sent_count = 0
        websocket.on_oversized_message = self._reject_oversized_message

    def _schedule_error(self, error: RequestError) -> None:
        self._error = error
        self._writer_wakeup.set()

    async def _reject_oversized_message(self) -> None:
        error = _create_control_message_error() if self._subscription else create_size_error(self._context.config)
        self._client.apply_action(self._connection.reject_input(error))
        await self._client.closed_event.wait()  # The client disconnects, or is aborted after the grace period.

    @contextlib.contextmanager
    def _reject_on_exception(self) -> Iterator[None]:
        try:
            yield
        except RequestError as error:
            self._client.reject(error.with_traceback(None))
        except (ValueError, TypeError) as error:
            self._client.reject(RequestError("invalid", str(error)))
        except ConnectionError:
            self._client.abort()
        except Exception:
            logger.exception("unhandled exception while serving peer=%s", self._client.peer)
            self._client.reject(create_internal_error())

    async def run(self) -> None:
        self._client.start_session(self._schedule_error)
        sender_tasks = [asyncio.create_task(self._run_writer())]
        if self._is_behind_balancer:
            sender_tasks.append(asyncio.create_task(self._send_heartbeats()))
        try:
            while await self._read_message():
                await asyncio.sleep(0)  # Queued messages never block, so a burst would starve other tasks.
        finally:
            for task in sender_tasks:
                task.cancel()
            if self._producer:
                self._producer.cancel()
            self._client.end_session()
            del self._websocket.on_oversized_message  # This cycle would retain the tables until the next collection.
            if self._subscription:
                logger.info("closed peer=%s values=%d", self._client.peer, self._sent_count)

    async def _read_message(self) -> bool:
        """Return False at the end of the session. Returning frees a large message before the next one is awaited."""
        with self._reject_on_exception():
            message_type, data, _ = await self._websocket.receive()
            if message_type not in (WSMsgType.BINARY, WSMsgType.TEXT, WSMsgType.PING, WSMsgType.PONG):
                return False
            try:
                if not self._error:
                    await self._handle_message(message_type, data)
            finally:
                self._connection.release_message(len(data))
        return not self._connection.is_closed

    async def _handle_message(self, message_type: WSMsgType, data: bytes) -> None:
        subscription = self._subscription
        if message_type is WSMsgType.TEXT:
            raise RequestError("protocol", "messages must be binary msgpack, not text")
        if message_type is WSMsgType.PING:
            async with self._send_lock:
                await self._websocket.pong(data)
        elif message_type is WSMsgType.PONG:
            return
        elif not subscription:
            await self._subscribe(data)
        elif len(data) > MAX_CONTROL_BYTES or (message := decode_from_client(data))["type"] == "subscribe":
            raise _create_control_message_error()
        elif message["type"] == "request":
            subscription.add_credit(message)
        else:
            view = await self._open_index(subscription.base_view, message)
            async with self._send_lock:
                self._start_producer(view)
                if not self._error:
                    await self._websocket.send_bytes(subscription.seek(message, view))
        self._writer_wakeup.set()

    async def _open_index(self, base_view: StreamView, message: Message) -> StreamView:
        return await self._context.view_factory.open_index(self._connection, base_view, message.get("index"))

    async def _subscribe(self, data: bytes) -> None:
        context = self._context
        connection = self._connection
        connection.suspend_deadline()
        message = await context.scheduler.run_setup(connection, len(data), lambda: decode_from_client(data))
        if message["type"] != "subscribe":
            raise RequestError("protocol", f"the first message must be subscribe, not {message['type']}")
        context.access_policy.check_token(message.get("token"))
        connection.admit()
        spec = await context.scheduler.run_setup(connection, len(data), lambda: decode_subscription_spec(message))
        base_view = await context.view_factory.open_stream(connection, spec)
        subscription = Subscription(message, base_view, await self._open_index(base_view, message))
        connection.mark_subscribed()
        base_view.charge_tables(connection)
        self._start_producer(subscription.view)
        ready_message = subscription.encode_first_ready()
        subscription.view.free_request_matrix()
        async with self._send_lock:
            if not self._error:
                await self._websocket.send_bytes(ready_message)
                self._subscription = subscription
        context.metrics.increment("subscriptions_total")
        self._writer_wakeup.set()
        # Logging is deferred until the first chunk has been sent.
        log_label = subscription.view.log_label
        asyncio.get_running_loop().call_soon(
            logger.info, "subscribed peer=%s %s offset=%d", self._client.peer, log_label, subscription.offset
        )

    async def _run_writer(self) -> None:
        open_sockets = self._context.socket_manager.open_sockets
        next_yield_time = 0.0
        with self._reject_on_exception():
            while not self._error:
                subscription = self._subscription
                if subscription and subscription.credit:
                    await self._send_chunk(subscription)
                    # Sends rarely block, so a fast client would starve the others. A sole client yields less often.
                    if len(open_sockets) > 1 or time.monotonic() > next_yield_time:
                        await asyncio.sleep(0)
                        next_yield_time = time.monotonic() + _YIELD_INTERVAL_SECONDS
                    continue
                if subscription:
                    self._connection.start_idle_timer()
                self._writer_wakeup.clear()
                await self._writer_wakeup.wait()
        if self._error:
            with contextlib.suppress(ConnectionError):
                await self._send_error(self._error)

    def _start_producer(self, view: StreamView) -> None:
        if self._producer:
            self._producer.cancel()
        encoding = ChunkEncoding(partial(prepare_chunk_message, view), view.dtype.itemsize)
        self._producer = ChunkProducer(self._context, self._connection, view, encoding)

    async def _send_chunk(self, subscription: Subscription) -> None:
        self._connection.suspend_deadline()
        async with self._send_lock:
            if not (self._producer and subscription.credit):  # A seek reset the credit while this awaited the lock.
                return
            message, value_count = await self._producer.read_chunk(subscription.offset, subscription.get_stop_offset())
            if not value_count:
                return
            subscription.consume_credit(value_count)
            await self._websocket.send_bytes(message)  # type: ignore[arg-type]
            self._producer.update_reservation()
        self._sent_count += value_count
        self._context.metrics.increment("values_total", value_count)

    async def _send_error(self, error: RequestError) -> None:
        async with self._send_lock:
            if self._is_behind_balancer and error.code == "full":
                # The server became full after this handshake. Clients treat an error on a first connection as final,
                # but reconnect after a close, and the balancer then receives a 503 and tries another replica.
                await self._websocket.close(code=WSCloseCode.TRY_AGAIN_LATER, message=str(error).encode())
            else:
                await self._websocket.send_bytes(encode_message("error", **error.to_dict()))

    async def _send_heartbeats(self) -> None:
        """Pongs need no response. They let a balancer distinguish an idle stream from an unresponsive replica."""
        with contextlib.suppress(ConnectionError):
            while True:
                await asyncio.sleep(_HEARTBEAT_SECONDS)
                async with self._send_lock:
                    if self._error:
                        return
                    await self._websocket.pong()
