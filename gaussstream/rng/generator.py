"""`default_rng`, and the class that it returns."""

import copy
import os
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

import numpy as np
from numba.extending import typeof_impl

from gaussstream_client.core.fields import Array, Spec

from .arguments import UNUSED
from .drawing import draw
from .keys import derive_seed
from .multivariate import MultivariateNormal
from .seeding import DEFAULT_ALGORITHM, NumpyGenerator, resolve_seed
from .state import PCG64, SharedState

_unseeded_rngs: "weakref.WeakSet[Rng]" = weakref.WeakSet()


class Rng(np.random.Generator):
    """What `default_rng` returns. Each method has the arguments, results and errors of NumPy's."""

    def __init__(self, bit_generator: PCG64) -> None:
        super().__init__(bit_generator)
        self._shared_state = bit_generator.shared_state
        self._multivariate = MultivariateNormal()
        if self._shared_state.guard.fork_error_message:
            _unseeded_rngs.add(self)

    @property
    def seed(self) -> int:
        """The seed that was passed, drawn or derived."""
        return self._shared_state.spec.seed

    @property
    def stream(self) -> str:
        """The stream's name."""
        return self._shared_state.spec.stream

    @property
    def algorithm(self) -> str:
        """The version of the algorithm that defines the values."""
        return self._shared_state.algorithm

    def spawn(self, n_children: int) -> list[Self]:  # type: ignore[override, unused-ignore]
        """New, independent generators. They count as seeded, so they work in worker processes."""
        spec = self._shared_state.spec
        seeds = [derive_seed("spawn", str(i), spec) for i in self._shared_state.reserve_spawn_indices(n_children)]
        return [
            type(self)(PCG64(SharedState(Spec({"seed": seed, "stream": spec.stream}), self.algorithm)))
            for seed in seeds
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.bit_generator,)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        algorithm = "" if self.algorithm == DEFAULT_ALGORITHM else f", algorithm={self.algorithm!r}"
        return f"gaussstream.default_rng(seed={self.seed}, stream={self.stream!r}{algorithm})"

    __str__ = __repr__

    if not TYPE_CHECKING:  # Type checkers then see NumPy's overloads.

        def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
            return draw[self._shared_state.methods.standard_normal, UNUSED, UNUSED, size, dtype, out]

        def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
            return draw[self._shared_state.methods.normal, loc, scale, size]

        def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
            return draw[self._shared_state.methods.lognormal, mean, sigma, size]

        def multivariate_normal(
            self,
            mean: Any,
            cov: Any,
            size: Any = None,
            check_valid: str = "warn",
            tol: float = 1e-8,
            *,
            method: str = "svd",
        ) -> Array:
            return self._multivariate.draw_values(self._shared_state.methods, mean, cov, size, check_valid, tol, method)

        def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
            return draw[self._shared_state.methods.random, UNUSED, UNUSED, size, dtype, out]

        def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
            return draw[self._shared_state.methods.uniform, low, high, size]

        def standard_exponential(
            self, size: Any = None, dtype: Any = np.float64, method: str = "zig", out: Any = None
        ) -> Any:
            return draw[self._shared_state.methods.standard_exponential, UNUSED, UNUSED, size, dtype, out]

        def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
            return draw[self._shared_state.methods.exponential, 0.0, scale, size]

        def standard_gamma(self, shape: Any, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
            return draw[self._shared_state.methods.standard_gamma, shape, UNUSED, size, dtype, out]

        def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
            return draw[self._shared_state.methods.gamma, shape, scale, size]

        def chisquare(self, df: Any, size: Any = None) -> Any:
            return draw[self._shared_state.methods.chisquare, df, 2.0, size]

        def standard_t(self, df: Any, size: Any = None) -> Any:
            return draw[self._shared_state.methods.standard_t, df, UNUSED, size]

        def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
            return draw[self._shared_state.methods.poisson, lam, UNUSED, size]


def default_rng(
    seed: SupportsIndex | str | Sequence[int] | Array | np.random.SeedSequence | NumpyGenerator | None = None,
    stream: str | SupportsIndex = "",
    *,
    algorithm: str | None = None,
) -> Rng:
    """A `numpy.random.Generator` for existing code, SciPy and pandas, which draws from gaussstream's streams.

    The normal, lognormal, uniform, exponential, gamma, chi-square, t and Poisson methods are native, with the same bits
    everywhere. The others are NumPy's own. Threads may share it. If unseeded, it raises ForkError in a worker.

        seed: As for Generator. As in NumPy it may also be a list of integers, a SeedSequence or a NumPy generator, from
            which the seed is drawn. A generator that this function created is returned unchanged, and its
            `bit_generator.seed_seq`, or that sequence's `entropy`, repeats its values from the start.
        stream: A name. Different names give independent values.
        algorithm: "gaussstream/3" by default. "gaussstream/2" gives the values of release 1.1.
    """
    if isinstance(seed, PCG64):
        seed = Rng(seed)
    if not isinstance(seed, Rng):
        return Rng(PCG64(SharedState(*resolve_seed(seed, stream, algorithm))))
    if stream != "":
        raise ValueError(
            "stream must be omitted when seed is a default_rng generator; use default_rng(rng.seed, stream)"
        )
    if algorithm not in (None, seed.algorithm):
        raise ValueError(f"algorithm is {algorithm!r}, but the generator passed as seed uses {seed.algorithm!r}")
    return seed


def _reject_in_numba(value: object, context: object) -> None:
    raise TypeError(
        "compiled code would bypass default_rng's streams and draw NumPy's values: pass a gaussstream.Generator"
    )


def _reset_after_fork() -> None:
    """Force the next draw of each unseeded generator to check the process."""
    for rng in _unseeded_rngs:
        rng._shared_state.methods.clear_buffers()
        np.random.Generator.__init__(rng, rng.bit_generator)  # It reads `bit_generator.lock` again.


typeof_impl.register(Rng, _reject_in_numba)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
