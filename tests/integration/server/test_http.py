"""GET /v1/normals and the monitoring endpoints."""

import asyncio
import contextlib
import io
import json

import aiohttp
import numpy as np
import pytest

from gaussstream import Generator, serve
from gaussstream.pipeline.sampler import Sampler
from gaussstream_client import connect
from tests.integration.server import read_program
from tests.support.helpers import (
    ServerProcess,
    assert_bitwise_equal,
    fetch_metrics,
    get_import_options,
    parse_port,
    run_python,
    to_http_url,
)


async def send_get(url, **query):
    async with aiohttp.ClientSession() as session:
        query = {name: str(value) if isinstance(value, bool) else value for name, value in query.items()}
        async with session.get(to_http_url(url) + "/v1/normals", params=query) as response:
            return response, await response.read()


@pytest.mark.parametrize(
    "spec",
    [{}, {"stream": "a b&é+", "antithetic": True, "mean": [1e20, -2], "shape": [3, 2]}, {"cov": "[[2,1],[1,2]]"}],
)
async def test_a_checkpoint_resumes_the_stream(url, spec):
    values, checkpoints = [], []
    for count in 3, 1, 0, 5:
        body = json.loads((await send_get(url, **spec, count=count))[1])
        values += body["values"]
        checkpoints.append(spec := body["checkpoint"])
        spec = spec | ({"cov": json.dumps(spec["cov"])} if "cov" in spec else {})
    assert_bitwise_equal(np.array(values), Generator(**checkpoints[0] | {"position": 0}).take(9))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("format_name", ["json", "csv", "npy", "raw"])
async def test_every_format_is_exact(url, format_name, dtype):
    response, body = await send_get(url, seed=42, count=50_001, shape=3, format=format_name, dtype=dtype)
    actual = {
        "json": lambda: np.array(json.loads(body)["values"], dtype),
        "csv": lambda: np.loadtxt(io.BytesIO(body), dtype, delimiter=","),
        "npy": lambda: np.load(io.BytesIO(body)),
        "raw": lambda: np.frombuffer(body, dtype).reshape(-1, 3),
    }[format_name]()
    generator = Generator(42, shape=3, dtype=dtype)
    assert_bitwise_equal(actual, generator.take(50_001))
    assert json.loads(response.headers["Gaussstream-Checkpoint"]) == generator.checkpoint()


async def test_an_incomplete_checkpoint_header_is_rejected_by_every_reader(url, release_1_0_tree, select_size):
    fields = {"mean": ",".join(["1"] * 1000), "stream": "a"}
    response, body = await send_get(url, **fields, count=2)
    incomplete_checkpoint = json.loads(response.headers["Gaussstream-Checkpoint"])
    assert set(incomplete_checkpoint) == {"incomplete", "seed", "position"}
    with pytest.raises(TypeError, match="incomplete"):
        Generator(**incomplete_checkpoint)
    with pytest.raises(TypeError, match="incomplete"):
        await connect(url, **incomplete_checkpoint)
    code = read_program("reject_incomplete_checkpoint.py")
    run_python(code, url, json.dumps(incomplete_checkpoint), release_1_0_tree, **get_import_options(release_1_0_tree))
    with contextlib.ExitStack() as stack:
        # A released server never changes, and first compiles its own kernels, so only the long form starts one.
        released_options = select_size([], [get_import_options(release_1_0_tree)])
        for address in url, *(stack.enter_context(ServerProcess(**options)).url for options in released_options):
            response, error = await send_get(address, **incomplete_checkpoint)
            assert response.status == 400
            assert b"incomplete" in error

    _, next_body = await send_get(
        url, **fields, seed=incomplete_checkpoint["seed"], position=incomplete_checkpoint["position"]
    )
    assert_bitwise_equal(np.array(json.loads(next_body)["values"]), Generator(**json.loads(body)["checkpoint"]).take(1))


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize("format_name", ["json", "csv", "npy", "raw"])
@pytest.mark.parametrize("count", [0, 1000, 400_000])
async def test_every_response_has_a_content_length(url, version, format_name, count):
    reader, writer = await asyncio.open_connection("127.0.0.1", parse_port(url))
    target = f"/v1/normals?seed=1&count={count}&format={format_name}"
    writer.write(f"GET {target} HTTP/{version}\r\nHost: test\r\nConnection: close\r\n\r\n".encode())
    headers, _, body = (await reader.read()).partition(b"\r\n\r\n")
    writer.close()
    assert f"Content-Length: {len(body)}" in headers.decode().splitlines()


