"""The blocking client's connection runs on a background thread: it prefetches, and signals can interrupt a read."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gaussstream import Generator
from gaussstream_client import sync
from tests.support.helpers import ServerProcess, fetch_metrics, run_command, wait_until

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="module")
def module_server():
    with ServerProcess() as server:
        yield server


@pytest.fixture
def server(module_server):
    """A server with no other clients, which a test may suspend."""
    yield module_server
    module_server.process.send_signal(signal.SIGCONT)


def test_the_client_prefetches_between_reads(server):
    initial_count = fetch_metrics(server.url)["values_total"]
    with sync.connect(server.url, window=2**22) as stream:
        stream.take(10**6)
        wait_until(lambda: fetch_metrics(server.url)["values_total"] - initial_count > 1_350_000)


def test_sigint_interrupts_a_blocked_read_and_loses_no_value(server):
    command = [sys.executable, PROGRAMS / "interrupted_read.py", server.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        assert client.stdout.readline() == "connected\n"
        server.process.send_signal(signal.SIGSTOP)
        print(file=client.stdin, flush=True)
        assert client.stdout.readline() == "reading\n"
        with pytest.raises(subprocess.TimeoutExpired):
            client.wait(0.3)
        client.send_signal(signal.SIGINT)
        assert client.stdout.readline() == "0\n"
        server.process.send_signal(signal.SIGCONT)
        assert float(client.stdout.readline()) == Generator(1).take(10**5)[-1]


def test_a_signal_handler_may_close_a_stream_during_a_blocked_read(server):
    command = [sys.executable, "-W", "error", PROGRAMS / "close_in_signal_handler.py", server.url, server.process.pid]
    assert run_command(*command, timeout=60).stdout.split() == ["0", "closed"]
