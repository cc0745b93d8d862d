"""Helpers are compiled only to LLVM IR, through parts of Numba's private API that these tests name."""

import gc
import pickle
import pkgutil

import numba
import numpy as np
import pytest

from gaussstream.kernel.backends.cpu.memory import allocate_stack
from gaussstream.kernel.jit import inline, kernel, subroutine

# For dispatchers.py and jit.py. Attributes are listed under the class that defines them.
PRIVATE_NAMES = {
    "numba.core.caching": "NullCache",
    "numba.core.caching:FunctionCache": "_index_key _load_overload flush load_overload save_overload",
    "numba.core.codegen:JITCodeLibrary": "_finalize_final_module _finalized _optimize_final_module _optimize_functions",
    "numba.core.codegen:JITCPUCodegen": "_pass_builder magic_tuple",
    "numba.core.compiler:Compiler": "define_pipelines",
    "numba.core.compiler_lock": "global_compiler_lock",
    "numba.core.cpu:CPUContext": "codegen get_executable",
    "numba.core.registry:CPUDispatcher": "_numba_type_ compile get_call_template",
    "numba.core.runtime:rtsys": "initialize",
    "numba.core.typed_passes": "NopythonRewrites",
    "numba.core.typing.context:Context": "resolve_function_type",
    "numba.core.untyped_passes": "InlineClosureLikes",
}


def test_numba_has_the_private_attributes():
    missing = [
        f"{owner}.{name}"
        for owner, names in PRIVATE_NAMES.items()
        for name in names.split()
        if not hasattr(pkgutil.resolve_name(owner), name)
    ]
    assert not missing, f"Numba {numba.__version__} lacks attributes that gaussstream.kernel uses"


@pytest.mark.parametrize("decorator", [inline, subroutine])
def test_a_helper_has_one_signature_for_all_integer_constants_and_no_machine_code(decorator):
    add_one = decorator(lambda x: x + 1)
    assert numba.njit(lambda x: add_one(1) * add_one(2) * add_one(x))(4) == 30
    (result,) = add_one.overloads.values()
    assert result.signature.args == (numba.int64,)
    assert result.library.get_pointer_to_function(result.fndesc.llvm_func_name) == 0
    with pytest.raises(TypeError, match="call it from a compiled function"):
        add_one(4)


def test_a_helper_can_pass_an_integer_constant_to_an_intrinsic():
    @inline
    def copy_through_stack(x, size):
        buffer = allocate_stack(size, np.float64)
        buffer[size - 1] = x
        return buffer[size - 1]

    assert numba.njit(lambda x: copy_through_stack(x, 3))(2.5) == 2.5


def test_a_helper_does_not_inherit_fastmath_from_its_caller():
    round_to_integer = inline(lambda x: (x + 2.0**52) - 2.0**52)
    assert numba.njit(lambda x: round_to_integer(x), fastmath=True)(2.25) == 2.0


def test_a_kernel_that_only_compiled_code_calls_has_no_machine_code_of_its_own():
    double = kernel(lambda x: 2 * x)
    assert numba.njit(lambda x: double(x) + 1)(4) == 9
    assert not double.signatures


def test_an_unpickled_helper_compiles():
    add_one = inline(lambda x: x + 1)
    data = pickle.dumps(add_one)
    type(add_one)._memo.clear()
    copy = pickle.loads(data)
    assert copy is not add_one
    assert numba.njit(lambda x: copy(x))(4) == 5


@pytest.mark.parametrize("is_enabled", [False, True])
def test_a_failed_compilation_restores_the_garbage_collector(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        with pytest.raises(numba.TypingError):
            kernel(lambda x: x.missing_attribute)(1)
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


def test_a_constant_slice_is_a_valid_index():
    @subroutine
    def clear_tail(values):
        values[1:] = 0.0

    values = np.ones(3)
    numba.njit(lambda values: clear_tail(values))(values)
    assert values.tolist() == [1, 0, 0]
