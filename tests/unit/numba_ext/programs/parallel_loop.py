"""Compares a cached parallel loop with Python, checks its errors, and prints the number of cache hits."""

import itertools

import numba
import numpy as np

from gaussstream import Generator


@numba.njit(parallel=True, cache=True)
def read_rows(g, rows):
    out = np.empty((len(rows), 4))
    for i in numba.prange(len(rows)):
        r = g.at(rows[i])
        r.fill(out[i])
        for _ in range(100):
            out[i, 0] += next(r)
    return out


def assert_errors_are_raised(g, rows):
    cases = (-1, "not -1"), (199_999, "stop=200000")
    for index, (invalid_row, message) in itertools.product((0, 1999, 2000, 3999), cases):
        invalid_rows = rows.copy()
        invalid_rows[index] = invalid_row
        try:
            read_rows(g, invalid_rows)
        except ValueError as error:
            assert message in str(error)
        else:
            raise AssertionError(f"row {invalid_row} at index {index} raised no ValueError")


rows = np.concatenate([np.arange(1000) * 104, np.arange(3000) * 7919 % 100_000])
for fields in {}, {"method": "philox"}, {"distribution": "gamma", "parameters": [2]}:
    g = Generator(3, **fields)
    expected = read_rows.py_func(g, rows).tobytes()
    for thread_count in 1, 2, 4:
        numba.set_num_threads(thread_count)
        assert read_rows(g, rows).tobytes() == expected
        assert_errors_are_raised(Generator(3, stop=200_000, **fields), rows)
print(sum(read_rows.stats.cache_hits.values()))
