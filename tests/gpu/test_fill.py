"""`fill` on real CUDA arrays: strides, CUDA streams, libraries and clients."""

from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
import torch

from gaussstream import Generator
from gaussstream_client import connect, sync
from tests.support.device_streams import COPIED_STREAMS
from tests.support.helpers import assert_bitwise_equal

METHODS = ["philox", "box-muller"]  # With a device kernel, and copied.


def create_tensor(*shape, dtype=torch.float64):
    return torch.full(shape, -7.0, dtype=dtype, device="cuda")


def occupy_current_stream():
    torch.cuda._sleep(10**9)  # In clock cycles.


@pytest.mark.parametrize("fields", COPIED_STREAMS.values(), ids=COPIED_STREAMS)
def test_a_stream_with_no_kernel_is_copied(fields):
    g = Generator(1, **fields)
    for row_count in 0, 5, 10**6:
        start = g.position
        out = g.fill(create_tensor(row_count, 3, dtype=getattr(torch, g.dtype.name)))
        assert_bitwise_equal(out.cpu().numpy(), g[start : start + row_count])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("shape", "select"),
    [
        ((5000, 4000), lambda x: x.T),
        ((16, 4, 64, 64), lambda x: x.transpose(0, 3, 1, 2)),
        ((30, 40, 50), lambda x: x[::2, ::-3, 1::5]),
        ((100, 200), lambda x: x[:, 3:50]),
        ((), lambda x: x),
    ],
)
def test_strided_cupy_arrays(method, dtype, shape, select):
    base = cupy.full(shape, -7.0, dtype)
    out = Generator(2, method=method, dtype=dtype).fill(select(base))
    assert_bitwise_equal(out.get().ravel(), Generator(2, method=method, dtype=dtype).take(out.size))
    assert int((base != -7.0).sum()) == out.size


@pytest.mark.parametrize("method", METHODS)
def test_a_channels_last_tensor(method):
    out = create_tensor(8, 4, 32, 32).to(memory_format=torch.channels_last)
    g = Generator(3, shape=(4, 32, 32), method=method)
    assert_bitwise_equal(g.fill(out).cpu().numpy(), g[:8])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("step", [1, 2])
def test_work_is_ordered_on_the_current_torch_stream(method, step):
    """This also tests PyTorch's private `_cuda_getCurrentRawStream`."""
    g, out = Generator(4, method=method), create_tensor(10**5)[::step]
    g.at(0).fill(out)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        occupy_current_stream()
        out.fill_(-7.0)
        g.fill(out)
        if method == "philox":
            assert not stream.query()  # The host has not waited.
        doubled = out * 2
    stream.synchronize()
    assert_bitwise_equal(doubled.cpu().numpy(), 2 * g[: len(out)])


def test_work_is_ordered_on_the_current_cupy_stream():
    g, out = Generator(5), cupy.zeros(10**5)
    g.at(0).fill(out)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            occupy_current_stream()
        out.fill(-7.0)
        g.fill(out)
        assert not stream.done
        assert_bitwise_equal(out.get(), g[: len(out)])


@pytest.mark.parametrize("method", METHODS)
def test_an_array_of_another_library_is_ordered_by_dlpack(method):
    class ForeignArray:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    g, out = Generator(6, method=method), create_tensor(10**5)
    g.at(0).fill(out)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        occupy_current_stream()
        out.fill_(-7.0)
        g.fill(ForeignArray(out))
        assert_bitwise_equal(out.cpu().numpy(), g[: len(out)])


def test_threads_share_a_generator():
    g, outs = Generator(7, method="ziggurat", shape=1000), create_tensor(400, 1000)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(g.fill, outs))
    assert sorted(outs.tolist()) == sorted(g[:400].tolist())


def test_fill_is_rejected_during_graph_capture():
    g, out = Generator(8), create_tensor(10)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        out += 1
        with pytest.raises(RuntimeError, match="take_rows"):
            g.fill(out)
    assert g.position == 0


def test_invalid_tensors_are_rejected():
    g = Generator(9)
    for out, error, message in [
        (create_tensor(3, dtype=torch.float16), TypeError, "float16"),
        (create_tensor(3).requires_grad_(), ValueError, "gradient"),
        (create_tensor(1).expand(3), ValueError, "share memory"),
        (create_tensor(3).to_sparse(), ValueError, "dense"),
        (cupy.zeros(3, np.int64), TypeError, "int64"),
    ]:
        with pytest.raises(error, match=message):
            g.fill(out)
    assert g.position == 0


def test_an_immutable_jax_array_is_rejected():
    import jax

    out = jax.device_put(np.zeros(3, np.float32), jax.devices("gpu")[0])
    with pytest.raises(ValueError, match="writable"):
        Generator(9, dtype="float32").fill(out)
    assert not out.any()


def test_autograd_detects_the_write():
    weight, noise = create_tensor(3).requires_grad_(), create_tensor(3)
    loss = (weight * noise).sum()
    Generator(10).fill(noise)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


async def test_the_clients_fill_cuda_arrays(url):
    first, second = create_tensor(10**6, 3), cupy.zeros((3, 50)).T
    async with connect(url, seed=8, shape=3) as stream:
        await stream.fill(first)
    with sync.connect(url, **stream.checkpoint()) as blocking_stream:
        blocking_stream.fill(second)
    assert_bitwise_equal(np.concatenate([first.cpu().numpy(), second.get()]), Generator(8, shape=3).take(10**6 + 50))
