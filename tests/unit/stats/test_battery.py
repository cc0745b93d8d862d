"""The battery passes the stream, and fails defective generators."""

import numpy as np
import pytest
from scipy import stats

from gaussstream import Generator
from gaussstream.stats.battery import Battery
from gaussstream_client.core.fields.distributions import DISTRIBUTIONS
from tests.unit.cli.helpers import run_check

SAMPLE_SIZE = 2_000_000


def run_battery(*chunks):
    battery = Battery()
    for chunk in chunks:
        battery.add_values(chunk)
    return {result.name: result for result in battery.compute_results()}


@pytest.mark.parametrize("method", [name for name in DISTRIBUTIONS["normal"].methods if name != "sobol"])
def test_each_method_passes(capsys, method):
    assert run_check(capsys, "-n", "2e7", "--seed", 1, "--method", method) == (0, [])


def add_autocorrelation(z, lag):
    return (z + 0.01 * np.roll(z, lag)) / np.hypot(1, 0.01)


# Each entry has a transform of correct normals, and the test that must detect it.
DEFECTS = {
    "sum of 12 uniforms": (
        lambda z: sum(np.random.default_rng(i).random(z.size) for i in range(12)) - 6,
        "excess kurtosis",
    ),
    "clipped at 4 sigma": (lambda z: z.clip(-4, 4), "beyond 4 sigma"),
    "repeated spare": (lambda z: z[: z.size // 2].repeat(2), "pairs: grid"),
    "1% variance error": (lambda z: z * 1.01**0.5, "variance"),
    "shared radius": (lambda z: np.copysign(z[: z.size // 2].repeat(2), z[::-1]), "pairs: correlation of squares"),
    "rounded": (lambda z: z.round(2), "equal-probability bins"),
    "correlated lanes": (lambda z: add_autocorrelation(z, 32), "correlation at lags 1 to 64"),
    "correlated blocks": (lambda z: add_autocorrelation(z, 8192), "correlation at lag 8192"),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_is_detected(capsys, tmp_path, defect):
    apply_defect, expected_failure = DEFECTS[defect]
    np.save(tmp_path / "z.npy", apply_defect(Generator(1).take(SAMPLE_SIZE)))
    exit_status, failures = run_check(capsys, tmp_path / "z.npy")
    assert exit_status == 1
    assert expected_failure in failures


@pytest.mark.parametrize("lag", range(1, 65))
def test_every_short_lag_is_tested(lag):
    z = np.random.default_rng(lag).standard_normal(10_003)
    z = (z[lag:] + z[:-lag]) / np.sqrt(2)
    result = run_battery(*np.split(z, [1, 70, 70, 5001]))["correlation at lags 1 to 64"]
    assert not result.has_passed
    assert result.statistic == f"{np.mean(z[lag:] * z[:-lag]):.6g} at lag {lag}"


def test_statistics_match_scipy_for_any_chunk_sizes():
    z = np.random.default_rng(2).standard_normal(100_000)
    results = run_battery(*np.split(z, [1, 4, 4, 9001, 50_000]))
    bin_counts = np.bincount((stats.norm.cdf(z) * 256).astype(int))
    assert results["equal-probability bins"].statistic == f"{stats.chisquare(bin_counts).statistic:.1f} on 255 df"
    assert results["beyond 3 sigma"].statistic == f"{(abs(z) > 3).sum()} for 270.0"
    expected_correlation = np.mean(z[8192:] * z[:-8192])
    assert float(results["correlation at lag 8192"].statistic) == pytest.approx(expected_correlation, rel=1e-5)
    expected_p_values = [result.p_value for result in run_battery(z).values()]
    assert [result.p_value for result in results.values()] == pytest.approx(expected_p_values)


def test_p_values_are_uniform_for_a_correct_generator():
    trials = [run_battery(np.random.default_rng(seed).standard_normal(30_000)) for seed in range(200)]
    for name in trials[0]:
        if not name.startswith("beyond"):  # The p-values of small counts are discrete.
            assert stats.kstest([results[name].p_value for results in trials], "uniform").pvalue > 1e-3, name
