"""The native methods of `default_rng` match NumPy's shapes, dtypes, special values and errors."""

import inspect
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from gaussstream import default_rng

pytestmark = pytest.mark.usefixtures("compiled_path")

PARAMETER_COUNTS = {"normal": 2, "lognormal": 2, "uniform": 2, "gamma": 2, "exponential": 1, "standard_gamma": 1}
PARAMETER_COUNTS |= {"chisquare": 1, "standard_t": 1, "poisson": 1, "standard_normal": 0, "random": 0}
PARAMETER_COUNTS |= {"standard_exponential": 0}

ordinary_numbers = st.sampled_from([0.75, 1.0, 2.5, 30.0])
numbers = ordinary_numbers | st.sampled_from([0.0, -0.0, -1.5, np.nan, np.inf, -np.inf])
shapes = st.lists(st.sampled_from([1, 2, 2, 3, 0]), max_size=3).map(tuple)
unusual_values = [
    1,
    0,
    -2,
    True,
    np.float32(2),
    np.int8(3),
    np.float64(2),
    [1, 2],
    (),
    "a",
    "2",
    None,
    1j,
    [[1], [1, 2]],
]
unusual_values += [
    10**400,
    np.array([1, 2], object),
    np.array([1, 2], ">f8"),
    np.ones(2, np.longdouble),
    np.ones((2, 4))[:, ::2],
]
parameters = st.one_of(
    ordinary_numbers,
    numbers,
    arrays.arrays(float, shapes, elements=ordinary_numbers),
    arrays.arrays(float, shapes, elements=numbers),
    st.sampled_from(unusual_values),
)
sizes = st.none() | shapes | st.sampled_from([0, 1, 2, 3, -1, 2.0, True, "2", [2, 2], np.int64(2), (2, -1)])
dtypes = st.sampled_from([np.float64, np.float32, "f4", float, np.dtype("d"), None, int, np.float16, ">f8", "invalid"])


def summarize_call(rng, name, args, options):
    """The error, or the result's properties. Two generators' ordinary values differ, but not their special ones."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = getattr(rng, name)(*args, **options)
        except Exception as error:
            return type(error), str(error)
    values = np.asarray(result)
    # An infinite scale gives either sign, and with an infinite mean or in an exponent, other special values.
    special = ~np.isfinite(values) | ((values == 0) & (name != "poisson"))
    if name not in ("normal", "lognormal", "multivariate_normal"):
        special = np.where(special, values, 1).astype(str)
    warning_messages = {str(warning.message) for warning in caught if "covariance" in str(warning.message)}
    return type(result), values.shape, values.dtype, result is options.get("out"), special.tolist(), warning_messages


def replace_infinite_df(df):
    """NumPy's standard_t gives NaN for an infinite df, where `default_rng` gives finite values."""
    if isinstance(df, float | np.ndarray) and np.any(df == np.inf):
        return np.where(df == np.inf, 30.0, df)
    return df


def assert_matches_numpy(name, args, create_options):
    rng = default_rng(1)
    initial_state = rng.bit_generator.state
    numpy_args = (replace_infinite_df(args[0]),) if name == "standard_t" else args
    expected = summarize_call(np.random.default_rng(1), name, numpy_args, create_options())
    for _ in range(3):  # The first call runs in Python, and a repeated call in compiled code if possible.
        assert summarize_call(rng, name, args, create_options()) == expected
    if issubclass(expected[0], Exception):
        assert rng.bit_generator.state == initial_state


@pytest.mark.parametrize("name", PARAMETER_COUNTS)
@settings(max_examples=200)
@given(first=parameters, second=parameters, size=sizes)
def test_parameters_and_sizes_match_numpy(name, first, second, size):
    assert_matches_numpy(name, (first, second)[: PARAMETER_COUNTS[name]], lambda: {"size": size})


def create_out(layout, shape, dtype):
    if layout in ("C", "F"):
        return np.zeros(shape, dtype, layout)
    if layout == "strided":
        return np.zeros((*shape, 2), dtype)[..., 0]
    if layout == "read-only":
        return np.broadcast_to(np.zeros(shape, dtype), shape)
    return [0.0] if layout == "list" else None


