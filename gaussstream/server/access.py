"""Access control: the listening address, TLS, the token and browser origins."""

import hashlib
import hmac
import socket
import ssl

from yarl import URL

from gaussstream_client.protocol.messages import TOKEN_VARIABLE
from gaussstream_client.transport.endpoint import find_token, is_loopback

from .config import Config
from .errors import RequestError

_STREAM_HEADER_SUFFIXES = ("Checkpoint", "Shape", "Dtype", "Position", "End", "Algorithm", "Seed")
_EXPOSED_HEADERS = ", ".join(
    [*(f"Gaussstream-{suffix}" for suffix in _STREAM_HEADER_SUFFIXES), "Accept-Ranges", "Content-Range", "ETag"]
)


def create_listener(config: Config) -> socket.socket:
    try:
        entries = socket.getaddrinfo(config.host or None, config.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, *_, address = min(entries, key=lambda entry: entry[0] != socket.AF_INET)
        if not is_loopback(str(address[0])):
            _check_remote_access(config)
        return socket.create_server(address, family=family, backlog=4096, dualstack_ipv6=address[0] == "::")
    except OSError as error:
        reason = str(error.strerror or error).partition(" (while attempting")[0]  # The rest repeats the address.
        raise OSError(error.errno, f"cannot listen on {config.host}:{config.port}: {reason}") from None


def _check_remote_access(config: Config) -> None:
    if not find_token(config.token):
        if not config.allow_anonymous:
            raise ValueError(
                f"host {config.host!r} is not a loopback address, so it requires a token "
                f"({TOKEN_VARIABLE} or --token-file) or --allow-anonymous"
            )
    elif not (config.tls_cert or config.allow_plaintext):
        raise ValueError(
            f"host {config.host!r} is not a loopback address, and the token would be sent unencrypted; "
            "pass --tls-cert, or --allow-plaintext if a reverse proxy terminates TLS"
        )


def get_listener_url(listener: socket.socket, config: Config) -> str:
    host, port = listener.getsockname()[:2]
    if ":" in host:
        host = f"[{host}]"
    scheme = "wss" if config.tls_cert else "ws"
    return f"{scheme}://{host}:{port}"


def create_tls_context(config: Config) -> ssl.SSLContext | None:
    if not config.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(config.tls_cert, config.tls_key)
    except OSError as error:  # The values are omitted, because tls_key may be the key itself, passed by mistake.
        raise ValueError(f"cannot load tls_cert and tls_key as matching PEM files: {error.strerror}") from None
    return context


def _hash_token(token: str) -> bytes:
    """Digests have a fixed length, so comparing them does not reveal the token's length."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _normalize_origin(origin: str) -> str:
    if origin in ("*", "null"):
        return origin
    url = URL(origin)
    if not url.scheme or not url.host:
        raise ValueError(f"allow_origin has {origin!r}; an origin needs a scheme and a host, as in https://example.org")
    return str(url.origin())


class AccessPolicy:
    """Checks tokens and origins. aiohttp checks no origin, and any web page can open a WebSocket to loopback."""

    def __init__(self, config: Config) -> None:
        token = find_token(config.token)
        if token and config.allow_anonymous:
            raise ValueError(f"pass a token ({TOKEN_VARIABLE} or --token-file) or --allow-anonymous, not both")
        self._token_digest = _hash_token(token) if token else None
        self._allowed_origins = {_normalize_origin(origin) for origin in config.allow_origin}

    def check_token(self, token: object) -> None:
        expected = self._token_digest
        if expected and not (isinstance(token, str) and hmac.compare_digest(_hash_token(token), expected)):
            message = "the token does not match the server's" if token else f"a token is required; set {TOKEN_VARIABLE}"
            raise RequestError("unauthorized", message)

    def is_origin_allowed(self, origin: str) -> bool:
        try:
            is_trusted = _normalize_origin(origin) in self._allowed_origins or is_loopback(URL(origin).host or "")
        except ValueError:
            return False
        return origin.isascii() and origin.isprintable() and (is_trusted or "*" in self._allowed_origins)

    def get_cors_headers(self, origin: str | None) -> dict[str, str]:
        """Every HTTP response needs these, so that a page from an allowed origin can read it."""
        headers = {"Vary": "Origin"}
        if origin and self.is_origin_allowed(origin):
            headers |= {"Access-Control-Allow-Origin": origin, "Access-Control-Expose-Headers": _EXPOSED_HEADERS}
        return headers
