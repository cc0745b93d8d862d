"""Real processes and sockets for the tests, all on loopback."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import msgpack
import numpy as np
import psutil
import pytest
import websockets
from hypothesis import settings
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
JS_CLIENT = ROOT / "clients/js"
COMMAND = [sys.executable, "-m", "gaussstream"]


def assert_bitwise_equal(actual, expected):
    """Assert that the shapes, dtypes and bytes are equal."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)
        pytest.fail("the arrays compare equal but their bytes differ, as for 0.0 and -0.0")


def scale_example_count(count):
    """Hypothesis's max_examples: `count`, or three times that with --long."""
    return count * settings().max_examples // 100


def find_program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")


def run_command(*command, status=0, env=None, **options):
    options.setdefault("text", True)
    result = subprocess.run(list(map(str, command)), capture_output=True, env=os.environ | (env or {}), **options)
    assert result.returncode == status, result.stderr or result.stdout
    return result


def run_cli(*args, **options):
    return run_command(*COMMAND, *args, **options)


def run_python(code, *args, **options):
    return run_command(sys.executable, "-W", "error", "-c", code, *args, **options)


def build_node_command(code, *args):
    """The command must run in JS_CLIENT. `code` can use `gs`, `connect`, `assert` and `args`."""
    if not (JS_CLIENT / "dist/node.js").exists():
        pytest.skip("the JavaScript client is not built: it needs Node 20 and `make js`")
    prelude = 'import * as gs from "gaussstream-client"; import assert from "node:assert/strict";'
    prelude += "const { connect } = gs, args = process.argv.slice(1);"
    return [find_program("node"), "--input-type=module", "-e", prelude + code, *map(str, args)]


def run_node(code, *args, **options):
    return run_command(*build_node_command(code, *args), cwd=JS_CLIENT, timeout=120, **options)


