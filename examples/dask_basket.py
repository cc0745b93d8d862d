"""Value at risk of three correlated assets, by Monte Carlo on a Dask cluster. It needs `distributed`.

python examples/dask_basket.py [WORKERS]
"""

import sys

import numpy as np
from distributed import Client

import gaussstream.dask

COV = np.array([[4.0, 1.2, 0.4], [1.2, 9.0, 1.8], [0.4, 1.8, 1.0]]) * 1e-4
WEIGHTS = np.array([0.5, 0.2, 0.3])

if __name__ == "__main__":
    value_at_risk = 2.3263478740408408 * np.sqrt(WEIGHTS @ COV @ WEIGHTS)  # The exact 99% value at risk.
    with Client(n_workers=int(sys.argv[1]) if sys.argv[1:] else 2, threads_per_worker=1, dashboard_address=None):
        returns = gaussstream.dask.array(10_000_000, chunks=500_000, seed=1, cov=COV)
        losses = -(returns * WEIGHTS).sum(axis=1)
        print(f"days beyond the 99% value at risk: {(losses > value_at_risk).mean().compute():.5f}")
