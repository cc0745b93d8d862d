"""The server's conformance to docs/reference/protocol.md, tested with an independent WebSocket library."""

import asyncio

import msgpack
import numpy as np
import pytest
import websockets

from gaussstream import Generator
from tests.support.helpers import ProtocolClient, assert_bitwise_equal


async def test_requests_are_contiguous_and_no_values_are_sent_without_credit(url):
    async with ProtocolClient(url) as client:
        ready = await client.subscribe()
        assert ready.items() >= {"type": "ready", "id": 0, "offset": 0, "algorithm": "gaussstream/1"}.items()
        assert not client.socket.protocol.extensions  # The library offered compression.
        assert_bitwise_equal(np.concatenate([await client.take(3), await client.take(5)]), Generator(1).take(8))
        await client.send("seek", offset=0, id=1)
        assert (await client.receive())["type"] == "ready"


@pytest.mark.parametrize("algorithm", ["gaussstream/1", "gaussstream/2", "gaussstream/3"])
@pytest.mark.parametrize("cov", [None, np.ones((2, 2))])
async def test_ready_echoes_the_algorithm(url, algorithm, cov):
    async with ProtocolClient(url) as client:
        ready = await client.subscribe(algorithm=algorithm, cov=None if cov is None else cov.tobytes())
        assert ready["algorithm"] == algorithm
        assert_bitwise_equal(await client.take(8), Generator(1, algorithm=algorithm, cov=cov).take(8).ravel()[:8])
        await client.send("seek", offset=0, id=1)
        assert (await client.receive())["algorithm"] == algorithm


async def test_seek_resets_the_credit(url):
    async with ProtocolClient(url) as client:
        await client.subscribe(request=10**12)
        await client.send("seek", offset=10**12 + 1, id=7, request=2)
        while (message := await client.receive())["type"] == "chunk":
            pass
        assert (message["id"], message["offset"]) == (7, 10**12 + 1)
        expected = Generator(1, position=10**12 + 1).take(2).tobytes()
        assert await client.receive() == {"type": "chunk", "offset": 10**12 + 1, "data": expected}
        await (await client.socket.ping())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.receive(), 0.1)


async def test_a_huge_row_streams_in_bounded_chunks(url):
    fields = {"shape": [10**6, 3], "antithetic": True}
    cov = np.array([[2.0, 1, 0], [1, 2, 1], [0, 1, 2]])
    async with ProtocolClient(url, max_size=2**20 - 1) as client:
        await client.subscribe(cov=cov.tobytes(), **fields)
        assert_bitwise_equal(await client.take(6 * 10**6), Generator(1, cov=cov, **fields).take(2).ravel())
    async with ProtocolClient(url) as client:
        await client.subscribe(shape=[10**12, 3], cov=cov.tobytes(), antithetic=True, offset=3 * 10**12)
        assert_bitwise_equal(await client.take(9), -Generator(1, cov=cov).take(3).ravel())


async def test_ready_describes_the_stream_so_that_a_client_need_not_parse_fields(url):
    cov = np.array([[2.0, 1], [1, 2]])
    generator = Generator(1, cov=cov, mean=[1, 2], dtype="float32", position=3, stop=5)
    async with ProtocolClient(url) as client:
        encoded_cov = [2, cov.tobytes()]
        ready = await client.subscribe(cov=encoded_cov, mean=[1, 2], dtype="f", position=3, stop=5, request=1000)
        assert (ready["offset"], ready["shape"], ready["dtype"], ready["end"]) == (6, [2], "float32", 5)
        assert sorted(ready["omitted"]) == ["cov", "mean"]
        assert (
            ready["fields"] | {"cov": cov.tolist(), "mean": [1, 2], "position": 3, "stop": 5} == generator.checkpoint()
        )
        assert (await client.receive())["data"] == generator.take(2).tobytes()
        await client.send("seek", offset=0, id=1)
        assert (await client.receive())["type"] == "ready"


async def test_a_stream_ends_at_the_maximum_offset(url):
    async with ProtocolClient(url) as client:
        await client.subscribe(offset=2**53 - 3, request=5)
        assert len((await client.receive())["data"]) == 16
        assert "ends at offset" in (await client.receive())["message"]


async def test_an_index_selects_a_finite_sequence_until_the_next_seek(url):
    rows = Generator(1, shape=(6, 5)).take(4)
    async with ProtocolClient(url) as client:
        ready = await client.subscribe(shape=[6, 5], index="3,1:5,::2", offset=2)
        assert (ready["offset"], ready["shape"], ready["index_shape"]) == (2, [6, 5], [4, 3])
        await client.send("request", n=10**6)
        assert await client.receive() == {"type": "chunk", "offset": 2, "data": rows[3, 1:5, ::2].tobytes()[16:]}
        await client.send("seek", offset=0, id=1, index="2:2", request=5)
        assert (await client.receive())["index_shape"] == [0, 6, 5]
        await client.send("seek", offset=30, id=2)
        assert (await client.receive()).keys() == {"type", "id", "offset", "algorithm"}
        assert_bitwise_equal(await client.take(30), rows[1].ravel())


