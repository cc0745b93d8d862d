"""A helper that several tests of `default_rng` share."""

import numpy as np


def draw_from_every_source(rng):
    """A value from every position, from one of NumPy's methods and from both kinds of spawn."""
    values = [rng.normal(), rng.random(), rng.exponential(), rng.gamma(2), rng.poisson(1e6), rng.standard_t(3)]
    values.append(rng.integers(2**31, dtype=np.int32))
    return [*values, rng.spawn(1)[0].random(), rng.bit_generator.spawn(1)[0].random_raw()]
