"""`gaussstream.torch.take_rows` equals indexing, eagerly and under PyTorch's transformations."""

import gc
import sys
import weakref
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import gaussstream
from gaussstream import Generator
from tests.support.frameworks import INDICES, STREAM_FIELDS, read_float32_rows
from tests.support.helpers import assert_bitwise_equal, run_command

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
take_rows = gaussstream.torch.take_rows

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture
def compile_graph():
    """`torch.compile` with no graph breaks. Its attribute `graphs` lists the graphs that were compiled."""

    def record_graph(graph, example_inputs):
        compile_function.graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, example_inputs)

    compile_function = partial(torch.compile, backend=record_graph, fullgraph=True)
    compile_function.graphs = []
    yield compile_function
    torch.compiler.reset()


@pytest.mark.parametrize("fields", STREAM_FIELDS.values(), ids=STREAM_FIELDS)
def test_rows_equal_indexing_for_any_index_shape(fields):
    g = Generator(1, **fields)
    indices = torch.tensor(INDICES)
    for selection in indices, indices.T, indices[0, 0], indices[:1, 0], indices[:0]:
        assert_bitwise_equal(take_rows(g, selection).numpy(), np.asarray(g[selection.numpy()]))
    assert_bitwise_equal(take_rows(g, indices, torch.float32).numpy(), read_float32_rows(g, INDICES))
    assert g.position == fields.get("position", 0)


def test_indices_may_have_any_integer_dtype_or_be_plain_data():
    g = Generator(1, shape=3)
    for name in "int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64":
        assert_bitwise_equal(take_rows(g, torch.tensor([127, 3], dtype=getattr(torch, name))).numpy(), g[[127, 3]])
    for indices in 2**40, [5, 2**40], INDICES:
        assert_bitwise_equal(take_rows(g, indices).numpy(), g[indices])
    assert take_rows(g, torch.empty(5, dtype=torch.int64, device="meta")).shape == (5, 3)


@pytest.mark.parametrize("dtype_name", ["float16", "bfloat16"])
def test_half_dtypes_round_the_float32_values(dtype_name):
    g, dtype = Generator(1, shape=10_000), getattr(torch, dtype_name)
    rows = take_rows(g, INDICES, dtype)
    assert rows.dtype == dtype
    assert torch.equal(rows, torch.from_numpy(read_float32_rows(g, INDICES)).to(dtype))


def test_float32_rows_respect_a_bound_that_a_cast_would_reach():
    g = Generator(1, distribution="uniform", parameters=(1, 1 + 2**-21), shape=100)
    assert g[0].astype(np.float32).max() == 1 + 2**-21
    assert take_rows(g, 0, torch.float32).max() < 1 + 2**-21


@pytest.mark.parametrize("shape", [3, 10_000])
def test_an_index_out_of_range_raises(shape):
    g = Generator(1, shape=shape, stop=10)
    for indices, index in ([-1], -1), (10, 10), ([0, -2], -2), ([9, 10], 10), (np.uint64([0, 2**63]), 2**63):
        with pytest.raises(IndexError, match=f"indices contains {index}; .* less than 10$"):
            take_rows(g, indices)


def test_invalid_arguments_are_named():
    g = Generator(1, dtype="float32")
    for arguments, error, message in [
        ((gaussstream.default_rng(1), 0), TypeError, "generator must be a gaussstream.Generator, not Rng"),
        ((g, [1.0]), TypeError, "indices must have an integer dtype, not torch.float32"),
        ((g, [True]), TypeError, "indices must have an integer dtype, not torch.bool"),
        ((g, 0, torch.int32), TypeError, "dtype must be .* not int32"),
        ((g, 0, "float32"), TypeError, "dtype must be a torch.dtype"),
        ((g, 0, torch.float64), ValueError, "dtype is float64, but the stream's dtype is float32"),
    ]:
        with pytest.raises(error, match=message):
            take_rows(*arguments)


def test_vmap_maps_over_any_axis():
    g = Generator(1, shape=2)
    take_nested = torch.vmap(torch.vmap(partial(take_rows, g)), in_dims=1)
    assert_bitwise_equal(take_nested(torch.tensor(INDICES)).numpy(), g[INDICES.T])


def test_the_operator_passes_opcheck():
    handle = int((g := Generator(1, shape=2))._torch_stream.handle)
    arguments = torch.tensor(INDICES).T, handle, g.shape, torch.float16
    torch.library.opcheck(torch.ops.gaussstream.take_rows, arguments, test_utils=("test_schema", "test_faketensor"))


