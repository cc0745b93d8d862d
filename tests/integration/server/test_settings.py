"""A server's settings: each is either applied or rejected."""

import dataclasses
import inspect

import pytest

from gaussstream import serve
from gaussstream.server.config import Config
from tests.support.helpers import run_cli


def test_the_command_forwards_allow_plaintext(pki):
    assert "not both" in run_cli("serve", "--allow-plaintext", "--tls-cert", pki.cert, status=2).stderr


@pytest.mark.parametrize(
    "settings",
    [
        {"allow_plaintext": True, "tls_cert": "cert.pem"},
        {"allow_anonymous": True, "token": "secret"},
        {"allow_anonymous": "false"},
        {"allow_plaintext": "false"},
        {"tls_cert": ""},
        {"tls_key": "key.pem"},
        {"idle_timeout": None},
        {"stall_timeout": 0},
        {"max_buffered_mib": float("nan")},
        {"max_connections": 1.5},
    ],
    ids=str,
)
def test_the_error_names_an_invalid_setting(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings)).replace("_", "[-_]")):
        serve(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_cov": 0}, "max_cov must be from 1 to 4096"),
        ({"max_cov": 2.5}, "max_cov must be an integer"),
        ({"max_factor": 2**24 + 1}, "max_factor must be from"),
        ({"max_cov": 4096}, "max_buffered_mib must be at least 520"),
    ],
)
def test_an_invalid_matrix_limit_is_rejected(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        serve(**settings)


def test_serve_accepts_and_documents_every_setting():
    parameters = inspect.signature(serve).parameters.values()
    fields = dataclasses.fields(Config)
    assert [(p.name, p.annotation, p.default) for p in parameters] == [(f.name, f.type, f.default) for f in fields]
    assert all(f"{field.name}: " in serve.__doc__ for field in fields)
