"""Connections, retries and WebSocket frames: the client's only I/O."""

from .connection_manager import ConnectionManager
from .endpoint import Endpoint

__all__ = ["ConnectionManager", "Endpoint"]
