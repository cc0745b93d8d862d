"""Behind nginx, a client's first request succeeds even if a replica is full or unresponsive."""

import asyncio
import contextlib
import io
import json
import signal
import tempfile
from http.client import HTTPConnection, IncompleteRead

import aiohttp
import numpy as np
import pytest
import websockets

from gaussstream import Generator, serve
from gaussstream_client import connect
from tests.integration.server import read_program
from tests.support.helpers import (
    ProtocolClient,
    Relay,
    ServerProcess,
    assert_bitwise_equal,
    fetch_metrics,
    get_import_options,
    parse_port,
    run_node,
    run_python,
    to_http_url,
)
from tests.support.nginx import load_example_site, run_nginx

BALANCER_OPTIONS = {"additional_headers": {"Gaussstream-Balancer": "1"}}


async def check_subscription(url):
    async with connect(url, seed=1) as stream:
        assert_bitwise_equal(await stream.take(3), Generator(1).take(3))


async def check_get_request(url):
    async with (
        aiohttp.ClientSession() as session,
        session.get(to_http_url(url) + "/v1/normals?seed=1&count=3") as response,
    ):
        assert response.status == 200
        assert_bitwise_equal(np.array((await response.json())["values"]), Generator(1).take(3))


async def check_post_request(url):
    """The body exceeds nginx's default limit of 1 MiB."""
    factor = np.random.default_rng(0).normal(size=(2, 40_000))
    fields = {"seed": 1, "factor": factor.tolist(), "count": 3, "format": "raw"}
    async with aiohttp.request(
        "POST", to_http_url(url) + "/v1/normals", data=io.BytesIO(json.dumps(fields).encode())
    ) as response:
        assert response.status == 200
        assert_bitwise_equal(np.frombuffer(await response.read()).reshape(3, 2), Generator(1, factor=factor).take(3))


@pytest.fixture(scope="module")
def replicas():
    """The first admits one connection."""
    with ServerProcess("--max-connections", 1) as limited_replica, ServerProcess() as default_replica:
        yield limited_replica, default_replica


@pytest.fixture
def server_directive():
    """It sets nginx's directory for large bodies: if root starts nginx, its workers cannot access `tmp_path`."""
    with tempfile.TemporaryDirectory() as directory:
        yield f"server {{ client_body_temp_path {directory};"


@contextlib.asynccontextmanager
async def saturate_replica(replica):
    """Occupy the replica's only connection slot, and assert that it rejects a client during the block."""
    while fetch_metrics(replica.url)["connections"]:
        await asyncio.sleep(0.01)
    initial_count = fetch_metrics(replica.url)["full"]
    async with connect(replica.url):
        yield
    assert fetch_metrics(replica.url)["full"] > initial_count


@pytest.mark.parametrize("check_request", [check_subscription, check_get_request, check_post_request])
async def test_a_full_replica_is_skipped(replicas, tmp_path, server_directive, check_request):
    async with saturate_replica(replicas[0]):
        with run_nginx(tmp_path, load_example_site(replicas).replace("server {", server_directive)) as url:
            for _ in range(6):
                await check_request(url)


async def test_released_clients_also_skip_a_full_replica(replicas, release_1_0_tree, tmp_path):
    async with saturate_replica(replicas[0]):
        with run_nginx(tmp_path, load_example_site(replicas)) as url:
            output = run_python(
                read_program("read_after_heartbeat.py"), url, release_1_0_tree, **get_import_options(release_1_0_tree)
            ).stdout
    assert list(map(float, output.split())) == [next(Generator(1, position=10**6 - 1))] * 4


async def test_all_clients_connect_in_a_burst_that_fills_a_replica(replicas, tmp_path):
    code = read_program("connect_concurrently.mjs")
    with run_nginx(tmp_path, load_example_site(replicas)) as url:
        streams = await asyncio.gather(*(connect(url, seed=1) for _ in range(20)))
        for stream in streams:
            assert_bitwise_equal(await stream.take(3), Generator(1).take(3))
            await stream.close()
    with run_nginx(tmp_path, load_example_site(replicas)) as url:
        assert list(map(float, run_node(code, url).stdout.split())) == [next(Generator(1))] * 20


async def test_a_server_that_fills_after_the_handshake_closes_with_code_1013():
    async with (
        serve(port=0, max_connections=1) as server,
        ProtocolClient(server.url, **BALANCER_OPTIONS) as late_client,
        connect(server.url),
    ):
        with pytest.raises(websockets.ConnectionClosed, match=r"1013.*limit of 1 connections"):
            await late_client.subscribe()
        with pytest.raises(websockets.InvalidStatus, match="503"):
            await ProtocolClient(server.url, **BALANCER_OPTIONS).__aenter__()


async def test_a_suspended_replica_is_skipped_and_an_idle_stream_stays_connected(replicas, tmp_path, server_directive):
    suspended_replica, running_replica = replicas
    with run_nginx(
        tmp_path, load_example_site([running_replica, suspended_replica]).replace("server {", server_directive)
    ) as url:
        # This client cannot reconnect, and is idle for longer than nginx's read timeout.
        async with ProtocolClient(url) as idle_client:
            await idle_client.subscribe()
            suspended_replica.process.send_signal(signal.SIGSTOP)
            try:
                requests = [
                    asyncio.wait_for(check_request(url), 60)
                    for check_request in [check_subscription, check_get_request, check_post_request] * 4
                ]
                await asyncio.gather(*requests)
            finally:
                suspended_replica.process.send_signal(signal.SIGCONT)
            await asyncio.sleep(0.5)
            assert_bitwise_equal(await idle_client.take(3), Generator(1).take(3))
    assert "upstream timed out" in (tmp_path / "error.log").read_text()


@pytest.mark.parametrize("format_name", ["csv", "json"])
async def test_a_truncated_download_is_detected_through_an_http_1_0_proxy(url, tmp_path, format_name):
    def download_body(port):
        with contextlib.closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", f"/v1/normals?count=10000&format={format_name}")
            with connection.getresponse() as response:
                return response.read()

    async with Relay(url, abort_offsets=[20_000]) as relay:
        location = f"location / {{ proxy_pass {to_http_url(relay.url)}; proxy_http_version 1.0; }}"
        with (
            run_nginx(tmp_path, f"server {{ listen 127.0.0.1:8080; {location} }}") as proxy,
            pytest.raises(IncompleteRead),
        ):
            await asyncio.to_thread(download_body, parse_port(proxy))
