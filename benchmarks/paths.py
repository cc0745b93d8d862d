"""Paths and fields: Sobol points, the bridge, `Brownian`, and parts of large rows."""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from gaussstream import Brownian, Generator
from gaussstream_client import connect
from gaussstream_client.core.fields import Array

from .timing import Row, time_interleaved, time_statements
from .transfers import run_server

Increment = Callable[[float, float], object]
Intervals = list[tuple[float, ...]]

_PATH_COUNT = 4096
_TOL = 2.0**-20
_ROUND_COUNT = 7
_INTERVAL_COUNT = 30  # In one timed round.
_ROW_SHAPE = (256, 256, 256)
_BLOCK = np.s_[64:128, 64:128, 64:128]
_BLOCK_SIZE = 64**3
_REMOTE_BLOCK_COUNT = 150
_SCATTERED_COUNT = 20_000
_NUMPY_LABEL = "NumPy's default"


def measure_paths() -> Iterator[Row]:
    g = Generator(1, shape=252, method="sobol", bridge=True)
    sobol = qmc.Sobol(252, seed=1)
    out = np.empty((_PATH_COUNT, 252))
    our_time, peer_time = time_interleaved(
        partial(g.fill, out), lambda: ndtri(sobol.random(_PATH_COUNT), out=out), round_count=15
    )
    yield Row(
        "`sobol` with `bridge`, 252 steps", "SciPy's `Sobol` and `ndtri`, with no bridge", our_time, peer_time, out.size
    )

    out = np.empty((_PATH_COUNT, 256))
    namespace = {"g": Generator(1, shape=256, bridge=True), "rng": np.random.default_rng(1), "out": out}
    our_time, peer_time = time_statements("g.fill(out)", "rng.standard_normal(out=out)", namespace=namespace)
    yield Row("`bridge`, 256 steps", f"{_NUMPY_LABEL}, with no bridge", our_time, peer_time, out.size)


def _create_torchsde_tree(size: int) -> Increment:
    import torch
    import torchsde

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    start = torch.zeros(size, dtype=torch.float64)
    tree: Increment = torchsde.BrownianTree(t0=0.0, w0=start, t1=1.0, entropy=1, tol=_TOL, pool_size=4)
    return tree


def _create_diffrax_tree(size: int) -> Increment:
    import diffrax
    import jax

    jax.config.update("jax_enable_x64", True)
    tree = diffrax.VirtualBrownianTree(0.0, 1.0, tol=_TOL, shape=(size,), key=jax.random.key(1))
    evaluate = jax.jit(lambda s, t: tree.evaluate(s, t))
    return lambda s, t: evaluate(s, t).block_until_ready()


def _draw_random_intervals(rng: np.random.Generator) -> Intervals:
    return list(map(tuple, np.sort(rng.random((_INTERVAL_COUNT, 2))).tolist()))


def _draw_consecutive_intervals(rng: np.random.Generator) -> Intervals:
    """Each interval starts where the previous one ends, as a solver's steps do."""
    return list(itertools.pairwise(np.sort(rng.random(_INTERVAL_COUNT + 1)).tolist()))


_ACCESS_PATTERNS = (_draw_random_intervals, "a random interval"), (_draw_consecutive_intervals, "a solver's next step")


def _query_intervals(increment: Increment, rounds: Iterator[Intervals]) -> None:
    for s, t in next(rounds):
        increment(s, t)


def measure_brownian() -> Iterator[Row]:
    """The peers come with the `bench-sde` extra. Without them there are no rows."""
    peers = [
        create_tree
        for package, create_tree in (("torchsde", _create_torchsde_tree), ("diffrax", _create_diffrax_tree))
        if find_spec(package)
    ]
    rng = np.random.default_rng(1)
    for size in (3, 10_000) if peers else ():
        for draw_intervals, pattern in _ACCESS_PATTERNS:
            # Every round has new intervals, so that no cache contains the results.
            rounds = [draw_intervals(rng) for _ in range(_ROUND_COUNT + 1)]
            increments: list[Increment] = [
                Brownian(1, shape=size, tol=_TOL),
                *(create_tree(size) for create_tree in peers),
            ]
            our_time, *peer_times = time_interleaved(
                *(partial(_query_intervals, increment, iter(rounds)) for increment in increments),
                round_count=_ROUND_COUNT,
            )
            label = f"`Brownian`, {pattern}, shape {size:,}"
            yield Row(
                label,
                "the faster of torchsde's tree and diffrax's",
                our_time / _INTERVAL_COUNT,
                min(peer_times) / _INTERVAL_COUNT,
            )


async def _fetch_blocks(url: str, method: str, out: Array) -> tuple[float, float]:
    """Return the median times of a remote block and of NumPy's fill, interleaved on one open connection."""
    rng = np.random.default_rng(1)
    times = []
    async with connect(url, seed=1, shape=_ROW_SHAPE, method=method) as stream:
        for row in range(_REMOTE_BLOCK_COUNT):
            start_time = time.perf_counter()
            await stream[row, *_BLOCK]
            fetch_end_time = time.perf_counter()
            rng.standard_normal(out=out)
            times.append((fetch_end_time - start_time, time.perf_counter() - fetch_end_time))
    our_time, peer_time = np.median(times, axis=0)
    return our_time, peer_time


def measure_blocks() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    out = np.empty(_BLOCK_SIZE)
    peer_label = f"{_NUMPY_LABEL} making 64³ values"
    for method in "polar", "philox":
        g = Generator(1, shape=_ROW_SHAPE, method=method)
        namespace = {"g": g, "rows": itertools.count(), "block": _BLOCK, "rng": rng, "out": out}
        our_time, peer_time = time_statements(
            "g[next(rows), *block]", "rng.standard_normal(out=out)", namespace=namespace
        )
        yield Row(f"A 64³ block of a 256³ row, `{method}`", peer_label, our_time, peer_time, _BLOCK_SIZE)

    g = Generator(1, method="philox")
    namespace = {
        "g": g,
        "indices": rng.integers(10**12, size=_SCATTERED_COUNT),
        "rng": rng,
        "out": np.empty(_SCATTERED_COUNT),
    }
    our_time, peer_time = time_statements("g[indices]", "rng.standard_normal(out=out)", namespace=namespace)
    yield Row(
        "20,000 scattered values, `philox`",
        f"{_NUMPY_LABEL} making 20,000 values",
        our_time,
        peer_time,
        _SCATTERED_COUNT,
    )

    with run_server() as url:
        for method in "polar", "philox":
            our_time, peer_time = asyncio.run(_fetch_blocks(url, method, out))
            yield Row(f"A 64³ block of a 256³ row, remotely, `{method}`", peer_label, our_time, peer_time, _BLOCK_SIZE)
