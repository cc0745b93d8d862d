"""The budget is charged for the memory that clients actually use, and their total use stays close to it."""

import asyncio
import contextlib
import socket
import tracemalloc

import aiohttp
import numpy as np
import pytest

from gaussstream import Generator, serve
from gaussstream_client import ConnectionFailed, connect
from tests.support.helpers import assert_bitwise_equal, async_wait_until, fetch_metrics, parse_port, to_http_url

MIB = 2**20


async def get_charged_bytes(server):
    return (await asyncio.to_thread(fetch_metrics, server.url))["buffered_bytes"]


@contextlib.contextmanager
def trace_allocations():
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


async def test_a_body_is_charged_as_it_arrives():
    async with serve(port=0) as server:
        with contextlib.ExitStack() as stack:
            for _ in range(2):
                sock = stack.enter_context(socket.create_connection(("127.0.0.1", parse_port(server.url))))
                sock.sendall(b"POST /v1/normals HTTP/1.1\r\nHost: test\r\nContent-Length: 134217728\r\n\r\n")
            await async_wait_until(lambda: fetch_metrics(server.url)["connections"] == 2)
            assert await get_charged_bytes(server) == 0
            await asyncio.to_thread(sock.sendall, b" " * 3 * MIB)
            await async_wait_until(lambda: 2 * MIB < fetch_metrics(server.url)["buffered_bytes"] <= 3 * MIB)


async def test_idle_sobol_subscriptions_free_their_tables():
    fields = {"method": "sobol", "shape": 4096}
    async with serve(port=0, max_buffered_mib=32) as server, contextlib.AsyncExitStack() as stack:
        await (await connect(server.url, **fields)).close()  # Loading the kernel is not traced.
        with trace_allocations():
            streams = [await stack.enter_async_context(connect(server.url, seed=i, **fields)) for i in range(20)]
            for stream in streams:
                await stream.take(1)
            assert tracemalloc.get_traced_memory()[0] < 24 * MIB  # The tables of all would be 44 MiB.
            await async_wait_until(lambda: fetch_metrics(server.url)["buffered_bytes"] == 0)
            assert tracemalloc.get_traced_memory()[0] < 12 * MIB
        for seed, stream in enumerate(streams):
            assert_bitwise_equal(await stream[5000:5002], Generator(seed, **fields)[5000:5002])


async def test_streams_share_an_equal_matrix_until_the_last_one_closes():
    cov = np.eye(300) + 0.5
    async with serve(port=0, max_buffered_mib=8) as server:
        streams = [await connect(server.url, seed=i, cov=cov, mean=i) for i in range(10)]
        streams.append(await connect(server.url, seed=10, factor=cov, mean=10))
        for i, stream in enumerate(streams):
            assert_bitwise_equal(
                await stream.take(2), Generator(i, mean=i, **{"factor" if i == 10 else "cov": cov}).take(2)
            )
        for stream in streams[1:]:
            await stream.close()
        await async_wait_until(lambda: cov.nbytes <= fetch_metrics(server.url)["buffered_bytes"] < 1.1 * cov.nbytes)
        await streams[0].close()
        await async_wait_until(lambda: fetch_metrics(server.url)["buffered_bytes"] == 0)


async def test_a_matrix_that_exceeds_the_budget_is_not_packed():
    async with serve(port=0, max_buffered_mib=32) as server:
        await (await connect(server.url, cov=np.eye(2))).close()
        with trace_allocations():
            with pytest.raises(ConnectionFailed, match="buffer budget"):
                await connect(server.url, factor=np.ones((1, 2**19)))  # 4 MiB, and 32 MiB or more when packed.
            assert tracemalloc.get_traced_memory()[1] < 32 * MIB


@pytest.mark.parametrize(
    "fields",
    [
        {"shape": [2**32 - 1, 1], "factor": [[1] * 2**18], "count": 1, "select": ":4"},
        {"shape": [2**22 - 1, 2**17], "count": 1, "select": ":3"},
    ],
    ids=["long vector", "wide steps"],
)
async def test_scratch_space_is_bounded(fields):
    body = {"seed": 1, "bridge": True, "format": "raw", **fields}
    expected = Generator(**{name: value for name, value in body.items() if name not in ("count", "format")}).take(1)
    packed_bytes = 128 * np.size(fields.get("factor", ()))
    async with serve(port=0) as server:
        for small_fields in {"shape": [63, 1], "factor": [[1]], "select": ":2"}, {}:  # The first loads the kernels.
            with trace_allocations():
                async with aiohttp.request(
                    "POST", to_http_url(server.url) + "/v1/normals", json=body | small_fields
                ) as response:
                    data = await response.read()
                peak_bytes = tracemalloc.get_traced_memory()[1]
    assert data == expected.tobytes()
    assert peak_bytes < packed_bytes + 28 * MIB
