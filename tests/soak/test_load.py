"""Many clients, stalled clients and long streams."""

import asyncio
import contextlib
import gc
import resource
import time

import numpy as np
import psutil
import pytest

from gaussstream import Generator
from gaussstream_client import connect, sync
from tests.support.helpers import (
    ServerProcess,
    assert_bitwise_equal,
    async_wait_until,
    fetch_metrics,
    open_stalled_client,
    wait_until,
)

MIB = 2**20


async def test_many_subscriptions_use_little_memory_each(select_size):
    count, (soft_limit, hard_limit) = select_size(500, 5000), resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard_limit < count + 1000:
        pytest.skip(f"it needs {count + 1000} file descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, count + 1000), hard_limit))
    with ServerProcess() as server:
        initial_memory = server.resident_bytes
        streams = await asyncio.gather(*(connect(server.url, seed=1, stream=i) for i in range(count)))
        for n in 3, 5001:
            for i, values in enumerate(await asyncio.gather(*(stream.take(n) for stream in streams))):
                assert_bitwise_equal(values, Generator(1, stream=i).take(streams[i].position)[-n:])
        kib_per_stream = (server.resident_bytes - initial_memory) / count / 1024
        assert fetch_metrics(server.url)["connections"] == fetch_metrics(server.url)["subscriptions_total"] == count
        await asyncio.gather(*(stream.close() for stream in streams))
    assert kib_per_stream <= 100
    print(f"\n{count} subscriptions, {kib_per_stream:.0f} KiB each")


def test_stalled_clients_stay_within_the_budget(select_size):
    count, budget_mib = select_size(60, 200), select_size(32, 512)
    with ServerProcess("--max-buffered-mib", budget_mib) as server, contextlib.ExitStack() as stack:
        initial_memory = server.resident_bytes
        for _ in range(count):
            stack.enter_context(open_stalled_client(server.url))
        wait_until(lambda: fetch_metrics(server.url)["subscriptions_total"] == count)
        sent_count = None
        while sent_count != (sent_count := fetch_metrics(server.url)["values_total"]):  # Until every socket is full.
            time.sleep(0.2)
        charged_mib, growth_mib = (
            fetch_metrics(server.url)["buffered_bytes"] / MIB,
            (server.resident_bytes - initial_memory) / MIB,
        )
        with sync.connect(server.url, seed=1) as stream:
            assert_bitwise_equal(stream.take(3 * 10**6), Generator(1).take(3 * 10**6))
    assert 0 < charged_mib <= budget_mib / 2
    assert growth_mib <= budget_mib / 2 + count / 10
    print(f"\n{count} stalled clients: {charged_mib:.0f} MiB charged of {budget_mib}, memory up {growth_mib:.0f} MiB")


async def test_a_client_resumes_after_blocking_its_event_loop_past_the_timeouts(select_size):
    timeout = select_size(0.2, 5)
    # subscribe_timeout keeps its default: a loaded machine could miss a short one while connecting.
    with ServerProcess("--idle-timeout", timeout, "--stall-timeout", timeout) as server:
        async with connect(server.url, seed=1, timeout=select_size(30, 5), retry_for=0.001) as stream:
            chunks = []
            for n in 3, 4_000_001, 100_001:  # Idle at the first pause, and stalled or idle at the next.
                chunks.append(await stream.take(n))
                await asyncio.sleep(0)
                wait_until(lambda: fetch_metrics(server.url)["connections"] == 0)
                chunks.append(await stream.take(3_000_001))
        assert fetch_metrics(server.url)["subscriptions_total"] >= 4
    assert_bitwise_equal(np.concatenate(chunks), Generator(1).take(stream.position))


async def test_breaks_and_cancellations_leak_no_resources(select_size):
    """Any warning fails the test."""

    async def read_until(stop_position):
        async with connect(server.url, chunk_size=50_000) as stream:
            async for _ in stream:
                if stream.position >= stop_position:
                    break

    with ServerProcess() as server:
        processes = psutil.Process(), psutil.Process(server.process.pid)
        await read_until(1)
        await async_wait_until(lambda: fetch_metrics(server.url)["connections"] == 0)
        gc.collect()
        fd_counts, tasks = [process.num_fds() for process in processes], asyncio.all_tasks()
        for i in range(select_size(200, 1000)):
            if i % 2:
                await read_until(i % 7 * 50_000)
                continue
            task = asyncio.create_task(read_until(10**12))
            for _ in range(i // 2 % 50):
                await asyncio.sleep(0)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        assert asyncio.all_tasks() == tasks
        await async_wait_until(lambda: all(p.num_fds() <= n for p, n in zip(processes, fd_counts, strict=True)))
        gc.collect()
        await async_wait_until(
            lambda: fetch_metrics(server.url)["connections"] == fetch_metrics(server.url)["buffered_bytes"] == 0
        )


async def test_memory_use_is_constant_over_a_long_stream(select_size):
    count, memory_samples = select_size(2 * 10**8, 10**11), []
    with ServerProcess() as server:
        async with connect(server.url, seed=1, count=count, chunk_size=125_000) as stream:
            async for chunk in stream:
                if stream.position % (count // 10) == 0:
                    memory_samples.append([psutil.Process().memory_info().rss / MIB, server.resident_bytes / MIB])
                    assert chunk[-1] == next(Generator(1, position=stream.position - 1))
    growth = np.max(memory_samples, axis=0) - memory_samples[0]
    assert (growth < [20, 32]).all()  # The window may fill at any time, and its chunks fragment the heap.
    print(f"\nAfter the first tenth of {count:,} values: client up {growth[0]:.1f} MiB, server up {growth[1]:.1f} MiB")
