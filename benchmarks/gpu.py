"""`fill` and `take_rows` on a GPU, against PyTorch and cuRAND. The times include the work of the host."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from cupy_backends.cuda.libs import curand

from gaussstream import Generator
from gaussstream.torch import take_rows

from .timing import Job, Row, time_interleaved

_METHODS = ("ziggurat", "philox", "polar")
_CURAND_GENERATORS = ("XORWOW", "MRG32K3A", "MTGP32", "MT19937", "PHILOX4_32_10")
_ROW_SHAPE = (4, 64, 64)


def _time_queued(*jobs: Job, call_count: int) -> list[float]:
    """Each job's time in a loop that waits for the GPU only at its end."""

    def run_loop(job: Job) -> None:
        for _ in range(call_count):
            job()
        torch.cuda.synchronize()

    return [total / call_count for total in time_interleaved(*(partial(run_loop, job) for job in jobs))]


def _list_normal_peers(out: Any) -> dict[str, Job]:
    generate = curand.generateNormalDouble if out.dtype == torch.float64 else curand.generateNormal
    peers: dict[str, Job] = {"`Tensor.normal_`": out.normal_}
    for name in _CURAND_GENERATORS:
        handle = curand.createGenerator(getattr(curand, f"CURAND_RNG_PSEUDO_{name}"))
        peers[f"cuRAND {name}"] = partial(generate, handle, out.data_ptr(), out.numel(), 0.0, 1.0)
    return peers


def _compare_fills(label: str, out: Any, peers: dict[str, Job], call_count: int, **fields: Any) -> Row:
    g = Generator(1, dtype=str(out.dtype).removeprefix("torch."), **fields)
    our_time, *peer_times = _time_queued(partial(g.fill, out), *peers.values(), call_count=call_count)
    peer_time, peer_label = min(zip(peer_times, peers, strict=True))
    return Row(label, peer_label, our_time, peer_time)


def measure_gpu_fill() -> Iterator[Row]:
    for dtype in "float64", "float32":
        for size_label, count, call_count in ("10⁸", 10**8, 10), ("10⁶", 10**6, 100), ("1,000", 1000, 1000):
            out = torch.empty(count, dtype=getattr(torch, dtype), device="cuda")
            peers = _list_normal_peers(out) if count > 1000 else {"`Tensor.normal_`": out.normal_}
            for method in _METHODS:
                yield _compare_fills(f"`{method}`, {size_label} `{dtype}`", out, peers, call_count, method=method)
        out = torch.empty(10**8, dtype=getattr(torch, dtype), device="cuda")
        yield _compare_fills(f"`ziggurat`, 10⁸ `{dtype}`", out, {"writing zeros": out.zero_}, 10, method="ziggurat")
        for distribution, method, peer in [
            ("uniform", "sfc64", "uniform_"),
            ("exponential", "ziggurat", "exponential_"),
            ("lognormal", "ziggurat", "log_normal_"),
        ]:
            label, peers = f"`{distribution}` by `{method}`, 10⁸ `{dtype}`", {f"`Tensor.{peer}`": getattr(out, peer)}
            yield _compare_fills(label, out, peers, 10, distribution=distribution, method=method)


def measure_gpu_rows() -> Iterator[Row]:
    indices = torch.randint(10**9, (256,), generator=torch.Generator().manual_seed(1))
    seeds, indices = indices.tolist(), indices.cuda()
    generator = torch.Generator("cuda")

    def seed_each_row() -> None:
        for seed, row in zip(seeds, torch.empty(len(seeds), *_ROW_SHAPE, device="cuda"), strict=True):
            row.normal_(generator=generator.manual_seed(seed))

    for method in _METHODS:
        g = Generator(1, shape=_ROW_SHAPE, dtype="float32", method=method)
        our_time, peer_time = _time_queued(partial(take_rows, g, indices), seed_each_row, call_count=20)
        yield Row(
            f"`take_rows`, 256 rows of 4×64×64, `{method}`", "a seeded `torch.Generator` a row", our_time, peer_time
        )
