"""The servers that ours is compared with. Run as a script, each prints its address and serves until it is killed."""

import asyncio
import socket
import ssl
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from aiohttp import web

CHUNK_SIZE = 2**17  # values


async def _handle_echo(request: web.Request) -> web.WebSocketResponse:
    connection = web.WebSocketResponse(compress=False)
    await connection.prepare(request)
    async for message in connection:
        await connection.send_bytes(message.data)
    return connection


async def serve_echo() -> None:
    app = web.Application()
    app.add_routes([web.get("/echo", _handle_echo)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"ws://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.Event().wait()


def serve_flight() -> None:
    import pyarrow as pa
    from pyarrow.flight import FlightServerBase, GeneratorStream

    from .distributions import find_fastest_engine

    schema = pa.schema([("z", pa.float64())])
    engine = find_fastest_engine("normal(out=out)", np.empty(CHUNK_SIZE))

    def generate_batches(count: int, size: int) -> Iterator[Any]:
        for _ in range(count // size):
            out = np.empty(size)
            engine.normal(out=out)
            yield pa.record_batch([out], schema=schema)

    def do_get(self: Any, context: Any, ticket: Any) -> Any:
        return GeneratorStream(schema, generate_batches(*map(int, ticket.ticket.split())))

    server = type("Server", (FlightServerBase,), {"do_get": do_get})("grpc://127.0.0.1:0")
    print(f"grpc://127.0.0.1:{server.port}", flush=True)
    server.serve()


def serve_tcp(cert: str | None = None, key: str | None = None) -> None:
    """Send one constant buffer repeatedly, which gives the upper bound on throughput."""
    from gaussstream.server.sockets import disable_pacing

    data = np.ones(CHUNK_SIZE).data
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        connection = listener.accept()[0]
        disable_pacing(connection)
        if cert:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(cert, key)
            connection = context.wrap_socket(connection, server_side=True)
        while request := connection.recv(64):
            for _ in range(int(request) // CHUNK_SIZE):
                connection.sendall(data)


if __name__ == "__main__":
    servers: dict[str, Callable[..., None]] = {
        "aiohttp": lambda: asyncio.run(serve_echo()),
        "flight": serve_flight,
        "tcp": serve_tcp,
    }
    servers[sys.argv[1]](*sys.argv[2:])
