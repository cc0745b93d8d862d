"""A server accepts matrices up to its limits, and names the flag for any that is larger."""

import contextlib
import hashlib
import weakref

import aiohttp
import numpy as np
import pytest

from gaussstream import Generator, serve
from gaussstream.pipeline.stages import correlate
from gaussstream_client import connect, sync
from tests.integration.server import read_program
from tests.support.helpers import (
    ProtocolClient,
    ServerProcess,
    assert_bitwise_equal,
    async_wait_until,
    fetch_metrics,
    run_node,
    to_http_url,
    wait_until,
)
from tests.support.nginx import load_example_site, run_nginx

LARGEST_MATRICES = [("cov", 2048, 2048), ("factor", 2048, 2048), ("factor", 2**22, 1), ("factor", 4, 2**20)]


@pytest.mark.parametrize(("name", "row_count", "column_count"), LARGEST_MATRICES)
def test_a_default_server_serves_the_largest_matrices_to_python_and_node(
    url, select_size, name, row_count, column_count
):
    row_count = select_size(min(row_count, 2**19), row_count)  # Node is slow to create millions of rows.
    fields = {"seed": 1, name: np.minimum.outer(np.arange(row_count), np.arange(column_count)) + 1.0}
    expected = Generator(**fields).take(2)
    with sync.connect(url, timeout=100, **fields) as stream:
        assert_bitwise_equal(stream.take(2), expected)
    wait_until(lambda: fetch_metrics(url)["buffered_bytes"] == 0)
    code = read_program("hash_matrix_stream.mjs")
    assert (
        run_node(code, url, name, row_count, column_count).stdout.strip() == hashlib.sha256(expected.data).hexdigest()
    )


@pytest.fixture(scope="module")
def logged_server():
    with ServerProcess() as server:
        yield server


@pytest.mark.parametrize("use_balancer", [False, True])
def test_an_oversized_matrix_is_sent_once_and_the_error_names_the_flag(logged_server, use_balancer, tmp_path):
    code = """
        const cov = Array(4096).fill(new Float64Array(4096));
        await assert.rejects(connect(args[0], { cov }), { name: "RangeError", message: /2048 .--max-cov/ });"""
    server = logged_server
    expected_count = fetch_metrics(server.url)["invalid"] + 2
    with contextlib.ExitStack() as stack:
        url = (
            stack.enter_context(run_nginx(tmp_path, load_example_site([server, server])))
            if use_balancer
            else server.url
        )
        with pytest.raises(ValueError, match=r"4194304 entries \(--max-factor"):
            sync.connect(url, factor=np.ones((4096, 4096)))
        run_node(code, url)
        assert server.log.count("rejected peer") == fetch_metrics(server.url)["invalid"] == expected_count
        assert fetch_metrics(server.url)["buffered_bytes"] == 0


async def test_a_fragmented_message_has_the_same_limit():
    async with serve(port=0, max_cov=2, max_factor=2) as server, ProtocolClient(server.url) as client:
        await client.socket.send([bytes(2**17)] * 17)
        assert "--max-cov" in (await client.receive())["message"]


async def test_the_limit_flags_are_exact_and_apply_to_downloads():
    with ServerProcess("--max-cov", 2, "--max-factor", 6) as server:
        for fields in {"cov": np.eye(2)}, {"factor": np.ones((3, 2))}:
            async with connect(server.url, seed=1, **fields) as stream:
                assert_bitwise_equal(await stream.take(3), Generator(1, **fields).take(3))
        with pytest.raises(ValueError, match=r"dimension 3; .* up to 2 \(--max-cov"):
            await connect(server.url, cov=np.eye(3))
        with pytest.raises(ValueError, match=r"7 entries; .* up to 6 \(--max-factor"):
            await connect(server.url, factor=np.ones((1, 7)))
        query = {"cov": str(np.eye(3).tolist())}
        async with aiohttp.request("GET", to_http_url(server.url) + "/v1/normals", params=query) as response:
            assert response.status == 400
            assert "--max-cov" in (await response.json())["message"]


async def test_a_raised_limit_accepts_a_longer_message():
    factor = np.ones((2500, 2000))
    async with serve(port=0, max_factor=factor.size) as server, connect(server.url, seed=1, factor=factor) as stream:
        assert_bitwise_equal(await stream.take(1), Generator(1, factor=factor).take(1))


async def test_a_large_message_without_the_token_is_charged_and_never_factored(monkeypatch):
    factor_calls = []
    monkeypatch.setattr(correlate, "factor_covariance", lambda *_: factor_calls.append(1))
    async with serve(port=0, token="secret", max_buffered_mib=32) as server:
        for dimension, code in (500, "unauthorized"), (1500, "busy"):
            async with ProtocolClient(server.url) as client:
                assert (await client.subscribe(cov=np.eye(dimension).tobytes()))["code"] == code
        await async_wait_until(lambda: fetch_metrics(server.url)["buffered_bytes"] == 0)
    assert not factor_calls


async def test_the_server_frees_the_requests_matrix(monkeypatch):
    matrix_references = []
    factor = correlate.factor_covariance
    monkeypatch.setattr(
        correlate,
        "factor_covariance",
        lambda cov, *args: matrix_references.append(weakref.ref(cov)) or factor(cov, *args),
    )
    async with serve(port=0) as server, ProtocolClient(server.url) as client:
        await client.subscribe(cov=np.eye(100).tobytes())
        await client.take(100)
        assert matrix_references[0]() is None
