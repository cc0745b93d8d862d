"""Exceeding a limit returns its error code, and does not affect other clients."""

import asyncio
import contextlib
import resource
import socket
import threading

import aiohttp
import msgpack
import numpy as np
import pytest

from gaussstream import Generator, serve
from gaussstream.pipeline.stages import correlate
from gaussstream.server.sockets import ClientSocket
from gaussstream_client import ConnectionFailed, connect, sync
from tests.support.helpers import (
    HANDSHAKE,
    ProtocolClient,
    ServerProcess,
    assert_bitwise_equal,
    async_wait_until,
    encode_frame,
    fetch_metrics,
    open_raw_websocket,
    open_stalled_client,
    parse_port,
    run_cli,
    to_http_url,
    wait_until,
)


async def read_until_closed(reader):
    try:
        return await reader.read()
    except ConnectionResetError:
        return b""


async def test_max_connections_rejects_only_the_excess_clients():
    async with serve(port=0, max_connections=2) as server, connect(server.url, seed=1) as first:
        async with connect(server.url), ProtocolClient(server.url) as client, aiohttp.ClientSession() as session:
            error = await client.subscribe()
            assert (error["code"], error["retry"]) == ("full", True)
            with pytest.raises(ConnectionFailed, match="limit of 2 connections"):
                await connect(server.url)
            for path, status in ("/v1/normals", 503), ("/healthz", 200):
                async with session.get(to_http_url(server.url) + path) as response:
                    assert response.status == status
        await async_wait_until(lambda: fetch_metrics(server.url)["connections"] == 1)
        await (await connect(server.url)).close()
        assert_bitwise_equal(await first.take(5000), Generator(1).take(5000))


def test_file_descriptors_are_never_exhausted():
    low_limit_options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))}
    assert "ulimit -n" in run_cli("serve", "--max-connections", 128, status=2, **low_limit_options).stderr
    with ServerProcess(**low_limit_options) as server, contextlib.ExitStack() as stack:
        for _ in range(400):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        with pytest.raises(ConnectionFailed, match="limit of 80 connections"):
            for _ in range(81):
                stack.enter_context(sync.connect(server.url)).take(1)
        assert "cannot accept" not in server.log


@pytest.mark.parametrize(("is_subscribed", "code"), [(False, "invalid"), (True, "protocol")])
async def test_an_oversized_message_is_rejected_at_its_header(url, is_subscribed, code):
    async with ProtocolClient(url) as client:
        if is_subscribed:
            await client.subscribe()
        client.socket.transport.write(encode_frame(b"", declared_length=34 * 2**20 + 1))
        error = await client.receive()
        assert (error["code"], error["retry"]) == (code, False)


async def test_subscribe_timeout_closes_a_pending_connection():
    async with serve(port=0, subscribe_timeout=0.2) as server:
        reader, writer = await asyncio.open_connection("127.0.0.1", parse_port(server.url))
        writer.write(b"GET /v1/str")
        assert await read_until_closed(reader) == b""
        writer.close()
        response = b""
        while not response:  # On a loaded machine the deadline can expire before the handshake.
            reader, writer = await asyncio.open_connection("127.0.0.1", parse_port(server.url))
            writer.write(HANDSHAKE)
            response = await read_until_closed(reader)
            writer.close()
        error = msgpack.unpackb(response.partition(b"\r\n\r\n")[2][2:])
        assert (error["code"], error["retry"]) == ("timeout", True)


async def test_idle_clients_are_disconnected_and_resume_without_using_retry_time():
    async with serve(port=0, idle_timeout=0.1) as server, connect(server.url, seed=1, retry_for=1e-9) as stream:
        async with ProtocolClient(server.url) as client:
            await client.subscribe()
            error = await client.receive()
            assert (error["code"], error["retry"]) == ("idle", True)
        for i in range(3):
            await async_wait_until(lambda: fetch_metrics(server.url)["connections"] == 0)
            await stream.seek(10**6 * i + 5000)
            assert_bitwise_equal(await stream.take(3), Generator(1, position=10**6 * i + 5000).take(3))


@pytest.mark.parametrize("message_type", ["ping", "request", "seek"])
async def test_messages_that_request_no_values_do_not_reset_the_idle_timer(message_type):
    async with serve(port=0, idle_timeout=0.2) as server, ProtocolClient(server.url) as client:
        await client.subscribe()
        error = asyncio.create_task(client.receive_error())
        for _ in range(500):  # Many times the idle timeout.
            if error.done():
                break
            if message_type == "ping":
                client.socket.transport.write(b"\x89\x80" + bytes(4))
            elif message_type == "request":
                await client.send("request", n=0)
            else:
                await client.send("seek", offset=5, id=1)
            await asyncio.sleep(0.01)
        assert not error.cancel(), "the subscriber was never disconnected"
        assert error.result()["code"] == "idle"


