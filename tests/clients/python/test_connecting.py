"""Proxies, redirects, TLS and credentials, and the error message for each connection failure."""

import asyncio
import contextlib
import os
import socket
import ssl
import subprocess
import traceback
from pathlib import Path

import pytest
import trustme

from gaussstream import Generator, serve
from gaussstream_client import AccessDenied, ConnectionFailed, connect
from tests.support.browser import run_in_page
from tests.support.helpers import (
    Relay,
    assert_bitwise_equal,
    find_free_port,
    find_program,
    parse_port,
    run_command,
    run_node,
    wait_until,
)

PROGRAMS = Path(__file__).with_name("programs")
TOKEN = "open-sesame-7f3a"
PASSWORD = "swordfish"
REMOTE_HOST = "127.1"  # It resolves to 127.0.0.1, but the Python client treats it as a non-loopback host name.


@pytest.fixture(autouse=True)
def clear_proxy_variables(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def to_remote_url(url):
    return url.replace("127.0.0.1", REMOTE_HOST)


@contextlib.asynccontextmanager
async def serve_fixed_response(status, header="Server: test"):
    """Run an HTTP server with a fixed response. Yield its address and the requests that it receives."""
    requests = []

    async def send_response(reader, writer):
        requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(f"HTTP/1.1 {status} No\r\n{header}\r\nContent-Length: 0\r\n\r\n".encode())
        writer.close()

    async with await asyncio.start_server(send_response, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", requests


@pytest.fixture(scope="module")
def tinyproxy(tmp_path_factory):
    port = find_free_port()
    config = tmp_path_factory.mktemp("tinyproxy") / "config"
    config.write_text(f"Port {port}\nListen 127.0.0.1\nBasicAuth user {PASSWORD}\n")

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([find_program("tinyproxy"), "-d", "-c", config], stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(is_listening)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


async def get_connect_error(url, error_class=ConnectionFailed, **options):
    with pytest.raises(error_class) as exception_info:
        await connect(url, **options)
    traceback_text = "".join(traceback.format_exception(exception_info.value))
    assert TOKEN not in traceback_text
    assert PASSWORD not in traceback_text
    return str(exception_info.value)


@pytest.mark.parametrize("status", [301, 307])
async def test_a_redirect_is_not_followed(url, status):
    code = 'await assert.rejects(connect(args[0], { token: "x" }), { name: "ConnectionFailed", message: /redirect/ });'
    async with Relay(url) as target:
        location = f"Location: http://127.0.0.1:{parse_port(target.url)}/v1/stream"
        async with serve_fixed_response(status, location) as (address, _):
            assert f"redirect (HTTP {status})" in await get_connect_error(f"ws://{address}", token=TOKEN)
            await asyncio.to_thread(run_node, code, f"ws://{address}")
    assert target.connection_count == 0


async def test_netrc_credentials_are_not_sent(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text(f"default login user password {PASSWORD}\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with serve_fixed_response(404) as (address, requests):
        monkeypatch.setenv("http_proxy", f"http://{address}")
        await get_connect_error(to_remote_url(f"ws://{address}"))
        await get_connect_error(f"ws://{address}")
    assert len(requests) == 2
    assert "authorization" not in "".join(requests).lower()


async def test_python_sends_no_plaintext_secret_to_a_remote_host(monkeypatch):
    url = f"ws://{REMOTE_HOST}:{find_free_port()}"
    assert "the token would reach" in await get_connect_error(url, ValueError, token=TOKEN)
    assert "the credentials in the url" in await get_connect_error(url.replace("//", f"//user:{PASSWORD}@"), ValueError)
    assert "True or False" in await get_connect_error(url, TypeError, token=TOKEN, allow_plaintext="false")
    monkeypatch.setenv("GAUSSSTREAM_TOKEN", TOKEN)
    assert "the token in GAUSSSTREAM_TOKEN" in await get_connect_error(url.replace("ws", "http"), ValueError)
    # These pass the check, and none of them connects before it is awaited.
    connect(url, token="")
    connect(url, allow_plaintext=True)
    for secure_url in url.replace("ws", "wss"), "ws://localhost", "ws://[::1]", "ws://127.0.0.2":
        connect(secure_url)


async def test_javascript_sends_no_plaintext_secret_to_a_remote_host():
    attempts = (PROGRAMS / "plaintext_attempts.mjs").read_text()
    node_program = (PROGRAMS / "resolve_to_loopback.mjs").read_text() + attempts + 'console.log(results.join("\\n"));'
    async with serve(port=0, token=TOKEN) as server:
        url = server.url.replace("127.0.0.1", "server.invalid")
        node_result = await asyncio.to_thread(run_node, node_program, url, TOKEN, env={"GAUSSSTREAM_TOKEN": TOKEN})
        browser_results = await asyncio.to_thread(run_in_page, attempts + "return results;", url, TOKEN)
    common_prefixes = [
        *["RangeError: the token would reach"] * 2,
        "RangeError: the credentials in the url",
        "opened",
        "AccessDenied",
    ]
    for results, last_prefix in (
        (node_result.stdout.splitlines(), "RangeError: the token in GAUSSSTREAM_TOKEN"),
        (browser_results, "AccessDenied"),
    ):
        for result, prefix in zip(results, [*common_prefixes, last_prefix], strict=True):
            assert result.startswith(prefix)


@pytest.mark.parametrize("use_tls", [False, True])
async def test_a_forward_proxy_tunnels_ws_and_wss(tinyproxy, use_tls, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert(REMOTE_HOST).private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    tls_options = {"tls_cert": tmp_path / "server.pem", "tls_key": tmp_path / "server.pem"} if use_tls else {}
    options = {"ca": tmp_path / "ca.pem"} if use_tls else {"allow_plaintext": True}
    variable = "https_proxy" if use_tls else "http_proxy"
    async with serve(port=0, token=TOKEN, **tls_options) as server:
        url = to_remote_url(server.url)
        monkeypatch.setenv(variable, f"http://user:{PASSWORD}@{tinyproxy}")
        async with connect(url, seed=1, token=TOKEN, **options) as stream:
            assert_bitwise_equal(await stream.take(500_000), Generator(1).take(500_000))
        monkeypatch.setenv(variable, tinyproxy)
        assert f"the proxy http://{tinyproxy} returned HTTP 407" in await get_connect_error(
            url, AccessDenied, **options
        )


@pytest.mark.parametrize(("scheme", "variable"), [("ws", "http_proxy"), ("wss", "https_proxy")])
async def test_a_proxy_error_names_the_proxy_without_its_credentials(scheme, variable, monkeypatch):
    url = f"{scheme}://{REMOTE_HOST}:{find_free_port()}"
    closed_address = f"127.0.0.1:{find_free_port()}"
    monkeypatch.setenv(variable, f"http://user:{PASSWORD}@{closed_address}")
    assert await get_connect_error(url) == f"cannot reach the proxy http://{closed_address}: Connection refused"
    async with serve_fixed_response(502) as (address, requests):
        monkeypatch.setenv(variable, f"http://user:{PASSWORD}@{address}")
        message = await get_connect_error(url, token=TOKEN, allow_plaintext=True)
    assert message == f"the proxy http://{address} returned HTTP 502 for a tunnel to {url}"
    assert requests[0].startswith(f"CONNECT {REMOTE_HOST}:{parse_port(url)} ")
    assert TOKEN not in requests[0]
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_socket:
        address = f"127.0.0.1:{unresponsive_socket.getsockname()[1]}"
        monkeypatch.setenv(variable, f"http://user:{PASSWORD}@{address}")
        assert f"through the proxy http://{address}: no response" in await get_connect_error(url, timeout=0.1)
    monkeypatch.setenv(variable, f"socks5://user:{PASSWORD}@{closed_address}")
    assert f"{variable} must have the form http://" in await get_connect_error(url, ValueError)


async def test_loopback_and_no_proxy_hosts_bypass_the_proxy(url, monkeypatch):
    async with serve_fixed_response(502) as (address, requests):
        monkeypatch.setenv("http_proxy", f"http://{address}")
        await (await connect(url)).close()
        for no_proxy in REMOTE_HOST, f"{REMOTE_HOST}:{parse_port(url)}":
            monkeypatch.setenv("no_proxy", no_proxy)
            assert "not in a standard form" in await get_connect_error(
                to_remote_url(url)
            )  # aiohttp rejects this notation.
    assert not requests


async def test_an_untrusted_certificate_error_names_the_ca_option(pki, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    async with serve(port=0, tls_cert=pki.cert, tls_key=pki.key) as server:
        assert "a private CA needs ca=" in await get_connect_error(server.url)
        assert "it is not signed by ca" in await get_connect_error(server.url, ca=tmp_path / "other.pem")
        assert "path is empty" in await get_connect_error(server.url, ValueError, ca="")
        assert "ca must be" in await get_connect_error(server.url, TypeError, ca=False)


async def test_a_ca_that_fails_strict_verification_is_not_reported_as_missing(tmp_path):
    arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ca -keyout ca.key -out ca.pem"
    run_command(find_program("openssl"), *arguments.split(), cwd=tmp_path)
    authority = trustme.CA.from_pem((tmp_path / "ca.pem").read_bytes(), (tmp_path / "ca.key").read_bytes())
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    context.verify_flags |= ssl.VERIFY_X509_STRICT  # The default from Python 3.13.
    async with serve(port=0, tls_cert=tmp_path / "server.pem", tls_key=tmp_path / "server.pem") as server:
        message = await get_connect_error(server.url, ca=context)
    assert message.endswith("its certificate was rejected: CA cert does not include key usage extension")


async def test_the_windows_text_for_econnrefused_is_preserved(monkeypatch):
    text = "The remote computer refused the network connection"

    async def raise_connection_refused(*_):
        raise ConnectionRefusedError(22, text)  # Windows has its own code, and EINVAL for errno.

    monkeypatch.setattr(asyncio.get_running_loop(), "sock_connect", raise_connection_refused)
    assert (await get_connect_error(f"ws://127.0.0.1:{find_free_port()}")).endswith(text)
