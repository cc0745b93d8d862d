"""Indices, windows and paths from the JavaScript client, against a real server."""

import asyncio
import functools
from pathlib import Path

import numpy as np
import pytest

from gaussstream import Generator
from tests.support.helpers import Relay, assert_bitwise_equal
from tests.support.javascript import run_case_in_node

run_case = functools.partial(run_case_in_node, Path(__file__).parent / "programs/indexing.mjs")

INDICES = {
    "2": np.s_[2],
    "1:4, 2:7, ::2": np.s_[1:4, 2:7, ::2],
    "4,-1,0": np.s_[4, -1, 0],
    "...,1": np.s_[..., 1],
    "3:": np.s_[3:],
    "2:2": np.s_[2:2],
}


@pytest.mark.parametrize(
    "fields",
    [
        {"dtype": "float32"},
        {"select": "1::2,:3"},
        {"bridge": True},
        {"method": "sobol"},
        {"method": "ziggurat"},
        {"method": "sobol", "bridge": True, "select": "4:"},
    ],
    ids=str,
)
def test_an_index_equals_the_numpy_index_at_any_position(url, fields):
    fields = {"seed": 1, "shape": [16, 4], "stop": len(INDICES), **fields}
    rows = Generator(**fields).take(len(INDICES))
    results = run_case("alternateRowsAndIndices", url, fields, list(INDICES))
    for row, index, (row_values, index_values, shape) in zip(rows, INDICES.values(), results, strict=True):
        assert_bitwise_equal(np.array(row_values, rows.dtype), row.ravel())
        assert_bitwise_equal(np.array(index_values, rows.dtype).reshape(shape), np.asarray(rows[index]))


def test_an_invalid_index_leaves_the_stream_usable(url):
    assert_bitwise_equal(np.array(run_case("readAfterInvalidIndices", url)), Generator(1).take(33))


def test_the_error_of_an_aborted_index_does_not_affect_a_later_read(url):
    assert_bitwise_equal(np.array(run_case("readAfterAbortedIndices", url)), Generator(1).take(4))


async def test_an_index_resumes_after_dropped_connections_and_ends_at_stop(url):
    async with Relay(url, [50_001] * 4) as relay:
        values, shape = await asyncio.to_thread(run_case, "readOpenEndedIndex", relay.url)
    assert_bitwise_equal(np.reshape(values, shape), Generator(1, shape=100).take(500)[100:, ::2])
    assert relay.abort_offsets == []