async def test_uncached_text_is_identical_and_is_counted_once(url):
    query = {"seed": 1, "count": 100_000, "format": "csv"}
    async with serve(port=0, max_buffered_mib=1) as small_budget_server:
        assert (await send_get(small_budget_server.url, **query))[1] == (await send_get(url, **query))[1]
        assert (await asyncio.to_thread(fetch_metrics, small_budget_server.url))["values_total"] == 100_000


async def test_binary_is_streamed(url):
    async with (
        aiohttp.ClientSession() as session,
        session.get(to_http_url(url) + "/v1/normals?seed=1&count=1e15&format=raw") as response,
    ):
        assert_bitwise_equal(np.frombuffer(await response.content.readexactly(8 * 10**6)), Generator(1).take(10**6))


async def test_only_seeded_responses_are_cacheable(url):
    assert (await send_get(url))[0].headers["Cache-Control"] == "no-store"
    assert "immutable" in (await send_get(url, seed=0))[0].headers["Cache-Control"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("count", value) for value in (-1, "1.5", "", "nan", "1e999999999", 1_000_001)],
        *[("seed", value) for value in ("abc", "", [1, 2])],
        *[("cov", value) for value in ("1,2,2,1", "1,2,3", "[" * 2000, "[{}]", "", "[[1],2]")],
        ("format", "xml"),
        ("std", "-1"),
        ("mean", "inf"),
        ("shape", "0"),
        ("shape", 65_537),
        ("antithetic", "maybe"),
        ("token", "secret"),
    ],
    ids=lambda value: str(value)[:12],
)
async def test_the_error_names_an_invalid_parameter(url, name, value):
    response, body = await send_get(url, **{name: value})
    assert (response.status, response.content_type, json.loads(body)["code"]) == (400, "application/json", "invalid")
    assert name in json.loads(body)["message"]


async def test_healthz_returns_ok(url):
    async with aiohttp.ClientSession() as session, session.get(to_http_url(url) + "/healthz") as response:
        assert (response.status, await response.text()) == (200, "ok\n")


@pytest.mark.parametrize("path", ["/healthz", "/metrics"])
async def test_monitoring_endpoints_accept_head(url, path):
    async with aiohttp.request("HEAD", to_http_url(url) + path) as response:
        assert response.status == 200


@pytest.mark.parametrize(
    ("method", "target", "options", "status", "expected_text"),
    [
        ("GET", "/", {}, 404, "/v1/normals"),
        ("GET", "/v1/%0Anormals", {}, 404, "/v1/normals"),
        ("PUT", "/v1/normals", {"data": b"{}"}, 405, "POST"),
        ("GET", "/v1/normals", {"data": b"{}"}, 400, "requires POST"),
        ("GET", "/v1/normals", {"headers": {"Expect": "more"}}, 417, "100-continue"),
        ("GET", "/v1/normals", {"params": {"mean": "1," * 5000}}, 400, "with POST"),
    ],
)
async def test_every_rejected_request_gets_a_json_error(url, method, target, options, status, expected_text):
    async with aiohttp.request(method, to_http_url(url) + target, **options) as response:
        error = await response.json()
    assert (response.status, set(error), "Allow" in response.headers) == (
        status,
        {"code", "message", "retry"},
        status == 405,
    )
    assert expected_text in error["message"]


async def test_an_exception_returns_a_json_error_or_aborts_a_started_response(monkeypatch):
    async with serve(port=0) as server:
        monkeypatch.delattr(Sampler, "fill")
        response, error = await send_get(server.url)
        assert (response.status, json.loads(error)["code"]) == (500, "internal")
        with pytest.raises(aiohttp.ClientPayloadError):
            await send_get(server.url, format="raw")
