"""Reads that are interrupted by real signals at random times."""

import contextlib
import itertools
import random
import signal
import threading

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream_client import sync
from tests.support.helpers import assert_bitwise_equal


@pytest.mark.parametrize("is_remote", [False, True])
def test_signal_handlers_lose_and_repeat_no_values(url, select_size, is_remote):
    """Most handlers raise. The others perform a nested read, and store its values."""
    required_count, main_thread_id = select_size(400, 20_000), threading.get_ident()
    rng, stop_event = random.Random(1), threading.Event()
    read_functions = [
        lambda s: s.take(7),
        lambda s: s.take(300_000),
        lambda s: s.take(5001),
        lambda s: s.fill(np.empty(20_001)),
    ]
    is_armed, interrupt_count, nested_reads = False, 0, []

    def handle_signal(*_):
        nonlocal is_armed, interrupt_count
        if is_armed:
            is_armed = False
            if not nested_reads and rng.random() < 0.2:
                nested_reads.append((stream.position, stream.take(3)))
                return
            interrupt_count += 1
            raise KeyboardInterrupt

    def send_signals():
        while not stop_event.wait(rng.random() / 2000):
            signal.pthread_kill(main_thread_id, signal.SIGUSR1)

    previous_handler, sender_thread = (
        signal.signal(signal.SIGUSR1, handle_signal),
        threading.Thread(target=send_signals),
    )
    with sync.connect(url, seed=1) if is_remote else contextlib.nullcontext(Generator(1)) as stream:
        sender_thread.start()
        try:
            for iteration in itertools.count():
                start_position, result, read = stream.position, (), read_functions[iteration % 4]
                nested_reads.clear()
                with contextlib.suppress(KeyboardInterrupt):
                    is_armed = True
                    result = read(stream)
                    is_armed = False
                chunks = [result] if len(result) else []
                for position, values in nested_reads:
                    chunks.insert(0 if position == start_position else 1, values)
                assert_bitwise_equal(
                    np.concatenate([[], *chunks]),
                    Generator(1, position=start_position).take(stream.position - start_position),
                )
                if interrupt_count >= required_count:
                    break
        finally:
            stop_event.set()
            sender_thread.join()
            signal.signal(signal.SIGUSR1, previous_handler)
    print(f"\n{interrupt_count:,} interrupts in {iteration:,} reads")
