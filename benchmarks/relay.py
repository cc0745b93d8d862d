"""Emulates a high-latency link on loopback. The script forwards to the given port, and prints its listening port."""

import contextlib
import socket
import sys
import time
from queue import Queue
from threading import Thread

from gaussstream.server.sockets import disable_pacing

_BYTES_PER_SECOND = 1e9 / 8
_LATENCY_SECONDS = 0.02
_MAX_QUEUE_SECONDS = 0.01  # A longer transmit queue applies backpressure to the sender.
_CHUNK_BYTES = 2**17
_MAX_QUEUED_CHUNKS = 1024  # Reached only if the receiver stops reading.

_ChunkQueue = Queue[tuple[float, bytes]]  # (arrival time, chunk). An empty chunk marks the end of the stream.


def _enqueue_chunks(source: socket.socket, in_flight: _ChunkQueue) -> None:
    busy_until = 0.0
    with contextlib.suppress(ConnectionError):
        while chunk := source.recv(_CHUNK_BYTES):
            now = time.perf_counter()
            busy_until = max(busy_until, now) + len(chunk) / _BYTES_PER_SECOND
            in_flight.put((busy_until + _LATENCY_SECONDS, chunk))
            _sleep_until(busy_until - _MAX_QUEUE_SECONDS)
    in_flight.put((time.perf_counter() + _LATENCY_SECONDS, b""))


def _deliver_chunks(in_flight: _ChunkQueue, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while True:
            arrival_time, chunk = in_flight.get()
            _sleep_until(arrival_time)
            if not chunk:
                target.shutdown(socket.SHUT_WR)
                return
            target.sendall(chunk)


def _sleep_until(deadline: float) -> None:
    if (delay := deadline - time.perf_counter()) > 0:
        time.sleep(delay)


def _start_forwarding(source: socket.socket, target: socket.socket) -> None:
    disable_pacing(target)
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    in_flight = _ChunkQueue(_MAX_QUEUED_CHUNKS)
    Thread(target=_enqueue_chunks, args=(source, in_flight), daemon=True).start()
    Thread(target=_deliver_chunks, args=(in_flight, target), daemon=True).start()


def main(port: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            client = listener.accept()[0]
            server = socket.create_connection(("127.0.0.1", port))
            _start_forwarding(client, server)
            _start_forwarding(server, client)


if __name__ == "__main__":
    main(int(sys.argv[1]))
