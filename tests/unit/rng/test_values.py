"""`default_rng` returns the values that docs/guide/numpy.md defines."""

import hashlib
import itertools
import platform
import random

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gaussstream import Generator, default_rng
from gaussstream.kernel.rounding import _set_mode, is_rounding_default
from gaussstream.pipeline.stages.source import NoiseSource
from gaussstream_client.core.fields import Spec
from tests.support.helpers import assert_bitwise_equal
from tests.support.specification import specification

pytestmark = pytest.mark.usefixtures("compiled_path")

COV = np.array([[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 0.5]])
STREAMS = [
    ("standard_normal", (), {}),
    ("normal", (0.1, 3.0), {"mean": 0.1, "std": 3}),
    ("lognormal", (0.1, 0.3), {"distribution": "lognormal", "mean": 0.1, "std": 0.3}),
    ("random", (), {"distribution": "uniform"}),
    ("uniform", (-0.1, 3.0), {"distribution": "uniform", "parameters": [-0.1, 3]}),
    ("uniform", (1.0, 1 + 2**-50), {"distribution": "uniform", "parameters": [1, 1 + 2**-50]}),
    ("standard_exponential", (), {"distribution": "exponential"}),
    ("exponential", (0.3,), {"distribution": "exponential", "parameters": [0.3]}),
    ("standard_gamma", (0.4,), {"distribution": "gamma", "parameters": [0.4]}),
    ("gamma", (2.5, 3), {"distribution": "gamma", "parameters": [2.5, 3]}),
    ("chisquare", (5,), {"distribution": "gamma", "parameters": [2.5, 2]}),
    ("poisson", (0.7,), {"distribution": "poisson", "parameters": [0.7]}),
    ("poisson", (50,), {"distribution": "poisson", "parameters": [50]}),
]
parametrize_streams = pytest.mark.parametrize(("name", "args", "fields"), STREAMS, ids=[row[0] for row in STREAMS])


def create_stream_rng(name):
    """The uniform methods equal their stream only under gaussstream/2."""
    return default_rng(7, "s", algorithm="gaussstream/2" if name in ("random", "uniform") else None)


def take_stream(name, count, **fields):
    values = Generator(7, stream="s", **fields).take(count)
    return values.astype(np.int64) if name == "poisson" else values


@parametrize_streams
def test_a_method_returns_its_streams_values_for_any_read_pattern(name, args, fields):
    draw = getattr(create_stream_rng(name), name)
    sizes = [None, 3, 0, *[10] * 900, *[None] * 70, *[(2, 5)] * 20, 2049, (), 20_001, np.int64(4), 1]
    values = np.concatenate([np.ravel(draw(*args, size=size)) for size in sizes])
    assert_bitwise_equal(values, take_stream(name, len(values), **fields))


@parametrize_streams
def test_equal_array_parameters_return_the_same_values(name, args, fields):
    for as_array in itertools.product([False, True], repeat=len(args)):
        draw = getattr(create_stream_rng(name), name)
        parts = []
        for size in 1, 31, 1024, 2500:
            arguments = [np.full(size, arg) if array else arg for arg, array in zip(args, as_array, strict=True)]
            parts.append(draw(*arguments, size=size))
        assert_bitwise_equal(np.concatenate(parts), take_stream(name, 3556, **fields))


@pytest.mark.parametrize("name", ["gamma", "poisson"])
def test_a_value_depends_on_its_own_parameter_alone(name):
    choices = [0.001, 0.4, 1.0, 2.5, 23.9, 24.0, 1e6]
    indices = np.random.default_rng(1).integers(len(choices), size=3000)
    streams = [take_stream(name, 3000, distribution=name, parameters=[choice]) for choice in choices]
    expected = np.choose(indices, streams)
    assert_bitwise_equal(getattr(default_rng(7, "s"), name)(np.take(choices, indices)), expected)
    draw = getattr(default_rng(7, "s"), name)
    assert [draw(choices[index]) for index in indices[:40]] == expected[:40].tolist()


