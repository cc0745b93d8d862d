"""`Brownian`: its covariance, its determinism, and its detection of steps that the grid distorts."""

import pickle
import re

import numpy as np
import pytest

from gaussstream import Brownian
from tests.support.helpers import assert_bitwise_equal


@pytest.mark.parametrize("size", [3, 16, 17, 30_001])
def test_covariance_is_the_minimum_of_the_times(size):
    times = np.array([1e-6, 0.3, 0.3001, 1.25, 2.2, 2.5])
    paths = [Brownian(seed, 2.5, size) for seed in range(-(-12_000 // size))]
    values = np.hstack([[path(t) for t in times] for path in paths])
    sample_cov, sample_count = values @ values.T / values.shape[1], values.shape[1]
    assert (
        np.abs(sample_cov - np.minimum.outer(times, times)) < 6 * np.sqrt(np.outer(times, times) / sample_count)
    ).all()
    assert np.var(values[2] - values[1]) == pytest.approx(1e-4, rel=0.06)


def test_bits_do_not_depend_on_the_query_order():
    path, times = Brownian(1, 3.0, (2, 3), "a"), np.random.default_rng(1).uniform(0, 3, 50)
    values = {t: path(t) for t in times}
    copy = pickle.loads(pickle.dumps(path))
    for s, t in np.sort(np.random.default_rng(2).choice(times, (50, 2))):
        assert_bitwise_equal(copy(s, t), values[t] - values[s])
    assert not path(0).any() and isinstance(Brownian(1)(0.5), float) and Brownian(1)(1) != Brownian(1, stream=1)(1)


@pytest.mark.parametrize("shape", [3, (40, 5)])
def test_results_do_not_depend_on_earlier_calls(shape):
    path = Brownian(1, shape=shape)
    for times in (0.25,), (0.25,), (0.25, 0.7), (0.25, 0.4), (0.4, 0.4), (0.4, 0.9), (0.9,), (0,), (0.0, 0.9):
        result = path(*times)
        assert_bitwise_equal(result, Brownian(1, shape=shape)(*times))
        result += 1  # A solver may modify the result in place.


def test_a_smaller_tol_preserves_the_coarser_grid_points():
    coarse, fine = Brownian(1, tol=0.01), Brownian(1, tol=1e-15)
    assert [coarse(k / 128) for k in range(129)] == [fine(k / 128) for k in range(129)]
    assert coarse(0.501) == coarse(0.5) != fine(0.501)


def test_invalid_arguments_are_rejected():
    for times in (-0.1,), (1.1,), (np.nan,), (0.6, 0.5), (np.nan, 1), (0, np.inf):
        with pytest.raises(ValueError, match="times must be"):
            Brownian(1)(*times)
    with pytest.raises(TypeError, match="one number"):
        Brownian(1)(np.linspace(0, 1, 5))
    for keyword, value in ("t1", 0), ("t1", np.inf), ("tol", 0), ("tol", 1e-30), ("shape", 0), ("stream", 1.5):
        with pytest.raises((ValueError, TypeError), match=keyword):
            Brownian(1, **{keyword: value})


def test_consecutive_steps_below_the_grid_spacing_are_rejected():
    path = Brownian(1, tol=1e-3)
    with pytest.raises(ValueError, match="shorter than the grid"):
        for step in range(100):
            path(step * 1e-4, (step + 1) * 1e-4)
    for _ in range(100):  # Each integration may end with one very short step.
        assert path(0.5, 1 - 1e-9) + path(1 - 1e-9, 1) == path(0.5, 1)
    aligned_path = Brownian(1, t1=0.3, tol=0.3 / 64)
    assert all(aligned_path(0.3 * k / 64, 0.3 * (k + 1) / 64) for k in range(64))


@pytest.mark.parametrize("shape", [1, 1000])
@pytest.mark.parametrize("tol", [None, 1e-13])
def test_round_off_is_accepted_at_both_endpoints(shape, tol):
    path = Brownian(1, shape=shape, tol=tol)
    forward, backward, total = 0.0, 1.0, 0.0
    for _ in range(100):
        total += path(forward, forward + 0.01) + path(backward - 0.01, backward)
        forward += 0.01
        backward -= 0.01
    assert backward < 0 and forward > 1
    np.testing.assert_allclose(total, 2 * path(1), rtol=0, atol=1e-12)
    assert_bitwise_equal(path(backward, forward), path(1))
    assert_bitwise_equal(path(1 + 5e-10), path(1))
    assert not path(backward).any() and not path(forward, 1).any()
    for times in (1 + 1e-9,), (-1e-9, 0.5):
        with pytest.raises(ValueError, match="times must be"):
            path(*times)


@pytest.mark.parametrize(("t1", "step"), [(1e9, 0.1), (1e9, 0.3), (1e9, 0.35), (1e9, 0.58), (1e12, 0.1)])
def test_ten_distorted_steps_are_rejected_with_a_suggested_tol(t1, step):
    def read_steps(path):
        return [path(k * step, (k + 1) * step) for k in range(10)]

    with pytest.raises(ValueError, match="shorter than the grid") as captured:
        read_steps(Brownian(1, t1=t1))
    tol = float(re.search(r"tol=(\S+)", str(captured.value))[1])
    assert all(read_steps(Brownian(1, t1=t1, tol=tol)))


def test_distorted_steps_are_detected_between_long_steps():
    path = Brownian(1, t1=1e9)
    with pytest.raises(ValueError, match="shorter than the grid"):
        for t in range(1000, 20_000, 1000):
            path(t - 999.9, t)
            path(t, t + 0.1)


@pytest.mark.parametrize(("remainder", "step_count"), [(1e-12, 1), (4e-4, 2)])
def test_a_solver_may_end_each_output_interval_with_a_short_step(remainder, step_count):
    path = Brownian(1, t1=100, tol=1e-3)
    total = 0.0
    for start in range(100):
        times = np.linspace(start, start + 1 - remainder, step_count + 1)
        total += sum(map(path, times[:-1], times[1:]))
        total += np.mean([path(times[-1], start + 1) for _ in range(10)])  # One call per solver stage.
    assert total == pytest.approx(path(100))


def test_short_increments_are_detected_between_reads_of_values():
    path = Brownian(1, tol=1e-3)
    with pytest.raises(ValueError, match="shorter than the grid"):
        for step in range(100):
            path(step * 1e-4, (step + 1) * 1e-4)
            path(0.5)


@pytest.mark.parametrize("step", [1e-9, 1e-4, 9e-4, -1e-4, 1.4e-3])
def test_differences_below_the_grid_spacing_are_rejected(step):
    path = Brownian(1, tol=1e-3)
    with pytest.raises(ValueError, match="shorter than the grid"):
        for t in 0.5 + step * np.arange(200):
            path(t + step) - path(t)


def test_differences_of_values_on_a_long_interval_are_rejected():
    path = Brownian(1, t1=1e9)
    with pytest.raises(ValueError, match="shorter than the grid"):
        for step in range(10):
            path(0.1 * (step + 1)) - path(0.1 * step)


@pytest.mark.parametrize("tol", [None, 0.1])
def test_a_bisection_converges_without_an_error(tol):
    path = Brownian(1, tol=tol)
    for target in 1 / 3, 0.5, 0.625, 1.0:
        low, high = 0.0, 1.0
        for _ in range(100):
            middle = (low + high) / 2
            value = path(middle)
            low, high = (middle, high) if middle < target else (low, middle)
        assert value == path(target)
