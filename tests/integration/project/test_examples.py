import subprocess
import sys

import numpy as np

from tests.support.frameworks import skip_without
from tests.support.helpers import ROOT, run_command, wait_until

EXAMPLES = ROOT / "examples"


def test_american_put_is_independent_of_worker_count(url):
    command = [sys.executable, EXAMPLES / "american_put.py", url]
    serial_output, parallel_output = (run_command(*command, worker_count).stdout for worker_count in (1, 8))
    assert serial_output == parallel_output
    price, error = map(float, serial_output.split()[1:4:2])
    assert 0.004 < error < 0.01
    assert abs(price - 4.472) < 3 * error


def test_langevin_result_is_identical_after_sigkill(url, tmp_path):
    command, state_path = [sys.executable, EXAMPLES / "langevin.py", url], tmp_path / "killed.json"
    with subprocess.Popen([*command, state_path], stdout=subprocess.DEVNULL) as process:
        wait_until(state_path.exists)
        process.kill()
    first_line, result_line = run_command(*command, state_path).stdout.splitlines()
    assert 0 < int(first_line.split()[-1]) < 100_000
    assert result_line == run_command(*command, tmp_path / "uninterrupted.json").stdout.splitlines()[1]


def test_dask_basket_matches_exact_value_at_risk():
    assert abs(float(run_command(sys.executable, EXAMPLES / "dask_basket.py").stdout.split()[-1]) - 0.01) < 1e-4


def test_t_copula_agrees_with_quadrature(select_size):
    tokens = run_command(sys.executable, EXAMPLES / "t_copula.py", *select_size([50_000], [])).stdout.split()
    simulated, error, exact = map(float, tokens[-5::2])
    assert 0 < error < exact / select_size(40, 80)
    assert abs(simulated - exact) < 3 * error


def test_asian_sobol_is_unbiased_and_reduces_error_20_fold(tmp_path):
    plot_path = tmp_path / "errors.png"
    *lines, summary_line = run_command(sys.executable, EXAMPLES / "asian_sobol.py", plot_path).stdout.splitlines()
    prices, errors = np.array([line.split()[-3::2] for line in lines], float).T
    assert (abs(prices - float(summary_line.split()[-1])) < 3 * errors).all()
    plain_error, sobol_error, bridge_error = errors
    assert plain_error > sobol_error > bridge_error
    assert plain_error > 20 * bridge_error
    assert plot_path.read_bytes().startswith(b"\x89PNG")


def test_multilevel_is_coupled_and_agrees_with_black_scholes():
    *levels, summary_line = run_command(sys.executable, EXAMPLES / "multilevel.py").stdout.splitlines()
    variances = np.array([line.split()[-1] for line in levels], float)
    assert len(variances) == 8
    assert (variances[1:] < variances[:-1] / 2.5).all()  # Milstein's scheme divides them by nearly 4.
    price, error, exact = map(float, summary_line.split()[1::2])
    assert 0.008 < error < 0.012
    assert abs(price - exact) < 3 * error


def test_adaptive_solver_converges_to_the_exact_path():
    lines = run_command(sys.executable, EXAMPLES / "adaptive_sde.py").stdout.splitlines()
    _, _, rejected_counts, errors = np.array([line.split()[1::2] for line in lines], float).T
    assert (rejected_counts > 0).all()
    assert (errors[1:] < errors[:-1] / 2).all()
    assert errors[-1] < 2e-4


def test_heat_equation_is_independent_of_subdomain_count(url):
    outputs = [run_command(sys.executable, EXAMPLES / "heat_equation.py", url, count).stdout for count in (1, 2, 8)]
    assert outputs[0] == outputs[1] == outputs[2]
    roughness, expected = map(float, outputs[0].split()[1:4:2])
    assert abs(roughness / expected - 1) < 0.04


@skip_without("torch")
def test_diffusion_samples_are_independent_of_batches_shards_and_restarts(tmp_path):
    command = [sys.executable, EXAMPLES / "diffusion.py"]
    result_line = run_command(*command, tmp_path / "one_batch", "--batch-size", 1000).stdout.splitlines()[1]
    mean, std = map(float, result_line.split()[1:4:2])
    assert abs(mean - 2) < 0.02
    assert abs(std - 0.5) < 0.02

    command.append(output_directory := tmp_path / "resumed")
    shard_flags = ["--batch-size=3", "--shard-index=1", "--shard-count=3"]
    with subprocess.Popen([*command, *shard_flags], stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: any(output_directory.glob("*.pt")))
        process.kill()
    first_line, resumed_line = run_command(*command, "--batch-size", 301).stdout.splitlines()
    assert 667 <= int(first_line.split()[1]) < 1000
    assert resumed_line == result_line
