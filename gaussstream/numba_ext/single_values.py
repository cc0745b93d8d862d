"""`next(r)` and `r.standard_normal()`, lowered directly into the caller.

Through an overload, which can raise, Numba would keep the reader's reference counting in the caller's loop. That
costs ten times as much as the value. It removes the counting only around a `raise` in the caller itself.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import AttributeTemplate, bound_function, infer_getattr
from numba.extending import lower_builtin, type_callable

from . import reading
from .numba_types import GeneratorType, ReaderType, StreamType


def check_reader(r: StreamType) -> None:
    if isinstance(r, GeneratorType):
        raise TypingError("a Generator is read-only in compiled code: create a reader with r = g.at(row), and use that")


def _check_single_values(r: StreamType) -> None:
    check_reader(r)
    if r.row_ndim:
        raise TypingError(f"rows have {r.row_ndim} axes, but next and standard_normal require 0: use fill or take")


@type_callable(next)
def _infer_next_type(context: Any) -> Any:
    def infer_result_type(r: Any) -> Any:
        if not isinstance(r, StreamType):
            return None
        _check_single_values(r)
        return types.float64

    return infer_result_type


@infer_getattr
class _ReaderAttributes(AttributeTemplate):
    key = StreamType

    @bound_function("gaussstream.standard_normal")
    def resolve_standard_normal(self, r: StreamType, args: Any, options: Any) -> Any:
        _check_single_values(r)
        if args or options or r.value_type != types.float64:
            raise TypingError(
                "compiled standard_normal requires dtype float64 and no arguments: use next, fill or take"
            )
        return types.float64()


def _emit_read(function: Any, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    read_signature = types.float64(types.int64)
    compiled = function.get_compile_result(read_signature)
    context.add_linking_libs([compiled.library])
    address = context.make_helper(builder, signature.args[0], args[0]).address
    status, value = context.call_internal_no_propagate(builder, compiled.fndesc, read_signature, [address])
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_user_exc(builder, ValueError, (reading.READ_FAILED_MESSAGE,))
    return value


@lower_builtin(next, ReaderType)
def _lower_next(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    is_float32 = signature.args[0].value_type == types.float32
    return _emit_read(
        reading.read_next_float32 if is_float32 else reading.read_next_float64, context, builder, signature, args
    )


@lower_builtin("gaussstream.standard_normal", ReaderType)
def _lower_standard_normal(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _emit_read(reading.read_next_standard_normal, context, builder, signature, args)
