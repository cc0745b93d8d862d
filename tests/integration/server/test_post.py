"""POST /v1/normals accepts the fields as JSON."""

import asyncio
import io
import json

import aiohttp
import numpy as np
import pytest

from gaussstream import Generator, serve
from tests.support.helpers import assert_bitwise_equal, async_wait_until, fetch_metrics, parse_port, to_http_url


async def send_post(url, query="", **options):
    async with aiohttp.request("POST", f"{to_http_url(url)}/v1/normals?{query}", **options) as response:
        return response, await response.read()


async def test_url_parameters_override_the_body(url):
    fields = {"seed": "7", "shape": [3, 2], "cov": [[2, 1], [1, 2]], "select": "1:", "stop": 50}
    response, data = await send_post(url, "position=9&count=4&format=raw", json=fields | {"position": 1, "count": 2})
    assert_bitwise_equal(np.frombuffer(data).reshape(4, 2, 2), Generator(**fields, position=9).take(4))
    header_values = [
        response.headers[f"Gaussstream-{name}"] for name in ("Shape", "Dtype", "Position", "End", "Algorithm", "Seed")
    ]
    assert header_values == ["2,2", "float64", "9", "50", "gaussstream/3", "7"]


async def send_post_headers(url, *headers):
    reader, writer = await asyncio.open_connection("127.0.0.1", parse_port(url))
    writer.write("\r\n".join(["POST /v1/normals HTTP/1.1", "Host: test", *headers, "", ""]).encode())
    return reader, writer


async def read_error(reader, writer):
    status = int((await reader.readuntil(b"\r\n\r\n")).split()[1])
    error = json.loads(await reader.readuntil(b"}"))
    writer.close()
    return status, error["code"], error["message"]


@pytest.mark.parametrize("chunked", [None, True])
async def test_a_large_checkpoint_is_returned_in_full_and_resumes_the_stream(url, chunked):
    cov = np.cov(np.random.default_rng(0).normal(size=(150, 400)))
    body = io.StringIO(json.dumps({"cov": cov.tolist(), "count": 2}))
    response, first_body = await send_post(url, data=body, chunked=chunked, expect100=True)
    checkpoint = json.loads(first_body)["checkpoint"]
    generator = Generator(response.headers["Gaussstream-Seed"], cov=cov)
    assert_bitwise_equal(np.array(json.loads(first_body)["values"]), generator.take(2))
    assert checkpoint == generator.checkpoint()
    assert_bitwise_equal(
        np.load(io.BytesIO((await send_post(url, "count=3&format=npy", json=checkpoint))[1])), generator.take(3)
    )


async def test_a_seed_of_128_bits_is_exact_after_a_byte_order_mark(url):
    _, data = await send_post(url, "format=raw", data=json.dumps({"seed": 2**128 - 3}).encode("utf-8-sig"))
    assert_bitwise_equal(np.frombuffer(data), Generator(2**128 - 3).take(1))


@pytest.mark.parametrize(
    ("query", "body", "expected_text"),
    [
        *[("", body, "JSON object") for body in (b"", b"seed=1", b"[1]", b"{\xff}", b"[" * 50_000)],
        ("", b'{"seed": 1, "seed": 2}', "'seed' is given twice"),
        ("", b'{"cov": [[1]], "cov": [[2]]}', "'cov' is given twice"),
        ("", b'{"checkpoint": {"cov": [[1]]}}', "outermost"),
        ("", b'{"sead": 1}', "sead"),
        ("", b'{"count": true}', "count"),
        ("", b'{"format": []}', "format"),
        ("", b'{"mean": [' + b"0," * 200_000 + b"0]}", "too large"),
        ("seed=1", b"{}", "seed must be in the body"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_an_invalid_body_gets_a_specific_error(url, query, body, expected_text):
    response, error = await send_post(url, query, data=body)
    assert (response.status, json.loads(error)["code"]) == (400, "invalid")
    assert expected_text in json.loads(error)["message"]


@pytest.mark.parametrize(
    ("headers", "status", "expected_text"),
    [
        (["Content-Length: 100"], 401, "token"),
        (["Authorization: Bearer t", f"Content-Length: {133 * 2**20 + 1}"], 413, "--max-cov"),
        (["Authorization: Bearer t", "Content-Length: 100", "Content-Encoding: gzip"], 415, "Content-Encoding"),
    ],
)
async def test_a_rejected_request_gets_no_100_continue(headers, status, expected_text):
    async with serve(port=0, token="t") as server:
        actual_status, _, message = await read_error(
            *await send_post_headers(server.url, "Expect: 100-continue", *headers)
        )
    assert actual_status == status
    assert expected_text in message


@pytest.mark.parametrize("chunked", [False, True])
async def test_a_client_that_uploads_before_reading_receives_the_size_error(chunked):
    body_bytes = 20_000_000
    async with serve(port=0, max_buffered_mib=1) as server:
        header = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {body_bytes}"
        reader, writer = await send_post_headers(server.url, header)
        writer.write((b"%x\r\n" % body_bytes if chunked else b"") + b" " * body_bytes)
        await writer.drain()
        status, _, message = await read_error(reader, writer)
    assert status == 413
    assert "524288 bytes" in message


async def test_a_partial_body_is_charged_until_its_client_disconnects():
    async with serve(port=0, max_buffered_mib=1) as server:
        reader, writer = await send_post_headers(server.url, "Content-Length: 500000", "Expect: 100-continue")
        assert b" 100 " in await reader.readline()
        body = b"{}" + b" " * 400_000
        writer.write(body)
        await async_wait_until(lambda: fetch_metrics(server.url)["buffered_bytes"] > 300_000)
        for chunked in None, True:
            response, error = await send_post(server.url, data=body, chunked=chunked)
            assert (response.status, json.loads(error)["code"]) == (503, "busy")
        writer.close()
        await async_wait_until(lambda: fetch_metrics(server.url)["buffered_bytes"] == 0)
        assert (await send_post(server.url, data=body))[0].status == 200


async def test_a_slow_upload_times_out():
    async with serve(port=0, subscribe_timeout=1) as server:
        reader, writer = await send_post_headers(server.url, "Content-Length: 1000000")
        error = asyncio.create_task(read_error(reader, writer))
        while not error.done():
            writer.write(b" ")
            await asyncio.sleep(0.02)
    assert error.result()[:2] == (408, "timeout")


async def test_cors_allows_post_and_exposes_the_headers(url):
    origin = {"Origin": "http://localhost:3000"}
    async with aiohttp.request("OPTIONS", to_http_url(url) + "/v1/normals", headers=origin) as response:
        assert "POST" in response.headers["Access-Control-Allow-Methods"]
        assert "Content-Type" in response.headers["Access-Control-Allow-Headers"]
    response, _ = await send_post(url, json={}, headers=origin)
    custom_headers = {name for name in response.headers if name.startswith("Gaussstream")}
    assert custom_headers < set(response.headers["Access-Control-Expose-Headers"].split(", "))
