"""A connection that takes longer than `timeout` to transfer one large message is not treated as stalled."""

import asyncio
import contextlib
import json

import numpy as np

from gaussstream import Generator, serve
from gaussstream_client import connect
from tests.support.browser import run_in_page
from tests.support.helpers import Relay, assert_bitwise_equal, run_node

VALUE_COUNT = 32_768
READ_SCRIPT = f"""
    const stream = await connect(args[0], {{ seed: 1, count: {VALUE_COUNT}, timeout: 1.5, ...JSON.parse(args[1]) }});
    const values = [...(await stream.take({VALUE_COUNT}))];"""


class SlowRelay(Relay):
    """Forwards at most 100 kB a second, so VALUE_COUNT values take 2.6 seconds or more."""

    async def _pump(self, reader, writer, _abort_offsets):
        with contextlib.suppress(OSError):
            while data := await reader.read(2000):
                writer.write(data)
                await asyncio.sleep(0.02)


class StallingRelay(Relay):
    """Stops forwarding from the server in the middle of a message, on the first connection only."""

    async def _pump(self, reader, writer, abort_offsets):
        if self.connection_count == 1 and abort_offsets is self.abort_offsets:
            for _ in range(20):
                writer.write(await reader.read(5000))
            await asyncio.Event().wait()
        await super()._pump(reader, writer, abort_offsets)


async def read_in_python(url, ca):
    async with connect(url, seed=1, count=VALUE_COUNT, timeout=1.5, ca=ca) as stream:
        return await stream.take(VALUE_COUNT)


async def read_in_node(url, ca):
    options = json.dumps({"ca": ca.read_text()} if ca else {})
    result = await asyncio.to_thread(run_node, READ_SCRIPT + "console.log(JSON.stringify(values));", url, options)
    return np.array(json.loads(result.stdout))


async def read_in_chromium(url, _ca):
    return np.array(await asyncio.to_thread(run_in_page, READ_SCRIPT + "return values;", url, "{}"))


async def count_connections(relay_class, server_url, read_values, ca=None):
    """Check the values that are read through a new relay, and return the number of connections that were opened."""
    async with relay_class(server_url) as relay:
        values = await read_values(relay.url.replace("ws", "wss") if ca else relay.url, ca)
    assert_bitwise_equal(values, Generator(1).take(VALUE_COUNT))
    return relay.connection_count


async def test_python_and_node_do_not_reconnect_on_a_slow_connection(url, pki):
    # The cases spend their time in the relay's sleeps, so they run concurrently.
    async with serve(port=0, tls_cert=pki.cert, tls_key=pki.key) as tls_server:
        connection_counts = await asyncio.gather(
            count_connections(SlowRelay, url, read_in_python),
            count_connections(SlowRelay, url, read_in_node),
            count_connections(SlowRelay, tls_server.url, read_in_python, pki.ca),
            count_connections(SlowRelay, tls_server.url, read_in_node, pki.ca),
        )
    assert connection_counts == [1, 1, 1, 1]


async def test_chromium_does_not_reconnect_on_a_slow_connection():
    async with serve(port=0) as server:
        assert await count_connections(SlowRelay, server.url, read_in_chromium) == 1


async def test_python_and_node_reconnect_after_a_stall_within_a_message(url):
    python_count, node_count = await asyncio.gather(
        count_connections(StallingRelay, url, read_in_python), count_connections(StallingRelay, url, read_in_node)
    )
    assert python_count > 1
    assert node_count > 1
