"""Asserts that only seeded generators work in a worker process. The argument is the start method."""

import multiprocessing
import pickle
import random
import sys

import numpy as np

from gaussstream import default_rng
from gaussstream.rng import drawing
from gaussstream_client import ForkError

OPERATIONS = [
    lambda rng: rng.normal(),
    lambda rng: rng.random(3),
    lambda rng: rng.random(out=np.empty(3)),
    lambda rng: rng.gamma([1, 2]),
    lambda rng: rng.gamma(random.uniform(1, 2)),
    lambda rng: rng.multivariate_normal([0], [[1]]),
    lambda rng: rng.integers(5),
    lambda rng: rng.shuffle([1, 2]),
    lambda rng: rng.beta(1, 2, 3),
    lambda rng: rng.spawn(1),
    lambda rng: rng.bit_generator.spawn(1),
    lambda rng: rng.bit_generator.random_raw(),
    lambda rng: rng.bit_generator.advance(1),
    pickle.dumps,
]


def count_fork_errors(rng):
    error_count = 0
    for operation in OPERATIONS:
        try:
            operation(rng)
        except ForkError:
            error_count += 1
    return error_count


def run_worker(unseeded, child, seeded):
    assert count_fork_errors(unseeded) == len(OPERATIONS)
    assert count_fork_errors(child) == count_fork_errors(seeded) == count_fork_errors(default_rng()) == 0
    unseeded.bit_generator.state = unseeded.bit_generator.state
    assert count_fork_errors(unseeded) == 0


if __name__ == "__main__":
    drawing._WARM_UP_DRAW_COUNT = 1
    rng = default_rng()
    assert [count_fork_errors(rng) for _ in range(5)] == [0] * 5  # This also fills the read-ahead buffers.
    rng.bit_generator.state = rng.bit_generator.state
    context = multiprocessing.get_context(sys.argv[1])
    worker = context.Process(target=run_worker, args=(rng, *rng.spawn(1), default_rng(1)))
    worker.start()
    worker.join()
    assert worker.exitcode == count_fork_errors(rng) == 0
