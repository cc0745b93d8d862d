"""An American put by Longstaff-Schwartz, on paths from a server.

    python examples/american_put.py ws://127.0.0.1:8765 [WORKERS]

Their 2001 paper has 4.472 (s.e. 0.010), and 4.478 by finite differences.
"""

import hashlib
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from numpy.typing import NDArray

from gaussstream_client.sync import connect

SPOT, STRIKE, RATE, SIGMA, DATE_COUNT, PATH_COUNT = 36.0, 40.0, 0.06, 0.2, 50, 100_000
DT = 1 / DATE_COUNT
Floats = NDArray[np.float64]


def fetch_log_returns(url: str, first_path: int, stop_path: int) -> Floats:
    """A path is identified by its row index, so it is the same whichever worker fetches it."""
    drift, step_std = (RATE - SIGMA**2 / 2) * DT, SIGMA * DT**0.5
    with connect(
        url, seed=2001, shape=DATE_COUNT, antithetic=True, mean=drift, std=step_std, position=first_path
    ) as stream:
        return stream.take(stop_path - first_path)


def price_put(paths: Floats) -> tuple[float, float]:
    cash_flow = np.maximum(STRIKE - paths[:, -1], 0)
    for spot in paths.T[-2::-1]:
        cash_flow *= np.exp(-RATE * DT)
        in_the_money = np.flatnonzero(spot < STRIKE)
        continuation_value = np.polynomial.Laguerre.fit(spot[in_the_money], cash_flow[in_the_money], 3)(
            spot[in_the_money]
        )
        exercise = in_the_money[STRIKE - spot[in_the_money] > continuation_value]
        cash_flow[exercise] = STRIKE - spot[exercise]
    pair_means = np.exp(-RATE * DT) * cash_flow.reshape(-1, 2).mean(axis=1)  # Only pairs are independent.
    return pair_means.mean(), pair_means.std(ddof=1) / len(pair_means) ** 0.5


if __name__ == "__main__":
    url = sys.argv[1]
    worker_count = int(sys.argv[2]) if sys.argv[2:] else 1
    boundaries = [PATH_COUNT * i // worker_count for i in range(worker_count + 1)]
    with ProcessPoolExecutor(worker_count, get_context("spawn")) as pool:
        log_returns = np.concatenate(
            list(pool.map(fetch_log_returns, [url] * worker_count, boundaries, boundaries[1:]))
        )
    paths = SPOT * np.exp(log_returns.cumsum(axis=1))
    print("price {:.4f} s.e. {:.4f}".format(*price_put(paths)), "paths", hashlib.sha256(paths.data).hexdigest()[:16])
