"""Translates failures to this package's exceptions, because aiohttp's own may contain credentials."""

import ssl

import aiohttp

from ..errors import AccessDenied, ConnectionFailed, ProtocolError
from ..protocol.messages import Message
from .asyncio_adapter import describe_os_error
from .endpoint import Endpoint, redact_url
from .retry import ConnectionDropped

_DENIED_STATUSES = (401, 403, 407)
_UNKNOWN_ISSUER_CODES = (2, 18, 19, 20, 21)  # OpenSSL's codes for a chain with no trusted root.


def translate_client_error(endpoint: Endpoint, error: Exception) -> Exception:
    """Return the exception for a connection that could not be opened, or that failed later."""
    server = endpoint.name
    if endpoint.proxy:
        proxy = f"the proxy {redact_url(endpoint.proxy)}"
        # With a proxy, the client resolves only the proxy's host name.
        if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientConnectorDNSError):
            return ConnectionFailed(f"cannot reach {proxy}: {describe_os_error(error.os_error)}")
        if isinstance(error, aiohttp.ClientHttpProxyError):
            error_class = AccessDenied if error.status in _DENIED_STATUSES else ConnectionFailed
            return error_class(f"{proxy} returned HTTP {error.status} for a tunnel to {server}")
        server += f" through {proxy}"
    if isinstance(error, aiohttp.ClientResponseError):
        if error.status in _DENIED_STATUSES:
            return AccessDenied(f"{server} rejected the connection with HTTP {error.status}")
        if 300 <= error.status < 400:
            return ConnectionFailed(f"{server} sent a redirect (HTTP {error.status}), which is never followed")
        if error.status < 500:
            return ConnectionFailed(f"{server} has no gaussstream server at that path (HTTP {error.status})")
    return ConnectionFailed(f"cannot reach {server}: {_describe_cause(endpoint, error)}")


def _describe_cause(endpoint: Endpoint, error: Exception) -> str:
    if isinstance(error, aiohttp.ClientResponseError):
        return f"HTTP {error.status}"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return _describe_certificate_error(endpoint, error.certificate_error)
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed; a server without TLS needs ws://"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "unknown host"
    if isinstance(error, aiohttp.InvalidURL):
        return "the address is not in a standard form"
    if isinstance(error, TimeoutError):
        return "no response within timeout"
    if isinstance(error, aiohttp.ClientConnectorError) and error.os_error.args:
        return describe_os_error(error.os_error)
    if endpoint.is_encrypted:
        return "it closed the connection"
    return "it closed the connection; a server with TLS needs wss://"


def _describe_certificate_error(endpoint: Endpoint, error: Exception) -> str:
    if not isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate was rejected"
    reason = f"its certificate was rejected: {error.verify_message}"
    if error.verify_code not in _UNKNOWN_ISSUER_CODES:
        return reason
    if endpoint.ca is None:
        return f"{reason}; a private CA needs ca="
    return f"{reason}; it is not signed by ca"


def translate_server_error(endpoint: Endpoint, message: Message) -> Exception:
    """Return the exception for the server's `error` message."""
    code = message.get("code")
    text = message.get("message")
    if not isinstance(code, str) or not isinstance(text, str):
        return ProtocolError("the server sent a malformed error: its code and message must be strings")
    text = "".join(c if c.isprintable() else "?" for c in text[:500])
    if message.get("retry") is True:
        error_class = ConnectionDropped if code == "shutdown" else ConnectionFailed
        return error_class(f"{endpoint.name}: {text}")
    if code == "invalid":
        return ValueError(text)
    if code in ("unauthorized", "forbidden"):
        return AccessDenied(text)
    return ProtocolError(f"the server rejected a message: {text}")
