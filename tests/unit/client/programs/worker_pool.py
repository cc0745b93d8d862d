"""Usage: fork|spawn|forkserver|joblib. Asserts which Generators a worker process may read."""

import multiprocessing
import sys

from gaussstream import Generator
from gaussstream_client import ForkError


def read_or_resume(generator):
    try:
        return next(generator)
    except ForkError as error:
        return "stream=" in str(error) and next(Generator(**generator.checkpoint()))


def get_read_error_name(generator):
    try:
        next(generator)
    except Exception as error:
        return type(error).__name__


def create_generator(_):
    return Generator()


def map_with_joblib(function, items):
    from joblib import Parallel, delayed

    return Parallel(2)(map(delayed(function), items))  # One job would run in this process.


def check_workers(map_in_workers):
    unseeded = Generator()
    assert map_in_workers(get_read_error_name, [unseeded] * 3) == ["ForkError"] * 3
    assert map_in_workers(read_or_resume, [unseeded, Generator(1)]) == [next(unseeded), next(Generator(1))]
    (returned,) = map_in_workers(create_generator, [0])
    assert next(returned) == next(Generator(returned.seed))
    assert map_in_workers(get_read_error_name, [returned] * 3) == ["ForkError"] * 3


if __name__ == "__main__":
    if sys.argv[1] == "joblib":
        check_workers(map_with_joblib)
    else:
        with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
            check_workers(pool.map)
