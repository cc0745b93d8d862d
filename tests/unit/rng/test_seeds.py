"""`default_rng` accepts NumPy's types of seed and state, and Dask accepts its bit generator."""

import pickle

import dask.array as da
import numpy as np
import pytest

from gaussstream import default_rng
from tests.unit.rng.draws import draw_from_every_source


@pytest.mark.parametrize(
    "create_rng",
    [
        default_rng,
        lambda: default_rng(0),
        lambda: default_rng(2**128 - 1, "é\0\n" * 64),
        lambda: default_rng([1, 2], 3),
        lambda: default_rng(1, "s").spawn(1)[0],
        lambda: default_rng(1, algorithm="gaussstream/2"),
    ],
)
def test_the_seed_sequence_and_its_entropy_repeat_the_run(create_rng):
    rng = create_rng()
    expected = [draw_from_every_source(rng) for _ in range(5)]
    sequence = rng.bit_generator.seed_seq
    entropy = sequence.entropy
    assert f"entropy={entropy}," in repr(sequence)
    for seed in sequence, pickle.loads(pickle.dumps(sequence)), entropy, str(entropy), np.random.SeedSequence(entropy):
        repeated = default_rng(seed)
        assert [draw_from_every_source(repeated) for _ in range(5)] == expected


def test_children_of_the_entropy_repeat_those_of_the_seed_sequence():
    sequence = default_rng(1, "s").bit_generator.seed_seq
    expected = [default_rng(child).seed for child in sequence.spawn(2)]
    assert [default_rng(child).seed for child in np.random.SeedSequence(sequence.entropy).spawn(2)] == expected
    assert expected[0] != expected[1]


def test_stream_and_algorithm_are_never_ignored():
    unnamed, named = (default_rng(1, stream).bit_generator.seed_seq for stream in ("", "a"))
    assert (
        draw_from_every_source(default_rng(unnamed, "a"))
        == draw_from_every_source(default_rng(named, "a"))
        == draw_from_every_source(default_rng(1, "a"))
    )
    assert default_rng(named, algorithm="gaussstream/2").algorithm == "gaussstream/2"
    with pytest.raises(ValueError, match=r"stream is 'b', but .* stream 'a'"):
        default_rng(named, "b")
    with pytest.raises(ValueError, match="algorithm is 'gaussstream/2', but"):
        default_rng(default_rng(1), algorithm="gaussstream/2")
    with pytest.raises(ValueError, match="algorithm is 'gaussstream/1'"):
        default_rng(1, algorithm="gaussstream/1")
    with pytest.raises(ValueError, match="seed must be from 0"):
        default_rng(2**300)


@pytest.mark.parametrize("create_source", [np.random.default_rng, np.random.MT19937, np.random.RandomState])
def test_a_numpy_generator_returns_a_new_seed_at_each_call(create_source):
    source, same_source = create_source(1), create_source(1)
    with pytest.raises(TypeError, match="stream"):
        default_rng(same_source, 1.5)
    expected = [draw_from_every_source(default_rng(source)) for _ in range(2)]
    assert [draw_from_every_source(default_rng(same_source)) for _ in range(2)] == expected
    assert not set(expected[0]) & set(expected[1])


def test_its_own_bit_generator_shares_the_positions():
    rng = default_rng(1)
    assert [default_rng(rng.bit_generator).normal(), rng.normal()] == default_rng(1).normal(size=2).tolist()


def test_a_plain_pcg64_state_determines_every_method():
    pcg64 = np.random.PCG64(1)
    rng, other = default_rng(5, "s"), default_rng(algorithm="gaussstream/2")
    draw_from_every_source(rng)
    rng.bit_generator.state = other.bit_generator.state = pcg64.state
    assert rng.bit_generator.random_raw() == other.bit_generator.random_raw() == np.random.PCG64(1).random_raw()
    expected = draw_from_every_source(rng)
    assert draw_from_every_source(other) == expected
    rng.bit_generator.state = pcg64.state
    rng.bit_generator.random_raw()
    assert draw_from_every_source(rng) == expected
    for different in pcg64.jumped(), np.random.PCG64(1).advance(1):
        rng.bit_generator.state = different.state
        assert rng.normal() != expected[0]


def test_dask_choice_and_permutation():
    def draw_values(seed):
        rng = da.random.default_rng(default_rng(seed))
        arrays = [rng.permutation(50), rng.permutation(50), rng.choice(50, 50, replace=False, chunks=50)]
        arrays += [rng.choice(50, 40, chunks=20), rng.normal(size=40, chunks=20)]
        return [array.compute(scheduler="synchronous").tolist() for array in arrays]

    values = draw_values(1)
    assert [sorted(order) for order in values[:3]] == [list(range(50))] * 3
    assert values[0] != values[1]
    assert values == draw_values(1)
    assert all(first != second for first, second in zip(values, draw_values(2), strict=True))
