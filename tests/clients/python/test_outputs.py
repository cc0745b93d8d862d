"""On every reader, `fill` notifies PyTorch's autograd of its writes, and rejects dependent rows as time steps."""

import asyncio

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream_client import connect
from tests.support.helpers import assert_bitwise_equal


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.mark.parametrize("row_count", [3, 20_000])
@pytest.mark.parametrize(
    "get_alias", [lambda t: t, lambda t: t.detach(), lambda t: t[::2]], ids=["self", "detach", "view"]
)
def test_backward_raises_after_a_refill(torch, open_source, row_count, get_alias):
    source = open_source()
    weight = torch.ones(row_count, dtype=torch.float64, requires_grad=True)
    noise = source.fill(torch.empty(row_count, dtype=torch.float64))
    loss = (weight * noise).sum()
    loss.backward(retain_graph=True)
    assert_bitwise_equal(weight.grad.numpy(), Generator(1).take(row_count))
    source.fill(get_alias(noise))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


async def test_backward_raises_if_the_tensor_was_used_during_an_async_fill(torch, url):
    weight = torch.ones(3, dtype=torch.float64, requires_grad=True)
    noise = torch.zeros(3, dtype=torch.float64)
    async with connect(url, seed=1) as stream:
        task = asyncio.create_task(stream.fill(noise))
        await asyncio.sleep(0)
        assert not task.done()
        loss = (weight * noise).sum()
        await task
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    "fields",
    [
        {"antithetic": True},
        {"antithetic": True, "shape": 3},
        {"antithetic": True, "distribution": "lognormal"},
        {"method": "sobol", "shape": 3, "select": "1"},
    ],
    ids=str,
)
def test_dependent_rows_cannot_fill_two_row_axes(open_source, fields):
    source = open_source(**fields)
    expected = Generator(1, **fields).take(64)
    row_shape = expected.shape[1:]
    for row_axes in (2, 4), (1000, 252):
        with pytest.raises(
            ValueError, match=rf"(antithetic|sobol), out may have only one axis of rows.*\({row_axes[0]}, "
        ):
            source.fill(np.empty((*row_axes, *row_shape)))
    assert_bitwise_equal(source.fill(np.empty((1, 64, *row_shape)))[0], expected)
