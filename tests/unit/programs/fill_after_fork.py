"""Prints whether a forked child's multithreaded fill equals its parent's."""

import os
import warnings

import numpy as np

from gaussstream import Generator

warnings.simplefilter("ignore", DeprecationWarning)
expected = Generator(1).fill(np.empty(10**6), threads=2)
if os.fork():
    os.wait()
else:
    print((Generator(1).fill(np.empty(10**6), threads=2) == expected).all())
