"""Read from the server in argv while JAX traces, and then inside `torch.compile`."""

import sys

import jax
import pytest
import torch

from gaussstream_client.sync import connect

with connect(sys.argv[1], seed=1, chunk_size=3) as stream:
    for _ in range(100):
        stream.take(10)
    for read in lambda: stream.take(10), lambda: next(stream), stream.standard_normal:
        with pytest.raises(RuntimeError, match="take_rows"):
            jax.eval_shape(read)
    compiled = torch.compile(lambda x: x * torch.from_numpy(next(stream)), backend="eager")
    assert torch.cat([compiled(torch.ones(3)) for _ in range(2)]).tolist() == stream[1000:1006].tolist()
    print("position", stream.position)
