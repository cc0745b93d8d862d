"""The read-ahead policy, and its use by `Generator` and `default_rng`."""

import pytest

from gaussstream import Generator, default_rng, generator
from gaussstream.pipeline.read_ahead import choose_read_ahead_size
from gaussstream.rng import positions


@pytest.mark.parametrize("count", [1, 10, 100, 11_999])
def test_sequential_reads_grow_the_buffer_to_its_limit_in_multiples_of_count(count):
    start, end, sizes = 0, 0, []
    for _ in range(8):
        sizes.append(choose_read_ahead_size(end, count, start, end))
        start, end = end, end + sizes[-1]
    assert sizes == sorted(sizes)
    assert all(size % count == 0 for size in sizes)
    assert sizes[0] <= max(count, 64)
    assert 32_768 - count < sizes[-1] <= 32_768


@pytest.mark.parametrize(("offset", "expected"), [(999, 64), (1000, 4000), (2064, 4000), (2065, 64)])
def test_a_seek_resets_the_size_but_a_short_gap_does_not(offset, expected):
    assert choose_read_ahead_size(offset, 1, 1000, 2000) == expected


@pytest.mark.parametrize(
    ("module", "create_source"), [(generator, Generator), (positions, default_rng)], ids=["Generator", "default_rng"]
)
def test_small_reads_refill_the_buffer_rarely(module, create_source, monkeypatch):
    sizes = []

    def record_size(*args):
        sizes.append(choose_read_ahead_size(*args))
        return sizes[-1]

    monkeypatch.setattr(module, "choose_read_ahead_size", record_size)
    source = create_source(1)
    for _ in range(5000):
        source.standard_normal()
    assert sizes == [64, 256, 1024, 4096]
