"""A server's URL, credentials, CA and proxy. All of them are validated before a connection is opened."""

import ipaddress
import os
import ssl
import urllib.request
from functools import lru_cache

from yarl import URL

from ..protocol.messages import PATH, TOKEN_VARIABLE

_HTTP_SCHEMES = {"ws": "http", "http": "http", "wss": "https", "https": "https"}


@lru_cache(64)  # Parsing an address takes longer than accepting its socket.
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def find_token(token: str | None) -> str | None:
    """Return `token`, or else the environment's token, with surrounding whitespace removed."""
    if token is not None and not isinstance(token, str):
        raise TypeError(f"token must be a string, not {type(token).__name__}")
    token = (os.environ.get(TOKEN_VARIABLE, "") if token is None else token).strip()
    if len(token) > 512 or not (token.isascii() and token.isprintable()):
        raise ValueError("token must be at most 512 printable ASCII characters")
    return token or None


def redact_url(url: URL) -> str:
    """Return the URL without its credentials, path and query, which messages must not show."""
    return f"{url.scheme}://{url.host_port_subcomponent}"


def _parse_url(text: str) -> URL:
    """Return an empty URL if the text is malformed, because the parser's error may quote a password."""
    try:
        return URL(text)
    except ValueError:
        return URL()


def _find_proxy(url: URL) -> URL | None:
    host = url.host or ""
    if is_loopback(host):
        return None
    text = urllib.request.getproxies().get(url.scheme)
    if not text:
        return None
    if urllib.request.proxy_bypass(host) or urllib.request.proxy_bypass(f"{url.host_subcomponent}:{url.port}"):
        return None
    proxy = _parse_url(text if "://" in text else f"http://{text}")
    if proxy.scheme != "http" or not proxy.host:
        raise ValueError(f"{url.scheme}_proxy must have the form http://HOST:PORT, unless no_proxy lists {host}")
    return proxy


def _load_ca(ca: str | os.PathLike[str] | ssl.SSLContext) -> ssl.SSLContext:
    if isinstance(ca, ssl.SSLContext):
        return ca
    if not isinstance(ca, str | os.PathLike):
        raise TypeError(f"ca must be the path of a PEM file or an ssl.SSLContext, not {type(ca).__name__}")
    if not ca:  # `ssl` would load the system's trust store instead.
        raise ValueError("cannot read ca: the path is empty")
    try:
        return ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise ValueError(f"cannot read ca: {error.strerror}") from None


class Endpoint:
    def __init__(
        self, url: str, token: str | None, ca: str | os.PathLike[str] | ssl.SSLContext | None, allow_plaintext: bool
    ) -> None:
        if not isinstance(url, str | URL):
            raise TypeError(f"url must be a string, not {type(url).__name__}")
        if not isinstance(allow_plaintext, bool):
            raise TypeError(f"allow_plaintext must be True or False, not {type(allow_plaintext).__name__}")
        parsed_url = _parse_url(url)
        if parsed_url.scheme not in _HTTP_SCHEMES or not parsed_url.host:
            raise ValueError("url must have the form ws://HOST:PORT or wss://HOST:PORT")
        self.name = redact_url(parsed_url)
        path = parsed_url.path.rstrip("/").removesuffix(PATH) + PATH
        # The scheme becomes http(s), because proxy variables are looked up by scheme.
        self.url = parsed_url.with_scheme(_HTTP_SCHEMES[parsed_url.scheme]).with_path(path).with_query(parsed_url.query)
        self.is_encrypted = self.url.scheme == "https"
        self.token = find_token(token)
        if not (self.is_encrypted or allow_plaintext or is_loopback(parsed_url.host)):
            self._reject_plaintext_secrets("the token" if token else f"the token in {TOKEN_VARIABLE}")
        if ca is not None and not self.is_encrypted:
            raise ValueError(f"ca requires a wss:// url, but url is {self.name}")
        self.ca = None if ca is None else _load_ca(ca)
        self.proxy = _find_proxy(self.url)

    def _reject_plaintext_secrets(self, token_source: str) -> None:
        message_suffix = f"would reach {self.name} unencrypted: use wss://, or set allow_plaintext"
        if self.token:
            raise ValueError(f"{token_source} {message_suffix}")
        if self.url.user or self.url.password:
            raise ValueError(f"the credentials in the url {message_suffix}")
