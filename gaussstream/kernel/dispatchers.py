"""Numba dispatchers that optimise each kernel once. This is the adapter for Numba's private compiler API.

Numba would optimise every helper and generate its machine code, and then do both again in each of its callers.
Here a helper is compiled only to LLVM IR, which its callers link.
"""

import contextlib
import copy
import gc
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NoReturn

import llvmlite.binding as llvm
from numba import config, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

# Never fastmath: it lets the compiler change the bits. An option that is not set is inherited from the first caller.
_COMMON_OPTIONS = {
    "nopython": True,
    "fastmath": False,
    "forceinline": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# They optimise array expressions and comprehensions, which helpers do not use.
_ARRAY_PASSES = InlineClosureLikes, NopythonRewrites


class _IRLibrary(JITCodeLibrary):
    """A library without machine code, which can only be linked into others."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """These passes are cheap, and shrink the IR that each caller copies."""
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(self._final_module, self._codegen._pass_builder())

    def _finalize_final_module(self) -> None:
        self._finalized = True


# Numba tries every overload of an operator at every use, in every pass of type inference. The results last for one
# outermost compilation: between those, other functions can rebind a signature to a variant with fastmath.
_resolved_calls: dict[Any, Any] = {}


def _resolve_call(context: Any, function: Any, args: Any, keywords: Any) -> Any:
    if keywords or not all(isinstance(arg, types.Type) for arg in args):  # A constant index is passed as its value.
        return context.resolve_function_type(function, args, keywords)
    key = function, tuple(args)
    if key not in _resolved_calls:
        _resolved_calls[key] = context.resolve_function_type(function, args, keywords)
    return _resolved_calls[key]


class _KernelCompiler(Compiler):
    def __init__(self, typing_context: Any, *args: Any) -> None:
        super().__init__(typing_context, *args)
        self.state.typingctx = copy.copy(typing_context)
        self.state.typingctx.resolve_function_type = partial(_resolve_call, typing_context)


class _HelperCompiler(_KernelCompiler):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        context = self.state.targetctx  # A copy, for this compilation only.
        self.state.library = _IRLibrary(context.codegen(), "helper")
        # Numba identifies a signature by its entry point, which must be a distinct built-in function.
        context.get_executable = lambda *_: object().__sizeof__

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [entry for entry in pipeline.passes if entry[0] not in _ARRAY_PASSES]
        pipeline.finalize()
        return [pipeline]


class _Dispatcher(CPUDispatcher):
    _is_any_compiling = False  # Guarded by the compiler's lock.

    @global_compiler_lock
    def compile(self, signature: Any) -> Any:
        if _Dispatcher._is_any_compiling:
            return super().compile(signature)
        config.reload_config()
        was_jit_disabled, was_gc_enabled = config.DISABLE_JIT, gc.isenabled()
        try:
            _Dispatcher._is_any_compiling = True
            # The kernel's intrinsics have no Python implementation, and Numba compiles its own overloads through `jit`.
            config.DISABLE_JIT = 0
            gc.disable()  # The compiler allocates many objects, which would trigger repeated full collections.
            return super().compile(signature)
        finally:
            _Dispatcher._is_any_compiling = False
            config.DISABLE_JIT = was_jit_disabled
            _resolved_calls.clear()
            if was_gc_enabled:
                gc.enable()


class HelperDispatcher(_Dispatcher):
    """A function that only compiled code calls. Numba passes `local_types` when it unpickles a dispatcher."""

    def __init__(self, function: Callable[..., Any], local_types: Any, options: dict[str, Any]) -> None:
        super().__init__(
            function, local_types, _COMMON_OPTIONS | options | {"no_cpython_wrapper": True}, _HelperCompiler
        )

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise TypeError(f"{self.__name__} is a helper without machine code: call it from a compiled function")

    @global_compiler_lock
    def compile_linked_ir(self, signature: Any) -> Any:
        """The text of a module that defines this helper and all that it calls."""
        self.compile(signature)
        library = self.overloads[signature.args].library
        library.finalize()
        return library.get_llvm_str()

    def get_call_template(self, args: Any, keywords: Any) -> Any:
        """Numba would compile a signature for each integer constant, including the initial value of a variable."""
        general_args = tuple(arg.literal_type if isinstance(arg, types.IntegerLiteral) else arg for arg in args)
        if general_args != tuple(args):
            with contextlib.suppress(Exception):  # An intrinsic that requires a constant can raise anything.
                return super().get_call_template(general_args, keywords)
        return super().get_call_template(args, keywords)


class KernelDispatcher(_Dispatcher):
    """A function that Python calls. Compiled code calls a helper with the same source, to optimise it only once."""

    def __init__(self, function: Callable[..., Any], local_types: Any, options: dict[str, Any]) -> None:
        super().__init__(function, local_types, _COMMON_OPTIONS | options, _KernelCompiler)

    @cached_property
    def _helper(self) -> HelperDispatcher:
        return HelperDispatcher(self.py_func, {}, {})

    @property
    def _numba_type_(self) -> Any:
        return self._helper._numba_type_
