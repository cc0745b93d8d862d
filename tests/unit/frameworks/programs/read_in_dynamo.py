"""Compare ordinary reads inside and outside `torch.compile`. PyTorch is imported last."""

import sys

from gaussstream import Brownian, Generator, default_rng

sources = [(Generator(1), default_rng(1), Brownian(1, shape=3)) for _ in range(2)]

import torch  # noqa: E402


def simulate(x, g, rng, path):
    x = x + torch.from_numpy(g.take(3)) * next(g)
    x = x + g.fill(torch.empty(3, dtype=torch.float64)) * g.normal(1.0, 2.0)
    x = x + torch.from_numpy(g[4:7]) * next(g.rows())
    x = x + torch.from_numpy(rng.normal(1.0, 2.0, 3)) * default_rng(2).random()
    x = x + torch.from_numpy(path(0.25, 0.5)) * Generator(3).child(1).standard_normal()
    return add_rows(x, g)


def add_rows(x, g):
    for _, value in zip(range(40), g, strict=False):  # Enough reads to start a batch.
        x = x + value
    return x


graphs = []
compiled = torch.compile(simulate, backend=lambda graph, _: graphs.append(graph) or graph)
start = torch.zeros(3, dtype=torch.float64)
# The compiled function runs first, so Numba loads or compiles its kernels inside it.
actual = [compiled(start, *sources[0]).tolist() for _ in range(3)]
assert actual == [simulate(start, *sources[1]).tolist() for _ in range(3)]
assert graphs
assert "gaussstream.torch" not in sys.modules
print("equal")
