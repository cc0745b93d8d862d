"""Reads the body of a POST, subject to the size limit, the timeout and the buffer budget."""

import asyncio

from aiohttp import HttpVersion11, web
from aiohttp.http_exceptions import HttpProcessingError

from .admission import Connection
from .config import Config
from .errors import RequestError
from .size_limits import check_body_size


async def read_body(config: Config, connection: Connection, request: web.BaseRequest) -> bytearray:
    """Bytes are charged to the connection as they arrive, and remain charged after this returns."""
    if (encoding := request.headers.get("Content-Encoding", "identity")).lower() != "identity":
        raise RequestError("invalid", f"Content-Encoding is {encoding[:40]!a}; only identity is supported", status=415)
    declared_bytes = request.content_length or 0
    check_body_size(config, declared_bytes)
    body = bytearray()
    with connection.track_upload():
        connection.set_stored_bytes(declared_bytes)  # A body that cannot fit now is rejected before it is sent.
        connection.set_stored_bytes(0)
        if request.headers.get("Expect", "").lower() == "100-continue" and request.version >= HttpVersion11:
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0  # The final response has not started.
        try:
            async with asyncio.timeout(config.subscribe_timeout):
                async for chunk in request.content.iter_any():
                    body += chunk
                    check_body_size(config, len(body))
                    connection.set_stored_bytes(len(body))
        except TimeoutError:
            message = f"the body did not arrive within {config.subscribe_timeout:g} s (--subscribe-timeout)"
            raise RequestError("timeout", message) from None
        except (web.RequestPayloadError, HttpProcessingError):
            raise RequestError("protocol", "the body is truncated, or its chunked encoding is malformed") from None
    return body
