"""`fill` accepts tensors through DLPack, and `take` never overwrites a buffer that is still referenced."""

import numpy as np
import pytest

from gaussstream import Generator
from tests.support.helpers import assert_bitwise_equal, run_python


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


def test_a_rejected_tensor_is_not_marked_as_modified(torch):
    weight = torch.ones(3, requires_grad=True)
    noise = torch.full((3,), 2.0)
    loss = (weight * noise).sum()
    with pytest.raises(TypeError, match="float64"):
        Generator(1).fill(noise)
    loss.backward()
    assert weight.grad.tolist() == [2, 2, 2]


def test_an_inference_tensor_can_be_filled(torch):
    with torch.inference_mode():
        noise = torch.empty(3, dtype=torch.float64)
    assert_bitwise_equal(Generator(1).fill(noise).numpy(), Generator(1).take(3))


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_tensor_with_an_unversioned_capsule_is_writable(torch, monkeypatch, is_transposed):
    # The signature before PyTorch 2.9, which has no `max_version`.
    monkeypatch.setattr(torch.Tensor, "__dlpack__", lambda self, stream=None: torch.utils.dlpack.to_dlpack(self))
    noise = torch.empty(3, 3, dtype=torch.float64)
    out = noise.T if is_transposed else noise
    assert not np.from_dlpack(out).flags.writeable
    assert Generator(1, shape=3).fill(out).tolist() == Generator(1, shape=3).take(3).tolist()
    assert noise.resize_(100).numel() == 100
    with pytest.raises(ValueError, match="share memory"):
        Generator(1).fill(noise[:1].expand(3))


def test_an_unversioned_capsule_from_another_library_is_read_only():
    class ImmutableTensor:
        def __dlpack__(self, stream=None):
            return np.zeros(3).__dlpack__()

    with pytest.raises(ValueError, match="writable"):
        Generator(1).fill(ImmutableTensor())


def test_fill_does_not_import_pytorch():
    run_python(
        "import sys, types, numpy, gaussstream\n"
        "gaussstream.Generator(1).fill(types.SimpleNamespace(__dlpack__=numpy.zeros(3).__dlpack__))\n"
        "assert 'torch' not in sys.modules"
    )


@pytest.mark.parametrize(
    "get_buffer",
    [lambda array: array.base, lambda array: array.base.obj, lambda array: array.data],
    ids=["base", "exporter", "data"],
)
def test_the_buffer_of_a_large_array_is_not_overwritten(get_buffer):
    g, count = Generator(1), 2**22
    array = g.take(count)
    if array.base is None:
        pytest.skip("this platform does not reuse the memory of large arrays")
    expected = array.copy()
    retained = np.frombuffer(get_buffer(array))
    del array
    g.take(count)
    assert_bitwise_equal(retained, expected)


def test_the_memory_of_a_released_large_array_is_reused():
    g, count = Generator(1), 2**22
    array = g.take(count)
    if array.base is None:
        pytest.skip("this platform does not reuse the memory of large arrays")
    address = array.ctypes.data
    del array
    unrelated = np.empty(count)  # It would get the address if the memory had been unmapped.
    assert g.take(count).ctypes.data == address != unrelated.ctypes.data
