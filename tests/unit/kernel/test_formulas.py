"""Every formula gives the same bits at vector widths 1, 4 and 8. New formulas are found by their annotations."""

import ast
import inspect
import textwrap
from importlib import import_module

import numba
import numpy as np
import pytest
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gaussstream.kernel.backends.cpu.memory import define_load, offset_pointer
from gaussstream.kernel.formulas.elementary import reduce_log_argument
from gaussstream.kernel.formulas.ziggurat import EXPONENTIAL_ZIGGURAT, NORMAL_ZIGGURAT
from tests.support.helpers import ROOT

VALUE_COUNT = 256
MAX_RESULT_COUNT = 4
# By parameter name. Any other parameter is uniform in (0, 1).
RANGES = {"x": (0, 6), "w": (0, 12), "shape": (0.05, 3), "rate": (0, 60), "v1": (-1, 1), "v2": (-1, 1), "high": (3, 4)}
RANGES |= {"width": (-1, 4)}
ARGUMENT_TEMPLATES = {
    "Floats": "load(offset_pointer(floats[{index}], 0), i)",
    "LogArgument": "reduce_log_argument(load(offset_pointer(floats[{index}], 0), i))",
    "Words": "load(offset_pointer(words[{index}], 0), i)",
    "int": "words[{index}, 0]",
    "float": "floats[{index}, 0]",
    "Any": "floats[{index}, 0]",
}


def get_annotations(definition):
    return {argument.arg: ast.unparse(argument.annotation) for argument in definition.args.args}


def find_vector_formulas():
    """Public compiled functions that take a vector. They call the private ones; scalar ones have no width."""
    formulas = {}
    for package in "kernel/formulas", "distributions":
        for path in sorted((ROOT / "gaussstream" / package).glob("*.py")):
            for node in ast.parse(path.read_text()).body:
                if not isinstance(node, ast.FunctionDef) or node.name.startswith("_"):
                    continue
                module = import_module(f"gaussstream.{package.replace('/', '.')}.{path.stem}")
                function = getattr(module, node.name)
                parameters = get_annotations(node)
                if hasattr(function, "py_func") and {"Floats", "Words", "LogArgument"} & set(parameters.values()):
                    formulas[f"{path.stem}_{node.name}"] = function, parameters
    for name, ziggurat in ("normal", NORMAL_ZIGGURAT), ("exponential", EXPONENTIAL_ZIGGURAT):
        for function in ziggurat.compute_fast_value, ziggurat.attempt_slow_value:
            definition = ast.parse(textwrap.dedent(inspect.getsource(function.py_func))).body[0]
            formulas[f"{name}_{definition.name}"] = function, get_annotations(definition)
    return formulas


FORMULAS = find_vector_formulas()


@intrinsic
def store_results(_, pointer, results):
    """Store the bits of a vector, or of each vector in a tuple, in rows of VALUE_COUNT words."""

    def lower(context, builder, signature, args):
        is_tuple = isinstance(results, types.BaseTuple)
        for row, vector in enumerate(cgutils.unpack_tuple(builder, args[1]) if is_tuple else [args[1]]):
            word_vector = ir.VectorType(ir.IntType(64), vector.type.count)
            convert = builder.zext if vector.type.element == ir.IntType(1) else builder.bitcast
            address = builder.gep(args[0], [ir.IntType(64)(row * VALUE_COUNT)])
            builder.store(convert(vector, word_vector), builder.bitcast(address, word_vector.as_pointer()), align=8)

    return types.void(pointer, results), lower


def evaluate_formulas(width):
    """One compiled loop for all of them, because each compilation has a fixed cost."""
    rng = np.random.default_rng(0)
    floats = []
    lines = ["def evaluate(floats, words, out):", f"    for i in range(0, {VALUE_COUNT}, {width}):"]
    for formula_index, (name, (_, parameters)) in enumerate(FORMULAS.items()):
        arguments = []
        for parameter, annotation in parameters.items():
            arguments.append(ARGUMENT_TEMPLATES[annotation].format(index=len(floats)))
            floats.append(rng.uniform(*RANGES.get(parameter, (0, 1)), VALUE_COUNT))
        start = formula_index * MAX_RESULT_COUNT * VALUE_COUNT
        lines.append(f"        store_results(offset_pointer(out, {start} + i), {name}({', '.join(arguments)}))")
    namespace = {name: function for name, (function, _) in FORMULAS.items()}
    namespace |= {"load": define_load(width), "offset_pointer": offset_pointer, "store_results": store_results}
    exec("\n".join(lines), namespace := namespace | {"reduce_log_argument": reduce_log_argument})
    out = np.zeros((len(FORMULAS), MAX_RESULT_COUNT, VALUE_COUNT), np.int64)
    words = rng.integers(-(2**63), 2**63, np.shape(floats))
    numba.njit(namespace["evaluate"], error_model="numpy")(np.array(floats), words, out)
    return out


def test_every_formula_gives_equal_bits_at_widths_1_4_and_8():
    assert {"philox_compute_philox4x32", "poisson_propose_count", "exponential_invert_uniform"} < FORMULAS.keys()
    for name, scalar, *vectors in zip(FORMULAS, *map(evaluate_formulas, (1, 4, 8)), strict=True):
        assert len(np.unique(scalar)) > (1 if name == "ziggurat_is_slow" else 10), name  # That one returns a mask.
        for vector in vectors:
            np.testing.assert_array_equal(vector, scalar, err_msg=name)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "gaussstream/kernel/formulas").glob("*.py")), ids=lambda path: path.stem
)
def test_formulas_use_no_pointer_and_no_fixed_width(path):
    names = {node.id for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Name)}
    assert names.isdisjoint({"Pointer", "Array", "WIDTH", "WIDE", "load", "store"})
