"""Every device kernel against the CPU, on a GPU with at least 12 GB of memory."""

import os

import numpy as np
import pytest
import torch

from gaussstream import Generator
from gaussstream.pipeline.device import take_device_rows
from tests.support.device_streams import DEVICE_STREAMS
from tests.support.helpers import assert_bitwise_equal

VALUE_COUNT = 10**9
CHUNK_SIZE = 5 * 10**7

pytestmark = [
    pytest.mark.parametrize("dtype", ["float64", "float32"]),
    pytest.mark.parametrize("fields", DEVICE_STREAMS.values(), ids=DEVICE_STREAMS),
]


def test_ranges_and_rows_match_the_cpu(fields, dtype):
    check_large_range(fields, dtype)
    torch.cuda.empty_cache()
    check_small_ranges(fields, dtype)
    check_rows(fields, dtype)


def check_large_range(fields, dtype):
    g = Generator(11, dtype=dtype, position=10**13 + 7, **fields)
    out = torch.full((VALUE_COUNT,), torch.nan, dtype=getattr(torch, dtype), device="cuda")
    g.at(g.position).fill(out)
    expected = torch.empty(CHUNK_SIZE, dtype=out.dtype, pin_memory=True)
    for actual in out.split(CHUNK_SIZE):
        g.fill(expected, threads=os.cpu_count())
        assert torch.equal(actual.view(torch.int32), expected.cuda().view(torch.int32))


def check_small_ranges(fields, dtype):
    random = np.random.default_rng(1)
    for offset, count, padding in random.integers(1, [2**52, 20_000, 9], (200, 3)).tolist():
        g = Generator(offset, dtype=dtype, position=offset, **fields)
        padded = torch.full((count + 2 * padding,), -7.0, dtype=getattr(torch, dtype), device="cuda")
        g.fill(padded[padding:-padding])
        assert_bitwise_equal(padded.cpu().numpy(), np.pad(g[offset : offset + count], padding, constant_values=-7))


def check_rows(fields, dtype):
    for row_size, index_dtype in (1, np.int64), (3, np.int32), (1000, np.int64), (16_384, np.int32), (8193, np.int64):
        g = Generator(12, dtype=dtype, shape=row_size, stop=2**31 - 1, **fields)
        indices = np.array([*np.random.default_rng(2).integers(g.stop, size=999), -1, g.stop], index_dtype)
        device_indices = torch.from_numpy(indices).cuda()
        out = torch.zeros(len(indices), row_size, dtype=getattr(torch, dtype), device="cuda")
        pointers = device_indices.data_ptr(), len(indices), out.data_ptr()
        take_device_rows(g._cursor.spec, g._sampler, 0, 0, *pointers, indices.itemsize)
        assert_bitwise_equal(out[:-2].cpu().numpy(), g[indices[:-2]])
        assert out[-2:].isnan().all()
