"""Clients for a gaussstream server: `connect` for asyncio, `gaussstream_client.sync.connect` for blocking code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import AccessDenied, ConnectionFailed, ForkError, GaussStreamError, ProtocolError, StreamClosed

if TYPE_CHECKING:
    from .client import Stream, connect

__version__ = "1.1.0"
__all__ = [
    "AccessDenied",
    "ConnectionFailed",
    "ForkError",
    "GaussStreamError",
    "ProtocolError",
    "Stream",
    "StreamClosed",
    "connect",
]


def __getattr__(name: str) -> Any:
    # These imports are lazy, so that the in-process generator can use `core` without importing aiohttp.
    if name == "sync":
        return import_module(".sync", __name__)
    if name not in ("Stream", "connect"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import client

    return getattr(client, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__", "sync"]
