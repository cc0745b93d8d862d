"""Complete simulations. Every library runs the same model code, and generates noise with its fastest interface."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from gaussstream import Generator
from gaussstream_client import sync
from gaussstream_client.core.fields import Array

from .compiled import njit
from .distributions import find_fastest_engine
from .timing import Row, time_interleaved
from .transfers import run_server

_STEP_COUNT = 252
_PATH_COUNT = 2**13  # In one replicate.
_BATCH_SIZE = 256  # Paths that stay in the cache together.
_RATE, _SIGMA = 0.05, 0.2
_TARGET_ERROR = 0.001
_MIN_REPLICATES = 8

_PARTICLE_COUNT = 10_000
_LANGEVIN_STEP_COUNT = 2000


def _price_asian_call(batches: Iterable[Array]) -> float:
    """An arithmetic Asian call, from standard normal increments, which it overwrites."""
    total = 0.0
    for x in batches:
        x *= _SIGMA / math.sqrt(_STEP_COUNT)
        x += (_RATE - _SIGMA**2 / 2) / _STEP_COUNT
        np.exp(np.cumsum(x, axis=1, out=x), out=x)
        total += np.maximum(x.mean(axis=1) - 1, 0).sum()
    return 100 * math.exp(-_RATE) * total / _PATH_COUNT


def _build_bridge_matrix() -> Array:
    """Map normals in bridge order to increments. One matrix product is the fastest bridge in NumPy."""
    z = np.eye(_STEP_COUNT)
    path = np.zeros((_STEP_COUNT, _STEP_COUNT + 1))
    path[:, -1] = math.sqrt(_STEP_COUNT) * z[0]
    intervals = deque([(0, _STEP_COUNT)])
    for noise in z[1:]:
        a, b = intervals.popleft()
        c = (a + b) // 2
        path[:, c] = ((b - c) * path[:, a] + (c - a) * path[:, b]) / (b - a)
        path[:, c] += math.sqrt((c - a) * (b - c) / (b - a)) * noise
        intervals.extend(part for part in ((a, c), (c, b)) if part[1] - part[0] > 1)
    return np.diff(path)


def _price_with_scipy(bridge: Array, replicate: int) -> float:
    engine = qmc.Sobol(_STEP_COUNT, seed=replicate)
    points = (engine.random(_BATCH_SIZE) for _ in range(_PATH_COUNT // _BATCH_SIZE))
    return _price_asian_call(ndtri(u, out=u) @ bridge for u in points)


def _get_fields(replicate: int) -> dict[str, Any]:
    return {
        "seed": 1,
        "stream": replicate,
        "shape": _STEP_COUNT,
        "method": "sobol",
        "bridge": True,
        "count": _PATH_COUNT,
    }


def _price_in_process(replicate: int) -> float:
    return _price_asian_call(Generator(**_get_fields(replicate)).chunks(_BATCH_SIZE))


def _price_from_server(url: str, replicate: int) -> float:
    with sync.connect(url, **_get_fields(replicate)) as stream:
        return _price_asian_call(stream.chunks(_BATCH_SIZE))


def _run_replicates(price: Any, count: int) -> list[float]:
    return [price(replicate) for replicate in range(count)]


def measure_asian() -> Iterator[Row]:
    """Plain Monte Carlo needs about a thousand times as many paths, so no faster source of plain normals competes."""
    peer = partial(_price_with_scipy, _build_bridge_matrix())
    # The methods have similar variances, so one pilot run determines the replicate count for both.
    pilot_variances = [np.var(_run_replicates(price, 16), ddof=1) for price in (_price_in_process, peer)]
    count = max(math.ceil(np.mean(pilot_variances) / _TARGET_ERROR**2), _MIN_REPLICATES)
    with run_server() as url:
        jobs = (
            partial(_run_replicates, price, count)
            for price in (_price_in_process, partial(_price_from_server, url), peer)
        )
        our_time, remote_time, peer_time = time_interleaved(*jobs, round_count=3)
    peer_label = "SciPy's `Sobol`, with a bridge in NumPy"
    yield Row("An Asian option to a standard error of 0.001", peer_label, our_time, peer_time)
    yield Row("The same, fed by a server", f"{peer_label}, locally", remote_time, peer_time)


@njit
def _advance_particles(x: Array, z: Array) -> None:
    """Particles in a double well."""
    for i in range(len(x)):
        x[i] += (x[i] - x[i] * x[i] * x[i]) * 1e-3 + 0.02 * z[i]


@njit
def _simulate_with_reader(g: Any, x: Array, z: Array) -> None:
    noise = g.at(0)
    for _ in range(_LANGEVIN_STEP_COUNT):
        noise.fill(z)
        _advance_particles(x, z)


@njit
def _simulate_with_numba(rng: Any, x: Array, z: Array) -> None:
    for _ in range(_LANGEVIN_STEP_COUNT):
        for i in range(len(z)):
            z[i] = rng.standard_normal()
        _advance_particles(x, z)


def _simulate_with_randompack(engine: Any, x: Array, z: Array) -> None:
    """Randompack cannot be called from compiled code, so the loop over steps is in Python."""
    for _ in range(_LANGEVIN_STEP_COUNT):
        engine.normal(out=z)
        _advance_particles(x, z)


def measure_langevin() -> Iterator[Row]:
    x = np.zeros(_PARTICLE_COUNT)
    z = np.empty(_PARTICLE_COUNT)
    methods = "ziggurat", "polar"
    *our_times, randompack_time, numba_time = time_interleaved(
        *(
            partial(_simulate_with_reader, Generator(1, method=method, shape=_PARTICLE_COUNT), x, z)
            for method in methods
        ),
        partial(_simulate_with_randompack, find_fastest_engine("normal(out=out)", z), x, z),
        partial(_simulate_with_numba, np.random.Generator(np.random.SFC64(1)), x, z),
    )
    for method, our_time in zip(methods, our_times, strict=True):
        yield Row(
            f"A Langevin run of 10⁴ particles in `njit`, `{method}`",
            "the faster of Randompack and Numba's own",
            our_time,
            min(randompack_time, numba_time),
            _PARTICLE_COUNT * _LANGEVIN_STEP_COUNT,
        )
