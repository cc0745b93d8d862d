"""Exceptions for failures other than invalid arguments, which raise ValueError or TypeError."""


class GaussStreamError(Exception):
    """The base class of this package's exceptions."""


class ConnectionFailed(GaussStreamError):
    """The server is unreachable or temporarily unavailable. No values are lost, and the next read reconnects."""


class AccessDenied(GaussStreamError):
    """The token is missing or incorrect, or a proxy rejected the request."""


class ProtocolError(GaussStreamError):
    """The client or the server violated the protocol. The message states which."""


class StreamClosed(GaussStreamError):
    """The stream was used after `close`."""


class ForkError(GaussStreamError):
    """A worker process used a stream that would repeat another process's values."""
