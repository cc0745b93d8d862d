"""Async reads of buffered values yield to the event loop, in Python and JavaScript, and iterators can be finalized.

The tests count iterations of the loop. Each read is followed by a blocking delay that is longer than the clients' yield
interval, so a slower machine changes no count.
"""

import asyncio
import contextlib
import time
from pathlib import Path

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream_client import StreamClosed, connect
from tests.support.browser import run_case_in_page
from tests.support.helpers import assert_bitwise_equal
from tests.support.javascript import run_case_in_node

PROGRAMS = Path(__file__).with_name("programs")
BLOCKING_SECONDS = 0.003
READ_FUNCTIONS = {
    "take": lambda stream: stream.take(2),
    "fill": lambda stream: stream.fill(np.empty(2)),
    "rows": lambda stream: anext(stream.rows()),
    "chunks": lambda stream: anext(stream.chunks(2)),
    "stream": anext,
}


class IterationCounter:
    """Counts iterations of the event loop."""

    def __enter__(self):
        self.count = 0
        self._count_iteration()
        return self

    def __exit__(self, *_):
        self._handle.cancel()

    def _count_iteration(self):
        self.count += 1
        self._handle = asyncio.get_running_loop().call_soon(self._count_iteration)


@pytest.fixture
async def stream(url):
    """A stream at row 1, with about a thousand rows buffered."""
    async with connect(url, seed=1, chunk_size=2) as stream:
        await stream.take(1)
        yield stream


@pytest.mark.parametrize("read", READ_FUNCTIONS.values(), ids=READ_FUNCTIONS)
async def test_buffered_reads_yield(stream, read):
    values = []
    with IterationCounter() as iterations:
        for _ in range(10):
            previous_count = iterations.count
            time.sleep(BLOCKING_SECONDS)
            values.append(await read(stream))
            assert iterations.count > previous_count
    assert_bitwise_equal(np.hstack(values), Generator(1)[1 : stream.position])


async def test_a_timeout_interrupts_async_for_and_loses_no_value(stream):
    chunks = []
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(3 * BLOCKING_SECONDS):
            async for chunk in stream.chunks(2):
                chunks.append(chunk)
                time.sleep(BLOCKING_SECONDS)
    assert len(chunks) <= 5
    assert_bitwise_equal(np.hstack([*chunks, await stream.take(5)]), Generator(1)[1 : stream.position])


async def test_buffered_reads_do_not_yield_within_the_interval(stream, monkeypatch):
    monkeypatch.setattr("gaussstream_client.client.monotonic", lambda: 0.0)
    with IterationCounter() as iterations:
        for read in READ_FUNCTIONS.values():
            await read(stream)
    assert iterations.count == 1


async def test_concurrent_calls_stay_in_order_across_a_yield(stream):
    time.sleep(BLOCKING_SECONDS)
    first, second, _, third = await asyncio.gather(stream.take(2), stream.take(3), stream.seek(50), stream.take(4))
    assert_bitwise_equal(np.hstack([first, second, third]), Generator(1)[np.r_[1:6, 50:54]])


async def test_tasks_that_share_a_stream_end_at_stop(url):
    async def collect_chunks(stream):
        chunks = []
        async for chunk in stream.chunks(7):
            chunks.append(chunk)
            time.sleep(BLOCKING_SECONDS)
        return np.hstack(chunks)

    async with connect(url, seed=1, count=200) as stream:
        task_results = await asyncio.gather(*(collect_chunks(stream) for _ in range(3)))
    assert_bitwise_equal(np.sort(np.hstack(task_results)), np.sort(Generator(1).take(200)))


async def test_a_large_buffered_read_yields_as_it_copies(url):
    count = 2**22
    async with connect(url, seed=1, window=2**27, count=2 * count) as stream:
        await stream.take(count)
        while stream._remote.buffer.received_count < 2 * count:
            await asyncio.sleep(0.01)
        with IterationCounter() as iterations:
            values = await stream.take(count)
    assert iterations.count >= 8
    assert_bitwise_equal(values, Generator(1)[count : 2 * count])


async def test_a_large_read_that_is_cancelled_at_every_wait_makes_progress(url):
    count = 2**20
    async with connect(url, seed=1) as stream, asyncio.timeout(120):
        while True:
            task = asyncio.create_task(stream.take(count))
            await asyncio.sleep(0)  # The task starts, and yields.
            await asyncio.sleep(0)  # It copies what is buffered.
            if task.done():
                break
            task.cancel()
            await asyncio.sleep(0.002)
    assert_bitwise_equal(task.result(), Generator(1).take(count))


@pytest.mark.parametrize("method_name", ["rows", "chunks"])
async def test_aclose_finishes_an_iterator_and_leaves_the_stream_open(stream, method_name):
    async with contextlib.aclosing(getattr(stream, method_name)()) as iterator:
        first = await anext(iterator)
    await iterator.aclose()
    assert await anext(iterator, None) is None
    assert_bitwise_equal(np.hstack([first, await stream.take(3)]), Generator(1)[1 : stream.position])


async def test_aclose_closes_a_stream(stream):
    async with contextlib.aclosing(aiter(stream)) as iterator:
        await anext(iterator)
    with pytest.raises(StreamClosed):
        await stream.take(1)


@pytest.mark.parametrize("run_case", [run_case_in_node, run_case_in_page])
def test_javascript_timers_run_between_buffered_reads(url, run_case):
    read_counts, values = run_case(PROGRAMS / "timers.mjs", "countReadsBeforeTimer", url)
    assert max(read_counts) <= 10
    assert_bitwise_equal(np.array(values), Generator(1).take(len(values)))


def test_javascript_large_reads_yield_and_progress_when_aborted(url):
    abort_count, values = run_case_in_node(PROGRAMS / "event_loop.mjs", "abortLargeReadRepeatedly", url)
    assert abort_count > 0
    assert_bitwise_equal(np.array(values), Generator(1)[2**21 : 2**22 : 1001])


def test_javascript_return_finishes_an_iterator_and_break_does_not(url):
    assert run_case_in_node(PROGRAMS / "event_loop.mjs", "finishIterators", url) == Generator(1)[4]
