"""Output transforms, which turn a batch of standard values into delivered ones."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from gaussstream.kernel.formulas.elementary import exp
from gaussstream.kernel.formulas.scaling import clamp_value, scale_value
from gaussstream.kernel.jit import inline
from gaussstream.kernel.vector import Floats

from .batches import HIGH, LOW, SCALE, SHIFT, prefetch_next_batch
from .memory import Pointer, load, load_wide, store, store_partial
from .simd import WIDE, WIDTH


class OutputTransform(NamedTuple):
    """Each standard value z becomes `apply(z, parameters)`. The pass is skipped if `is_identity(parameters)`."""

    name: str
    apply: Callable[[Floats, Pointer], Floats]
    is_identity: Callable[[Pointer], Any]


@inline
def _scale(z: Floats, parameters: Pointer) -> Floats:
    return scale_value(z, parameters[SHIFT], parameters[SCALE])


@inline
def _scale_and_clamp(z: Floats, parameters: Pointer) -> Floats:
    return clamp_value(_scale(z, parameters), parameters[LOW], parameters[HIGH])


@inline
def _scale_and_exponentiate(z: Floats, parameters: Pointer) -> Floats:
    return exp(_scale(z, parameters))


@inline
def _is_unscaled(parameters: Pointer) -> Any:
    return parameters[SHIFT] == 0.0 and parameters[SCALE] == 1.0


@inline
def _is_unit_interval(parameters: Pointer) -> Any:
    return _is_unscaled(parameters) and parameters[LOW] <= 2.0**-52 and parameters[HIGH] >= 1 - 2.0**-52


@inline
def _return_false(parameters: Pointer) -> Any:
    return False


SCALED = OutputTransform("scaled", _scale, _is_unscaled)
CLAMPED = OutputTransform("clamped", _scale_and_clamp, _return_false)
EXPONENTIATED = OutputTransform("exponentiated", _scale_and_exponentiate, _return_false)
TO_INTERVAL = OutputTransform("to interval", _scale_and_clamp, _is_unit_interval)  # For uniforms in (0, 1).


@cache
def build_output_loop(transform: OutputTransform) -> Callable[..., None]:
    apply = transform.apply

    @inline
    def write_output(z: Pointer, first: int, last: int, parameters: Pointer, out: Pointer) -> None:
        tail_start = last - max(last - first, 0) % WIDE
        for i in range(first, tail_start, WIDE):
            store(out, i, apply(load_wide(z, i), parameters))
            prefetch_next_batch(out, i, WIDE)
        for i in range(tail_start, last, WIDTH):
            store_partial(out, i, apply(load(z, i), parameters), min(last - i, WIDTH))

    return write_output
