"""The JavaScript client forwards fields to the server, which validates them and describes the stream."""

import asyncio
import functools
from pathlib import Path

import msgpack
import numpy as np
import pytest
import websockets

from gaussstream import Generator
from tests.support.helpers import Relay, assert_bitwise_equal
from tests.support.javascript import run_case_in_node

run_case = functools.partial(run_case_in_node, Path(__file__).parent / "programs/fields.mjs")


async def test_unknown_fields_are_forwarded_and_a_reconnection_uses_the_normalised_fields():
    server_fields = {"seed": "7", "algorithm": "future/1", "name": "normalised"}
    ready = {"type": "ready", "id": 0, "algorithm": "future/1", "shape": [2], "dtype": "float32", "end": 6}
    ready |= {"fields": server_fields, "omitted": ["matrix"]}
    subscriptions = []

    async def send_one_row_and_close(socket):
        subscriptions.append(msgpack.unpackb(await socket.recv()))
        offset = 6 + 2 * len(subscriptions)
        await socket.send(msgpack.packb(ready | {"offset": offset}))
        data = np.float32([offset, offset + 1]).tobytes()
        await socket.send(msgpack.packb({"type": "chunk", "offset": offset, "data": data}))

    async with websockets.serve(send_one_row_and_close, "127.0.0.1", 0, close_timeout=0.1) as server:
        url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        checkpoint = await asyncio.to_thread(run_case, "sendUnknownFields", url)
    matrix = [[1, 2, 3], [4, 5, 6]]
    common_fields = {"type": "subscribe", "seed": "7", "matrix": [2, np.float64(matrix).tobytes()]}
    client_fields = {"name": "raw", "big": str(2**70), "bounds": [0.5, None], "bytes": [1, 2], "flag": True}
    assert subscriptions == [
        common_fields | client_fields | {"position": 4, "stop": 6, "request": 1024},
        common_fields | server_fields | {"offset": 10, "stop": 6, "request": 2},
    ]
    assert checkpoint == server_fields | {"matrix": matrix, "position": 6, "stop": 6}


async def test_vectors_and_matrices_are_resent_on_reconnection(url):
    async with Relay(url, [20_000, 20_000]) as relay:
        values, checkpoint = await asyncio.to_thread(run_case, "readWithVectorAndMatrix", relay.url)
    generator = Generator(7, stream=5, mean=[0, 1], cov=[[1, 1], [1, 1]], position=3, stop=5003)
    assert_bitwise_equal(np.array(values), generator.take(5000).ravel())
    assert (checkpoint, relay.abort_offsets) == (generator.checkpoint(), [])


@pytest.mark.parametrize("shape", [1, 3])
def test_a_stream_can_start_just_below_the_maximum_offset(url, shape):
    fields = {"seed": 1, "shape": shape, "position": (2**53 - 1) // shape - 2}
    expected = np.concatenate([Generator(**fields).take(2), Generator(1, shape=shape).take(1)])
    assert_bitwise_equal(np.array(run_case("readLastRowsAndFirstRow", url, fields)), expected.ravel())
