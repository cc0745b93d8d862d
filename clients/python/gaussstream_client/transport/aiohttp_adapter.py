"""The client's only uses of aiohttp's private API. tests/unit/client/test_adapters.py lists them."""

import asyncio
import base64
import re
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from .asyncio_adapter import exchange_http_headers
from .endpoint import Endpoint
from .frames import FrameReceiver


class TunnelingConnector(aiohttp.TCPConnector):
    """Opens one connection, and gives access to its transport.

    It tunnels `ws://` through a proxy with CONNECT, because aiohttp would send a GET that the proxy cannot upgrade.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(ssl=endpoint.ca or True)
        self._plaintext_proxy = None if endpoint.is_encrypted else endpoint.proxy
        self._socket_transport: asyncio.Transport | None = None

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **options: Any) -> Connection:
        proxy = self._plaintext_proxy
        if proxy is None:
            connection = await super().connect(req, *args, **options)
        else:
            proxy_request = aiohttp.ClientRequest("CONNECT", proxy.origin(), loop=asyncio.get_running_loop())
            try:
                connection = await super().connect(proxy_request, *args, **options)
            except aiohttp.ClientConnectorError as error:
                raise aiohttp.ClientProxyConnectionError(proxy_request.connection_key, error.os_error) from None
            try:
                await _open_tunnel(connection.transport, proxy, req)
            except BaseException:
                connection.close()
                raise
        self._socket_transport = connection.transport
        return connection

    def install_frame_receiver(self) -> FrameReceiver:
        """Insert a `FrameReceiver` between the transport and aiohttp's protocol, after the WebSocket handshake."""
        if not self._socket_transport or self._socket_transport.is_closing():
            raise ConnectionResetError
        return FrameReceiver(self._socket_transport)

    def abort_pending_writes(self) -> None:
        """A normal close would first finish uploading a matrix that is no longer needed."""
        if self._socket_transport and self._socket_transport.get_write_buffer_size():
            self._socket_transport.abort()


async def _open_tunnel(transport: asyncio.Transport | None, proxy: URL, request: aiohttp.ClientRequest) -> None:
    if transport is None:
        raise ConnectionResetError
    target = f"{request.url.host_subcomponent}:{request.url.port}"
    headers = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"
    if proxy.user or proxy.password:
        credentials = base64.b64encode(f"{proxy.user or ''}:{proxy.password or ''}".encode())
        headers += f"Proxy-Authorization: Basic {credentials.decode()}\r\n"
    response = await exchange_http_headers(transport, f"{headers}\r\n".encode())
    status = re.match(rb"HTTP/1\.\d (\d{3})", response)
    if not status:
        raise ConnectionResetError
    if status[1] != b"200":
        raise aiohttp.ClientHttpProxyError(request.request_info, (), status=int(status[1]))