@pytest.mark.parametrize("name", ["standard_normal", "random", "standard_exponential", "standard_gamma"])
@settings(max_examples=250)
@given(
    shape=ordinary_numbers | parameters,
    size=st.none() | sizes,
    dtype=st.sampled_from("df") | dtypes,
    layout=st.sampled_from(["C", "C", "F", "strided", "read-only", "list", None]),
    out_shape=shapes,
    out_dtype=st.sampled_from("df"),
    method=st.sampled_from(["zig", "inv"]),
)
def test_dtype_out_and_method_match_numpy(name, shape, size, dtype, layout, out_shape, out_dtype, method):
    options = {"size": size, "dtype": dtype} | ({"method": method} if name == "standard_exponential" else {})
    assert_matches_numpy(
        name, (shape,) * PARAMETER_COUNTS[name], lambda: {**options, "out": create_out(layout, out_shape, out_dtype)}
    )


@pytest.mark.parametrize("size", [None, (), 2])
def test_float32_gamma_converts_its_shape_as_numpy_does(size):
    for shape in unusual_values:
        assert_matches_numpy("standard_gamma", (shape,), lambda: {"size": size, "dtype": np.float32})


MATRICES = [np.eye(2), [[2, 1], [1, 2]], np.ones((2, 2)), [[1, 2], [2, 1]], [[1, 0.5], [0.2, 1]], np.eye(2, dtype="f")]
MATRICES += [[[1, 1 + 1e-6], [1 + 1e-6, 1]], [[-1, 0], [0, 1]], np.full((2, 2), np.nan)]
INVALID_MATRICES = [np.eye(3), np.ones(2), np.ones((2, 3)), 1.0, 1j * np.eye(2), np.empty((0, 0))]


@settings(max_examples=500)
@given(
    mean=st.just([1.0, 2.0]) | st.sampled_from([[1, 2], [np.nan, 1], [np.inf, 1], 1.0, [[1, 2]], [1j, 1], []]),
    cov=st.sampled_from(MATRICES) | st.sampled_from(MATRICES + INVALID_MATRICES),
    size=st.none() | shapes | st.sampled_from([0, 3, np.int64(2), [2, 2], -1]),
    check_valid=st.sampled_from(["warn", "raise", "ignore", "warn", "raise", "invalid"]),
    tol=st.sampled_from([1e-8, 1e-3]),
    method=st.sampled_from(["svd", "eigh", "cholesky", "svd", "eigh", "invalid"]),
)
def test_multivariate_normal_matches_numpy(mean, cov, size, check_valid, tol, method):
    options = {"size": size, "check_valid": check_valid, "tol": tol, "method": method}
    assert_matches_numpy("multivariate_normal", (mean, cov), lambda: options)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("uniform", (-1e308, 1e308)),
        ("uniform", (-1e308, [0, 1e307])),
        ("uniform", (2, 2)),
        ("poisson", (1e19,)),
        ("poisson", ([1, 1e19],)),
        ("gamma", ([5e-324, 1e308],)),
        ("gamma", (1e308, 10)),
    ],
)
def test_extreme_parameters_match_numpy(name, args):
    assert_matches_numpy(name, args, dict)


@pytest.mark.parametrize("name", [*PARAMETER_COUNTS, "multivariate_normal"])
def test_the_signature_matches_numpy(name):
    actual, expected = (
        inspect.signature(getattr(rng, name)).parameters for rng in (default_rng(), np.random.default_rng())
    )
    assert [(p.name, p.kind, p.default) for p in actual.values()] == [
        (p.name, p.kind, p.default) for p in expected.values()
    ]


def test_seeds_and_streams_are_checked():
    rng = default_rng("42", 3)
    assert (rng.seed, rng.stream) == (42, "3")
    assert default_rng(rng) is rng
    with pytest.raises(ValueError, match="stream must be omitted"):
        default_rng(rng, "other")
    with pytest.raises(ValueError, match="seed must be from 0"):
        default_rng(-1)
    with pytest.raises(TypeError, match="seed must be an integer"):
        default_rng(1.5)
