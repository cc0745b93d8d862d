"""Each distribution, in process, against the fastest peer that has it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import randompack
from scipy import stats

from gaussstream import Generator
from gaussstream_client.core.fields import Array

from .timing import Row, time_statements

_SIZE = 1_000_003  # Odd, so successive calls start at unaligned positions.
CACHED_SIZE = 30_011  # It fits the L2 cache.
_BATCH_SIZE = 16_384  # Candidates for rejection, few enough to stay in the cache.

# Each case is a row label, the stream's fields, and the equivalent Randompack call.
_CASES: list[tuple[str, dict[str, Any], str]] = [
    ("`polar` normals", {}, "normal(out=out)"),
    ("`polar`, `mean` and `std` set", {"mean": 0.1, "std": 3}, "normal(mu=0.1, sigma=3, out=out)"),
    ("`polar`, `float32`", {"dtype": "float32"}, "normal(out=out)"),
    ("`polar-stateless` normals", {"method": "polar-stateless"}, "normal(out=out)"),
    ("`box-muller` normals", {"method": "box-muller"}, "normal(out=out)"),
    ("`philox` normals", {"method": "philox"}, "normal(out=out)"),
    ("`uniform`", {"distribution": "uniform"}, "unif(out=out)"),
    ("`exponential`", {"distribution": "exponential"}, "exp(out=out)"),
    ("`lognormal`", {"distribution": "lognormal"}, "lognormal(out=out)"),
    ("`gamma`, shape 0.4", {"distribution": "gamma", "parameters": 0.4}, "gamma(shape=0.4, out=out)"),
    ("`gamma`, shape 2.5", {"distribution": "gamma", "parameters": 2.5}, "gamma(shape=2.5, out=out)"),
]
_ZIGGURAT_CASES: list[tuple[str, dict[str, Any], str]] = [
    ("normals", {}, "normal(out=out)"),
    ("normals, `float32`", {"dtype": "float32"}, "normal(out=out)"),
    ("`exponential`", {"distribution": "exponential"}, "exp(out=out)"),
    ("`lognormal`", {"distribution": "lognormal"}, "lognormal(out=out)"),
    ("`gamma`, shape 0.4", {"distribution": "gamma", "parameters": 0.4}, "gamma(shape=0.4, out=out)"),
    ("`gamma`, shape 2.5", {"distribution": "gamma", "parameters": 2.5}, "gamma(shape=2.5, out=out)"),
]


def find_fastest_engine(call: str, out: Array) -> Any:
    engines = [randompack.Rng(name) for name in randompack.engines()]
    times = time_statements(
        *(f"engines[{i}].{call}" for i in range(len(engines))), namespace={"engines": engines, "out": out}
    )
    return engines[np.argmin(times)]


def _sample_by_rejection(rng: np.random.Generator, out: Array) -> None:
    candidates = np.empty(_BATCH_SIZE)
    filled_count = 0
    while filled_count < len(out):
        rng.standard_normal(out=candidates)
        accepted = candidates[np.abs(candidates) < 2][: len(out) - filled_count]
        out[filled_count : filled_count + len(accepted)] = accepted
        filled_count += len(accepted)


def _compare_with_randompack(label: str, fields: dict[str, Any], call: str, size: int = _SIZE) -> Row:
    out = np.empty(size, fields.get("dtype"))
    namespace = {"g": Generator(1, **fields), "peer": find_fastest_engine(call, out), "out": out}
    our_time, peer_time = time_statements("g.fill(out)", f"peer.{call}", namespace=namespace)
    return Row(label, "Randompack's fastest engine", our_time, peer_time, size)


def measure_ziggurat() -> Iterator[Row]:
    for name, fields, call in _ZIGGURAT_CASES:
        label, fields = f"`ziggurat` {name}", fields | {"method": "ziggurat"}
        yield _compare_with_randompack(label, fields, call)
        if "distribution" not in fields:
            yield _compare_with_randompack(f"{label}, {CACHED_SIZE:,} to a call", fields, call, CACHED_SIZE)


def measure_distributions() -> Iterator[Row]:
    for case in _CASES:
        yield _compare_with_randompack(*case)

    rng = np.random.default_rng(1)
    for rate in 0.1, 50:
        namespace = {"g": Generator(1, distribution="poisson", parameters=rate), "rng": rng}
        our_time, peer_time = time_statements(f"g.take({_SIZE})", f"rng.poisson({rate}, {_SIZE})", namespace=namespace)
        yield Row(f"`poisson`, rate {rate}", "NumPy's default", our_time, peer_time, _SIZE)

    out = np.empty(_SIZE)
    g = Generator(1, distribution="truncated-normal", parameters=(-2, 2))
    rng = np.random.Generator(np.random.SFC64(1))  # NumPy's fastest.
    our_time, *peer_times = time_statements(
        "g.fill(out)",
        "truncnorm.rvs(out.size, random_state=rng)",
        "sample(rng, out)",
        namespace={"g": g, "out": out, "rng": rng, "truncnorm": stats.truncnorm(-2, 2), "sample": _sample_by_rejection},
    )
    yield Row(
        "`truncated-normal`, (-2, 2)", "the faster of SciPy and rejection in NumPy", our_time, min(peer_times), _SIZE
    )
