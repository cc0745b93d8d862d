"""Expensive streams must not delay the small probe requests of another client.

Delays are measured in the server's CPU time, with wide margins, so they do not depend on the machine's load.
"""

import asyncio
import contextlib
import json
import random
import socket
import time

import aiohttp
import msgpack
import numpy as np
import psutil
import pytest

from gaussstream import Generator
from gaussstream.pipeline.sampler import Sampler
from gaussstream_client.core.fields import Spec
from tests.support.helpers import (
    ServerProcess,
    encode_frame,
    fetch_metrics,
    open_raw_websocket,
    to_http_url,
    wait_until,
)

MAX_DELAY_SECONDS = 1.5
UNDERESTIMATED_FIELDS = {"shape": [32, 400], "factor": [[1.0]] * 400, "bridge": True, "select": "::3,::50"}
SPARSE_BRIDGE_FIELDS = {"shape": 2**40 - 1, "bridge": True, "select": "::16777216"}
PROBE_FIELDS = [
    {},
    {"method": "sobol", "shape": 2},
    {"cov": (np.eye(40) + 1).tolist()},
    {"shape": 2**30, "bridge": True, "select": ":40000000:1000000"},
]


@pytest.fixture(scope="module")
def server():
    with ServerProcess() as process:
        for fields in [*PROBE_FIELDS, {"shape": 63, "bridge": True}]:  # It loads their kernels.
            asyncio.run(download_rows(process.url, fields, 3))
        yield process


def get_cpu_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def start_download(server, fields, **parameters):
    body = json.dumps({"seed": 1, **fields, **parameters}).encode()
    sock = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    sock.sendall(b"POST /v1/normals HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
    return sock


def start_subscription(server, fields):
    matrices = {name: np.array(fields[name], float) for name in ("cov", "factor") if name in fields}
    encoded = {name: [len(matrix), matrix.tobytes()] for name, matrix in matrices.items()}
    sock = open_raw_websocket(server.url)
    sock.sendall(encode_frame(msgpack.packb({"type": "subscribe", "seed": 1, "request": 2**50, **fields, **encoded})))
    return sock


async def download_rows(url, fields, row_count):
    body = {"seed": 1, "count": row_count, "format": "raw", **fields}
    async with aiohttp.request("POST", to_http_url(url) + "/v1/normals", json=body) as response:
        assert response.status == 200
        return await response.read()


def assert_probes_are_served(server):
    for fields in PROBE_FIELDS:
        expected = Generator(1, **fields).take(3).tobytes()
        start_seconds = get_cpu_seconds(server)
        assert asyncio.run(download_rows(server.url, fields, 3)) == expected
        assert get_cpu_seconds(server) - start_seconds < MAX_DELAY_SECONDS


def assert_work_stops(server):
    start_seconds = get_cpu_seconds(server)
    wait_until(lambda: fetch_metrics(server.url)["connections"] == fetch_metrics(server.url)["buffered_bytes"] == 0)
    is_idle = False
    while not is_idle:
        last_seconds = get_cpu_seconds(server)
        time.sleep(0.1)
        is_idle = get_cpu_seconds(server) == last_seconds
        assert get_cpu_seconds(server) - start_seconds < MAX_DELAY_SECONDS


def wait_for_connections(server, count):
    wait_until(lambda: fetch_metrics(server.url)["connections"] == count, 120)


def test_underestimated_downloads_do_not_run_on_the_event_loop(server):
    def get_event_loop_seconds():
        threads = psutil.Process(server.process.pid).threads()
        return sum(thread.user_time + thread.system_time for thread in threads if thread.id == server.process.pid)

    with contextlib.ExitStack() as stack:
        start_seconds = get_event_loop_seconds()
        downloads = [start_download(server, UNDERESTIMATED_FIELDS, count=10**9, format="raw") for _ in range(10)]
        for sock in map(stack.enter_context, downloads):
            assert len(stack.enter_context(sock.makefile("rb")).read(2**21)) == 2**21
        assert get_event_loop_seconds() - start_seconds < MAX_DELAY_SECONDS / 2
        assert_probes_are_served(server)
    assert_work_stops(server)


def test_abandoned_text_downloads_are_cancelled(server):
    with contextlib.ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(start_download(server, SPARSE_BRIDGE_FIELDS, format="csv"))
        wait_for_connections(server, 2)
    assert_work_stops(server)
    assert_probes_are_served(server)


def test_small_setups_do_not_wait_for_large_matrices(server):
    loadings = np.random.default_rng(0).standard_normal((1500, 1400))
    indefinite = loadings @ loadings.T
    indefinite[-1, -1] *= 0.9  # Every factorisation attempt runs to completion before the matrix is rejected.
    with contextlib.ExitStack() as stack:
        for scale in range(1, 6):
            stack.enter_context(start_subscription(server, {"cov": scale * indefinite}))
        wait_until(lambda: fetch_metrics(server.url)["connections"] >= 3)
        assert_probes_are_served(server)


def generate_expensive_fields(rng):
    """Long paths, sparse windows and non-square factors, whose cost is the hardest to estimate."""
    step_count = rng.choice([32, 1000, 2**20, 2**26 - 1, 3 * 2**24])
    width = rng.choice([1, 7, 400, 5000])
    fields = {"shape": [step_count, width], "bridge": rng.random() < 0.8, "antithetic": rng.random() < 0.3}
    fields["method"] = rng.choice(["polar", "philox", "sobol"])
    if rng.random() < 0.6:
        fields["factor"] = np.ones((width, rng.choice([1, 3, 20_000 // width]))).tolist()
    if rng.random() < 0.8:
        fields["select"] = f"::{max(step_count // rng.choice([2, 11, 3000]), 1)},::{rng.choice([1, 50, 4999])}"
    return fields


@pytest.mark.parametrize("seed", range(4))
def test_random_expensive_streams_do_not_delay_other_clients(server, seed):
    rng = random.Random(seed)
    streams = [generate_expensive_fields(rng) for _ in range(10)]
    with contextlib.ExitStack() as stack:
        for fields in streams:
            if rng.random() < 0.5:
                stack.enter_context(start_subscription(server, fields))
            else:
                stack.enter_context(start_download(server, fields, count=Spec(fields).end, format="raw"))
        assert_probes_are_served(server)
        assert_probes_are_served(server)
    assert_work_stops(server)


@pytest.mark.parametrize("seed", range(4))
def test_slicing_does_not_change_the_values(server, seed):
    fields = generate_expensive_fields(random.Random(100 + seed)) if seed else UNDERESTIMATED_FIELDS
    byte_count = 20_000 if seed else 400_000
    expected = np.empty(byte_count // 8)
    Sampler(Spec({"seed": 1, **fields})).fill(0, expected)
    with start_download(server, fields, count=Spec(fields).end, format="raw") as sock, sock.makefile("rb") as response:
        while response.readline().strip():
            pass
        assert response.read(byte_count) == expected.tobytes()
