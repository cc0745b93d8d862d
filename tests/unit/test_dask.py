"""`gaussstream.dask.array` equals `Generator.take` for any chunks and any scheduler."""

import itertools

import numpy as np
import pytest
from distributed import Client

import gaussstream.dask
from gaussstream import Generator
from tests.support.helpers import assert_bitwise_equal, run_python

SPECS = [
    {"seed": 1},
    {
        "seed": 2,
        "shape": (4, 2),
        "cov": [[2, 1], [1, 2]],
        "antithetic": True,
        "position": 10**9 + 1,
        "dtype": "float32",
    },
]


def test_values_are_equal_on_one_worker_process_or_several():
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        addresses = list(client.nthreads())
        for spec, workers in itertools.product(SPECS, (addresses[:1], addresses)):
            for chunks in None, 9999, ((1, 50_000, 20_000), *[1] * len(spec.get("shape", ()))):
                actual = client.compute(gaussstream.dask.array(70_001, chunks, **spec), workers=workers).result()
                assert_bitwise_equal(actual, Generator(**spec).take(70_001))


def test_only_requested_chunks_are_generated():
    assert_bitwise_equal(
        gaussstream.dask.array(10**11, seed=1)[-3:].compute(), Generator(1, position=10**11 - 3).take(3)
    )


def test_arrays_in_one_graph_have_distinct_task_keys():
    specs = [{"seed": 1}, {"seed": 1, "stream": 1}, {"seed": 1, "position": 1}, {"seed": 1, "std": 2}]
    total = sum(10**i * gaussstream.dask.array(9, 4, **spec) for i, spec in enumerate(specs))
    assert_bitwise_equal(total.compute(), sum(10**i * Generator(**spec).take(9) for i, spec in enumerate(specs)))
    unseeded, other = (gaussstream.dask.array(9) for _ in range(2))
    assert (unseeded != other).all().compute()
    assert_bitwise_equal(unseeded.compute(), unseeded.compute())


def test_an_empty_array_is_valid_and_invalid_arguments_raise():
    assert gaussstream.dask.array(0, shape=2).compute().shape == (0, 2)
    for arguments in {"count": -1}, {"count": 5, "chunks": 0}, {"count": 5, "stop": 4}, {"count": 5, "chunks": (1, 1)}:
        with pytest.raises(ValueError):
            gaussstream.dask.array(**arguments)


def test_values_are_equal_with_query_planning():
    code = "import gaussstream.dask as d; print(d.array(99, 10, seed=1, cov=[[2, 1], [1, 2]])[95, 1].compute())"
    output = run_python(code, env={"DASK_ARRAY__QUERY_PLANNING": "True"}).stdout
    assert float(output) == Generator(1, cov=[[2, 1], [1, 2]]).take(99)[95, 1]


def test_chunks_can_split_every_axis():
    fields = {"seed": 1, "shape": (300, 9), "select": ":130,::2", "position": 7, "bridge": True}
    lazy = gaussstream.dask.array(100, (64, 64, 2), **fields)
    assert lazy.chunks == ((64, 36), (64, 64, 2), (2, 2, 1))
    assert_bitwise_equal(lazy.compute(), Generator(**fields).take(100))


@pytest.mark.parametrize("shape", [(), 252, 10**9, (1000, 1000, 1000), (3, 2**21 + 1)])
def test_default_chunks_are_near_16_mib(shape):
    lazy = gaussstream.dask.array(3 if np.prod(shape) > 999 else 10**7, seed=1, shape=shape)
    assert 2**23 < 8 * np.prod(lazy.chunksize) <= 2**24
    assert lazy[(-1,) * lazy.ndim].compute() == Generator(1, shape=shape)[(len(lazy) - 1, *[-1] * (lazy.ndim - 1))]
