"""The fields `shape`, `cov`, `factor` and `antithetic`, and vectors for `mean` and `std`."""

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream.pipeline.covariance import factor_covariance
from gaussstream.pipeline.sampler import Sampler
from gaussstream_client.core.fields import Spec
from tests.support.helpers import assert_bitwise_equal
from tests.support.reference import fma


def test_rows_are_consecutive_values_of_the_stream():
    assert_bitwise_equal(Generator(1, shape=(5, 3), position=2).take(4), Generator(1).take(90)[30:].reshape(4, 5, 3))


@pytest.mark.parametrize("d", [1, 3, 300, 65_536])
def test_vector_mean_and_std_apply_along_the_last_axis(d):
    mean, std = np.linspace(-1, 1, d), np.linspace(0, 3, d)
    actual, z = Generator(1, shape=(2, d), mean=mean, std=std).take(2), Generator(1, shape=(2, d)).take(2)
    columns = slice(None, None, 1 + d // 200)
    assert_bitwise_equal(actual[..., columns], np.vectorize(fma)(std[columns], z[..., columns], mean[columns]))
    np.testing.assert_allclose(actual, std * z + mean, atol=1e-14)


@pytest.mark.parametrize("shape", [(), (3,), (49_151,), (60_001, 2)])
@pytest.mark.parametrize("position", [0, 1, 3])
def test_antithetic_rows_alternate_the_sign_of_the_noise(shape, position):
    z = Generator(1, shape=shape).take(5)
    expected = np.stack([2 * z + 1, -2 * z + 1], axis=1).reshape(10, *shape)
    assert_bitwise_equal(
        Generator(1, shape=shape, mean=1, std=2, antithetic=True, position=position).take(7), expected[position:][:7]
    )


@pytest.mark.parametrize("d", [1, 2, 3, 8, 9, 17, 40])
def test_cov_sums_in_index_order(d):
    cov, mean = np.cov(np.random.default_rng(d).standard_normal((d, 99))).reshape(d, d), np.arange(d) / 7
    lower, expected = factor_covariance(cov, "gaussstream/2"), []
    np.testing.assert_allclose(lower, np.linalg.cholesky(cov), atol=1e-13)
    for z in Generator(1, shape=d, position=5).take(13):
        for i in range(d):
            total = 0.0
            for j in range(d):
                total = fma(lower[i, j], z[j], total)
            expected.append(total + mean[i])
    assert_bitwise_equal(Generator(1, cov=cov, mean=mean, position=5).take(13), np.reshape(expected, (13, d)))


@pytest.mark.parametrize(("d", "k"), [(1, 1), (1, 40), (3, 2), (17, 5), (40, 33), (70_001, 2), (2, 70_001), (300, 200)])
def test_factor_sums_in_index_order(d, k):
    rng = np.random.default_rng(d)
    factor, mean, row_count = rng.standard_normal((d, k)), 0.25, 29 if d * k < 10**5 else 8
    actual = Generator(1, factor=factor, mean=mean, position=5).take(row_count)
    z = Generator(1, shape=k, position=5).take(row_count)
    np.testing.assert_allclose(actual, z @ factor.T + mean, atol=1e-10)
    random_entries = zip(rng.integers(row_count, size=9), rng.integers(d, size=9), strict=True)
    for row, i in [(0, 0), (row_count - 1, d - 1), *(random_entries if k < 1000 else [])]:
        total = 0.0
        for j in range(k):
            total = fma(factor[i, j], z[row, j], total)
        assert actual[row, i] == total + mean

    sampler = Sampler(Spec({"seed": 1, "factor": factor, "mean": mean}))
    for start, end in np.sort(rng.integers(actual.size, size=(20, 2))):
        buffer = np.zeros(end - start + 40)
        sampler.fill(5 * d + int(start), buffer[20:-20])
        assert_bitwise_equal(buffer, np.pad(actual.ravel()[start:end], 20))


def test_antithetic_with_factor_negates_whole_rows_of_noise():
    base_rows = Generator(1, factor=[[1, 2, 3]], shape=(4, 1)).take(3)
    assert_bitwise_equal(Generator(1, factor=[[1, 2, 3]], shape=(4, 1), antithetic=True).take(6)[1::2], -base_rows)


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("count", [2, 3, 100, 101])
def test_antithetic_scalars_from_even_and_odd_offsets(start, count):
    z = Generator(1).take(60)
    assert_bitwise_equal(
        Generator(1, antithetic=True)[start : start + count], np.stack([z, -z], 1).ravel()[start : start + count]
    )
