"""Compile-time checks that a reader stays in its thread, and in the call from Python that owns its stream's record."""

from typing import Any

from numba import pndindex, prange, types
from numba.core.analysis import compute_cfg_from_blocks, compute_live_map, compute_use_defs
from numba.core.errors import TypingError
from numba.core.rewrites import Rewrite, register_rewrite
from numba.parfors.parfor import internal_prange

from .numba_types import SHARED_READER_MESSAGE, GeneratorType, ReaderType, StreamType

_PARALLEL_RANGES = (prange, pndindex, internal_prange)  # Numba uses the last for array comprehensions.


def _is_parallel_loop(state: Any, loop: Any) -> bool:
    calls = (call for label in loop.entries for call in state.func_ir.blocks[label].find_exprs("call"))
    return any(getattr(state.typemap.get(call.func.name), "typing_key", None) in _PARALLEL_RANGES for call in calls)


def _check_parallel_loops(state: Any) -> None:
    """Reject a variable that contains a reader, is live on entry to a parallel loop, and is used in its body."""
    blocks = state.func_ir.blocks
    graph = compute_cfg_from_blocks(blocks)
    uses, definitions = compute_use_defs(blocks)
    live_names = compute_live_map(graph, blocks, uses, definitions)
    loops = [loop for loop in graph.loops().values() if _is_parallel_loop(state, loop)]
    for loop in loops:
        if any(loop.body < outer.body for outer in loops):  # Numba runs a nested one serially.
            continue
        shared_names = live_names[loop.header] & {name for label in loop.body for name in uses[label]}
        if any(ReaderType.is_contained_in(state.typemap.get(name)) for name in shared_names):
            raise TypingError(SHARED_READER_MESSAGE)


def _check_boxing(numba_type: Any) -> None:
    """Reject a type that Numba would pass to Python as an opaque reference, with a reader or a Generator inside.

    Tuples and plain lists are boxed item by item, which raises TypeError at run time. So helpers can return them.
    """
    if isinstance(numba_type, types.BaseTuple):
        for item_type in numba_type:
            _check_boxing(item_type)
    elif isinstance(numba_type, types.List):
        _check_boxing(numba_type.dtype)
    elif isinstance(numba_type, types.Optional):
        _check_boxing(numba_type.type)
    elif not isinstance(numba_type, StreamType) and (
        ReaderType.is_contained_in(numba_type) or GeneratorType.is_contained_in(numba_type)
    ):
        raise TypingError(
            f"a reader or a Generator cannot outlive its call, so {numba_type} cannot be returned or passed to Python: "
            "return each reader's position, or return the readers to compiled code in a tuple or a plain list"
        )


def _check_object_mode_calls(state: Any) -> None:
    for block in state.func_ir.blocks.values():
        for call in block.find_exprs("call"):
            if isinstance(state.typemap.get(call.func.name), types.ObjModeDispatcher):
                for argument in call.args:
                    _check_boxing(state.typemap[argument.name])


@register_rewrite("after-inference")
class _EscapeCheck(Rewrite):
    """Numba constructs each rewrite for each function that it has typed. This one only checks, and never matches."""

    def __init__(self, state: Any) -> None:
        has_generator = GeneratorType.is_contained_in(state.args)
        if not has_generator and not ReaderType.is_contained_in(state.args):
            return
        if state.flags.auto_parallel.enabled:
            _check_parallel_loops(state)
        if has_generator and not state.flags.no_cpython_wrapper:  # Python can call it.
            _check_boxing(state.return_type)
        _check_object_mode_calls(state)
