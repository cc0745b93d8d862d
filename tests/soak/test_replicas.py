"""Python, Node, C and Fortran clients read through nginx from two replicas, while faults are injected."""

import asyncio
import collections
import contextlib
import hashlib
import json
import random
import signal
import subprocess
from pathlib import Path

from gaussstream import Generator
from gaussstream_client import ConnectionFailed, connect
from tests.support.c_clients import LANGUAGES, NativeClient, NativeClientError
from tests.support.helpers import Relay, ServerProcess, async_wait_until
from tests.support.javascript import build_case_command
from tests.support.nginx import load_example_site, run_nginx

FAULTS = ["SIGKILL", "SIGTERM", "SIGSTOP", "abort"]
CHUNK_SIZE = 50_001
# More values than a client's window and socket buffers store, so reading them proves that its connection works.
PROGRESS_VALUE_COUNT = 100 * CHUNK_SIZE
# Seconds between chunks while the test waits for a WebSocket client to advance.
ACTIVE_DELAY = 0.002


async def connect_with_retries(url):
    """The short timeout detects a stopped replica quickly, but a loaded machine can also exceed it."""
    while True:
        try:
            return await connect(url, seed=1, chunk_size=CHUNK_SIZE, timeout=1)
        except ConnectionFailed as error:
            if "within timeout" not in str(error):
                raise


def start_node_reader(url, idle_delay):
    module = Path(__file__).parent / "programs/replica_reader.mjs"
    options = {"seed": 2, "chunkSize": CHUNK_SIZE, "timeout": 1}
    command = build_case_command(module, "readUntilInputCloses", url, options, ACTIVE_DELAY, idle_delay)
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


class NativeReader:
    """A C or Fortran client. It has a separate relay, so that its aborts and connections are counted separately."""

    def __init__(self, language, seed, relay):
        self.language = language
        self.seed = seed
        self.relay = relay
        self.hasher = hashlib.sha256()
        self.client = None
        while not self.client:
            try:
                self.client = NativeClient(language, relay.url, {"seed": seed}, timeout=1)
            except NativeClientError as error:
                if "within timeout" not in str(error):
                    raise

    def read_past_faults(self):
        """Read beyond any pending abort. Between calls the client is idle, and its socket buffer is full."""
        target_position = self.client.position + PROGRESS_VALUE_COUNT
        while self.client.position < target_position or self.relay.abort_offsets:
            self.hasher.update(self.client.take(250_001))


def compute_expected_digest(seed, count):
    generator, hasher = Generator(seed), hashlib.sha256()
    while generator.position < count:
        hasher.update(generator.take(min(count - generator.position, 2**20)))
    return hasher.hexdigest()


def get_last_subscription_line(replica):
    """Log lines start with a timestamp, so the latest is the greatest."""
    return max((line for line in replica.log.splitlines() if " subscribed" in line), default="")


async def test_no_client_loses_a_value_when_replicas_fail(select_size, tmp_path):
    # The WebSocket clients read continuously. The short form slows them between checks, which saves CPU time.
    idle_delay = select_size(0.05, ACTIVE_DELAY)
    rng = random.Random(1)
    hasher = hashlib.sha256()
    fault_counts = collections.Counter()
    async with contextlib.AsyncExitStack() as stack:
        replicas = [stack.enter_context(ServerProcess()) for _ in range(2)]
        balancer_url = stack.enter_context(run_nginx(tmp_path, load_example_site(replicas)))
        relay = await stack.enter_async_context(Relay(balancer_url))
        native_readers = []
        for seed, language in enumerate(LANGUAGES, 3):
            native_relay = await stack.enter_async_context(Relay(balancer_url))
            native_readers.append(await asyncio.to_thread(NativeReader, language, seed, native_relay))
            stack.enter_context(native_readers[-1].client)
        node_process = stack.enter_context(start_node_reader(relay.url, idle_delay))
        stack.callback(node_process.kill)
        stream = await connect_with_retries(relay.url)
        stack.push_async_callback(stream.close)

        target_position = 0

        async def hash_chunks():
            async for chunk in stream:
                hasher.update(chunk)
                await asyncio.sleep(ACTIVE_DELAY if stream.position <= target_position else idle_delay)

        async def advance_websocket_clients():
            nonlocal target_position
            target_position = stream.position + PROGRESS_VALUE_COUNT
            print(PROGRESS_VALUE_COUNT // CHUNK_SIZE, file=node_process.stdin, flush=True)
            assert await asyncio.to_thread(node_process.stdout.readline) == "\n"
            await async_wait_until(lambda: stream.position > target_position or read_task.done())

        async def advance_all_clients():
            await advance_websocket_clients()
            # Sequentially, because round-robin balancing could route one of them to a stopped replica every time.
            for reader in native_readers:
                await asyncio.to_thread(reader.read_past_faults)

        read_task = asyncio.create_task(hash_chunks())
        await advance_all_clients()
        for fault_index in range(select_size(4, 200)):
            fault = FAULTS[fault_index % len(FAULTS)]
            # The replica that accepted the latest subscription is certain to have a client.
            target_replica = max(replicas, key=get_last_subscription_line)
            connection_count = relay.connection_count
            if fault == "abort":
                for target_relay in relay, *(reader.relay for reader in native_readers):
                    target_relay.abort_offsets.append(rng.randrange(1, 2_000_000))
            else:
                target_replica.process.send_signal(getattr(signal, fault))
            await advance_websocket_clients()  # A client notices a fault only after it has drained its buffer.
            await async_wait_until(lambda previous_count=connection_count: relay.connection_count > previous_count)
            await advance_all_clients()
            if fault == "SIGSTOP":
                target_replica.process.send_signal(signal.SIGCONT)
            elif fault != "abort":
                await asyncio.to_thread(target_replica.process.wait)
                await asyncio.to_thread(target_replica.start)
            fault_counts[fault] += 1

        assert read_task.cancel()
        node_process.stdin.close()
        node_count, node_digest = await asyncio.to_thread(json.load, node_process.stdout)
    assert hasher.hexdigest() == compute_expected_digest(1, stream.position)
    assert node_digest == compute_expected_digest(2, node_count)
    print(f"\n{dict(fault_counts)}, {relay.connection_count} connections")
    print(f"Python read {stream.position:,} values, and Node read {node_count:,}")
    for reader in native_readers:
        assert reader.hasher.hexdigest() == compute_expected_digest(reader.seed, reader.client.position)
        assert reader.relay.connection_count > reader.relay.abort_count == fault_counts["abort"]
        print(
            f"{reader.language} read {reader.client.position:,} values over {reader.relay.connection_count} connections"
        )
