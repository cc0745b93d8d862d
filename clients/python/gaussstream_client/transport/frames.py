"""Receives large WebSocket messages directly into arrays.

aiohttp reads 256 KiB at a time and concatenates the chunks into read-only bytes, which doubles a client's
work. A `FrameReceiver` is inserted between the transport and aiohttp. It forwards everything except large
binary frames, and forwards an empty placeholder frame for each of those, so messages stay in order.
"""

import asyncio
import contextlib
import socket
import sys
from collections import deque

import numpy as np

from ..protocol.messages import MAX_SERVER_MESSAGE_BYTES

_LARGE_BINARY_PREFIX = b"\x82\x7f"
_PLACEHOLDER_FRAME = b"\x82\x00"
_CONTROL_BIT = 0x08
_MAX_HEADER_BYTES = 10


class FrameReceiver(asyncio.BufferedProtocol):
    """Install it on a frame boundary: after the handshake, and before the first message is sent."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.received_bytes = 0  # It excludes control frames, since a stalled server may still send pings.
        self._inner_protocol: asyncio.Protocol = transport.get_protocol()  # type: ignore[assignment]
        self._scratch = np.empty(32_768, np.uint8).data
        self._diverted_payloads: deque[memoryview] = deque()
        self._partial_header = b""  # A header that the end of the last read truncated.
        self._bytes_to_forward = 0  # The remainder of the current frame, to be forwarded to aiohttp.
        self._payload: memoryview | None = None
        self._payload_size = 0
        self._filled_bytes = 0
        # Only Linux wakes a reader when its buffer fills below SO_RCVLOWAT. Under TLS the byte counts do not match.
        supports_low_watermark = sys.platform == "linux" and not transport.get_extra_info("sslcontext")
        self._socket = transport.get_extra_info("socket") if supports_low_watermark else None
        self._low_watermark = 1
        transport.set_protocol(self)

    def resolve_payload(self, data: bytes) -> bytes | memoryview:
        """Return the payload of a message from aiohttp, substituting the diverted one for a placeholder."""
        return self._diverted_payloads.popleft() if not data and self._diverted_payloads else data

    def wake_on_next_byte(self) -> None:
        """Let `received_bytes` show progress within a frame, instead of only when the frame is complete."""
        with contextlib.suppress(OSError):  # The socket may just have closed.
            self._set_low_watermark(1)

    def _set_low_watermark(self, nbytes: int) -> None:
        if self._socket and nbytes != self._low_watermark:
            self._low_watermark = nbytes
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, nbytes)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._scratch if self._payload is None else self._payload[self._filled_bytes :]

    def buffer_updated(self, nbytes: int) -> None:
        self.received_bytes += nbytes
        if self._payload is None:
            self._scan_frames(self._partial_header + self._scratch[:nbytes])
        else:
            self._filled_bytes += nbytes
            if self._filled_bytes >= self._payload_size:
                payload = self._payload
                self._payload = None
                self._diverted_payloads.append(payload[: self._payload_size])
                self._inner_protocol.data_received(_PLACEHOLDER_FRAME)
                self._scan_frames(bytes(payload[self._payload_size : self._filled_bytes]))
        # Sleep until the frame is complete: every wake-up costs time in both the client and the server.
        self._set_low_watermark(1 if self._payload is None else self._payload_size - self._filled_bytes)

    def _scan_frames(self, data: bytes) -> None:
        offset = self._bytes_to_forward
        self._partial_header = b""
        while offset < len(data):
            length = data[offset + 1] & 0x7F if offset + 1 < len(data) else 0
            payload_start = offset + {126: 4, 127: 10}.get(length, 2)
            if payload_start > len(data):
                self._partial_header = data[offset:]
                break
            if length >= 126:
                length = int.from_bytes(data[offset + 2 : payload_start])
            if (
                data[offset : offset + 2] == _LARGE_BINARY_PREFIX
                and len(data) - payload_start < length <= MAX_SERVER_MESSAGE_BYTES
            ):
                # Extra capacity for the next frame's header saves a system call.
                self._payload = np.empty(length + _MAX_HEADER_BYTES, np.uint8).data
                self._payload_size = length
                self._filled_bytes = len(data) - payload_start
                self._payload[: self._filled_bytes] = data[payload_start:]
                break
            if data[offset] & _CONTROL_BIT:
                self.received_bytes -= payload_start + length - offset
            offset = payload_start + length
        self._bytes_to_forward = max(offset - len(data), 0)
        if forwarded := data[:offset]:
            self._inner_protocol.data_received(forwarded)

    def pause_writing(self) -> None:
        self._inner_protocol.pause_writing()

    def resume_writing(self) -> None:
        self._inner_protocol.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._inner_protocol.connection_lost(exc)
