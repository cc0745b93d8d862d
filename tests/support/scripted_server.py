"""An HTTP server for `/v1/normals` whose responses a test can modify."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from gaussstream import Generator

FIELDS = {"seed": 1, "shape": 4, "stop": 100}
VALUES = Generator(**FIELDS).take(100).ravel()


def _build_correct_response(path, byte_range):
    query = dict(parse_qsl(urlsplit(path).query))
    position = int(query.get("position", 0))
    checkpoint = Generator(**FIELDS).checkpoint()
    stream_headers = {"Shape": 4, "Dtype": "float64", "End": 100, "Seed": 1, "Algorithm": 1, "Position": position}
    response = SimpleNamespace(
        status=200, headers={f"Gaussstream-{name}": value for name, value in stream_headers.items()}
    )
    if query["format"] == "json":
        response.full_body = json.dumps({"values": [], "checkpoint": checkpoint}).encode()
    else:
        response.full_body = VALUES[4 * position : 4 * (position + int(query["count"]))].tobytes()
    response.body = response.full_body
    if byte_range:
        start_byte = int(byte_range.removeprefix("bytes=").removesuffix("-"))
        response.status = 206
        response.body = response.full_body[start_byte:]
        response.headers["Content-Range"] = (
            f"bytes {start_byte}-{len(response.full_body) - 1}/{len(response.full_body)}"
        )
    response.headers["Content-Length"] = len(response.body)
    return response


def _encode_response(response):
    headers = "".join(f"{name}: {value}\r\n" for name, value in response.headers.items() if value is not None)
    return f"HTTP/1.1 {response.status} OK\r\nConnection: close\r\n{headers}\r\n".encode() + response.body


def respond_correctly(response):
    return [_encode_response(response)]


def override_response(status=None, body=None, **headers):
    """Return a step that modifies the response. `body` is a function of the correct one. `_` in a header means `-`."""

    def step(response):
        response.status = status or response.status
        response.body = body(response) if body else response.body
        response.headers |= {name.replace("_", "-"): value for name, value in headers.items()}
        return respond_correctly(response)

    return step


def truncate_after(byte_count):
    return override_response(body=lambda response: response.body[:byte_count])


def respond_with(status, body=b"", **headers):
    return lambda _: respond_correctly(
        SimpleNamespace(status=status, body=body, headers={"Content-Length": len(body)} | headers)
    )


def respond_with_error(status, code, retry, message="scripted error"):
    return respond_with(status, json.dumps({"code": code, "message": message, "retry": retry}).encode())


@contextlib.contextmanager
def run_scripted_server(*steps):
    """Each step maps the correct response to one request to the byte chunks to send. The last step repeats.

    It also acts as a proxy, and then responds inside the tunnel itself.
    """
    requests = []
    tunnels = []

    class ScriptedHandler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            tunnels.append(self)
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.close_connection = False

        def do_POST(self):
            self.close_connection = True
            self.rfile.read(int(self.headers["Content-Length"]))
            step = steps[min(len(requests), len(steps) - 1)]
            requests.append(self.headers)
            with contextlib.suppress(ConnectionError):
                for chunk in step(_build_correct_response(self.path, self.headers["Range"])):
                    self.wfile.write(chunk)

    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests, tunnels=tunnels)
        finally:
            server.shutdown()
