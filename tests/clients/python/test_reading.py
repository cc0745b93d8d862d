"""`rows`, `chunks`, `fill` and `count` behave identically on a Generator, the blocking client and the async client."""

from itertools import islice

import numpy as np
import pytest

from gaussstream import Generator
from tests.support.helpers import assert_bitwise_equal


class DLPackTensor:
    """Exports its memory only through DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class UnexportableTensor:
    def __dlpack__(self, **options):
        raise BufferError("it requires gradients")


def test_rows_without_a_shape_are_floats(open_source):
    rows = list(open_source(count=2000).rows())
    assert {type(row) for row in rows} == {float}
    assert rows == Generator(1).take(2000).tolist()


@pytest.mark.parametrize("shape", [(1,), (2, 3), (13_000,)])
def test_rows_with_a_shape_are_arrays(open_source, shape):
    rows = list(open_source(shape=shape, dtype="float32", position=3, count=40).rows())
    assert_bitwise_equal(np.stack(rows), Generator(1, shape=shape, dtype="float32").take(43)[3:])


@pytest.mark.parametrize(("size", "lengths"), [(7, [7, 7, 6]), (10, [10, 10]), (99, [20]), (9000, [9000, 9000, 1])])
def test_only_the_last_chunk_is_shorter(open_source, size, lengths):
    chunks = list(open_source(shape=3, count=sum(lengths)).chunks(size))
    assert list(map(len, chunks)) == lengths
    assert_bitwise_equal(np.concatenate(chunks), Generator(1, shape=3).take(sum(lengths)))


def test_a_chunk_is_a_mebibyte_by_default(open_source):
    assert next(open_source(shape=4).chunks()).nbytes == 2**20


@pytest.mark.parametrize("size", [0, -1, 2.5, "3"])
def test_an_invalid_chunk_size_raises_before_iteration(open_source, size):
    with pytest.raises((ValueError, TypeError), match="size"):
        open_source().chunks(size)


def test_all_reads_share_one_position(open_source):
    source = open_source()
    rows = source.rows()
    chunks = source.chunks(5)
    results = [list(islice(rows, 100)), next(chunks), source.fill(np.empty(4)), [next(rows)], source.take(2)]
    assert_bitwise_equal(np.concatenate(results), Generator(1).take(112))
    assert source.position == 112
    source.seek(1)
    assert_bitwise_equal(next(chunks), Generator(1).take(6)[1:])


def test_count_is_measured_from_position_and_becomes_stop(open_source):
    source = open_source(position=5, count=10)
    assert source.stop == 15
    assert source.checkpoint() == Generator(1, position=5, stop=15).checkpoint()


def test_count_cannot_exceed_stop(open_source):
    with pytest.raises(ValueError, match="count"):
        open_source(stop=5, count=6)


def test_a_read_past_stop_keeps_the_position_and_iteration_ends_at_stop(open_source):
    source = open_source(stop=10)
    out = np.zeros(11)
    for read in lambda: source.take(11), lambda: source.fill(out), lambda: source.fill(np.empty(50_000)):
        with pytest.raises(ValueError, match="stop=10"):
            read()
    assert not out.any()
    assert_bitwise_equal(source.fill(out[:10]), Generator(1).take(10))
    assert list(source.rows()) == list(source.chunks(3)) == []


LAYOUTS = {
    "contiguous": lambda n, dtype: np.zeros((n, 3), dtype),
    "strided": lambda n, dtype: np.zeros((2 * n, 7), dtype)[::2, 1::2],
    "reversed": lambda n, dtype: np.zeros((n, 3), dtype)[::-1, ::-1],
    "fortran": lambda n, dtype: np.zeros((n, 3), dtype, order="F"),
    "unaligned": lambda n, dtype: np.zeros(3 * n * dtype.itemsize + 1, np.uint8)[1:].view(dtype).reshape(n, 3),
    "more axes": lambda n, dtype: np.zeros((2, n // 2, 3), dtype, order="F"),
}


@pytest.mark.parametrize("dtype", [np.dtype("float64"), np.dtype("float32")], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_fill_follows_the_indices_of_any_layout(open_source, layout, dtype):
    source = open_source(shape=3, dtype=dtype)
    expected = Generator(1, shape=3, dtype=dtype)
    for n in 0, 2, 10, 5000, 100_002:
        out = LAYOUTS[layout](n, dtype)
        assert source.fill(out) is out
        assert_bitwise_equal(out, expected.take(n).reshape(out.shape))
        assert source.position == expected.position


@pytest.mark.parametrize("n", [10, 100_000])
def test_fill_does_not_write_between_the_elements_of_a_strided_view(open_source, n):
    base_array = np.zeros((n, 2))
    open_source().fill(base_array[:, 0])
    assert_bitwise_equal(base_array[:, 0], Generator(1).take(n))
    assert not base_array[:, 1].any()


@pytest.mark.parametrize("n", [10, 100_000])
@pytest.mark.parametrize("order", "CF")
def test_fill_writes_through_dlpack(open_source, n, order):
    memory = np.zeros((n, 3), order=order)
    tensor = DLPackTensor(memory)
    assert open_source(shape=3).fill(tensor) is tensor
    assert_bitwise_equal(memory, Generator(1, shape=3).take(n))


@pytest.mark.parametrize("n", [4, 20_000])
def test_a_rejected_output_does_not_change_the_position(open_source, n):
    source = open_source(shape=3)
    read_only = np.frombuffer(bytes(24 * n)).reshape(n, 3)
    overlapping = np.lib.stride_tricks.sliding_window_view(np.zeros(n + 2), 3, writeable=True)
    for out, error, message in [
        ([[0.0] * 3] * n, TypeError, "array or a tensor"),
        (np.zeros((n, 3), np.float32), TypeError, "float64"),
        (np.zeros((n, 3), np.dtype(float).newbyteorder()), TypeError, "float64"),
        (DLPackTensor(np.zeros((n, 3), int)), TypeError, "float64"),
        (np.zeros((3, n)), ValueError, "shape"),
        (read_only, ValueError, "writable"),
        (DLPackTensor(read_only), ValueError, "writable"),
        (overlapping, ValueError, "share memory"),
        (UnexportableTensor(), ValueError, "requires gradients"),
    ]:
        with pytest.raises(error, match=message):
            source.fill(out)
        assert source.position == 0
    assert_bitwise_equal(source.take(n), Generator(1, shape=3).take(n))
