"""The clients copy a server's values into CUDA arrays. The driver is emulated."""

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream_client import connect, sync
from tests.support.emulated_cuda import EmulatedArray, emulate_driver
from tests.support.helpers import assert_bitwise_equal


@pytest.mark.parametrize("row_count", [4, 9000])
async def test_both_clients_fill_a_strided_cuda_array(url, row_count):
    first, second = (EmulatedArray(np.empty((6, row_count))[::2].T) for _ in range(2))
    with emulate_driver():
        async with connect(url, seed=8, shape=3) as stream:
            await stream.fill(first)
        with sync.connect(url, **stream.checkpoint()) as blocking_stream:
            blocking_stream.fill(second)
    assert_bitwise_equal(np.concatenate([first.array, second.array]), Generator(8, shape=3).take(2 * row_count))