@pytest.mark.parametrize(
    ("name", "extra_args"),
    [
        *[(name, ()) for name in ("exponential", "standard_gamma", "chisquare", "standard_t", "poisson")],
        *[(name, (70,)) for name in ("normal", "lognormal", "uniform", "gamma")],
    ],
)
def test_single_draws_with_changing_parameters_return_the_same_values(name, extra_args):
    parameters = np.repeat(np.geomspace(0.1, 60, 300), np.arange(300) % 4).tolist()
    draw = getattr(default_rng(1), name)
    scalars = [draw(parameter, *extra_args) for parameter in parameters]
    assert {type(value) for value in scalars} == {int if name == "poisson" else float}
    assert_bitwise_equal(np.array(scalars), getattr(default_rng(1), name)(parameters, *extra_args))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dtype_and_out_return_the_same_stream(dtype, order):
    for name, args, fields in STREAMS:
        if name.startswith(("standard", "random")) and not (order == "F" and args):
            draw = getattr(create_stream_rng(name), name)
            out = np.empty((3, 30_000), dtype, order)
            assert draw(*args, dtype=dtype, out=out) is out
            small = [draw(*args, dtype=dtype, out=np.empty((2, 3), dtype, order)) for _ in range(3)]
            values = np.concatenate([out.ravel(), np.ravel(small), draw(*args, 5, dtype)])
            assert_bitwise_equal(values, take_stream(name, 90_023, dtype=dtype, **fields))


@pytest.mark.parametrize("name", ["normal", "exponential", "standard_gamma", "chisquare", "standard_t", "poisson"])
def test_an_array_parameter_may_have_any_layout_and_is_not_modified(name):
    contiguous = np.linspace(0.5, 30, 24).reshape(4, 6)
    expected = getattr(default_rng(1), name)(contiguous.tolist())
    read_only = np.frombuffer(contiguous.tobytes()).reshape(4, 6)
    unaligned = np.frombuffer(bytearray(b"0" + contiguous.tobytes()), offset=1).reshape(4, 6)
    for parameter in contiguous.copy(), read_only, unaligned, contiguous.astype(">f8"), np.asfortranarray(contiguous):
        assert_bitwise_equal(getattr(default_rng(1), name)(parameter), expected)
        assert (parameter == contiguous).all()


def generate_reference_words(block_number):
    """The words of one block of the uniform stream, from NumPy's own SFC64."""
    words = list(specification.state_words(7, "s", "sfc64/uniform", block_number))
    lanes = [np.random.SFC64() for _ in range(16)]
    for j, lane in enumerate(lanes):
        lane.state = {**lane.state, "state": {"state": np.array([*words[j:48:16], 1], np.uint64)}}
    return np.transpose([lane.random_raw(512) for lane in lanes]).ravel()


def test_uniform_methods_use_the_top_53_bits_of_each_word():
    expected = (np.concatenate([generate_reference_words(0), generate_reference_words(1)]) >> 11) * 2.0**-53
    for name, args in ("random", ()), ("uniform", (0, 1)):
        draw = getattr(default_rng(7, "s"), name)
        values = np.concatenate([np.ravel(draw(*args, size=size)) for size in [None, 3, *[10] * 100, (2, 7000)]])
        assert_bitwise_equal(values, expected[: len(values)])
    assert_bitwise_equal(default_rng(7, "s").random(9000, np.float32), expected[:9000].astype(np.float32))
    assert_bitwise_equal(
        default_rng(7, "s").uniform(-0.1, 3, 99), np.array([specification.fma(3.1, u, -0.1) for u in expected[:99]])
    )


def test_a_standard_library_subclass_gets_unbiased_low_bits():
    rng = default_rng(1)

    class Adapter(random.Random):
        def random(self):
            return rng.random()

    adapter = Adapter()
    assert stats.chisquare(np.bincount([adapter.randrange(4) for _ in range(10_000)], minlength=4)).pvalue > 1e-3


def test_a_float32_uniform_never_rounds_up_to_one():
    offset = 0
    g = Generator(1, distribution="uniform")
    while (values := g.take(2**20)).max() < 1 - 2**-25:
        offset += 2**20
    rng = default_rng(1)
    state = rng.bit_generator.state
    state["gaussstream"]["positions"]["uniform"] = offset + int(values.argmax())
    rng.bit_generator.state = state
    assert rng.random(dtype=np.float32) == 1 - 2**-24


def test_a_group_of_methods_shares_one_position_and_advances_no_other():
    rng = default_rng(7, "s")
    values = []
    for _ in range(50):
        values += [rng.standard_normal(3), rng.normal(0, 1, 2), rng.multivariate_normal([0, 0], np.eye(2))]
        rng.lognormal(), rng.random(), rng.gamma(2), rng.chisquare(2), rng.standard_t(3), rng.integers(5)
    assert_bitwise_equal(np.concatenate(values), take_stream("", 400).reshape(50, 8)[:, :7].ravel())
    expected = {"normal": 400, "uniform": 50, "exponential": 0, "gamma": 100, "poisson": 0, "standard_t": 50}
    assert rng.bit_generator.state["gaussstream"]["positions"] == expected


