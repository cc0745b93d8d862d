"""Compiled functions that several test modules share, so that each is compiled once."""

import numba
import numpy as np


@numba.njit
def read_with_next(g, row, n):
    r = g.at(row)
    out = np.empty(n)
    for i in range(n):
        out[i] = next(r)
    return out


@numba.njit
def read_with_fill(g, row, out):
    r = g.at(row)
    r.fill(out)
    return r.position


@numba.njit
def read_with_take(g, row, n):
    return g.at(row).take(n)
