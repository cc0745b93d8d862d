"""After an exception at any point of a blocking read, the next read returns the row at `position`."""

import time

import pytest

from gaussstream import Generator
from gaussstream_client import sync
from tests.support.helpers import assert_bitwise_equal
from tests.unit.client.interrupts import CASES, READS, check_every_interrupt_point, inject_interrupt

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.mark.parametrize(("name", "repeat_count"), CASES)
def test_an_interrupted_blocking_read_keeps_the_position_consistent(url, name, repeat_count):
    fields, row_count, read = READS[name]
    with sync.connect(url, seed=1, chunk_size=1, **fields) as stream:
        check_every_interrupt_point(stream, fields, row_count, read, repeat_count)


def test_an_interrupt_does_not_shift_buffered_values(url):
    with sync.connect(url, seed=1) as stream:
        for event_index in range(25):
            stream.take(500_000)
            time.sleep(0.02)
            inject_interrupt(lambda s: s.take(300_000), stream, event_index)
            position = stream.position
            assert_bitwise_equal(stream.take(300_000), Generator(1, position=position).take(300_000))
