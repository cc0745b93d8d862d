"""`gaussstream demo` prices a European call by Monte Carlo, with normals from a server process."""

import asyncio
import math
import subprocess
import sys
import time
from argparse import Namespace
from statistics import NormalDist

import numpy as np

from gaussstream_client import GaussStreamError, connect

from .flag_values import parse_count, resolve_seed

SPOT = 100.0
STRIKE = 105.0
INTEREST_RATE = 0.05
VOLATILITY = 0.2
MATURITY_YEARS = 1.0
# The log of the final price is normal, so the server can generate it directly.
_MEAN = math.log(SPOT) + (INTEREST_RATE - VOLATILITY**2 / 2) * MATURITY_YEARS
_STD = VOLATILITY * math.sqrt(MATURITY_YEARS)
_DISCOUNT = math.exp(-INTEREST_RATE * MATURITY_YEARS)


def compute_black_scholes_price() -> float:
    d2 = (_MEAN - math.log(STRIKE)) / _STD
    cdf = NormalDist().cdf
    return SPOT * cdf(d2 + _STD) - STRIKE * _DISCOUNT * cdf(d2)


async def _run_simulation(url: str, seed: int, path_count: int) -> None:
    payoff_sum = 0.0
    squared_payoff_sum = 0.0
    async with connect(url, seed=seed, count=path_count, mean=_MEAN, std=_STD) as stream:
        start_time = time.perf_counter()
        async for chunk in stream:
            payoff = np.exp(chunk, out=chunk)
            payoff -= STRIKE
            np.maximum(payoff, 0, out=payoff)
            payoff_sum += payoff.sum()
            squared_payoff_sum += np.einsum("i,i", payoff, payoff)
        simulation_seconds = time.perf_counter() - start_time

        await stream.seek(0)
        start_time = time.perf_counter()
        async for _ in stream:
            pass
        transfer_seconds = time.perf_counter() - start_time

    rng = np.random.default_rng(seed)
    sample = np.empty(2**17)
    start_time = time.perf_counter()
    for _ in range(100):
        rng.standard_normal(out=sample)
    numpy_rate = 100 * sample.size / (time.perf_counter() - start_time)

    standard_error = math.sqrt(max(squared_payoff_sum - payoff_sum**2 / path_count, 0) / (path_count - 1) / path_count)
    price = _DISCOUNT * payoff_sum / path_count
    print(f"Monte Carlo    {price:.4f} +/- {_DISCOUNT * standard_error:.4f} (standard error)")
    print(f"Black-Scholes  {compute_black_scholes_price():.4f}")
    print(f"Simulation     {path_count / simulation_seconds / 1e6:.0f} M paths/s")
    print(f"Stream alone   {path_count / transfer_seconds / 1e6:.0f} M values/s;", end=" ")
    print(f"NumPy generates {numpy_rate / 1e6:.0f} M/s in this process")


def run_command(args: Namespace) -> None:
    seed = resolve_seed(args)
    path_count = parse_count("-n", args.n, 2)
    print("Starting a server. The first start compiles its kernel, which takes a few seconds.", flush=True)
    command = [sys.executable, "-m", "gaussstream", "serve", "--port", "0", "--log-level", "warning"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            banner_words = server.stdout.readline().split()
            if not banner_words:
                raise GaussStreamError("the `gaussstream serve` subprocess exited before it reported its URL")
            parameters = f"S {SPOT:g}, K {STRIKE:g}, r {INTEREST_RATE}, sigma {VOLATILITY}, T {MATURITY_YEARS:g}"
            print(f"Pricing a call ({parameters}) on {path_count:,} paths from {banner_words[-1]}\n", flush=True)
            asyncio.run(_run_simulation(banner_words[-1], seed, path_count))
        finally:
            server.terminate()
