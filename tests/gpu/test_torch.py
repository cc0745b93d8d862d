"""`gaussstream.torch.take_rows` on a GPU: CUDA streams, CUDA graphs and `torch.compile`."""

import sys
from functools import partial

import numpy as np
import pytest
import torch

from gaussstream import Generator
from gaussstream.torch import take_rows
from tests.support.frameworks import DEVICE_STREAM_FIELDS, INDICES, read_float32_rows
from tests.support.helpers import ROOT, assert_bitwise_equal, run_command, run_python

parametrize_streams = pytest.mark.parametrize("fields", DEVICE_STREAM_FIELDS.values(), ids=DEVICE_STREAM_FIELDS)


def create_indices(values, dtype=torch.int64):
    return torch.tensor(values, dtype=dtype, device="cuda")


def assert_rows_equal(actual, expected):
    assert actual.is_cuda
    assert_bitwise_equal(actual.cpu().numpy(), np.asarray(expected))


@parametrize_streams
def test_rows_equal_indexing_for_any_index_shape_and_dtype(fields):
    g, indices = Generator(1, **fields), create_indices(INDICES)
    for selection in indices, indices.T, indices[1, 1], indices[:0], indices.int(), indices.to(torch.uint8):
        assert_rows_equal(take_rows(g, selection), g[selection.cpu().numpy()])
    assert_rows_equal(take_rows(g, indices, torch.float32), read_float32_rows(g, INDICES))
    assert_rows_equal(torch.vmap(partial(take_rows, g), in_dims=1)(indices), g[INDICES.T])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_dtypes_equal_those_of_the_cpu(dtype):
    g = Generator(1, shape=10_000, method="philox")
    rows = take_rows(g, create_indices(INDICES), dtype)
    assert rows.dtype == dtype
    assert torch.equal(rows.cpu(), take_rows(g, INDICES, dtype))


@parametrize_streams
def test_an_index_out_of_range_gives_a_row_of_nan(fields):
    g = Generator(1, **fields, stop=10)
    rows = take_rows(g, create_indices([-1, 10, 2**32, 2**62, -(2**63), 9]))
    assert rows[:-1].isnan().all()
    assert_rows_equal(rows[-1], g[9])


@parametrize_streams
def test_work_follows_the_current_cuda_stream(fields):
    g, indices, later_indices = Generator(1, **fields), create_indices([0, 0]), create_indices([5, 77])
    take_rows(g, indices)
    indices.copy_(later_indices).zero_()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        take_rows(g, indices)  # A later allocation on this stream reuses its memory.
        torch.cuda._sleep(10**9)
        indices.copy_(later_indices)
        rows = take_rows(g, indices)
        if g._torch_stream.has_device_kernel:
            assert not stream.query()  # The host has not waited.
        assert_rows_equal(rows, g[[5, 77]])


def test_a_graph_replay_reads_the_changed_indices():
    g, indices = Generator(1, shape=1001), create_indices([0, 1, 2])
    take_rows(g, indices, torch.float32)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        rows = take_rows(g, indices, torch.float32) * 2
    for values in INDICES:
        indices.copy_(create_indices(values))
        graph.replay()
        assert_rows_equal(rows, read_float32_rows(g, values) * 2)


def test_the_first_use_in_a_process_may_be_captured():
    run_python(
        "import torch, gaussstream\n"
        "g, indices = gaussstream.Generator(1, shape=5, method='philox'), torch.tensor([0, 1], device='cuda')\n"
        "with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):\n"
        "    rows = gaussstream.torch.take_rows(g, indices)\n"
        "indices += 7\n"
        "graph.replay()\n"
        "assert rows.tolist() == g[7:9].tolist()"
    )


def test_capturing_a_copied_stream_raises():
    g, indices = Generator(1, **DEVICE_STREAM_FIELDS["gamma"]), create_indices([0, 1])
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        indices += 1  # PyTorch warns of an empty graph.
        with pytest.raises(RuntimeError, match="no device kernel"):
            take_rows(g, indices)
    assert_rows_equal(take_rows(g, indices), g[:2])


@pytest.mark.filterwarnings("ignore")  # Inductor triggers PyTorch's own deprecation warnings.
@pytest.mark.parametrize("name", ["philox", "gamma"])
def test_reduce_overhead_follows_the_indices_and_the_stream(name, monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(None) or replay(graph))
    torch.compiler.reset()
    compiled = torch.compile(lambda g, indices: take_rows(g, indices + 1) * 2, mode="reduce-overhead", fullgraph=True)
    parent = Generator(1, **DEVICE_STREAM_FIELDS[name])
    compiled(parent, create_indices(INDICES))
    with torch.compiler.set_stance("fail_on_recompile"):
        for epoch in 0, 1, 0:
            for step in range(4):
                torch.compiler.cudagraph_mark_step_begin()
                g, values = parent.child(epoch), INDICES + step
                assert_rows_equal(compiled(g, create_indices(values)), g[values + 1] * 2)
    if name == "philox":
        assert len(replays) >= 6


def test_the_diffusion_example_gives_the_samples_of_the_cpu(tmp_path):
    command = [sys.executable, ROOT / "examples/diffusion.py"]
    cpu_output = run_command(*command, tmp_path / "cpu").stdout
    assert run_command(*command, tmp_path / "cuda", "--device=cuda", "--batch-size=301").stdout == cpu_output