def test_one_graph_serves_every_stream(compile_graph):
    """This relies on DynamicInt, and on Dynamo's calling a property whose getter is built in."""

    class Model(torch.nn.Module):
        def forward(self, g, indices):
            return take_rows(g, indices) - take_rows(self.noise, indices)

    model = Model()
    compiled = compile_graph(model)
    for i in range(12):  # This exceeds Dynamo's recompilation limit.
        g, model.noise = Generator(i, shape=3), Generator(1, shape=3, std=1 + i).child(i)
        assert_bitwise_equal(compiled(g, torch.tensor(INDICES)).numpy(), g[INDICES] - model.noise[INDICES])
    assert len(compile_graph.graphs) == 1
    with pytest.raises(IndexError, match="indices contains -1"):
        compiled(g, torch.tensor(INDICES) - 1)


def test_a_compiled_function_follows_the_row_shape_dtype_and_index_count(compile_graph):
    compiled = compile_graph(lambda g, indices: torch.vmap(lambda i: take_rows(g, i))(indices) * 2)
    for count, fields in enumerate([{"shape": 3}, {"shape": 4}, {"shape": 5}, {"dtype": "float32"}], 2):
        g = Generator(1, **fields)
        assert_bitwise_equal(compiled(g, torch.arange(count)).numpy(), g[:count] * 2)


def test_a_checkpointed_backward_pass_outlives_a_temporary_child(compile_graph):
    def compute_loss(weight, g):
        return torch.utils.checkpoint.checkpoint(lambda w: (w * take_rows(g, [5])).sum(), weight, use_reentrant=False)

    weight, g = torch.ones(3, dtype=torch.float64, requires_grad=True), Generator(1, shape=3)
    loss = compile_graph(compute_loss)(weight, g.child("temporary"))
    torch.compiler.reset()
    gc.collect()
    loss.backward()
    assert_bitwise_equal(weight.grad.numpy(), g.child("temporary")[5])


def test_streams_are_freed_with_their_generators(compile_graph):
    compiled = compile_graph(lambda g: take_rows(g, [0]))
    references, handles = [], []
    for i in range(100):
        child = Generator(1).child("freed", i)
        compiled(child)
        references.append(weakref.ref(child._sampler))
        handles.append(int(child._torch_stream.handle))
    gc.collect()
    assert sum(reference() is not None for reference in references) == 16  # The most recent are kept.
    with pytest.raises(RuntimeError, match="no longer exists"):
        torch.ops.gaussstream.take_rows(torch.tensor(0), handles[1], (), torch.float64)


def test_only_equal_streams_share_a_handle():
    fields = [{}, {"stop": 5}, {"stream": 1}, {"factor": [[1, 2]]}, {"factor": [[1, 3]]}, {"factor": [[1], [2]]}]
    handles = [int(Generator(1, **item)._torch_stream.handle) for item in fields]
    assert len(set(handles)) == len(fields)
    assert handles == [int(Generator("1", **item).at(3)._torch_stream.handle) for item in fields]


def test_an_exported_program_gives_its_stream():
    g = Generator(1, shape=3)

    class Model(torch.nn.Module):
        def forward(self, indices):
            return take_rows(g, indices)

    program = torch.export.export(Model(), (torch.tensor([0, 1]),))
    assert_bitwise_equal(program.module()(torch.tensor([9, 4])).numpy(), g[[9, 4]])


def test_a_graph_from_the_disk_cache_of_inductor_gives_the_current_stream(tmp_path):
    env = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path), "TORCHINDUCTOR_VEC_ISA_OK": "1"}  # That skips slow probes.
    output = run_command(sys.executable, PROGRAMS / "compile_with_inductor.py", env=env).stdout
    assert output == "cache hits 0\ncache hits 1\n"


def test_data_loader_workers_get_the_same_rows_unless_the_generator_is_unseeded():
    assert run_command(sys.executable, PROGRAMS / "load_in_workers.py").stdout.split() == ["fork", "spawn"]


def test_ordinary_reads_break_the_graph_and_give_the_right_values():
    """This relies on `_torchdynamo_disable` and `set_code_exec_strategy`."""
    assert run_command(sys.executable, PROGRAMS / "read_in_dynamo.py").stdout == "equal\n"
