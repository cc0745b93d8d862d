"""The private or undocumented behaviour of aiohttp and asyncio that the client's adapter modules rely on."""

import asyncio
import errno
import os
import socket

import aiohttp
import pytest
from aiohttp.connector import Connection
from yarl import URL

from gaussstream_client.transport import Endpoint
from gaussstream_client.transport.aiohttp_adapter import TunnelingConnector
from gaussstream_client.transport.asyncio_adapter import describe_os_error, exchange_http_headers


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


def create_request(listener):
    url = URL.build(scheme="http", host="127.0.0.1", port=listener.getsockname()[1])
    return aiohttp.ClientRequest("CONNECT", url, loop=asyncio.get_running_loop())


async def test_aiohttp_errors_can_be_constructed_from_a_client_request(listener):
    request = create_request(listener)
    cause = OSError(errno.ECONNREFUSED, "cause")
    assert aiohttp.ClientProxyConnectionError(request.connection_key, cause).os_error is cause
    assert aiohttp.ClientHttpProxyError(request.request_info, (), status=407).status == 407


async def test_an_aiohttp_connection_has_a_transport_whose_protocol_can_be_wrapped(listener):
    request = create_request(listener)
    async with TunnelingConnector(Endpoint(request.url, None, None, False)) as connector:
        connection = await connector.connect(request, traces=[], timeout=aiohttp.ClientTimeout())
        try:
            assert isinstance(connection, Connection)
            # `FrameReceiver` forwards through `data_received`, which a `BufferedProtocol` would not have.
            assert isinstance(connection.transport.get_protocol(), asyncio.Protocol)
            assert connector.install_frame_receiver() is connection.transport.get_protocol()
        finally:
            connection.close()


async def test_an_asyncio_stream_reader_protocol_works_without_connection_made():
    client_socket, peer_socket = socket.socketpair()
    transport, protocol = await asyncio.get_running_loop().create_connection(asyncio.Protocol, sock=client_socket)
    with peer_socket:
        peer_socket.sendall(b"response\r\n\r\n")
        assert await exchange_http_headers(transport, b"request") == b"response\r\n\r\n"
        assert peer_socket.recv(100) == b"request"
    assert transport.get_protocol() is protocol
    transport.close()


async def test_asyncio_replaces_the_cause_of_a_failed_connect_with_a_fixed_phrase():
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionRefusedError, match="Connect call failed") as exception_info:
            await asyncio.open_connection(*closed_port.getsockname())
    assert describe_os_error(exception_info.value) == os.strerror(errno.ECONNREFUSED)
