"""MatrixMarket files are read as matrices. Unsupported formats raise an error that names a conversion."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from tests.unit.cli.helpers import parse_spec, read_samples

FACTOR = np.array([[0.5, 0], [0, -0.25], [1.5, 0]])
COV = np.array([[4, 0, 0.5], [0, 2, 0], [0.5, 0, 1]])
BANNER = "%%MatrixMarket matrix "
SPARSE_FACTOR = BANNER + "coordinate real general\n% loadings\n3 2 3\n1 1 0.5\n2 2 -0.25\n3 1 1.5\n"
OCTAVE_HEADER = "# Created by Octave 9.2.0\n# name: A\n# type: {}\n# rows: 3\n# columns: 2\n"


def read_field(field, path, *flags):
    return getattr(parse_spec(f"--{field}", path, *flags), field).tolist()


def read_factor(content, *flags):
    Path("factor").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_field("factor", "factor", *flags)


@pytest.mark.parametrize("convert_matrix", [np.asarray, scipy.sparse.coo_array])
def test_scipy_output_is_parsed(convert_matrix):
    scipy.io.mmwrite("factor.mtx", convert_matrix(FACTOR))
    scipy.io.mmwrite("cov.mtx", convert_matrix(COV), symmetry="symmetric")
    scipy.io.mmwrite("mean.mtx", convert_matrix(np.array([[3], [0], [-2]])))
    assert read_field("factor", "factor.mtx") == FACTOR.tolist()
    assert read_field("cov", "cov.mtx") == COV.tolist()
    assert read_field("mean", "mean.mtx") == read_samples("mean.mtx").tolist() == [3, 0, -2]
    assert read_samples("factor.mtx", "--column", "all").tolist() == FACTOR.ravel().tolist()
    assert read_samples("factor.mtx", "--column", "2").tolist() == FACTOR[:, 1].tolist()


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + SPARSE_FACTOR.replace("\n", "\r\n"),
        SPARSE_FACTOR.replace("\n", "\r"),
        SPARSE_FACTOR.rstrip(),
        SPARSE_FACTOR.replace(" 0.5\n", "\t5.0E-01 \n\n"),
        SPARSE_FACTOR.replace("coordinate real general", "Coordinate Real General"),
        SPARSE_FACTOR.replace("3 2 3", "3 2 4").replace("1 1 0.5", "1 1 0.25\n1 1 0.25"),
    ],
)
def test_matrix_market_variants_are_parsed(content):
    assert read_factor(content) == FACTOR.tolist()


def test_pattern_entries_are_one():
    assert read_factor(BANNER + "coordinate pattern general\n2 2 2\n1 2\n2 1\n") == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SPARSE_FACTOR.replace("0.5", "0,5"), "line 4: '1 1 0,5' is not a valid entry"),
        (SPARSE_FACTOR.replace("real", "integer"), "line 4"),
        (SPARSE_FACTOR.replace("3 2 3", "3 2 4"), "3 entries, but .* requires 4"),
        (SPARSE_FACTOR.replace("3 2 3", "2 2 3"), "out of bounds"),
        (SPARSE_FACTOR.replace("3 2 3", "100000 100000 3"), "1 to 16777216 entries"),
        (SPARSE_FACTOR.replace("3 2 3", f"{10**30} 2 3"), "out of range"),
        (SPARSE_FACTOR.replace("real", "complex"), "must be real"),
        (SPARSE_FACTOR.replace("general", "symmetric"), "must be square"),
        ("Loadings\n" + SPARSE_FACTOR, "starts with %%MatrixMarket"),
        (BANNER + "array real symmetric\n2 2\n4\n0.5\n", "2 entries, but .* requires 3"),
        (BANNER + "coordinate real symmetric\n2 2 2\n1 2 0.5\n2 1 0.5\n", r"\(1, 2\) is duplicated"),
        (gzip.compress(SPARSE_FACTOR.encode(), mtime=0), "decompress"),
        (OCTAVE_HEADER.format("sparse matrix") + "1 1 0.5\n1 2 0.25\n", r"full\(A\)"),
        (OCTAVE_HEADER.format("diagonal matrix") + "0.5\n0.25\n", "diagonal matrix"),
        (2 * (OCTAVE_HEADER.format("matrix") + " 0.5 0\n 0 -0.25\n 1.5 0\n"), "export one variable"),
    ],
)
def test_the_error_names_the_cause(content, message):
    with pytest.raises(ValueError, match=message):
        read_factor(content)


def test_text_flags_are_rejected_for_matrix_market():
    with pytest.raises(ValueError, match="--skip-rows has no effect"):
        read_factor(SPARSE_FACTOR, "--skip-rows", "1")


@pytest.mark.parametrize("header", ["", "MATLAB output\n", OCTAVE_HEADER.format("matrix")])
def test_matlab_and_octave_text_is_parsed(header):
    rows = "".join(f"{left:25.16e}{right:25.16e}\n" for left, right in FACTOR)
    assert read_factor(header + rows) == FACTOR.tolist()


@pytest.mark.parametrize("version", ["4", "5"])
@pytest.mark.parametrize("flags", [[], ["--encoding", "cp1252"]])
def test_the_suggested_mat_conversion_works(version, flags):
    scipy.io.savemat("A.mat", {"A": FACTOR}, format=version)
    with pytest.raises(ValueError, match="MATLAB") as error:
        read_field("factor", "A.mat", *flags)
    assert not re.search("--(raw|encoding)", str(error.value))
    exec(re.search(r"`(numpy\..*)`", str(error.value))[1], {"numpy": np, "scipy": scipy})
    assert read_field("factor", "A.npy") == FACTOR.tolist()


@pytest.mark.parametrize("flags", [[], ["--raw"]])
def test_a_mat_file_is_not_read_as_samples(flags):
    scipy.io.savemat("A.mat", {"A": FACTOR})
    with pytest.raises(ValueError, match="MATLAB"):
        read_samples("A.mat", *flags)