@pytest.mark.parametrize("cov", [COV, np.ones((3, 3)), np.zeros((3, 3))], ids=["full", "singular", "zero"])
def test_multivariate_normal_returns_the_rows_of_cov(cov):
    rng = default_rng(7, "s")
    rows = [rng.multivariate_normal([1, 2, 3], cov, size) for size in (None, 7, (2, 3), 0, 20_000)]
    assert_bitwise_equal(
        np.concatenate([part.reshape(-1, 3) for part in rows]), take_stream("", 20_014, mean=[1, 2, 3], cov=cov)
    )


@pytest.mark.parametrize(
    "cov", [[[1, 0.5], [0.501, 1]], [[1, 0, 0], [0, 1e-11, 2e-11], [0, 2e-11, 1e-11]]], ids=["asymmetric", "round-off"]
)
def test_multivariate_normal_follows_the_algorithm_of_an_assigned_state(cov):
    rng = default_rng(7, "s", algorithm="gaussstream/2")
    original_values = rng.multivariate_normal(np.zeros(len(cov)), cov, 9, "ignore")
    rng.bit_generator.state = default_rng(7, "s").bit_generator.state
    values = rng.multivariate_normal(np.zeros(len(cov)), cov, 9, "ignore")
    assert_bitwise_equal(values, take_stream("", 9, cov=cov, algorithm="gaussstream/3"))
    assert not np.array_equal(values, original_values)


@pytest.mark.parametrize("cov", [COV, np.ones((3, 3))], ids=["full", "singular"])
def test_multivariate_normal_accepts_a_lower_triangle(cov):
    assert_bitwise_equal(
        default_rng(7, "s").multivariate_normal(np.zeros(3), np.tril(cov), 9, "ignore"), take_stream("", 9, cov=cov)
    )


def test_an_invalid_matrix_in_mixed_units_keeps_its_variances():
    std = np.array([1e6, 1, 0.01])
    cov = np.array([[1, 0.9, 0.9], [0.9, 1, 0.5], [0.9, 0.5, 1]]) * np.outer(std, std)
    values = default_rng(1).multivariate_normal(np.zeros(3), cov, 20_000, "ignore")
    np.testing.assert_allclose(values.std(axis=0), std, rtol=0.03)


def test_a_matrix_that_was_changed_in_place_is_factored_again():
    rng = default_rng(7, "s")
    cov = COV.copy()
    rng.multivariate_normal(np.zeros(3), cov)
    cov[0, 0] = 9
    assert_bitwise_equal(rng.multivariate_normal(np.zeros(3), cov), take_stream("", 2, cov=cov)[1])


def test_an_indefinite_matrix_keeps_its_variances():
    values = default_rng(7, "s").multivariate_normal([0, 0], [[1, 1.01], [1.01, 1]], 5, "ignore")
    shrunk = (1 - 4**-3) * 1.01
    assert_bitwise_equal(values, take_stream("", 5, cov=[[1, shrunk], [shrunk, 1]]))


def test_standard_t_is_computed_from_its_two_keys():
    z, g = np.empty((2, 1000))
    key_fields = {"seed": 7, "stream": "s"}
    NoiseSource(Spec(key_fields), True, "standard_t").fill(0, z)
    NoiseSource(Spec({**key_fields, "distribution": "gamma", "parameters": 2.5}), True, "standard_t").fill(0, g)
    for df in 5, np.full(1000, 5):
        assert_bitwise_equal(default_rng(7, "s").standard_t(df, 1000), z * np.sqrt(2.5 / g))


def test_standard_t_with_infinite_df_is_its_normal():
    z = np.empty(1000)
    NoiseSource(Spec({"seed": 7, "stream": "s"}), True, "standard_t").fill(0, z)
    assert default_rng(7, "s").standard_t(np.inf) == z[0]
    assert_bitwise_equal(default_rng(7, "s").standard_t(np.inf, 1000), z)
    is_infinite = np.arange(1000) % 3 == 0
    expected = np.where(is_infinite, z, default_rng(7, "s").standard_t(5, 1000))
    assert_bitwise_equal(default_rng(7, "s").standard_t(np.where(is_infinite, np.inf, 5)), expected)


def test_the_callers_rounding_mode_changes_no_value():
    def draw():
        rng = default_rng(1)
        calls = [(name, args) for name, args, _ in STREAMS] + [("standard_t", ([5.0],))]
        calls.append(("multivariate_normal", ([0, 0, 0], COV)))
        return [getattr(rng, name)(*args, size=size).tobytes() for name, args in calls for size in (9, 9, 9, 3000)]

    expected = draw()
    round_up_mode = 0x5F80 if platform.machine().lower() in ("x86_64", "amd64") else 1 << 22
    previous_mode = _set_mode(round_up_mode)
    try:
        assert not is_rounding_default()
        assert draw() == expected
    finally:
        _set_mode(previous_mode)


