"""Properties of every distribution: bounds, independence, continuity in the parameters, and validation."""

import itertools

import numpy as np
import pytest
from scipy import stats

from gaussstream import Generator
from tests.support.helpers import assert_bitwise_equal
from tests.support.regimes import REGIMES, TYPICAL_CASES, build_fields, parametrize_regimes

SAMPLE_COUNT = 200_000


@parametrize_regimes(REGIMES)
def test_values_do_not_depend_on_the_offset_or_length_of_a_read(case):
    expected = Generator(1, **case).take(20_000)
    for start, count in (0, 1), (1, 2), (31, 33), (1023, 1026), (8191, 9000):
        assert_bitwise_equal(Generator(1, position=start, **case).take(count), expected[start : start + count])


def test_a_poisson_rate_of_zero_generates_zeros():
    assert_bitwise_equal(Generator(1, **build_fields("poisson", 0)).take(SAMPLE_COUNT), np.zeros(SAMPLE_COUNT))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("distribution", ["uniform", "truncated-normal"])
@pytest.mark.parametrize("low", [-9, -1, 0.1, 9])
def test_values_are_strictly_between_the_bounds(distribution, low, dtype):
    high = low + 5 * abs(float(np.spacing(np.array(low, dtype))))
    values = Generator(1, **build_fields(distribution, low, high, dtype=dtype)).take(SAMPLE_COUNT).astype(float)
    assert low < values.min() < values.max() < high


def test_scaled_values_are_strictly_between_the_bounds():
    mean, std = np.array([1e6, -5, 0]), np.array([1, 1e-5, 1e-44])
    values = Generator(1, **build_fields("truncated-normal", -1, 0.5, mean=mean, std=std, dtype="float32")).take(
        SAMPLE_COUNT
    )
    assert ((mean - std < values) & (values < mean + std / 2)).all()


def test_streams_that_differ_in_distribution_are_uncorrelated():
    cases = [case for case in TYPICAL_CASES if case["distribution"] != "lognormal"]
    cases += [build_fields("truncated-normal", -2, 2), build_fields("normal"), build_fields("uniform", method="philox")]
    cases += [build_fields("exponential", method="philox")]
    cases += [
        build_fields(*arguments, method="ziggurat") for arguments in [("normal",), ("exponential",), ("gamma", 1)]
    ]
    samples = [
        (case["distribution"], stats.rankdata(Generator(1, **case).take(SAMPLE_COUNT)) - SAMPLE_COUNT / 2)
        for case in cases
    ]
    for (name, x), (other_name, y) in itertools.combinations(samples, 2):
        if name != other_name:
            for transform_x, transform_y in itertools.product([np.positive, np.abs], repeat=2):
                assert abs(np.corrcoef(transform_x(x), transform_y(y))[0, 1]) < 4.5 / np.sqrt(SAMPLE_COUNT), (
                    name,
                    other_name,
                )


@parametrize_regimes([{"std": 2}, {"method": "philox", "mean": [1, 2]}, {"cov": [[2, 1], [1, 2]], "antithetic": True}])
def test_lognormal_is_exp_of_the_normal_stream(case):
    actual = Generator(1, distribution="lognormal", **case).take(SAMPLE_COUNT)
    np.testing.assert_allclose(actual, np.exp(Generator(1, **case).take(SAMPLE_COUNT)), rtol=5e-16)


@pytest.mark.parametrize(
    ("distribution", "parameters_before", "parameters_after"),
    [
        *(("gamma", [shape], [shape * 1.0001]) for shape in (0.001, 0.4, 1, 2.5, 1e6)),
        *(("poisson", [rate], [rate + 1e-3]) for rate in (0.1, 23, 24, 50, 1e9)),
        ("truncated-normal", [-2, 2], [-2, 2.001]),
        ("truncated-normal", [8, None], [8.001, None]),
        ("truncated-normal", [None, -40], [None, -40.0001]),
    ],
)
def test_a_perturbed_parameter_changes_few_values_substantially(distribution, parameters_before, parameters_after):
    x, y = (
        Generator(1, **build_fields(distribution, *parameters)).take(SAMPLE_COUNT)
        for parameters in (parameters_before, parameters_after)
    )
    assert np.mean(x != y) > 0
    assert np.mean(abs(x - y) > 0.2 * x.std()) < 0.003


@pytest.mark.parametrize(
    ("case", "expected_words"),
    [
        (build_fields("cauchy"), "distribution"),
        (build_fields("normal", 0, 1), "parameters normal"),
        (build_fields("lognormal", 1), "parameters lognormal"),
        (build_fields("lognormal", mean=80, dtype="float32"), "mean float32"),
        *((build_fields("uniform", *p), "parameters low high") for p in [(1,), (1, 1), (2, 1), (0, None), (0, np.inf)]),
        (build_fields("uniform", -1e308, 1e308), "parameters float64"),
        (build_fields("uniform", 1, 1 + 1e-9, dtype="float32"), "parameters float32"),
        *((build_fields("exponential", *p), "parameters scale") for p in [(0,), (-1,), (np.nan,), (None,), (1, 2)]),
        (build_fields("exponential", 1e38, dtype="float32"), "parameters float32"),
        *((build_fields("gamma", *p), "parameters shape") for p in [(), (0,), (np.inf,), (np.nan,), (1, 1, 1)]),
        (build_fields("gamma", 1, 0), "parameters scale"),
        *((build_fields("poisson", *p), "parameters rate") for p in [(), (-1,), (np.nan,), (1e16,), (None,)]),
        (build_fields("poisson", 1.7e7, dtype="float32"), "rate float32"),
        *(
            (build_fields("truncated-normal", *p), "parameters low high")
            for p in [(), (1,), (1, 1), (2, 1), (np.nan, 1), (np.inf, None), (1e7, None)]
        ),
        (build_fields("truncated-normal", 1, 2, std=-1), "std"),
        (build_fields("normal", method="sfc64"), "method normal"),
        (build_fields("uniform", method="polar"), "method uniform"),
        (build_fields("gamma", 1, method="sfc64"), "method gamma"),
        (build_fields("poisson", 1, method="ziggurat"), "method ziggurat poisson"),
        (build_fields("uniform", mean=1), "mean distribution uniform"),
        (build_fields("gamma", 1, std=2), "std distribution gamma"),
        (build_fields("poisson", 1, antithetic=True), "antithetic distribution poisson"),
        (build_fields("truncated-normal", 0, 1, cov=[[1]]), "cov distribution truncated-normal"),
        (build_fields("exponential", factor=[[1]]), "factor distribution exponential"),
        ({"factor": [[1]], "cov": [[1]]}, "factor cov"),
        ({"factor": [[1]], "std": 2}, "factor std"),
        ({"factor": [[1, 2]], "shape": 2}, "factor shape"),
        ({"factor": [[np.nan]]}, "factor"),
    ],
)
def test_the_error_message_names_the_invalid_field(case, expected_words):
    with pytest.raises(ValueError) as captured:
        Generator(1, **case)
    assert all(word in str(captured.value) for word in expected_words.split()), captured.value
