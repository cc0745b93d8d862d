"""Injects KeyboardInterrupt at every call and return of a read."""

import itertools
import sys
from pathlib import Path

import numpy as np

from gaussstream import Generator
from tests.support.helpers import assert_bitwise_equal

_TESTS_DIRECTORY = str(Path(__file__).parents[2])

# Each case has the stream's fields, the row count of one read, and the read function.
READS = {
    "float": ({}, 1, next),
    "row": ({"shape": 3}, 1, lambda s: next(s.rows())),
    "small": ({}, 7, lambda s: s.take(7)),
    "large": ({}, 300_000, lambda s: s.take(300_000)),
    "chunk": ({}, 20_000, lambda s: next(s.chunks(20_000))),
    "cov": ({"cov": [[2, 1], [1, 2]], "antithetic": True}, 7000, lambda s: s.take(7000)),
    "small fill": ({}, 7, lambda s: s.fill(np.empty(7))),
    "strided fill": ({}, 70_000, lambda s: s.fill(np.empty(140_000)[::2])),
    "standard_normal": ({}, 1, lambda s: s.standard_normal()),
    "standard_normal array": ({}, 6, lambda s: s.standard_normal(6)),
    "standard_normal out": ({}, 6, lambda s: s.standard_normal(dtype="f", out=np.empty(6, "f"))),
    "normal": ({}, 1, lambda s: s.normal(1.0, 2.0)),
    "normal array": ({}, 6, lambda s: s.normal([1, 2], 2, (3, 2))),
}


def inject_interrupt(read, source, event_index):
    """Raise at the call or return with this index. Return whether it was reached, and whether the read finished."""
    event_counter, depth, is_finished = itertools.count(), 0, False

    def profile_event(frame, event, _):
        nonlocal depth, is_finished
        if frame.f_code.co_filename.startswith(_TESTS_DIRECTORY):
            return
        depth += {"call": 1, "return": -1}.get(event, 0)
        if next(event_counter) == event_index:
            is_finished = depth == 0 and frame.f_code.co_name not in ("rows", "chunks")
            raise KeyboardInterrupt

    sys.setprofile(profile_event)
    try:
        read(source)
    except KeyboardInterrupt:
        return True, is_finished
    finally:
        sys.setprofile(None)
    return next(event_counter) > event_index, True  # An exception that is raised in a finalizer is suppressed.


def check_every_interrupt_point(source, fields, row_count, read, repeat_count):
    for event_index in itertools.count():
        source.take(2 + event_index % 2 * 20_000)
        for _ in range(repeat_count):
            read(source)
        start_position = source.position
        was_interrupted, is_finished = inject_interrupt(read, source, event_index)
        assert source.position == start_position + row_count * is_finished
        position = source.position
        assert_bitwise_equal(source.take(5), Generator(1, position=position, **fields).take(5))
        if not was_interrupted and event_index > 2:
            return


# Small reads are batched after 16 repeats.
CASES = [(name, n) for name, (_, row_count, _) in READS.items() for n in ([0, 16, 20, 32] if row_count < 10 else [0])]
