"""Opens one WebSocket to an endpoint, directly or through its proxy."""

import contextlib
from collections.abc import AsyncIterator

import aiohttp

from ..protocol.messages import MAX_SERVER_MESSAGE_BYTES
from .aiohttp_adapter import TunnelingConnector
from .endpoint import Endpoint
from .frames import FrameReceiver

_NO_TIMEOUT = aiohttp.ClientTimeout()  # `ConnectionManager` applies its own, which also covers an open socket.
_CLOSE_TIMEOUT = aiohttp.ClientWSTimeout(ws_close=0.5)


@contextlib.asynccontextmanager
async def open_websocket(endpoint: Endpoint) -> AsyncIterator[tuple[aiohttp.ClientWebSocketResponse, FrameReceiver]]:
    """Each connection has its own session, so aiohttp's pool limit never applies."""
    connector = TunnelingConnector(endpoint)
    async with aiohttp.ClientSession(
        connector=connector,
        proxy=endpoint.proxy if endpoint.is_encrypted else None,
        trust_env=False,  # Otherwise aiohttp would send credentials from the netrc file.
        middlewares=[_reject_redirects],
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=_NO_TIMEOUT,
    ) as session:
        max_size = MAX_SERVER_MESSAGE_BYTES + 1
        socket = await session.ws_connect(endpoint.url, max_msg_size=max_size, timeout=_CLOSE_TIMEOUT)
        try:
            yield socket, connector.install_frame_receiver()
        finally:
            connector.abort_pending_writes()
            await socket.close()


async def _reject_redirects(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """`ws_connect` has no option to disable redirects, and the token would be sent to their target."""
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise aiohttp.ClientResponseError(request.request_info, (), status=response.status)
    return response
