"""Streams and reads that the PyTorch and JAX tests share. It imports neither framework."""

from importlib.util import find_spec

import numpy as np
import pytest

from gaussstream import Generator

STREAM_FIELDS = {
    "scalar": {},
    "short_rows": {"shape": (2, 3), "mean": 1.5, "std": 2.0, "position": 17},
    "long_rows": {"shape": (3, 2049), "method": "philox"},
    "cov": {"shape": (4, 2), "cov": [[2, 1], [1, 2]], "antithetic": True, "select": "1:", "stop": 10**6},
}
DEVICE_STREAM_FIELDS = {  # The first three have a device kernel.
    "polar": {},
    "philox": {"shape": (2, 3), "method": "philox", "mean": 1.5, "std": 2.0},
    "ziggurat": {"shape": (3, 4099), "method": "ziggurat"},
    "gamma": {"shape": 3, "distribution": "gamma", "parameters": 2.5},
    "cov": {"cov": [[2, 1], [1, 2]]},
}
INDICES = np.array([[99_999, 0, 7], [7, 8192, 123]])

# Each is a read at the position of a stream of N(0, 1) values.
STATEFUL_READS = {
    "next": next,
    "rows": lambda g: next(g.rows()),
    "chunks": lambda g: next(g.chunks(3)),
    "take": lambda g: g.take(10),
    "large_take": lambda g: g.take(20_000),
    "fill": lambda g: g.fill(np.empty(10)),
    "large_fill": lambda g: g.fill(np.empty(20_000)),
    "standard_normal": lambda g: g.standard_normal(),
    "standard_normal_array": lambda g: g.standard_normal(10),
    "normal": lambda g: g.normal(1.0, 2.0),
    "normal_array": lambda g: g.normal(1.0, 2.0, 10),
}


def skip_without(module_name):
    return pytest.mark.skipif(find_spec(module_name) is None, reason=f"{module_name} is not installed")


def read_float32_rows(generator, indices):
    return Generator(**generator.checkpoint() | {"dtype": "float32"})[np.asarray(indices)]
