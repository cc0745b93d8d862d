"""A stochastic heat equation on a periodic square, split into subdomains that each fetch their noise from a server.

    python examples/heat_equation.py ws://127.0.0.1:8765 [SUBDOMAINS]

A row of the stream is one time step's noise for the whole grid, and `select` sends a subdomain only its strip of it.
The result has the same digest for any number of subdomains. Here they run sequentially in one process.
"""

import hashlib
import sys
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gaussstream_client.sync import connect

GRID_SIZE = 128
STEP_COUNT = 200
DT = 0.2  # The grid spacing is 1, so the scheme is stable below 0.25.
Floats = NDArray[np.float64]


def advance_strip(left: Floats, strip: Floats, right: Floats, noise: Floats) -> Floats:
    """Euler's step for du = Δu dt + dW. It needs only the nearest column of each adjacent strip."""
    padded = np.hstack([left[:, -1:], strip, right[:, :1]])
    neighbours: Floats = padded[:, :-2] + padded[:, 2:] + np.roll(strip, 1, axis=0) + np.roll(strip, -1, axis=0)
    return strip + DT * (neighbours - 4 * strip) + noise


def simulate_field(url: str, subdomain_count: int) -> Floats:
    boundaries = [GRID_SIZE * i // subdomain_count for i in range(subdomain_count + 1)]
    with ExitStack() as stack:
        strips = []
        noise_streams = []
        for first, stop in pairwise(boundaries):
            stream = connect(
                url, seed=42, shape=(GRID_SIZE, GRID_SIZE), std=DT**0.5, count=STEP_COUNT, select=np.s_[:, first:stop]
            )
            noise_streams.append(stack.enter_context(stream).rows())
            strips.append(np.zeros((GRID_SIZE, stop - first)))
        for noise in zip(*noise_streams, strict=True):
            strips = [
                advance_strip(strips[i - 1], strips[i], strips[(i + 1) % subdomain_count], noise[i])
                for i in range(subdomain_count)
            ]
    return np.hstack(strips)


def measure_roughness(u: Floats) -> float:
    """The mean squared difference between neighbouring columns."""
    return float(np.mean((u - np.roll(u, 1, axis=1)) ** 2))


def compute_expected_roughness() -> float:
    """In each step, a Fourier mode decays by its own factor and gains a variance of DT."""
    rates = 4 * np.sin(np.pi * np.arange(GRID_SIZE) / GRID_SIZE) ** 2
    decay = 1 - DT * np.add.outer(rates, rates)
    variances = DT * sum(decay ** (2 * age) for age in range(STEP_COUNT))
    return float(np.mean(rates * variances))


if __name__ == "__main__":
    u = simulate_field(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1)
    digest = hashlib.sha256(u.data).hexdigest()[:16]
    print(f"roughness {measure_roughness(u):.4f} expected {compute_expected_roughness():.4f} digest {digest}")