def compute_digest(values):
    return hashlib.sha256(values.tobytes()).hexdigest()[:16]


def test_the_keys_specific_to_default_rng_are_frozen():
    rng = default_rng(42, "desk")
    assert compute_digest(rng.standard_t([0.5, 5.0], (5000, 2))) == "8ff6c1867ce5947c"
    assert compute_digest(rng.spawn(3)[2].spawn(1)[0].standard_normal(1000)) == "97bf710dc9bf0603"
    assert compute_digest(rng.bit_generator.random_raw(1000)) == "e1a65220219a21a6"
    assert (
        default_rng([1, 2]).seed
        == default_rng(np.random.SeedSequence([1, 2])).seed
        == 0x8CE90A298A5EACA9D78548C15F2D64AB
    )


def test_the_values_of_gaussstream_3_are_frozen():
    rng = default_rng(42, "desk")
    assert compute_digest(rng.random(20_000)) == "b26ba6463ad4ab1e"
    assert compute_digest(rng.uniform(-1, 3, 20_000)) == "968b4ba8892d4047"
    assert compute_digest(rng.standard_t([np.inf, 5.0], (5000, 2))) == "90f875596979d93d"
    rng.bit_generator.advance(2**64)
    draws = [rng.normal(size=99), rng.random(99), rng.exponential(size=99), rng.gamma(2.5, size=99)]
    assert compute_digest(np.array([*draws, rng.poisson(3, 99), rng.standard_t(5, 99)])) == "0a80d46a0d8aaa66"
    rng.bit_generator.state = np.random.PCG64(1).state
    assert compute_digest(rng.standard_normal(1000)) == "03788bd73ff0432f"
    assert compute_digest(default_rng(np.random.PCG64(1)).standard_normal(1000)) == "2af9e28b8dde9bbd"


@pytest.mark.parametrize("df", [0.5, 3, 1e6])
def test_standard_t_has_its_distribution(df):
    assert stats.kstest(default_rng(1).standard_t(df, 200_000), stats.t(df).cdf).pvalue > 1e-3


@pytest.mark.parametrize("lam", [1e16, 9e18])
def test_poisson_reaches_numpys_largest_rates(lam):
    assert stats.kstest((default_rng(1).poisson(lam, 100_000) - lam) / lam**0.5, "norm").pvalue > 1e-3


def test_any_two_methods_are_uncorrelated():
    count = 50_000
    calls = [(name, args) for name, args, _ in STREAMS] + [("standard_t", (5,)), ("integers", (99,)), ("beta", (2, 3))]
    rng = default_rng(3)
    for _ in range(2):
        columns = [getattr(rng, name)(*args, size=count) for name, args in calls]
        columns.append(rng.multivariate_normal([0], [[1]], count).ravel())
        columns += [child.standard_normal(count) for child in rng.spawn(2)]
        ranks = stats.rankdata(columns, axis=1) - (count + 1) / 2
        for scores in ranks, abs(ranks):
            assert abs(np.corrcoef(scores) - np.eye(len(scores))).max() < 4.5 / count**0.5


def test_scipy_and_pandas_accept_default_rng():
    assert_bitwise_equal(stats.norm.rvs(size=9, random_state=default_rng(7, "s")), take_stream("", 9))
    gammas = take_stream("", 9, distribution="gamma", parameters=[2.5])
    assert_bitwise_equal(stats.gamma.rvs(2.5, size=9, random_state=default_rng(7, "s")), gammas)
    table = pd.DataFrame({"x": np.arange(1.0, 51.0)})
    operations = [
        lambda rng: stats.bootstrap((table.x,), np.mean, n_resamples=50, rng=rng).bootstrap_distribution,
        lambda rng: stats.qmc.Sobol(2, rng=rng).random(8),
        lambda rng: stats.qmc.LatinHypercube(2, rng=rng).random(8),
        lambda rng: stats.multivariate_normal(cov=COV).rvs(4, random_state=rng),
        lambda rng: table.sample(10, random_state=rng).to_numpy(),
        lambda rng: table.sample(10, weights="x", replace=True, random_state=rng).to_numpy(),
    ]
    for operation in operations:
        rng = default_rng(1)
        state = rng.bit_generator.state
        first = operation(rng)
        assert not np.array_equal(operation(rng), first)
        rng.bit_generator.state = state
        assert_bitwise_equal(operation(rng), first)
