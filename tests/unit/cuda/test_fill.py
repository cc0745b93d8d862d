"""`fill` on CUDA arrays, through an emulated driver."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaussstream import Generator
from gaussstream.pipeline import device
from gaussstream.pipeline.known_answers import KNOWN_ANSWERS
from gaussstream_client.core.cuda import view
from gaussstream_client.core.reading import outputs
from tests.support.device_streams import COPIED_STREAMS
from tests.support.emulated_cuda import LEGACY_STREAM, EmulatedArray, clear_driver_caches
from tests.support.helpers import assert_bitwise_equal, run_python


@pytest.mark.parametrize("fields", COPIED_STREAMS.values(), ids=COPIED_STREAMS)
@pytest.mark.parametrize("row_count", [0, 5, 6000])
def test_a_stream_with_no_kernel_is_copied(driver, fields, row_count):
    g = Generator(1, position=3, **fields)
    out = EmulatedArray(np.empty((row_count, 3), g.dtype))
    assert g.fill(out) is out
    assert_bitwise_equal(out.array, g[3 : 3 + row_count])
    assert g.position == 3 + row_count


@pytest.mark.parametrize("method", ["philox", "box-muller"])
@pytest.mark.parametrize("max_pitch", [2**31 - 1, 64])
def test_any_strides_receive_the_values_in_index_order(driver, monkeypatch, method, max_pitch):
    monkeypatch.setattr(device, "_MAX_SCRATCH_COUNT", 50)
    monkeypatch.setattr(outputs, "_MAX_UPLOAD_COUNT", 50)
    monkeypatch.setattr("gaussstream_client.core.reading.source_cursor.SMALL_READ_LIMIT", 10)
    monkeypatch.setattr(view, "_MAX_PITCH", max_pitch)

    @settings(max_examples=60)
    @given(st.data(), st.lists(st.integers(1, 9), max_size=4), st.sampled_from(["float32", "float64"]))
    def check_strides(data, shape, dtype):
        base = np.full(shape, -7.0, dtype)
        steps = [data.draw(st.sampled_from([1, 1, 2, 3, -1, -2])) for _ in shape]
        out = base[(*(slice(None, None, step) for step in steps), ...)]
        out = out.transpose(data.draw(st.permutations(range(out.ndim))))
        g = Generator(2, method=method, dtype=dtype, position=5)
        g.fill(EmulatedArray(out))
        assert_bitwise_equal(out.ravel(), g[5 : 5 + out.size])
        assert np.count_nonzero(base != -7.0) == out.size == g.position - 5

    check_strides()


def test_device_and_host_reads_continue_one_another(driver):
    g = Generator(3)
    parts = [g.take(3) for _ in range(40)]  # Enough to begin a batch of small reads.
    parts += [g.fill(EmulatedArray(np.empty(7))).array, g.take(3), g.fill(EmulatedArray(np.empty(9)), threads=2).array]
    assert_bitwise_equal(np.concatenate(parts), g[: g.position])


@pytest.mark.parametrize("method", ["polar", "box-muller"])
def test_the_host_waits_if_the_current_stream_of_the_library_is_unknown(driver, method):
    Generator(1, method=method).fill(EmulatedArray(np.empty(5), ordinal=1))
    assert driver.calls[-1] == ("synchronize", 1, LEGACY_STREAM)


def create_read_only_array():
    array = np.zeros((2, 3))
    array.flags.writeable = False
    return EmulatedArray(array)


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (EmulatedArray(np.zeros((2, 3), np.float32)), TypeError, "dtype float64.* not float32"),
        (EmulatedArray(np.zeros((2, 3), np.int64)), TypeError, "not int64"),
        (EmulatedArray(np.zeros((3, 2))), ValueError, "must end with"),
        (EmulatedArray(np.zeros((5, 3))), ValueError, "stop=4"),
        (EmulatedArray(np.lib.stride_tricks.as_strided(np.zeros(3), (2, 3), (0, 8))), ValueError, "share memory"),
        (EmulatedArray(np.zeros(25, np.uint8)[1:].view(np.float64)), ValueError, "multiple of 8"),
        (EmulatedArray(np.zeros((2, 3)), ordinal=2), RuntimeError, "INVALID_DEVICE"),
        (create_read_only_array(), ValueError, "read-only"),
        (
            SimpleNamespace(__dlpack_device__=lambda: (2, 0), __dlpack__=lambda **_: np.zeros(3).__dlpack__()),
            ValueError,
            "writable",
        ),
    ],
)
def test_an_invalid_array_is_rejected_before_any_write(driver, out, error, message):
    g = Generator(1, shape=3, stop=4)
    with pytest.raises(error, match=message):
        g.fill(out)
    assert g.position == 0 and not driver.calls


def assert_fill_fails(error, message):
    g, out = Generator(1), np.zeros(5)
    for _ in range(2):  # A failure must not be cached as a success.
        with pytest.raises(error, match=message):
            g.fill(EmulatedArray(out))
    assert g.position == 0 and not out.any()


def test_fill_cannot_be_captured_in_a_graph(driver):
    driver.capturing_streams.add(LEGACY_STREAM)
    assert_fill_fails(RuntimeError, "every replay would repeat.*take_rows")


def test_an_old_device_is_named(driver):
    driver.compute_capability = (6, 1)
    assert_fill_fails(RuntimeError, "device 0 has compute capability 6.1; the minimum is 7.0")


def test_a_kernel_that_differs_from_the_cpu_is_never_used(driver, monkeypatch):
    name = "polar scaled float64"
    monkeypatch.setitem(KNOWN_ANSWERS, name, KNOWN_ANSWERS[name]._replace(digest="0" * 16))
    assert_fill_fails(RuntimeError, "'polar scaled' for float64 gave the digest .* but a CPU gives 0000")


def test_a_missing_extra_is_named(monkeypatch):
    clear_driver_caches()
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    assert_fill_fails(ModuleNotFoundError, "pip install cuda-bindings")


def test_a_missing_driver_is_named():
    pytest.importorskip("cuda.bindings.driver", reason="cuda-bindings is not installed")
    code = (
        "import types, gaussstream\n"
        "gaussstream.Generator(1).fill(types.SimpleNamespace(__dlpack__=None, __dlpack_device__=lambda: (2, 0)))"
    )
    assert "needs NVIDIA's driver" in run_python(code, status=1, env={"CUDA_VISIBLE_DEVICES": ""}).stderr
