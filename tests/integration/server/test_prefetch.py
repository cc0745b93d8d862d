"""Chunks that are generated on threads while others are sent."""

import asyncio
import threading

import numpy as np

from gaussstream import Generator, serve
from gaussstream.pipeline.sampler import Sampler
from gaussstream_client import connect
from tests.support.helpers import ProtocolClient, assert_bitwise_equal


def record_fill_threads(monkeypatch):
    """Return a set that collects the name of each thread that calls `Sampler.fill`."""
    thread_names, fill = set(), Sampler.fill
    monkeypatch.setattr(Sampler, "fill", lambda *args: thread_names.add(threading.current_thread().name) or fill(*args))
    return thread_names


async def test_a_fast_streams_next_chunk_is_generated_on_the_prefetch_thread(monkeypatch):
    expected = Generator(1).take(10**7)
    thread_names = record_fill_threads(monkeypatch)
    async with serve(port=0) as server, connect(server.url, seed=1) as stream:
        for position in 0, 3_000_001, 17, *[5_000_000] * 20:
            await stream.seek(position)
            assert_bitwise_equal(await stream.take(4 * 10**6), expected[position : position + 4 * 10**6])
    assert "gaussstream-prefetch" in thread_names


async def test_a_seek_discards_the_pending_chunk():
    cov = np.eye(300) + 0.5
    async with serve(port=0) as server, ProtocolClient(server.url) as client:
        await client.subscribe(cov=cov.tobytes(), request=10**9)
        for row in range(1, 6):
            await asyncio.sleep(0.002 * row)
            await client.send("seek", offset=300 * row, id=row, request=10**9)
            while (await client.receive()).get("id") != row:
                pass
            chunk = await client.receive()
            assert chunk["offset"] == 300 * row
            assert_bitwise_equal(np.frombuffer(chunk["data"])[:300], Generator(1, cov=cov)[row])


async def test_the_prefetch_thread_is_unused_with_two_clients(monkeypatch):
    thread_names = record_fill_threads(monkeypatch)
    async with serve(port=0) as server, connect(server.url), connect(server.url) as stream:
        await stream.take(10**7)
    assert "gaussstream-prefetch" not in thread_names


async def test_only_a_large_index_uses_the_prefetch_thread(monkeypatch):
    async with serve(port=0) as server, connect(server.url, seed=1) as stream:
        thread_names = record_fill_threads(monkeypatch)
        for _ in range(20):
            await stream[:1_000_000:2]
        assert "gaussstream-prefetch" not in thread_names
        for _ in range(20):
            await stream[: 4 * 10**6]
    assert "gaussstream-prefetch" in thread_names