NON_STRING_INDICES = [0, False, 1.5, b"0", [0, 1]]
MALFORMED_INDICES = [
    "",
    ",",
    "a",
    "0,,1",
    "0.5",
    "1e3",
    "0:1:2:3",
    "[0,1]",
    "None",
    "٣",
    "0\n",
    "9" * 21,
    "0:4:0",
    "4:0:-1",
]
OUT_OF_RANGE_INDICES = ["0,3", "0,-4", "0,0,0", "0,...,...", "0," * 400, "9" * 20]


@pytest.mark.parametrize("message_type", ["subscribe", "seek"])
async def test_an_invalid_index_is_rejected(url, message_type):
    cases = [({"index": index}, "index") for index in NON_STRING_INDICES + MALFORMED_INDICES + OUT_OF_RANGE_INDICES]
    cases += [({"index": "-1"}, "negative"), ({"index": "5:"}, "needs an end"), ({"index": "0", "offset": 4}, "offset")]
    for fields, expected_text in cases:
        async with ProtocolClient(url) as client:
            if message_type == "seek":
                await client.subscribe(shape=3)
                await client.send("seek", **{"offset": 0, "id": 1} | fields)
            else:
                await client.send("subscribe", seed=1, shape=3, **fields)
            error = await client.receive()
        assert (error["type"], error.get("code"), error.get("retry")) == ("error", "invalid", False), fields
        assert expected_text in error["message"], fields


SUBSCRIBE = {"type": "subscribe", "seed": 1}


@pytest.mark.parametrize(
    ("messages", "code", "expected_text"),
    [
        (["hello"], "protocol", "binary"),
        ([b"\xc1"], "invalid", "msgpack map"),
        ([b"\x81\xa4mean" + b"\x91" * 100_000], "invalid", "nest"),
        ([msgpack.packb(SUBSCRIBE) + b"\0"], "invalid", "nothing after"),
        ([{"type": "request", "n": 1}], "protocol", "first message"),
        ([{"type": "subscribe"}], "invalid", "seed is required"),
        ([SUBSCRIBE | {"count": 1}], "invalid", "unknown field 'count'"),
        ([SUBSCRIBE | {"position": 1, "offset": 1}], "invalid", "not both"),
        ([SUBSCRIBE | {"stop": 1, "offset": 2}], "invalid", "offset"),
        ([SUBSCRIBE | {"cov": [2, bytes(24)]}], "invalid", "cov must be a matrix"),
        ([SUBSCRIBE | {"cov": [1, 2]}], "invalid", "cov must be a matrix"),
        ([SUBSCRIBE | {"cov": [[1, 0], [0, 1]]}], "invalid", "cov must be a matrix"),
        ([SUBSCRIBE | {"factor": [[1], [2], [3]]}], "invalid", "factor must be a matrix"),
        ([SUBSCRIBE | {"mean": [[1, 2]]}], "invalid", "mean: "),
        ([SUBSCRIBE | {"stream": "a" * 2000}], "invalid", "stream: "),
        ([SUBSCRIBE, {"type": "request", "count": 1}], "invalid", "the fields are n, type"),
        ([SUBSCRIBE | {"offset": -1}], "invalid", "offset"),
        ([SUBSCRIBE | {"cov": bytes(24)}], "invalid", "cov"),
        ([SUBSCRIBE | {"algorithm": "gaussstream/0"}], "invalid", "algorithm"),
        ([SUBSCRIBE, SUBSCRIBE], "protocol", "only request and seek"),
        ([SUBSCRIBE, bytes(1025)], "protocol", "1024 bytes"),
        ([SUBSCRIBE, {"type": "request", "n": 1.0}], "invalid", "n must be an integer"),
        ([SUBSCRIBE, {"type": "seek", "offset": 1}], "invalid", "id"),
    ],
)
async def test_an_invalid_message_is_rejected_with_its_error_code(url, messages, code, expected_text):
    async with ProtocolClient(url) as client:
        for message in messages:
            await client.socket.send(msgpack.packb(message) if isinstance(message, dict) else message)
        error = await client.receive_error()
    assert (error["code"], error["retry"]) == (code, False)
    assert expected_text in error["message"]


async def test_an_error_is_the_last_message_and_discards_no_chunk(url):
    async with ProtocolClient(url) as client:
        await client.subscribe(request=10**9)
        await client.socket.send(b"\xc1")
        offset = 0
        while (message := await client.receive())["type"] == "chunk":
            assert message["offset"] == offset
            offset += len(message["data"]) // 8
            await client.send("request", n=1)
        assert message["code"] == "invalid"
        with pytest.raises(websockets.ConnectionClosed):
            await client.receive()


@pytest.mark.parametrize("message", [SUBSCRIBE | {"sead": 1}, {"sead": 1} | SUBSCRIBE, SUBSCRIBE | {"n": 1}])
async def test_an_unknown_field_error_lists_only_the_fields_of_subscribe(url, message):
    async with ProtocolClient(url) as client:
        await client.socket.send(msgpack.packb(message))
        listed_fields = set((await client.receive())["message"].partition("the fields are ")[2].split(", "))
    assert listed_fields >= {"seed", "cov", "offset"}
    assert not listed_fields & {"id", "n"}
