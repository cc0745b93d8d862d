"""Dispatches each HTTP request to its handler, and converts errors to JSON responses."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError, LineTooLong

from gaussstream_client.protocol.messages import PATH

from .context import ServerContext, get_client_socket
from .download import handle_download
from .errors import RequestError, create_internal_error
from .logs import logger
from .session import handle_websocket

_Handler = Callable[[ServerContext, web.BaseRequest], Awaitable[web.StreamResponse]]
_http_logger = logging.getLogger("gaussstream.http")


async def _handle_health(context: ServerContext, request: web.BaseRequest) -> web.Response:
    return web.Response(text="ok\n")


async def _handle_metrics(context: ServerContext, request: web.BaseRequest) -> web.Response:
    return web.Response(text=context.metrics.render_text(), headers={"Content-Type": "text/plain; version=0.0.4"})


async def _handle_preflight(context: ServerContext, request: web.BaseRequest) -> web.Response:
    headers = {
        "Access-Control-Allow-Methods": "GET, HEAD, POST",
        "Access-Control-Allow-Headers": "Authorization, Content-Type, Range, If-Range, If-Match, If-None-Match",
    }
    return web.Response(status=204, headers=headers)


_ROUTES: dict[str, dict[str, _Handler]] = {
    PATH: {"GET": handle_websocket},
    "/v1/normals": {
        "GET": handle_download,
        "HEAD": handle_download,
        "POST": handle_download,
        "OPTIONS": _handle_preflight,
    },
    "/healthz": {"GET": _handle_health, "HEAD": _handle_health},
    "/metrics": {"GET": _handle_metrics, "HEAD": _handle_metrics},
}


def _resolve_handler(context: ServerContext, request: web.BaseRequest) -> _Handler:
    origin = request.headers.get("Origin")
    if origin and not context.access_policy.is_origin_allowed(origin):
        raise RequestError("forbidden", f"Origin {origin[:80]!a} is not listed in the server's --allow-origin")
    handlers = _ROUTES.get(request.path)
    if not handlers:
        raise RequestError("protocol", f"unknown URL path; the valid paths are {', '.join(_ROUTES)}", status=404)
    if request.method not in handlers:
        allowed_methods = ", ".join(handlers)
        message = f"method {request.method[:20]} is not allowed; {request.path} accepts only {allowed_methods}"
        raise RequestError("protocol", message, status=405, headers={"Allow": allowed_methods})
    if (expect := request.headers.get("Expect", "")).lower() not in ("", "100-continue"):
        raise RequestError("protocol", f"Expect is {expect[:40]!a}; only 100-continue is supported", status=417)
    return handlers[request.method]


def _create_error_response(request: web.BaseRequest, error: RequestError) -> web.Response:
    get_client_socket(request).record_error(error)
    headers = {"Cache-Control": "no-store", **error.headers}
    if error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return web.json_response(error.to_dict(), status=error.status, headers=headers)


async def _dispatch_request(context: ServerContext, request: web.BaseRequest) -> web.StreamResponse:
    client = get_client_socket(request)
    try:
        response = await _resolve_handler(context, request)(context, request)
    except RequestError as error:
        response = _create_error_response(request, error)
    except ConnectionError:
        raise
    except Exception:
        logger.exception("unhandled exception while serving peer=%s", client.peer)
        response = _create_error_response(request, create_internal_error())
        if request.writer.output_size:  # A response is partly sent, so only an abort can signal the failure.
            client.abort()
            raise ConnectionResetError from None
    finally:
        client.connection.release_resources()
    if not response.prepared:
        context.add_cors_headers(request, response)
    if not request.content.is_eof():
        client.connection.discard_input()
        response.force_close()
    return response


async def handle_request(context: ServerContext, request: web.BaseRequest) -> web.StreamResponse:
    try:
        return await _dispatch_request(context, request)
    except ConnectionError:
        return web.Response(status=499)  # The client has disconnected, so this is never sent.


class HttpProtocol(web.RequestHandler):
    """One socket's HTTP handler. aiohttp's own would log and echo a malformed line, which may contain a token."""

    def __init__(self, server: web.Server) -> None:
        # The access log is disabled because it would print query strings.
        loop = asyncio.get_running_loop()
        super().__init__(server, loop=loop, access_log=None, logger=_http_logger, auto_decompress=False)  # type: ignore[arg-type]

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        if isinstance(exc, LineTooLong):
            reason = f"the URL or a header exceeds {self.max_line_size} bytes; send long fields as JSON with POST"
        elif isinstance(exc, HttpProcessingError):
            reason = f"malformed HTTP request: {type(exc).__name__}"
        else:
            return super().handle_error(request, status, exc, message)
        response = _create_error_response(request, RequestError("protocol", reason))
        response.force_close()
        return response
