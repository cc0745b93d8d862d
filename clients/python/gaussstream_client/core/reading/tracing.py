"""Keeps reads correct when PyTorch or JAX traces their caller. This is the adapter for the private APIs of both.

Neither framework is imported here, and either may be imported later. Looking for them in `sys.modules` would slow every
small read, so an entry in `sys.meta_path` observes their import.
"""

import sys
import weakref
from collections.abc import Callable, Iterator
from itertools import repeat
from operator import attrgetter
from types import FunctionType
from typing import Any, TypeVar

from .cursor import Cursor

T = TypeVar("T")

_DIFFERENTIATION_TRACES = ("JVPTrace", "LinearizeTrace")
_TRACED_READ_MESSAGE = (
    "a stream cannot be read at its position while JAX traces a function, as in jit, vmap or scan, because every call "
    "would repeat the same values. Use gaussstream.jax.take_rows(generator, indices), or read outside the function"
)

is_jax_imported = False  # A read tests this before it calls `reject_jax_trace`.
_jax_state: Any = None
_get_jax_trace: Any = None  # A built-in function from `_jax_state` to the calling thread's current trace.
_jax_top_level_trace: Any = None
_unguarded_cursors: "set[weakref.ref[Cursor]]" = set()  # Unlike a WeakSet, it can be copied while threads add to it.
_pending_functions: list[FunctionType] = []  # They are hidden from Dynamo when it is imported.


def is_jax_tracing() -> bool:
    return is_jax_imported and _get_jax_trace(_jax_state) is not _jax_top_level_trace


def reject_jax_trace() -> None:
    """Raise if JAX is tracing on this thread. A plain `jax.grad` is allowed: it runs the function in every call."""
    trace = _get_jax_trace(_jax_state)
    while trace is not _jax_top_level_trace:
        if type(trace).__name__ not in _DIFFERENTIATION_TRACES:
            raise RuntimeError(_TRACED_READ_MESSAGE)
        trace = trace.parent_trace


def guard_batch(cursor: Cursor, results: Iterator[T]) -> Iterator[T]:
    """Return an iterator over `results` that appears empty while JAX traces. It runs no bytecode, so it is atomic."""
    if not is_jax_imported:
        _unguarded_cursors.add(weakref.ref(cursor, _unguarded_cursors.discard))
        return results
    traces = map(_get_jax_trace, repeat(_jax_state))
    return map(next, map({_jax_top_level_trace: results}.get, traces, repeat(iter(()))))


def _attach_to_jax() -> None:
    global is_jax_imported, _jax_state, _get_jax_trace, _jax_top_level_trace
    core: Any = sys.modules.get("jax._src.core")
    if hasattr(core, "trace_state_strong_ref"):
        _jax_state = core.trace_state_strong_ref
        _get_jax_trace = type(_jax_state).value.fget
    elif hasattr(core, "trace_ctx"):  # In earlier versions, it is a `threading.local`.
        _jax_state, _get_jax_trace = core.trace_ctx, attrgetter("trace")
    else:
        return
    _jax_top_level_trace = core.eval_trace
    is_jax_imported = True
    for reference in _unguarded_cursors.copy():
        if cursor := reference():
            cursor.clear_cache()


def hide_from_dynamo(target: T) -> T:
    """Make `torch.compile` break its graph at a function, or at any method of a class, and run it as plain Python.

    Dynamo crashes inside Numba's dispatcher. `torch.compiler.disable` would need PyTorch now, and adds a wrapper.
    """
    classes = target.__mro__ if isinstance(target, type) else ()
    for member in [target, *(member for base in classes for member in vars(base).values())]:
        function = member.fget if isinstance(member, property) else member
        if isinstance(function, FunctionType):
            vars(function)["_torchdynamo_disable"] = True  # Dynamo does not inline it.
            _pending_functions.append(function)
    _attach_to_dynamo()
    return target


def _attach_to_dynamo() -> None:
    """Dynamo then compiles neither the frame of a hidden function nor the frame of anything that it calls."""
    eval_frame: Any = sys.modules.get("torch._C._dynamo.eval_frame")
    if hasattr(eval_frame, "set_code_exec_strategy"):
        strategy = eval_frame._FrameExecStrategy(eval_frame._FrameAction.SKIP, eval_frame._FrameAction.SKIP)
        while _pending_functions:
            eval_frame.set_code_exec_strategy(_pending_functions.pop().__code__, strategy)


# When the import of each of these modules starts, the module that its callback uses is complete.
_IMPORT_CALLBACKS: dict[str, Callable[[], None]] = {"jax.lax": _attach_to_jax, "torch._dynamo": _attach_to_dynamo}


class _ImportObserver:
    """A module finder that finds nothing, so it changes no import."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name in _IMPORT_CALLBACKS:
            _IMPORT_CALLBACKS[name]()


sys.meta_path.insert(0, _ImportObserver())
_attach_to_jax()
