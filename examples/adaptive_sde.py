"""An adaptive solver for dX = -sin X cos³X dt + cos²X dW from X = 0, whose exact solution is arctan W(t).

    python examples/adaptive_sde.py

Each step is compared with two half steps. If they differ by more than the tolerance, it is retried at half the length
on the same path. Drawing new noise instead would discard the large increments, and bias the answer.
"""

import math

import numpy as np

from gaussstream import Brownian

END_TIME = 1.0
PATH_COUNT = 20


def take_milstein_step(x: float, path: Brownian, s: float, t: float) -> float:
    """Euler's scheme is unsuitable: with steps that depend on the path, it can converge to the wrong solution."""
    dt = t - s
    dw: float = path(s, t)
    drift = -math.sin(x) * math.cos(x) ** 3
    diffusion = math.cos(x) ** 2
    diffusion_slope = -math.sin(2 * x)
    return x + drift * dt + diffusion * dw + diffusion * diffusion_slope / 2 * (dw**2 - dt)


def solve_path(path: Brownian, tolerance: float) -> tuple[float, int, int]:
    """Return X at END_TIME, and the numbers of accepted and rejected steps."""
    x = 0.0
    t = 0.0
    dt = END_TIME / 16
    accepted_count = 0
    rejected_count = 0
    while t < END_TIME:
        step_end = min(t + dt, END_TIME)
        midpoint = (t + step_end) / 2
        full_step = take_milstein_step(x, path, t, step_end)
        two_half_steps = take_milstein_step(take_milstein_step(x, path, t, midpoint), path, midpoint, step_end)
        error = abs(full_step - two_half_steps)
        if error > tolerance:
            rejected_count += 1
            dt /= 2
            continue
        accepted_count += 1
        x = two_half_steps
        t = step_end
        if error < tolerance / 10:
            dt *= 2
    return x, accepted_count, rejected_count


if __name__ == "__main__":
    paths = [Brownian(seed=42, t1=END_TIME, stream=i) for i in range(PATH_COUNT)]
    exact = np.arctan([path(END_TIME) for path in paths])
    for tolerance in 1e-3, 1e-4, 1e-5, 1e-6:
        final_values, accepted_count, rejected_count = np.array([solve_path(path, tolerance) for path in paths]).T
        error = np.abs(final_values - exact).mean()
        counts = f"steps {accepted_count.mean():.0f} rejected {rejected_count.mean():.0f}"
        print(f"tolerance {tolerance:.0e} {counts} error {error:.1e}")
