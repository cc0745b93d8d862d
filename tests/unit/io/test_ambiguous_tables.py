"""Numbers that may be labels are never dropped or read as values silently, and the flags in the error resolve them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gaussstream.cli.arguments import parse_arguments
from gaussstream.cli.fields import build_spec
from tests.unit.cli.helpers import parse_spec, read_samples

LOADINGS = [[0.5, 0.1], [0.2, 0.3]]
IDENTIFIERS = "7203,0.5,0.1\n6758,0.2,0.3\n"


def read_values(target, content, flags=""):
    """`target` is a field, or the `--column` of `check FILE`."""
    Path("table.csv").write_text(content)
    if target in ("mean", "std", "cov", "factor"):
        return getattr(parse_spec(f"--{target}", "table.csv", *flags.split()), target).tolist()
    return read_samples("table.csv", "--column", target, *flags.split()).tolist()


@pytest.mark.parametrize(
    ("target", "content", "expected_if_labels", "expected_if_values"),
    [
        ("factor", IDENTIFIERS, LOADINGS, [[7203, 0.5, 0.1], [6758, 0.2, 0.3]]),
        ("factor", "V1,V2,V3\n" + IDENTIFIERS, LOADINGS, [[7203, 0.5, 0.1], [6758, 0.2, 0.3]]),
        ("factor", "7203.0;0.5\n6758.0;0.2\n", [[0.5], [0.2]], [[7203, 0.5], [6758, 0.2]]),
        ("factor", "7,0.5\n3,0.2\n", [[0.5], [0.2]], [[7, 0.5], [3, 0.2]]),
        ("factor", "id;beta\n5;1\n3;0\n", [[1], [0]], [[5, 1], [3, 0]]),
        ("factor", "7203 1 0\n6758 0 1\n", [[1, 0], [0, 1]], [[7203, 1, 0], [6758, 0, 1]]),
        ("factor", "Toyota,7203,0.5\nSony,6758,0.2\n", [[0.5], [0.2]], [[7203, 0.5], [6758, 0.2]]),
        ("factor", "2024,2023\n0.5,0.1\n0.2,0.3\n", LOADINGS, [[2024, 2023], *LOADINGS]),
        ("factor", "Loadings,\n2,1\n0.5,0.1\n0.2,0.3\n", LOADINGS, [[2, 1], *LOADINGS]),
        ("mean", "2024\n0.5\n0.25\n", [0.5, 0.25], [2024, 0.5, 0.25]),
        ("mean", "2024\n1500.5\n1800\n", [1500.5, 1800], [2024, 1500.5, 1800]),
        ("mean", "2024\n5\n7\n", [5, 7], [2024, 5, 7]),
        ("mean", "Returns\n\n2024\n0.5\n0.25\n", [0.5, 0.25], [2024, 0.5, 0.25]),
        ("mean", "asset,2024\na,0.5\nb,0.25\n", [0.5, 0.25], [2024, 0.5, 0.25]),
        ("std", "2024,0.5,0.25\n", [0.5, 0.25], [2024, 0.5, 0.25]),
        ("1", "2024\n0.5\n0.25\n", [0.5, 0.25], [2024, 0.5, 0.25]),
        ("all", "1,0.5\n2,0.25\n3,0.75\n", [0.5, 0.25, 0.75], [1, 0.5, 2, 0.25, 3, 0.75]),
        ("all", "5 7\n10 3\n15 40\n", [7, 3, 40], [5, 7, 10, 3, 15, 40]),
        ("all", "a,1,0.5\nb,2,0.25\nc,3,0.75\n", [0.5, 0.25, 0.75], [1, 0.5, 2, 0.25, 3, 0.75]),
    ],
)
def test_the_error_names_a_flag_for_each_interpretation(target, content, expected_if_labels, expected_if_values):
    with pytest.raises(ValueError, match="may be") as error:
        read_values(target, content)
    labels_flag, values_flag = re.findall(r"--[a-z-]+ \d+", str(error.value))
    assert read_values(target, content, labels_flag) == expected_if_labels
    assert read_values(target, content, values_flag) == expected_if_values


@pytest.mark.parametrize(
    ("target", "content", "expected"),
    [
        ("factor", "1,0\n0.5,0.75\n", [[1, 0], [0.5, 0.75]]),
        ("factor", "2,0.5\n0,0.75\n", [[2, 0.5], [0, 0.75]]),
        ("factor", "1,0.5\n1,0.25\n1,-0.5\n", [[1, 0.5], [1, 0.25], [1, -0.5]]),
        ("factor", "1 2\n3 4\n5 6\n", [[1, 2], [3, 4], [5, 6]]),
        ("factor", "f1,f2\n2,0.5\n1,0.25\n", [[2, 0.5], [1, 0.25]]),
        ("factor", ",level,slope\na,2,0.5\nb,1,0.25\n", [[2, 0.5], [1, 0.25]]),
        ("factor", ",f1,f2\n" + IDENTIFIERS, LOADINGS),
        ("factor", "0\n0,0.5\n1,0.25\n", [[0.5], [0.25]]),
        ("cov", "10000\n0.5,2\n", [[10000, 0.5], [0.5, 2]]),
        ("mean", "1\n0.5\n", [1, 0.5]),
        ("mean", "2024.0\n0.5\n", [2024, 0.5]),
        ("std", "std\n1000\n0.01\n", [1000, 0.01]),
        ("std", "asset,sigma\na,1000\nb,0.01\n", [1000, 0.01]),
        ("all", "3 1\n0 4\n2 2\n", [3, 1, 0, 4, 2, 2]),
        ("1", 30 * "0\n" + "0.5\n", 30 * [0] + [0.5]),
        ("1", "u\n0\n0.5\n", [0, 0.5]),
    ],
)
def test_ordinary_integers_need_no_flag(target, content, expected):
    assert read_values(target, content) == expected


@pytest.mark.parametrize(
    ("target", "content", "message"),
    [
        ("factor", "0.5,0.1,7203\n0.2,0.3,6758\n", "column 3 .* may be labels .* --label-columns 0"),
        ("factor", "7203,0.5\nAAPL,0.2\n", "line 2: column 1 is 'AAPL'; expected a number: pass --label-columns 1"),
        ("factor", "0.5,0.1\n0.2,0.3\nNaN,0.4\n", "line 3: column 1 is 'NaN'; expected a number$"),
        ("factor", "0.5,0.1,bonds\n0.2,0.3,shares\n", "column 3 .* contains text"),
        ("cov", "4,0.5,bonds\n0.5,2,shares\n", "column 3 .* contains text"),
        ("mean", "0.5,bonds\n0.25,shares\n", "column 2 .* contains text"),
        ("mean", "7203,0.5\n6758,0.25\n", "--label-columns 1"),
        ("cov", IDENTIFIERS, "--label-columns 1"),
    ],
)
def test_the_error_names_the_column(target, content, message):
    with pytest.raises(ValueError, match=message):
        read_values(target, content)


@pytest.mark.parametrize("missing_index", range(3))
def test_a_missing_value_from_pandas_does_not_shorten_a_vector(missing_index):
    series = pd.Series([0.5, 0.25, 0.75], name="mean")
    series[missing_index] = np.nan
    with pytest.raises(ValueError, match=f"line {missing_index + 2}"):
        read_values("mean", series.to_csv(index=False))


@pytest.mark.parametrize(
    ("count", "message"), [(-1, "--label-columns must be"), (3, "is 3; it must be less than the column count, 3")]
)
def test_label_columns_is_validated(count, message):
    with pytest.raises(ValueError, match=message):
        read_values("factor", IDENTIFIERS, f"--label-columns {count}")


@pytest.mark.parametrize("command", ["take 1", "check samples.csv"])
def test_each_table_has_its_own_flags(command):
    Path("factor.csv").write_text(IDENTIFIERS)
    Path("mean.csv").write_text("asset,2024\n6758,0.25\n7203,0.75\n")
    command_line = f"{command} --factor factor.csv --mean mean.csv"
    for flag in "--mean-skip-rows 1", "--mean-label-columns 1", "--factor-label-columns 1":
        with pytest.raises(ValueError, match=flag):
            build_spec(parse_arguments(command_line.split()))
        command_line += f" {flag}"
    spec = build_spec(parse_arguments(command_line.split()))
    assert (spec.factor.tolist(), spec.mean.tolist()) == (LOADINGS, [0.75, 0.25])


def test_labels_match_in_either_unicode_form():
    Path("cov.csv").write_text(",Nestl\u00e9,b\nNestl\u00e9,4,0.5\nb,0.5,2\n", "utf-8")
    Path("mean.csv").write_text("b,0.25\nNestle\u0301,0.75\n", "utf-8")
    assert parse_spec("--cov", "cov.csv", "--mean", "mean.csv").mean.tolist() == [0.75, 0.25]
