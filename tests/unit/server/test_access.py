"""The settings that a non-loopback address requires. No socket is bound."""

import socket

import pytest

from gaussstream.server.access import create_listener
from gaussstream.server.config import Config


@pytest.fixture
def mock_create_server(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda address, **_: address)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "requires a token"),
        ({"token": " "}, "requires a token"),
        ({"allow_plaintext": True}, "requires a token"),
        ({"tls_cert": "cert.pem"}, "requires a token"),
        ({"token": "secret"}, "unencrypted.*--allow-plaintext"),
    ],
)
@pytest.mark.parametrize("host", ["0.0.0.0", ""])
def test_unsafe_settings_are_rejected_on_a_non_loopback_address(mock_create_server, host, settings, message):
    with pytest.raises(ValueError, match=message):
        create_listener(Config(host=host, **settings))
    assert create_listener(Config(**settings)) == ("127.0.0.1", 8765)


@pytest.mark.parametrize(
    "settings",
    [
        {"token": "secret", "tls_cert": "cert.pem"},
        {"token": "secret", "allow_plaintext": True},
        {"allow_anonymous": True},
    ],
)
def test_tls_or_an_explicit_flag_allows_a_non_loopback_address(mock_create_server, settings):
    assert create_listener(Config(host="0.0.0.0", **settings)) == ("0.0.0.0", 8765)


def test_a_token_from_the_environment_also_requires_tls(mock_create_server, monkeypatch):
    monkeypatch.setenv("GAUSSSTREAM_TOKEN", "secret")
    with pytest.raises(ValueError, match="unencrypted"):
        create_listener(Config(host="0.0.0.0"))