async def test_a_failed_abort_does_not_disable_other_deadlines(monkeypatch, caplog):
    abort = ClientSocket.abort

    def fail_once(client):
        monkeypatch.setattr(ClientSocket, "abort", abort)
        raise RuntimeError("a broken transport")

    monkeypatch.setattr(ClientSocket, "abort", fail_once)
    async with serve(port=0, subscribe_timeout=0.1) as server:
        for _ in range(2):
            reader, writer = await asyncio.open_connection("127.0.0.1", parse_port(server.url))
            assert await asyncio.wait_for(reader.read(), 30) == b""
            writer.close()
    assert "a broken transport" in caplog.text


async def test_stalled_clients_are_disconnected():
    async with serve(port=0, stall_timeout=0.3) as server:
        url = server.url
        with (
            await asyncio.to_thread(open_stalled_client, url),
            socket.create_connection(("127.0.0.1", parse_port(url))) as download,
        ):
            download.sendall(b"GET /v1/normals?count=1e12&format=raw HTTP/1.0\r\n\r\n")
            await async_wait_until(lambda: fetch_metrics(url)["timeout"] == 2)
            await async_wait_until(lambda: fetch_metrics(url)["connections"] == 0)
            await async_wait_until(lambda: fetch_metrics(url)["buffered_bytes"] == 0)


def test_partial_messages_are_charged_to_the_budget():
    with ServerProcess("--max-buffered-mib", 32) as server, contextlib.ExitStack() as stack:
        initial_memory = server.resident_bytes
        for _ in range(40):
            with contextlib.suppress(ConnectionError):
                stack.enter_context(open_raw_websocket(server.url)).sendall(
                    encode_frame(bytes(3 * 2**20), declared_length=2**22)
                )
            assert fetch_metrics(server.url)["buffered_bytes"] <= 16 * 2**20
        wait_until(lambda: fetch_metrics(server.url)["busy"] >= 37)
        assert server.resident_bytes - initial_memory < 48 * 2**20
        with sync.connect(server.url, seed=1) as stream:
            assert_bitwise_equal(stream.take(10**6), Generator(1).take(10**6))
        stack.close()
        wait_until(lambda: fetch_metrics(server.url)["buffered_bytes"] == 0)


async def test_a_subscriptions_tables_are_charged_to_the_budget():
    cov = np.eye(300)
    async with serve(port=0, max_buffered_mib=8) as server, contextlib.AsyncExitStack() as stack:
        with pytest.raises(ConnectionFailed, match="buffer budget"):
            for scale in range(1, 8):
                await stack.enter_async_context(connect(server.url, cov=scale * cov))


async def test_other_clients_are_served_while_a_cov_is_factored(monkeypatch):
    started_event = threading.Event()
    served_event = threading.Event()
    factor_covariance = correlate.factor_covariance

    def factor_after_event(*args):
        started_event.set()
        assert served_event.wait(120)
        return factor_covariance(*args)

    async with serve(port=0) as server, ProtocolClient(server.url) as cov_client:
        monkeypatch.setattr(correlate, "factor_covariance", factor_after_event)
        await cov_client.send("subscribe", seed=1, cov=np.eye(200).tobytes())
        await async_wait_until(started_event.is_set)
        async with connect(server.url, seed=1) as stream:
            assert_bitwise_equal(await stream.take(5000), Generator(1).take(5000))
        served_event.set()
        assert (await cov_client.receive())["type"] == "ready"


async def test_a_flood_of_small_messages_does_not_starve_other_clients():
    """Server and client share an event loop here, so progress is counted in messages and not in seconds."""
    async with (
        serve(port=0) as server,
        ProtocolClient(server.url) as flooding_client,
        ProtocolClient(server.url) as other_client,
    ):
        await flooding_client.subscribe()
        await other_client.subscribe()
        seeks = (msgpack.packb({"type": "seek", "offset": 0, "id": i}) for i in range(20_000))
        flooding_client.socket.transport.write(b"".join(map(encode_frame, seeks)))
        responses = []

        async def collect_responses():
            while True:
                responses.append(await flooding_client.receive())

        collector_task = asyncio.create_task(collect_responses())
        for _ in range(10):
            await other_client.take(1)
        collector_task.cancel()
        assert 0 < len(responses) < 1000


async def test_a_client_at_full_speed_does_not_starve_other_clients():
    async with serve(port=0) as server, connect(server.url) as fast_stream, ProtocolClient(server.url) as other_client:
        await other_client.subscribe()
        await fast_stream.take(10**7)

        async def drain_stream():
            async for _ in fast_stream:
                pass

        task = asyncio.create_task(drain_stream())
        for _ in range(50):
            await other_client.take(1)
        task.cancel()
        assert 0 < (fast_stream.position - 10**7) / 2**17 < 50 * 10
