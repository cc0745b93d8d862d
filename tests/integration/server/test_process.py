"""`gaussstream serve` as a process: signals, workers, metrics and start-up."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import socket
import sys

import numpy as np
import psutil
import pytest

from gaussstream import GaussStreamError, Generator, serve
from gaussstream.pipeline import builder
from gaussstream.server import process, selftest
from gaussstream.server.config import Config
from gaussstream_client import sync
from tests.integration.server import read_program
from tests.support.helpers import (
    HANDSHAKE,
    ROOT,
    ProtocolClient,
    ServerProcess,
    assert_bitwise_equal,
    fetch_metrics,
    open_stalled_client,
    parse_port,
    run_cli,
    wait_until,
)


def get_worker_pids(server):
    return [int(pid) for pid in re.findall(r"started worker=\d+ pid=(\d+)", server.log)]


def install_sitecustomize(directory, program_name):
    """Return an environment in which every Python process first runs the program."""
    (directory / "sitecustomize.py").write_text(read_program(program_name))
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))}


@pytest.mark.parametrize(("worker_count", "process_count"), [(1, 1), (2, 3)])
async def test_sigterm_notifies_clients_and_exits_promptly_despite_stalled_peers(tmp_path, worker_count, process_count):
    env = install_sitecustomize(tmp_path, "log_tracked_objects.py")
    with ServerProcess("--workers", worker_count, env=env) as server, open_stalled_client(server.url):
        with socket.create_connection(("127.0.0.1", server.port)) as download:
            download.sendall(b"GET /v1/normals?count=1e12&format=raw HTTP/1.0\r\n\r\n")
            async with ProtocolClient(server.url) as client:
                await client.subscribe()
                wait_until(lambda: fetch_metrics(server.url)["connections"] == 3)
                server.process.terminate()
                error = await client.receive_error()
                assert await asyncio.to_thread(server.process.wait, 25) == 0
        assert (error["code"], error["retry"]) == ("shutdown", True)
        assert not any(map(psutil.pid_exists, get_worker_pids(server)))
        # A final garbage collection of every object would use most of the shutdown's CPU time.
        object_counts = [int(count) for count in re.findall(r"tracked objects: (\d+)", server.log)]
    assert len(object_counts) == process_count
    assert max(object_counts) < 10_000


@contextlib.contextmanager
def open_half_closed_tls_socket(server, pki):
    """The socket has exchanged WebSocket Close frames, and remains open."""
    with pki.context.wrap_socket(
        socket.create_connection(("127.0.0.1", server.port)), server_hostname="localhost"
    ) as sock:
        sock.sendall(HANDSHAKE)
        assert sock.recv(4096).startswith(b"HTTP/1.1 101")
        sock.sendall(b"\x88\x80" + bytes(4))
        assert sock.recv(4096).startswith(b"\x88")
        yield sock


def test_a_half_closed_tls_connection_is_aborted_and_does_not_delay_shutdown(pki, tmp_path):
    env = install_sitecustomize(tmp_path, "disable_tls_shutdown_timeout.py")
    with ServerProcess("--tls-cert", pki.cert, "--tls-key", pki.key, env=env) as server:
        server_process = psutil.Process(server.process.pid)
        initial_fd_count = server_process.num_fds()
        with open_half_closed_tls_socket(server, pki):
            wait_until(lambda: server_process.num_fds() == initial_fd_count)
        with open_half_closed_tls_socket(server, pki):
            server.process.terminate()
            assert server.process.wait(25) == 0


def test_workers_share_a_port_and_metrics_and_are_restarted():
    with ServerProcess("--workers", 2) as server, contextlib.ExitStack() as stack:
        streams, (first_pid, second_pid) = [], get_worker_pids(server)
        for suspended_pid in first_pid, second_pid:  # Suspending one worker routes three streams to the other.
            os.kill(suspended_pid, signal.SIGSTOP)
            wait_until(lambda pid=suspended_pid: psutil.Process(pid).status() == psutil.STATUS_STOPPED)
            streams += [stack.enter_context(sync.connect(server.url, seed=1, window=8)) for _ in range(3)]
            os.kill(suspended_pid, signal.SIGCONT)
        wait_until(lambda: fetch_metrics(server.url)["values_total"] == 6)
        assert {fetch_metrics(server.url)["connections"] for _ in range(20)} == {6}

        os.kill(first_pid, signal.SIGKILL)
        wait_until(lambda: fetch_metrics(server.url)["worker_restarts_total"] == 1)
        assert (fetch_metrics(server.url)["connections"], fetch_metrics(server.url)["subscriptions_total"]) == (3, 6)
        os.kill(second_pid, signal.SIGKILL)
        for stream in streams:
            assert_bitwise_equal(stream.take(50), Generator(1).take(50))
        wait_until(lambda: len(get_worker_pids(server)) == 4)


def test_workers_do_not_outlive_a_killed_supervisor():
    with ServerProcess("--workers", 2) as server:
        workers = [psutil.Process(pid) for pid in get_worker_pids(server)]
        server.process.kill()

        def has_exited(worker):
            with contextlib.suppress(psutil.NoSuchProcess):
                return worker.status() == psutil.STATUS_ZOMBIE
            return True

        wait_until(lambda: all(map(has_exited, workers)))


def test_a_port_in_use_is_reported(url):
    assert "Address already in use" in run_cli("serve", "--port", parse_port(url), status=2).stderr


@pytest.fixture
def inject_bit_flip(monkeypatch):
    def patch_stage(stage):
        fill = stage.fill

        def fill_with_bit_flip(self, offset, out):
            fill(self, offset, out)
            out.view("u1")[0] ^= 1

        monkeypatch.setattr(stage, "fill", fill_with_bit_flip)
        monkeypatch.setattr(selftest, "_checked", set())

    return patch_stage


async def test_a_bit_flip_in_the_default_kernel_prevents_startup(inject_bit_flip):
    inject_bit_flip(builder.NoiseSource)
    with pytest.raises(GaussStreamError, match="known answer"):
        await serve(port=0).__aenter__()


async def test_a_kernel_is_checked_before_its_first_use(inject_bit_flip):
    inject_bit_flip(builder.Correlate)
    async with serve(port=0) as server, ProtocolClient(server.url) as client:
        assert "known answer" in (await client.subscribe(cov=np.eye(2).tobytes()))["message"]


def test_the_descriptor_limit_is_raised_where_the_hard_limit_is_infinite_but_capped(tmp_path):
    env = install_sitecustomize(tmp_path, "emulate_macos_limits.py")
    result = run_cli("serve", "--max-connections", 20_000, env=env, status=2)
    assert f"at most {10_240 - 512 - 64} " in result.stderr


def test_serve_and_demo_on_a_loop_without_signal_handlers(tmp_path):
    env = install_sitecustomize(tmp_path, "emulate_windows_loop.py")
    assert "Monte Carlo" in run_cli("demo", "-n", 1000, env=env).stdout
    with ServerProcess(env=env) as server, sync.connect(server.url, seed=1) as stream:
        assert_bitwise_equal(stream.take(9), Generator(1).take(9))
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(25) == 0


def test_multiple_workers_are_rejected_on_windows(monkeypatch):
    with pytest.raises(ValueError, match="must be 1 on Windows"), monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        process.run_server(Config(port=0), worker_count=2)


def test_a_read_only_install_compiles_and_logs_a_message(tmp_path):
    for package in ROOT / "gaussstream", ROOT / "clients/python/gaussstream_client":
        shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not apply to root, so each cache directory's path is occupied by a regular file.
    (blocking_file := tmp_path / "gaussstream/kernel/backends/cpu/__pycache__").touch()
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocking_file))
    with ServerProcess(command=[sys.executable, "-B", "-m", "gaussstream"], env=env, cwd=tmp_path) as server:
        with sync.connect(server.url, seed=1) as stream:
            assert_bitwise_equal(stream.take(9), Generator(1).take(9))
        assert "compiling the kernel" in server.log
    assert not list(tmp_path.rglob("*.nbi"))
    with ServerProcess() as cached_server:
        assert "compiling" not in cached_server.log
