"""One Brownian path that can be read at any times, in any order."""

import math
from functools import partial
from numbers import Real
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.reading.tracing import hide_from_dynamo

from .kernel.backends.cpu.brownian import compute_increment, compute_value, fits_one_batch
from .kernel.rounding import call_with_default_rounding, is_rounding_default
from .pipeline.keys import derive_key
from .pipeline.short_steps import DistortionMonitor

_DEFAULT_DEPTH = 32
_MAX_DEPTH = 52
_MAX_TREE_VALUES = 2**62
_END_TOLERANCE = 2.0**-30  # Relative to t1. It covers the round-off in a sum of ten million equal steps.


def _check_positive(name: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} is {float(value)!r}; it must be positive and finite")
    return float(value)


def _check_time(value: Any) -> float:
    if np.ndim(value) or isinstance(value, str | bytes):
        raise TypeError(f"each time must be one number, not {type(value).__name__}; call the path once for each time")
    return float(value)


@hide_from_dynamo
class Brownian:
    """A Brownian path on [0, t1] for adaptive solvers, in constant memory.

        W = Brownian(seed=42, t1=2.0, shape=3)
        W(0.5), W(0.5, 0.75)

    `W(t)` is the path at time t, and `W(s, t)` is exactly `W(t) - W(s)`. They are floats, or arrays of `shape` whose
    entries are independent paths. The same times give the same bits, in any order, in any process.

    Times are rounded to a grid that halves [0, t1] until its spacing is at most `tol` (by default t1·2⁻³²). A smaller
    `tol` keeps the values at the coarser points. Steps that the grid changes by over 10% raise ValueError, unless
    they are occasional; so do such steps between successive reads of `W(t)`. A time that is outside [0, t1] by
    round-off counts as that end. Each `stream` name gives an independent path.
    """

    __slots__ = (
        "_arguments",
        "_cached_endpoints",
        "_depth",
        "_fits_one_batch",
        "_increment_monitor",
        "_key",
        "_last_time",
        "_scale",
        "_shape",
        "_size",
        "_t1",
        "_value_monitor",
    )

    def __init__(
        self,
        seed: SupportsIndex | str,
        t1: float = 1.0,
        shape: ArrayLike = (),
        stream: SupportsIndex | str = "",
        tol: float | None = None,
    ) -> None:
        if seed is None:
            raise TypeError("seed is None; Brownian requires a seed, which identifies the path")
        spec = Spec({"seed": seed, "shape": shape, "stream": stream})
        self._t1 = _check_positive("t1", t1)
        self._depth = _DEFAULT_DEPTH
        if tol is not None:
            tol = _check_positive("tol", tol)
            self._depth = 0
            while self._depth <= _MAX_DEPTH and math.ldexp(self._t1, -self._depth) > tol:
                self._depth += 1
        max_depth = min((_MAX_TREE_VALUES // spec.row_size).bit_length() - 1, _MAX_DEPTH)
        if self._depth > max_depth:
            raise ValueError(f"tol is {tol!r}; it must be at least t1·2**-{max_depth} for shape {spec.shape}")
        self._scale = call_with_default_rounding(math.sqrt, self._t1)
        spacing = math.ldexp(self._t1, -self._depth)
        self._increment_monitor = DistortionMonitor(spacing)
        self._value_monitor = DistortionMonitor(spacing)
        self._last_time = 0.0  # The argument of the last `W(t)`.
        self._shape = spec.shape
        self._size = spec.row_size
        self._fits_one_batch = fits_one_batch(self._depth, self._size)
        self._cached_endpoints: dict[float, Array] = {}  # By time. It is replaced and never mutated, for thread safety.
        self._key = derive_key("philox", "brownian", spec.seed, spec.stream)
        self._arguments: dict[str, Any] = {
            "seed": spec.seed,
            "t1": self._t1,
            "shape": spec.shape,
            "stream": spec.stream,
            "tol": tol,
        }

    def __call__(self, s: float, t: float | None = None) -> Any:
        """`W(t)`, or the increment `W(s, t)`. It raises ValueError unless 0 ≤ s ≤ t ≤ t1, within round-off."""
        if not is_rounding_default():
            return call_with_default_rounding(self, s, t)
        is_value = t is None
        if t is None:
            s, t = 0.0, s
        if type(s) is not float or type(t) is not float:
            s, t = _check_time(s), _check_time(t)
        if not 0.0 <= s <= t <= self._t1:
            s, t = self._clamp_times(s, t)
        if is_value:
            self._check_value_step(t)
        elif not self._increment_monitor.record_step(s, t):
            raise ValueError(self._increment_monitor.describe_distortion(t - s))
        if self._fits_one_batch:
            out = np.empty(self._size)
            key0, key1 = self._key
            compute_increment(key0, key1, self._depth, s / self._t1, t / self._t1, self._scale, out)
        else:
            out = self._compute_large_increment(s, t)
        if len(self._shape) == 1:
            return out
        return out.reshape(self._shape) if self._shape else out.item()

    def _clamp_times(self, s: float, t: float) -> tuple[float, float]:
        start, end = (min(max(time, 0.0), self._t1) for time in (s, t))
        tolerance = _END_TOLERANCE * self._t1
        if not (start <= end and abs(start - s) <= tolerance and abs(end - t) <= tolerance):
            raise ValueError(f"times must be in order and within [0, {self._t1!r}], not {s!r} and {t!r}")
        return start, end

    def _check_value_step(self, t: float) -> None:
        """A solver may take its increments as differences of successive values, which the grid distorts equally."""
        start, end = (self._last_time, t) if self._last_time < t else (t, self._last_time)
        if not self._value_monitor.record_step(start, end):
            raise ValueError(self._value_monitor.describe_distortion(end - start))
        self._last_time = t

    def _compute_large_increment(self, s: float, t: float) -> Array:
        """A solver's step begins at an endpoint of its previous step, whether that was accepted or rejected."""
        cached = self._cached_endpoints
        endpoints = {time: cached[time] if time in cached else self._compute_value(time) for time in {s, t}}
        self._cached_endpoints = endpoints
        return endpoints[t] - endpoints[s]

    def _compute_value(self, t: float) -> Array:
        out = np.empty(self._size)
        compute_value(*self._key, self._depth, t / self._t1, self._scale, out)
        return out

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments), ()

    def __repr__(self) -> str:
        return f"Brownian({', '.join(f'{name}={value!r}' for name, value in self._arguments.items())})"
