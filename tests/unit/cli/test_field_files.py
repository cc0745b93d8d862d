"""The files of --cov, --factor, --mean, --std and --spec."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gaussstream import Generator
from gaussstream.cli.fields import FILE_FIELDS
from tests.support.helpers import assert_bitwise_equal
from tests.unit.cli.helpers import parse_spec, run_in_process

COV = np.array([[4.0, 0.5, -0.25], [0.5, 2.0, 0.125], [-0.25, 0.125, 1.5]])
MEAN = np.array([0.75, -1.5, 0.25])
LABELS = [None, ["x", "y z", "w"], [1, 2, 3], [1, 5, 10], [30, 10, 20], [0.25, 0.5, 1]]


def parse_tables(flags="", **tables):
    """Write each field's table to a file, and return the spec."""
    argv = flags.split()
    for field, content in tables.items():
        Path(f"{field}.csv").write_text(content)
        argv += [f"--{field}", f"{field}.csv"]
    return parse_spec(*argv)


def test_fields_that_accept_a_file():
    assert FILE_FIELDS == ["mean", "std", "cov", "factor"]


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_pandas_output_is_parsed(labels, options):
    cov = pd.DataFrame(COV, labels, labels)
    mean = pd.Series(MEAN, labels)
    permutation = [2, 0, 1] if labels != [0.25, 0.5, 1] else [0, 1, 2]
    for frame in cov, cov.iloc[[2, 0, 1]], cov.rename_axis("tenor"):
        assert_bitwise_equal(parse_tables(cov=frame.to_csv(**options)).cov, COV)
    assert_bitwise_equal(
        parse_tables(cov=cov.to_csv(index_label=False, **options)).cov, COV
    )  # R also omits the corner cell.
    for triangle in np.tri(3, dtype=bool), np.tri(3, dtype=bool).T:
        assert_bitwise_equal(parse_tables(cov=cov.where(triangle).to_csv(**options)).cov, COV)
    for frame in mean.iloc[permutation], mean.iloc[permutation].to_frame().T, mean.rename("mean").rename_axis("tenor"):
        assert_bitwise_equal(parse_tables(cov=cov.to_csv(**options), mean=frame.to_csv(**options)).mean, MEAN)
    assert_bitwise_equal(parse_tables(factor=cov.iloc[:, :2].to_csv(**options)).factor, COV[:, :2])


@pytest.mark.parametrize(
    "content",
    [
        "4,0.5\n0.5,2\n",
        "4\n0.5,2\n",
        ",A,B\nb,0.5,2\na,4,0.5\n",
        "a,b\n4,0.5\n0.5,2\n",
        ",a,b\na,4\nb,0.5,2\n",
        '"a" "b"\n"a" 4 0.5\n"b" 0.5 2\n',
        '"","V1","V2"\n"1",4,0.5\n"2",0.5,2\n',
        '"V1" "V2"\n"1" 4 0.5\n"2" 0.5 2\n',
        "Covariances;;\n;;\n;a;b\na;4;0,5\nb;0,5;2\n",
    ],
)
def test_matrix_layouts_are_parsed(content):
    assert parse_tables(cov=content).cov.tolist() == [[4, 0.5], [0.5, 2]]


