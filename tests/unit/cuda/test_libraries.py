"""The streams and memory of PyTorch's and CuPy's arrays. CPU arrays stand in for theirs, behind the emulated driver."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from gaussstream import Generator
from tests.support.emulated_cuda import EmulatedArray
from tests.support.helpers import assert_bitwise_equal

CURRENT_STREAMS = [70, 71]  # By device.


@pytest.fixture
def torch(monkeypatch, driver):
    """Every tensor claims to be on CUDA device 1."""
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    monkeypatch.setattr(torch.Tensor, "is_cuda", True, raising=False)
    monkeypatch.setattr(torch.Tensor, "get_device", lambda _: 1, raising=False)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", CURRENT_STREAMS.__getitem__, raising=False)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda i: SimpleNamespace(cuda_stream=CURRENT_STREAMS[i]))
    return torch


def list_calls_on_current_stream(driver):
    return [name for name, device, stream in driver.calls if stream == CURRENT_STREAMS[device] == 71]


@pytest.mark.parametrize(
    ("is_transposed", "expected_calls"), [(False, ["launch"]), (True, ["allocate", "launch", "launch", "free"])]
)
def test_a_tensor_is_filled_on_its_current_stream_without_waiting(torch, driver, is_transposed, expected_calls):
    out = torch.zeros(4, 3, 3)[1:]
    out = out.permute(2, 1, 0) if is_transposed else out
    version = out._version
    g = Generator(1, shape=3, dtype="float32", method="philox")
    assert_bitwise_equal(g.fill(out).numpy().reshape(9, 3), g[:9])
    assert list_calls_on_current_stream(driver) == expected_calls
    assert out._version > version


def test_an_invalid_tensor_is_rejected(torch, driver):
    g = Generator(1, dtype="float32")
    for out, error, message in [
        (torch.zeros(3, dtype=torch.int32), TypeError, "not torch.int32"),
        (torch.zeros(3, requires_grad=True), ValueError, "detach"),
        (torch.zeros(1).expand(3), ValueError, "share memory"),
        (torch.zeros(3, device="meta"), ValueError, "own memory"),
    ]:
        with pytest.raises(error, match=message):
            g.fill(out)
    assert g.position == 0 and not driver.calls


@pytest.mark.parametrize("method", ["philox", "box-muller"])
def test_take_rows_queues_its_work_on_the_current_stream(torch, driver, method):
    from gaussstream.torch import take_rows

    g, indices = Generator(1, shape=3, method=method, stop=100), torch.tensor([[5, 99], [0, 100]])
    for selection in indices, indices.int(), indices.to(torch.uint8), indices.T.contiguous().T:
        rows = take_rows(g, selection).reshape(4, 3)
        assert_bitwise_equal(rows[:3].numpy(), g[[5, 99, 0]])
        assert rows[3].isnan().all()
    assert torch.equal(take_rows(g, indices[0], torch.bfloat16), torch.from_numpy(g[[5, 99]]).float().bfloat16())
    assert (set(list_calls_on_current_stream(driver)) == {"launch"}) is (method == "philox")


def test_a_cupy_array_is_filled_on_its_current_stream_without_waiting(driver, monkeypatch):
    class CupyArray(EmulatedArray):
        def __dlpack__(self, *, stream, max_version):
            assert stream == -1
            return self.array.__dlpack__(max_version=max_version)

    cuda = SimpleNamespace(get_current_stream=lambda ordinal: SimpleNamespace(ptr=CURRENT_STREAMS[ordinal]))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=CupyArray, cuda=cuda))
    g = Generator(1, method="philox")
    assert_bitwise_equal(g.fill(CupyArray(np.empty(5), ordinal=1)).array, g[:5])
    assert list_calls_on_current_stream(driver) == ["launch"]
