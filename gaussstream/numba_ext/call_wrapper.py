"""Extends Numba's wrapper of a call from Python, to create a Generator's record and raise the error stored there."""

from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_constant
from numba.extending import NativeValue, unbox

from .layouts import STREAM
from .numba_types import GeneratorType
from .records import create_record, create_recorded_error

_BYTE_ARRAY = types.uint8[::1]
_ERROR_OFFSET = numba.from_dtype(STREAM).offset("error_code")


def _call_python(c: Any, function: Any, *args: Any) -> Any:
    callee = c.pyapi.unserialize(c.pyapi.serialize_object(function))
    result = c.pyapi.call_function_objargs(callee, args)
    c.pyapi.decref(callee)
    return result


def _raise_on_return(c: Any, exception_slot: Any) -> None:
    """Make the wrapper's later returns release their result and raise the exception in `exception_slot`, if any.

    Numba's only hook is an argument's cleanup, and returning from there would leak the result and the other arguments.
    So this overrides `ret` on the builder, which belongs to this one wrapper.
    """
    builder = c.builder
    emit_return = builder.ret

    def emit_checked_return(result: Any) -> Any:
        exception = builder.load(exception_slot)
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, exception)):
            c.pyapi.err_set_object(c.pyapi.get_c_object("PyExc_ValueError"), exception)
            c.pyapi.decref(exception)
        # This also covers a reader in a returned tuple or list, whose boxing error Numba does not check.
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, c.pyapi.err_occurred())):
            c.pyapi.decref(result)  # It accepts NULL.
            emit_return(c.pyapi.get_null_object())
        return emit_return(result)

    builder.ret = emit_checked_return


@lower_constant(GeneratorType)
def _reject_global(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    """A global never passes through the wrapper, so it would have no record."""
    raise TypingError("a Generator cannot be a global of compiled code: pass it as an argument")


@unbox(GeneratorType)
def _unbox_generator(numba_type: GeneratorType, generator: Any, c: Any) -> Any:
    builder = c.builder
    word = c.context.get_value_type(types.int64)
    struct = cgutils.create_struct_proxy(numba_type)(c.context, builder)
    exception_slot = cgutils.alloca_once_value(builder, c.pyapi.get_null_object())
    memory = _call_python(c, create_record, generator)
    has_failed = cgutils.is_null(builder, memory)
    with builder.if_then(builder.not_(has_failed)):
        array = c.unbox(_BYTE_ARRAY, memory).value
        struct.address = builder.ptrtoint(c.context.make_array(_BYTE_ARRAY)(c.context, builder, array).data, word)
        c.context.nrt.decref(builder, _BYTE_ARRAY, array)  # `memory` keeps the record alive.

    def release_record() -> None:
        with builder.if_then(builder.not_(has_failed)):
            error = builder.load(builder.inttoptr(builder.add(struct.address, word(_ERROR_OFFSET)), word.as_pointer()))
            with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, error)):
                c.pyapi.err_clear()
                builder.store(_call_python(c, create_recorded_error, generator, memory), exception_slot)
            c.pyapi.decref(memory)

    _raise_on_return(c, exception_slot)
    return NativeValue(struct._getvalue(), is_error=has_failed, cleanup=release_record)
