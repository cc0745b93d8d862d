"""A seed may be any decimal text that denotes an integer exactly, as R prints large ones."""

import numpy as np
import pytest

from gaussstream import Brownian, Generator, default_rng
from tests.support.helpers import COMMAND, assert_bitwise_equal, run_command

VALID_SEEDS = {
    "1e+05": 10**5,
    "1.5E3": 1500,
    "42.0": 42,
    "4200e-2": 42,
    "0e+00": 0,
    "1e+23": 10**23,  # float64 cannot represent this value or the next.
    "3.40282366920938463463374607431768211455e+38": 2**128 - 1,
}
INVALID_SEEDS = [
    "1.5",
    "1e-05",
    "1.00000000000000000000000000000001e+05",
    "3.5e+38",
    "1e+999999999",
    "-1e+05",
    "1e",
    "nan",
]


@pytest.mark.parametrize(("text", "seed"), VALID_SEEDS.items())
def test_text_is_equivalent_to_the_integer_that_it_denotes(text, seed):
    assert Generator(text).checkpoint() == Generator(seed).checkpoint()
    assert default_rng(text).seed == seed
    assert repr(Brownian(text)) == repr(Brownian(seed))


@pytest.mark.parametrize("text", INVALID_SEEDS)
def test_invalid_text_is_rejected(text):
    with pytest.raises(ValueError, match="seed must be"):
        Generator(text)


def test_the_command_line_accepts_an_exponent():
    output = run_command(*COMMAND, "take", 3, "--seed", "1e+05", "--format", "raw", text=False).stdout
    assert_bitwise_equal(np.frombuffer(output), Generator(10**5).take(3))
