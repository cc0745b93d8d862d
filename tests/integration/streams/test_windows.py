"""`select` and indexing through the clients return the same values as indexing whole rows."""

import asyncio

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaussstream import Generator
from gaussstream_client import connect, sync
from tests.support.helpers import Relay, assert_bitwise_equal, fetch_metrics, scale_example_count
from tests.support.windows import ROW_COUNT, draw_axis_index, draw_fields_and_rows, draw_window


@pytest.mark.parametrize("fields", [{"cov": np.eye(3) + 1}, {"factor": np.arange(6).reshape(3, 2), "antithetic": True}])
def test_a_subdomain_of_a_bridged_field_is_cropped_from_the_noise(url, fields):
    fields = fields | {"seed": 1, "shape": (12, 10**5, 10**4, 3), "bridge": True, "method": "philox"}
    generator = Generator(**fields)
    sampler = generator._sampler.with_index(generator._cursor.spec.index("1:3,:,40:90,7:70"))
    assert "philox scaled by_pairs" in sampler.stage.kernel_names
    block = generator[1:3, :, 40:90, 7:70]
    assert_bitwise_equal(block[1, :, 3], generator[2, :, [43], 7:70][0])  # A gather never crops.
    with sync.connect(url, **fields) as stream:
        assert_bitwise_equal(stream[1:3, :, 40:90, 7:70], block)
    with sync.connect(url, **fields, select=":,40:90") as stream:
        assert_bitwise_equal(stream[1:3, :, :, 7:70], block)


@settings(max_examples=scale_example_count(50))
@given(st.data())
def test_a_remote_index_matches_the_same_index_of_whole_rows(url, data):
    fields, rows = draw_fields_and_rows(data)
    indices = [
        (draw_axis_index(data.draw, ROW_COUNT, is_row_axis=True), *draw_window(data.draw, rows.shape[1:]))
        for _ in range(3)
    ]
    with sync.connect(url, **fields, window=data.draw(st.sampled_from([2**15, 2**24]))) as stream:
        for row, index in enumerate(indices):
            assert_bitwise_equal(stream[index], rows[index])
            assert_bitwise_equal(stream.take(1), rows[row : row + 1])

    async def check_async_client():
        async with connect(url, **fields) as stream:
            assert_bitwise_equal(await stream[indices[0]], rows[indices[0]])
            assert_bitwise_equal(await stream.take(ROW_COUNT), rows)

    asyncio.run(check_async_client())


async def test_an_index_resumes_after_aborts_and_transfers_only_its_values(url):
    fields = {"seed": 1, "shape": (256, 256, 256), "stop": 20}
    expected = Generator(**fields)[10, 64:128, :64, 9:73]
    async with Relay(url, [500_000, 700_000]) as relay, connect(relay.url, **fields) as stream:
        assert_bitwise_equal(await stream[10, 64:128, :64, 9:73], expected)
        assert (relay.abort_count, stream.position) == (2, 0)
    async with connect(url, **fields) as stream:
        await stream[0, 0]
        initial_count = fetch_metrics(url)["values_total"]
        await stream[10, 64:128, :64, 9:73]
        assert fetch_metrics(url)["values_total"] - initial_count == 64**3


def test_slice_bounds_may_exceed_the_axis_length(url):
    large_bound = 10**30
    expected = Generator(1, shape=3)[:2]
    assert_bitwise_equal(Generator(1, shape=3, select=slice(-large_bound, large_bound)).take(2), expected)
    with sync.connect(url, seed=1, shape=3, select=slice(-large_bound, large_bound)) as stream:
        assert_bitwise_equal(stream[:2, 1:large_bound:large_bound], expected[:, 1:2])


def test_a_client_rejects_an_array_index(url):
    with sync.connect(url) as stream, pytest.raises(TypeError, match="only in the index of a Generator"):
        stream[[1, 2]]