def extract_commit(commit, output_directory):
    """Write the source tree of `commit` to `output_directory`, and return that path."""
    archive = subprocess.run([find_program("git"), "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"commit {commit} is not in this checkout's git history")
    subprocess.run([find_program("tar"), "-x", "-C", output_directory], input=archive.stdout, check=True)
    return output_directory


def extract_snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def parse_port(url):
    return int(url.rpartition(":")[2])


def to_http_url(url):
    return url.replace("ws", "http", 1)


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"condition was still false after timeout={timeout} s"
        time.sleep(0.01)


async def async_wait_until(condition):
    await asyncio.to_thread(wait_until, condition)


def fetch_metrics(url):
    """Return the metrics, keyed by error code or by name without the prefix. Prometheus's client parses them."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(to_http_url(url) + "/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
        samples = [sample for family in families for sample in family.samples]
    return {sample.labels.get("code") or sample.name.removeprefix("gaussstream_"): sample.value for sample in samples}


class ServerProcess:
    """`gaussstream serve`, which can be killed and started again on the same port."""

    def __init__(self, *flags, port=0, command=COMMAND, env=None, **options):
        self._command, self.port = [*command, "serve", *map(str, flags)], port
        self._options = options | {"env": os.environ | (env or {}), "start_new_session": True}

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile()
        self.start()
        return self

    def __exit__(self, *_):
        if "COVERAGE_PROCESS_CONFIG" in os.environ:  # coverage.py writes no data after SIGKILL.
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
        self.kill()
        with self._log:
            assert "Traceback" not in self.log

    def start(self):
        command = [*self._command, "--port", str(self.port)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=self._log, text=True, **self._options)
        with self.process.stdout as lines:
            line = lines.readline()
        assert re.fullmatch(r"listening on wss?://\S+:\d+\n", line), self.log
        self.url = line.split()[-1]
        self.port = parse_port(self.url)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @property
    def resident_bytes(self):
        return psutil.Process(self.process.pid).memory_info().rss


class ProtocolClient:
    """A protocol client that shares no code with gaussstream_client."""

    def __init__(self, url, **options):
        self._connect = websockets.connect(url + "/v1/stream", proxy=None, ping_interval=None, **options)

    async def __aenter__(self):
        self.socket = await self._connect
        return self

    async def __aexit__(self, *_):
        self.socket.transport.abort()
        await self.socket.wait_closed()

    async def send(self, message_type, **fields):
        await self.socket.send(msgpack.packb({"type": message_type, **fields}))

    async def receive(self):
        return msgpack.unpackb(await self.socket.recv())

    async def subscribe(self, **fields):
        await self.send("subscribe", **{"seed": 1} | fields)
        return await self.receive()

    async def take(self, n):
        await self.send("request", n=n)
        data = b""
        while len(data) < 8 * n:
            data += (await self.receive())["data"]
        return np.frombuffer(data)

    async def receive_error(self):
        while (message := await self.receive())["type"] != "error":
            pass
        return message


HANDSHAKE = (
    b"GET /v1/stream HTTP/1.1\r\nHost: test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def encode_frame(payload, declared_length=None):
    """Return a binary client frame with a zero mask. `declared_length` overrides the length in its header."""
    size = len(payload) if declared_length is None else declared_length
    length = bytes([0x80 + size]) if size < 126 else b"\xfe" + size.to_bytes(2) if size < 2**16 else None
    return b"\x82" + (length or b"\xff" + size.to_bytes(8)) + bytes(4) + payload


def open_raw_websocket(url):
    """Return a socket that has completed the WebSocket handshake, for sending data that no library would send."""
    sock = socket.create_connection(("127.0.0.1", parse_port(url)), timeout=30)
    sock.sendall(HANDSHAKE)
    header = b""
    while not header.endswith(b"\r\n\r\n"):
        header += sock.recv(4096) or pytest.fail("the server closed the connection during the handshake")
    assert header.startswith(b"HTTP/1.1 101")
    return sock


def open_stalled_client(url):
    """Return a socket that has granted a credit of 2**50 values and never reads."""
    sock = open_raw_websocket(url)
    sock.sendall(encode_frame(msgpack.packb({"type": "subscribe", "seed": 1, "request": 2**50})))
    return sock


class Relay:
    """A TCP relay that can abort a connection after an exact number of bytes from the server."""

    def __init__(self, url, abort_offsets=()):
        self._port, self.abort_offsets, self.abort_count, self.connection_count, self._tasks = (
            parse_port(url),
            list(abort_offsets),
            0,
            0,
            set(),
        )
        self.is_stalled = False

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"ws://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._server.wait_closed()

    async def _serve(self, client_reader, client_writer):
        self._tasks.add(asyncio.current_task())
        self.connection_count += 1
        writers, pump_tasks = [client_writer], []
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
            writers.append(writer)
            pump_tasks = [
                asyncio.create_task(self._pump(*direction))
                for direction in [(client_reader, writer, []), (reader, client_writer, self.abort_offsets)]
            ]
            await asyncio.wait(pump_tasks, return_when=asyncio.FIRST_COMPLETED)
        except (OSError, asyncio.CancelledError):
            pass
        finally:
            for writer in writers:
                writer.transport.abort()
            for pump_task in pump_tasks:
                pump_task.cancel()

    async def _pump(self, reader, writer, abort_offsets):
        with contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                if self.is_stalled:
                    await asyncio.Event().wait()
                if abort_offsets and len(data) >= abort_offsets[0]:
                    writer.write(data[: abort_offsets.pop(0)])
                    self.abort_count += 1
                    return
                if abort_offsets:
                    abort_offsets[0] -= len(data)
                writer.write(data)
                await writer.drain()


def get_import_options(tree):
    """Return the run_command options with which a Python subprocess imports the project from `tree`."""
    return {"cwd": tree, "env": {"PYTHONPATH": f"{tree}{os.pathsep}{tree / 'clients/python'}"}}
