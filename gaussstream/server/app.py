"""A server's start-up and shutdown."""

import asyncio
import os
import socket
from functools import partial
from typing import Self

from aiohttp import web

from gaussstream_client.protocol.allocator import raise_malloc_thresholds

from .access import create_listener, create_tls_context, get_listener_url
from .config import Config
from .context import ServerContext
from .metrics import Metrics
from .routes import HttpProtocol, handle_request
from .selftest import check_default_kernel


class Server:
    """A server that runs in the current event loop during one `async with` block. `serve` creates one.

    Entering the block checks the kernel against known answers and starts listening. It raises `GaussStreamError` if
    the answers differ, `OSError` if the address cannot be used, and `ValueError` if the address is not a loopback
    address and the settings do not allow that. Leaving the block sends `shutdown` to every client, waits two seconds
    for them to disconnect, and aborts the remaining connections.

    Attributes:
        url: Where clients connect, such as `ws://127.0.0.1:8765`. It is set on entry, and has the bound port.

    Args:
        config: The settings.
        listener: A listening socket to use instead of the configured address. Worker processes share one.
        metrics: This worker's row of a metrics table that is shared between processes.
    """

    url: str

    def __init__(self, config: Config, listener: socket.socket | None = None, metrics: Metrics | None = None) -> None:
        self._config = config
        self._listener = listener
        self._context = ServerContext(config, metrics or Metrics())
        self._tls_context = create_tls_context(config)

    async def __aenter__(self) -> Self:
        raise_malloc_thresholds()
        check_default_kernel()
        self._listener = self._listener or create_listener(self._config)
        self.url = get_listener_url(self._listener, self._config)
        # An Application's router would add latency to each connection.
        http_server = web.Server(partial(handle_request, self._context))
        self._runner = web.ServerRunner(http_server, shutdown_timeout=0.5)
        await self._runner.setup()
        socket_manager = self._context.socket_manager
        create_handler = partial(HttpProtocol, http_server)
        self._tasks = [
            asyncio.create_task(socket_manager.accept_connections(self._listener, create_handler, self._tls_context)),
            asyncio.create_task(socket_manager.enforce_deadlines()),
        ]
        return self

    async def __aexit__(self, *_: object) -> None:
        # aiohttp's cleanup is last, because it stops reading immediately and then waits minutes for open sockets.
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        assert self._listener
        self._listener.close()
        await self._context.socket_manager.shut_down()
        self._context.scheduler.close()
        await self._runner.cleanup()


def serve(
    *,
    host: str = Config.host,
    port: int = Config.port,
    token: str | None = Config.token,
    allow_anonymous: bool = Config.allow_anonymous,
    allow_plaintext: bool = Config.allow_plaintext,
    allow_origin: tuple[str, ...] | list[str] = Config.allow_origin,
    tls_cert: str | os.PathLike[str] | None = Config.tls_cert,
    tls_key: str | os.PathLike[str] | None = Config.tls_key,
    max_connections: int | None = Config.max_connections,
    max_buffered_mib: float = Config.max_buffered_mib,
    max_cov: int = Config.max_cov,
    max_factor: int = Config.max_factor,
    subscribe_timeout: float = Config.subscribe_timeout,
    idle_timeout: float = Config.idle_timeout,
    stall_timeout: float = Config.stall_timeout,
) -> Server:
    """Create a server for the running event loop. It listens inside `async with serve(port=0) as server`.

    Args:
        host: The address to listen on. A non-loopback address requires a token or `allow_anonymous`.
        port: The port to listen on. 0 selects a free port, which `server.url` then contains.
        token: The secret that clients must send. The default is `$GAUSSSTREAM_TOKEN`; an empty string means none.
        allow_anonymous: Listen on a non-loopback address without a token.
        allow_plaintext: Listen on a non-loopback address with a token but no TLS, as behind a TLS-terminating proxy.
        allow_origin: Origins of web pages that may connect, such as `https://example.org`. Loopback pages always may.
        tls_cert: A PEM file with the certificate chain. With it, the server accepts only `wss://` and `https://`.
        tls_key: A PEM file with the private key, unless `tls_cert` contains it too.
        max_connections: How many streams and downloads are served concurrently. The default is 10,000, or what the
            file descriptor limit allows.
        max_buffered_mib: The budget for all connections' buffers, half inbound and half outbound.
        max_cov: The maximum dimension of `cov`, up to 4,096. Raising it may require a larger budget.
        max_factor: The maximum number of entries in `factor`, up to 2**24. Raising it may require a larger budget.
        subscribe_timeout: Seconds that a new socket has to send a request, and that a POST has to send its body.
        idle_timeout: Seconds without a request before a subscriber is disconnected. Clients reconnect automatically.
        stall_timeout: Seconds that a peer may take to read one chunk.

    Raises:
        ValueError: A setting is out of range or contradicts another, or the TLS files cannot be loaded.
        TypeError: A setting has the wrong type.
    """
    return Server(Config(**locals()))  # The parameters are exactly Config's fields.
