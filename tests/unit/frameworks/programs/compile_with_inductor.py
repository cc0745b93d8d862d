"""Compile `take_rows` afresh for two seeds, and print the hit count of Inductor's disk cache after each."""

import torch
from torch._dynamo.utils import counters

import gaussstream

for seed in 1, 2:
    torch.compiler.reset()
    # With no pointwise operation, Inductor compiles no C++. `gaussstream.torch` is first imported during tracing.
    compiled = torch.compile(lambda g, indices: gaussstream.torch.take_rows(g, indices).T, fullgraph=True)
    for epoch in range(3):
        g = gaussstream.Generator(seed, shape=3).child(epoch)
        assert compiled(g, torch.tensor([9, 4])).tolist() == g[[9, 4]].T.tolist()
    print("cache hits", counters["inductor"]["fxgraph_cache_hit"])

# An ordinary read also works if Dynamo was imported before gaussstream. This is the first use of its kernel.
g = gaussstream.Generator(1, method="philox")
assert torch.compile(lambda: torch.from_numpy(g.take(3)), backend="eager")().tolist() == g[:3].tolist()
