"""A client raises when it is forked, copied, or used from another event loop."""

import asyncio
import copy
import pickle
import sys
from pathlib import Path

import pytest

from gaussstream import GaussStreamError, Generator
from gaussstream_client import connect, sync
from tests.support.helpers import assert_bitwise_equal, run_command

PROGRAMS = Path(__file__).with_name("programs")


def run_program(name, url):
    return run_command(sys.executable, "-W", "error", PROGRAMS / name, url, timeout=120).stdout.split()


def test_a_forked_child_must_open_its_own_blocking_connection(url):
    child_value, parent_value = map(float, run_program("fork_blocking_client.py", url))
    assert child_value == next(Generator(2))
    assert parent_value == next(Generator(1, position=10**6))


def test_a_forked_child_cannot_read_the_async_client(url):
    child_result, parent_value = run_program("fork_async_client.py", url)
    assert child_result == "rejected"
    assert float(parent_value) == next(Generator(1, position=10**6))


async def test_the_async_client_rejects_another_event_loop(url):
    async with connect(url, seed=1) as stream:
        with pytest.raises(GaussStreamError, match="another event loop"):
            await asyncio.to_thread(asyncio.run, stream.take(10**6))
        assert_bitwise_equal(await stream.take(10**6), Generator(1).take(10**6))


async def test_a_client_cannot_be_copied(url):
    async with connect(url, seed=1) as stream:
        with sync.connect(url, seed=1) as blocking_stream:
            for copy_function in copy.copy, copy.deepcopy, pickle.dumps:
                for client in stream, blocking_stream:
                    with pytest.raises(TypeError, match="checkpoint"):
                        copy_function(client)
            assert_bitwise_equal(blocking_stream.take(10**5), await stream.take(10**5))
