"""Covariance matrices for the tests of `cov` and `nearest_cov`."""

import numpy as np

INDEFINITE_CORRELATIONS = np.array([[1, 0.9, 0.9], [0.9, 1, 0.5], [0.9, 0.5, 1]])  # Indefinite.
KERNELS = {
    "rbf": lambda distance: np.exp(-(distance**2) / 2),
    "matern": lambda distance: (1 + 3**0.5 * distance) * np.exp(-(3**0.5) * distance),
    "exponential": lambda distance: np.exp(-distance),
}


def scale_correlations(correlations, std):
    return correlations * np.outer(std, std)


def compute_posterior(kernel, length_scale, observed_points, query_points, jitter, solver):
    def compute_prior(x, y):
        return KERNELS[kernel](np.abs(np.subtract.outer(x, y)) / length_scale)

    gram = compute_prior(observed_points, observed_points) + jitter * np.eye(len(observed_points))
    cross = compute_prior(observed_points, query_points)
    if solver == "inverse":
        explained = cross.T @ np.linalg.inv(gram) @ cross
    elif solver == "solve":
        explained = cross.T @ np.linalg.solve(gram, cross)
    else:
        whitened = np.linalg.solve(np.linalg.cholesky(gram), cross)
        explained = whitened.T @ whitened
    return compute_prior(query_points, query_points) - explained


def generate_posteriors(count, solver, jitters, max_observation_count=25):
    """Yield Gaussian-process posteriors on a grid. Half of them are also evaluated at the observed points."""
    rng = np.random.default_rng(3)
    for index in range(count):
        observed_points = rng.random(rng.integers(2, max_observation_count + 1))
        query_points = np.linspace(0, 1, rng.integers(5, 60))
        if index % 2:
            query_points = np.sort(np.concatenate([query_points, observed_points]))
        kernel = rng.choice(list(KERNELS))
        posterior = compute_posterior(
            kernel, rng.uniform(0.05, 0.3), observed_points, query_points, rng.choice(jitters), solver
        )
        yield posterior * 10 ** rng.uniform(-8, 8)
