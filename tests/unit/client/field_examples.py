"""An example of each field. A new field fails the tests until it has one."""

import json

import numpy as np

from gaussstream import Generator
from tests.support.helpers import assert_bitwise_equal

# For each field, a value that is not its default, and any other fields that it needs to have an effect.
EXAMPLES = {
    "seed": {"seed": str(2**100)},
    "stream": {"stream": "rank 3/é&"},
    "method": {"method": "box-muller"},
    "shape": {"shape": [2, 3]},
    "mean": {"mean": [-1.5, 0.1]},
    "std": {"std": [0.1, 3.0]},
    "cov": {"cov": [[1.0, 0.5], [0.5, 2.0]]},
    "distribution": {"distribution": "exponential"},
    "parameters": {"distribution": "uniform", "parameters": [-1.0, 0.1]},
    "factor": {"factor": [[1.0, 0.5, 0.25], [0.0, 2.0, -1.0]]},
    "bridge": {"bridge": True, "shape": [6]},
    "select": {"select": "1:3,::2", "shape": [4, 5]},
    "antithetic": {"antithetic": True},
    "dtype": {"dtype": "float32"},
    "position": {"position": 10**12},
    "stop": {"stop": 9},
    "algorithm": {"algorithm": "gaussstream/1", "cov": [[1.0, 1.0], [1.0, 1.0]]},
}
ROW_COUNT = 4


def format_as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def check_reply(reply, fields):
    """`reply` contains the first rows of the stream, and the checkpoint after them."""
    expected = Generator(**fields)
    assert_bitwise_equal(np.array(reply["values"], expected.dtype), expected.take(ROW_COUNT))
    assert reply["checkpoint"] == expected.checkpoint()


def get_example(name):
    assert name in EXAMPLES, f"EXAMPLES has no entry for the field {name}"
    return {"seed": "1"} | EXAMPLES[name]
