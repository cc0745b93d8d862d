"""`default_rng` against NumPy's."""

from collections.abc import Iterator
from timeit import Timer

import numpy as np

import gaussstream

from .timing import Row, time_statements

_CALLS = (
    "standard_normal({n})",
    "normal(1.0, 2.0, {n})",
    "normal(1.0, 2.0, (2, {n} // 2))",
    "lognormal(0.1, 0.2, {n})",
    "multivariate_normal(mean, cov, {n} // 5)",
    "random({n})",
    "uniform(-1.0, 3.0, {n})",
    "exponential(2.0, {n})",
    "standard_gamma(0.4, {n})",
    "gamma(2.5, 3.0, {n})",
    "standard_t(5.0, {n})",
    "poisson(0.1, {n})",
    "poisson(50.0, {n})",
)
# `array` has a parameter for each value.
_ARRAY_CALLS = ("normal(array, 2.0)", "gamma(array)", "poisson(array)")
# `x` changes at every call.
_CHANGING_CALLS = (
    "normal(x, 2.0{size})",
    "lognormal(x, 0.2{size})",
    "uniform(0.0, x{size})",
    "exponential(x{size})",
    "standard_gamma(x / 10{size})",
    "gamma(x, 3.0{size})",
    "chisquare(x{size})",
    "standard_t(x{size})",
    "poisson(x{size})",
    "poisson(50 * x{size})",
)
_OUT_CALLS = (
    "random(out=out)",
    "standard_normal(out=out)",
    "standard_exponential(out=out)",
    "standard_gamma(x, out=out)",
    "random(dtype=np.float32, out=out32)",
)
# Each is one step of a loop over `x`, which is a Python float, and `dt`, which is a NumPy scalar.
_PROGRAMS = {
    "Gamma process on an uneven grid": "level += rng.gamma(dt / 0.2, 0.2)",
    "Gillespie step": "level += rng.exponential(1 / x) if rng.random() < 0.5 else -rng.exponential(2 / x)",
    "Gibbs step": "level = rng.normal(loc=x, scale=rng.gamma(shape=3.0, scale=1 / x) ** -0.5)",
    "Jump diffusion step": "level += rng.normal(0, dt) + sum(rng.normal(0, 0.1, rng.poisson(dt)).tolist())",
    "Metropolis step in 3 dimensions": "level += rng.normal(point, 0.5)[0] < rng.uniform()",
}
_STEP_COUNT = 250
_WARM_UP_LOOP_COUNT = 8  # A method's first thousand small draws run in Python.


def _measure_statement(label: str, statement: str, value_count: int) -> Row:
    """`statement` draws from `rng`. It runs in a loop, so that a changing parameter costs neither side a call."""
    step_count = _STEP_COUNT if value_count <= 100 else 5
    parameters = np.random.default_rng(0).uniform(2, 5, step_count)
    namespace = {
        "np": np,
        "ours": gaussstream.default_rng(1),
        "theirs": np.random.default_rng(1),
        "mean": np.arange(5.0),
        "cov": np.eye(5) + 0.5,
        "array": np.linspace(0.5, 40, value_count),
        "point": np.zeros(3),
        "out": np.empty(value_count),
        "out32": np.empty(value_count, np.float32),
        "steps": list(zip(parameters.tolist(), parameters / 50, strict=True)),
    }
    loops = [f"rng, level = {name}, 0.0\nfor x, dt in steps: {statement}" for name in ("ours", "theirs")]
    Timer(loops[0], globals=namespace).timeit(_WARM_UP_LOOP_COUNT)
    our_time, peer_time = (time / step_count for time in time_statements(*loops, namespace=namespace))
    return Row(label, "the same NumPy call", our_time, peer_time, value_count * (value_count > 100))


def _measure_calls(calls: tuple[str, ...], sizes: tuple[int, ...]) -> Iterator[Row]:
    for n in sizes:
        for call in calls:
            signature = call.format(n="n", size=", n" * (n > 1))
            label = f"`{signature}`, {n:,} values" if n > 1 else f"`{signature}`"
            yield _measure_statement(label, "rng." + call.format(n=n, size=f", {n}" * (n > 1)), n)


def measure_native_methods() -> Iterator[Row]:
    return _measure_calls(_CALLS, (10_000, 10))


def measure_changing_parameters() -> Iterator[Row]:
    yield from _measure_calls(_ARRAY_CALLS, (10_000, 10))
    yield from _measure_calls(("normal(x, 2.0{size})", "gamma(x, 3.0{size})", "poisson(x{size})"), (10_000,))
    yield from _measure_calls(_CHANGING_CALLS, (10, 1))
    yield from _measure_calls(_OUT_CALLS, (10,))
    for label, statement in _PROGRAMS.items():
        yield _measure_statement(label, statement, 1)
