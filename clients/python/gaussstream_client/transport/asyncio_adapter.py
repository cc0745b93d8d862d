"""The client's only uses of undocumented asyncio behaviour. tests/unit/client/test_adapters.py lists them."""

import asyncio
import os


def describe_os_error(error: OSError) -> str:
    """Return the cause of a failed connection attempt."""
    text = error.strerror or str(error)
    # On Unix, asyncio replaces the cause with this phrase. On Windows the text is correct, and errno is not.
    if error.errno and "Connect call failed" in text:
        return os.strerror(error.errno)
    return text


async def exchange_http_headers(transport: asyncio.Transport, request_headers: bytes) -> bytes:
    """Send a request and return the response headers, bypassing the transport's own protocol."""
    reader = asyncio.StreamReader()
    original_protocol = transport.get_protocol()
    transport.set_protocol(asyncio.StreamReaderProtocol(reader))
    try:
        transport.write(request_headers)
        return await reader.readuntil(b"\r\n\r\n")
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        raise ConnectionResetError from None
    finally:
        transport.set_protocol(original_protocol)
