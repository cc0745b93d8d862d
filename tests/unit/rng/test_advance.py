"""`bit_generator.advance` advances every position of `default_rng`, through a period of 2**128."""

import copy
import json

import numpy as np
import pytest

from gaussstream import Generator, default_rng
from gaussstream.pipeline.stages.source import NoiseSource
from gaussstream_client.core.fields import Spec
from tests.support.helpers import assert_bitwise_equal

pytestmark = pytest.mark.usefixtures("compiled_path")

CALLS = {
    "normal": (1.0, 2.0),
    "random": (),
    "exponential": (2.0,),
    "gamma": (2.5,),
    "chisquare": (3.0,),
    "poisson": (1e15,),
    "standard_t": (5.0,),
}
parametrize_methods = pytest.mark.parametrize(("name", "args"), CALLS.items(), ids=CALLS)


def create_advanced_rng(*deltas):
    rng = default_rng(5, "s")
    for delta in deltas:
        assert rng.bit_generator.advance(delta) is rng.bit_generator
    return rng


@parametrize_methods
def test_workers_get_different_values(name, args):
    deltas = [worker * 2**exponent for worker in (1, 2, 3) for exponent in (32, 53, 64, 120)]
    values = np.concatenate([getattr(create_advanced_rng(delta), name)(*args, size=9) for delta in [0, *deltas]])
    assert len(set(values)) == len(values)


@parametrize_methods
@pytest.mark.parametrize("start", [0, 2**53 - 40, 2**64 - 40, 2**64, -40])
def test_advancing_equals_drawing(name, args, start):
    expected = getattr(create_advanced_rng(start), name)(*args, size=100)
    for skipped_count in 1, 39, np.int64(40), 41:
        rng = create_advanced_rng(start, skipped_count)
        assert getattr(rng, name)(*args) == expected[skipped_count]
        assert_bitwise_equal(getattr(rng, name)(*args, size=50), expected[skipped_count + 1 :][:50])
        rng.bit_generator.advance(-51 - int(skipped_count))
        assert_bitwise_equal(getattr(rng, name)(*args, size=100), expected)


@pytest.mark.parametrize("name", ["normal", "gamma", "poisson", "standard_t"])
def test_array_parameters_cross_a_segment_boundary(name):
    parameters = np.linspace(1, 50, 20)
    draw = getattr(create_advanced_rng(2**64 - 7), name)
    expected = np.array([draw(parameter) for parameter in parameters])
    assert_bitwise_equal(getattr(create_advanced_rng(2**64 - 7), name)(parameters), expected)


def test_each_segment_has_its_documented_key():
    expected = np.empty(5)
    NoiseSource(Spec({"seed": 5, "stream": "s"}), True, "segment/1/").fill(0, expected)
    values = create_advanced_rng(2**53 - 4).standard_normal(9)
    assert_bitwise_equal(values[:3], Generator(5, stream="s", position=2**53 - 4).take(3))
    assert_bitwise_equal(values[4:], expected)


def test_numpy_methods_advance_as_in_numpy():
    expected = np.random.PCG64(default_rng(5, "s").bit_generator.seed_seq).advance(2**64)
    assert_bitwise_equal(create_advanced_rng(2**64).bit_generator.random_raw(9), expected.random_raw(9))


@pytest.mark.parametrize("delta", [2**100, -3])
def test_an_advanced_state_is_restored(delta):
    rng, restored = create_advanced_rng(delta), default_rng()
    rng.normal(size=5)
    restored.bit_generator.state = json.loads(json.dumps(rng.bit_generator.state))
    for other in copy.copy(rng), restored:
        assert_bitwise_equal(other.normal(size=9), copy.copy(rng).normal(size=9))


def test_an_invalid_delta_leaves_the_state_unchanged():
    rng = default_rng(5)
    with pytest.raises(TypeError, match="integer"):
        rng.bit_generator.advance(1.5)
    assert rng.bit_generator.state == default_rng(5).bit_generator.state
