"""The errors of Generators in compiled code."""

import pickle

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

from gaussstream import Generator
from gaussstream_client import ForkError
from gaussstream_client.core.reading import process
from tests.support.helpers import assert_bitwise_equal
from tests.unit.numba_ext.readers import read_with_fill, read_with_next, read_with_take

GLOBAL_GENERATOR = Generator(1)


@pytest.mark.parametrize(
    "read",
    [
        lambda g: next(g),
        lambda g: g.standard_normal(),
        lambda g: g.normal(1.0, 2.0),
        lambda g: g.fill(np.empty(3)),
        lambda g: g.take(3),
        lambda g: g.seek(3),
    ],
)
def test_reading_from_the_generator_itself_suggests_at(read):
    with pytest.raises(TypingError, match=r"create a reader with r = g\.at\(row\)"):
        numba.njit(read)(Generator(1))


@pytest.mark.parametrize(
    ("function", "fields", "message"),
    [
        (lambda g: g.at(1.5).position, {}, "row must be an integer"),
        (lambda g: next(g.at(0)), {"shape": 3}, "fill or take"),
        (lambda g: g.at(0).standard_normal(3), {}, "dtype float64 and no arguments"),
        (lambda g: g.at(0).standard_normal(), {"dtype": "float32"}, "dtype float64 and no arguments"),
        (lambda g: g.at(0).fill(np.empty(3)), {"dtype": "float32"}, "array of float32"),
        (lambda g: g.at(0).fill(np.empty(3)), {"shape": (1, 3)}, "shape of a row"),
        (lambda g: g.at(0).fill(np.broadcast_to(np.empty(1), (3,))), {}, "writable"),
        (lambda g: next(GLOBAL_GENERATOR.at(0)), {}, "cannot be a global"),
        (lambda g: len([g, g]), {}, "cannot be stored"),
    ],
)
def test_invalid_code_raises_typing_error(function, fields, message):
    with pytest.raises(TypingError, match=message):
        numba.njit(function)(Generator(1, **fields))


def test_threads_cannot_share_a_reader():
    @numba.njit(parallel=True)
    def share_reader(g, out):
        r = g.at(0)
        for i in numba.prange(len(out)):
            out[i] = next(r)

    with pytest.raises(TypingError, match="cannot share a reader"):
        share_reader(Generator(1), np.empty(9))


@pytest.mark.parametrize(
    "fields", [{"cov": np.eye(2)}, {"factor": np.eye(2)}, {"antithetic": True}, {"mean": [0, 1]}, {"std": [1, 2]}]
)
def test_unsupported_fields_are_rejected_by_name(fields):
    (name,) = fields
    with pytest.raises(ValueError, match=f"with (a vector )?{name}:"):
        read_with_take(Generator(1, shape=2, **fields), 0, 1)


@pytest.mark.parametrize("method", ["polar", "philox"])
def test_reads_end_at_stop(method):
    g = Generator(1, method=method, stop=300)
    for read in read_with_next, read_with_take:
        assert_bitwise_equal(read(g, 1, 299), g.at(1).take(299))
        assert read(g, 300, 0).size == 0
        with pytest.raises(ValueError, match="past stop=300"):
            read(g, 1, 300)
        for row in -1, 301:
            with pytest.raises(ValueError, match=f"from 0 to 300, not {row}"):
                read(g, row, 0)
    out = np.zeros(300)
    with pytest.raises(ValueError, match="past stop=300"):
        read_with_fill(g, 1, out)
    assert not out.any()


def test_an_out_of_range_count_is_rejected():
    with pytest.raises(ValueError, match="n is -1; it must be non-negative"):
        read_with_take(Generator(1), 0, -1)
    with pytest.raises(ValueError, match="the last offset"):
        read_with_take(Generator(1, shape=4), 0, 2**62)


def test_out_must_be_contiguous_and_end_with_a_row():
    g = Generator(1, shape=3)
    with pytest.raises(ValueError, match=r"must end with \(3,\)"):
        read_with_fill(g, 0, np.empty((3, 2)))
    for out in np.empty((4, 3), order="F"), np.empty((4, 6))[:, ::2], np.empty((4, 3))[::-1]:
        with pytest.raises(ValueError, match="C-contiguous"):
            read_with_fill(g, 0, out)


def test_standard_normal_requires_standard_normals():
    read_standard_normal = numba.njit(lambda g: g.at(0).standard_normal())

    @numba.njit
    def read_after_next(g):
        r = g.at(0)
        return next(r) + r.standard_normal()

    for fields in {"std": 2}, {"distribution": "uniform"}:
        for read in read_standard_normal, read_after_next:
            with pytest.raises(ValueError, match=r"N\(0, 1\)"):
                read(Generator(1, **fields))


def test_an_unseeded_generator_is_rejected_in_a_worker(monkeypatch):
    pickled = pickle.dumps(Generator())
    monkeypatch.setattr(process, "identity", b"a worker")
    monkeypatch.setattr(process, "_is_forked", True)
    g = pickle.loads(pickled)
    with pytest.raises(ForkError):
        read_with_take(g, 0, 3)
    assert_bitwise_equal(read_with_take(g.at(0), 0, 3), g.at(0).take(3))


def test_an_error_that_compiled_code_catches_is_still_raised():
    @numba.njit(nogil=True)
    def sum_first_values(generators):
        total = 0.0
        for g in generators:
            r = g.at(0)
            try:
                total += next(r)
            except Exception:
                total = 0.0
        return total

    assert sum_first_values((Generator(1), Generator(2))) == next(Generator(1)) + next(Generator(2))
    with pytest.raises(ValueError, match="past stop=0"):
        sum_first_values((Generator(1), Generator(2, stop=0)))


def test_a_reader_cannot_be_returned():
    with pytest.raises(TypeError, match="Reader"):
        numba.njit(lambda g: g.at(0))(Generator(1))
