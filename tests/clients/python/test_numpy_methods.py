"""`standard_normal` and `normal` take NumPy's arguments, on a Generator and on the blocking client."""

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream_client.sync import connect
from tests.support.helpers import assert_bitwise_equal


@pytest.fixture(params=["local", "remote"])
def rng(request, url):
    if request.param == "local":
        yield Generator(1)
    else:
        with connect(url, seed=1) as stream:
            yield stream


@pytest.mark.parametrize(
    "call",
    [
        "standard_normal()",
        "standard_normal(0)",
        "standard_normal(())",
        "standard_normal(5)",
        "standard_normal(np.int32(5))",
        "standard_normal(np.array(3))",
        "normal(size=np.array([2, 3]))",
        "standard_normal([2, 3])",
        "standard_normal(size=(2, 0))",
        "standard_normal(4, np.float32)",
        "standard_normal(dtype='f')",
        "standard_normal(4, dtype=float)",
        "standard_normal(out=np.empty((2, 3)))",
        "standard_normal(out=np.empty(20_001, np.float32), dtype='float32')",
        "standard_normal((2, 3), out=np.empty((2, 3), order='F'))",
        "normal()",
        "normal(1, 0)",
        "normal(np.float32(1), np.array(2))",
        "normal(size=3)",
        "normal([1, 2, 3])",
        "normal([[1], [2]], [1, 2, 3])",
        "normal([1, 2], 3, (4, 2))",
    ],
)
def test_results_have_numpys_type_and_shape(rng, call):
    actual, expected = (eval(f"rng.{call}", {"rng": source, "np": np}) for source in (rng, np.random.default_rng()))
    assert (type(actual), np.shape(actual), np.asarray(actual).dtype) == (
        type(expected),
        np.shape(expected),
        np.asarray(expected).dtype,
    )
    assert rng.position == np.size(expected)


@pytest.mark.parametrize(
    "call",
    [
        "standard_normal(-1)",
        "standard_normal(2.0)",
        "standard_normal(dtype=int)",
        "standard_normal(3, out=np.empty(4))",
        "standard_normal(out=np.empty(4, np.float32))",
        "standard_normal(out=np.empty(8)[::2])",
        "normal(0, -1)",
        "normal(0, [1, -1])",
        "normal([1, 2], size=3)",
        "normal('a')",
    ],
)
def test_arguments_that_numpy_rejects_raise_and_consume_no_value(rng, call):
    for source in np.random.default_rng(), rng:
        with pytest.raises((ValueError, TypeError)):
            eval(f"rng.{call}", {"rng": source, "np": np})
    assert rng.position == 0


def test_results_are_the_next_values_of_the_stream(rng):
    z, out = Generator(1).take(30_000), np.empty(20_000)
    assert [rng.standard_normal(), rng.normal(1, 2)] == [z[0], 1 + 2 * z[1]]
    assert_bitwise_equal(rng.standard_normal((2, 3)), z[2:8].reshape(2, 3))
    assert_bitwise_equal(rng.normal([1, 2], [[3], [4]]), [1, 2] + [[3], [4]] * z[8:12].reshape(2, 2))
    assert_bitwise_equal(rng.standard_normal(3, np.float32), z[12:15].astype(np.float32))
    assert rng.standard_normal(dtype=np.float32) == float(np.float32(z[15]))
    assert rng.standard_normal(out=out) is out
    assert_bitwise_equal(out, z[16:20_016])


@pytest.mark.parametrize("fields", [{"shape": 2}, {"mean": 1}, {"std": 2}, {"antithetic": True}, {"dtype": "float32"}])
def test_a_stream_that_is_not_standard_normal_is_rejected(fields):
    g = Generator(1, **fields)
    g.take(1)
    for call in g.standard_normal, g.normal, lambda: g.standard_normal(2):
        with pytest.raises(ValueError, match="stream"):
            call()
