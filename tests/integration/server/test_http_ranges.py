"""A seeded binary download resumes at any byte, and HEAD describes one without generating it."""

import json

import aiohttp
import numpy as np
import pytest

from gaussstream import Generator, serve
from gaussstream.pipeline.sampler import Sampler
from tests.support.helpers import assert_bitwise_equal, find_program, run_command, to_http_url


async def send_request(url, query, method="GET", json=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    async with aiohttp.request(
        method, f"{to_http_url(url)}/v1/normals?{query}", headers=headers, json=json
    ) as response:
        return response, await response.read()


@pytest.mark.parametrize("fields", ["format=raw", "format=npy&dtype=float32&shape=5,3&select=1:,::2&position=7"])
async def test_a_range_matches_the_same_bytes_of_the_full_body(fields):
    query = f"seed=1&count=9000&{fields}"
    async with serve(port=0, max_buffered_mib=0.1) as server:  # Its chunks are small.
        _, full_body = await send_request(server.url, query)
        length = len(full_body)
        ranges = {f"{i}-": (i, length) for i in (0, 1, 127, 128, 129, 30_003, length - 1)}
        ranges |= {f"{i}-{j}": (i, j + 1) for i, j in [(0, 0), (3, 126), (5, 127), (120, 130), (131, 50_001)]}
        ranges |= {"-5": (length - 5, length), f"-{length + 9}": (0, length), f"9-{2**70}": (9, length)}
        for byte_range, (start, stop) in ranges.items():
            response, data = await send_request(server.url, query, Range=f"bytes={byte_range}")
            assert (response.status, response.headers["Content-Range"]) == (206, f"bytes {start}-{stop - 1}/{length}")
            assert data == full_body[start:stop]


async def test_a_post_resumes_at_a_large_offset(url):
    _, data = await send_request(url, "count=1e15&format=raw", "POST", {"seed": 1}, Range="bytes=-12")
    assert data == Generator(1, position=10**15 - 2).take(2).tobytes()[4:]


@pytest.mark.parametrize("byte_range", ["80-", "99-100", "-0", "5-4"])
async def test_an_empty_range_is_rejected_with_the_length(url, byte_range):
    response, error = await send_request(url, "seed=1&count=10&format=raw", Range=f"bytes={byte_range}")
    assert (response.status, response.headers["Content-Range"], json.loads(error)["code"]) == (
        416,
        "bytes */80",
        "invalid",
    )


@pytest.mark.parametrize(
    ("format_name", "byte_range"), [("csv", "bytes=5-"), ("raw", "bytes=0-1,5-6"), ("raw", "rows=1-")]
)
async def test_an_unsupported_range_returns_the_full_body(url, format_name, byte_range):
    response, data = await send_request(url, f"seed=1&count=10&format={format_name}", Range=byte_range)
    assert (response.status, data) == (200, (await send_request(url, f"seed=1&count=10&format={format_name}"))[1])


async def test_if_range_resumes_only_the_same_bytes(url):
    fields = {"seed": 1, "count": 4, "format": "raw", "factor": [[1, 2]]}
    etag = (await send_request(url, "seed=1&count=4&format=raw&factor=[[1,2]]"))[0].headers["ETag"]
    changes = [
        {"seed": 2},
        {"seed": None},
        {"count": 5},
        {"format": "npy"},
        {"position": 1},
        {"position": 1, "count": 3},
    ]
    for change in [{}, *changes, {"factor": [[1, 3]]}, {"factor": [[1], [2]]}]:
        response, _ = await send_request(url, "", "POST", fields | change, Range="bytes=8-", If_Range=etag)
        assert response.status == (200 if change else 206)


def test_curl_resumes_only_a_seeded_download(url, tmp_path):
    output_path = tmp_path / "paths.npy"
    curl = [find_program("curl"), "-fsS", "--noproxy", "*", "-o", output_path]
    address = to_http_url(url) + "/v1/normals?count=1000&shape=252&format=npy"
    run_command(*curl, address + "&seed=42")
    prefix = output_path.read_bytes()[:100_003]
    output_path.write_bytes(prefix)
    run_command(*curl, "-C", "-", address, status=22)
    assert output_path.read_bytes() == prefix
    run_command(*curl, "-C", "-", address + "&seed=42")
    assert_bitwise_equal(np.load(output_path), Generator(42, shape=252).take(1000))


@pytest.mark.parametrize("format_name", ["json", "csv", "npy", "raw"])
async def test_head_returns_the_headers_of_get_and_generates_no_values(monkeypatch, format_name):
    query = f"seed=1&count=100&shape=3&format={format_name}"
    async with serve(port=0) as server:
        expected = dict((await send_request(server.url, query))[0].headers, Date="")
        assert (await send_request(server.url, "cov=1,2,2,1", "HEAD"))[0].status == 400
        monkeypatch.delattr(Sampler, "fill")
        response, data = await send_request(server.url, query, "HEAD")
    if format_name in ("json", "csv"):
        del expected["Content-Length"]
    assert (response.status, dict(response.headers, Date=""), data) == (200, expected, b"")
    assert response.headers["Accept-Ranges"] == ("bytes" if format_name in ("npy", "raw") else "none")


async def test_an_unknown_range_unit_is_ignored_without_a_seed(url):
    response, data = await send_request(url, "count=10&format=raw", Range="rows=1-")
    assert (response.status, len(data)) == (200, 80)


@pytest.mark.parametrize(
    ("header", "value", "get_status", "post_status"),
    [
        ("If-Match", '"other", {etag}', 200, 200),
        ("If-Match", "*", 200, 200),
        ("If-Match", '"other"', 412, 412),
        ("If-Match", "W/{etag}", 412, 412),
        ("If-None-Match", '"other"', 200, 200),
        ("If-None-Match", '"other", W/{etag}', 304, 412),
        ("If-None-Match", "*", 304, 412),
    ],
)
async def test_preconditions_compare_the_etag(url, header, value, get_status, post_status):
    query = "seed=1&count=4&format=raw"
    full_response, full_body = await send_request(url, query)
    headers = {header: value.format(etag=full_response.headers["ETag"])}
    response, data = await send_request(url, query, **headers)
    assert response.status == get_status
    if get_status == 412:
        assert header in json.loads(data)["message"]
    else:
        assert (response.headers["ETag"], data) == (
            full_response.headers["ETag"],
            full_body if get_status == 200 else b"",
        )
    assert (await send_request(url, "count=4&format=raw", "POST", {"seed": 1}, **headers))[0].status == post_status


async def test_if_match_never_resumes_an_unseeded_download(url):
    assert (await send_request(url, "count=4&format=raw", If_Match='"other"', Range="bytes=8-"))[0].status == 412
