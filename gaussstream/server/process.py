"""`gaussstream serve`: one process, or several on one listening socket, until SIGTERM or SIGINT."""

import asyncio
import gc
import multiprocessing
import signal
import socket
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from gaussstream_client.errors import GaussStreamError

from .access import create_listener, get_listener_url
from .app import Server
from .config import Config
from .descriptors import raise_descriptor_limit
from .logs import log_to_stderr, logger
from .metrics import ROW_BYTES, Metrics
from .selftest import check_default_kernel

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_STOP_TIMEOUT_SECONDS = 4.0


def run_server(config: Config, worker_count: int) -> None:
    if worker_count > 1 and sys.platform == "win32":
        raise ValueError(
            f"--workers is {worker_count}; it must be 1 on Windows, where processes cannot share a port (run replicas)"
        )
    raise_descriptor_limit()
    Server(config)  # Invalid settings and a faulty kernel raise here, once, before the port is bound.
    check_default_kernel()
    with create_listener(config) as listener:
        ready_message = f"listening on {get_listener_url(listener, config)}"
        if worker_count == 1:
            asyncio.run(_serve_until_stopped(Server(config, listener), lambda: print(ready_message, flush=True)))
        else:
            _supervise_workers(config, listener, worker_count, ready_message)
    logger.info("stopped")
    _prepare_to_exit()


def _prepare_to_exit() -> None:
    """Skip the garbage collector's final traversals of Numba's objects.

    They cost each process half a second of CPU, first the workers and then the supervisor. On a loaded machine that
    exceeds the documented shutdown time.
    """
    gc.freeze()


async def _serve_until_stopped(server: Server, on_ready: Callable[[], None]) -> None:
    stop_event = asyncio.Event()
    _set_on_signal(stop_event)
    _set_when_orphaned(stop_event)
    async with server:
        on_ready()
        await stop_event.wait()


def _set_on_signal(stop_event: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()

    def handle_signal(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop_event.set)

    for signal_number in _STOP_SIGNALS:
        try:
            loop.add_signal_handler(signal_number, stop_event.set)
        except NotImplementedError:  # On Windows.
            signal.signal(signal_number, handle_signal)


def _set_when_orphaned(stop_event: asyncio.Event) -> None:
    """A worker must not outlive a supervisor that was killed."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return
    loop = asyncio.get_running_loop()

    def handle_parent_exit() -> None:
        loop.remove_reader(parent.sentinel)
        stop_event.set()

    loop.add_reader(parent.sentinel, handle_parent_exit)


def _run_worker(
    config: Config, listener: socket.socket, metrics_table: Any, index: int, ready_sender: Connection, log_level: int
) -> None:
    log_to_stderr(log_level)
    server = Server(config, listener, Metrics(metrics_table, index))
    asyncio.run(_serve_until_stopped(server, lambda: ready_sender.send_bytes(b"")))
    _prepare_to_exit()


def _supervise_workers(config: Config, listener: socket.socket, worker_count: int, ready_message: str) -> None:
    spawn_context = multiprocessing.get_context("spawn")
    metrics_table = spawn_context.RawArray("b", worker_count * ROW_BYTES)
    ready_receiver, ready_sender = spawn_context.Pipe(duplex=False)
    signal_receiver, signal_sender = socket.socketpair()
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, lambda *_: signal_sender.send(b"!"))

    def start_worker(index: int) -> BaseProcess:
        log_level = logger.getEffectiveLevel()
        worker = spawn_context.Process(
            target=_run_worker, args=(config, listener, metrics_table, index, ready_sender, log_level)
        )
        worker.start()
        logger.info("started worker=%d pid=%d", index, worker.pid)
        return worker

    workers = [start_worker(index) for index in range(worker_count)]
    starting_count = worker_count
    try:
        while True:
            events = wait([signal_receiver, ready_receiver, *(worker.sentinel for worker in workers)])
            if signal_receiver in events:
                return
            if ready_receiver in events:
                ready_receiver.recv_bytes()
                starting_count -= 1
                if starting_count == 0:
                    print(ready_message, flush=True)
            for index, worker in enumerate(workers):
                if worker.sentinel in events:
                    worker.join()
                    if starting_count > 0:
                        raise GaussStreamError(f"worker {index} failed to start (exit status {worker.exitcode})")
                    logger.warning("exited worker=%d pid=%d status=%d", index, worker.pid, worker.exitcode)
                    Metrics(metrics_table, index).record_worker_restart()
                    workers[index] = start_worker(index)
    finally:
        listener.close()
        _stop_workers(workers)


def _stop_workers(workers: list[BaseProcess]) -> None:
    for worker in workers:
        worker.terminate()
    deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))
        worker.kill()
