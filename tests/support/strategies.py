"""Hypothesis strategies for specs, and for sequences of operations on a stream."""

from hypothesis import strategies as st

from gaussstream import Generator
from gaussstream_client.core.fields.distributions import DISTRIBUTIONS

_NORMAL_FIELDS = [
    {},
    {"mean": -1.5, "std": 0.3},
    {"shape": 7},
    {"shape": [5, 3], "mean": [1, 2, 3], "std": [3, 0, 1]},
    {"cov": [[2, 1, 0], [1, 2, 1], [0, 1, 2]], "mean": 5},
    {"factor": [[1, 0.5, 0], [0, 1, -1]], "shape": [2, 2]},
    {"shape": [6, 2], "bridge": True, "select": "1:5,1"},
]
_FIELDS_BY_DISTRIBUTION = {
    "normal": [fields | {"antithetic": is_antithetic} for fields in _NORMAL_FIELDS for is_antithetic in (False, True)],
    "lognormal": [*_NORMAL_FIELDS, {"antithetic": True}],
    "truncated-normal": [{"parameters": [-1, 2], "std": [1, 2]}, {"parameters": [None, -9], "mean": 1, "shape": 3}],
    "uniform": [{}, {"parameters": [-1, 3], "shape": 3}],
    "exponential": [{}, {"parameters": [2], "shape": 3}],
    "gamma": [{"parameters": [0.3, 2]}, {"parameters": [1], "shape": 3}],
    "poisson": [{"parameters": [3]}, {"parameters": [50], "shape": 3}],
}


@st.composite
def _draw_spec(draw):
    distribution = draw(st.just("normal") | st.sampled_from(list(DISTRIBUTIONS)))
    method = draw(st.sampled_from(DISTRIBUTIONS[distribution].methods))
    fields = draw(st.sampled_from(_FIELDS_BY_DISTRIBUTION[distribution]))
    if method == "sobol":
        fields = {"shape": 3} | fields
    return fields | {
        "seed": draw(st.integers(0, 2**128 - 1)),
        "stream": draw(st.text(max_size=5)),
        "distribution": distribution,
        "method": method,
        "dtype": draw(st.sampled_from(["float64", "float32"])),
        "position": draw(st.sampled_from([0, 1, 8191, 10**12 + 1])),
    }


specs = _draw_spec()
MAX_ROW_COUNT = 60_000  # The number of rows that a test may read.
_counts = st.integers(0, 9) | st.integers(0, 1100) | st.sampled_from([8191, 8192, 8193, 12_001, 40_001])
actions = st.lists(
    st.tuples(st.sampled_from(["take", "take", "next", "fill", "checkpoint"]), _counts)
    | st.tuples(st.just("seek"), _counts | st.integers(0, MAX_ROW_COUNT)),
    min_size=3,
    max_size=12,
)


def take_expected_rows(spec):
    return Generator(**spec).take(MAX_ROW_COUNT)
