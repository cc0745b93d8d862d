"""Client benchmarks over loopback, with each server in a separate process."""

import asyncio
import subprocess
import urllib.request
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import numpy as np

from gaussstream_client import connect, sync

from .peer_servers import CHUNK_SIZE
from .timing import Job, Row, time_interleaved, time_statements
from .transfers import (
    CLIENT_LABEL,
    TRANSFER_COUNT,
    create_read_job,
    open_socket,
    read_socket,
    run_peer_server,
    run_server,
)


def _read_blocking(url: str) -> None:
    with sync.connect(url, seed=1, count=TRANSFER_COUNT, position=12_345) as stream:
        for _ in stream:
            pass


def _generate_with_numpy(dtype: Any = np.float64) -> None:
    rng = np.random.default_rng(1)
    out = np.empty(CHUNK_SIZE, dtype)
    for _ in range(TRANSFER_COUNT // CHUNK_SIZE):
        rng.standard_normal(out=out, dtype=dtype)


def measure_stream() -> Iterator[Row]:
    with run_server() as url:
        jobs = (
            create_read_job(url),
            partial(_read_blocking, url),
            create_read_job(url, mean=0.1, std=3),
            _generate_with_numpy,
        )
        our_time, blocking_time, scaled_time, peer_time = time_interleaved(*jobs, round_count=3)
        yield Row(CLIENT_LABEL, "NumPy's default, locally", our_time, peer_time, TRANSFER_COUNT)
        yield Row(
            f"{CLIENT_LABEL}, `mean` and `std` set", "NumPy's default, locally", scaled_time, peer_time, TRANSFER_COUNT
        )
        yield Row("The blocking client", "the async client", blocking_time, our_time, TRANSFER_COUNT)
        our_time, peer_time = time_interleaved(
            create_read_job(url, dtype="float32"), partial(_generate_with_numpy, np.float32), round_count=3
        )
        yield Row(
            f"{CLIENT_LABEL}, `float32`", "NumPy's default `float32`, locally", our_time, peer_time, TRANSFER_COUNT
        )
        our_time, peer_time = time_interleaved(partial(_download_raw, url), _generate_with_numpy, round_count=1)
        yield Row("HTTP, `format=raw`", "NumPy's default, locally", our_time, peer_time, TRANSFER_COUNT)


def _download_raw(url: str) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    out = bytearray(8 * CHUNK_SIZE)
    with opener.open(f"{url.replace('ws', 'http')}/v1/normals?seed=1&count={TRANSFER_COUNT}&format=raw") as reply:
        while reply.readinto(out):
            pass


def _create_fastest_flight_job(address: str) -> Job:
    from pyarrow import flight

    client = flight.connect(address)

    def read(size: int, count: int = TRANSFER_COUNT) -> None:
        for batch in client.do_get(flight.Ticket(f"{count} {size}")):
            batch.data.column(0).to_numpy()

    sizes = [2**power for power in range(13, 21)]
    times = time_interleaved(*(partial(read, size, TRANSFER_COUNT // 4) for size in sizes), round_count=2)
    return partial(read, sizes[times.index(min(times))])


def measure_flight() -> Iterator[Row]:
    with run_server() as url, run_peer_server("flight") as address:
        methods = "ziggurat", "polar"
        jobs = (create_read_job(url, method=method) for method in methods)
        *our_times, peer_time = time_interleaved(*jobs, _create_fastest_flight_job(address), round_count=3)
    for method, our_time in zip(methods, our_times, strict=True):
        yield Row(f"{CLIENT_LABEL}, `{method}`", "Arrow Flight serving Randompack", our_time, peer_time, TRANSFER_COUNT)


def measure_raw_tcp() -> Iterator[Row]:
    with run_server() as url, run_peer_server("tcp") as port, open_socket(port) as connection:
        our_time, peer_time = time_interleaved(create_read_job(url), partial(read_socket, connection), round_count=3)
    yield Row(CLIENT_LABEL, "raw TCP, with nothing generated", our_time, peer_time, TRANSFER_COUNT)


async def _read_first_value(url: str) -> None:
    async with connect(url, seed=1) as stream:
        await stream.take(1)


async def _read_first_echo(url: str) -> None:
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{url}/echo") as connection:
        await connection.send_bytes(b"12345678")
        await connection.receive_bytes()


def measure_latency() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    call_count = 50_000
    with run_server() as url, run_peer_server("aiohttp") as echo_url, asyncio.Runner() as runner:
        stream = runner.run(connect(url, seed=1).__aenter__())

        async def take_remotely() -> None:
            for _ in range(call_count):
                await stream.take(100)

        def draw_locally() -> None:
            for _ in range(call_count):
                rng.standard_normal(100)

        our_time, peer_time = time_interleaved(lambda: runner.run(take_remotely()), draw_locally)
        runner.run(stream.close())
        yield Row("Remote `take(100)`, async", "NumPy's local call", our_time / call_count, peer_time / call_count)
        with sync.connect(url, seed=1) as blocking:
            our_time, peer_time = time_statements(
                "s.take(100)", "rng.standard_normal(100)", namespace={"s": blocking, "rng": rng}
            )
        yield Row("Remote `take(100)`, blocking", "NumPy's local call", our_time, peer_time)
        run = runner.get_loop().run_until_complete
        our_time, peer_time = time_interleaved(
            lambda: run(_read_first_value(url)), lambda: run(_read_first_echo(echo_url)), round_count=300
        )
        yield Row("Connect, first value, close", "a bare aiohttp handshake and echo", our_time, peer_time)


def measure_node() -> Iterator[Row]:
    script = Path(__file__).parents[1] / "clients/js/bench.mjs"
    with run_server() as url:
        (python_time,) = time_interleaved(create_read_job(url), round_count=3)
        our_time = float(subprocess.check_output(["node", script, url, str(TRANSFER_COUNT)]))
    yield Row("One remote Node client", "one remote Python client", our_time, python_time, TRANSFER_COUNT)
