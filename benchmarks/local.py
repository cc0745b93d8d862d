"""Generator benchmarks that run in one process, with no server."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import gaussstream
from gaussstream import Generator
from gaussstream_client.core.fields import Array

from .timing import Row, time_interleaved, time_statements

_SIZE = 1_000_003  # Odd, so successive calls start at unaligned positions.


def _time_against_peer(our_statement: str, peer_statement: str, **namespace: object) -> list[float]:
    namespace = {"np": np, "Generator": Generator, "g": Generator(1), "rng": np.random.default_rng(1)} | namespace
    return time_statements(our_statement, peer_statement, namespace=namespace)


def measure_large() -> Iterator[Row]:
    our_time, peer_time = _time_against_peer("g.fill(out)", "rng.standard_normal(out=out)", out=np.empty(_SIZE))
    yield Row("`fill`, `polar`", "NumPy's default", our_time, peer_time, _SIZE)
    our_time, peer_time = _time_against_peer("g.take(10**7)", "g.take(10**6)")
    yield Row("`take(10**7)`", "`take(10**6)`, value for value", our_time, 10 * peer_time, 10**7)

    g = Generator(1)
    out = np.empty(10**7)
    halves = np.split(out, 2)
    with ThreadPoolExecutor(1) as pool:

        def write_constants() -> None:
            future = pool.submit(halves[0].fill, 1.0)
            halves[1].fill(1.0)
            future.result()

        two_thread_time, one_thread_time, write_time = time_interleaved(
            partial(g.fill, out, 2), partial(g.fill, out), write_constants, round_count=25
        )
    peer_label = "the slower of twice one thread, and two threads that only write"
    yield Row("`fill`, 2 threads, 10⁷ values", peer_label, two_thread_time, max(one_thread_time / 2, write_time), 10**7)


def measure_avx2() -> Iterator[Row]:
    assert os.environ["NUMBA_CPU_NAME"] == "haswell"
    our_time, peer_time = _time_against_peer("g.fill(out)", "rng.standard_normal(out=out)", out=np.empty(_SIZE))
    yield Row("`fill`, `polar`, compiled for AVX2", "NumPy's default", our_time, peer_time, _SIZE)


def measure_calls() -> Iterator[Row]:
    peer_label = "the same NumPy call"
    our_time, peer_time = _time_against_peer("next(g)", "rng.standard_normal()")
    yield Row("`next(g)`", peer_label, our_time, peer_time)
    for n in 10, 100, 1000, 10_007, 100_003:
        our_time, peer_time = _time_against_peer(f"g.take({n})", f"rng.standard_normal({n})")
        yield Row(f"`take({n})`", peer_label, our_time, peer_time, n * (n > 100))
    our_time, peer_time = _time_against_peer("next(g); g.take(10)", "rng.standard_normal(); rng.standard_normal(10)")
    yield Row("`next(g)` and `take(10)` by turns", peer_label, our_time, peer_time)
    our_time, peer_time = _time_against_peer("g.take(7); g.take(23)", "rng.standard_normal(7); rng.standard_normal(23)")
    yield Row("`take(7)` and `take(23)` by turns", peer_label, our_time, peer_time)
    our_time, peer_time = _time_against_peer("Generator(42).take(10)", "np.random.default_rng(42).standard_normal(10)")
    yield Row("New generator plus 10 values", peer_label, our_time, peer_time)
    for call in "standard_normal(37)", "normal(1.0, 2.0)", "normal(1.0, 2.0, 10)", "normal(1.0, 2.0, (252, 3))":
        our_time, peer_time = _time_against_peer(f"g.{call}", f"rng.{call}")
        yield Row(f"`{call}`", peer_label, our_time, peer_time)


def measure_rows() -> Iterator[Row]:
    for d in 3, 50, 500:
        n = _SIZE // d
        cov = np.cov(np.random.default_rng(d).standard_normal((d, 4 * d)))
        factor = np.ascontiguousarray(np.linalg.cholesky(cov).T)
        our_time, peer_time = _time_against_peer(
            f"g.take({n})", f"rng.standard_normal(({n}, {d})) @ L", g=Generator(1, cov=cov), L=factor
        )
        yield Row(f"`cov`, d = {d}", "NumPy times a ready factor", our_time, peer_time, n * d)
    mirrored = "z = rng.normal(0.1, 0.2, (2001, 252)); np.concatenate([z, 0.2 - z])"
    our_time, peer_time = _time_against_peer(
        "g.take(4002)", mirrored, g=Generator(1, shape=252, mean=0.1, std=0.2, antithetic=True)
    )
    yield Row("Antithetic paths of 252 steps", "NumPy, mirrored", our_time, peer_time, 4002 * 252)


def _apply_numpy_box_muller(v1: Array, v2: Array) -> tuple[Array, Array]:
    r = np.sqrt(-2 * np.log(0.5 - 0.5 * v1))
    theta = np.pi * (v2 + 1)
    return r * np.cos(theta), r * np.sin(theta)


def _apply_numpy_polar(v1: Array, v2: Array) -> tuple[Array, Array]:
    s = v1 * v1 + v2 * v2
    accepted = np.flatnonzero((s < 1) & (s > 0))
    s = s[accepted]
    f = np.sqrt(-2 * np.log(s) / s)
    return v2[accepted] * f, v1[accepted] * f


def measure_uniforms() -> Iterator[Row]:
    v1, v2 = np.random.default_rng(1).uniform(-1, 1, (2, 10**6))
    for function, peer in (gaussstream.box_muller, _apply_numpy_box_muller), (gaussstream.polar, _apply_numpy_polar):
        our_time, peer_time = time_interleaved(partial(function, v1, v2), partial(peer, v1, v2), round_count=15)
        yield Row(f"`{function.__name__}`, 10⁶ pairs", "the same formulas in NumPy", our_time, peer_time)


def measure_dask() -> Iterator[Row]:
    import dask.array as da

    count = 10**8
    chunk_size = 2**21
    our_time, peer_time = time_interleaved(
        lambda: gaussstream.dask.array(count, chunk_size, seed=1).sum().compute(),
        lambda: da.random.default_rng(1).standard_normal(count, chunks=chunk_size).sum().compute(),
        round_count=3,
    )
    yield Row("Sum of a Dask array", "`dask.array.random`", our_time, peer_time, count)
