"""Sobol points, bridges, windows, `Brownian` and `inverse_cdf` match the algorithm pages bit for bit."""

from types import SimpleNamespace

import numpy as np
import pytest

from gaussstream import Brownian, Generator, inverse_cdf
from tests.support.helpers import assert_bitwise_equal
from tests.support.specification import specification

KEY_FIELDS = {"seed": 2**127 + 5, "stream": "é/7"}
DEFAULT_FIELDS = {"bridge": False, "antithetic": False, "mean": 0.0, "std": 1.0, "select": ...}
DEFAULT_FIELDS |= {"distribution": "normal", "dtype": "float64"}
LOWER_FACTOR = np.array([[2, 0, 0], [0.5, 1, 0], [-1, 0.25, 0.5]])  # Cholesky factorisation recovers it exactly.
STAGE_FIELDS = {
    "cov": {"cov": LOWER_FACTOR @ LOWER_FACTOR.T, "mean": [1.0, 2.0, 3.0]},
    "factor": {"factor": [[0.1, 2.0], [0.3, -1.0], [0.0, 0.7]], "antithetic": True},
    "lognormal": {"distribution": "lognormal", "std": [0.1, 0.2, 0.3], "mean": 0.5, "antithetic": True},
    "all": {"distribution": "lognormal", "factor": np.ones((3, 5)) / 7, "dtype": "float32", "select": np.s_[1::2, 2]},
}


def assert_rows_match_specification(position, row_count=2, **case):
    matrix = LOWER_FACTOR if "cov" in case else case.get("factor")
    fields = SimpleNamespace(**DEFAULT_FIELDS | KEY_FIELDS | case, matrix=matrix)
    expected = np.array([specification.normal_row(fields, position + row) for row in range(row_count)])
    assert_bitwise_equal(Generator(**KEY_FIELDS, **case, position=position).take(row_count), expected)
    return expected


@pytest.mark.parametrize("method", ["philox", "sobol"])
@pytest.mark.parametrize("shape", [(1,), (2,), (3,), (21,), (63,), (64,), (252,), (5, 2), (12, 11), (6, 2, 3)], ids=str)
def test_bridge_with_counter_based_methods(method, shape):
    assert_rows_match_specification(0, method=method, shape=shape, bridge=True)
    assert_rows_match_specification(2**53 // np.prod(shape).item() - 3, method=method, shape=shape, bridge=True)


@pytest.mark.parametrize("method", ["polar", "polar-stateless", "box-muller", "ziggurat"])
def test_bridge_with_block_methods(method):
    assert_rows_match_specification(10**9, method=method, shape=(6, 2), bridge=True)


@pytest.mark.parametrize("stage_name", STAGE_FIELDS)
@pytest.mark.parametrize(
    ("method", "bridge"), [("philox", True), ("sobol", True), ("sobol", False), ("philox", False), ("ziggurat", False)]
)
def test_the_order_of_the_stages(method, bridge, stage_name):
    assert_rows_match_specification(
        10**12 + 1, row_count=3, method=method, bridge=bridge, shape=(10, 3), **STAGE_FIELDS[stage_name]
    )


@pytest.mark.parametrize("position", [0, 2**12 - 70, 2**48 - 70, 0x5A5A5A5A5A5A5, 2**53 // 3 - 140])
def test_the_order_of_sobol_points(position):
    assert_rows_match_specification(position, row_count=140, method="sobol", shape=(3,))


@pytest.mark.parametrize(
    ("method", "bridge", "shape"), [("sobol", False, (4111,)), ("sobol", True, (3000, 3)), ("philox", True, (8198,))]
)
def test_long_rows_and_their_windows(method, bridge, shape):
    """The last Sobol dimension is inside a level, and a window on an odd step count has a separate code path."""
    case = {"method": method, "bridge": bridge, "shape": shape}
    (row,) = assert_rows_match_specification(10**9, row_count=1, **case)
    for select in np.s_[:3], np.s_[2040:2060], np.s_[-30::7], np.s_[::1499]:
        assert_bitwise_equal(Generator(**KEY_FIELDS, **case, select=select)[10**9], row[select])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_sobol_uniform_and_exponential(dtype):
    size = 4100
    columns = [*range(20), *range(4090, size)]
    for distribution, parameters in ("uniform", [-1.0, 2.0]), ("exponential", [0.3]):
        points = [
            specification.sobol_uniform(*KEY_FIELDS.values(), distribution, 0, 0, size, 10**9 * size + i)
            for i in columns
        ]
        if distribution == "uniform":
            expected = [specification.clamp(specification.fma(3, u, -1), -1, 2, dtype) for u in points]
        else:
            expected = [0.3 * -specification.log(u) for u in points]
        generator = Generator(
            **KEY_FIELDS, method="sobol", shape=size, distribution=distribution, parameters=parameters, dtype=dtype
        )
        assert_bitwise_equal(generator[10**9][columns], np.array(expected, dtype))


@pytest.mark.parametrize(("t1", "tol"), [(1.0, None), (0.3, 1e-3), (7.0, 9.0), (2.0, 2.0**-50)])
@pytest.mark.parametrize("size", [1, 3, 9, 15, 16, 47, 512, 513, 2047])
def test_brownian_values_and_increments(t1, tol, size):
    path = Brownian(**KEY_FIELDS, t1=t1, tol=tol, shape=size)
    components = sorted({0, size // 2 - 1, size // 2, size - 1} - {-1})
    previous_time = 0.0
    previous_values = np.zeros(len(components))
    for t in t1 * np.array([0, 3 * 2.0**-33, 0.1, 0.5, 1 - 1e-9, 1]):
        expected = np.array(
            [specification.brownian(*KEY_FIELDS.values(), t1, tol, size, c, float(t)) for c in components]
        )
        assert_bitwise_equal(path(t)[components], expected)
        assert_bitwise_equal(path(previous_time, t)[components], expected - previous_values)
        previous_time = t
        previous_values = expected


def test_brownian_rejects_a_float32_time_that_is_just_out_of_range():
    path = Brownian(1, t1=0.1)
    for times in [np.float32(0.1)], [0.0625 + 1e-9, np.float32(0.0625)]:
        with pytest.raises(ValueError, match="times must be in order"):
            path(*times)


def test_inverse_cdf():
    rng = np.random.default_rng(1)
    boundary_cases = [5e-324, 2.0**-1022, 0.5 - 2.0**-54, 0.5, 0.5 + 2.0**-53, 1 - 2.0**-53]
    p = np.concatenate(
        [boundary_cases, rng.random(400), 2 ** rng.uniform(-1074, -1, 400), 1 - 2 ** rng.uniform(-53, -1, 300)]
    )
    assert_bitwise_equal(inverse_cdf(p), np.array([specification.inverse_cdf(x) for x in p.tolist()]))
