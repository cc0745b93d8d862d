"""Save 3,000 uniforms to the path in argv[1]. NUMBA_DISABLE_JIT must be set."""

import sys

import numba
import numpy as np

from gaussstream import Generator


def draw_values(generator):
    return generator.at(0).take(3000)


np.save(sys.argv[1], numba.njit(draw_values)(Generator(1, distribution="uniform")))
assert numba.njit(draw_values) is draw_values
