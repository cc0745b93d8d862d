"""Tokens, TLS and browser origins."""

import socket
import traceback

import aiohttp
import pytest
import websockets

from gaussstream import Generator, serve
from gaussstream.server.config import Config
from gaussstream_client import AccessDenied, ConnectionFailed, connect
from tests.integration.server import read_program
from tests.support.helpers import (
    ProtocolClient,
    ServerProcess,
    assert_bitwise_equal,
    run_cli,
    run_node,
    to_http_url,
    wait_until,
)

TOKEN = "open-sesame-7f3a"


async def test_the_token_is_required_for_websocket_and_http(monkeypatch):
    async with serve(port=0, token=TOKEN) as server, aiohttp.ClientSession(to_http_url(server.url)) as session:
        for token in None, "wrong", TOKEN[:-1], TOKEN + "x":
            with pytest.raises(AccessDenied, match="token"):
                await connect(server.url, token=token)
            async with session.get(
                "/v1/normals", headers={"Authorization": f"Bearer {token}"} if token else {}
            ) as response:
                assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        for token in 1, True, TOKEN.encode():
            async with ProtocolClient(server.url) as client:
                assert (await client.subscribe(token=token, request=1))["code"] == "unauthorized"
        async with session.get("/v1/normals", headers={"Authorization": f"bearer {TOKEN}"}) as response:
            assert response.status == 200
        monkeypatch.setenv("GAUSSSTREAM_TOKEN", TOKEN + "\n")
        async with connect(server.url, seed=1) as stream:
            assert_bitwise_equal(await stream.take(3), Generator(1).take(3))


async def test_the_token_is_absent_from_logs_reprs_and_errors(tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\r\n", "utf-8-sig")
    with ServerProcess("--token-file", tmp_path / "token") as server:
        async with connect(server.url, token=TOKEN, stream="a\nforged line\x1b[0m") as stream:
            await stream.take(1)
            outputs = [
                repr(stream),
                repr((vars(stream), vars(stream._remote))),
                repr(stream.checkpoint()),
                repr(Config(token=TOKEN)),
            ]
        for address, token in (server.url, TOKEN + "!"), (server.url + "/wrong", TOKEN), (server.url, TOKEN + "\0"):
            with pytest.raises((AccessDenied, ConnectionFailed, ValueError)) as exception_info:
                await connect(address, token=token)
            outputs += [repr(exception_info.value), *traceback.format_exception(exception_info.value)]
        for request in f"GET /v1/normals?token={TOKEN} HTTP/1.0", f"GET / HTTP/1.1\r\nAuthorization : Bearer {TOKEN}":
            with socket.create_connection(("127.0.0.1", server.port)) as sock:
                sock.sendall(request.encode() + b"\r\n\r\n")
                assert b" 40" in sock.recv(20)
        assert run_cli("take", 1, "--url", server.url, "--token-file", tmp_path / "token").stdout
        wait_until(lambda: "malformed HTTP" in server.log)
        assert TOKEN not in "".join([*outputs, server.log])
        assert "\x1b" not in server.log
        assert all(line[:4].isdigit() for line in server.log.splitlines())


def test_an_empty_token_file_is_rejected(tmp_path):
    (tmp_path / "token").write_text("\n")
    assert "is empty" in run_cli("serve", "--token-file", tmp_path / "token", status=2).stderr


async def test_tls_requires_wss_and_a_trusted_ca(pki):
    async with serve(port=0, tls_cert=pki.cert, tls_key=pki.key) as server:
        with pytest.raises(ConnectionFailed, match="private CA needs ca="):
            await connect(server.url)
        with pytest.raises(ConnectionFailed, match="needs wss://"):
            await connect(server.url.replace("wss", "ws"))
        for ca in pki.ca, pki.context:
            async with connect(server.url, seed=1, ca=ca) as stream:
                assert_bitwise_equal(await stream.take(3_000_001), Generator(1).take(3_000_001))


def test_node_with_tls_and_a_token(pki):
    code = read_program("tls_with_token.mjs")
    env = {"GAUSSSTREAM_TOKEN": TOKEN}
    with ServerProcess("--tls-cert", pki.cert, "--tls-key", pki.key, env=env) as server:
        output = run_node(code, server.url, " " + pki.ca.read_text(), env=env).stdout
    assert float(output.split()[0]) == next(Generator(1))
    assert TOKEN not in output


@pytest.mark.parametrize(
    ("origin", "is_allowed"),
    [
        *[
            (origin, True)
            for origin in ("http://localhost:3000", "http://127.0.0.1", "http://[::1]:80", "https://lab.test")
        ],
        *[(origin, False) for origin in ("https://other.test", "http://lab.test", "https://lab.test:8443", "null")],
        *[(origin, False) for origin in ("http://localhost.other.test", "https://lab.test.other.test", "http://[")],
    ],
)
async def test_only_loopback_and_listed_origins_are_allowed(origin, is_allowed):
    async with serve(port=0, allow_origin=["https://LAB.test/"]) as server, aiohttp.ClientSession() as session:
        for method in "GET", "OPTIONS":
            async with session.request(
                method, to_http_url(server.url) + "/v1/normals", headers={"Origin": origin}
            ) as response:
                assert (response.ok, response.headers.get("Access-Control-Allow-Origin")) == (
                    is_allowed,
                    origin if is_allowed else None,
                )
        if is_allowed:
            async with ProtocolClient(server.url, origin=origin) as client:
                assert (await client.subscribe())["type"] == "ready"
        else:
            with pytest.raises(websockets.InvalidStatus, match="403"):
                await ProtocolClient(server.url, origin=origin).__aenter__()
