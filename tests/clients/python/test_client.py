"""The Python clients against a real server."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaussstream import Generator, serve
from gaussstream_client import ConnectionFailed, StreamClosed, connect, sync
from tests.compatibility import vectors
from tests.support.helpers import (
    Relay,
    ServerProcess,
    assert_bitwise_equal,
    async_wait_until,
    fetch_metrics,
    find_free_port,
    scale_example_count,
)
from tests.support.strategies import MAX_ROW_COUNT, actions, specs, take_expected_rows

option_sets = st.fixed_dictionaries(
    {"chunk_size": st.sampled_from([1, 3, 1001, 30_000]), "window": st.sampled_from([2**12, 2**16 + 8, 2**24])}
)


@settings(max_examples=scale_example_count(40))
@given(specs, actions, option_sets)
def test_async_reads_match_the_generator_for_any_sequence_of_actions(url, spec, steps, options):
    expected, stop = take_expected_rows(spec), spec["position"] + MAX_ROW_COUNT

    async def run_actions():
        stream, index = await connect(url, count=MAX_ROW_COUNT, **spec, **options), 0
        for action, n in steps:
            if action == "seek":
                await stream.seek(spec["position"] + (index := n))
            elif action == "checkpoint":
                await stream.close()
                stream = await connect(url, **json.loads(json.dumps(stream.checkpoint())), **options)
            else:
                expected_rows = expected[index : index + (options["chunk_size"] if action == "next" else n)]
                actual = await (anext(stream, expected_rows) if action == "next" else stream.take(len(expected_rows)))
                assert_bitwise_equal(actual, expected_rows)
                assert actual.flags.carray
                actual[...] = 0  # The caller owns the array, and may modify it.
                index += len(expected_rows)
            assert (
                stream.checkpoint()
                == Generator(**spec | {"position": spec["position"] + index}, stop=stop).checkpoint()
            )
        await stream.close()

    asyncio.run(run_actions())


@settings(max_examples=scale_example_count(30))
@given(specs, actions, option_sets)
def test_blocking_reads_match_the_generator_for_any_sequence_of_actions(url, spec, steps, options):
    expected, index = take_expected_rows(spec), 0
    with sync.connect(url, count=MAX_ROW_COUNT, **spec, **options) as stream:
        for action, n in steps:
            if action == "seek":
                stream.seek(spec["position"] + (index := n))
                continue
            expected_rows = expected[index : index + (options["chunk_size"] if action == "next" else n)]
            actual = next(stream, expected_rows) if action == "next" else stream.take(len(expected_rows))
            assert_bitwise_equal(actual, expected_rows)
            actual[...] = 0
            index += len(expected_rows)


async def test_known_answers(url):
    for case in vectors.STREAM_CASES:
        async with connect(url, count=case["count"], **case["spec"]) as stream:
            assert vectors.hash_arrays(*[chunk async for chunk in stream]) == case["sha256"]


async def test_interleaved_odd_sized_reads_match_sequential_reads(url):
    async with connect(url, seed=1, window=8) as first_stream, connect(url, seed=2, window=8) as second_stream:
        results = [(await first_stream.take(n), await second_stream.take(n + 2)) for n in (1, 3, 5, 1, 7)]
    for seed, chunks in enumerate(zip(*results, strict=True), 1):
        assert_bitwise_equal(np.concatenate(chunks), Generator(seed).take(sum(map(len, chunks))))


@pytest.mark.parametrize("chunk_size", [None, 100_003, 131_067, 700_001])
async def test_chunks_have_the_exact_size_and_are_owned_by_the_caller(url, chunk_size):
    async with connect(url, count=5_000_000, chunk_size=chunk_size) as stream:
        chunks = [chunk async for chunk in stream]
        with pytest.raises(ValueError, match="only 0 are left"):
            await stream.take(1)
        assert len({len(chunk) for chunk in chunks[:-1]} | {chunk_size or len(chunks[0])}) == 1
        assert_bitwise_equal(np.concatenate(chunks), Generator(stream.seed).take(5_000_000))
        for chunk in chunks:
            chunk[:] = 0
        await stream.seek(4_999_000)
        assert_bitwise_equal(await stream.take(1000), Generator(stream.seed, position=4_999_000).take(1000))


async def test_tasks_may_share_a_stream(url):
    async with connect(url, seed=1) as stream:
        results = await asyncio.gather(*(stream.take(n) for n in (5, 300_001, 3, 77, 200_000, 1)))
    assert_bitwise_equal(np.concatenate(results), Generator(1).take(500_087))


async def test_cancelling_loses_no_value(url):
    results, cancelled_count = [], 0
    async with connect(url, seed=1, window=2**16, chunk_size=30_001) as stream:
        for iteration in range(200):
            read_task = asyncio.create_task(
                stream.take(iteration * 997 % 40_000) if iteration % 2 else stream.__anext__()
            )
            for _ in range(iteration % 23):
                await asyncio.sleep(0)
            read_task.cancel()
            try:
                results.append(await read_task)
            except asyncio.CancelledError:
                cancelled_count += 1
            results.append(await stream.take(iteration % 3 * 5001))
        assert_bitwise_equal(np.concatenate(results), Generator(1).take(stream.position))
    assert cancelled_count


async def test_a_timed_out_read_loses_no_value(url):
    async with Relay(url) as relay, connect(relay.url, seed=1, timeout=0.5) as stream:
        relay.is_stalled = True
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.05)
        relay.is_stalled = False
        assert_bitwise_equal(await stream.take(300_000), Generator(1).take(300_000))
        assert relay.connection_count > 1


async def test_prefetch_starts_small_and_is_bounded_by_the_window():
    async with serve(port=0) as server, connect(server.url, window=2**20) as stream:
        for n, max_prefetch_count in (1, 2000), (2_000_000, 2**17):
            await stream.take(n)
            await asyncio.sleep(0.2)
            assert (
                0
                < (await asyncio.to_thread(fetch_metrics, server.url))["values_total"] - stream.position
                <= max_prefetch_count
            )


async def test_a_restart_leaves_no_gap_and_no_duplicate():
    with ServerProcess() as server:
        async with connect(server.url, seed=1, count=9_000_000, chunk_size=300_001, window=2**18) as stream:
            chunks, restarts = [], []
            async for chunk in stream:
                chunks.append(chunk)
                if len(chunks) in (3, 17):
                    server.kill()
                    restarts.append(asyncio.create_task(asyncio.to_thread(server.start)))
        await asyncio.gather(*restarts)
        assert server.log.count("subscribed") == 3
    assert_bitwise_equal(np.concatenate(chunks), Generator(1).take(9_000_000))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
async def test_reads_resume_after_connections_abort_within_a_frame(url, dtype):
    abort_offsets = [400_000, *map(int, np.random.default_rng(1).integers(300, 1_500_000, 25))]
    async with Relay(url, abort_offsets) as relay, connect(relay.url, seed=1, count=7_000_000, dtype=dtype) as stream:
        assert_bitwise_equal(
            np.concatenate([chunk async for chunk in stream]), Generator(1, dtype=dtype).take(7_000_000)
        )
        assert relay.abort_count == 26


async def test_a_read_raises_after_retry_for_and_can_be_retried():
    port = find_free_port()
    async with serve(port=port) as server:
        stream = await connect(server.url, seed=1, retry_for=0.2)
        first = await stream.take(3)
    with pytest.raises(ConnectionFailed, match=r"refused.*gave up after 0\.2 s"):
        await stream.take(500_000)
    async with serve(port=port):
        assert_bitwise_equal(np.concatenate([first, await stream.take(500_000)]), Generator(1).take(500_003))
        await stream.close()


async def test_an_invalid_url_fails_without_retrying(url):
    for invalid_url, error_class, message in [
        (
            f"ws://127.0.0.1:{find_free_port()}",
            ConnectionFailed,
            r"^cannot reach ws://127.0.0.1:\d+: Connection refused$",
        ),
        (url + "/elsewhere", ConnectionFailed, "no gaussstream server at that path"),
        (url.replace("ws", "wss"), ConnectionFailed, "needs ws://"),
        (url.removeprefix("ws://"), ValueError, "must have the form ws://"),
    ]:
        with pytest.raises(error_class, match=message):
            await connect(invalid_url, retry_for=1e6)


@pytest.mark.parametrize("template", ["{}/", "{}/v1/stream"])
async def test_equivalent_urls_are_accepted(url, template):
    async with connect(template.format(url.replace("ws", "http")), seed=1) as stream:
        assert_bitwise_equal(await stream.take(1), Generator(1).take(1))


async def test_invalid_arguments_raise_as_they_do_locally(url):
    with pytest.raises(ValueError, match="not positive semidefinite"):
        await connect(url, cov=[[1, 2], [2, 1]])
    for name, value in [("count", -1), ("chunk_size", 0), ("timeout", 0), ("window", 1.5), ("chunksize", 1)]:
        with pytest.raises((ValueError, TypeError), match=name):
            connect(url, **{name: value})


async def test_closing_wakes_a_reader(url):
    async with Relay(url) as relay, connect(relay.url) as stream:
        relay.is_stalled = True
        read_task = asyncio.create_task(stream.take(10**6))
        await asyncio.sleep(0.01)
    with pytest.raises(StreamClosed):
        await read_task
    with pytest.raises(StreamClosed):
        await anext(stream)
    assert stream.checkpoint()["position"] == 0


async def test_a_garbage_collected_stream_disconnects():
    async with serve(port=0) as server:
        await (await connect(server.url)).take(1)
        await async_wait_until(lambda: fetch_metrics(server.url)["connections"] == 0)


async def test_maximum_size_subscriptions_are_accepted(url):
    vector = np.linspace(1, 2, 65_536)
    for fields in (
        {"mean": vector, "std": vector},
        {"cov": np.minimum.outer(vector[:1024], vector[:1024]), "mean": vector[:1024]},
    ):
        async with connect(url, seed=1, **fields) as stream:
            assert_bitwise_equal(await stream.take(3), Generator(1, **fields).take(3))


async def test_the_blocking_client_works_inside_a_running_event_loop(url):
    with sync.connect(url, seed=1, count=10, chunk_size=4) as stream:
        assert [len(chunk) for chunk in stream] == [4, 4, 2]
    with pytest.raises(StreamClosed):
        stream.take(1)


def test_batched_small_reads_interleave_with_chunks(url):
    generator = Generator(1)
    with sync.connect(url, seed=1, chunk_size=5) as stream:
        for repeat_count in range(100):
            for _ in range(repeat_count):
                assert_bitwise_equal(stream.take(3), generator.take(3))
            assert_bitwise_equal(next(stream), generator.take(5))
        assert [stream.standard_normal() for _ in range(40)] == generator.take(40).tolist()
    assert stream.position == generator.position
    with pytest.raises(StreamClosed):
        stream.standard_normal()


def test_the_blocking_client_is_thread_safe(url):
    with sync.connect(url, seed=1) as stream, ThreadPoolExecutor(4) as pool:
        actual = np.concatenate(list(pool.map(stream.take, [1, 7, 3001, 100] * 500)))
    assert_bitwise_equal(np.sort(actual), np.sort(Generator(1).take(actual.size)))
