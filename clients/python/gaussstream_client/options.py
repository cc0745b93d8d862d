"""The keywords of `connect` that are not fields of the stream."""

import os
import ssl
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypedDict, get_type_hints

from .core.fields import Fields


class Option(NamedTuple):
    default: Any
    help: str


class _Options(TypedDict, total=False):
    count: Annotated[int | None, Option(None, "Shorthand for stop = position + count.")]
    chunk_size: Annotated[int | None, Option(None, "Rows in each chunk of a bare iteration. By default about 1 MiB.")]
    token: Annotated[str | None, Option(None, "The server's token. By default it is $GAUSSSTREAM_TOKEN.")]
    ca: Annotated[
        str | os.PathLike[str] | ssl.SSLContext | None,
        Option(None, "A private CA's PEM file, or a context, for wss://."),
    ]
    allow_plaintext: Annotated[bool, Option(False, "Send the token or credentials over ws:// to a non-loopback host.")]
    timeout: Annotated[float, Option(30.0, "Seconds to wait for expected data before reconnecting.")]
    retry_for: Annotated[float, Option(120.0, "Seconds for which a read retries a failed connection.")]
    window: Annotated[int, Option(16 * 2**20, "The maximum number of bytes to prefetch.")]


class Options(Fields, _Options, total=False):
    """All the keywords of `connect`."""


DEFAULTS = {name: hint.__metadata__[0].default for name, hint in get_type_hints(_Options, include_extras=True).items()}


def split_keywords(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the stream's fields, and every option with defaults applied."""
    fields = {name: value for name, value in keywords.items() if name not in DEFAULTS}
    return fields, {name: keywords.get(name, default) for name, default in DEFAULTS.items()}
