"""After an exception at any point of a Generator's read, the next read returns the row at `position`."""

import itertools

import numpy as np
import pytest

from gaussstream import Generator
from tests.support.helpers import assert_bitwise_equal
from tests.unit.client.interrupts import CASES, READS, check_every_interrupt_point, inject_interrupt

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.mark.parametrize(("name", "repeat_count"), CASES)
def test_an_interrupted_local_read_keeps_the_position_consistent(name, repeat_count):
    fields, row_count, read = READS[name]
    check_every_interrupt_point(Generator(1, **fields), fields, row_count, read, repeat_count)


def test_an_interrupted_threaded_fill_stops_writing():
    g, out = Generator(1), np.empty(2**19)
    g.fill(out, threads=3)
    for event_index in itertools.count():
        start_position = g.position
        was_interrupted, is_finished = inject_interrupt(lambda s: s.fill(out, threads=3), g, event_index)
        out[:] = 0
        assert g.position == start_position + out.size * is_finished
        assert_bitwise_equal(g.take(5), Generator(1, position=start_position + out.size * is_finished).take(5))
        assert not out.any()
        if not was_interrupted:
            break
