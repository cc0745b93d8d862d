"""The C client's CA, signal and thread guarantees, which must not depend on the libcurl version."""

import asyncio
import re
import shutil
import socket
import struct

import numpy as np
import pytest
import trustme

from gaussstream import Generator
from tests.support.c_clients import CONNECTION_FAILED, INVALID, PROGRAMS, NativeClient, build_program, expect_failure
from tests.support.helpers import (
    Relay,
    ServerProcess,
    assert_bitwise_equal,
    async_wait_until,
    find_free_port,
    find_program,
    run_command,
)
from tests.support.scripted_server import FIELDS, VALUES, respond_correctly, run_scripted_server, truncate_after

MOCK_SOURCE = PROGRAMS / "libcurl_mock.c"
MOCK_FLAGS = (MOCK_SOURCE, *(f"-Wl,--wrap={name}" for name in re.findall(r"__wrap_(\w+)", MOCK_SOURCE.read_text())))


class ResettingRelay(Relay):
    """Stalls at the byte count in `abort_offsets`, so that a FIN is not queued behind unread data."""

    async def _serve(self, client_reader, client_writer):
        self._client_writer = client_writer
        await super()._serve(client_reader, client_writer)

    async def _pump(self, reader, writer, abort_offsets):
        was_abort_pending = bool(abort_offsets)
        await super()._pump(reader, writer, abort_offsets)
        if was_abort_pending:
            await asyncio.Event().wait()

    async def reset_connection(self):
        """Sends the client a FIN and then a RST."""
        connection = self._client_writer.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.shutdown(socket.SHUT_WR)
        self._client_writer.transport.abort()
        await self._client_writer.wait_closed()


@pytest.fixture(scope="module")
def tls_server(pki):
    with ServerProcess("--tls-cert", pki.cert, "--tls-key", pki.key) as server:
        yield server


def test_a_private_ca_excludes_the_system_ca_directory(tls_server, pki, tmp_path):
    ca_directory = tmp_path / "certs"
    ca_directory.mkdir()
    shutil.copy(pki.ca, ca_directory)
    run_command(find_program("openssl"), "rehash", ca_directory)
    private_ca = tmp_path / "private.pem"
    trustme.CA().cert_pem.write_to_path(private_ca)
    options = {"env": {"MOCK_CA_DIRECTORY": str(ca_directory)}, "build_flags": MOCK_FLAGS}

    with NativeClient("c", tls_server.url, FIELDS, **options) as client:  # Without `ca`, the directory is trusted.
        assert_bitwise_equal(client.take(100), VALUES)
    with expect_failure(CONNECTION_FAILED, "certificate was rejected"):
        NativeClient("c", tls_server.url, FIELDS, ca=private_ca, **options).close()


def test_sigpipe_is_blocked_in_every_libcurl_call_that_writes(url):
    options = {"env": {"MOCK_SIGPIPE": "1"}, "build_flags": MOCK_FLAGS}
    with NativeClient("c", url, {"seed": 1}, **options) as client:
        assert_bitwise_equal(client.take(1), Generator(1).take(1))
        client.seek(10**9)
        assert_bitwise_equal(client.take(10**5), Generator(1, position=10**9).take(10**5))
    with (
        run_scripted_server(respond_correctly, truncate_after(101), respond_correctly) as server,
        NativeClient("c", server.url, FIELDS, **options) as client,
    ):
        assert_bitwise_equal(client.take(100), VALUES)


@pytest.mark.parametrize("should_seek", [False, True])
async def test_close_and_seek_survive_a_tls_connection_reset(tls_server, pki, should_seek):
    """After a FIN and then a RST, writing the TLS close alert raises a real SIGPIPE before libcurl 7.87."""
    async with ResettingRelay(tls_server.url, abort_offsets=[30_000]) as relay:
        url = relay.url.replace("ws", "wss")
        with await asyncio.to_thread(NativeClient, "c", url, {"seed": 1}, ca=pki.ca) as client:
            await asyncio.to_thread(client.take, 1)
            await async_wait_until(lambda: relay.abort_count)
            await relay.reset_connection()
            if should_seek:
                client.seek(10**9)
                assert_bitwise_equal(await asyncio.to_thread(client.take, 1), Generator(1, position=10**9).take(1))


def test_a_failed_open_does_not_change_the_sigpipe_handler():
    url = f"http://127.0.0.1:{find_free_port()}"
    for arguments, code, message in [
        (("no url", FIELDS), INVALID, "url must have the form"),
        ((url, {"count": 1}), INVALID, 'use "stop"'),
        ((url, FIELDS), CONNECTION_FAILED, "cannot reach"),
    ]:
        with expect_failure(code, message):
            NativeClient("c", *arguments, build_flags=MOCK_FLAGS)


@pytest.mark.parametrize("variable", ["MOCK_CHECK_INIT", "MOCK_SIGPIPE"])
def test_threads_initialize_libcurl_once_and_keep_their_sigpipe_state(url, variable):
    output = run_command(build_program(PROGRAMS / "threads.c", *MOCK_FLAGS), url, env={variable: "1"}).stdout
    assert_bitwise_equal(np.array(output.split(), float), Generator(1).take(6))
