"""Latency of small requests while another client saturates the server. Run as a script, this module is that client."""

import asyncio
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from gaussstream_client import connect

from .timing import Row
from .transfers import run_module, run_server

_COV_DIMENSION = 2000
_MAX_REQUESTS = 2000
_MAX_SECONDS = 8


async def _read_forever(url: str, workload: str) -> None:
    fields: dict[str, Any] = {"cov": np.eye(_COV_DIMENSION) + 0.5} if workload == "cov" else {}
    async with connect(url, seed=1, **fields) as stream:
        await stream.take(2**22 // _COV_DIMENSION if fields else 2**24)
        print("reading", flush=True)
        async for _ in stream:
            pass


async def _time_round_trips(url: str) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + _MAX_SECONDS
    async with connect(url, seed=1) as stream:
        while len(times) < _MAX_REQUESTS and time.perf_counter() < deadline:
            await asyncio.sleep(0.001)
            await stream.seek(10**9 * (len(times) + 1))  # Beyond the read-ahead buffer.
            start_time = time.perf_counter()
            await stream.take(10)
            times.append(time.perf_counter() - start_time)
    return times


def _measure_p99_latency(workload: str) -> float:
    with run_server() as url, run_module("benchmarks.fairness", url, workload):
        return float(np.quantile(asyncio.run(_time_round_trips(url)), 0.99))


def measure_fairness() -> Iterator[Row]:
    yield Row.without_peer("p99 round trip beside a client at full speed", _measure_p99_latency("plain"))


def measure_fairness_cov() -> Iterator[Row]:
    yield Row.without_peer(
        f"p99 round trip beside a `cov` stream at full speed, d = {_COV_DIMENSION}", _measure_p99_latency("cov")
    )


if __name__ == "__main__":
    asyncio.run(_read_forever(*sys.argv[1:]))
