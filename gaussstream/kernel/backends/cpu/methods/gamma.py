"""Gamma proposals. A squeeze test decides most of them without a logarithm."""

from typing import Any

import numpy as np

from gaussstream.kernel.formulas.elementary import log
from gaussstream.kernel.formulas.gamma import apply_full_test, apply_squeeze_test, compute_cube, correct_small_shape
from gaussstream.kernel.jit import subroutine
from gaussstream.kernel.vector import to_bitmask

from ..batches import PADDED_BATCH
from ..memory import Pointer, append_set_bits, cast_pointer, load_wide, offset_pointer, store
from ..simd import WIDE, splat_wide
from .quantile import invert_normal
from .rejection import build_rejection_method, gather_parameter, load_parameter


@subroutine
def _run_full_test(x: Pointer, v: Pointer, count: int, shapes: Any, cubes: Pointer) -> None:
    """Replace each normal of `x` by its gamma value, or by REJECTED."""
    log_cubes = offset_pointer(cubes, PADDED_BATCH)
    for i in range(0, count, WIDE):
        store(v, i, log(load_wide(v, i)))
    for i in range(0, count, WIDE):
        cube = compute_cube(load_wide(x, i), load_parameter(shapes, i))
        store(cubes, i, cube)
        store(log_cubes, i, log(cube))
    has_small_shape = 0
    for i in range(0, count, WIDE):
        shape = load_parameter(shapes, i)
        cube, log_cube = load_wide(cubes, i), load_wide(log_cubes, i)
        value, excess = apply_full_test(load_wide(x, i), load_wide(v, i), cube, log_cube, shape)
        store(x, i, value)
        store(v, i, excess)
        has_small_shape |= to_bitmask(shape < 1.0)
    if has_small_shape:
        for i in range(0, count, WIDE):
            store(x, i, correct_small_shape(load_wide(x, i), load_wide(v, i), load_parameter(shapes, i)))


@subroutine
def _run_squeeze_test(x: Pointer, v: Pointer, count: int, shapes: Any, normals: Pointer, undecided: Pointer) -> int:
    """Replace each normal by its proposal. List the indices of the undecided ones, and return their count.

    The normals move to `normals`. Keeping the undecided ones would compile to a masked store, which is slow on AMD.
    """
    undecided_count = 0
    for group in range(0, count, 64):
        mask = 0
        for i in range(group, min(group + 64, count), WIDE):
            value, is_undecided = apply_squeeze_test(load_wide(x, i), load_wide(v, i), load_parameter(shapes, i))
            store(normals, i, load_wide(x, i))
            store(x, i, value)
            mask |= to_bitmask(is_undecided) << (i - group)
        undecided_count = append_set_bits(undecided, undecided_count, group, mask)
    return undecided_count


@subroutine
def run_both_tests(x: Pointer, v: Pointer, count: int, shapes: Any, workspace: Pointer) -> tuple[Pointer, int]:
    """`_run_full_test`, but faster, for shapes from 1. It returns a list of indices that includes every rejection."""
    undecided = cast_pointer(offset_pointer(workspace, 2 * PADDED_BATCH), np.int64)
    count = _run_squeeze_test(x, v, count, shapes, workspace, undecided)
    store(undecided, count, splat_wide(0))
    packed_x = gather_parameter(workspace, undecided, count, offset_pointer(workspace, 3 * PADDED_BATCH))
    packed_v = gather_parameter(v, undecided, count, offset_pointer(workspace, 4 * PADDED_BATCH))
    packed_shapes = gather_parameter(shapes, undecided, count, offset_pointer(workspace, 5 * PADDED_BATCH))
    _run_full_test(packed_x, packed_v, count, packed_shapes, workspace)
    for i in range(count):
        x[undecided[i]] = packed_x[i]
    return undecided, count


@subroutine
def _propose_gammas(x: Pointer, v: Pointer, count: int, shapes: Any, _: Any, workspace: Pointer) -> None:
    invert_normal(x, count, 0, workspace, x)
    has_small_shape = 0
    for i in range(0, count, WIDE):
        has_small_shape |= to_bitmask(load_parameter(shapes, i) < 1.0)
    if has_small_shape or count <= WIDE:
        _run_full_test(x, v, count, shapes, workspace)
    else:
        run_both_tests(x, v, count, shapes, workspace)


GAMMA = build_rejection_method("gamma", _propose_gammas)
