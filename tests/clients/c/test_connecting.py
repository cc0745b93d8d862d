"""The C client's URLs, TLS, credentials and proxies."""

import pytest
import trustme

from gaussstream import Generator
from tests.support.c_clients import ACCESS_DENIED, CONNECTION_FAILED, INVALID, LANGUAGES, NativeClient, expect_failure
from tests.support.helpers import ServerProcess, assert_bitwise_equal, find_free_port, parse_port
from tests.support.scripted_server import FIELDS, VALUES, respond_correctly, run_scripted_server

TOKEN = "open-sesame-7f3a"
REMOTE_HOST = "remote.localhost"  # libcurl resolves it to loopback, but the client treats it as a remote host.
for_each_language = pytest.mark.parametrize("language", LANGUAGES)


def to_remote_url(url):
    return url.replace("127.0.0.1", REMOTE_HOST)


def assert_open_fails(code, match, language, url, **options):
    with expect_failure(code, match) as error_info:
        NativeClient(language, url, FIELDS, **options)
    assert TOKEN not in str(error_info.value)


@pytest.fixture(scope="module")
def tls_server(pki):
    with ServerProcess("--tls-cert", pki.cert, "--tls-key", pki.key, env={"GAUSSSTREAM_TOKEN": TOKEN}) as server:
        yield server


@for_each_language
def test_tls_and_tokens(language, tls_server, pki, tmp_path):
    with NativeClient(
        language, tls_server.url, {"seed": 1}, env={"GAUSSSTREAM_TOKEN": f" {TOKEN}\n"}, ca=pki.ca
    ) as client:
        assert_bitwise_equal(client.take(300_000), Generator(1).take(300_000))
    with NativeClient(language, tls_server.url, FIELDS, env={"SSL_CERT_FILE": str(pki.ca)}, token=TOKEN) as client:
        assert_bitwise_equal(client.take(100), VALUES)
    assert_open_fails(ACCESS_DENIED, "token", language, tls_server.url, ca=pki.ca, token=TOKEN + "x")
    assert_open_fails(
        ACCESS_DENIED, "token", language, tls_server.url, ca=pki.ca, token="", env={"GAUSSSTREAM_TOKEN": TOKEN}
    )
    assert_open_fails(CONNECTION_FAILED, "private CA requires", language, tls_server.url, token=TOKEN)
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    assert_open_fails(
        CONNECTION_FAILED, "certificate was rejected", language, tls_server.url, ca=tmp_path / "other.pem"
    )
    assert_open_fails(CONNECTION_FAILED, "certificate was rejected", language, to_remote_url(tls_server.url), ca=pki.ca)
    assert_open_fails(CONNECTION_FAILED, "requires https://", language, tls_server.url.replace("wss", "ws"))
    assert_open_fails(INVALID, "cannot read ca", language, tls_server.url, ca=tmp_path / "missing.pem")
    assert_open_fails(INVALID, "cannot read ca", language, tls_server.url, ca=__file__)


def test_closing_after_a_tls_server_is_killed_raises_no_sigpipe(tls_server, pki):
    with NativeClient("c", tls_server.url, {"seed": 1}, ca=pki.ca, token=TOKEN, retry_for=0.01) as client:
        client.take(1)
        tls_server.kill()
        with expect_failure(CONNECTION_FAILED, "gave up"):
            client.take(10**7)
    tls_server.start()


@for_each_language
def test_no_secret_is_sent_unencrypted_to_a_remote_host(language):
    with run_scripted_server(respond_correctly) as server:
        url = to_remote_url(server.url)
        assert_open_fails(INVALID, "the token would reach", language, url, token=TOKEN)
        assert_open_fails(INVALID, "the token in GAUSSSTREAM_TOKEN", language, url, env={"GAUSSSTREAM_TOKEN": TOKEN})
        assert_open_fails(INVALID, "the credentials in the url", language, url.replace("//", f"//user:{TOKEN}@"))
        assert not server.requests
        NativeClient(language, url, FIELDS, token=TOKEN, allow_plaintext=1).close()
        NativeClient(language, server.url, FIELDS, token=TOKEN).close()
    assert [request["Authorization"] for request in server.requests] == [f"Bearer {TOKEN}"] * 2


@for_each_language
def test_invalid_urls_and_options_are_rejected(language):
    url = f"ws://127.0.0.1:{find_free_port()}"
    for invalid_url in "", "127.0.0.1", "file:///none", "ws://", f"ws://user:{TOKEN}@127.0.0.1:port":
        assert_open_fails(INVALID, "url must have the form", language, invalid_url)
    for token in f"{TOKEN}\r\nHost: x", "x" * 513, "é":
        assert_open_fails(INVALID, "printable ASCII", language, url, token=token)
    assert_open_fails(INVALID, "timeout is (nan|-1)", language, url, timeout="nan")
    assert_open_fails(INVALID, "retry_for is -1", language, url, retry_for=-1)
    assert_open_fails(INVALID, "ca requires", language, url, ca=__file__)
    url_with_credentials = url.replace("//", f"//user:{TOKEN}@")
    assert_open_fails(INVALID, "both require", language, url_with_credentials, token=TOKEN)
    assert_open_fails(
        CONNECTION_FAILED, f"cannot reach {url}: Connection refused$", language, f"{url_with_credentials}/?key={TOKEN}"
    )


def test_netrc_credentials_are_not_sent(tmp_path):
    (tmp_path / ".netrc").write_text(f"default login user password {TOKEN}\n")
    with run_scripted_server(respond_correctly) as server:
        NativeClient("c", server.url, FIELDS, env={"HOME": str(tmp_path), "NETRC": str(tmp_path / ".netrc")}).close()
    assert "Authorization" not in server.requests[0]


def test_a_proxy_is_used_only_for_remote_hosts_outside_no_proxy():
    with run_scripted_server(respond_correctly) as server, run_scripted_server(respond_correctly) as proxy:
        url = to_remote_url(server.url)
        env = {"http_proxy": proxy.url.replace("http://", f"user:{TOKEN}@")}
        NativeClient("c", server.url, FIELDS, env=env).close()
        for no_proxy in "*", f"a, {REMOTE_HOST}", ".localhost", f"{REMOTE_HOST}:{parse_port(url)}":
            NativeClient("c", url, FIELDS, env=env | {"no_proxy": no_proxy}).close()
        assert not proxy.tunnels
        with NativeClient("c", url, FIELDS, env=env | {"no_proxy": f"mote.localhost,{REMOTE_HOST}:1"}) as client:
            assert_bitwise_equal(client.take(100), VALUES)
        assert [tunnel.headers["Host"] for tunnel in proxy.tunnels] == [url.removeprefix("http://")] * 2
        assert len(server.requests) == 5
    assert_open_fails(CONNECTION_FAILED, f"through the proxy {proxy.url}: ", "c", url, env=env)
    assert_open_fails(
        INVALID, "http_proxy must have the form", "c", url, env={"http_proxy": proxy.url.replace("http", "socks5")}
    )
