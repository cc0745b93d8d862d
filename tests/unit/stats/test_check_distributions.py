"""`check` passes each distribution and `factor`, and fails values that do not follow them."""

import numpy as np
import pytest

from gaussstream import Generator
from tests.support.regimes import REGIMES, build_fields, parametrize_regimes
from tests.unit.cli.helpers import run_check

SAMPLE_SIZE = 200_000
TALL_FACTOR = [[1, 0], [1, 1], [0, 0], [1e-9, -3e-9], [2, 2]]
FLOAT32_CASES = [build_fields("gamma", 0.001), build_fields("gamma", 1e9), build_fields("truncated-normal", 1, 1.0001)]
FLOAT32_CASES += [
    build_fields("uniform", 1e6, 1e6 + 1),
    build_fields("lognormal", std=1e-6),
    {"factor": TALL_FACTOR, "mean": [0, 9, 0.1, 0, 0]},
]
FLOAT32_CASES = [case | {"dtype": "float32"} for case in FLOAT32_CASES]
EDGE_CASES = [
    build_fields("poisson", 0),
    build_fields("poisson", 1e15),
    build_fields("gamma", 0.001, 1e200),
    build_fields("truncated-normal", 0, 1e-300),
    build_fields("truncated-normal", 0, None, mean=[1, 2], std=[3, 4]),
    build_fields("lognormal", cov=[[2, 1], [1, 2]]),
    build_fields("lognormal", factor=TALL_FACTOR[:3], shape=[4, 3]),
    {"factor": [[1, 2, 3], [0, 1, -1]], "mean": [5, 6]},
    {"factor": [[1, 1], [2, 2]]},
]


@parametrize_regimes(REGIMES + FLOAT32_CASES + EDGE_CASES)
def test_a_stream_passes(capsys, case):
    assert run_check(capsys, "-n", SAMPLE_SIZE, "--seed", 1, **case) == (0, [])


@parametrize_regimes(FLOAT32_CASES)
def test_a_file_of_float32_passes(capsys, tmp_path, case):
    np.save(tmp_path / "x.npy", Generator(1, **case).take(SAMPLE_SIZE))
    fields = {name: value for name, value in case.items() if name != "dtype"}
    assert run_check(capsys, tmp_path / "x.npy", "--column", "all", **fields) == (0, [])


def test_dtype_specifies_the_rounding_of_text(capsys, tmp_path):
    np.savetxt(tmp_path / "x.txt", Generator(1, **FLOAT32_CASES[0]).take(5000), "%.9g")
    assert run_check(capsys, tmp_path / "x.txt", **FLOAT32_CASES[0]) == (0, [])


def filter_range(values, low, high):
    return values[(low < values) & (values < high)]


# Each entry has the fields, and a NumPy sampler with one parameter multiplied by `bias`.
NUMPY_SAMPLERS = {
    "uniform": (build_fields("uniform", -1, 2), lambda rng, bias: rng.uniform(-1, 2 / bias, SAMPLE_SIZE)),
    "exponential": (build_fields("exponential", 3), lambda rng, bias: rng.exponential(3 * bias, SAMPLE_SIZE)),
    "lognormal": (build_fields("lognormal", std=2), lambda rng, bias: rng.lognormal(0, 2 * bias, SAMPLE_SIZE)),
    "gamma": (build_fields("gamma", 2.5, 2), lambda rng, bias: rng.gamma(2.5 * bias, 2, SAMPLE_SIZE)),
    "gamma that underflows": (build_fields("gamma", 0.001), lambda rng, bias: rng.gamma(0.001 * bias, 1, SAMPLE_SIZE)),
    "poisson": (build_fields("poisson", 2), lambda rng, bias: rng.poisson(2 * bias, SAMPLE_SIZE)),
    "truncated": (
        build_fields("truncated-normal", -1, 2),
        lambda rng, bias: filter_range(rng.normal(0, bias, 4 * SAMPLE_SIZE), -1, 2),
    ),
    "factor": (
        {"factor": TALL_FACTOR},
        lambda rng, bias: rng.normal(0, bias, (SAMPLE_SIZE, 2)) @ np.transpose(TALL_FACTOR),
    ),
}


@pytest.mark.parametrize("name", NUMPY_SAMPLERS)
@pytest.mark.parametrize(("bias", "expected_status"), [(1, 0), (1.03, 1)])
def test_numpy_samples_pass_unless_a_parameter_is_biased(capsys, tmp_path, name, bias, expected_status):
    case, draw_sample = NUMPY_SAMPLERS[name]
    np.save(tmp_path / "x.npy", draw_sample(np.random.default_rng(1), bias))
    assert run_check(capsys, tmp_path / "x.npy", "--column", "all", **case)[0] == expected_status


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("uniform", 2.001), ("exponential", -1e-9), ("lognormal", 0), ("gamma", -1)],
        *[("poisson", 1.5), ("poisson", -1), ("truncated", -1.001), ("factor", 0.01)],
    ],
)
def test_one_impossible_value_fails(capsys, tmp_path, name, value):
    case, draw_sample = NUMPY_SAMPLERS[name]
    values = draw_sample(np.random.default_rng(1), 1).astype(float).ravel()
    values[7] = value
    np.save(tmp_path / "x.npy", values)
    exit_status, failures = run_check(capsys, tmp_path / "x.npy", **case)
    assert exit_status == 1
    assert "impossible values" in failures


def test_counts_from_a_rounded_normal_fail(capsys, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(1).normal(100, 10, SAMPLE_SIZE).round())
    assert "skewness" in run_check(capsys, tmp_path / "x.npy", **build_fields("poisson", 100))[1]


@pytest.mark.parametrize(
    ("case", "message"), [({"factor": [[0]]}, "must not be zero"), (build_fields("lognormal", mean=-800), "underflow")]
)
def test_an_untestable_spec_is_rejected(capsys, case, message):
    with pytest.raises(ValueError, match=message):
        run_check(capsys, "-n", 1000, **case)
