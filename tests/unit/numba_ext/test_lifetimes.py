"""In compiled code, readers stay in their thread and their call, and a recorded error leaks no arguments or results."""

import gc
import sys
import tracemalloc

import numba
import numpy as np
import pytest
from numba import types
from numba.core.errors import TypingError
from numba.experimental import structref
from numba.typed import Dict, List

from gaussstream import Generator
from gaussstream.numba_ext import records
from tests.support.helpers import assert_bitwise_equal


@structref.register
class WrapperType(types.StructRef):
    pass


class Wrapper(structref.StructRefProxy):
    pass


structref.define_proxy(Wrapper, WrapperType, ["item"])


@numba.njit
def create_list(r):
    return [r]


@numba.njit
def create_typed_list(r):
    readers = List()
    readers.append(r)
    return readers


@numba.njit
def create_dict(r):
    readers = Dict()
    readers[0] = r
    return readers


@numba.njit
def create_struct(r):
    return Wrapper(r)


@numba.njit
def read_first(readers):
    return next(readers[0])


@numba.njit
def read_item(wrapper):
    return next(wrapper.item)


CONTAINERS = {
    "list": (create_list, read_first),
    "typed list": (create_typed_list, read_first),
    "dict": (create_dict, read_first),
    "struct": (create_struct, read_item),
}


@pytest.mark.parametrize(("create_container", "read_value"), CONTAINERS.values(), ids=CONTAINERS)
def test_a_container_of_readers_works_only_in_serial_code(create_container, read_value):
    def read_values(g, out):
        container = create_container(g.at(0))
        for i in numba.prange(len(out)):
            out[i] = read_value(container)
        return out

    assert_bitwise_equal(numba.njit(read_values)(Generator(1), np.empty(9)), Generator(1).take(9))
    with pytest.raises(TypingError, match="cannot share a reader"):
        numba.njit(parallel=True)(read_values)(Generator(1), np.empty(9))


def test_a_parallel_comprehension_cannot_share_a_list_of_readers():
    @numba.njit(parallel=True)
    def read_values(g):
        readers = [g.at(0)]
        return np.array([next(readers[0]) for _ in range(9)])

    with pytest.raises(TypingError, match="cannot share a reader"):
        read_values(Generator(1))


def test_a_parallel_loop_can_create_and_share_readers_within_one_iteration():
    @numba.njit(parallel=True)
    def read_values(g, out):
        unshared = [g.at(0)]
        for i in numba.prange(len(out)):
            readers = [g.at(3 * i)]
            for j in numba.prange(3):
                out[i, j] = next(readers[0])
        return next(unshared[0])

    out = np.empty((50, 3))
    assert read_values(Generator(1), out) == Generator(1)[0]
    assert_bitwise_equal(out.ravel(), Generator(1).take(150))


@pytest.mark.parametrize(
    "function",
    [
        lambda g: create_typed_list(g.at(0)),
        lambda g: (1, [create_typed_list(g.at(0))]),
        lambda g: create_dict(g.at(0)),
        lambda g: create_struct(g.at(0)),
        lambda g: create_struct(g),
    ],
)
def test_an_opaque_container_cannot_be_returned(function):
    with pytest.raises(TypingError, match="cannot outlive its call"):
        numba.njit(function)(Generator(1))


def test_an_opaque_container_cannot_enter_object_mode():
    @numba.njit
    def count_readers(g):
        readers = create_typed_list(g.at(0))
        with numba.objmode(count="int64"):
            count = len(readers)
        return count

    with pytest.raises(TypingError, match="cannot outlive its call"):
        count_readers(Generator(1))


@pytest.mark.parametrize("function", [lambda g: [g.at(0)], lambda g: (g.at(0), 1)])
def test_a_list_or_tuple_of_readers_can_be_returned_only_to_compiled_code(function):
    create_readers = numba.njit(function)
    assert numba.njit(lambda g: next(create_readers(g)[0]))(Generator(1)) == Generator(1)[0]
    with pytest.raises(TypeError, match="Reader"):
        create_readers(Generator(1))


@numba.njit(parallel=True)
def read_rows(before, g, other, after):
    out = np.empty(10**5)
    for i in numba.prange(len(before)):
        out[i] = next(g.at(before[i])) + next(other.at(after[i]))
    return out, before


def test_a_recorded_error_releases_the_result_and_the_arguments():
    g = Generator(1, stop=5)
    before, after = np.array([0, 5]), np.array([5, 0])

    def call_and_fail():
        with pytest.raises(ValueError, match="past stop=5"):
            read_rows(before, g, g, after)

    call_and_fail()
    gc.collect()
    reference_counts = list(map(sys.getrefcount, (before, g, after)))
    call_count = 20
    tracemalloc.start()
    for _ in range(call_count):
        call_and_fail()
    gc.collect()
    leaked_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert list(map(sys.getrefcount, (before, g, after))) == reference_counts
    # Numba leaks each failed iteration's reader, of 64 KiB. The result has 800 kB, and a record at least 400 kB.
    assert leaked_bytes / call_count < 300_000


def test_a_rejected_later_argument_releases_the_record():
    rows = np.zeros(1, np.int64)
    tracemalloc.start()
    try:
        for _ in range(20):
            with pytest.raises(ValueError, match="antithetic"):
                read_rows(rows, Generator(1), Generator(1, antithetic=True), rows)
        statistics = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, records.__file__)])
    finally:
        tracemalloc.stop()
    assert sum(trace.size for trace in statistics.traces) < 100_000
