"""Hypothesis strategies for streams with shaped rows, and for indices into them."""

from functools import cache

import numpy as np
from hypothesis import strategies as st

from gaussstream import Generator
from gaussstream_client.core.fields.distributions import DISTRIBUTIONS

ROW_COUNT = 6
_PARAMETERS = {"truncated-normal": [[-1, 2], [9, None]], "gamma": [[0.5]], "poisson": [[3], [50]]}


@st.composite
def draw_fields(draw):
    distribution = draw(st.just("normal") | st.sampled_from(list(DISTRIBUTIONS)))
    shape = draw(st.sampled_from([(7,), (12, 3), (5, 4, 3), (20_001,), (6, 5000), (9001, 2), (3, 70, 100)]))
    fields = {
        "seed": draw(st.integers(0, 9)),
        "distribution": distribution,
        "parameters": draw(st.sampled_from(_PARAMETERS.get(distribution, [[]]))),
        "method": draw(st.sampled_from(DISTRIBUTIONS[distribution].methods)),
        "shape": shape,
        "dtype": draw(st.sampled_from(["float64", "float32"])),
    }
    if distribution in ("normal", "lognormal"):
        column_count = shape[-1]
        scalings = [{}, {"std": 0.5}, {"mean": np.arange(column_count) / column_count}]
        if len(shape) > 1 and column_count <= 100:
            scalings += [
                {"cov": np.eye(column_count) + 0.1},
                {"factor": np.arange(2.0 * column_count).reshape(column_count, 2) / column_count},
            ]
        fields |= draw(st.sampled_from(scalings)) | {"antithetic": draw(st.booleans()), "bridge": draw(st.booleans())}
    return fields


@cache  # Validating a new strategy takes longer than drawing from it.
def _build_index_strategy(length, is_row_axis):
    integer_index = st.integers(0 if is_row_axis else -length, length - 1)
    bound = st.integers(0, length) if is_row_axis else st.none() | st.integers(-length - 1, length + 1)
    return integer_index | st.builds(slice, st.none() | bound, bound, st.none() | st.integers(1, length + 1))


def draw_axis_index(draw, length, is_row_axis=False):
    return draw(_build_index_strategy(length, is_row_axis))


def draw_window(draw, shape):
    items = [draw_axis_index(draw, length) for length in shape]
    first, last = sorted(draw(st.integers(0, len(shape))) for _ in range(2))
    return draw(st.sampled_from([tuple(items), tuple(items[:first]), (*items[:first], ..., *items[last:])]))


def draw_fields_and_rows(data):
    """Return fields, which may include `select`, and their expected rows, computed by indexing whole rows."""
    fields = data.draw(draw_fields())
    rows = Generator(**fields).take(ROW_COUNT)
    select = draw_window(data.draw, fields["shape"])
    if data.draw(st.booleans()) and rows[0][select].size:
        return fields | {"select": select}, rows[(slice(None), *select)]
    return fields, rows
