"""/v1/normals: stateless HTTP downloads. The client stores its position in the stream, as a checkpoint."""

import asyncio
import json
from contextlib import aclosing

import numpy as np
from aiohttp import ETag, web

from gaussstream.io import formats

from .admission import Connection
from .context import ServerContext, get_client_socket
from .errors import RequestError
from .json_fields import decode_json_fields
from .logs import logger
from .query import DownloadQuery
from .response_body import ResponseBody
from .upload import read_body

_MAX_HEADER_BYTES = 3000  # Proxies and HTTP clients reject much longer headers.
_INCOMPLETE_MESSAGE = "too long for a header: resume with the request's own fields, and this seed and position"


def _encode_checkpoint_header(query: DownloadQuery) -> str:
    checkpoint = query.checkpoint
    if query.array_bytes // 8 <= _MAX_HEADER_BYTES:
        header = json.dumps(checkpoint, separators=(",", ":"), default=np.ndarray.tolist)
        if len(header) <= _MAX_HEADER_BYTES:
            return header
    # The seed and position alone would resume a different stream. Every reader rejects the unknown field `incomplete`.
    return json.dumps(
        {"incomplete": _INCOMPLETE_MESSAGE, "seed": checkpoint["seed"], "position": checkpoint["position"]}
    )


def _build_headers(query: DownloadQuery, byte_range: range | None, method: str) -> dict[str, str]:
    spec = query.spec
    headers = {
        "Content-Type": formats.MEDIA_TYPES[query.format_name],
        "Cache-Control": "private, max-age=31536000, immutable" if spec.is_seeded and method != "POST" else "no-store",
        "Accept-Ranges": "bytes" if query.etag else "none",
        "Gaussstream-Checkpoint": _encode_checkpoint_header(query),
        "Gaussstream-Shape": ",".join(map(str, spec.row_shape)) or "()",
        "Gaussstream-Dtype": spec.dtype.name,
        "Gaussstream-Position": str(spec.position),
        "Gaussstream-End": str(spec.end),
        "Gaussstream-Algorithm": spec.algorithm,
        "Gaussstream-Seed": str(spec.seed),
    }
    if query.etag:
        headers["ETag"] = query.etag
    if byte_range:
        headers["Content-Range"] = f"bytes {byte_range.start}-{byte_range.stop - 1}/{query.binary_length}"
    return headers


def _has_matching_etag(candidates: tuple[ETag, ...], etag: str | None, allow_weak: bool) -> bool:
    return any(tag.value == "*" or (f'"{tag.value}"' == etag and (allow_weak or not tag.is_weak)) for tag in candidates)


def _is_modified(request: web.BaseRequest, etag: str | None) -> bool:
    """Evaluate If-Match and If-None-Match as RFC 9110 specifies. False means that the response is 304."""
    if request.if_match is not None and not _has_matching_etag(request.if_match, etag, allow_weak=False):
        raise RequestError("invalid", f"If-Match does not list this download's ETag, which is {etag or 'absent'}", 412)
    if not _has_matching_etag(request.if_none_match or (), etag, allow_weak=True):
        return True
    if request.method == "POST":
        raise RequestError("invalid", f"If-None-Match matches this download, whose ETag is {etag or 'absent'}", 412)
    return False


async def _read_query(context: ServerContext, connection: Connection, request: web.BaseRequest) -> DownloadQuery:
    parameters = request.query.items()
    if request.method != "POST":
        if request.body_exists:
            raise ValueError(f"a {request.method} request must have its fields in the URL; a body requires POST")
        return DownloadQuery(parameters)
    body = await read_body(context.config, connection, request)

    def decode_query() -> DownloadQuery:
        fields = decode_json_fields(body, context.config)
        body.clear()
        return DownloadQuery(parameters, fields)

    query = await context.scheduler.run_setup(connection, len(body), decode_query)
    connection.set_stored_bytes(query.array_bytes)
    return query


async def _create_response(
    context: ServerContext, connection: Connection, request: web.BaseRequest
) -> tuple[web.StreamResponse, ResponseBody | None, str]:
    """Return the response, its body if it has one, and a label for the log. The query's matrix is freed on return."""
    query = await _read_query(context, connection, request)
    view = await context.view_factory.open_stream(connection, query.spec)
    view.free_request_matrix()
    log_label = f"{view.log_label} format={query.format_name}"
    if not _is_modified(request, query.etag):
        return web.Response(status=304, headers=_build_headers(query, None, request.method)), None, log_label
    byte_range = query.parse_byte_range(request.headers)
    headers = _build_headers(query, byte_range, request.method)
    response = web.StreamResponse(status=206 if byte_range else 200, headers=headers)
    if request.method == "HEAD":
        if not query.is_text:  # The length of text is unknown until it is generated.
            response.content_length = len(byte_range) if byte_range else query.binary_length
        return response, None, log_label
    body = ResponseBody(context, connection, query, view, byte_range)
    response.content_length = await body.measure_length()
    return response, body, log_label


async def handle_download(context: ServerContext, request: web.BaseRequest) -> web.StreamResponse:
    client = get_client_socket(request)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    context.access_policy.check_token(token.strip() if scheme.lower() == "bearer" else None)
    client.connection.admit()
    try:
        response, body, log_label = await _create_response(context, client.connection, request)
    except (ValueError, TypeError) as error:
        raise RequestError("invalid", str(error)) from None
    if not body:
        return response

    context.metrics.increment("downloads_total")
    context.add_cors_headers(request, response)
    await response.prepare(request)
    sent_count = 0
    async with aclosing(body.iterate_chunks()) as chunks:
        async for data, value_count in chunks:
            context.metrics.increment("values_total", value_count)
            await response.write(data)
            sent_count += value_count
            await asyncio.sleep(0)
    await response.write_eof()
    logger.info("download peer=%s %s values=%d", client.peer, log_label, sent_count)
    return response
