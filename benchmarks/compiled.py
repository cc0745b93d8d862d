"""Inside `numba.njit`: an up-and-out call, with the same loop on NumPy's Generator as the peer."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import numba
import numpy as np

from gaussstream import Generator
from gaussstream_client.core.fields import Array

from .timing import Row, time_interleaved

_PATH_COUNT = 2**14
_STEP_COUNT = 256
_BATCH_SIZE = 256
_DRIFT = (0.05 - 0.2**2 / 2) / _STEP_COUNT
_STEP_STD = 0.2 / _STEP_COUNT**0.5
_BARRIER = float(np.log(1.3))
njit = cast(Callable[[Callable[..., Any]], Callable[..., Any]], numba.njit)


@njit
def _simulate_payoff(source: Any) -> float:
    """Return the payoff of one path, drawn from a gaussstream reader or from NumPy's Generator."""
    x = 0.0
    is_below_barrier = True
    for _ in range(_STEP_COUNT):
        x += _DRIFT + _STEP_STD * source.standard_normal()
        is_below_barrier &= x < _BARRIER
    return max(np.exp(x) - 1.0, 0.0) if is_below_barrier else 0.0


@njit
def _compute_payoff(z: Array) -> float:
    """Return the payoff of the path whose normals are `z`."""
    x = 0.0
    is_below_barrier = True
    for step in range(_STEP_COUNT):
        x += _DRIFT + _STEP_STD * z[step]
        is_below_barrier &= x < _BARRIER
    return max(np.exp(x) - 1.0, 0.0) if is_below_barrier else 0.0


@njit
def _price_with_fill(g: Any) -> float:
    total = 0.0
    z = np.empty(_STEP_COUNT)
    for first_path in range(0, _PATH_COUNT, _BATCH_SIZE):
        reader = g.at(first_path * _STEP_COUNT)
        for _ in range(_BATCH_SIZE):
            reader.fill(z)
            total += _compute_payoff(z)
    return total / _PATH_COUNT


@njit
def _price_with_numpy_scalars(rng: Any) -> float:
    total = 0.0
    for _ in range(_PATH_COUNT):
        total += _simulate_payoff(rng)
    return total / _PATH_COUNT


@njit
def _price_with_numpy_arrays(rng: Any) -> float:
    total = 0.0
    for _ in range(_PATH_COUNT):
        total += _compute_payoff(rng.standard_normal(_STEP_COUNT))
    return total / _PATH_COUNT


@njit
def _price_with_batch_readers(g: Any) -> float:
    total = 0.0
    for first_path in range(0, _PATH_COUNT, _BATCH_SIZE):
        reader = g.at(first_path * _STEP_COUNT)
        for _ in range(_BATCH_SIZE):
            total += _simulate_payoff(reader)
    return total / _PATH_COUNT


@njit
def _price_with_path_readers(g: Any) -> float:
    total = 0.0
    for path in range(_PATH_COUNT):
        total += _simulate_payoff(g.at(path * _STEP_COUNT))
    return total / _PATH_COUNT


def measure_barrier() -> Iterator[Row]:
    peers = [
        partial(price, np.random.default_rng(1)) for price in (_price_with_numpy_scalars, _price_with_numpy_arrays)
    ]
    for label, price, method in (
        ("paths in batches, by `fill`", _price_with_fill, "polar"),
        ("paths in batches, value by value", _price_with_batch_readers, "polar"),
        ("`at` for each path, `philox`", _price_with_path_readers, "philox"),
        ("`at` for each path, `polar`", _price_with_path_readers, "polar"),
    ):
        our_time, *peer_times = time_interleaved(partial(price, Generator(1, method=method)), *peers, round_count=15)
        peer_label = "the same loop on `np.random.Generator`"
        yield Row(
            f"Barrier option in `njit`, {label}", peer_label, our_time, min(peer_times), _PATH_COUNT * _STEP_COUNT
        )
