"""Each device kernel's thread function, run on the CPU over its launch grid, and its PTX."""

import importlib.metadata
import re

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream.distributions.device_kernels import DEVICE_METHODS
from gaussstream.kernel.backends.cuda import generate
from gaussstream.kernel.backends.cuda.scatter import SCATTER
from gaussstream.pipeline.device import take_device_rows
from gaussstream.row_source import RowSource
from tests.support.device_streams import COPIED_STREAMS, DEVICE_STREAMS
from tests.support.emulated_cuda import EmulatedArray, get_stream_kernel
from tests.support.helpers import assert_bitwise_equal, run_command

PADDING = 40
STREAM = 77


def create_padded_array(count, dtype, misalignment=0):
    padded = np.full(count + 2 * PADDING, -7.0, dtype)
    return padded, padded[PADDING + misalignment :][:count]


def take_rows(g, indices, misalignment=0):
    spec = g._cursor.spec
    padded, out = create_padded_array(len(indices) * spec.row_size, g.dtype, misalignment)
    take_device_rows(spec, g._sampler, 1, STREAM, indices.ctypes.data, len(indices), out.ctypes.data, indices.itemsize)
    assert np.count_nonzero(padded != -7.0) == out.size
    return out.reshape(len(indices), *spec.row_shape)


def assemble(ptx, directory):
    try:
        files = importlib.metadata.files("nvidia-cuda-nvcc")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("nvidia-cuda-nvcc is not installed")
    (ptxas,) = (file.locate() for file in files if file.stem == "ptxas")
    (directory / "kernel.ptx").write_text(ptx)
    run_command(ptxas, "-O1", "-arch=sm_75", directory / "kernel.ptx", "-o", directory / "kernel.cubin")
    assert (directory / "kernel.cubin").read_bytes().startswith(b"\x7fELF")


def test_every_device_method_is_tested():
    configs = [Generator(1, **fields)._sampler.stage.config for fields in DEVICE_STREAMS.values()]
    assert {config.kernels.method.name for config in configs} == DEVICE_METHODS.keys()


@pytest.mark.parametrize("fields", DEVICE_STREAMS.values(), ids=DEVICE_STREAMS)
def test_a_kernel_matches_the_cpu_and_assembles(driver, monkeypatch, fields, tmp_path):
    """One test, so that each kernel is compiled by only one worker."""
    random = np.random.default_rng(5)
    for dtype in "float64", "float32":
        ranges = [
            (0, 1),
            (1, 1),
            (1, 2),
            (8191, 2),
            (8192, 8192),
            (255, 258),
            (2**53 - 9001, 9000),
            (10**11 + 3, 90_001),
        ]
        ranges += random.integers(1, [2**45, 600], (12, 2)).tolist()
        for offset, count in ranges:
            monkeypatch.setattr(generate, "_SATURATING_GROUP_COUNT", int(random.choice([1, 4, 50])))
            g = Generator(2**100 + offset, dtype=dtype, position=offset, **fields)
            padded, out = create_padded_array(count, dtype, misalignment=random.integers(2))
            g.fill(EmulatedArray(out))
            assert_bitwise_equal(out, g[offset : offset + count])
            assert np.count_nonzero(padded != -7.0) == count
        for shape, index_dtype in [
            ((), np.int64),
            (3, np.int32),
            (256, np.int64),
            ((3, 4096), np.int32),
            (8193, np.int64),
        ]:
            monkeypatch.setattr(generate, "_SATURATING_GROUP_COUNT", int(random.choice([1, 50])))
            g = Generator(3, dtype=dtype, shape=shape, stop=2**31 - 1, **fields)
            indices = np.array([9, 0, g.stop - 1, 9, 1, *random.integers(g.stop, size=4), -1, g.stop], index_dtype)
            rows = take_rows(g, indices, misalignment=random.integers(2))
            assert_bitwise_equal(rows[:-2], np.stack([g[index] for index in indices[:-2]]))
            assert np.isnan(rows[-2:]).all()
    assert "copy" not in [name for name, _, stream in driver.calls if stream in (1, STREAM)]
    ptx = get_stream_kernel(fields).ptx
    assemble(ptx, tmp_path)
    # The driver's compiler may fuse or approximate any operation that names no rounding mode.
    rounded = re.findall(r"\b(?:add|sub|mul|mad|fma|div|rcp|sqrt|rsqrt)\.\S*f(?:32|64)\b", ptx)
    assert rounded and all(re.fullmatch(r"\w+\.rn\.f64", instruction) for instruction in rounded)
    assert ".ftz" not in ptx


def test_the_scatter_kernel_assembles(tmp_path):
    assemble(SCATTER.ptx, tmp_path)


@pytest.mark.parametrize("fields", [{"shape": 3}, *COPIED_STREAMS.values()], ids=["device kernel", *COPIED_STREAMS])
def test_an_index_out_of_range_gives_nan_and_only_copied_streams_wait(driver, fields):
    g = Generator(4, **fields)
    is_copied = fields in COPIED_STREAMS.values()
    assert RowSource(g._cursor.spec, g._sampler).has_device_kernel is not is_copied
    last_row = g._cursor.spec.end - 1
    rows = take_rows(g, np.array([5, last_row, 2, last_row + 1, -1, 2**63 - 1, -(2**63), 2**64 // 3 + 1]))
    assert_bitwise_equal(rows[:3], g[[5, last_row, 2]])
    assert np.isnan(rows[3:]).all()
    assert np.isnan(take_rows(g, np.array([-1]))).all()
    assert take_rows(g, np.empty(0, np.int64)).shape == (0, 3)
    assert (("synchronize", 1, STREAM) in driver.calls) is is_copied
    assert {device for _, device, _ in driver.calls} == {1}


def test_only_a_stream_with_a_device_kernel_can_be_captured(driver):
    driver.capturing_streams.add(STREAM)
    assert_bitwise_equal(take_rows(Generator(1), np.array([3])), Generator(1)[[3]])
    with pytest.raises(RuntimeError, match="no device kernel"):
        take_rows(Generator(1, std=[1, 2]), np.array([3]))
