"""`take_rows` on a CPU, against the ways that PyTorch and JAX have to get noise by index."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gaussstream

from .timing import Job, Row, time_interleaved

_METHODS = ("polar", "philox", "ziggurat")
_ROW_SHAPE = (4, 64, 64)
_INDICES = np.random.default_rng(1).integers(10**6, size=256)
_STEP_COUNT = _STEP_SIZE = 1000


def _restrict_to_one_core() -> None:
    """XLA sizes its thread pool by the process's affinity when it starts."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def _compare_methods(
    label: str, shape: Any, create_job: Callable[[Any], Job], peer_label: str, peer_job: Job, value_count: int
) -> Iterator[Row]:
    jobs = [create_job(gaussstream.Generator(1, shape=shape, method=method, dtype="float32")) for method in _METHODS]
    *our_times, peer_time = time_interleaved(*jobs, peer_job, round_count=15)
    for method, our_time in zip(_METHODS, our_times, strict=True):
        yield Row(f"{label}, `{method}`", peer_label, our_time, peer_time, value_count)


def _compile_job(function: Callable[[Any], Any], argument: Any) -> Job:
    import jax

    compiled = jax.jit(function)
    return lambda: compiled(argument).block_until_ready()


def measure_torch_rows() -> Iterator[Row]:
    import torch

    torch.set_num_threads(1)
    indices = torch.from_numpy(_INDICES)
    peer_generator = torch.Generator()

    def seed_each_row() -> Any:
        out = torch.empty(len(indices), *_ROW_SHAPE)
        for row, index in zip(out, indices.tolist(), strict=True):
            row.normal_(generator=peer_generator.manual_seed(index))
        return out

    return _compare_methods(
        "`torch.take_rows`, 256 scattered rows of 4×64×64",
        _ROW_SHAPE,
        lambda g: partial(gaussstream.torch.take_rows, g, indices),
        "a seeded `torch.Generator` for each row",
        seed_each_row,
        seed_each_row().numel(),
    )


def _draw_with_fold_in(shape: tuple[int, ...]) -> Callable[[Any], Any]:
    import jax

    key = jax.random.key(1)
    return lambda index: jax.random.normal(jax.random.fold_in(key, index), shape)


def measure_jax_rows() -> Iterator[Row]:
    _restrict_to_one_core()
    import jax

    indices = jax.numpy.asarray(_INDICES)
    return _compare_methods(
        "`jax.take_rows`, 256 scattered rows of 4×64×64",
        _ROW_SHAPE,
        lambda g: _compile_job(partial(gaussstream.jax.take_rows, g), indices),
        "`vmap` of `jax.random.normal` over `fold_in` keys",
        _compile_job(jax.vmap(_draw_with_fold_in(_ROW_SHAPE)), indices),
        len(_INDICES) * int(np.prod(_ROW_SHAPE)),
    )


def measure_jax_scan() -> Iterator[Row]:
    import jax

    def create_job(draw: Callable[[Any], Any], step_inputs: Any) -> Job:
        def simulate(inputs: Any) -> Any:
            return jax.lax.scan(lambda x, item: (0.9 * x + draw(item), None), jax.numpy.zeros(_STEP_SIZE), inputs)[0]

        return _compile_job(simulate, step_inputs)

    # Keys that are split in advance are faster than a `fold_in` or a `split` in each step.
    keys = jax.random.split(jax.random.key(1), _STEP_COUNT)
    return _compare_methods(
        "a `scan` of 1,000 steps of 1,000 values",
        _STEP_SIZE,
        lambda g: create_job(partial(gaussstream.jax.take_rows, g), jax.numpy.arange(_STEP_COUNT)),
        "`jax.random.normal`",
        create_job(partial(jax.random.normal, shape=(_STEP_SIZE,)), keys),
        _STEP_COUNT * _STEP_SIZE,
    )
