"""The parts of Numba's private API that numba_ext relies on. After an upgrade, a failure here names what changed."""

import ast
import inspect
import pkgutil
from pathlib import Path

import numba
import pytest

from gaussstream import numba_ext

# By adapter module. Attributes are listed under the class that defines them.
PRIVATE_NAMES = {
    "call_wrapper": {
        "numba.core.cgutils": "alloca_once_value create_struct_proxy if_unlikely is_not_null is_null",
        "numba.core.cgutils:_StructProxy": "_getvalue",
        "numba.core.imputils": "lower_constant",
        "numba.core.pythonapi:PythonAPI": "call_function_objargs decref err_clear err_occurred err_set_object "
        "get_c_object get_null_object serialize_object unserialize",
        "numba.core.base:BaseContext": "get_value_type make_array",
        "numba.core.runtime.context:NRTContext": "decref",
    },
    "escapes": {
        "numba.core.analysis": "compute_cfg_from_blocks compute_live_map compute_use_defs",
        "numba.core.compiler:Flags": "auto_parallel no_cpython_wrapper",
        "numba.core.controlflow:CFGraph": "loops",
        "numba.core.ir:Block": "find_exprs",
        "numba.core.rewrites": "Rewrite register_rewrite",
        "numba.parfors.parfor": "internal_prange",
    },
    "intrinsics": {
        "numba.core.base:BaseContext": "get_constant get_value_type make_helper",
        "numba.core.callconv:CPUCallConv": "call_function get_function_type",
        "numba.core.cgutils": "raw_memcpy voidptr_t",
        "numba.core.codegen:JITCodeLibrary": "get_pointer_to_function",
        "numba.core.compiler:CompileResult": "fndesc library",
        "numba.core.funcdesc:FunctionDescriptor": "llvm_func_name",
        "numba.core.runtime.context:NRTContext": "meminfo_alloc meminfo_data",
        "numba.np.unsafe.ndarray": "to_fixed_tuple",
    },
    "single_values": {
        "numba.core.base:BaseContext": "add_linking_libs call_internal_no_propagate make_helper",
        "numba.core.callconv:CPUCallConv": "return_user_exc",
        "numba.core.cgutils": "if_unlikely",
        "numba.core.dispatcher:Dispatcher": "get_compile_result",
        "numba.core.typing.templates": "AttributeTemplate bound_function infer_getattr",
    },
}
PUBLIC_MODULES = {"numba", "numba.core.errors", "numba.extending"}
SOURCE_FILES = sorted(Path(numba_ext.__file__).parent.glob("*.py"))


def list_imports(path):
    """Each absolute import, as a module and the name that is imported from it, if any."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((node.module, alias.name) for alias in node.names)


@pytest.mark.parametrize("adapter", PRIVATE_NAMES)
def test_numba_has_the_private_attributes(adapter):
    missing = [
        f"{owner}.{name}"
        for owner, names in PRIVATE_NAMES[adapter].items()
        for name in names.split()
        if not hasattr(pkgutil.resolve_name(owner), name)
    ]
    assert not missing, f"Numba {numba.__version__} lacks attributes that {adapter}.py uses"


def test_numba_names_parallel_kernels_as_the_reader_model_expects():
    assert "__numba_parfor_gufunc" in inspect.getsource(pkgutil.resolve_name("numba.parfors.parfor_lowering"))


@pytest.mark.parametrize("path", SOURCE_FILES, ids=lambda path: path.stem)
def test_every_private_import_is_listed_under_its_adapter(path):
    listed = PRIVATE_NAMES.get(path.stem, {})
    for module, name in list_imports(path):
        if module.partition(".")[0] == "numba" and module not in PUBLIC_MODULES:
            assert f"{module}.{name}" in listed or name in listed.get(module, "").split()


def test_numba_ext_does_not_import_the_generator():
    imported = {f"{module}.{name}" for path in SOURCE_FILES for module, name in list_imports(path)}
    assert "gaussstream.pipeline.sampler.Sampler" in imported
    assert not [name for name in imported if name.lower().startswith("gaussstream.generator")]
