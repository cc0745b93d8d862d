"""The Python and JavaScript clients, against servers that violate the protocol or use its rare valid forms."""

import asyncio
import contextlib
from pathlib import Path

import msgpack
import numpy as np
import pytest
import websockets

from gaussstream_client import ConnectionFailed, ProtocolError, connect
from gaussstream_client.core.fields import Spec
from gaussstream_client.protocol.messages import describe_stream
from tests.support.helpers import assert_bitwise_equal
from tests.support.javascript import run_case_in_node

MINIMAL_READY = {"type": "ready", "id": 0, "offset": 0, "algorithm": "gaussstream/1"}
READY = MINIMAL_READY | describe_stream(Spec({"seed": 1}))


def build_chunk(offset, data):
    return {"type": "chunk", "offset": offset, "data": data}


# Each case has the server's messages and a pattern for the client's error.
PROTOCOL_VIOLATIONS = {
    "gap": ([READY, build_chunk(0, bytes(8)), build_chunk(2, bytes(8))], "offset 2 where 1 was expected"),
    "duplicate": ([READY, build_chunk(0, bytes(8)), build_chunk(0, bytes(8))], "offset 0 where 1 was expected"),
    "incorrect first offset": ([READY | {"offset": 5}], "offset 5 where 0 was expected"),
    "different algorithm": ([READY | {"algorithm": "gaussstream/2"}], "does not run gaussstream/1"),
    "missing ready": ([build_chunk(0, bytes(8))], "chunk message out of order"),
    "duplicate ready": ([READY, READY], "ready message out of order"),
    "partial value": ([READY, build_chunk(0, bytes(12))], "not a non-empty array"),
    "empty chunk": ([READY, build_chunk(0, b"")], "not a non-empty array"),
    "list as data": ([READY, build_chunk(0, [1.0])], "not a non-empty array"),
    "credit exceeded": ([READY, build_chunk(0, bytes(800_000))], "more than was requested"),
    "oversized": ([READY, build_chunk(0, bytes(2**21))], "oversized|size exceeded"),
    "invalid msgpack": ([READY, b"\xc1\xff"], "not a msgpack map"),
    "empty message": ([READY, b""], "not a msgpack map"),
    "list as message": ([READY, [1, 2]], "not a msgpack map"),
    "deep nesting": ([READY, b"\x91" * 100_000], "not a msgpack map"),
    "text frame": ([READY, "hello"], "text|not a msgpack map"),
    "unknown type": ([READY, {"type": "news", "offset": 0}], "unknown message"),
    "malformed error": ([READY, {"type": "error"}], "malformed error"),
}


async def run_case(case, *arguments):
    module = Path(__file__).parent / "programs/faulty_server.mjs"
    return await asyncio.to_thread(run_case_in_node, module, case, *arguments)


@contextlib.asynccontextmanager
async def serve_handler(handler, **options):
    async with websockets.serve(handler, "127.0.0.1", 0, close_timeout=0.1, **options) as server:
        yield f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def serve_messages(messages, is_fragmented=False, **options):
    """Each connection responds to the subscription with `messages`, each followed by a ping."""

    async def send_messages(socket):
        with contextlib.suppress(websockets.ConnectionClosed):
            await socket.recv()
            for message in messages:
                data = message if isinstance(message, str | bytes) else msgpack.packb(message)
                await socket.send([data[:9], data[9:]] if is_fragmented else data)
                await socket.ping()
            await socket.wait_closed()

    return serve_handler(send_messages, **options)


def serve_index_responses(responses):
    """Each connection responds to an index request with the next list of messages, and then closes."""
    remaining_responses = list(responses)

    async def send_response(socket):
        if "index" not in msgpack.unpackb(await socket.recv()):
            await socket.send(msgpack.packb(READY))
            await socket.recv()
        for message in remaining_responses.pop(0):
            await socket.send(msgpack.packb(message))

    return serve_handler(send_response)


async def assert_node_rejects(node_case, start_server, cases, *arguments):
    """Start a server for the script of each (script, error pattern) pair, and check them all in one Node process."""
    async with contextlib.AsyncExitStack() as stack:
        url_cases = [(await stack.enter_async_context(start_server(script)), pattern) for script, pattern in cases]
        await run_case(node_case, url_cases, *arguments)


@pytest.mark.parametrize(("messages", "pattern"), PROTOCOL_VIOLATIONS.values(), ids=PROTOCOL_VIOLATIONS)
async def test_python_rejects_a_protocol_violation(messages, pattern):
    async with serve_messages(messages) as url:
        with pytest.raises(ProtocolError, match=pattern):
            async with connect(url) as stream:
                await stream.take(10)


async def test_node_rejects_protocol_violations():
    await assert_node_rejects("assertTakeFails", serve_messages, PROTOCOL_VIOLATIONS.values())


async def test_ready_must_echo_the_requested_algorithm():
    async with serve_messages([READY]) as url:
        with pytest.raises(ProtocolError, match="does not run gaussstream/3"):
            await connect(url, cov=[[1]])
        await run_case("assertConnectFails", [(url, "does not run gaussstream/2")], {"algorithm": "gaussstream/2"})


async def test_node_validates_each_member_of_the_first_ready():
    invalid_values = {
        "shape": [None, 3, [0], [1.5], [2**30, 2**30]],
        "dtype": [None, "int8"],
        "end": [None, -1, "9", 2**60],
        "algorithm": [None],
        "fields": [None, "x", {}, READY["fields"] | {"seed": "2"}, READY["fields"] | {"algorithm": "other"}],
        "omitted": [None, "cov", ["cov"]],
    }
    messages = [(MINIMAL_READY, "shape")]
    messages += [(READY | {name: value}, name) for name, values in invalid_values.items() for value in values]
    cases = [([ready], f"outdated or faulty.* no valid {name}$") for ready, name in messages]
    await assert_node_rejects("assertConnectFails", serve_messages, cases, {"seed": 1})


async def test_node_rejects_invalid_responses_to_an_index():
    shapeless_ready = MINIMAL_READY | {"id": 1}
    ready = shapeless_ready | {"index_shape": [4]}
    invalid_shapes = [None, 4, [-4], [1.5], ["4"], [2**30, 2**30]]
    cases = [([[shapeless_ready | {"index_shape": shape}]], "index_shape") for shape in invalid_shapes]
    cases += [
        ([[shapeless_ready]], "index_shape"),
        ([[ready | {"offset": 1}]], "offset 1 where 0 was expected"),
        ([[ready, build_chunk(0, bytes(40))]], "more than was requested"),
        ([[ready, build_chunk(0, bytes(8))], [READY | {"offset": 1, "index_shape": [2, 2]}]], "index_shape"),
    ]
    await assert_node_rejects("assertIndexFails", serve_index_responses, cases)


async def test_pings_do_not_reset_the_timeout():
    async with serve_messages([], ping_interval=0.01) as url:
        with pytest.raises(ConnectionFailed, match="no response within timeout"):
            await connect(url, timeout=0.3)
        await run_case("assertConnectTimesOut", url)


@pytest.mark.parametrize("is_fragmented", [False, True])
async def test_unknown_members_and_any_member_order_are_accepted(is_fragmented):
    expected = np.arange(9.0)
    messages = [
        READY | {"motd": "hi"},
        {"x": "odd"} | build_chunk(0, expected[:4].tobytes()),
        build_chunk(4, expected[4:].tobytes()) | {"y": 1},
    ]
    async with serve_messages(messages, is_fragmented) as url:
        async with connect(url) as stream:
            assert_bitwise_equal(await stream.take(9), expected)
        assert await run_case("readValues", url, 9) == expected.tolist()
