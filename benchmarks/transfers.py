"""Server subprocesses, and the jobs that read from them."""

import asyncio
import contextlib
import socket
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from gaussstream_client import connect

from .peer_servers import CHUNK_SIZE
from .timing import Job

TRANSFER_COUNT = 2**27  # Values in one timed transfer, including the time to connect.
CLIENT_LABEL = "One remote Python client"


@contextlib.contextmanager
def run_module(*module: str) -> Iterator[str]:
    """Run a module as a server, and yield its address. The server still writes its log, which is discarded."""
    command = [sys.executable, "-m", *module]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().split()[-1]
            assert process.poll() is None, f"{module[0]} exited with status {process.returncode} during the measurement"
        finally:
            process.kill()


run_server = partial(run_module, "gaussstream", "serve", "--port", "0")
run_peer_server = partial(run_module, "benchmarks.peer_servers")


def create_read_job(url: str, count: int = TRANSFER_COUNT, **options: Any) -> Job:
    async def read() -> None:
        async with connect(url, seed=1, count=count, position=12_345, **options) as stream:
            async for _ in stream:
                pass

    return lambda: asyncio.run(read())


def open_socket(port: str) -> socket.socket:
    return socket.create_connection(("127.0.0.1", int(port)))


def read_socket(connection: socket.socket, count: int = TRANSFER_COUNT) -> None:
    """Read from the `tcp` peer, with or without TLS."""
    connection.sendall(b"%d" % count)
    out = bytearray(8 * CHUNK_SIZE)
    flags = socket.MSG_WAITALL if type(connection) is socket.socket else 0  # TLS takes no flags.
    remaining_bytes = 8 * count
    while remaining_bytes:
        size = connection.recv_into(out, min(remaining_bytes, len(out)), flags)
        if not size:
            raise ConnectionError(f"the peer closed the connection with {remaining_bytes} bytes outstanding")
        remaining_bytes -= size
