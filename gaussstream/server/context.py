"""The state that all request handlers of one server share."""

import time
from typing import cast

from aiohttp import web

from .access import AccessPolicy
from .admission import AdmissionController
from .config import Config
from .descriptors import compute_connection_limits
from .metrics import Metrics
from .sockets import ClientSocket, SocketManager
from .stream_view import StreamViewFactory
from .workers import Scheduler


class ServerContext:
    def __init__(self, config: Config, metrics: Metrics) -> None:
        max_admitted, extra_socket_count = compute_connection_limits(config)
        self.config = config
        self.metrics = metrics
        self.access_policy = AccessPolicy(config)
        self.admission = AdmissionController(config, metrics, max_admitted, extra_socket_count, time.monotonic)
        self.socket_manager = SocketManager(self.admission)
        self.scheduler = Scheduler(self.socket_manager.open_sockets)
        self.view_factory = StreamViewFactory(self.admission, self.scheduler)

    def add_cors_headers(self, request: web.BaseRequest, response: web.StreamResponse) -> None:
        response.headers.update(self.access_policy.get_cors_headers(request.headers.get("Origin")))


def get_client_socket(request: web.BaseRequest) -> ClientSocket:
    client = request.transport and request.transport.get_protocol()
    if client is None:
        raise ConnectionResetError
    return cast(ClientSocket, client)
