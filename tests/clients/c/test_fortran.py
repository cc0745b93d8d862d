"""The features specific to the Fortran module: string results and array shapes."""

import json
import math

import numpy as np
import pytest

from gaussstream import Generator
from tests.support.c_clients import INVALID, PROGRAMS, build_program
from tests.support.helpers import run_command


def test_checkpoints_and_errors_are_correct_in_openmp_threads(url):
    lines = run_command(build_program(PROGRAMS / "openmp.f90", "-fopenmp"), url).stdout.splitlines()
    assert json.loads(lines[0]) == Generator(1, shape=2).checkpoint()
    assert lines[1] == "size(out) is 3; it must be a multiple of the row size, 2"
    assert json.loads(lines[2]) == Generator(123456789, stop=10).checkpoint()
    assert lines[3:] == ["row is 11; it must be from 0 to 10", "0"]


def read_array(url, fields, extents):
    output = run_command(build_program(PROGRAMS / "shapes.f90"), url, json.dumps(fields), *extents).stdout
    header, values = output.split("\n", 1)
    status, position, message = header.split(" ", 2)
    return int(status), int(position), message, np.array(values.split(), float)


def format_shape(extents):
    return f"({', '.join(map(str, extents))})"


@pytest.mark.parametrize(
    ("shape", "extents", "dtype"),
    [
        ([8, 4], (8, 4), "float64"),
        ([8, 4], (8, 4), "float32"),
        ([8, 4], (8, 4, 3), "float64"),
        ([8, 4], (1, 8, 4), "float64"),
        ([8, 4], (10, 4, 8), "float64"),
        ([8, 4], (64, 32), "float64"),
        ([2, 2, 4], (2, 2, 4), "float64"),
        ([2, 3, 4], (4, 2, 3), "float64"),
        ([6], (5, 6), "float64"),
        ([6], (3, 6), "float64"),
        ([6], (12, 6), "float64"),
    ],
    ids=str,
)
def test_a_transposed_array_is_rejected_and_unmodified(url, shape, extents, dtype):
    status, position, message, values = read_array(url, {"seed": 1, "shape": shape, "dtype": dtype}, extents)
    assert (status, position) == (INVALID, 0)
    assert f"shape {format_shape(extents)}; its leading extents must be {format_shape(shape[::-1])}" in message
    assert not values.any()


@pytest.mark.parametrize(
    ("shape", "extents", "dtype"),
    [
        ([8, 4], (4, 8), "float64"),
        ([8, 4], (4, 8), "float32"),
        ([8, 4], (4, 8, 2, 3), "float64"),
        ([8, 4], (32, 3), "float64"),
        ([8, 4], (4, 24), "float64"),
        ([8, 4], (1, 64, 1), "float64"),
        ([8, 4], (2, 2, 8, 3), "float64"),
        ([8, 4], (3, 0), "float64"),
        ([2, 3, 4], (12, 2, 5), "float64"),
        ([8, 1], (8, 3), "float64"),
        ([6], (3, 2), "float64"),
        ([], (3, 5), "float64"),
    ],
    ids=str,
)
def test_an_array_with_matching_merged_or_split_axes_is_filled(url, shape, extents, dtype):
    fields = {"seed": 1, "shape": shape, "dtype": dtype}
    row_count = math.prod(extents) // math.prod(shape)
    status, position, message, values = read_array(url, fields, extents)
    assert (status, position, message) == (0, row_count, "")
    np.testing.assert_array_equal(values, Generator(**fields).take(row_count).ravel())