def test_one_table_supplies_mean_and_std():
    table = "asset,std,mean\na,1.5,0.25\nb,2.5,0.5\n"
    spec = parse_tables(mean=table, std=table)
    assert (spec.mean.tolist(), spec.std.tolist()) == ([0.25, 0.5], [1.5, 2.5])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"cov": ",a,b\na,4,0.5\nc,0.5,2\n"}, "the rows and the columns must have the same labels"),
        ({"cov": ",a,b\na,4,0.5\nb,0.5,2\n", "mean": "a,0.5\nc,1.5\n"}, "--cov and --mean must have the same labels"),
        (
            {"cov": ",1,2\n1,4,0.5\n2,0.5,2\n", "mean": ",m\n1,0.5\n5,1.5\n"},
            "--cov and --mean must have the same labels",
        ),
        ({"cov": ",a,b\nb,0.5,\na,4,0.5\n"}, "is missing; a triangular table"),
        ({"cov": ",0.5,0.25\n0.5,2,0.1\n0.25,0.1,3\n"}, "column 1 is empty"),
        ({"cov": "1,4,0.5\n2,0.5,2\n"}, "must be square"),
        ({"mean": "a,0.5\na,1.5\n"}, "label 2 is 'a', a duplicate"),
        ({"mean": "a,0.5\nb,1.5\nTotal,2\n"}, "summary"),
        ({"mean": "a,b,c\n0.5,1.5,\n"}, "3 names for 2 columns"),
        ({"mean": "0.5\n1.5\n\n2.5\n"}, "line 3 has no value"),
        ({"mean": "asset,0\na,0.5\nb,1.5\n"}, "may be a header"),
        ({"mean": "mu,sigma\n0.5,1\n1.5,2\n"}, "one row or one column"),
        ({"factor": "tenor,f1\n0.5,0.3\n2,0.1\n"}, "may be labels"),
        ({"factor": "1,0.3\n2,0.1\n"}, "may be labels"),
        ({"factor": "1,5\n0.5,0.1\n0.2,0.3\n"}, "may be a header"),
    ],
)
def test_an_invalid_or_ambiguous_table_is_rejected(tables, message):
    with pytest.raises(ValueError, match=message):
        parse_tables(**tables)


def test_text_flags_apply_to_tables():
    assert parse_tables("--decimal ,", mean="0,5\n1,5\n").mean.tolist() == [0.5, 1.5]
    assert_bitwise_equal(parse_tables("--skip-rows 1", cov=pd.DataFrame(COV).to_csv(index=False)).cov, COV)
    with pytest.raises(ValueError, match="two tables"):
        parse_tables("--skip-rows 1", mean="m\n0.5\n", std="s\n0.5\n")
    with pytest.raises(ValueError, match="--decimal has no effect"):
        parse_tables("--decimal ,")


def test_npy_files_supply_fields():
    factor = np.random.default_rng(1).normal(size=(90, 7))
    np.save("factor.npy", np.asfortranarray(factor))
    np.save("mean.npy", factor[:, :1])
    run_in_process("take", "3", "--seed", "1", "--factor", "factor.npy", "--mean", "mean.npy", "-o", "z.npy")
    assert_bitwise_equal(np.load("z.npy"), Generator(1, factor=factor, mean=factor[:, 0]).take(3))
    with pytest.raises(ValueError, match=r"'absent\.npy' does not exist"):
        parse_tables("--cov absent.npy")


@pytest.mark.parametrize(
    ("flags", "first_row"), [("m.json", 2), ("z.json", 5), ("checkpoint.json", 0), ("m.json --position 9", 9)]
)
def test_spec_starts_at_the_expected_row(flags, first_row):
    generator = Generator(7, mean=[1, 2], method="philox")
    Path("checkpoint.json").write_text(json.dumps(generator.checkpoint()))
    run_in_process("take", "3", "--spec", "checkpoint.json", "--position", "2", "-o", "z.json", "--manifest", "m.json")
    run_in_process(*f"take 4 --spec {flags} -o resumed.npy".split())
    assert_bitwise_equal(np.load("resumed.npy"), generator.take(first_row + 4)[first_row:])


def test_a_flag_adds_to_spec_but_never_overrides_it():
    Path("spec.json").write_text('{"std": 2}')
    spec = parse_tables("--spec spec.json --seed 3")
    assert (spec.seed, spec.std) == (3, 2)
    with pytest.raises(ValueError, match="--std is also set"):
        parse_tables("--spec spec.json --std 3")


def test_check_accepts_spec():
    run_in_process("take", "5000", "--seed", "1", "--std", "1,3", "-o", "z.raw", "--manifest", "m.json")
    assert run_in_process("check", "z.raw", "--spec", "m.json") == 0
    assert run_in_process("check", "z.raw") == 1
    assert run_in_process("check", "-n", "1e4", "--spec", "m.json") == 0
